"""The kernel that sums adaptation statistics, with one row of the transform to a vector lane.

Posteriors are sorted by class and then by source vector, so that all those of one source merge
into one slot before the costly outer products.
"""

from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import (
    Vector,
    double,
    item,
    lane_numbers,
    load,
    prefetch,
    put,
    splat,
    store,
    where,
)
from gmm.runtime.types import LANES, Double1, Float1, Float2, Int1
from mllr.cpu.calls import Slots, Sorting
from mllr.layout import CONSTANT, MLLRCOV, MLLRMEAN, OCCUPANCY, SQUARES, Blocks, GaussianTables

_AHEAD = 16  # entries


@inline
def _add(out: Double1, at: int, sums: Vector, lanes: int) -> None:
    store(out, at, load(out, at) + where(lanes > lane_numbers(), sums, 0.0))


@kernel
def _flush(blocks: Blocks, slots: Slots, used: int, out: Double1, origin: int) -> None:
    """Add the outer products to the statistics at `origin`, four elements at a time."""
    elements, width, stride = slots.elements, slots.weights.shape[1], slots.elements.shape[1]
    for block in range(len(blocks.rows) - 1):
        first, size = blocks.rows[block], blocks.rows[block + 1] - blocks.rows[block]
        count, zeta = size + blocks.bias, first + block
        for row in range(0, size, LANES):
            at = origin + blocks.offsets[block] + row
            for a in range(-1, count):  # -1 stands for k
                table = slots.weights if a >= 0 else slots.targets
                for b in range(max(a, 0), count, 4):
                    p = q = r = s = splat(0.0)
                    for slot in range(used):
                        z = zeta + slot * stride
                        factor = item(elements, z + a) if a >= 0 else 1.0
                        scaled = load(table, first + row + slot * width) * factor
                        p += scaled * item(elements, z + b)
                        q += scaled * item(elements, z + b + 1)
                        r += scaled * item(elements, z + b + 2)
                        s += scaled * item(elements, z + b + 3)
                    for _ in range(min(4, count - b)):
                        _add(out, at, p, size - row)
                        p, q, r, at = q, r, s, at + size


@kernel
def _sort(keys: Int1, counts: Int1, order: Int1, result: Int1, size: int) -> None:
    """Put the first `size` of `order` into `result`, stably, by their `keys`."""
    low, high = len(counts), 0
    for at in range(size):
        low, high = min(low, item(keys, at)), max(high, item(keys, at) + 1)
    for key in range(low, high):
        put(counts, key, 0)
    for at in range(size):
        put(counts, item(keys, at), item(counts, item(keys, at)) + 1)
    total = 0
    for key in range(low, high):
        count = item(counts, key)
        put(counts, key, total)
        total += count
    for at in range(size):
        place = item(counts, item(keys, at))
        put(counts, item(keys, at), place + 1)
        put(result, place, item(order, at))


@inline
def _set_elements(
    blocks: Blocks, slots: Slots, slot: int, sources: Float2, source: int, means: Float2, mean: int
) -> None:
    zeta = slot * slots.elements.shape[1]
    for block in range(len(blocks.rows) - 1):
        end = item(blocks.rows, block + 1)
        for i in range(item(blocks.rows, block), end + 1, LANES):
            vector = double(load(sources, source + i))
            if blocks.kind == MLLRCOV:
                vector = vector - double(load(means, mean + i))
            # Ones beyond the block give its bias element; the next block overwrites the rest.
            store(slots.elements, zeta + block + i, where(end - i > lane_numbers(), vector, 1.0))


@export
def collect(
    blocks: Blocks,
    gaussians: GaussianTables,
    classes: int,
    frames: Float2,
    starts: Int1,
    frame: Int1,
    component: Int1,
    weight: Float1,
    sorting: Sorting,
    slots: Slots,
    out: Double1,
) -> int:
    """Add each group's posteriors to `out`, which is [group, class, statistic] flattened."""
    width, size = slots.weights.shape[1], blocks.offsets[len(blocks.offsets) - 1]
    rows, by_mean = blocks.rows[len(blocks.rows) - 1], blocks.kind == MLLRMEAN
    sources, targets = (gaussians.means, frames) if by_mean else (frames, gaussians.means)
    keys, counts, order, spare, mean_at, frame_at, gamma_of = sorting
    for group in range(len(starts) - 1):
        first, count = starts[group], starts[group + 1] - starts[group]
        for at in range(count):
            put(spare, at, first + at)
            put(keys, at, item(component if by_mean else frame, first + at))
        _sort(keys, counts, spare, order, count)
        if classes > 1:
            for at in range(count):
                g = item(gaussians.gaussian, item(component, item(order, at)))
                put(keys, at, item(gaussians.class_of, g))
            _sort(keys, counts, order, spare, count)
        for at in range(count):
            entry = item(spare if classes > 1 else order, at)
            m, gamma = item(component, entry), item(weight, entry)
            g = item(gaussians.gaussian, m)
            origin = (group * classes + item(gaussians.class_of, g)) * size
            put(keys, at, item(gaussians.class_of, g))
            put(mean_at, at, g * width)
            put(frame_at, at, item(frame, entry) * frames.shape[1] + item(gaussians.column, m))
            put(gamma_of, at, gamma)
            put(out, origin + OCCUPANCY, item(out, origin + OCCUPANCY) + gamma)
            constant = 0.5 * item(gaussians.gconsts, g) * gamma
            put(out, origin + CONSTANT, item(out, origin + CONSTANT) - constant)

        source_at, target_at = (mean_at, frame_at) if by_mean else (frame_at, mean_at)
        end = used = 0
        while end < count:
            start, klass, source = end, item(keys, end), item(source_at, end)
            end += 1
            while (
                blocks.kind != MLLRCOV
                and end < count
                and item(source_at, end) == source
                and item(keys, end) == klass
            ):
                end += 1
            origin = (group * classes + klass) * size
            _set_elements(
                blocks, slots, used, sources, source, gaussians.means, item(mean_at, start)
            )
            for i in range(0, width, LANES):
                weights = sums = squares = splat(0.0)
                for at in range(start, end):
                    soon = item(mean_at, min(at + _AHEAD, count - 1)) + i
                    prefetch(gaussians.precisions, soon)
                    prefetch(gaussians.means, soon)
                    precision = double(load(gaussians.precisions, item(mean_at, at) + i))
                    precision = precision * item(gamma_of, at)
                    weights += precision
                    if blocks.kind != MLLRCOV:
                        y = double(load(targets, item(target_at, at) + i))
                        sums, squares = sums + precision * y, squares + precision * y * y
                store(slots.weights, used * width + i, weights)
                store(slots.targets, used * width + i, sums)
                store(slots.squares, i, load(slots.squares, i) + squares)
            used += 1
            if used == len(slots.elements) or end == count or item(keys, end) != klass:
                _flush(blocks, slots, used, out, origin)
                used = 0
                for i in range(0, width, LANES):
                    _add(out, origin + SQUARES + i, load(slots.squares, i), rows - i)
                    store(slots.squares, i, splat(0.0))
    return 0
