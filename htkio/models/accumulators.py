"""HERest's sums over training data, and the `.acc` and statistics files that hold them."""

import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from htkio.errors import LARGEST, HTKError, place
from htkio.files import StrPath, encode, read_bytes, read_text
from htkio.models.accumulator_layout import Table, places_of_reals
from htkio.models.sets import ModelSet
from htkio.reprs import brief
from htkio.strings import quote_all, split_words

_MARK = 123456
_FIXED, _COUNT, _REAL = range(3)  # what a byte of the file is part of
_TABLES = """transitions components mixtures mean_counts mean_sums covariance_counts
covariance_sums""".split()


@brief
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


def _tables(sums: Accumulators) -> dict[str, NDArray[np.float64]]:
    """The last two are not the sums' own arrays, so what is read into them is dropped."""
    own = {name: getattr(sums, name) for name in _TABLES}
    return own | {
        "departures": sums.transitions.sum(axis=2),
        "total": np.array([sums.log_likelihood]),
    }


class AccumulatorFormat:
    """The layout of the `.acc` files of one model set and one choice of updates."""

    def __init__(self, models: ModelSet, updates: str, order: str = ">") -> None:
        self.models, self.updates, self.order = models, updates, order
        self.hmms, tables, self._size = models.physical_models(), {}, 0
        for name, table in _tables(Accumulators.zeros(models, updates)).items():
            tables[name] = Table(self._size, table.shape)
            self._size += table.size
        self._positions, reals = places_of_reals(models, list(self.hmms.values()), tables, updates)

        # Each model has its name, a count, its reals and a mark. Last come more reals, and a count.
        names, mark = (
            [encode(name + "\n") for name in quote_all(list(self.hmms))],
            struct.pack(order + "i", _MARK),
        )
        sizes = np.full((len(names), 4), 4)
        sizes[:, 0], sizes[:, 2] = list(map(len, names)), 4 * reals[:-1]
        roles = np.array([_FIXED, _COUNT, _REAL, _FIXED] * len(names) + [_REAL, _COUNT], np.uint8)
        by_byte = np.repeat(roles, np.append(sizes, [4 * reals[-1], 4]))
        self._is_real = by_byte == _REAL
        self._fixed_at, self._counts_at = (np.flatnonzero(by_byte == r) for r in (_FIXED, _COUNT))
        self._fixed = np.frombuffer(mark.join([*names, b""]), np.uint8)

    def format(self, sums: Accumulators) -> bytes:
        flat = np.concatenate([table.ravel() for table in _tables(sums).values()])
        counts = np.append(sums.examples[list(self.hmms.values())], sums.frames)
        if counts.max() >= 1 << 31:
            raise HTKError(7111, "an accumulator file cannot count so many frames; use more parts")
        data = np.empty(len(self._is_real), np.uint8)
        data[self._is_real] = flat[self._positions].astype(self.order + "f4").view(np.uint8)
        data[self._counts_at] = counts.astype(self.order + "i4").view(np.uint8)
        data[self._fixed_at] = self._fixed
        return data.tobytes()

    def read(self, paths: Iterable[StrPath]) -> Accumulators:
        """The sum of the files."""
        paths = list(paths)
        if len(set(map(os.path.realpath, paths))) < len(paths):
            raise HTKError(2319, "an accumulator file is named more than once")
        reals, counts = np.zeros(len(self._positions)), np.zeros(len(self.hmms) + 1, np.int64)
        for path in paths:
            data = np.frombuffer(read_bytes(path, 7110), np.uint8)
            if len(data) != len(self._is_real) or (data[self._fixed_at] != self._fixed).any():
                cause = "is truncated, or was not made with the same models and the same -u"
                raise HTKError(7150, f"{path} {cause}, from the same HMM list")
            own = data[self._is_real].view(self.order + "f4").astype(np.float32)
            own_counts = data[self._counts_at].view(self.order + "i4")
            if not (abs(own) <= LARGEST).all() or own_counts.min() < 0:
                raise HTKError(7150, f"{path} is damaged: a number is NaN or out of range")
            reals += own
            counts += own_counts
        sums, flat, at = Accumulators.zeros(self.models, self.updates), np.zeros(self._size), 0
        flat[self._positions] = reals
        for table in _tables(sums).values():
            table[:] = flat[at : (at := at + table.size)].reshape(table.shape)
        sums.examples[list(self.hmms.values())] = counts[:-1]
        sums.log_likelihood, sums.frames = float(flat[-1]), int(counts[-1])
        if sums.covariance_sums.ndim == 3:
            sums.covariance_sums += np.triu(sums.covariance_sums, 1).mT
        return sums


def format_occupancies(models: ModelSet, sums: Accumulators) -> str:
    """The statistics file that HHEd reads: each model's examples, and its states' occupancies."""
    occupancies = " %10f\n" * len(models.states) % tuple(sums.mixtures[:: models.streams].tolist())
    of_state, physical = occupancies.split("\n").__getitem__, models.physical_models()
    hmms = list(physical.values())
    columns = (
        range(1, len(hmms) + 1),
        quote_all(list(physical)),
        sums.examples[hmms].tolist(),
        ["".join(map(of_state, models.hmms[at].states)) for at in hmms],
    )
    return "%4d %14s %4d %s\n" * len(hmms) % tuple(chain.from_iterable(zip(*columns, strict=True)))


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
