"""Where each real number of an accumulator file belongs among the tables of sums.

The file goes through the models in turn, and a shared part comes with its first owner.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.models.sets import ABSENT, ModelSet

Indices = NDArray[np.intp]


class Table(NamedTuple):
    """One of the tables, as they lie flattened and end to end."""

    start: int
    shape: tuple[int, ...]

    def at(self, *indices: Any) -> Indices:
        """The places of elements; indices that are not given are 0."""
        zeros = (0,) * (len(self.shape) - len(indices))
        return self.start + np.ravel_multi_index((*indices, *zeros), self.shape)


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    ends = np.cumsum(lengths)
    return np.arange(lengths.sum()) + np.repeat(starts - (ends - lengths), lengths)


def _firsts(values: NDArray[np.integer]) -> Indices:
    """Where each value first occurs, in order."""
    return np.sort(np.unique(values, return_index=True)[1])


def _rows(keys: Sequence[Any], sizes: Any) -> tuple[list[Indices], Indices, Indices]:
    """For parts of several rows each: every row's keys, its part, and its number in that part."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    own_keys = [np.broadcast_to(key, len(sizes))[owner] for key in keys]
    return own_keys, owner, _ranges(np.zeros(len(sizes), np.intp), sizes)


class _Runs:
    """Runs of adjacent numbers. They are ordered by model, then mixture, Gaussian and addition."""

    def __init__(self, models: ModelSet, tables: Mapping[str, Table]) -> None:
        self.models, self.tables = models, tables
        self.columns: list[Any] = []

    def add(self, keys: Sequence[Any], starts: Indices, lengths: Any) -> None:
        self.columns.append(np.broadcast_arrays(*keys, starts, lengths))

    def add_gaussians(self, keys: Sequence[Indices], gaussians: Any, updates: str) -> None:
        models, tables = self.models, self.tables
        means = models.gaussians.mean[gaussians]
        if "m" in updates:
            new = _firsts(means)
            own, rows = [key[new] for key in keys], means[new]
            self.add(own, tables["mean_sums"].at(rows), models.mean_widths[rows])
            self.add(own, tables["mean_counts"].at(rows), 1)
        if "v" in updates:
            new = _firsts(rows := models.covariance_rows[gaussians])
            own, rows, widths = (
                [key[new] for key in keys],
                rows[new],
                models.mean_widths[means[new]],
            )
            if len((sums := tables["covariance_sums"]).shape) == 2:
                self.add(own, sums.at(rows), widths)
            else:  # the upper triangle, or only its diagonal
                row_keys, owner, i = _rows(own, widths)
                is_full = (rows[owner] >= len(models.variances)) | ("s" in updates)
                lengths = np.where(is_full, widths[owner] - i, 1)
                self.add(row_keys, sums.at(rows[owner], i, i), lengths)
            self.add(own, tables["covariance_counts"].at(rows), 1)

    def in_order(self, groups: int) -> tuple[Indices, Indices]:
        *keys, starts, lengths = map(np.concatenate, zip(*self.columns, strict=True))
        order = np.lexsort(keys[::-1])
        counts = np.bincount(keys[0], lengths, groups).astype(np.intp)
        return _ranges(starts[order], lengths[order]), counts


def places_of_reals(
    models: ModelSet, hmms: Sequence[int], tables: Mapping[str, Table], updates: str
) -> tuple[Indices, Indices]:
    """Each number's place in the tables; and how many each of `hmms` has, then how many follow."""
    runs, streams, (starts, members, _) = _Runs(models, tables), models.streams, models.mixtures
    own_states, matrices, _ = zip(*(models.hmms[hmm] for hmm in hmms), strict=True)
    sizes = np.array(list(map(len, own_states)))
    states = np.array([state for own in own_states for state in own])
    new = _firsts(states)
    owners = np.repeat(np.repeat(np.arange(len(hmms)), sizes)[new], streams)
    mixtures = (states[new, None] * streams + np.arange(streams)).ravel()
    turns, counts = np.arange(len(mixtures)), np.diff(starts)[mixtures]
    runs.add((owners, turns, -1), tables["components"].at(starts[mixtures]), counts)
    runs.add((owners, turns, -1), tables["mixtures"].at(mixtures), 1)

    if any(state.tied_mixtures for state in models.states):  # their pools come after all the models
        gaussians = members[: starts[streams]]
        numbers = np.arange(len(gaussians))
        runs.add_gaussians((0 * numbers + len(hmms), 0 * numbers, numbers), gaussians, updates)
    else:
        keys, turn, number = _rows((owners, turns), counts)
        gaussians = members[starts[mixtures][turn] + number]
        present = gaussians != ABSENT
        runs.add_gaussians([key[present] for key in (*keys, number)], gaussians[present], updates)

    new = _firsts(rows := np.array(matrices))
    rows, sides, last = rows[new], sizes[new] + 2, (new, len(mixtures), 0)
    keys, owner, i = _rows(last, sides)
    runs.add(keys, tables["transitions"].at(rows[owner], i), sides[owner])
    runs.add(last, tables["departures"].at(rows), sides)
    runs.add(([len(hmms)], len(mixtures), 0), tables["total"].at([0]), 1)
    return runs.in_order(len(hmms) + 1)
