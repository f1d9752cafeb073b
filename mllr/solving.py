"""The transforms that maximise the auxiliary function, for a whole batch of statistics at once."""

from typing import NamedTuple

from gmm.arrays import Array, beside, is_tensor, namespace
from mllr.statistics import Statistics, auxiliary, coefficients


class Sweeps(NamedTuple):
    """How long a transform with a determinant is refined, one row at a time."""

    most: int
    tolerance: float = 0.0
    """A block is done when a sweep gains less than this a frame. At 0, every sweep is made."""
    relaxation: float = 1.0
    """Above 1, a row steps past its own optimum when that too is a gain, which converges sooner."""


CONVERGED = Sweeps(10_000, 1e-7, 1.6)
LIKE_HEREST = Sweeps(10)

SINGULAR = 1e-8
"""Statistics are singular if the other elements explain all but this share of one's square."""


_RIDGE = 100 * SINGULAR


class Solution(NamedTuple):
    transforms: Array
    """[..., row, column]: [A b]"""
    auxiliary: Array
    """[...]: Q"""
    estimated: Array
    """[...]: false where the data were too little or singular, and the transform is the identity"""


def _held_at_identity(statistics: Statistics) -> Statistics:
    """With a pull toward the identity so slight that it acts only where the data say nothing."""
    layout, xp = statistics.layout, namespace(statistics.values)
    values = xp.asarray(statistics.values, copy=True)
    for index in layout.indices:
        diagonal = beside(values, index.quadratic.diagonal(axis1=2, axis2=3).copy())
        squares = values[:, diagonal]
        pull = _RIDGE * (squares + _RIDGE * xp.max(squares, axis=-1, keepdims=True))
        identity = layout.identity[index.rows[:, :, None], index.columns[:, None]]
        values[:, diagonal] += pull
        values[:, beside(values, index.linear)] += pull * beside(values, identity)
    return Statistics(values, layout)


def solve(statistics: Statistics, sweeps: Sweeps = CONVERGED, min_frames: float = 0.0) -> Solution:
    """Solve on the back end that holds the statistics. Occupancy must exceed `min_frames`."""
    layout, xp = statistics.layout, namespace(statistics.values)
    flat = Statistics(statistics.values.reshape(-1, layout.size), layout)
    if is_tensor(flat.values):
        from mllr.tensor.solver import solve_rows
    else:
        from mllr.cpu.calls import solve_rows  # type: ignore[assignment]
    transforms, values, estimated = solve_rows(flat, sweeps, min_frames)
    if not layout.has_jacobian:
        # Few Gaussians leave MLLRMEAN singular however many frames they have.
        enough = flat.occupancy > max(min_frames, max(layout.block_sizes) + 1)
        if bool(xp.any(again := enough & ~estimated)):
            held, _, estimated[again] = solve_rows(_held_at_identity(flat[again]), sweeps, 0.0)
            transforms[again] = held
            values[again] = xp.sum(coefficients(held, layout) * flat.values[again], axis=1)
    if not bool(xp.all(estimated)):
        identity = beside(values, layout.identity)
        transforms[~estimated] = identity
        values[~estimated] = auxiliary(flat[~estimated], identity[None])[:, 0]
    shape = statistics.shape
    return Solution(
        transforms.reshape(*shape, *layout.identity.shape),
        values.reshape(shape),
        estimated.reshape(shape),
    )
