"""Forward-backward on PyTorch, over padded groups of utterances of like length. It never prunes."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gmm.backends.cpu.aligning import BatchAligner
from gmm.backends.cpu.fit import limit_for_models
from gmm.backends.interface import Alignment, Job, Outcome, Posteriors, Pruning, Target, Work
from gmm.backends.pytorch import recursion
from gmm.backends.pytorch.budget import Budget, Trellises, held_bytes
from gmm.backends.pytorch.devices import full_precision, resolve, uses_triton
from gmm.backends.pytorch.fit import may_not_fit
from gmm.backends.pytorch.scoring import component_scores
from gmm.model import IMPOSSIBLE, AcousticModel
from gmm.passes import Loaded
from gmm.runtime.arrays import Array, to_numpy
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.utterances import Batch

_MOST_NODES = 4096
_BYTES_PER_STATE = 32_000  # a first guess, made before any features are read
_Streams = list[tuple[Tensor, Tensor]]


class _Found(NamedTuple):
    """A batch's results as they come in."""

    totals: Tensor
    counts: Tensor
    entries: list[tuple[Tensor, Tensor, Tensor]]
    doubtful: Tensor
    """[utterance]: whether its transcription may not fit, which the CPU's search then decides"""


def _share_out(
    streams: _Streams, gamma: Tensor, frames: Tensor, least: float
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each stream's frames, components and posteriors, from [utterance, frame, node] occupancies."""
    u, t, n = (gamma > least).nonzero(as_tuple=True)
    for members, scores in streams:
        weight = scores[u, t, n].softmax(dim=1) * gamma[u, t, n, None]
        cell, m = (weight > least).nonzero(as_tuple=True)
        yield frames[u, t][cell], members[u[cell], n[cell], m], weight[cell, m]


class TorchBackend:
    map = staticmethod(map)

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        self.device, self.threads = resolve(device), threads or min(thread_count(), 4)
        self.budget = Budget(self.device)
        self.batch_states = max(self.budget.batch_bytes // _BYTES_PER_STATE, 4000)

    def asarray(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def run(self, job: Job, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        """Threads load batches while the device is busy."""
        for item, loaded in ordered_map(
            lambda own: (own, job.load(own)), work, self.threads, ahead=1
        ):
            yield from self._finish(job, item, loaded)

    def _finish(self, job: Job, work: Work, loaded: Any) -> Iterator[tuple[list[Outcome], Any]]:
        """A batch is held against the budget as it now stands, which is later than its planning."""
        if not isinstance(loaded, Loaded):  # the host has done all the work
            yield job.finish(self, loaded)
            return
        count, held = len(work.utterances), held_bytes(loaded.batch, work.model)
        while count == 1 or held <= self.budget.batch_bytes:
            if result := self._attempt(job, loaded):
                self.budget.note_success()
                yield result
                return
            scores = Trellises.of(loaded.batch, list(filter(None, [work.model, work.guide]))).scores
            self.budget.note_failure(held, int(scores[0]) if count == 1 else None)
        parts = min(held // max(self.budget.batch_bytes, 1) + 1, count)
        for n in range(parts):
            some = work.utterances[n * count // parts : (n + 1) * count // parts]
            yield from self._finish(job, part := work._replace(utterances=some), job.load(part))

    def _attempt(self, job: Job, loaded: Loaded) -> tuple[list[Outcome], Any] | None:
        """None if memory ran out. The failed attempt's tensors go with the exception."""
        with suppress(torch.cuda.OutOfMemoryError), full_precision():
            return job.finish(self, loaded)
        return None

    def _groups(
        self, utterances: NDArray[np.intp], rows: NDArray[np.int64], columns: NDArray[np.int64]
    ) -> Iterator[NDArray[np.intp]]:
        """Runs of the utterances whose tables, padded to one size, fit the budget."""
        while len(utterances):
            sides = (np.maximum.accumulate(side[utterances]) for side in (rows, columns))
            padded = np.arange(1, len(utterances) + 1) * math.prod(sides)
            fitting = int(np.count_nonzero(padded <= self.budget.scores_at_once()))
            group, utterances = np.split(utterances, [max(fitting, 1)])
            yield group

    def _spans(self, starts: NDArray[np.int32], group: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """[utterance, step]: each utterance's indices, padded with its last, and which are real."""
        sizes = np.diff(starts)[group]
        steps = torch.arange(int(sizes.max()), device=self.device)
        first, last = self.asarray(starts[group])[:, None], self.asarray(sizes - 1)[:, None]
        return first + torch.minimum(steps, last), steps <= last

    def _align_group(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        target: Target | None,
        links: Tensor,
        group: NDArray[np.intp],
        found: _Found,
    ) -> None:
        frames, real_frames = self._spans(batch.starts, group)
        nodes, real_nodes = self._spans(batch.graphs.starts, group)

        sizes = Trellises.of(batch, [model, target.model] if target else [model])
        runs = self._groups(np.arange(len(group)), sizes.rows[group], sizes.components[group])
        parts = [slice(run[0], run[-1] + 1) for run in runs]

        def score(own: AcousticModel, states: NDArray[np.int32], part: slice) -> _Streams:
            """Each part is padded only as far as its own utterances need."""
            longest, widest = (
                int(np.diff(s)[group[part]].max()) for s in (batch.starts, batch.graphs.starts)
            )
            features = self.asarray(batch.seen_by(own)).T[frames[part, :longest]]
            return component_scores(
                own.densities, features, self.asarray(states).long()[nodes[part, :widest]]
            )

        # The recursion is slow unless it has many utterances, so it keeps only the states' scores.
        emissions = links.new_zeros(*frames.shape, nodes.shape[1])
        for part in parts:
            streams = score(model, batch.graphs.state, part)
            for _, scores in streams:
                emissions[part, : scores.shape[1], : scores.shape[2]] += scores.logsumexp(dim=3)
        found.totals[self.asarray(group)], gamma, used = self._recursion(nodes.shape[1])(
            emissions,
            links[:, nodes].masked_fill(~real_nodes, IMPOSSIBLE),
            batch.graphs.links.back,
            real_frames.sum(dim=1),
        )
        if limit_for_models(pruning.limit, model.densities) < math.inf:
            states = self.asarray(batch.graphs.state).long()[nodes]
            doubtful = may_not_fit(emissions, gamma, states, real_frames, real_nodes)
            found.doubtful[self.asarray(group)] = doubtful
            gamma, used = gamma * ~doubtful[:, None, None], used * ~doubtful[:, None]
        least = pruning.least_posterior
        found.counts[:, nodes * real_nodes] = used * real_nodes  # padding goes to the margin
        for part in parts:
            if target or len(parts) > 1:
                streams = score(*target or (model, batch.graphs.state), part)
            found.entries.extend(_share_out(streams, gamma[part], frames[part], least))

    def _recursion(self, nodes: int) -> Callable[..., tuple[Tensor, Tensor, Tensor]]:
        if nodes == 1:
            return recursion.one_node
        if uses_triton(self.device):
            from gmm.backends.pytorch.triton_recursion import occupancies

            return occupancies
        return recursion.occupancies

    def _align_on_host(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        target: Target | None,
        chosen: NDArray[np.bool_],
        found: _Found,
    ) -> dict[int, str]:
        """Returns why any were left out."""
        hosted = batch.with_features(to_numpy(batch.by_coefficient))
        totals, (_, *entries), counts, causes = BatchAligner(
            model, hosted, pruning, True, target, chosen
        ).run()
        frame, component, weight = map(self.asarray, entries)
        found.entries.append((frame.long(), component.long(), weight))
        found.totals[self.asarray(chosen)] = self.asarray(totals[chosen])
        found.counts.add_(self.asarray(counts))
        return causes

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        graphs = batch.graphs
        links = self.asarray(np.vstack([graphs.links.arcs, graphs.links.enter, graphs.links.leave]))
        none = torch.zeros(0, dtype=torch.int64, device=self.device)
        found = _Found(
            links.new_full((len(batch.names),), torch.nan, dtype=torch.float64),
            torch.zeros_like(links, dtype=torch.float64),
            [(none, none, none.float())],
            torch.zeros(len(batch.names), dtype=torch.bool, device=self.device),
        )
        frames, nodes = (np.diff(s).astype(np.int64) for s in (batch.starts, graphs.starts))
        sizes = Trellises.of(batch, [model, target.model] if target else [model])
        # A whole trellis grows with the square of the length, so the longest need a search.
        long = (sizes.scores > self.budget.most_scores) | (nodes > _MOST_NODES)
        kept = np.flatnonzero(~long & (frames > 0) & (nodes > 0))
        with full_precision():
            for group in self._groups(kept[np.argsort(frames[kept], kind="stable")], frames, nodes):
                self._align_group(model, batch, pruning, target, links, group, found)
        causes = {}
        if (hosted := long | to_numpy(found.doubtful)).any():
            causes = self._align_on_host(model, batch, pruning, target, hosted, found)

        frame, component, weight = (torch.cat(parts) for parts in zip(*found.entries, strict=True))
        frame, order = frame.sort(stable=True)
        starts = to_numpy(torch.searchsorted(frame, self.asarray(batch.starts).long()).int())
        return Alignment(
            to_numpy(found.totals),
            Posteriors(starts, frame, component[order], weight[order]),
            to_numpy(found.counts[: len(links) * count_arcs]),
            causes,
        )
