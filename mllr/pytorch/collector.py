"""Adaptation statistics on PyTorch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gmm.backends.interface import Posteriors
from gmm.backends.pytorch.devices import resident
from gmm.runtime.arrays import rows_at_once, sum_by_label
from mllr.layout import CONSTANT, OCCUPANCY, SQUARES, GaussianTables, Layout

_CHUNK = 64
_BYTES_PER_ELEMENT, _BYTES_PER_PRODUCT = 120, 48  # with every temporary that they lead to


class _Merger:
    """Merges the posteriors that share a source vector, before the costly outer products."""

    def __init__(self, layout: Layout, gaussians: GaussianTables, by_coefficient: Tensor) -> None:
        self.kind, self.width = layout.kind, layout.width
        self.gaussian, self.column, self.class_of, *tables = (
            resident(table, by_coefficient.device) for table in gaussians
        )
        self.means, self.precisions = (own[:-1, : self.width].double() for own in tables[:2])
        self.views, self.constants = len(by_coefficient) // self.width, -0.5 * tables[2][:, None]
        self.observed = by_coefficient.T.reshape(-1, self.width).double()
        """[frame × view, coefficient]"""
        if self.kind == "MLLRMEAN":
            terms = [torch.ones_like(self.observed[:, :1]), self.observed, self.observed**2]
        else:
            targets = self.means * (self.kind == "CMLLR")
            terms = [self.precisions * targets**power for power in range(3)]
            terms = [torch.ones_like(self.constants), self.constants, *terms]
        self.terms = torch.cat(terms, dim=1)

    def slots(self, posteriors: Posteriors, classes: int) -> tuple[Tensor, Tensor]:
        """Each slot's group × class, in order; and its Σγ, Σγc, Σγ/σ², Σγy/σ², Σγy²/σ² and source."""
        starts, frame, component, weight = posteriors
        g = self.gaussian[component].long()
        row = frame * self.views + self.column[component] // self.width
        sizes = torch.as_tensor(np.diff(starts), device=g.device).long()
        owner = torch.repeat_interleave(sizes, output_size=len(g)) * classes + self.class_of[g]
        source = {"MLLRMEAN": g, "CMLLR": row}.get(self.kind, torch.arange(len(g), device=g.device))
        span = max(len(self.observed), len(self.means), len(g))
        keys, order = (owner * span + source).sort(stable=True)
        offsets = keys.diff(prepend=keys[:1] - 1).nonzero()[:, 0]
        terms, first = (row if self.kind == "MLLRMEAN" else g)[order], order[offsets]
        sums = embedding_bag(
            terms, self.terms, offsets, mode="sum", per_sample_weights=weight[order].double()
        )
        g, row = g[first], row[first]
        if self.kind == "MLLRMEAN":
            counts, precisions = sums[:, :1], self.precisions[g]
            parts = [counts, counts * self.constants[g], counts * precisions]
            parts += sums[:, 1:] * precisions.repeat(1, 2), self.means[g]
        else:
            parts = [sums, self.observed[row] - self.means[g] * (self.kind == "MLLRCOV")]
        return owner[first], torch.cat(parts, dim=1)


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
    merger = _Merger(layout, gaussians, torch.as_tensor(by_coefficient, device=out.device))
    step = rows_at_once(out, _BYTES_PER_ELEMENT * layout.width, 1 << 24)
    for first in range(starts[0], starts[-1], step):
        bounds = np.clip(starts, first, first + step)
        low, high = np.flatnonzero(np.diff(bounds))[[0, -1]]
        some = (column[first : bounds[-1]] for column in entries)
        slots = merger.slots(Posteriors(bounds[low : high + 2] - first, *some), classes)
        _add(layout, *slots, out[low : high + 1].view(-1, layout.size))
    return out


def _add(layout: Layout, owner: Tensor, slots: Tensor, out: Tensor) -> None:
    """`out` is [group × class, statistic]. Each owner's slots are padded to fill whole chunks."""
    device, width = out.device, layout.width
    firsts = torch.searchsorted(owner, torch.arange(len(out) + 1, device=device))
    chunks = (firsts.diff() + _CHUNK - 1) // _CHUNK
    shifts = (chunks.cumsum(0) - chunks) * _CHUNK - firsts[:-1]
    chunk_owner = torch.repeat_interleave(chunks)
    padded = slots.new_zeros(len(chunk_owner) * _CHUNK, slots.shape[1] + 1)
    padded[torch.arange(len(owner), device=device) + shifts[owner], :-1] = slots
    padded[:, -1] = 1
    scalars, weights, targets, squares, elements = padded.view(len(chunk_owner), _CHUNK, -1).split(
        [2, width, width, width, width + 1], dim=2
    )
    out[:, OCCUPANCY : CONSTANT + 1] += sum_by_label(scalars.sum(dim=1), chunk_owner, len(out))
    out[:, SQUARES : SQUARES + width] += sum_by_label(squares.sum(dim=1), chunk_owner, len(out))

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
