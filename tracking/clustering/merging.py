"""A tree built by always joining the two clusters that lose the least figure of merit."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from tracking.clustering.trees import Merge, Tree
from tracking.evidence.merit import Merit

_CANDIDATES = 12
_SEARCH_BATCH = 256
_CROWD, _CANDIDATES_IN_A_CROWD, _TOLERANCE_IN_A_CROWD = 500, 6, 1e-4
"""While more clusters remain, they are small and slow to solve, and later steps can mend a merge."""


class _Clusters:
    """Clusters under their first segment's number, with a point each that predicts merging losses."""

    def __init__(self, merit: Merit, points: NDArray[np.float64]) -> None:
        self.statistics = merit.segments.statistics * 1.0
        self.values, self.frames = merit.alone.copy(), merit.segments.frames.astype(np.float32)
        self.points = points.reshape(len(points), -1).astype(np.float32)
        self.squares = (self.points**2).sum(axis=1)
        self.versions = [0] * len(points)
        self.heap: list[tuple[float, int, int, int, int]] = []

    def nearest(self, clusters: NDArray[np.intp], count: int) -> set[tuple[int, int]]:
        """Pairs that promise small losses, by Ward's formula."""
        gaps = (
            self.squares[clusters, None] + self.squares - 2 * self.points[clusters] @ self.points.T
        )
        costs = gaps / (1 / self.frames[clusters, None] + 1 / self.frames)
        costs[np.arange(len(clusters)), clusters] = np.inf
        others = np.argpartition(costs, count - 1, axis=1)[:, :count].tolist()
        return {
            (min(a, b), max(a, b))
            for a, row in zip(clusters.tolist(), others, strict=True)
            for b in row
        }

    def offer(self, pairs: set[tuple[int, int]], merit: Merit) -> None:
        ordered = np.array(sorted(pairs))
        for start in range(0, len(ordered), merit.batch):
            a, b = ordered[start : start + merit.batch].T
            losses = (
                self.values[a]
                + self.values[b]
                - merit.of_statistics(self.statistics[a] + self.statistics[b])
            )
            for loss, i, j in zip(losses.tolist(), a.tolist(), b.tolist(), strict=True):
                heapq.heappush(self.heap, (loss, i, j, self.versions[i], self.versions[j]))

    def best_loss(self) -> float:
        while self.heap:
            loss, a, b, *versions = self.heap[0]
            if versions == [self.versions[a], self.versions[b]]:
                return loss
            heapq.heappop(self.heap)
        return np.inf

    def merge_best(self) -> Merge:
        self.best_loss()
        loss, a, b, _, _ = heapq.heappop(self.heap)
        merge = Merge(a, b, loss, self.best_loss())
        self.statistics.values[a] += self.statistics.values[b]
        self.values[a] += self.values[b] - loss
        self.frames[a] += self.frames[b]
        self.points[a] += (self.points[b] - self.points[a]) * self.frames[b] / self.frames[a]
        self.squares[a], self.squares[b] = self.points[a] @ self.points[a], np.inf
        self.versions[a] += 1
        self.versions[b] += 1
        return merge


def merge_by_merit(
    merit: Merit,
    points: NDArray[np.float64],
    on_progress: Callable[[int], None] = lambda merges: None,
) -> Tree:
    """Losses are found only for the pairs whose [segment, ...] supervectors are near."""
    clusters, count = _Clusters(merit, points), len(merit)
    rough = Merit(merit.segments, merit.sweeps._replace(tolerance=_TOLERANCE_IN_A_CROWD))

    def merges() -> Iterator[Merge]:
        changed = np.arange(count)
        for others in range(count - 1, 0, -1):
            batches = (
                changed[at : at + _SEARCH_BATCH] for at in range(0, len(changed), _SEARCH_BATCH)
            )
            is_crowd = others > _CROWD
            wanted = _CANDIDATES_IN_A_CROWD if is_crowd else min(_CANDIDATES, others)
            pairs = set().union(*(clusters.nearest(some, wanted) for some in batches))
            clusters.offer(pairs, rough if is_crowd else merit)
            yield (merge := clusters.merge_best())
            changed = np.array([merge.first])
            on_progress(1)

    return Tree.of(merges())
