"""Forward-backward on compiled kernels, one batch to a thread."""

from collections.abc import Iterable, Iterator
from typing import Any

from gmm.backends.cpu.aligning import BatchAligner
from gmm.backends.interface import Alignment, Job, Outcome, Pruning, Target, Work
from gmm.model import AcousticModel
from gmm.runtime.arrays import Array, to_numpy
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.utterances import Batch


class CpuBackend:
    batch_states = 4000
    map = staticmethod(map)

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or thread_count()

    def asarray(self, values: Array) -> Array:
        return to_numpy(values)

    def run(self, job: Job, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        return ordered_map(lambda item: job.finish(self, job.load(item)), work, self.threads)

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        return BatchAligner(model, batch, pruning, count_arcs, target).run()
