"""Kernels that sum each Gaussian's frames for re-estimation, a dimension to a vector lane."""

from gmm.runtime.compiler import export
from gmm.runtime.simd import double, item, load, prefetch, put, splat, store
from gmm.runtime.types import LANES, Double1, Double2, Double3, Float1, Float2, Int1

_AHEAD = 24  # entries


@export
def transpose(by_coefficient: Float2, frames: Float2) -> int:
    """Several times NumPy's speed, which is poor for short rows."""
    width, count = by_coefficient.shape
    for first in range(0, count, LANES):
        for column in range(width):
            for t in range(first, min(first + LANES, count)):
                put(frames, t * width + column, item(by_coefficient, column * count + t))
    return 0


@export
def sum_frames(
    gaussian: Int1,
    column: Int1,
    means: Float2,
    frames: Float2,
    frame: Int1,
    component: Int1,
    weight: Float1,
    counts: Double1,
    first: Double2,
    second: Double3,
) -> int:
    """`second` has one row a Gaussian for the diagonal, or else a row for each dimension."""
    width, rows, stride, end = means.shape[1], second.shape[1], frames.shape[1], 0
    while end < len(weight):
        start, m = end, item(component, end)
        while end < len(weight) and item(component, end) == m:
            counts[m] += item(weight, end)
            end += 1
        mean = item(gaussian, m) * width
        soon = item(gaussian, item(component, min(end + _AHEAD, len(weight) - 1))) * width
        for i in range(0, width, LANES):
            prefetch(means, soon + i)
            for half in (i, i + LANES // 2):
                prefetch(first, soon + half)
                prefetch(second, soon * rows + half)
            centre, sums, squares = double(load(means, mean + i)), splat(0.0), splat(0.0)
            for entry in range(start, end):
                observed = item(frame, entry) * stride + item(column, m)
                gap = double(load(frames, observed + i)) - centre
                weighted = gap * item(weight, entry)
                sums, squares = sums + weighted, squares + weighted * gap
                for row in range(rows if rows > 1 else 0):
                    at = mean * rows + row * width + i
                    other = item(frames, observed + row) - 1.0 * item(means, mean + row)
                    store(second, at, load(second, at) + weighted * other)
            store(first, mean + i, load(first, mean + i) + sums)
            if rows == 1:
                store(second, mean + i, load(second, mean + i) + squares)
    return 0
