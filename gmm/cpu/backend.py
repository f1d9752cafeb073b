"""Forward-backward on compiled kernels, one batch to a thread."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import Array, to_numpy
from gmm.backend import Alignment, Posteriors, Pruning, Target
from gmm.cpu.beams import WIDEST_BEAM, first_beams
from gmm.cpu.workspace import Nodes, Results, Scorer, Trellis, Window
from gmm.graphs import kernels
from gmm.model import AcousticModel
from gmm.native.types import LANES, Int1
from gmm.parallel import ordered_map, thread_count
from gmm.passes import Outcome, Pass, Work
from gmm.utterances import Batch

_CELLS_PER_FRAME = 64
_ENTRIES_PER_FRAME = 24


def _scorer(model: AcousticModel, states: Int1, batch: Batch) -> Scorer:
    tracks = batch.seen_by(model)
    return Scorer(model.densities, Window.create(model.densities, len(tracks)), states, tracks)


class CpuBackend:
    batch_states = 4000

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or thread_count()

    def asarray(self, values: Array) -> Array:
        return to_numpy(values)

    def run(self, job: Pass, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        return ordered_map(lambda item: job.finish(self, job.load(item)), work, self.threads)

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
        chosen: NDArray[np.bool_] | None = None,
    ) -> Alignment:
        """Utterances that are not `chosen` fail at once."""
        graphs, scorer = batch.graphs, _scorer(model, batch.graphs.state, batch)
        sharer = _scorer(*target, batch) if target else scorer
        frames, nodes = np.diff(batch.starts).astype(np.int64), np.diff(graphs.starts)
        beams = first_beams(frames * nodes, pruning.beam)
        widths = np.where(beams == WIDEST_BEAM, nodes + LANES, _CELLS_PER_FRAME)
        if chosen is not None:
            beams, widths = np.where(chosen, beams, 0), widths * chosen
        cells = int((frames * widths).max() + nodes.max()) + graphs.arcs.shape[1]

        node_values = Nodes.create(len(graphs.state), len(model.source.states))
        arc_counts = np.zeros(((len(graphs.arcs) + 2) * count_arcs, len(graphs.state)))
        log_likelihoods, starts = np.empty(len(frames)), np.zeros(len(frames) + 1, np.int32)
        entries = np.empty(
            (3, _ENTRIES_PER_FRAME * sharer.densities.streams * int(frames.sum()) + 1), np.int32
        )
        bands = np.empty(frames.max(), np.int32), np.empty(frames.max() + 1, np.int64)
        done = 0
        while True:
            frame, component, weight = entries[0], entries[1], entries[2].view(np.float32)
            done = kernels.align(
                scorer,
                sharer,
                sharer is scorer,
                graphs,
                node_values,
                Trellis(*bands, np.empty(cells, np.float32), np.empty(cells, np.float32)),
                Results(log_likelihoods, starts, frame, component, weight, arc_counts),
                batch.starts,
                beams,
                pruning.least_posterior,
                done,
            )
            used = starts[done]
            if done == len(frames):
                posteriors = Posteriors(starts, frame[:used], component[:used], weight[:used])
                return Alignment(log_likelihoods, posteriors, arc_counts)
            # Pages that are never written cost nothing, so both buffers can grow generously.
            larger = np.empty((3, 2 * entries.shape[1]), np.int32)
            larger[:, :used] = entries[:, :used]
            entries, cells = larger, 2 * cells
