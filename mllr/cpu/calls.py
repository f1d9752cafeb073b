"""The buffers that the adaptation kernels need, and the calls to them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.backends.interface import Posteriors
from gmm.runtime.loader import Kernels
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.runtime.types import LANES, Double1, Double2, Double3, Float2, Int1, Long1, aligned, padded
from gmm.utterances import by_frame
from mllr.layout import GaussianTables, Layout
from mllr.statistics import Statistics
from mllr.sweeps import SINGULAR, Sweeps

collecting, solving = Kernels("mllr.cpu.collector"), Kernels("mllr.cpu.solver")

_doubles = partial(aligned, dtype=np.float64)

_SLOTS = 96
_PROBLEMS_PER_TASK = 16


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


def collect(
    layout: Layout,
    gaussians: GaussianTables,
    classes: int,
    by_coefficient: Float2,
    posteriors: Posteriors,
) -> NDArray[np.float64]:
    width, groups = padded(layout.width), len(posteriors.starts) - 1
    stride = _SLOTS + LANES // 2  # which spreads a column over the cache's sets
    slots = Slots(
        _doubles(layout.width + 1, stride),
        _doubles(4, stride),
        _doubles(_SLOTS + 1, width),
        _doubles(_SLOTS + 1, width),
        _doubles(width),
    )
    slots.elements[-1] = 1
    most, frames = int(np.diff(posteriors.starts).max()), by_frame(by_coefficient)
    keys, order, spare = np.empty((3, most), np.int32)
    counts = np.empty(max(len(frames), len(gaussians.gaussian), classes), np.int32)
    sorting = Sorting(
        keys,
        counts,
        order,
        spare,
        np.empty(most, np.int64),
        np.empty(most, np.int64),
        *np.empty((2, most)),
    )
    size = groups * classes * layout.size
    flat = np.zeros(size + 4 * width + LANES)  # terms are added in fours, and in whole vectors
    collecting.collect(layout.blocks, gaussians, classes, frames, *posteriors, sorting, slots, flat)
    return flat[:size].reshape(groups, classes, layout.size)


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
