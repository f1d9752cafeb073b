"""A pass that searches each utterance on its own, as aligning words and recognising them do."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gmm.backends.choice import get_backend
from gmm.backends.interface import Backend, Outcome, Work
from gmm.failures import UnalignableError
from gmm.model import AcousticModel
from gmm.passes import Aligning, plan, reporting
from gmm.runtime.parallel import in_turn
from gmm.utterances import Utterance, load_parameters
from htkio import Parameters

Find = Callable[[AcousticModel, Utterance, Parameters], tuple[float, Any]]
"""Gives an utterance's log likelihood and a value, or raises `UnalignableError`."""

BATCH_STATES = 4000
"""The host does the work, so batches stay small whatever device the back end has."""


class _Searches(NamedTuple):
    """The `Job`, whose work has a `Find` for its context."""

    is_mostly_python: bool
    condense: None = None

    @in_turn()
    def load(self, work: Work) -> tuple[list[Outcome], list[Any]]:
        outcomes, values = [], []
        for utterance in work.utterances:
            features = load_parameters(work.model, utterance.features, utterance.name)
            outcome = Outcome(utterance.name, len(features.values), math.nan)
            try:
                score, value = work.context(work.model, utterance, features)
                outcomes.append(outcome._replace(log_likelihood=score))
                values.append(value)
            except UnalignableError as cause:
                outcomes.append(outcome._replace(failure=str(cause)))
                values.append(None)
        return outcomes, values

    def finish(self, backend: Backend, loaded: Any) -> Any:
        return loaded


def search_each(
    find: Find,
    model: AcousticModel | Aligning,
    utterances: Iterable[Utterance],
    backend: Backend | None = None,
    is_mostly_python: bool = False,
) -> Iterator[tuple[Outcome, Any]]:
    """Each utterance's outcome and value, or None if it is left out."""
    backend, aligning = backend or get_backend(), model if callable(model) else lambda _: model
    work = plan(utterances, backend, lambda own: (own, find), aligning, BATCH_STATES)
    for outcomes, values in reporting(backend.run(_Searches(is_mostly_python), work), 3233):
        yield from zip(outcomes, values, strict=True)
