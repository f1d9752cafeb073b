import numpy as np
import pytest

import gmm
from gmm.backends.cpu.backend import CpuBackend
from gmm.runtime.arrays import to_numpy
from gmm.utterances import Batch
from tests.oracles import forward_backward, random_toy


def align(backend, model, cases, **pruning):
    """Each (labels, features) case's log likelihood and dense posteriors, from one batch."""
    batch = Batch.load(model, [gmm.Utterance("u", x, labels) for labels, x in cases])
    totals, (starts, *entries), *_ = backend.align(model, batch, gmm.Pruning(**pruning))
    frame, component, weight = map(to_numpy, entries)
    for u, (_, features) in enumerate(cases):
        dense, own = np.zeros((len(features), len(model.means))), slice(starts[u], starts[u + 1])
        np.add.at(dense, (frame[own] - batch.starts[u], component[own]), weight[own])
        yield totals[u], dense


@pytest.mark.parametrize("seed", range(6))
def test_matches_the_sum_over_every_path(backend, tmp_path, seed):
    rng = np.random.default_rng(seed)
    toy = random_toy(rng, most_states=2)
    shapes = ("a", 1), ("ab", 4), ("atb", 5), ("ta", 3), ("att", 4), ("abc", 2), ("t", 2)
    cases = [(labels, rng.normal(size=(frames, 3))) for labels, frames in shapes]
    found = align(backend, gmm.AcousticModel.of(toy.load(tmp_path)), cases)
    for case, (total, posteriors) in zip(cases, found, strict=True):
        expected, dense = forward_backward(toy, *case, enumerate_paths=True)
        if dense is None:
            assert np.isnan(total) and not posteriors.any()
        else:
            assert total == pytest.approx(expected, abs=1e-4)
            np.testing.assert_allclose(posteriors, dense, atol=2e-5)


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"widths": (2, 4, 1)},
        {"full": True},
        {"full": True, "widths": (3, 2)},
        {"most_states": 21},
        {"widths": (20,), "most_components": 11},
    ],
)
def test_matches_plain_forward_backward(backend, tmp_path, shape):
    rng = np.random.default_rng(1)
    toy = random_toy(rng, **shape)
    sizes = (2, 16), (7, 49), (3 if "most_states" in shape else 25, 130)
    cases = [
        (["a", *rng.choice(list("abct"), n)], rng.normal(size=(t, sum(toy.widths))))
        for n, t in sizes
    ]
    found = align(backend, gmm.AcousticModel.of(toy.load(tmp_path)), cases)
    for case, (total, posteriors) in zip(cases, found, strict=True):
        expected, dense = forward_backward(toy, *case)
        assert total == pytest.approx(expected, rel=2e-6)
        np.testing.assert_allclose(posteriors, dense, atol=2e-4)


def test_scores_far_beyond_the_range_of_float64_probabilities(backend, tmp_path):
    rng = np.random.default_rng(2)
    toy = random_toy(rng)
    case = "abcabc", 40 * rng.normal(size=(40, 3))
    [(total, posteriors)] = align(backend, gmm.AcousticModel.of(toy.load(tmp_path)), [case])
    assert total == pytest.approx(forward_backward(toy, *case)[0], rel=1e-6)
    np.testing.assert_allclose(posteriors.sum(axis=1), 1, atol=0.01)


def test_an_utterance_without_frames_fails_alone(backend, tmp_path):
    model = gmm.AcousticModel.of(random_toy(np.random.default_rng(3)).load(tmp_path))
    empty, other = align(backend, model, [("a", np.zeros((0, 3))), ("a", np.zeros((9, 3)))])
    assert np.isnan(empty[0])
    assert other[1].sum() == pytest.approx(9, abs=1e-3)


def test_a_narrow_beam_widens_until_it_is_safe(demo_model, demo_utterances):
    batch = Batch.load(demo_model, demo_utterances)
    exact, pruned = (
        CpuBackend().align(demo_model, batch, gmm.Pruning(beam)) for beam in (np.inf, 30)
    )
    np.testing.assert_allclose(pruned.log_likelihoods, exact.log_likelihoods, rtol=1e-4)


def test_small_posteriors_are_dropped_without_renormalising(backend, tmp_path):
    rng = np.random.default_rng(4)
    toy = random_toy(rng)
    case = "abc", rng.normal(size=(30, 3))
    [(_, kept)] = align(
        backend, gmm.AcousticModel.of(toy.load(tmp_path)), [case], least_posterior=0.05
    )
    dense = forward_backward(toy, *case)[1]
    np.testing.assert_allclose(kept, dense * (dense > 0.05), atol=1e-4)
