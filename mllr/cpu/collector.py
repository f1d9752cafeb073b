"""The kernel that sums adaptation statistics, with one row of the transform to a vector lane.

Posteriors are sorted by class and then by source vector, so that all those of one source merge
into one slot before the costly outer products.
"""

import numpy as np

from gmm.runtime.compiler import HAS_MANY_REGISTERS, export, inline, kernel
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
from gmm.runtime.types import LANES, Double1, Double2, Float1, Float2, Int1
from mllr.cpu.calls import Slots, Sorting
from mllr.layout import CONSTANT, MLLRCOV, MLLRMEAN, OCCUPANCY, SQUARES, Blocks, GaussianTables

_AHEAD = 16  # entries
_TERMS = 4 if HAS_MANY_REGISTERS else 2
"""Summed at once: enough to hide the latency of a multiply-add, and few enough for registers."""
ZERO = np.float32(0)


@inline
def _add(out: Double1, at: int, sums: Vector, lanes: int) -> None:
    store(out, at, load(out, at) + where(lanes > lane_numbers(), sums, 0.0))


@inline
def _add_two(out: Double1, at: int, gap: int, first: Vector, second: Vector, lanes: int) -> None:
    """The vectors may overlap, and a read waits long for a write that covers only part of it."""
    kept = where(lanes > lane_numbers(), splat(1.0), 0.0)
    first, second = load(out, at) + first * kept, load(out, at + gap) + second * kept
    store(out, at, first)
    store(out, at + gap, second)


@inline
def _add_terms(
    table: Double2,
    column: int,
    factors: Double2,
    used: int,
    out: Double1,
    at: int,
    size: int,
    lanes: int,
) -> None:
    """Add Σ factor × table over the slots, for _TERMS terms that lie `size` apart in `out`."""
    p = q = r = s = splat(0.0)
    width, stride = table.shape[1], factors.shape[1]
    for slot in range(used):
        values = load(table, column + slot * width)
        p += values * item(factors, slot)
        q += values * item(factors, stride + slot)
        if _TERMS > 2:
            r += values * item(factors, 2 * stride + slot)
            s += values * item(factors, 3 * stride + slot)
    _add_two(out, at, size, p, q, lanes)
    if _TERMS > 2:
        _add_two(out, at + 2 * size, size, r, s, lanes)


@kernel
def _flush(blocks: Blocks, slots: Slots, used: int, out: Double1, origin: int) -> None:
    """Add the slots' outer products to the statistics at `origin`."""
    elements, factors, stride = slots.elements, slots.factors, slots.elements.shape[1]
    ones = len(elements) - 1
    for block in range(len(blocks.rows) - 1):
        first, size = blocks.rows[block], blocks.rows[block + 1] - blocks.rows[block]
        count = size + blocks.bias
        for is_quadratic in range(2):
            table = slots.weights if is_quadratic else slots.targets
            terms = count * (count + 1) // 2 if is_quadratic else count
            at = origin + blocks.offsets[block] + is_quadratic * count * size
            a, b = 0 if is_quadratic else size, 0  # ζ's element `size` is 1
            for term in range(0, terms, _TERMS):
                for n in range(_TERMS):
                    left = (first + a if a < size else ones) * stride
                    right = (first + b if b < size else ones) * stride
                    for slot in range(0, used, LANES):
                        product = load(elements, left + slot) * load(elements, right + slot)
                        store(
                            factors, n * stride + slot, product if term + n < terms else splat(0.0)
                        )
                    a, b = (a, b + 1) if b + 1 < count else (a + 1, a + 1)
                for row in range(0, size, LANES):
                    where_to = at + term * size + row
                    _add_terms(table, first + row, factors, used, out, where_to, size, size - row)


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
    stride = slots.elements.shape[1]
    for i in range(len(slots.elements) - 1):
        centre = item(means, mean + i) if blocks.kind == MLLRCOV else ZERO
        put(slots.elements, i * stride + slot, 1.0 * item(sources, source + i) - centre)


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
    keys, counts, order, spare, mean_at, frame_at, gamma_of, constant_of = sorting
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
            put(keys, at, item(gaussians.class_of, g) if classes > 1 else 0)
            put(mean_at, at, g * width)
            put(frame_at, at, item(frame, entry) * frames.shape[1] + item(gaussians.column, m))
            put(gamma_of, at, gamma)
            put(constant_of, at, -0.5 * item(gaussians.gconsts, g) * gamma)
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
            occupancy = constant = 0.0
            for at in range(start, end):
                occupancy += item(gamma_of, at)
                constant += item(constant_of, at)
            put(out, origin + OCCUPANCY, item(out, origin + OCCUPANCY) + occupancy)
            put(out, origin + CONSTANT, item(out, origin + CONSTANT) + constant)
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
            if used == len(slots.weights) - 1 or end == count or item(keys, end) != klass:
                _flush(blocks, slots, used, out, origin)
                used = 0
                for i in range(0, width, LANES):
                    _add(out, origin + SQUARES + i, load(slots.squares, i), rows - i)
                    store(slots.squares, i, splat(0.0))
    return 0
