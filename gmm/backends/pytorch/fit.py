"""Picking out the transcriptions that `gmm.backends.cpu.fit` should judge, without leaving the device."""

import torch
from torch import Tensor

from gmm.backends.cpu.fit import ALLOWANCE, MOST_FOR_MODELS

_MARGIN = 0.9  # rounding may choose another node where two are as likely


def may_not_fit(
    emissions: Tensor, gamma: Tensor, states: Tensor, real_frames: Tensor, real_nodes: Tensor
) -> Tensor:
    """[utterance], from [utterance, frame, node] scores and occupancies and [utterance, node] states."""
    ordered = states.masked_fill(~real_nodes, -1).sort(dim=1).values
    uses = torch.searchsorted(ordered, states, right=True) - torch.searchsorted(ordered, states)
    shares = real_nodes / uses
    shares = shares / shares.sum(dim=1, keepdim=True)
    average = (emissions + shares.log()[:, None]).logsumexp(dim=2)

    path = gamma.argmax(dim=2)
    shortfalls = (average - emissions.gather(2, path[..., None])[..., 0]) * real_frames
    visit = (path.diff(prepend=path[:, :1]) != 0).cumsum(dim=1)
    sums = torch.zeros_like(shortfalls).scatter_add_(1, visit, shortfalls)
    lengths = torch.zeros_like(shortfalls).scatter_add_(1, visit, real_frames.float())
    totals = (sums / lengths.clamp(min=1) - ALLOWANCE).cumsum(dim=1)
    misfits = (totals - totals.cummin(dim=1).values.clamp(max=0)).amax(dim=1)
    return misfits > _MARGIN * MOST_FOR_MODELS
