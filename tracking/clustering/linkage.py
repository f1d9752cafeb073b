"""The textbook agglomerative schemes, by SciPy."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from tracking.clustering.trees import Tree

Floats = NDArray[np.floating]

_SCIPY = {"nearest": "single", "furthest": "complete", "mutual": "single", "average": "average"}


def symmetric(distances: Floats) -> Floats:
    """Of an asymmetric distance, d(earlier segment, later segment) is used."""
    table = np.where(np.tri(len(distances), dtype=bool), distances.T, distances)
    np.fill_diagonal(table, 0)
    return table


class Neighbours:
    """A symmetric table of distances, and each row's least, kept up to date as clusters merge."""

    def __init__(self, table: Floats) -> None:
        np.fill_diagonal(table, np.inf)
        self.table, self.least = table, table.min(axis=1)

    def closest(self) -> tuple[int, int]:
        first = int(self.least.argmin())
        return first, int(self.table[first].argmin())

    def least_besides(self, a: int, b: int) -> float:
        return float(np.delete(self.least, [a, b]).min(initial=np.inf))

    def join(self, a: int, b: int, distances: Floats) -> None:
        """The joined cluster, at these distances from the others, takes a's place."""
        table, least = self.table, self.least
        distances[[a, b]] = np.inf
        stale = (np.minimum(table[a], table[b]) == least) & (distances > least)
        table[a] = table[:, a] = distances
        table[b] = table[:, b] = np.inf
        np.minimum(least, distances, out=least)
        for row in {a, b, *np.flatnonzero(stale).tolist()}:
            least[row] = table[row].min()


def _runners_up(condensed: Floats, merges: Floats, method: str) -> Floats:
    """SciPy keeps only the best pair at each step, so its merges are replayed to find the next."""
    table = squareform(condensed**2 if method == "ward" else condensed)
    pairs = Neighbours(table)
    rows, sizes, found = list(range(len(table))), np.ones(len(table)), []
    for first, second in merges[:, :2].astype(int):
        a, b = rows[first], rows[second]
        between, m, n = table[a, b], sizes[a], sizes[b]
        found.append(pairs.least_besides(a, b))
        if method in ("single", "complete"):
            joined = (np.minimum if method == "single" else np.maximum)(table[a], table[b])
        elif method == "average":
            joined = (m * table[a] + n * table[b]) / (m + n)
        else:
            joined = ((m + sizes) * table[a] + (n + sizes) * table[b] - sizes * between) / (
                m + n + sizes
            )
        pairs.join(a, b, joined)
        sizes[a] += n
        rows.append(a)
    return np.sqrt(found) if method == "ward" else np.array(found)


def _by_scipy(condensed: Floats, method: str, confidence: bool) -> Tree:
    if not len(condensed):
        return Tree.of([])
    merges = linkage(condensed, method)
    return Tree.from_linkage(
        merges, _runners_up(condensed, merges, method) if confidence else merges[:, 2] * np.nan
    )


def neighbours(distances: Floats, scheme: str, confidence: bool = False) -> Tree:
    """Nearest, furthest or mutual nearest neighbour, or group average."""
    if scheme == "mutual":
        distances = symmetric(distances)
        np.fill_diagonal(distances, np.inf)
        for row in distances:
            row[:] = np.searchsorted(np.sort(row), row) + 1
        upper = squareform(distances, checks=False)
        upper += np.concatenate([distances[at + 1 :, at] for at in range(len(distances))])
    else:
        upper = squareform(distances, checks=False)
    return _by_scipy(upper, _SCIPY[scheme], confidence)


def ward(values: Floats, confidence: bool = False) -> Tree:
    """On [segment, ...] values. As in SciPy, a height is √(2 × the rise in the sum of squares)."""
    return _by_scipy(pdist(values.reshape(len(values), -1)), "ward", confidence)
