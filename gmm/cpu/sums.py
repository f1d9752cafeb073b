"""The kernel that sums each Gaussian's frames for re-estimation, a dimension to a vector lane."""

from gmm.native.compiler import export
from gmm.native.simd import double, item, load, store
from gmm.native.types import LANES, Double1, Double2, Double3, Float1, Float2, Int1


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
    width, rows = means.shape[1], second.shape[1]
    for entry in range(len(weight)):
        m, gamma = item(component, entry), item(weight, entry)
        counts[m] += gamma
        mean = item(gaussian, m) * width
        observed = item(frame, entry) * frames.shape[1] + item(column, m)
        for i in range(0, width, LANES):
            gap = double(load(frames, observed + i)) - double(load(means, mean + i))
            weighted = gap * gamma
            store(first, mean + i, load(first, mean + i) + weighted)
            if rows == 1:
                store(second, mean + i, load(second, mean + i) + weighted * gap)
                continue
            for row in range(rows):
                at, other = (
                    mean * rows + row * width + i,
                    item(frames, observed + row) - 1.0 * item(means, mean + row),
                )
                store(second, at, load(second, at) + weighted * other)
    return 0
