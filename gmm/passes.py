"""One pass over a corpus: load, align and reduce each batch, and hand back results in order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gmm.backend import Alignment, Backend, Pruning, Target
from gmm.model import AcousticModel
from gmm.parallel import ordered_map
from gmm.utterances import Batch, Utterance, split_into_batches

Reduced = TypeVar("Reduced")
Aligning = Callable[[Utterance], AcousticModel]
"""Gives the model, perhaps adapted, that is to align an utterance."""


class Outcome(NamedTuple):
    """How one utterance fared."""

    name: str
    frames: int
    log_likelihood: float
    """NaN if it could not be aligned."""
    shortest: float
    """If it could not: the fewest frames that its models can emit."""

    @property
    def aligned(self) -> bool:
        return self.log_likelihood == self.log_likelihood

    @property
    def too_short(self) -> bool:
        return self.frames < self.shortest < 1e9

    @property
    def failure(self) -> str:
        if self.too_short:
            return f"its transcription needs at least {self.shortest:.0f} frames, and it has {self.frames}"
        return "no path through its transcription's models fits its frames"


class Work(NamedTuple):
    """A batch yet to be loaded, the model to align it with, and whatever its reducer needs."""

    utterances: list[Utterance]
    model: AcousticModel
    context: Any = None
    guide: AcousticModel | None = None
    """If given, this finds the states' occupancy, and `model` only shares it among Gaussians."""


def plan(
    utterances: Iterable[Utterance],
    backend: Backend,
    prepare: Callable[[Any], tuple[Any, ...]],
    key: Callable[[Utterance], Any] = lambda utterance: None,
) -> Iterator[Work]:
    """Batch each run of utterances that share a key; `prepare` gives the rest of `Work`."""
    for value, run in groupby(utterances, key):
        setting = prepare(value)
        for batch in split_into_batches(run, backend.batch_states):
            yield Work(batch, *setting)


def plan_under(
    aligning: Aligning, utterances: Iterable[Utterance], backend: Backend
) -> Iterator[Work]:
    return plan(utterances, backend, lambda model: (model,), aligning)


def run_pass(
    work: Iterable[Work],
    reduce: Callable[[Work, Batch, Alignment], Reduced],
    backend: Backend,
    pruning: Pruning,
    count_arcs: bool = False,
) -> Iterator[tuple[list[Outcome], Reduced]]:
    """`reduce` runs on the worker threads."""

    def process(item: Work) -> tuple[list[Outcome], Reduced]:
        aligning = batch = Batch.load(item.guide or item.model, item.utterances)
        target = None
        if item.guide:
            batch = aligning.under(item.model, item.utterances)
            target = Target.of(item.model, batch.graphs, aligning.graphs)
        alignment = backend.align(item.guide or item.model, aligning, pruning, count_arcs, target)
        rows = zip(
            batch.names,
            np.diff(batch.starts).tolist(),
            alignment.log_likelihoods.tolist(),
            strict=True,
        )
        outcomes = [
            Outcome(name, frames, score, 0 if score == score else aligning.graphs.shortest(at))
            for at, (name, frames, score) in enumerate(rows)
        ]
        return outcomes, reduce(item, batch, alignment)

    return ordered_map(process, work, backend.threads)
