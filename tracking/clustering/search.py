"""Raising a clustering's figure of merit. A step is kept only if the exact figure rises."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import Array, as_array_like, namespace, to_numpy
from gmm.runtime.parallel import ordered_map, thread_count
from mllr import Statistics, auxiliary
from tracking.clustering.trees import move_to_cheapest
from tracking.evidence.merit import Labels, Merit, membership, number_clusters, set_keys

Step = Callable[[Labels], Iterator[Labels]]
"""Proposes clusterings with the same number of clusters, the most promising first."""

_LEAST_GAIN = 1e-7  # a frame; below this, the solver's own tolerance decides
_RIVALS = 2
_MOST_MOVERS = 400
_SPLITS = 4
_MERGES = 40
_MOST_VISITS = 1_000_000  # segments scored, after which only reassignment goes on


class Search:
    def __init__(self, merit: Merit, points: NDArray[np.float64], min_frames: float = 0.0) -> None:
        """`points` are [segment, ...] supervectors, which suggest splits and merges."""
        self.merit, self.points, self.min_frames = merit, points, min_frames
        self._columns: dict[bytes, Array] = {}
        self._changed: dict[bytes, dict[int, float]] = {}
        """By cluster and segment: the cluster's figure with that segment added, or taken away."""
        self._halves: dict[bytes, NDArray[np.bool_]] = {}
        self._visits = 0

    def costs(self, labels: Labels) -> Array:
        """[segment, cluster]: what each segment loses under a cluster's transform, against its own.

        Few clusters change in a step, so the columns of recent ones are kept.
        """
        members, columns, merit = membership(labels), self._columns, self.merit
        keys, self._visits = set_keys(members), self._visits + len(labels)
        new = [at for at, key in enumerate(keys) if key not in columns]
        statistics, xp = merit.segments.statistics, namespace(merit.segments.statistics.values)
        alone = as_array_like(statistics.values, merit.alone)

        def losses(sums: Statistics) -> list[Array]:
            scores = auxiliary(statistics, merit.estimate(sums).transforms)
            return [xp.astype(column, xp.float32) for column in alone - scores.T]

        found = chain.from_iterable(
            ordered_map(losses, merit.sums(members[new]), thread_count(), 1)
        )
        columns.update(zip((keys[at] for at in new), found, strict=True))
        current = {key: columns.pop(key) for key in keys}
        self._columns = dict(list(columns.items())[-len(keys) :]) | current
        return xp.stack(list(current.values())).T

    def reassign(self, labels: Labels) -> Iterator[Labels]:
        """Thesis 6.5: every segment goes to the cluster whose transform suits it best."""
        yield move_to_cheapest(self.costs(labels), labels)

    def move(self, labels: Labels) -> Iterator[Labels]:
        """Single moves, scored by solving both clusters afresh.

        Reassignment misses these, because a segment has helped to fit its own cluster's transform.
        """
        if self._visits > _MOST_VISITS:
            return
        merit, costs, sizes = self.merit, to_numpy(self.costs(labels)), np.bincount(labels)
        frames, everyone = merit.segments.frames, np.arange(len(labels))
        own = costs[everyone, labels]
        costs[everyone, labels] = np.inf
        margins = (costs.min(axis=1) - own) / frames
        movers = np.flatnonzero(sizes[labels] > 1)
        movers = movers[np.argsort(margins[movers])[:_MOST_MOVERS]]
        if len(sizes) == 1 or not len(movers):
            return
        members, sources = membership(labels), labels[movers]
        values, keys = merit.of_sets(members), set_keys(members)
        pooled = merit.segments.statistics.pool(labels)

        def change(clusters: Labels, sign: float) -> NDArray[np.float64]:
            """[mover]: what its cluster gains by taking it in, or with -1 by giving it up."""
            known = [self._changed.setdefault(keys[cluster], {}) for cluster in clusters]
            if new := [at for at, own in enumerate(known) if movers[at] not in own]:
                sums = pooled[clusters[new]] + merit.segments.statistics[movers[new]] * sign
                for at, value in zip(new, merit.of_statistics(sums).tolist(), strict=True):
                    known[at][movers[at]] = value
            return (
                np.array([own[int(m)] for own, m in zip(known, movers, strict=True)])
                - values[clusters]
            )

        rivals = np.argsort(costs[movers], axis=1)[:, : min(_RIVALS, len(sizes) - 1)]
        joining = np.column_stack([change(clusters, 1) for clusters in rivals.T])
        gains = joining.max(axis=1) + change(sources, -1)
        targets = rivals[np.arange(len(movers)), joining.argmax(axis=1)]
        order = np.argsort(-gains)[: np.count_nonzero(gains > 0)]

        together, apart, touched = labels.copy(), labels.copy(), set[int]()
        together[movers[order]] = targets[order]
        yield together
        for at in order:  # moves that share no cluster gain exactly what they promise
            if touched.isdisjoint(pair := (sources[at], targets[at])):
                touched.update(pair)
                apart[movers[at]] = targets[at]
        yield apart

    def _halve(self, members: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The members on one side of the cluster's principal axis."""
        points, frames = (
            self.points[members].reshape(members.sum(), -1),
            self.merit.segments.frames[members],
        )
        centred = points - np.average(points, axis=0, weights=frames)
        axis = centred[np.linalg.norm(centred, axis=1).argmax()]
        for _ in range(20):
            axis = (frames * (centred @ axis)) @ centred
            axis /= max(np.linalg.norm(axis), 1e-30)
        side = members.copy()
        side[members] = centred @ axis > 0
        return side

    def _cheapest_merges(self, labels: Labels) -> Iterator[Labels]:
        members, frames = membership(labels), self.merit.segments.frames
        sizes = members @ frames
        centres = members * frames @ self.points.reshape(len(labels), -1) / sizes[:, None]
        (a, b), products = np.triu_indices(len(members), 1), centres @ centres.T
        near = np.argsort(
            (products[a, a] + products[b, b] - 2 * products[a, b]) / (1 / sizes[a] + 1 / sizes[b])
        )[:_MERGES]
        a, b, values = a[near], b[near], self.merit.of_sets(members)
        for at in np.argsort(values[a] + values[b] - self.merit.of_sets(members[a] | members[b]))[
            :2
        ]:
            yield number_clusters(np.where(labels == b[at], a[at], labels))

    def split_and_merge(self, labels: Labels) -> Iterator[Labels]:
        """Split one cluster, settle, join the cheapest pair, and settle again."""
        members = membership(labels)
        self._halves = {
            key: self._halves[key] if key in self._halves else self._halve(cluster)
            for key, cluster in zip(set_keys(members), members, strict=True)
        }
        sides = np.array(list(self._halves.values()))
        real = sides.any(axis=1) & (sides != members).any(axis=1)
        members, sides, of_sets = members[real], sides[real], self.merit.of_sets
        gains = of_sets(sides) + of_sets(members & ~sides) - of_sets(members)
        for side in sides[np.argsort(-gains)[:_SPLITS]]:
            if self._visits > _MOST_VISITS:
                return
            finer, _ = self.climb(np.where(side, labels.max() + 1, labels), self.reassign)
            for merged in self._cheapest_merges(finer):
                if (merged != number_clusters(labels)).any():
                    yield self.climb(merged, self.reassign, self.move)[0]

    def climb(
        self, labels: Labels, *steps: Step, on_step: Callable[[int], None] = lambda steps: None
    ) -> tuple[Labels, list[float]]:
        """Take the first step that gains, until none does. Returns the figure after each, too."""
        frames = self.merit.segments.frames
        history, least = [self.merit(labels)], _LEAST_GAIN * frames.sum()

        def is_better(proposal: Labels) -> bool:
            sizes = np.bincount(proposal, frames, labels.max() + 1)
            return (
                sizes.min() >= max(self.min_frames, 1)
                and self.merit(proposal) > history[-1] + least
            )

        while True:
            better = next(filter(is_better, (p for step in steps for p in step(labels))), None)
            if better is None:
                return labels, history
            labels = better
            history.append(self.merit(labels))
            on_step(1)
