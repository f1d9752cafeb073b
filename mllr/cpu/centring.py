"""The kernel that moves statistics from a centre, about which float32 sums them well, to zero."""

from gmm.runtime.compiler import export, inline
from gmm.runtime.simd import item, put
from gmm.runtime.types import Double2, Float2
from mllr.layout import SQUARES, Blocks


@inline
def _add_multiple(values: Double2, to: int, of: int, factor: float, rows: int) -> None:
    for row in range(rows):
        put(values, to + row, item(values, to + row) + factor * item(values, of + row))


@inline
def _restore_block(
    centres: Float2, centre: int, size: int, values: Double2, squares: int, linear: int
) -> None:
    """The targets are moved first, and then each element of ζ but its last, which is 1.

    Each product follows Σ(u + c)(v + d) = Σuv + c·Σv + d·Σ(u + c).
    """
    quadratic, count = linear + (size + 1) * size, size + 1

    def pair(a: int, b: int) -> int:
        return quadratic + (a * count - a * (a + 1) // 2 + b) * size

    for row in range(size):
        shift = 1.0 * item(centres, centre + row)
        sums = linear + size * size + row
        _add_multiple(values, squares + row, sums, shift, 1)
        for a in range(count):
            _add_multiple(values, linear + a * size + row, pair(a, size) + row, shift, 1)
        _add_multiple(values, squares + row, sums, shift, 1)
    for a in range(size):
        shift = 1.0 * item(centres, centre + a)
        _add_multiple(values, linear + a * size, linear + size * size, shift, size)
        for b in range(a, size):
            _add_multiple(values, pair(a, b), pair(b, size), shift, size)
        _add_multiple(values, pair(a, size), pair(size, size), shift, size)
        for b in range(a, size):
            _add_multiple(values, pair(a, b), pair(a, size), item(centres, centre + b), size)


@export
def restore_origin(blocks: Blocks, centres: Float2, values: Double2) -> int:
    """Turn [group, statistic] values about `centres`, with a bias, into those about zero."""
    for group in range(len(values)):
        origin = group * values.shape[1]
        for block in range(len(blocks.rows) - 1):
            first, size = blocks.rows[block], blocks.rows[block + 1] - blocks.rows[block]
            centre, linear = group * centres.shape[1] + first, origin + blocks.offsets[block]
            _restore_block(centres, centre, size, values, origin + SQUARES + first, linear)
    return 0
