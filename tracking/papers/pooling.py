"""The thesis's schemes that give each cluster statistics of its own (4.2.1 and 6.4)."""

from collections.abc import Callable, Iterator

import numpy as np

from htkio import HTKError
from tracking.clustering.linkage import Neighbours, neighbours, symmetric
from tracking.clustering.trees import Merge, Tree, move_to_cheapest
from tracking.evidence.merit import Labels, membership
from tracking.papers.representations import Floats, Points

Measure = Callable[[Points, Points | None], Floats]
"""[reference, test] distances, or those among one set of points."""

_MOST_ITERATIONS = 100


def pool(points: Points, members: Floats, scheme: str = "centroid") -> Points:
    """One point for each row of [cluster, point] membership."""
    weights = members * (1 if scheme == "median" else points.frames)
    weights = weights / weights.sum(axis=1, keepdims=True)
    vectors, matrices = weights @ points.vectors, np.tensordot(weights, points.matrices, 1)
    if scheme == "concatenation":
        if not points.is_square:
            raise HTKError(5020, "concatenation needs a covariance and a mean")
        gaps = points.vectors - vectors[:, None]
        matrices += (gaps * weights[:, :, None]).mT @ gaps
    return Points(
        matrices,
        vectors,
        (members @ points.frames).astype(np.int64),
        points.names[members.argmax(axis=1)],
    )


def merge_statistics(points: Points, measure: Measure, scheme: str) -> Tree:
    """Concatenation, centroid or median clustering."""
    table, alive = symmetric(measure(points, None)), np.ones(len(points), bool)
    pairs = Neighbours(table)
    points = points[np.arange(len(points))]

    def merges() -> Iterator[Merge]:
        for _ in range(len(points) - 1):
            a, b = pairs.closest()
            yield Merge(a, b, float(table[a, b]), pairs.least_besides(a, b))
            joined = pool(points[[a, b]], np.ones((1, 2)), scheme)
            points.matrices[a], points.vectors[a], points.frames[a] = (
                joined.matrices[0],
                joined.vectors[0],
                joined.frames[0],
            )
            alive[b], row = False, np.full(len(points), np.inf)
            others = np.flatnonzero(alive)
            if len(earlier := others[others < a]):
                row[earlier] = measure(points[earlier], joined)[:, 0]
            if len(later := others[others > a]):
                row[later] = measure(joined, points[later])[0]
            pairs.join(a, b, row)

    return Tree.of(merges())


def k_means(points: Points, measure: Measure, count: int) -> Labels:
    """From furthest-neighbour clusters, move segments to their nearest centroids until none moves."""
    labels = neighbours(measure(points, None), "furthest").cut(count)
    for _ in range(_MOST_ITERATIONS):  # not every distance makes the iteration converge
        moved = move_to_cheapest(measure(pool(points, membership(labels) * 1.0), points).T, labels)
        if (moved == labels).all():
            break
        labels = moved
    return labels
