"""Triton kernels for the two sequential parts of `mllr.pytorch.solver`, on matrices in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from mllr.sweeps import SINGULAR, Sweeps

LEAST_PIVOT = tl.constexpr(SINGULAR)


@triton.jit(do_not_specialize=["count"])
def gauss_jordan(
    matrices: tl.tensor, inverses: tl.tensor, sound: tl.tensor, count: tl.int32, SIZE: tl.constexpr
) -> None:
    """A program to a matrix, which is positive and so needs no pivoting."""
    program, e = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE)
    row, column = e[:, None], e[None, :]
    at, real = (program * count + row) * count + column, (row < count) & (column < count)
    table = tl.load(matrices + at, real, 0.0)
    least = LEAST_PIVOT * tl.sum(tl.where(row == column, table, 0.0), 1)
    faults, a = tl.zeros((), tl.int32), tl.zeros((), tl.int32)
    while a < count:
        across = tl.sum(tl.where(row == a, table, 0.0), 0)
        down = tl.sum(tl.where(column == a, table, 0.0), 1)
        pivot = tl.sum(tl.where(e == a, across, 0.0), 0)
        usable = pivot > tl.sum(tl.where(e == a, least, 0.0), 0)
        faults += tl.where(usable, 0, 1)
        leading = tl.where(e == a, 1.0, across) * tl.where(
            usable, 1 / tl.where(usable, pivot, 1.0), 0.0
        )
        others = tl.where(column == a, 0.0, table) - down[:, None] * leading[None, :]
        table = tl.where(row == a, leading[None, :], others)
        a += 1
    tl.store(inverses + at, table, real)
    tl.store(sound + program, 1 - tl.minimum(faults, 1))


@triton.jit
def _effect_of_step(
    step: tl.tensor, alpha: tl.tensor, a: tl.tensor, b: tl.tensor, old: tl.tensor, beta: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    ratio = 1 + step * (alpha * a + b - 1)
    rest = 1 - step
    misfit = rest * rest * old + step * alpha * (2 * rest * (1 - b) + step * alpha * a)
    return ratio, misfit, beta * tl.log(tl.abs(ratio)) - (misfit - old) / 2


@triton.jit(do_not_specialize=["size", "count", "most"])
def row_sweeps(
    inverses: tl.tensor,
    optima: tl.tensor,
    rows: tl.tensor,
    misfits: tl.tensor,
    occupancies: tl.tensor,
    size: tl.int32,
    count: tl.int32,
    most: tl.int32,
    tolerance: tl.float32,
    relaxation: tl.float32,
    SIZE: tl.constexpr,
) -> None:
    """A program to a block, which starts diagonal and stops when it alone has converged."""
    program, e = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE)
    row, column, first = e[:, None], e[None, :], program * size
    real = (row < size) & (column < count)
    w = tl.load(rows + (first + row) * count + column, real, 0.0)
    diagonal = real & (row == column)
    inverse = tl.where(diagonal, 1 / tl.where(diagonal, w, 1.0), 0.0)
    misfit, beta = tl.load(misfits + first + e, e < size, 0.0), tl.load(occupancies + program)
    sweep = tl.zeros((), tl.int32)
    while sweep < most:
        total, i = tl.zeros((), tl.float64), tl.zeros((), tl.int32)
        while i < size:
            p = tl.sum(tl.where(column == i, inverse, 0.0), 1)
            g = tl.load(inverses + ((first + i) * count + row) * count + column, real, 0.0)
            u = tl.load(optima + (first + i) * count + e, e < count, 0.0)
            direction = tl.sum(g * p[:, None], 0)
            a, b = tl.sum(p * direction, 0), tl.sum(p * u, 0)
            root = tl.sqrt(b * b + 4 * a * beta)
            alpha = 2 * beta / tl.where(b >= 0, b + root, b - root)
            old, step = (
                tl.sum(tl.where(e == i, misfit, 0.0), 0),
                tl.zeros((), tl.float64) + relaxation,
            )
            ratio, new, gain = _effect_of_step(step, alpha, a, b, old, beta)
            if (gain < 0) | (ratio <= 0):
                step = tl.full((), 1.0, tl.float64)
                ratio, new, gain = _effect_of_step(step, alpha, a, b, old, beta)
            change = (u + direction * alpha - tl.sum(tl.where(row == i, w, 0.0), 0)) * step
            w = tl.where(row == i, w + change[None, :], w)
            inverse -= (p / ratio)[:, None] * tl.sum(inverse * change[:, None], 0)[None, :]
            misfit = tl.where(e == i, new, misfit)
            total += gain
            i += 1
        sweep = tl.where((tolerance == 0) | (total > tolerance * beta), sweep + 1, most)
    tl.store(rows + (first + row) * count + column, w, real)


def _shape(count: int) -> dict[str, int]:
    size = triton.next_power_of_2(count)
    return {"SIZE": size, "num_warps": min(max(size * size // 256, 1), 16)}


def invert(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """As `mllr.pytorch.solver.invert`."""
    matrices, count = matrices.contiguous(), matrices.shape[-1]
    inverses = torch.empty_like(matrices)
    sound = matrices.new_empty(matrices.shape[:-2], dtype=torch.int32)
    with torch.cuda.device_of(matrices):
        gauss_jordan[(sound.numel(),)](matrices, inverses, sound, count, **_shape(count))
    return inverses, sound > 0


def refine(
    inverses: Tensor,
    optima: Tensor,
    rows: Tensor,
    misfits: Tensor,
    occupancy: Tensor,
    sweeps: Sweeps,
) -> Tensor:
    """As `mllr.pytorch.solver.refine`."""
    tables = [table.contiguous() for table in (inverses, optima, rows, misfits, occupancy)]
    blocks, size, count = rows.shape
    settings = sweeps.most, float(sweeps.tolerance), float(sweeps.relaxation)
    with torch.cuda.device_of(rows):
        row_sweeps[(blocks,)](*tables, size, count, *settings, **_shape(count))
    return tables[2]
