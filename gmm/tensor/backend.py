"""Forward-backward on PyTorch, over padded groups of utterances of like length. It never prunes."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gmm.arrays import Array, starts_of
from gmm.backend import Alignment, Posteriors, Pruning, Target
from gmm.model import IMPOSSIBLE, AcousticModel
from gmm.tensor.recursion import occupancies
from gmm.tensor.scoring import component_scores
from gmm.utterances import Batch
from htkio import HTKError


def _resolve(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as problem:
        cause = str(problem).partition("\n")[0]
        raise HTKError(5020, f"the device {name} cannot be used: {cause}") from None
    return device


class TorchBackend:
    threads = 1

    def __init__(self, device: str = "cpu") -> None:
        self.device = _resolve(device)
        on_host = self.device.type == "cpu"
        self.batch_states = 20_000 if on_host else 200_000
        self.most_scores = 1 << 26 if on_host else 1 << 28
        """The most [utterance, frame, node, component] scores to hold at once."""

    def asarray(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def _groups(self, frames: NDArray[np.int32], sizes: NDArray[np.int64]) -> Iterator[list[int]]:
        group: list[int] = []
        largest = 0
        for utterance in np.argsort(frames, kind="stable")[
            np.count_nonzero(frames == 0) :
        ].tolist():
            largest = max(largest, sizes[utterance])
            if group and (len(group) + 1) * largest * frames[utterance] > self.most_scores:
                yield group
                group, largest = [], sizes[utterance]
            group.append(utterance)
        if group:
            yield group

    def _spans(self, starts: NDArray[np.int32], group: list[int]) -> tuple[Tensor, Tensor]:
        """[utterance, step]: each utterance's indices, padded with its last, and which are real."""
        sizes = np.diff(starts)[group]
        steps = torch.arange(int(sizes.max()), device=self.device)
        first, last = self.asarray(starts[group])[:, None], self.asarray(sizes - 1)[:, None]
        return first + torch.minimum(steps, last), steps <= last

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        graphs, densities = batch.graphs, model.densities
        features = self.asarray(model.project(batch.tracks)).T
        states = self.asarray(graphs.state).long()
        links = self.asarray(np.vstack([graphs.arcs, graphs.enter, graphs.leave]))
        counts = torch.zeros(links.shape, dtype=torch.float64, device=self.device)
        totals = torch.full((len(batch.names),), torch.nan, dtype=torch.float64, device=self.device)
        none = torch.zeros(0, dtype=torch.int64, device=self.device)
        entries = [(none, none, none.float())]

        components = int(np.diff(densities.starts).max()) * densities.streams
        for group in self._groups(
            np.diff(batch.starts), np.diff(graphs.starts).astype(np.int64) * components
        ):
            frames, real_frames = self._spans(batch.starts, group)
            nodes, real_nodes = self._spans(graphs.starts, group)
            streams = component_scores(densities, features[frames], states[nodes])
            mixtures = [scores.logsumexp(dim=3) for _, scores in streams]
            own_links = links[:, nodes].masked_fill(~real_nodes, IMPOSSIBLE)
            totals[group], gamma, used = occupancies(
                torch.stack(mixtures).sum(dim=0), own_links, graphs.back, real_frames.sum(dim=1)
            )
            if target:
                seen = self.asarray(target.model.project(batch.tracks)).T[frames]
                streams = component_scores(
                    target.model.densities, seen, self.asarray(target.states).long()[nodes]
                )
                mixtures = [scores.logsumexp(dim=3) for _, scores in streams]
            counts[:, nodes[real_nodes]] = used[:, real_nodes]
            u, t, n = (gamma > pruning.least_posterior).nonzero(as_tuple=True)
            for (members, scores), mixture in zip(streams, mixtures, strict=True):
                weight = (scores[u, t, n] - mixture[u, t, n, None]).exp() * gamma[u, t, n, None]
                cell, m = (weight > pruning.least_posterior).nonzero(as_tuple=True)
                entries.append((frames[u, t][cell], members[u, n][cell, m], weight[cell, m]))

        frame, component, weight = (torch.cat(parts) for parts in zip(*entries, strict=True))
        frame, order = frame.sort(stable=True)
        bounds = torch.searchsorted(frame, self.asarray(batch.starts).long())
        posteriors = Posteriors(
            starts_of(bounds.diff().tolist()), frame, component[order], weight[order]
        )
        return Alignment(
            totals.cpu().numpy(), posteriors, counts[: len(counts) * count_arcs].cpu().numpy()
        )
