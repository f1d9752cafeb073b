"""The buffers that the adaptation kernels need, and the calls to them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.backends.interface import Posteriors
from gmm.runtime.loader import Kernels
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.runtime.types import (
    LANES,
    Double1,
    Double2,
    Double3,
    Float1,
    Float2,
    Int1,
    Long1,
    aligned,
    padded,
)
from gmm.utterances import by_frame
from mllr.layout import OCCUPANCY, Blocks, GaussianTables, Layout
from mllr.statistics import Statistics
from mllr.sweeps import SINGULAR, Sweeps

collecting, solving = Kernels("mllr.cpu.collector"), Kernels("mllr.cpu.solver")

_doubles = partial(aligned, dtype=np.float64)

_SLOTS, _MOST_TERMS = 96, 8
_LEAST_EIGENVALUE = 1e-3
"""Of G scaled to a unit diagonal: what float32 sums, good to a part in 10⁷, leave sound."""
_SAMPLED = np.arange(0.5, 32) / 32
_PROBLEMS_PER_TASK = 16


class Problem(NamedTuple):
    """What is to be summed. The last four are the groups' `Posteriors`."""

    blocks: Blocks
    gaussians: GaussianTables
    classes: int
    frames: Float2
    """[frame, column] for MLLRMEAN, and otherwise [column, frame]"""
    starts: Int1
    frame: Int1
    component: Int1
    weight: Float1


class Sorting(NamedTuple):
    """Room to sort one group's entries, and then to describe them in their new order."""

    keys: Int1
    counts: Int1
    """[key]"""
    order: Int1
    spare: Int1
    means: Long1
    """Offsets into the tables of Gaussians, as `frames` are into the features"""
    frames: Long1
    weights: Double1
    constants: Double1

    @classmethod
    def create(cls, entries: int, keys: int) -> "Sorting":
        own_keys, order, spare = np.empty((3, entries), np.int32)
        means, frames = np.empty((2, entries), np.int64)
        counts = np.empty(keys, np.int32)
        return cls(own_keys, counts, order, spare, means, frames, *np.empty((2, entries)))


class Slots(NamedTuple):
    """One class's posteriors, merged by source vector."""

    elements: Double2
    """[coefficient, slot]: the source vectors, and last a row of ones"""
    factors: Double2
    """[term, slot]: room for a few products of elements"""
    weights: Double2
    """[slot, row]: Σ γ/σ²"""
    targets: Double2
    """[slot, row]: Σ γ y/σ²"""
    squares: Double1
    """[row]"""
    source_at: Long1
    """[slot]: an offset into the sources, as `origin_at` is into what they are measured from"""
    origin_at: Long1


class SingleSlots(NamedTuple):
    """`Slots` in float32, which are summed twice as fast."""

    elements: Float2
    factors: Float2
    weights: Float2
    targets: Float2
    squares: Double1
    source_at: Long1
    origin_at: Long1


class Scratch(NamedTuple):
    """One block's problem, with rows padded to whole vectors."""

    inverses: Double3
    """[row, element, element]: G⁻¹"""
    optima: Double2
    """[row, element]: G⁻¹k, each row's best value if there were no determinant"""
    rows: Double2
    inverse: Double2
    """A⁻¹"""
    misfits: Double1
    """[row]: (w - G⁻¹k) G (w - G⁻¹k)ᵀ"""
    spare: Double2


def _sum(
    layout: Layout, problem: Problem, centres: Float2, sorting: Sorting, dtype: type
) -> NDArray[np.float64]:
    width, zeros = padded(layout.width), partial(aligned, dtype=dtype)
    stride = _SLOTS + 64 // np.dtype(dtype).itemsize  # which spreads a column over the cache's sets
    slots = Slots(
        zeros(layout.width + 1, stride),
        zeros(_MOST_TERMS, stride),
        zeros(_SLOTS + 1, width),
        zeros(_SLOTS + 1, width),
        _doubles(width),
        *np.empty((2, _SLOTS), np.int64),
    )
    slots.elements[-1] = 1
    shape = len(problem.starts) - 1, problem.classes, layout.size
    flat = np.zeros(math.prod(shape) + _MOST_TERMS * width + LANES)  # whole vectors are added
    kernel = collecting.collect_in_singles if dtype is np.float32 else collecting.collect_in_doubles
    kernel(problem, centres, sorting, slots, flat)
    return flat[: math.prod(shape)].reshape(shape)


def _centres(layout: Layout, by_coefficient: Float2, posteriors: Posteriors) -> Float2:
    """[group, padded coefficient]: the mean of a few frames from all through each group."""
    starts = posteriors.starts
    centres = np.zeros((len(starts) - 1, padded(layout.width)), np.float32)
    if starts[-1] > starts[0]:
        entries = starts[:-1, None] + np.diff(starts)[:, None] * _SAMPLED
        frames = posteriors.frame.take(entries.astype(np.intp), mode="clip")
        centres[:, : layout.width] = by_coefficient[: layout.width, frames].mean(axis=2).T
    return centres


def _bears_rounding(layout: Layout, values: NDArray[np.float64]) -> bool:
    """Whether each block's G is far from singular. One row speaks for all, which share their ζ."""
    if not np.isfinite(values).all():
        return False
    occupied = values[values[..., OCCUPANCY] > 0]
    for index in layout.indices:
        matrices = occupied[:, index.quadratic[:, 0]]
        try:
            np.linalg.cholesky(matrices * (1 - _LEAST_EIGENVALUE * np.eye(matrices.shape[-1])))
        except np.linalg.LinAlgError:
            return False
    return True


def collect(
    layout: Layout,
    gaussians: GaussianTables,
    classes: int,
    by_coefficient: Float2,
    posteriors: Posteriors,
    exact: bool = False,
) -> NDArray[np.float64]:
    """[group, class, statistic]. Unless `exact`, products are float32 where that proves safe."""
    by_mean = layout.kind == "MLLRMEAN"
    frames = by_frame(by_coefficient) if by_mean else np.ascontiguousarray(by_coefficient)
    problem = Problem(layout.blocks, gaussians, classes, frames, *posteriors)
    keys = max(by_coefficient.shape[1], len(gaussians.gaussian), classes)
    sorting = Sorting.create(int(np.diff(posteriors.starts).max()), keys)
    origins = np.zeros((len(posteriors.starts) - 1, padded(layout.width)), np.float32)
    # Elsewhere the sources are often too few for float32, and the attempt would be wasted.
    if classes == 1 and not by_mean and not exact:
        is_centred = layout.bias and layout.kind == "CMLLR"
        centres = _centres(layout, by_coefficient, posteriors) if is_centred else origins
        values = _sum(layout, problem, centres, sorting, np.float32)
        if _bears_rounding(layout, values):
            if is_centred:
                collecting.restore_origin(layout.blocks, centres, values[:, 0])
            return values
    return _sum(layout, problem, origins, sorting, np.float64)


def solve_rows(
    statistics: Statistics, sweeps: Sweeps, min_frames: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    layout, count = statistics.layout, len(statistics)
    values = np.ascontiguousarray(statistics.values, np.float64)
    transforms = np.zeros((count, layout.width, layout.width + 1))
    maxima = np.empty(count)
    size = max(layout.block_sizes)
    width = padded(size + 1)

    def solve_some(start: int) -> None:
        tables = [_doubles(size, width) for _ in range(3)]
        scratch = Scratch(
            _doubles(size, size + 1, width),
            tables[0],
            tables[1],
            tables[2],
            np.zeros(size),
            _doubles(2, width),
        )
        part = slice(start, start + _PROBLEMS_PER_TASK)
        solving.solve(
            layout.blocks,
            values[part],
            *sweeps,
            min_frames,
            SINGULAR,
            scratch,
            transforms[part],
            maxima[part],
        )

    for _ in ordered_map(solve_some, range(0, count, _PROBLEMS_PER_TASK), thread_count()):
        pass
    return transforms, maxima, np.isfinite(maxima)
