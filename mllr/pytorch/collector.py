"""Adaptation statistics on PyTorch."""

import numpy as np
import torch
from torch import Tensor

from gmm.backends.interface import Posteriors
from gmm.backends.pytorch.devices import resident
from gmm.runtime.arrays import rows_at_once, sum_by_label
from mllr.layout import CONSTANT, OCCUPANCY, SQUARES, GaussianTables, Layout

_CHUNK = 64
_BYTES_PER_ELEMENT, _BYTES_PER_PRODUCT = 120, 48  # with every temporary that they lead to


def collect(
    layout: Layout,
    gaussians: GaussianTables,
    classes: int,
    by_coefficient: Tensor,
    posteriors: Posteriors,
) -> Tensor:
    """[group, class, statistic], from as many posteriors at a time as there is room for."""
    starts, *entries = posteriors
    shape = len(starts) - 1, classes, layout.size
    out = torch.zeros(shape, dtype=torch.float64, device=posteriors.weight.device)
    features = torch.as_tensor(by_coefficient, device=out.device)
    step = rows_at_once(out, _BYTES_PER_ELEMENT * layout.width, 1 << 24)
    for first in range(starts[0], starts[-1], step):
        bounds = np.clip(starts, first, first + step)
        low, high = np.flatnonzero(np.diff(bounds))[[0, -1]]
        some = (column[first : bounds[-1]] for column in entries)
        part = Posteriors(bounds[low : high + 2] - first, *some)
        _add(layout, gaussians, classes, features, part, out[low : high + 1].view(-1, layout.size))
    return out


def _add(
    layout: Layout,
    gaussians: GaussianTables,
    classes: int,
    features: Tensor,
    posteriors: Posteriors,
    out: Tensor,
) -> None:
    """`out` is [group × class, statistic]."""
    device, width = posteriors.weight.device, layout.width
    gaussian, column, class_of, means, precisions, gconsts = (
        resident(t, device) for t in gaussians
    )
    starts, gamma = torch.as_tensor(posteriors.starts, device=device), posteriors.weight.double()
    g, first_column = gaussian[posteriors.component].long(), column[posteriors.component]
    group = torch.repeat_interleave(starts.diff().long(), output_size=len(g))
    owner = group * classes + class_of[g]
    observed = features[
        first_column[:, None] + torch.arange(width, device=device), posteriors.frame[:, None]
    ].double()
    mean, precision = means[g, :width].double(), precisions[g, :width] * gamma[:, None]
    key, source, target = {
        "MLLRMEAN": lambda: (g, mean, observed),
        "CMLLR": lambda: (posteriors.frame * len(features) + first_column, observed, mean),
        "MLLRCOV": lambda: (torch.arange(len(g), device=device), observed - mean, 0 * mean),
    }[layout.kind]()

    # Posteriors that share a source merge into one slot, and an owner's slots fill whole chunks.
    span = max(features.numel(), len(means), len(g))
    keys, slot = (owner * span + key).unique(return_inverse=True)
    sizes = torch.bincount(keys // span, minlength=len(out))
    chunks = (sizes + _CHUNK - 1) // _CHUNK
    slot += ((chunks.cumsum(0) - chunks) * _CHUNK - (sizes.cumsum(0) - sizes))[owner]
    chunk_owner = torch.repeat_interleave(chunks)
    scalars = torch.stack([gamma, -0.5 * gamma * gconsts[g]], dim=1)
    weights, targets, squares, scalars = (
        sum_by_label(values, slot, len(chunk_owner) * _CHUNK).view(-1, _CHUNK, values.shape[1])
        for values in (precision, precision * target, precision * target**2, scalars)
    )
    out[:, [OCCUPANCY, CONSTANT]] += sum_by_label(scalars.sum(dim=1), chunk_owner, len(out))
    out[:, SQUARES : SQUARES + width] += sum_by_label(squares.sum(dim=1), chunk_owner, len(out))
    elements = weights.new_ones(len(chunk_owner) * _CHUNK, width + 1)
    elements[slot, :width] = source
    elements = elements.view(-1, _CHUNK, width + 1)

    products = _CHUNK * layout.size // min(layout.block_sizes)  # of a chunk
    step = rows_at_once(out, _BYTES_PER_PRODUCT * products, 1 << 13)
    for index in layout.indices:
        rows, columns, linear, quadratic = (resident(part, device) for part in index)
        a, b = torch.triu_indices(columns.shape[1], columns.shape[1], device=device)
        for start in range(0, len(chunk_owner), step):
            part = slice(start, start + step)
            zeta = elements[part][:, :, columns].transpose(1, 2)
            for positions, table, terms in (
                (linear, targets, zeta),
                (quadratic[:, :, a, b], weights, zeta[..., a] * zeta[..., b]),
            ):
                sums = table[part][:, :, rows].permute(0, 2, 3, 1) @ terms
                out[:, positions] += sum_by_label(sums, chunk_owner[part], len(out))
