"""Scoring every frame against every component of an utterance's states, as one matrix product."""

import numpy as np
import torch
from torch import Tensor

from gmm.backends.pytorch.devices import resident
from gmm.model import IMPOSSIBLE, Densities


def _diagonal_scores(whitening: Tensor, columns: Tensor, features: Tensor) -> Tensor:
    """-½ Σ (s·x + b)², expanded into terms in x², x and 1."""
    scale, shift = whitening.unbind(dim=3)
    # Centring first keeps the expanded terms small, and so their float32 sum accurate.
    centre = features.mean(dim=1, keepdim=True)
    features = features - centre
    shift = shift + scale * centre.expand(-1, columns.shape[1], -1).gather(2, columns)
    blank = scale.new_zeros(*scale.shape[:2], features.shape[2])
    weights = (
        blank.scatter_add(2, columns, -0.5 * scale**2),
        blank.scatter_add(2, columns, -scale * shift),
    )
    constant = -0.5 * (shift**2).sum(dim=2)[:, None]
    return torch.baddbmm(
        constant, torch.cat([features**2, features], dim=2), torch.cat(weights, dim=2).mT
    )


def _full_scores(whitening: Tensor, columns: Tensor, features: Tensor) -> Tensor:
    """-½ |W[x; 1]|², expanded into products of pairs, whose terms need float64."""
    extended = torch.nn.functional.pad(features.double(), (0, 1), value=1.0)
    size = extended.shape[2]
    columns = torch.nn.functional.pad(columns, (0, 1), value=size - 1)[:, :, None].expand_as(
        whitening
    )
    spread = extended.new_zeros(*whitening.shape[:3], size).scatter_add(
        3, columns, whitening.double()
    )
    rows, cols = torch.triu_indices(size, size, device=features.device)
    weights = (spread.mT @ spread)[:, :, rows, cols] * torch.where(rows == cols, -0.5, -1.0)
    return ((extended[:, :, rows] * extended[:, :, cols]) @ weights.mT).float()


def component_scores(
    densities: Densities, features: Tensor, states: Tensor
) -> list[tuple[Tensor, Tensor]]:
    """Score [utterance, frame, column] features against [utterance, node] states.

    Returns, for each stream, the components [utterance, node, member] and their weighted log
    likelihoods [utterance, frame, node, member].
    """
    starts, gaussian, column, constant, whitening = (
        resident(table, features.device)
        for table in (
            densities.starts,
            densities.gaussian,
            densities.column,
            densities.constant,
            densities.whitening,
        )
    )
    dimensions = torch.arange(whitening.shape[1], device=features.device)
    score = _full_scores if densities.full else _diagonal_scores
    streams, sizes = [], np.diff(densities.starts).reshape(-1, densities.streams)
    for stream in range(densities.streams):
        mixtures = states * densities.streams + stream
        first, last = starts[mixtures][..., None], starts[mixtures + 1][..., None] - 1
        members = first + torch.arange(int(sizes[:, stream].max()), device=features.device)
        padding, members = members > last, torch.minimum(members, last)
        flat = members.flatten(1)
        # Rows beyond a stream's width are zero, so it does not matter what column they read.
        columns = (column[flat][..., None] + dimensions).clamp(max=features.shape[2] - 1)
        scores = score(whitening[gaussian[flat]], columns, features).unflatten(2, members.shape[1:])
        streams.append(
            (members, scores.add_(constant[members].masked_fill(padding, IMPOSSIBLE)[:, None]))
        )
    return streams
