"""Solving for transforms on PyTorch, by the method that `mllr.cpu.solver` describes."""

import torch
from torch import Tensor

from gmm.backends.pytorch.devices import resident, uses_triton
from mllr.layout import OCCUPANCY
from mllr.statistics import Statistics, coefficients
from mllr.sweeps import SINGULAR, Sweeps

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


def invert(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The inverses of [..., element, element] matrices, and which of those were not singular."""
    factor, failures = torch.linalg.cholesky_ex(matrices)
    pivots, squares = (table.diagonal(dim1=-2, dim2=-1) for table in (factor, matrices))
    sound = (pivots**2 > SINGULAR * squares).all(dim=-1) & (failures == 0)
    identity = torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    return torch.cholesky_inverse(torch.where(sound[..., None, None], factor, identity)), sound


def refine(
    inverses: Tensor,
    optima: Tensor,
    rows: Tensor,
    misfits: Tensor,
    occupancy: Tensor,
    sweeps: Sweeps,
) -> Tensor:
    """Sweep over [block, row, element] `rows`, whose (w - G⁻¹k) G (w - G⁻¹k)ᵀ are `misfits`."""
    state = [inverses, optima, rows.clone(), misfits, occupancy]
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
    inverting, refining = invert, refine
    if uses_triton(values.device):
        from mllr.pytorch import triton_solver

        inverting, refining = triton_solver.invert, triton_solver.refine
    for index in layout.indices:
        rows, columns, *positions = (resident(part, values.device) for part in index)
        linear, quadratic = (values[:, where] for where in positions)
        inverses, sound = inverting(quadratic)
        estimated &= sound.flatten(1).all(dim=1)
        # An easy problem stands in for each hopeless one, since picking them out would stall a GPU.
        keep, identity = (
            estimated[:, None, None, None],
            torch.eye(linear.shape[3], device=rows.device),
        )
        linear = (linear * keep).flatten(0, 1)
        quadratic, inverses = (
            torch.where(keep[..., None], m, identity).flatten(0, 1) for m in (quadratic, inverses)
        )
        best = (inverses * linear[:, :, None]).sum(dim=3)
        if layout.has_jacobian:
            occupancy = (
                torch.where(estimated, values[:, OCCUPANCY], 1.0)[:, None]
                .expand(-1, len(rows))
                .flatten()
            )
            start = _start(quadratic, linear, occupancy)
            away = start - best
            misfits = ((quadratic * away[:, :, None]).sum(dim=3) * away).sum(dim=2)
            best = refining(inverses, best, start, misfits, occupancy, sweeps)
        transforms[:, rows[:, :, None], columns[:, None]] = best.unflatten(
            0, (len(values), len(rows))
        )
    return transforms, (coefficients(transforms, layout) * values).sum(dim=1), estimated
