"""One pass over a corpus: load, align and reduce each batch, and hand back results in order."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gmm.backends.interface import Alignment, Backend, LocalBackend, Outcome, Pruning, Target, Work
from gmm.failures import NO_PATH
from gmm.model import AcousticModel
from gmm.utterances import Batch, Utterance, count_states, split_into_batches
from htkio import HTKError
from htkio.errors import warn

Aligning = Callable[[Utterance], AcousticModel]
"""Gives the model, perhaps adapted, that is to align an utterance."""


def reporting(
    results: Iterable[tuple[list[Outcome], Any]], code: int = 7324
) -> Iterator[tuple[list[Outcome], Any]]:
    """Hand on a pass's results, and then name what was left out. If that is all, it is an error."""
    lines, count = [], 0
    for outcomes, reduced in results:
        lines += [f"\n    {own.name}: {own.failure}" for own in outcomes if own.failure]
        count += len(outcomes)
        yield outcomes, reduced
    if lines and len(lines) == count:
        raise HTKError(code, f"no utterance could be aligned:{''.join(lines[:10])}")
    if lines:
        warn(f"left out {len(lines)} of {count} utterances:{''.join(lines)}")


def plan(
    utterances: Iterable[Utterance],
    backend: Backend,
    prepare: Callable[[Any], tuple[Any, ...]],
    key: Callable[[Utterance], Any] = lambda utterance: None,
    most_states: float = math.inf,
) -> Iterator[Work]:
    """Batch each run of utterances that share a key; `prepare` gives the rest of `Work`."""
    states = int(min(backend.batch_states, most_states))
    for value, run in groupby(utterances, key):
        setting = prepare(value)
        for batch in split_into_batches(run, states, count_states):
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
    """The `Job` of forward-backward, which reduces each batch's posteriors to a value."""

    reduce: Callable[[Work, Batch, Alignment], Any]
    pruning: Pruning = Pruning()
    count_arcs: bool = False
    condense: Callable[[Iterable[Any]], Any] | None = None
    is_mostly_python: bool = False

    def load(self, work: Work) -> Loaded:
        aligning = Batch.load(work.guide or work.model, work.utterances)
        batch = aligning.under(work.model, work.utterances) if work.guide else aligning
        return Loaded(work, batch, aligning)

    def finish(self, backend: LocalBackend, loaded: Loaded) -> tuple[list[Outcome], Any]:
        work, graphs = loaded.work, loaded.aligning.graphs
        batch = loaded.batch.with_features(backend.asarray(loaded.batch.by_coefficient))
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
                cause = (
                    (alignment.causes | batch.causes).get(at)
                    or graphs.obstacle(at, frames)
                    or NO_PATH
                )
                outcome = outcome._replace(failure=cause, shortest=graphs.shortest(at))
            outcomes.append(outcome)
        return outcomes, self.reduce(work, batch, alignment)
