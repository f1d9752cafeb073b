"""One batch through the forward-backward kernel, which hands back each difficult utterance."""

import math

import numpy as np
from numpy.typing import NDArray

from gmm import failures
from gmm.backends.cpu.beams import UNPRUNED, first_beams, most_cells
from gmm.backends.cpu.fit import MOST_FOR_MODELS, limit_for_models, measure_misfit
from gmm.backends.cpu.workspace import (
    ALIGNED,
    OUT_OF_ENTRIES,
    TOO_DEEP,
    TOO_WIDE,
    Memo,
    Nodes,
    Results,
    Scorer,
    Trellis,
    Window,
)
from gmm.backends.interface import Alignment, Posteriors, Pruning, Target
from gmm.graphs import kernels
from gmm.model import AcousticModel
from gmm.runtime.arrays import checked_indices
from gmm.runtime.types import LANES, Int1
from gmm.utterances import Batch

USUAL_ENTRIES_A_FRAME = 24
_MOST_REMEMBERED = 1 << 21


def _scorer(model: AcousticModel, states: Int1, batch: Batch) -> Scorer:
    checked_indices(states, len(model.source.states), "the batch's states")
    by_coefficient = batch.seen_by(model)
    return Scorer(
        model.densities, Window.create(model.densities, len(by_coefficient)), states, by_coefficient
    )


class BatchAligner:
    """Buffers are as large as they could need to be, since pages never written cost nothing."""

    def __init__(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool,
        target: Target | None,
        chosen: NDArray[np.bool_] | None = None,
        entries_a_frame: int = USUAL_ENTRIES_A_FRAME,
    ) -> None:
        """Utterances that are not `chosen` get no result."""
        self.batch = batch
        self.pruning = pruning._replace(limit=limit_for_models(pruning.limit, model.densities))
        graphs, links = batch.graphs, batch.graphs.links
        self.scorer = _scorer(model, graphs.state, batch)
        self.sharer = _scorer(*target, batch) if target else self.scorer
        self.frames = np.diff(batch.starts).astype(np.int64)
        wholes = self.frames * (np.diff(graphs.starts) + LANES)
        self.rooms = most_cells(self.frames, wholes)
        self.beams = first_beams(wholes, pruning.beam)
        self.reversed_links = links if (self.beams == UNPRUNED).all() else links.reversed()
        if chosen is not None:
            self.beams *= chosen

        longest = int(self.frames.max())
        cells = int(self.rooms.max()) + 2 * len(graphs.state)  # vectors read beyond a band
        self.nodes = Nodes.create(len(graphs.state), len(model.source.states))
        self.trellis = Trellis(
            np.empty(longest, np.int32),
            np.empty(longest + 1, np.int64),
            np.empty(cells, np.float32),
            np.empty(cells, np.float32),
            np.empty(longest, np.float32),
        )
        self.memo = Memo(
            np.empty((longest // LANES + 1, 3), np.int64),
            np.empty(min(cells, _MOST_REMEMBERED), np.float32),
            np.zeros(1, np.int64),
        )
        entries = entries_a_frame * self.sharer.densities.streams * int(self.frames.sum()) + 1
        self.results = Results(
            np.empty(len(self.frames)),
            np.zeros(len(self.frames) + 1, np.int32),
            np.empty(entries, np.int32),
            np.empty(entries, np.int32),
            np.empty(entries, np.float32),
            np.zeros(((len(links.arcs) + 2) * count_arcs, len(graphs.state))),
            np.empty(longest, np.int32),
        )
        self.status = ALIGNED

    def _call(self, first: int) -> int:
        """Returns the last utterance reached, whose fate is then in `status`."""
        graphs, progress = self.batch.graphs, np.array([first], np.int64)
        while True:
            self.status = kernels.align(
                *(self.scorer, self.sharer, self.sharer is self.scorer),
                *(graphs.links, self.reversed_links),
                *(self.nodes, self.trellis, self.memo, self.results),
                *(self.batch.starts, graphs.starts, self.beams, self.rooms),
                *(self.pruning.limit, self.pruning.least_posterior, progress),
            )
            if self.status != OUT_OF_ENTRIES:
                return int(progress[0])
            self._grow_entries(self.results.starts[progress[0]])

    def _grow_entries(self, used: int) -> None:
        for name in "frame", "component", "weight":
            old = getattr(self.results, name)
            new = np.empty(2 * len(old), old.dtype)
            new[:used] = old[:used]
            self.results = self.results._replace(**{name: new})

    def _fault(self, u: int) -> str | None:
        """Why the utterance that the kernel stopped at cannot be used, if so."""
        graphs, frames = self.batch.graphs, int(self.frames[u])
        if obstacle := graphs.obstacle(u, frames):
            return obstacle
        if self.status != TOO_DEEP:
            return failures.TOO_WIDE if self.status == TOO_WIDE else failures.NO_PATH
        first, end = graphs.starts[u : u + 2]
        shortfall, *span = measure_misfit(
            self.scorer.densities,
            self.scorer.by_coefficient,
            self.batch.starts[u],
            graphs.state[first:end],
            self.results.path[:frames] - first,
        )
        if shortfall > MOST_FOR_MODELS:
            return failures.does_not_fit(span, self.pruning.limit)
        return None

    def _drop(self, u: int) -> None:
        results, starts = self.results, self.batch.graphs.starts
        results.log_likelihoods[u] = math.nan
        results.starts[u + 1] = results.starts[u]
        results.arc_counts[:, starts[u] : starts[u + 1]] = 0

    def run(self) -> Alignment:
        causes, u = {}, 0
        while u < len(self.frames):
            u = self._call(u)
            if self.status != ALIGNED and (cause := self._fault(u)):
                causes[u] = cause
                self._drop(u)
            u += 1
        log_likelihoods, starts, *entries, arc_counts, _ = self.results
        posteriors = Posteriors(starts, *(column[: starts[-1]] for column in entries))
        return Alignment(log_likelihoods, posteriors, arc_counts, causes)
