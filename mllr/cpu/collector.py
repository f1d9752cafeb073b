"""The kernel that sums adaptation statistics, with one row of the transform to a vector lane.

Posteriors are sorted by class and then by source vector, so that all those of one source merge
into one slot before the costly outer products. A few dozen slots are summed in their own precision,
and then added to the float64 totals.
"""

from typing import Any

import numpy as np

from gmm.runtime.compiler import HAS_MANY_REGISTERS, export, inline, kernel
from gmm.runtime.simd import (
    Vector,
    as_in,
    double,
    item,
    item_bytes,
    lane_numbers,
    load,
    prefetch,
    put,
    splat,
    store,
    where,
)
from gmm.runtime.types import LANES, Double1, Double2, Float2, Int1
from mllr.cpu.calls import Problem, SingleSlots, Slots, Sorting
from mllr.cpu.centring import restore_origin  # noqa: F401, compiled with this module
from mllr.layout import CONSTANT, MLLRCOV, MLLRMEAN, OCCUPANCY, SQUARES, Blocks

_AHEAD = 16  # entries
_SUM_BYTES = 32 if HAS_MANY_REGISTERS else 16
"""Of a lane's sums in flight: enough to hide a multiply-add's latency, and few enough for registers."""
ZERO = np.float32(0)
Pair = tuple[Vector, Vector]
Table = Float2 | Double2


@inline
def _add(out: Double1, at: int, sums: Vector, lanes: int) -> None:
    store(out, at, load(out, at) + where(lanes > lane_numbers(), sums, 0.0))


@inline
def _add_pair(out: Double1, at: int, gap: int, sums: Pair, lanes: int) -> None:
    """The vectors may overlap, and a read waits long for a write that covers only part of it."""
    kept = where(lanes > lane_numbers(), splat(1.0), 0.0)
    first = load(out, at) + double(sums[0]) * kept
    second = load(out, at + gap) + double(sums[1]) * kept
    store(out, at, first)
    store(out, at + gap, second)


@inline
def _grow_pair(sums: Pair, values: Vector, factors: Table, at: int) -> Pair:
    second = item(factors, at + factors.shape[1])
    return sums[0] + values * item(factors, at), sums[1] + values * second


@inline
def _terms_at_once(factors: Table) -> int:
    return _SUM_BYTES // item_bytes(factors)


@inline
def _add_terms(
    table: Table,
    column: int,
    factors: Table,
    used: int,
    out: Double1,
    at: int,
    size: int,
    lanes: int,
) -> None:
    """Add Σ factor × table over the slots, for a few terms that lie `size` apart in `out`."""
    zero = as_in(table, splat(ZERO))
    p = q = r = s = zero, zero
    terms, stride = _terms_at_once(factors), factors.shape[1]
    for slot in range(used):
        values = load(table, column + slot * table.shape[1])
        p = _grow_pair(p, values, factors, slot)
        if terms > 2:
            q = _grow_pair(q, values, factors, 2 * stride + slot)
        if terms > 4:
            r = _grow_pair(r, values, factors, 4 * stride + slot)
            s = _grow_pair(s, values, factors, 6 * stride + slot)
    _add_pair(out, at, size, p, lanes)
    if terms > 2:
        _add_pair(out, at + 2 * size, size, q, lanes)
    if terms > 4:
        _add_pair(out, at + 4 * size, size, r, lanes)
        _add_pair(out, at + 6 * size, size, s, lanes)


@kernel
def _flush(blocks: Blocks, slots: Slots, used: int, out: Double1, origin: int) -> None:
    """Add the slots' outer products to the statistics at `origin`."""
    elements, factors, stride = slots.elements, slots.factors, slots.elements.shape[1]
    ones, zero = len(elements) - 1, as_in(factors, splat(ZERO))
    for block in range(len(blocks.rows) - 1):
        first, size = blocks.rows[block], blocks.rows[block + 1] - blocks.rows[block]
        count = size + blocks.bias
        for is_quadratic in range(2):
            table = slots.weights if is_quadratic else slots.targets
            terms = count * (count + 1) // 2 if is_quadratic else count
            at = origin + blocks.offsets[block] + is_quadratic * count * size
            a, b = 0 if is_quadratic else size, 0  # ζ's element `size` is 1
            for term in range(0, terms, _terms_at_once(factors)):
                for n in range(_terms_at_once(factors)):
                    left = (first + a if a < size else ones) * stride
                    right = (first + b if b < size else ones) * stride
                    for slot in range(0, used, LANES):
                        product = load(elements, left + slot) * load(elements, right + slot)
                        store(factors, n * stride + slot, product if term + n < terms else zero)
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
def _set_elements(slots: Slots, used: int, sources: Float2, step: int, origins: Float2) -> None:
    """A coefficient at a time, which reads successive frames from successive addresses."""
    stride = slots.elements.shape[1]
    for i in range(len(slots.elements) - 1):
        for slot in range(used):
            source = item(sources, item(slots.source_at, slot) + i * step)
            origin = item(origins, item(slots.origin_at, slot) + i)
            put(slots.elements, i * stride + slot, 1.0 * source - origin)


@inline
def _collect(problem: Problem, centres: Float2, sorting: Sorting, slots: Any, out: Double1) -> int:
    """Add each group's posteriors to `out`, which is [group, class, statistic] flattened.

    Sources and targets are measured from the [group, coefficient] `centres`.
    """
    blocks, gaussians, classes, frames, starts, frame, component, weight = problem
    width, size = slots.weights.shape[1], blocks.offsets[len(blocks.offsets) - 1]
    rows, by_mean = blocks.rows[len(blocks.rows) - 1], blocks.kind == MLLRMEAN
    sources, targets = (gaussians.means, frames) if by_mean else (frames, gaussians.means)
    frame_step, column_step = (frames.shape[1], 1) if by_mean else (1, frames.shape[1])
    by_gap = blocks.kind == MLLRCOV
    origins = gaussians.means if by_gap else centres
    zero = as_in(slots.weights, splat(ZERO))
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
            column = item(gaussians.column, m)
            put(frame_at, at, item(frame, entry) * frame_step + column * column_step)
            put(gamma_of, at, gamma)
            put(constant_of, at, -0.5 * item(gaussians.gconsts, g) * gamma)
        source_at, target_at = (mean_at, frame_at) if by_mean else (frame_at, mean_at)
        end = used = 0
        while end < count:
            start, klass, source = end, item(keys, end), item(source_at, end)
            end += 1
            while (
                not by_gap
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
            put(slots.source_at, used, source)
            put(slots.origin_at, used, item(mean_at, start) if by_gap else group * width)
            for i in range(0, width, LANES):
                weights = sums = squares = zero
                centre = load(centres, group * width + i)
                for at in range(start, end):
                    soon = item(mean_at, min(at + _AHEAD, count - 1)) + i
                    prefetch(gaussians.precisions, soon)
                    prefetch(gaussians.means, soon)
                    precision = load(gaussians.precisions, item(mean_at, at) + i)
                    precision = as_in(slots.weights, precision) * item(gamma_of, at)
                    weights += precision
                    if not by_gap:
                        y = as_in(slots.weights, load(targets, item(target_at, at) + i) - centre)
                        sums, squares = sums + precision * y, squares + precision * y * y
                store(slots.weights, used * width + i, weights)
                store(slots.targets, used * width + i, sums)
                store(slots.squares, i, load(slots.squares, i) + double(squares))
            used += 1
            if used == len(slots.weights) - 1 or end == count or item(keys, end) != klass:
                _set_elements(slots, used, sources, column_step, origins)
                _flush(blocks, slots, used, out, origin)
                used = 0
                for i in range(0, width, LANES):
                    _add(out, origin + SQUARES + i, load(slots.squares, i), rows - i)
                    store(slots.squares, i, splat(0.0))
    return 0


@export
def collect_in_singles(
    problem: Problem, centres: Float2, sorting: Sorting, slots: SingleSlots, out: Double1
) -> int:
    return _collect(problem, centres, sorting, slots, out)


@export
def collect_in_doubles(
    problem: Problem, centres: Float2, sorting: Sorting, slots: Slots, out: Double1
) -> int:
    return _collect(problem, centres, sorting, slots, out)
