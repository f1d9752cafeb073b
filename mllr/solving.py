"""The transforms that maximise the auxiliary function, for a whole batch of statistics at once."""

from typing import NamedTuple

from gmm.runtime.arrays import Array, as_array_like, is_tensor, namespace, rows_at_once
from htkio.reprs import brief
from mllr.statistics import Statistics, auxiliary, coefficients
from mllr.sweeps import CONVERGED, SINGULAR, Sweeps

BYTES_PER_STATISTIC = 128
"""What solving takes on a device."""
_RIDGE = 100 * SINGULAR


@brief
class Solution(NamedTuple):
    """The best transform for each of some statistics."""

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
        diagonal = as_array_like(values, index.quadratic.diagonal(axis1=2, axis2=3).copy())
        squares = values[:, diagonal]
        pull = _RIDGE * (squares + _RIDGE * xp.max(squares, axis=-1, keepdims=True))
        identity = layout.identity[index.rows[:, :, None], index.columns[:, None]]
        values[:, diagonal] += pull
        values[:, as_array_like(values, index.linear)] += pull * as_array_like(values, identity)
    return Statistics(values, layout)


def solve(statistics: Statistics, sweeps: Sweeps = CONVERGED, min_frames: float = 0.0) -> Solution:
    """The best transform for each of [...] statistics, found on the back end that holds them.

    Occupancy must exceed `min_frames`."""
    layout, xp = statistics.layout, namespace(statistics.values)
    flat = Statistics(statistics.values.reshape(-1, layout.size), layout)
    step = rows_at_once(flat.values, BYTES_PER_STATISTIC * layout.size, max(len(flat), 1))
    parts = [
        _solve_flat(flat[at : at + step], sweeps, min_frames)
        for at in range(0, max(len(flat), 1), step)
    ]
    transforms, values, estimated = (
        parts[0] if len(parts) == 1 else map(xp.concat, zip(*parts, strict=True))
    )
    shape = statistics.shape
    return Solution(
        transforms.reshape(*shape, *layout.identity.shape),
        values.reshape(shape),
        estimated.reshape(shape),
    )


def _solve_flat(flat: Statistics, sweeps: Sweeps, min_frames: float) -> Solution:
    layout, xp = flat.layout, namespace(flat.values)
    if is_tensor(flat.values):
        from mllr.pytorch.solver import solve_rows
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
    if is_tensor(values) or not estimated.all():  # a GPU would stall to say whether all are
        identity = as_array_like(values, layout.identity)
        transforms = xp.where(estimated[:, None, None], transforms, identity)
        values = xp.where(estimated, values, auxiliary(flat, identity[None])[:, 0])
    return Solution(transforms, values, estimated)
