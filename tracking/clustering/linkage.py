"""The textbook agglomerative schemes, by SciPy."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from tracking.clustering.trees import Tree

Floats = NDArray[np.float64]

_SCIPY = {"nearest": "single", "furthest": "complete", "mutual": "single", "average": "average"}


def symmetric(distances: Floats) -> Floats:
    """Of an asymmetric distance, d(earlier segment, later segment) is used."""
    upper = np.triu(distances, 1)
    return upper + upper.mT


def _runners_up(condensed: Floats, merges: Floats, method: str) -> Floats:
    """SciPy keeps only the best pair at each step, so its merges are replayed to find the next."""
    table = squareform(condensed**2 if method == "ward" else condensed)
    np.fill_diagonal(table, np.inf)
    rows, sizes, found = list(range(len(table))), np.ones(len(table)), []
    for first, second in merges[:, :2].astype(int):
        a, b = rows[first], rows[second]
        between, m, n = table[a, b], sizes[a], sizes[b]
        table[a, b] = table[b, a] = np.inf
        found.append(table.min())
        if method in ("single", "complete"):
            joined = (np.minimum if method == "single" else np.maximum)(table[a], table[b])
        elif method == "average":
            joined = (m * table[a] + n * table[b]) / (m + n)
        else:
            joined = ((m + sizes) * table[a] + (n + sizes) * table[b] - sizes * between) / (
                m + n + sizes
            )
        table[a] = table[:, a] = joined
        table[b] = table[:, b] = table[a, a] = np.inf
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
    table = symmetric(distances)
    if scheme == "mutual":
        np.fill_diagonal(table, np.inf)
        ranks = np.array([np.searchsorted(np.sort(row), row) + 1.0 for row in table])
        table = ranks + ranks.T
    return _by_scipy(squareform(table, checks=False), _SCIPY[scheme], confidence)


def ward(values: Floats, confidence: bool = False) -> Tree:
    """On [segment, ...] values. As in SciPy, a height is √(2 × the rise in the sum of squares)."""
    return _by_scipy(pdist(values.reshape(len(values), -1)), "ward", confidence)
