"""Summing each Gaussian's frames for re-estimation, on PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gmm.backends.pytorch.devices import resident
from gmm.runtime.arrays import rows_at_once
from gmm.runtime.types import Float2, Int1

_BYTES_PER_TERM = 64


def sum_frames(
    gaussian: Int1,
    column: Int1,
    means: Float2,
    frames: Tensor,
    entries: Sequence[Tensor],
    sums: Sequence[Tensor],
) -> None:
    """Adds to `sums`, as `gmm.backends.cpu.sums` does."""
    counts, first, second = sums
    gaussians, columns, centres = (resident(t, counts.device) for t in (gaussian, column, means))
    dimensions, rows = torch.arange(means.shape[1], device=counts.device), second.shape[1]
    step = rows_at_once(counts, _BYTES_PER_TERM * second[0].numel(), 1 << 20)
    for frame, m, weight in zip(*(part.split(step) for part in entries), strict=True):
        g, gamma = gaussians[m].long(), weight.double()
        at = (columns[m][:, None] + dimensions).clamp(max=frames.shape[1] - 1)
        gap = frames[frame[:, None], at].double() - centres[g]
        weighted = gap * gamma[:, None]
        counts.index_put_((m,), gamma, accumulate=True)
        first.index_put_((g,), weighted, accumulate=True)
        second.index_put_(
            (g,),
            weighted[:, None] * (gap[:, None] if rows == 1 else gap[:, :rows, None]),
            accumulate=True,
        )
