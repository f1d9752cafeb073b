import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize

import gmm
import htkio
import mllr
from gmm.backends.cpu.backend import CpuBackend
from gmm.runtime.arrays import to_numpy
from tests import oracles

LAYOUTS = [
    mllr.Layout("CMLLR", (4,)),
    mllr.Layout("CMLLR", (1, 2, 1), bias=False),
    mllr.Layout("MLLRMEAN", (2, 2)),
    mllr.Layout("MLLRMEAN", (4,), bias=False),
    mllr.Layout("MLLRCOV", (3, 1), bias=False),
]


def toy_problem(folder, backend, layout, frames=300):
    """Statistics for one utterance, and its auxiliary function from the definition."""
    rng = np.random.default_rng(0)
    toy = oracles.random_toy(rng, widths=(layout.width,))
    model = gmm.AcousticModel.of(toy.load(folder))
    labels, features = "abtcab", 1.3 * rng.normal(size=(frames, layout.width)) + 0.4
    posteriors = oracles.forward_backward(toy, labels, features)[1]
    segments = mllr.accumulate(
        model, [gmm.Utterance("u", features, labels)], layout, backend=backend
    )
    return segments.statistics, lambda w: oracles.auxiliary(
        layout.kind, w, posteriors, features, model.means, 1 / model.precisions
    )


def free_entries(layout):
    blocks = block_diag(*(np.ones((size, size)) for size in layout.block_sizes))
    return np.column_stack([blocks, np.full(layout.width, layout.bias)]).astype(bool)


@pytest.mark.parametrize("layout", [*LAYOUTS, mllr.Layout("CMLLR", (17, 3))], ids=str)
def test_statistics_give_the_auxiliary_function(tmp_path, backend, layout):
    statistics, direct = toy_problem(tmp_path, backend, layout)
    noise = np.random.default_rng(1).normal(size=(3, *layout.identity.shape))
    transforms = layout.identity + 0.2 * noise * free_entries(layout)
    found = to_numpy(mllr.auxiliary(statistics, transforms))[0]
    np.testing.assert_allclose(found, list(map(direct, transforms)), rtol=2e-5)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_solution_is_the_maximum_that_a_general_optimiser_finds(tmp_path, backend, layout):
    statistics, direct = toy_problem(tmp_path, backend, layout)
    free = free_entries(layout)

    def loss(entries):
        transform = np.zeros(free.shape)
        transform[free] = entries
        return -direct(transform)

    solution = mllr.solve(statistics)
    assert not to_numpy(solution.transforms)[0, 0][~free].any()
    assert float(solution.auxiliary[0, 0]) == pytest.approx(
        direct(to_numpy(solution.transforms)[0, 0]), rel=1e-5
    )
    assert float(solution.auxiliary[0, 0]) == pytest.approx(
        -minimize(loss, layout.identity[free]).fun, rel=1e-5
    )


@pytest.mark.parametrize("blocks", [(13, 13, 13), (39,)])
def test_back_ends_make_the_same_sweeps(demo_model, demo_utterances, blocks):
    layout = mllr.Layout("CMLLR", blocks)
    results = [
        mllr.solve(
            mllr.accumulate(
                demo_model, demo_utterances[:2], layout, backend=gmm.get_backend(name)
            ).statistics,
            mllr.LIKE_HEREST,
        )
        for name in ("cpu", "torch")
    ]
    np.testing.assert_allclose(to_numpy(results[1].transforms), results[0].transforms, atol=5e-3)
    np.testing.assert_allclose(to_numpy(results[1].auxiliary), results[0].auxiliary, rtol=1e-5)


def test_singular_or_scarce_data_gives_the_identity(tmp_path, backend):
    layout = mllr.Layout("CMLLR", (12,))
    singular, direct = toy_problem(tmp_path, backend, layout, frames=11)
    solution = mllr.solve(singular)
    assert not solution.estimated.any()
    np.testing.assert_array_equal(to_numpy(solution.transforms)[0, 0], layout.identity)
    assert float(solution.auxiliary.sum()) == pytest.approx(direct(layout.identity), rel=1e-5)
    plenty, _ = toy_problem(tmp_path, backend, layout, frames=100)
    assert mllr.solve(plenty, min_frames=99).estimated.all()
    assert not mllr.solve(plenty, min_frames=101).estimated.any()


def test_sums_do_not_depend_on_the_number_of_threads(demo_model, demo_utterances):
    one, five = (
        mllr.accumulate(demo_model, demo_utterances, backend=CpuBackend(n)) for n in (1, 5)
    )
    np.testing.assert_array_equal(one.statistics.values, five.statistics.values)


@pytest.mark.parametrize("kind", ["CMLLR", "MLLRMEAN"])
def test_each_em_pass_raises_the_likelihood(demo_model, demo_utterances, kind):
    speakers = {"m3": demo_utterances[:2], "f2": demo_utterances[2:3]}
    transforms, history = mllr.adapt(
        demo_model, speakers, mllr.default_layout(demo_model, kind), passes=4, prior_frames=0
    )
    assert list(transforms) == ["m3", "f2"]
    assert (np.diff(history) > 0).all()


def test_cmllr_undoes_a_known_distortion(demo_model, demo_utterances):
    rng = np.random.default_rng(5)
    a = block_diag(*(np.eye(13) + 0.01 * rng.normal(size=(3, 13, 13))))
    clean = [u._replace(features=u.features().values) for u in demo_utterances[:2]]
    distorted = [u._replace(features=u.features @ a.T) for u in clean]
    transforms, _ = mllr.adapt(
        demo_model, {"clean": clean, "distorted": distorted}, passes=8, prior_frames=0
    )
    first, second = (t.transform_set.transforms[0] for t in transforms.values())
    assert second.log_det == pytest.approx(first.log_det - 2 * np.linalg.slogdet(a)[1], abs=0.05)


def test_a_transform_that_is_its_own_parent_is_refused(demo_model, tmp_path):
    record = htkio.AdaptationTransform(htkio.TransformSet("CMLLR", []), [0], parent="loop")
    htkio.write_record(tmp_path / "loop", record)
    with pytest.raises(htkio.HTKError, match="its own parent"):
        mllr.Adapter(demo_model).adapt("loop", str(tmp_path))
