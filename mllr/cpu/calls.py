"""The buffers that the adaptation kernels need, and the calls to them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import Posteriors
from gmm.native import Kernels
from gmm.native.types import LANES, Double1, Double2, Double3, Float2, Int1, Int2, aligned, padded
from gmm.parallel import ordered_map, thread_count
from gmm.utterances import by_frame
from mllr.collecting import Gaussians
from mllr.layout import Layout
from mllr.solving import SINGULAR, Sweeps
from mllr.statistics import Statistics

collecting, solving = Kernels("mllr.cpu.collector"), Kernels("mllr.cpu.solver")

_doubles = partial(aligned, dtype=np.float64)

_SLOTS = 96
_LOOKUP = 1024
_PROBLEMS_PER_TASK = 16


class Slots(NamedTuple):
    """Posteriors that share a source vector, merged before the costly outer products."""

    used: Int1
    """[class]"""
    lookup: Int2
    """[class, hash]: the slot that may hold a source"""
    source: Int2
    """[class, slot]: where its source vector lies"""
    elements: Double3
    """[class, slot, element]: each block's ζ in turn"""
    weights: Double3
    """[class, slot, row]: Σ γ/σ²"""
    targets: Double3
    """[class, slot, row]: Σ γ y/σ²"""
    squares: Double2
    """[class, row]"""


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
    layout: Layout, gaussians: Gaussians, classes: int, tracks: Float2, posteriors: Posteriors
) -> NDArray[np.float64]:
    width, groups = padded(layout.width), len(posteriors.starts) - 1
    elements = padded(layout.width + len(layout.block_sizes)) + LANES + LANES // 2
    slots = Slots(
        np.zeros(classes, np.int32),
        np.zeros((classes, _LOOKUP), np.int32),
        np.zeros((classes, _SLOTS), np.int32),
        _doubles(classes, _SLOTS, elements),
        _doubles(classes, _SLOTS + 1, width),
        _doubles(classes, _SLOTS + 1, width),
        _doubles(classes, width),
    )
    flat = np.zeros(groups * classes * layout.size + width)
    collecting.collect(layout.blocks, gaussians, by_frame(tracks), *posteriors, slots, flat)
    return flat[:-width].reshape(groups, classes, layout.size)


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
