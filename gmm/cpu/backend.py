"""Forward-backward on compiled kernels, one batch to a thread."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import Array, to_numpy
from gmm.backend import Alignment, Pruning, Target
from gmm.cpu.aligning import BatchAligner
from gmm.model import AcousticModel
from gmm.parallel import ordered_map, thread_count
from gmm.passes import Outcome, Pass, Work
from gmm.utterances import Batch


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
        """Utterances that are not `chosen` get no result."""
        return BatchAligner(model, batch, pruning, count_arcs, target, chosen).run()
