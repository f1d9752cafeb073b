"""The back end that `auto` gives for a GPU, which it trusts only once it has agreed with the CPU."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from itertools import chain
from typing import Any

import numpy as np

from gmm.backends.interface import (
    Alignment,
    Job,
    LocalBackend,
    Outcome,
    Pruning,
    Target,
    Work,
    in_batches,
)
from gmm.model import AcousticModel
from gmm.passes import Pass
from gmm.runtime.arrays import Array, is_tensor, to_numpy
from gmm.utterances import Batch
from htkio.errors import warn

_CHECKED_UTTERANCES = 8
_TOLERANCE = 1e-2  # the back ends differ by a hundredth of this


def give_up(cause: object) -> None:
    first_line = str(cause).strip().partition("\n")[0] or type(cause).__name__
    warn(f"the GPU is not used, and the CPU does the work: {first_line}")


def _sums(found: Any, expected: Any) -> Iterator[tuple[Array, Array]]:
    """The float64 tensors in a batch's value, each with its counterpart."""
    if is_tensor(found):
        if found.element_size() == 8 and found.is_floating_point():
            yield to_numpy(found), expected
    elif isinstance(found, list | tuple):
        for pair in zip(found, expected, strict=False):
            yield from _sums(*pair)
    elif is_dataclass(found):
        for field in fields(found):
            yield from _sums(getattr(found, field.name), getattr(expected, field.name))


def _is_close(found: Array, expected: Array) -> bool:
    if found.shape != expected.shape:
        return False
    return bool(np.linalg.norm(found - expected) <= _TOLERANCE * np.linalg.norm(expected))


def _evidence(backend: LocalBackend, job: Pass, work: Work) -> tuple[Any, Any, Any]:
    """The utterances' log likelihoods, the components' occupancies, and the job's own value."""

    def reduce(work: Work, batch: Batch, alignment: Alignment) -> tuple[Any, Any]:
        component, weight = map(to_numpy, alignment.posteriors[2:])
        counts = np.bincount(component, weight, len(work.model.source.mixtures.weight))
        return counts, job.reduce(work, batch, alignment)

    probe = job._replace(reduce=reduce)
    outcomes, (counts, value) = probe.finish(backend, probe.load(work))
    return np.array([own.log_likelihood / max(own.frames, 1) for own in outcomes]), counts, value


class GuardedBackend:
    def __init__(self, gpu: LocalBackend, cpu: LocalBackend) -> None:
        self.chosen, self._cpu = gpu, cpu
        self._is_checked = False

    @property
    def batch_states(self) -> int:
        return self.chosen.batch_states

    def asarray(self, values: Array) -> Array:
        return self.chosen.asarray(values)

    def _fault(self, job: Pass, work: Work) -> object:
        """Bad input fails on the CPU first, so it is not blamed on the GPU."""
        scores, counts, value = _evidence(self._cpu, job, work)
        try:
            own_scores, own_counts, own_value = _evidence(self.chosen, job, work)
            pairs = [(own_counts, counts), *_sums(own_value, value)]
        except Exception as problem:  # drivers and compilers have no class of error in common
            return problem
        same_scores = np.allclose(own_scores, scores, rtol=0, atol=_TOLERANCE, equal_nan=True)
        if same_scores and all(_is_close(*pair) for pair in pairs):
            return None
        return "its results disagree with the CPU's"

    def run(self, job: Job, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        work = iter(work)
        if not self._is_checked and isinstance(job, Pass) and (first := next(work, None)):
            sample = first._replace(utterances=first.utterances[:_CHECKED_UTTERANCES])
            if (fault := self._fault(job, sample)) is not None:
                give_up(fault)
                self.chosen = self._cpu
            work, self._is_checked = chain([first], work), True
        if self.chosen is self._cpu:  # the work may have been cut to the GPU's measure
            work = in_batches(work, self._cpu.batch_states)
        yield from self.chosen.run(job, work)

    def map(self, function: Any, items: Iterable[Any]) -> Iterator[Any]:
        return self.chosen.map(function, items)

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        return self.chosen.align(model, batch, pruning, count_arcs, target)
