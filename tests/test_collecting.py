"""The CPU's adaptation statistics, which are summed in float32 where that is safe."""

import numpy as np
import pytest

import mllr
from gmm.backends.interface import Posteriors
from gmm.runtime.types import aligned, padded
from mllr.cpu.calls import collect
from mllr.layout import SQUARES, GaussianTables

WIDTH, GAUSSIANS, FRAMES, ENTRIES = 20, 300, 1500, 6000
GROUPS = np.array([0, 0, 2500, 2500, ENTRIES, ENTRIES], np.int32)  # three of them are empty


def problem(classes, distort):
    rng = np.random.default_rng(0)
    means, precisions = aligned(2, GAUSSIANS + 1, padded(WIDTH))
    means[:-1, :WIDTH] = distort(rng.normal(size=(GAUSSIANS, WIDTH)))
    precisions[:-1, :WIDTH] = rng.uniform(0.2, 5, (GAUSSIANS, WIDTH))
    numbers = np.arange(GAUSSIANS, dtype=np.int32)
    tables = GaussianTables(
        numbers, 0 * numbers, numbers % classes, means, precisions, rng.normal(size=GAUSSIANS)
    )
    frames = distort(rng.normal(size=(FRAMES, WIDTH))).astype(np.float32)
    entries = (rng.integers(count, size=ENTRIES, dtype=np.int32) for count in (FRAMES, GAUSSIANS))
    return tables, frames, Posteriors(GROUPS, *entries, rng.random(ENTRIES, np.float32))


def by_definition(layout, classes, tables, frames, posteriors):
    x = frames[posteriors.frame].astype(float)
    mean, precision = (own[posteriors.component, :WIDTH].astype(float) for own in tables[3:5])
    pairs = {"CMLLR": (x, mean), "MLLRMEAN": (mean, x), "MLLRCOV": (x - mean, 0 * x)}
    source, y = pairs[layout.kind]
    zeta = np.column_stack([source, np.ones(ENTRIES)])
    group = np.repeat(np.arange(len(GROUPS) - 1), np.diff(GROUPS))
    values = np.zeros((len(GROUPS) - 1, classes, layout.size))
    for g, c in np.ndindex(values.shape[:2]):
        own = (group == g) & (tables.class_of[posteriors.component] == c)
        gamma, row = posteriors.weight.astype(float) * own, values[g, c]
        weights = gamma[:, None] * precision
        row[:SQUARES] = gamma.sum(), -0.5 * gamma @ tables.gconsts[posteriors.component]
        row[SQUARES : SQUARES + WIDTH] = (weights * y**2).sum(axis=0)
        for rows, columns, linear, quadratic in layout.indices:
            z, w = zeta[:, columns], weights[:, rows]
            row[linear] = np.einsum("tbr,tba->bra", w * y[:, rows], z)
            row[quadratic] = np.einsum("tbr,tba,tbc->brac", w, z, z)
    return values


def both(layout, classes, distort):
    tables, frames, posteriors = problem(classes, distort)
    found = collect(layout, tables, classes, frames.T, posteriors)
    return found, by_definition(layout, classes, tables, frames, posteriors)


@pytest.mark.parametrize("classes", [1, 2])
@pytest.mark.parametrize("offset", [0, 300])
@pytest.mark.parametrize(
    "layout",
    [
        mllr.Layout("CMLLR", (17, 1, 2)),
        mllr.Layout("CMLLR", (10, 10), bias=False),
        mllr.Layout("MLLRMEAN", (13, 7)),
        mllr.Layout("MLLRCOV", (13, 7), bias=False),
    ],
    ids=str,
)
def test_sums_are_as_good_as_float64s_however_far_the_features_lie_from_zero(
    layout, offset, classes
):
    found, expected = both(layout, classes, lambda values: values + offset)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-3 * (1 + offset))
    # Q is a small difference of these sums, so it shows errors that they hide.
    ours, exact = (mllr.Statistics(np.vstack(own[[1, 3]]), layout) for own in (found, expected))
    best = mllr.solve(exact).transforms
    np.testing.assert_allclose(mllr.auxiliary(ours, best), mllr.auxiliary(exact, best), rtol=1e-6)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_features_that_nearly_repeat_one_another_are_summed_in_float64(noise):
    def collinear(values):
        values[:, -1] = 0.3 * values[:, -2] - 0.7 * values[:, -3] + noise * values[:, -1]
        return values

    layout = mllr.Layout("CMLLR", (17, 3))
    found, expected = both(layout, 1, collinear)
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-10)
    estimated = mllr.solve(mllr.Statistics(found[[1, 3]], layout)).estimated
    assert (estimated == (noise > 0)).all()
