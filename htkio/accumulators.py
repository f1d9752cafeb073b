"""HERest's sums over training data, and the `.acc` and statistics files that hold them."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htkio.errors import HTKError, place
from htkio.files import StrPath, encode, read_bytes, read_text
from htkio.macros.scanner import Scanner
from htkio.models import ABSENT, ModelSet
from htkio.strings import quote, split_words

_MARK = 123456


@dataclass(eq=False)
class Accumulators:
    """Rows match the model set's tables. Sums are of differences from the present means.

    The covariance rows are the variances and then the inverse covariances.
    """

    examples: NDArray[np.int64]
    """[HMM]"""
    transitions: NDArray[np.float64]
    """[matrix, from, to]"""
    components: NDArray[np.float64]
    mixtures: NDArray[np.float64]
    mean_counts: NDArray[np.float64]
    mean_sums: NDArray[np.float64]
    """[mean, dimension]"""
    covariance_counts: NDArray[np.float64]
    covariance_sums: NDArray[np.float64]
    """[covariance, dimension], or [covariance, dimension, dimension] if any is needed in full"""
    log_likelihood: float = 0.0
    frames: int = 0

    @classmethod
    def zeros(cls, models: ModelSet, updates: str) -> "Accumulators":
        """`updates` holds HERest's -u letters."""
        width, size = models.means.shape[1], max(map(len, models.transitions))
        covariances = len(models.variances) + len(models.inverse_covariances)
        full = "s" in updates or ("v" in updates and bool(len(models.inverse_covariances)))
        return cls(
            np.zeros(len(models.hmms), np.int64),
            np.zeros((len(models.transitions), size, size)),
            np.zeros(len(models.mixtures.weight)),
            np.zeros(len(models.mixtures.starts) - 1),
            np.zeros(len(models.means)),
            np.zeros(models.means.shape),
            np.zeros(covariances),
            np.zeros((covariances,) + (width,) * (1 + full)),
        )

    def add(self, other: "Accumulators") -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))


class _Walk:
    """Where each number of an accumulator file belongs. A shared part comes with its first owner."""

    def __init__(self, models: ModelSet, sums: Accumulators, updates: str) -> None:
        self.models, self.updates, self.seen = models, updates, set[tuple[str, int]]()
        self.tables = {
            name: getattr(sums, name)
            for name in (
                "transitions",
                "components",
                "mixtures",
                "mean_counts",
                "mean_sums",
                "covariance_counts",
                "covariance_sums",
            )
        }
        self.starts, self.members = (
            models.mixtures.starts.tolist(),
            models.mixtures.gaussian.tolist(),
        )
        self.means, self.covariances = (
            models.gaussians.mean.tolist(),
            models.covariance_rows.tolist(),
        )
        self.tied = any(state.tied_mixtures for state in models.states)

    def _is_new(self, kind: str, index: int) -> bool:
        known = (kind, index) in self.seen
        self.seen.add((kind, index))
        return not known

    def _gaussian(self, g: int) -> Iterator[NDArray[Any]]:
        tables, mean, row = self.tables, self.means[g], self.covariances[g]
        width = self.models.mean_widths[mean]
        if "m" in self.updates and self._is_new("mean", mean):
            yield tables["mean_sums"][mean, :width]
            yield tables["mean_counts"][mean : mean + 1]
        if "v" in self.updates and self._is_new("covariance", row):
            sums = tables["covariance_sums"][row]
            if sums.ndim == 1:
                yield sums[:width]
            elif "s" in self.updates or row >= len(self.models.variances):
                yield from (sums[i, i:width] for i in range(width))
            else:
                yield np.einsum("ii->i", sums)[:width]
            yield tables["covariance_counts"][row : row + 1]

    def hmm(self, index: int) -> Iterator[NDArray[Any]]:
        hmm, streams = self.models.hmms[index], self.models.streams
        for state in (state for state in hmm.states if self._is_new("state", state)):
            for mixture in range(state * streams, (state + 1) * streams):
                first, end = self.starts[mixture : mixture + 2]
                yield self.tables["components"][first:end]
                yield self.tables["mixtures"][mixture : mixture + 1]
                for g in () if self.tied else self.members[first:end]:
                    if g != ABSENT:
                        yield from self._gaussian(g)
        if self._is_new("transitions", hmm.transitions):
            size = len(hmm.states) + 2
            counts = self.tables["transitions"][hmm.transitions, :size, :size]
            yield from counts
            yield counts.sum(axis=1)  # follows from the counts, so what is read into it is dropped

    def pools(self) -> Iterator[NDArray[Any]]:
        if self.tied:
            for g in self.members[: self.starts[self.models.streams]]:
                yield from self._gaussian(g)


def format_accumulators(
    models: ModelSet, sums: Accumulators, updates: str, order: str = ">"
) -> bytes:
    def reals(parts: Iterator[NDArray[Any]]) -> bytes:
        return np.concatenate([[], *parts]).astype(order + "f4").tobytes()

    walk, out = _Walk(models, sums, updates), list[bytes]()
    for name, index in models.physical_models().items():
        out += encode(quote(name)), struct.pack(order + "ci", b"\n", sums.examples[index])
        out += reals(walk.hmm(index)), struct.pack(order + "i", _MARK)
    return b"".join(
        [*out, reals(walk.pools()), struct.pack(order + "fi", sums.log_likelihood, sums.frames)]
    )


def read_accumulators(
    path: StrPath, models: ModelSet, updates: str, order: str = ">"
) -> Accumulators:
    """The models and `updates` must be those with which the file was written."""
    scanner, sums = (
        Scanner(read_bytes(path, 7110), path, order),
        Accumulators.zeros(models, updates),
    )
    walk, waiting = _Walk(models, sums, updates), models.physical_models()
    scanner.binary = True

    def fill(parts: Iterator[NDArray[Any]]) -> None:
        targets = list(parts)
        values, at = scanner.reals(sum(map(len, targets))), 0
        for target in targets:
            target[:] = values[at : (at := at + len(target))]

    try:
        while waiting:
            if (name := scanner.name()) not in waiting:
                raise scanner.error(f"{name} is not a physical model of the list, or comes twice")
            scanner.position += 1
            sums.examples[waiting[name]] = scanner.integer(0, 1 << 31, wide=True)
            fill(walk.hmm(waiting.pop(name)))
            scanner.integer(_MARK, _MARK, wide=True)
        fill(walk.pools())
        sums.log_likelihood, sums.frames = scanner.real(), scanner.integer(0, 1 << 31, wide=True)
        if scanner.position != len(scanner.data):
            raise scanner.error("the file goes on after its end")
    except HTKError as problem:
        raise HTKError(
            7150, f"{problem}. Was it made with the same models and the same -u?"
        ) from None
    if sums.covariance_sums.ndim == 3:
        sums.covariance_sums += np.triu(sums.covariance_sums, 1).mT
    return sums


def format_occupancies(models: ModelSet, sums: Accumulators) -> str:
    """The statistics file that HHEd reads: each model's examples, and its states' occupancies."""
    occupancies = sums.mixtures[:: models.streams].tolist()
    return "".join(
        f"{number:4} {quote(name):>14} {sums.examples[index]:4} "
        + "".join(f" {occupancies[state]:10f}" for state in models.hmms[index].states)
        + "\n"
        for number, (name, index) in enumerate(models.physical_models().items(), 1)
    )


def read_occupancies(path: StrPath, models: ModelSet) -> NDArray[np.float64]:
    """[state], from a statistics file."""
    occupancies = np.zeros(len(models.states))
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if words := split_words(line, where := place(path, number)):
            if len(words) < 4 or words[1] not in models.logical:
                raise HTKError(7250, f"{where}: expected a number, a listed model, and its counts")
            states = list(models.hmms[models.logical[words[1]]].states)
            try:
                occupancies[states] = np.asarray_chkfinite(words[3:], np.float64).reshape(
                    len(states)
                )
            except ValueError:
                raise HTKError(7250, f"{where}: expected {len(states)} occupancies") from None
    return occupancies
