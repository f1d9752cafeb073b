"""The MLLR figure of merit: each cluster's auxiliary function at its best transform, summed."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import (
    as_array_like,
    checked_indices,
    namespace,
    rows_at_once,
    sum_by_label,
    to_numpy,
)
from mllr import CONVERGED, Estimate, SegmentStatistics, Statistics, Sweeps
from mllr.estimation import warn_of_identities
from mllr.solving import BYTES_PER_STATISTIC

Labels = NDArray[np.intp]
"""[segment]: clusters numbered from 0, with none empty"""

_NUMBERS_PER_SOLVE = 1 << 22


def number_clusters(clusters: Sequence[Hashable] | NDArray[np.integer]) -> Labels:
    """Number any cluster names in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    names = clusters.tolist() if hasattr(clusters, "tolist") else clusters
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)


def cluster_names(count: int) -> list[str]:
    """c001, c002, ...: all of one length, as a mask of % signs needs."""
    return [f"c{number:0{max(len(str(count)), 3)}}" for number in range(1, count + 1)]


def membership(labels: Labels) -> NDArray[np.bool_]:
    """[cluster, segment]"""
    return np.arange(labels.max() + 1)[:, None] == labels


def set_keys(members: NDArray[np.bool_]) -> list[bytes]:
    """Something to remember each row of [set, segment] membership by."""
    return [row.tobytes() for row in np.packbits(members, axis=1)]


class Merit:
    """Scores sets of one group of segments. It remembers them, so that none is solved twice."""

    def __init__(self, segments: SegmentStatistics, sweeps: Sweeps = CONVERGED) -> None:
        self.segments, self.sweeps = segments, sweeps
        self._known: dict[bytes, float] = {}

    def __len__(self) -> int:
        return len(self.segments)

    @cached_property
    def batch(self) -> int:
        """How many clusters' statistics to hold at once."""
        statistics = self.segments.statistics
        size = statistics.shape[1] * statistics.layout.size
        most = _NUMBERS_PER_SOLVE * (1 if str(statistics.values.device) == "cpu" else 16) // size
        return rows_at_once(statistics.values, BYTES_PER_STATISTIC * size, max(most, 1))

    def estimate(self, statistics: Statistics) -> Estimate:
        return self.segments.estimate(statistics, 0, self.sweeps)

    def _solve(self, statistics: Statistics) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        parts = (statistics[at : at + self.batch] for at in range(0, len(statistics), self.batch))
        values, nodes = zip(
            *((to_numpy(e.auxiliary), e.nodes) for e in map(self.estimate, parts)), strict=True
        )
        return np.concatenate(values), np.concatenate(nodes)

    def of_statistics(self, statistics: Statistics) -> NDArray[np.float64]:
        """[cluster], from [cluster, class] statistics."""
        return self._solve(statistics)[0]

    def sums(
        self, members: NDArray[np.bool_], statistics: Statistics | None = None
    ) -> Iterator[Statistics]:
        """[set, class] from [set, segment] membership, a batch at a time."""
        terms = self.segments.statistics if statistics is None else statistics
        for start in range(0, len(members), self.batch):
            sets, segments = np.nonzero(some := members[start : start + self.batch])
            yield Statistics(sum_by_label(terms.values, sets, len(some), segments), terms.layout)

    def of_sets(self, members: NDArray[np.bool_]) -> NDArray[np.float64]:
        """[set], from [set, segment] membership."""
        keys = set_keys(members)
        new = list({key: at for at, key in enumerate(keys) if key not in self._known}.values())
        values = (v for sums in self.sums(members[new]) for v in self.of_statistics(sums).tolist())
        self._known.update(zip((keys[at] for at in new), values, strict=True))
        return np.array([self._known[key] for key in keys])

    def of_clusterings(self, clusterings: Sequence[Sequence[Hashable] | Labels]) -> list[float]:
        """The figure of merit of each clustering, which names a cluster for every segment."""
        tables = [membership(number_clusters(clusters)) for clusters in clusterings]
        if any(table.shape[1] != len(self) for table in tables):
            raise ValueError(f"a clustering must name a cluster for each of {len(self)} segments")
        if not tables:
            return []
        bounds = np.cumsum([len(table) for table in tables])[:-1]
        return [
            float(part.sum()) for part in np.split(self.of_sets(np.concatenate(tables)), bounds)
        ]

    def of_labels(self, labels: NDArray[np.integer]) -> NDArray[np.float64]:
        """[clustering], from [clustering, segment] labels from 0, wholly on the statistics' device.

        Nothing is remembered, which suits very many clusterings that share no clusters.
        """
        labels = checked_indices(labels, np.inf, "the labels")
        if labels.shape[1:] != (len(self),):
            raise ValueError(
                f"the labels must be [clustering, {len(self)} segments], not {labels.shape}"
            )
        statistics, count = self.segments.statistics, int(labels.max()) + 1
        flat, xp = statistics.values.reshape(len(self), -1), namespace(statistics.values)
        table, clusters = (
            as_array_like(flat, labels),
            as_array_like(flat, np.arange(count)[:, None]),
        )
        figures = []
        for start in range(0, len(labels), step := max(self.batch // count, 1)):
            members = xp.astype(table[start : start + step, None] == clusters, flat.dtype)
            sums = (members.reshape(-1, len(self)) @ flat).reshape(-1, *statistics.values.shape[1:])
            figures.append(self.estimate(Statistics(sums, statistics.layout)).auxiliary)
        return to_numpy(xp.concat(figures).reshape(-1, count).sum(1))

    def __call__(self, clusters: Sequence[Hashable] | Labels) -> float:
        return self.of_clusterings([clusters])[0]

    @cached_property
    def lower(self) -> float:
        """With one cluster."""
        return self(np.zeros(len(self), np.intp))

    @cached_property
    def _alone(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        return self._solve(self.segments.statistics)

    @property
    def alone(self) -> NDArray[np.float64]:
        """[segment]: each one's figure as a cluster of its own."""
        return self._alone[0]

    @property
    def upper(self) -> float:
        """With a cluster for each segment."""
        return float(self.alone.sum())

    def warn_of_identities(self) -> None:
        """Name the segments that cannot have a transform of their own in the upper bound."""
        warn_of_identities(self.segments.names, self._alone[1])

    def share(self, fom: float) -> float:
        """How far a figure of merit lies from the lower bound to the upper, from 0 to 1."""
        span = self.upper - self.lower
        return (fom - self.lower) / span if span > 1e-9 * abs(self.upper) else 1.0
