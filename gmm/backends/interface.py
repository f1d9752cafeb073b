"""What every back end offers, and the records that pass through it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gmm.graphs import Graphs
from gmm.model import AcousticModel
from gmm.runtime.arrays import Array, as_array_like, namespace, to_numpy
from gmm.utterances import Batch, Utterance, count_states, split_into_batches
from htkio import Config, HTKError
from htkio.reprs import brief


class Pruning(NamedTuple):
    """How much of a search may be skipped, and when an utterance is left out."""

    beam: float = math.inf
    """Where the CPU's search starts. It widens until it has the unpruned answer."""
    least_posterior: float = math.exp(-16)
    """Smaller Gaussian posteriors are dropped, and the rest are not renormalised."""
    limit: float = math.inf
    """An utterance is left out if its transcription does not fit, and needs a wider beam than this."""

    @classmethod
    def of(cls, thresholds: Sequence[float]) -> "Pruning":
        """From HTK's -t: a beam, or a beam, an increment and a limit. A beam of 0 is none."""
        if min(thresholds, default=0) < 0:
            raise HTKError(5020, "a beam cannot be negative")
        if not thresholds or not thresholds[0]:
            return cls()
        beam, increment, limit = [*thresholds, 0, 0][:3]
        return cls(beam, limit=max(beam, limit) if increment else beam)

    @staticmethod
    def configured(config: Config) -> list[float]:
        """The thresholds that the HFB variables give."""
        found = [config.module("HFB").number(f"PRUNE{name}", 0) for name in ("INIT", "INC", "LIM")]
        return found if found[1] else found[:1]


@brief
class Posteriors(NamedTuple):
    """A sparse [frame, component] matrix over a batch, with each utterance's entries together."""

    starts: NDArray[np.int32]
    """[utterance + 1] into the entries"""
    frame: Array
    component: Array
    weight: Array

    def weighted(self, weights: NDArray[Any]) -> "Posteriors":
        """With each frame counting for its share of [frame] weights."""
        shares = as_array_like(self.weight, weights.astype(np.float32))
        return self._replace(weight=self.weight * shares[self.frame])

    def second_halves(self, frame_starts: NDArray[np.int32]) -> "Posteriors":
        """Only the entries that lie in the second half of their utterance."""
        frames, middles = np.diff(frame_starts), (frame_starts[:-1] + frame_starts[1:]) // 2
        late = np.arange(frame_starts[-1]) >= np.repeat(middles, frames)
        kept = namespace(self.frame).nonzero(as_array_like(self.frame, late)[self.frame])[0]
        starts = namespace(kept).searchsorted(kept, as_array_like(kept, self.starts, kept.dtype))
        entries = self.frame[kept], self.component[kept], self.weight[kept]
        return Posteriors(to_numpy(starts).astype(np.int32), *entries)


@brief
class Alignment(NamedTuple):
    """What forward-backward found for a batch."""

    log_likelihoods: NDArray[np.float64]
    """[utterance]; NaN for one that is left out"""
    posteriors: Posteriors
    arc_counts: NDArray[np.float64]
    """[k, node] expected uses of `Links.arcs`, with rows for `enter` and `leave` at the end.

    Empty unless asked for.
    """
    causes: dict[int, str]
    """By utterance: why it was left out, if the search found that out."""


class Target(NamedTuple):
    """The model whose Gaussians share out the states' occupancy, which need not have aligned."""

    model: AcousticModel
    states: NDArray[np.int32]
    """[node] of the aligning graphs"""

    @classmethod
    def of(cls, model: AcousticModel, own: Graphs, aligning: Graphs) -> "Target":
        states = np.zeros_like(aligning.state)
        states[aligning.starts[0] : aligning.starts[-1]] = own.state[own.starts[0] : own.starts[-1]]
        return cls(model, states)


@brief
class Outcome(NamedTuple):
    """How one utterance fared."""

    name: str
    frames: int
    log_likelihood: float
    """NaN if it was left out."""
    failure: str | None = None
    """If it was: why."""
    shortest: float = 0
    """And the fewest frames that its models can emit."""


class Work(NamedTuple):
    """A batch yet to be loaded, the model to align it with, and whatever its reducer needs."""

    utterances: list[Utterance]
    model: AcousticModel
    context: Any = None
    guide: AcousticModel | None = None
    """If given, this finds the states' occupancy, and `model` only shares it among Gaussians."""


def in_batches(work: Iterable[Work], states: int) -> Iterator[Work]:
    """The same work, cut up for a back end that wants batches of about so many states."""
    for item in work:
        for some in split_into_batches(item.utterances, states, count_states):
            yield item._replace(utterances=some)


class Job(Protocol):
    """What a pass does with each batch. A back end's `run` decides where and when."""

    @property
    def condense(self) -> Callable[[Iterable[Any]], Any] | None:
        """Sums many batches' values, for a back end that must send them far."""

    @property
    def is_mostly_python(self) -> bool:
        """If so, threads would only take turns at it, and processes do better."""

    def load(self, work: Work) -> Any:
        """The host's share, which threads do side by side."""

    def finish(self, backend: "LocalBackend", loaded: Any) -> tuple[list[Outcome], Any]:
        """The device's share: how each utterance fared, and the batch's value."""


class Backend(Protocol):
    """Where passes run. `get_backend` gives one."""

    @property
    def batch_states(self) -> int:
        """About how many HMM states a batch should have."""

    def run(self, job: Job, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        """Each batch's outcomes and value, in order. Batches may be split or joined."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Like `map`, for large pieces of a host's work, each of which can use all its threads."""

    def asarray(self, values: Array) -> Array:
        """The values as the sort of array that results come in, on its device."""


class LocalBackend(Backend, Protocol):
    """One that does the work itself."""

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        """Forward-backward."""
