"""One pass over a corpus: load, align and reduce each batch, and hand back results in order."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gmm.backend import Alignment, Backend, Pruning, Target
from gmm.failures import NO_PATH, report_left_out
from gmm.model import AcousticModel
from gmm.utterances import Batch, Utterance, split_into_batches

Aligning = Callable[[Utterance], AcousticModel]
"""Gives the model, perhaps adapted, that is to align an utterance."""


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


def reporting(
    results: Iterable[tuple[list[Outcome], Any]],
) -> Iterator[tuple[list[Outcome], Any]]:
    """Hand on a pass's results, and at their end name the utterances that were left out."""
    failures, used = [], 0
    for outcomes, reduced in results:
        failures += [(outcome.name, outcome.failure) for outcome in outcomes if outcome.failure]
        used += sum(not outcome.failure for outcome in outcomes)
        yield outcomes, reduced
    report_left_out(failures, used)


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


class Loaded(NamedTuple):
    work: Work
    batch: Batch
    aligning: Batch
    """The same speech with the guide's graphs, if there is a guide."""


class Pass(NamedTuple):
    """What to do with each batch. A back end's `run` decides where and when."""

    reduce: Callable[[Work, Batch, Alignment], Any]
    pruning: Pruning = Pruning()
    count_arcs: bool = False
    condense: Callable[[Iterable[Any], Backend], Any] | None = None
    """Sums many reduced batches, for a back end that must send them far."""

    def load(self, work: Work) -> Loaded:
        aligning = Batch.load(work.guide or work.model, work.utterances)
        batch = aligning.under(work.model, work.utterances) if work.guide else aligning
        return Loaded(work, batch, aligning)

    def finish(self, backend: Backend, loaded: Loaded) -> tuple[list[Outcome], Any]:
        work, graphs = loaded.work, loaded.aligning.graphs
        batch = loaded.batch.with_tracks(backend.asarray(loaded.batch.tracks))
        target = Target.of(work.model, batch.graphs, graphs) if work.guide else None
        alignment = backend.align(
            work.guide or work.model,
            batch._replace(graphs=graphs),
            self.pruning,
            self.count_arcs,
            target,
        )
        rows = zip(
            batch.names,
            np.diff(batch.starts).tolist(),
            alignment.log_likelihoods.tolist(),
            strict=True,
        )
        outcomes = []
        for at, (name, frames, score) in enumerate(rows):
            outcome = Outcome(name, frames, score)
            if math.isnan(score):
                cause = alignment.causes.get(at) or graphs.obstacle(at, frames) or NO_PATH
                outcome = outcome._replace(failure=cause, shortest=graphs.shortest(at))
            outcomes.append(outcome)
        return outcomes, self.reduce(work, batch, alignment)
