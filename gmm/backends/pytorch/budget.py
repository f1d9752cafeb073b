"""What a device is given at once: less after it has run out of memory, and then more again."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from gmm.model import AcousticModel
from gmm.runtime import device_memory
from gmm.utterances import Batch
from htkio import HTKError

BYTES_PER_SCORE = 40
"""This and the next count every temporary that they lead to."""
_BYTES_PER_POSTERIOR = 100
_MOST_SCORES = 1 << 30
_LEAST_SHARE = 2**-12


def _largest_mixture(model: AcousticModel) -> int:
    return int(np.diff(model.densities.starts).max()) * model.source.streams


def _columns(model: AcousticModel) -> int:
    return model.width * (1 if model.views is None else len(model.views))


class Trellises(NamedTuple):
    """For each utterance: the sides of its table of scores."""

    rows: NDArray[np.int64]
    """Its frames, and as many more as would take the memory of each Gaussian's parameters."""
    components: NDArray[np.int64]

    @classmethod
    def of(cls, batch: Batch, models: list[AcousticModel]) -> "Trellises":
        frames, nodes = (np.diff(s).astype(np.int64) for s in (batch.starts, batch.graphs.starts))
        parameters = max(2 * _columns(m) if m.is_diagonal else _columns(m) ** 2 for m in models)
        return cls(frames + parameters, nodes * sum(map(_largest_mixture, models)))

    @property
    def scores(self) -> NDArray[np.int64]:
        return self.rows * self.components


def held_bytes(batch: Batch, model: AcousticModel) -> int:
    """About what stays on the device while the batch is worked on: features and posteriors."""
    posteriors = 16 + _largest_mixture(model) // 32  # a frame
    return int(batch.starts[-1]) * (48 * _columns(model) + posteriors * _BYTES_PER_POSTERIOR)


class Budget:
    def __init__(self, device: torch.device) -> None:
        self.device, free = device, device_memory.free_bytes(device)
        self.batch_bytes = free // 4
        """The most that a batch of several utterances may hold."""
        self.most_scores = min(free // BYTES_PER_SCORE, _MOST_SCORES)
        """An utterance with more is aligned on the host."""
        self._earlier: list[tuple[int, int, float]] = []
        self._successes, self._patience = 0, 4

    def scores_at_once(self) -> int:
        return device_memory.items_that_fit(self.device, BYTES_PER_SCORE, self.most_scores)

    def note_failure(self, held: int, lone_scores: int | None) -> None:
        """`lone_scores` are those of the batch's utterance, if it had only one."""
        share = device_memory.shares[self.device]
        if lone_scores is not None and share < _LEAST_SHARE:
            while self._earlier:
                self._relax()
            raise HTKError(5105, f"the device {self.device} is out of memory")
        self._earlier.append((self.batch_bytes, self.most_scores, share))
        self._successes, device_memory.shares[self.device] = 0, share / 2
        if lone_scores is None:
            self.batch_bytes = min(self.batch_bytes, held // 2)
        else:
            self.most_scores = min(self.most_scores, max(lone_scores - 1, 1))

    def note_success(self) -> None:
        """Each attempt to take more waits twice as long, so few are wasted if none can succeed."""
        self._successes += 1
        if self._earlier and self._successes >= self._patience:
            self._successes, self._patience = 0, 2 * self._patience
            self._relax()

    def _relax(self) -> None:
        self.batch_bytes, self.most_scores, device_memory.shares[self.device] = self._earlier.pop()
