"""The transforms that maximise the auxiliary function, for a whole batch of statistics at once."""

from typing import NamedTuple

from gmm.arrays import Array, beside, is_tensor, namespace
from mllr.statistics import Statistics, auxiliary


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


class Solution(NamedTuple):
    transforms: Array
    """[..., row, column]: [A b]"""
    auxiliary: Array
    """[...]: Q"""
    estimated: Array
    """[...]: false where the data were too little or singular, and the transform is the identity"""


def solve(statistics: Statistics, sweeps: Sweeps = CONVERGED, min_frames: float = 0.0) -> Solution:
    """Solve on the back end that holds the statistics. Occupancy must exceed `min_frames`."""
    layout, xp = statistics.layout, namespace(statistics.values)
    flat = Statistics(statistics.values.reshape(-1, layout.size), layout)
    if is_tensor(flat.values):
        from mllr.tensor.solver import solve_rows
    else:
        from mllr.cpu.calls import solve_rows  # type: ignore[assignment]
    transforms, values, estimated = solve_rows(flat, sweeps, min_frames)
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
