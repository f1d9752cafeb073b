"""Solving for transforms on PyTorch, by the method that `mllr.cpu.solver` describes."""

import torch
from torch import Tensor

from mllr.layout import OCCUPANCY
from mllr.solving import SINGULAR, Sweeps
from mllr.statistics import Statistics, coefficients

_SWEEPS_BETWEEN_CHECKS = 8


def _best_step(a: Tensor, b: Tensor, occupancy: Tensor) -> Tensor:
    root = (b * b + 4 * a * occupancy).sqrt()
    return 2 * occupancy / torch.where(b >= 0, b + root, b - root)


def _start(quadratic: Tensor, linear: Tensor, occupancy: Tensor) -> Tensor:
    """Each row's best scale and offset, from [block, row, element(, element)] statistics."""
    size, count = linear.shape[1:]
    i = torch.arange(size, device=linear.device)
    square, first = quadratic[:, i, i, i], linear[:, i, i]
    cross, unit, last = 0 * square, torch.ones_like(square), 0 * square
    if count > size:
        cross, unit, last = (
            quadratic[:, i, i, size],
            quadratic[:, :, size, size],
            linear[:, :, size],
        )
    a = 1 / (square - cross * cross / unit)
    b = (first - cross * last / unit) * a
    scale = b + a * _best_step(a, b, occupancy[:, None])
    return torch.cat([scale.diag_embed(), ((last - cross * scale) / unit)[..., None]], dim=2)[
        ..., :count
    ]


def _sweep(
    inverses: Tensor,
    optima: Tensor,
    rows: Tensor,
    misfits: Tensor,
    occupancy: Tensor,
    relaxation: float,
) -> Tensor:
    """Update every row once, in place, and return each block's gain."""
    size = rows.shape[1]
    inverse, total = torch.linalg.inv_ex(rows[..., :size]).inverse, torch.zeros_like(occupancy)
    steps = rows.new_tensor([[relaxation], [1.0]])
    for i in range(size):
        p = inverse[:, :, i]
        direction = (p[:, None] @ inverses[:, i, :size])[:, 0]
        a, b = (p * direction[:, :size]).sum(dim=1), (p * optima[:, i, :size]).sum(dim=1)
        alpha, old = _best_step(a, b, occupancy), misfits[:, i]
        ratio = 1 + steps * (alpha * a + b - 1)
        misfit = (1 - steps) ** 2 * old + steps * alpha * (
            2 * (1 - steps) * (1 - b) + steps * alpha * a
        )
        gain = occupancy * ratio.abs().log() - (misfit - old) / 2
        both = torch.stack([steps.expand_as(gain), ratio, misfit, gain])
        step, ratio, misfits[:, i], gain = torch.where(
            (gain[0] >= 0) & (ratio[0] > 0), both[:, 0], both[:, 1]
        )
        change = (optima[:, i] + direction * alpha[:, None] - rows[:, i]) * step[:, None]
        rows[:, i] += change
        inverse = inverse - (p / ratio[:, None])[:, :, None] * (change[:, None, :size] @ inverse)
        total += gain
    return total


def _refine(
    quadratic: Tensor,
    linear: Tensor,
    inverses: Tensor,
    optima: Tensor,
    occupancy: Tensor,
    sweeps: Sweeps,
) -> Tensor:
    rows = _start(quadratic, linear, occupancy)
    away = rows - optima
    state = [
        inverses,
        optima,
        rows.clone(),
        torch.einsum("nra,nrab,nrb->nr", away, quadratic, away),
        occupancy,
    ]
    active = torch.arange(len(rows), device=rows.device)
    for sweep in range(1, sweeps.most + 1):
        gain = _sweep(*state, sweeps.relaxation)  # type: ignore[call-arg, arg-type]
        if sweeps.tolerance and sweep % _SWEEPS_BETWEEN_CHECKS == 0:
            rows[active] = state[2]
            going = (gain > sweeps.tolerance * state[4]).nonzero()[:, 0]
            active, state = active[going], [part[going] for part in state]
            if not len(active):
                break
    rows[active] = state[2]
    return rows


def solve_rows(
    statistics: Statistics, sweeps: Sweeps, min_frames: float
) -> tuple[Tensor, Tensor, Tensor]:
    layout, values = statistics.layout, statistics.values.double()
    transforms = values.new_zeros(len(values), layout.width, layout.width + 1)
    estimated = values[:, OCCUPANCY] > min_frames
    for index in layout.indices:
        rows, columns, *positions = (torch.as_tensor(part, device=values.device) for part in index)
        linear, quadratic = (values[:, where] for where in positions)
        factor, failures = torch.linalg.cholesky_ex(quadratic)
        pivots = factor.diagonal(dim1=-2, dim2=-1) ** 2 > SINGULAR * quadratic.diagonal(
            dim1=-2, dim2=-1
        )
        estimated &= (pivots.all(dim=-1) & (failures == 0)).flatten(1).all(dim=1)
        chosen = estimated.nonzero()[:, 0]
        linear, quadratic, factor = (
            part[chosen].flatten(0, 1) for part in (linear, quadratic, factor)
        )
        inverses = torch.cholesky_inverse(factor)
        best = (inverses @ linear[..., None])[..., 0]
        if layout.has_jacobian:
            occupancy = values[chosen, OCCUPANCY].repeat_interleave(len(rows))
            best = _refine(quadratic, linear, inverses, best, occupancy, sweeps)
        transforms[chosen[:, None, None, None], rows[:, :, None], columns[:, None]] = (
            best.unflatten(0, (len(chosen), len(rows)))
        )
    return transforms, (coefficients(transforms, layout) * values).sum(dim=1), estimated
