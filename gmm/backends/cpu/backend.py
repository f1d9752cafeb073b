"""Forward-backward on compiled kernels, one batch to a thread or to a forked process."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from gmm.backends.cpu.aligning import USUAL_ENTRIES_A_FRAME, BatchAligner
from gmm.backends.interface import Alignment, Job, Outcome, Pruning, Target, Work, in_batches
from gmm.model import AcousticModel
from gmm.runtime.arrays import Array, to_numpy
from gmm.runtime.forking import forked_map
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.utterances import Batch

_FORKED_STATES = 1000
_MOST_BATCHES, _MOST_MODELS = 4096, 32


def _in_rounds(work: Iterable[Work]) -> Iterator[list[Work]]:
    """Forked workers inherit their work, so a round of it, with its models, is in memory at once."""
    batches: list[Work] = []
    models: set[AcousticModel] = set()
    for item in work:
        batches.append(item)
        models.add(item.model)
        if len(batches) == _MOST_BATCHES or len(models) == _MOST_MODELS:
            yield batches
            batches, models = [], set()
    yield batches


class CpuBackend:
    batch_states = 10_000
    map = staticmethod(map)

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or thread_count()
        self._entries_a_frame = USUAL_ENTRIES_A_FRAME

    def asarray(self, values: Array) -> Array:
        return to_numpy(values)

    def run(self, job: Job, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        def do(item: Work) -> tuple[list[Outcome], Any]:
            return job.finish(self, job.load(item))

        if not job.is_mostly_python or self.threads == 1:
            return ordered_map(do, work, self.threads, ahead=2)
        rounds = _in_rounds(in_batches(work, _FORKED_STATES))
        return chain.from_iterable(forked_map(do, some, self.threads) for some in rounds)

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        found = BatchAligner(
            model, batch, pruning, count_arcs, target, entries_a_frame=self._entries_a_frame
        ).run()
        # Flat models give many more, and an utterance that runs out of room is aligned again.
        frames = max(int(batch.starts[-1]), 1) * model.source.streams  # as BatchAligner counts them
        lately = 2 * len(found.posteriors.weight) // frames
        self._entries_a_frame = max(lately, USUAL_ENTRIES_A_FRAME)
        return found
