"""The kernel that solves for transforms, after Gales (1998), one block of one problem at a time.

With p row i's column of A⁻¹ and u = G⁻¹k, the best row is w = u + αG⁻¹p, where α solves
aα² + bα = β for a = pG⁻¹pᵀ and b = p·u. A⁻¹ follows each new row by the Sherman-Morrison formula.
"""

import math

from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import item, lane_numbers, load, splat, store, where
from gmm.runtime.types import LANES, Double1, Double2, Double3
from mllr.cpu.calls import Scratch
from mllr.layout import CONSTANT, MLLRMEAN, OCCUPANCY, SQUARES, Blocks


@inline
def _best_step(a: float, b: float, occupancy: float) -> float:
    """The root with the larger objective, which has the sign of b; written to avoid cancellation."""
    root = math.sqrt(b * b + 4 * a * occupancy)
    return 2 * occupancy / (b + root if b >= 0 else b - root)


@kernel
def _invert(scratch: Scratch, row: int, count: int, singular: float) -> bool:
    """Invert G in place by Gauss-Jordan elimination, which needs no pivoting as G is positive."""
    table, width = scratch.inverses, scratch.inverses.shape[2]
    origin = row * table.shape[1] * width
    for a in range(count):
        scratch.spare[0, a] = table[row, a, a]
    for a in range(count):
        pivot = item(table, origin + a * width + a)
        if not pivot > singular * scratch.spare[0, a]:
            return False
        for b in range(count):
            scratch.spare[1, b] = item(table, origin + b * width + a)
        for j in range(0, count, LANES):
            offsets = lane_numbers() + (j - a)
            elsewhere = offsets * offsets > 0.5
            leading = where(elsewhere, load(table, origin + a * width + j), 1.0) * (1 / pivot)
            for b in range(count):
                at = origin + b * width + j
                store(
                    table,
                    at,
                    where(elsewhere, load(table, at), 0.0)
                    - leading * item(scratch.spare, width + b),
                )
            store(table, origin + a * width + j, leading)
    return True


@kernel
def _prepare(
    values: Double2,
    at: int,
    size: int,
    count: int,
    occupancy: float,
    singular: float,
    scratch: Scratch,
) -> float:
    """Unpack a block and start each row at its best scale and offset. Returns ½ Σ k·u, or NaN."""
    total, table = 0.0, scratch.inverses
    for i in range(size):
        pair = at + count * size + i
        for a in range(count):
            for b in range(a, count):
                table[i, a, b] = table[i, b, a] = item(values, pair)
                pair += size
            for b in range(count, table.shape[2]):
                table[i, a, b] = 0
        for a in range(table.shape[2]):
            scratch.rows[i, a] = scratch.optima[i, a] = scratch.inverse[i, a] = 0

        square, linear = table[i, i, i], item(values, at + i * size + i)
        cross, unit, last = 0.0, 1.0, 0.0
        if count > size:
            cross, unit, last = (
                table[i, i, size],
                table[i, size, size],
                item(values, at + size * size + i),
            )
        if not _invert(scratch, i, count, singular):
            return math.nan
        a_term = 1 / (square - cross * cross / unit)
        b_term = (linear - cross * last / unit) * a_term
        scale = b_term + a_term * _best_step(a_term, b_term, occupancy)
        offset = (last - cross * scale) / unit
        scratch.rows[i, i], scratch.rows[i, size], scratch.inverse[i, i] = scale, offset, 1 / scale

        explained = 0.0
        for a in range(count):
            optimum = 0.0
            for b in range(count):
                optimum += table[i, a, b] * item(values, at + b * size + i)
            scratch.optima[i, a] = optimum
            explained += optimum * item(values, at + a * size + i)
        fitted = scale * (scale * square + 2 * (offset * cross - linear)) + offset * (
            offset * unit - 2 * last
        )
        scratch.misfits[i] = fitted + explained
        total += explained / 2
    return total


@inline
def _update_row(
    scratch: Scratch, i: int, size: int, count: int, occupancy: float, relaxation: float
) -> float:
    """Replace row i, and return the gain."""
    inverse, spare, width = scratch.inverse, scratch.spare, scratch.inverse.shape[1]
    own, origin = i * width, i * scratch.inverses.shape[1] * width
    for j in range(0, count, LANES):
        direction = splat(0.0)
        for r in range(size):
            direction += load(scratch.inverses, origin + r * width + j) * item(
                inverse, r * width + i
            )
        store(spare, j, direction)
    a = b = 0.0
    for r in range(size):
        a += item(inverse, r * width + i) * item(spare, r)
        b += item(inverse, r * width + i) * item(scratch.optima, own + r)
    alpha, old = _best_step(a, b, occupancy), scratch.misfits[i]

    step = relaxation
    while True:
        ratio = 1 + step * (alpha * a + b - 1)  # of the new determinant to the old
        misfit = (1 - step) ** 2 * old + step * alpha * (
            2 * (1 - step) * (1 - b) + step * alpha * a
        )
        gain = occupancy * math.log(abs(ratio)) - (misfit - old) / 2
        if step == 1 or (gain >= 0 and ratio > 0):
            break
        step = 1.0
    scratch.misfits[i] = misfit

    for j in range(0, count, LANES):
        current = load(scratch.rows, own + j)
        change = (load(scratch.optima, own + j) + load(spare, j) * alpha - current) * step
        store(scratch.rows, own + j, current + change)
        store(spare, j, change)
    for r in range(size):
        spare[1, r] = item(inverse, r * width + i)
    for j in range(0, size, LANES):
        effect = splat(0.0)
        for r in range(size):
            effect += load(inverse, r * width + j) * item(spare, r)
        effect = effect * (1 / ratio)
        for r in range(size):
            store(
                inverse,
                r * width + j,
                load(inverse, r * width + j) - effect * item(spare, width + r),
            )
    return gain


@export
def solve(
    blocks: Blocks,
    values: Double2,
    most_sweeps: int,
    tolerance: float,
    relaxation: float,
    min_frames: float,
    singular: float,
    scratch: Scratch,
    transforms: Double3,
    maxima: Double1,
) -> int:
    """Fill in each problem's transform and its Q, which is NaN if there is no estimate."""
    width = transforms.shape[1]
    for problem in range(len(values)):
        occupancy = values[problem, OCCUPANCY]
        total = values[problem, CONSTANT] if occupancy > min_frames else math.nan
        for i in range(width):
            total -= values[problem, SQUARES + i] / 2
        for block in range(len(blocks.rows) - 1):
            first, size = blocks.rows[block], blocks.rows[block + 1] - blocks.rows[block]
            at, count = problem * values.shape[1] + blocks.offsets[block], size + blocks.bias
            if not math.isnan(total):
                total += _prepare(values, at, size, count, occupancy, singular, scratch)
            if math.isnan(total):
                break
            rows = scratch.optima
            if blocks.kind != MLLRMEAN:
                rows = scratch.rows
                for i in range(size):
                    total += occupancy * math.log(abs(rows[i, i])) - scratch.misfits[i] / 2
                for _ in range(most_sweeps):
                    gain = 0.0
                    for i in range(size):
                        gain += _update_row(scratch, i, size, count, occupancy, relaxation)
                    total += gain
                    if tolerance and not gain > tolerance * occupancy:
                        break
            for i in range(size):
                for a in range(count):
                    transforms[problem, first + i, first + a if a < size else width] = rows[i, a]
        maxima[problem] = total
    return 0
