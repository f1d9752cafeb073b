"""Run by test_gpu_path.py with TRITON_INTERPRET=1, where the PyTorch back end takes its kernels."""

import numpy as np
import pytest
import torch

import gmm
import mllr
from gmm.backends.pytorch import recursion
from gmm.utterances import Batch
from mllr.pytorch import solver
from tests.oracles import random_toy

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def no_plain_pytorch(monkeypatch):
    for module, name in (recursion, "occupancies"), (solver, "invert"), (solver, "refine"):
        monkeypatch.setattr(module, name, None)


@pytest.mark.parametrize("seed", range(4))
def test_recursion(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model = gmm.AcousticModel.of(random_toy(rng).load(tmp_path))
    cases = ("abcab", 21), ("ca", 9), ("abcabcabc", 2), ("a", 1), ("bcb", 14)
    batch = Batch.load(model, [gmm.Utterance(s, 3 * rng.normal(size=(n, 3)), s) for s, n in cases])
    results = []
    for name in "torch", "cpu":
        totals, (_, frame, component, weight), arcs, _ = gmm.get_backend(name, "cpu").align(
            model, batch, gmm.Pruning(), True
        )
        dense = np.zeros((batch.starts[-1], len(model.means)))
        np.add.at(dense, (np.asarray(frame), np.asarray(component)), np.asarray(weight))
        results.append((totals, dense, arcs))
    assert np.isfinite(results[0][0]).any()
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    ("layout", "sweeps"),
    [
        (mllr.Layout("CMLLR", (3,)), mllr.CONVERGED),
        (mllr.Layout("CMLLR", (2, 1)), mllr.LIKE_HEREST),
        (mllr.Layout("MLLRCOV", (1, 2), bias=False), mllr.LIKE_HEREST),
        (mllr.Layout("MLLRMEAN", (3,)), mllr.CONVERGED),
    ],
)
def test_solver(layout, sweeps, tmp_path):
    rng = np.random.default_rng(0)
    model = gmm.AcousticModel.of(random_toy(rng).load(tmp_path))
    speech = [gmm.Utterance(str(n), n * rng.normal(size=(60, 3)), "abcab") for n in (1, 0, 2)]
    statistics = mllr.accumulate(model, speech, layout, backend=gmm.get_backend("cpu")).statistics
    found = mllr.solve(mllr.Statistics(torch.as_tensor(statistics.values), layout), sweeps)
    expected = mllr.solve(statistics, sweeps)
    assert expected.estimated[0] and (layout.kind != "CMLLR" or not expected.estimated[1])
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.double(), b, rtol=1e-5, atol=1e-5)
