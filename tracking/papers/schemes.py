"""The thesis's clustering schemes that work from a matrix of distances (4.2.2 to 4.2.4)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from tracking.clustering.linkage import neighbours, symmetric
from tracking.clustering.trees import Merge, Tree
from tracking.papers.representations import Floats

LANCE_WILLIAMS = {
    "lw1": (0.75, -0.5, 0),
    "lw2": (0.625, -0.25, 0),
    "lw4": (0.5, 0, -0.5),
    "lw8": (0.5, 0, 0.5),
}
"""α, β and γ, under the thesis's own option numbers."""
_TIE = 1e-9


def two_smallest(table: Floats) -> tuple[int, int, float, float]:
    """The closest pair in a symmetric table with an infinite diagonal, its value and the next."""
    a, b = sorted(divmod(int(table.argmin()), len(table)))
    value = float(table[a, b])
    table[a, b] = table[b, a] = np.inf
    runner_up = float(table.min())
    table[a, b] = table[b, a] = value
    return a, b, value, runner_up


def discriminative(distances: Floats, scheme: str) -> list[Tree]:
    """Thesis 4.2.3, for [matrix, segment, segment] distances at once.

    Each step takes the merge whose summed Lance-Williams distance to all other clusters is
    greatest, and of equals the closest pair.
    """
    (alpha, beta, gamma), table = LANCE_WILLIAMS[scheme], symmetric(distances)
    every, count = np.arange(len(table)), table.shape[1]
    # Σ_k |d_ki - d_kj| is kept up to date, since computing it afresh would cost a factor of n.
    gaps = np.array([cdist(one, one, "cityblock") for one in table]) if gamma else table
    leaders, steps = np.tile(np.arange(count), (len(table), 1)), []
    for size in range(count, 1, -1):
        d, (i, j) = table[:, :size, :size], np.triu_indices(size, 1)
        totals, between = d.sum(axis=2), d[:, i, j]
        scores = alpha * (totals[:, i] + totals[:, j]) + (beta * (size - 2) - 2 * alpha) * between
        if gamma:
            scores += gamma * (gaps[:, i, j] - 2 * abs(between))
        best = scores.max(axis=1)
        tied = scores >= (best - _TIE * abs(totals).max(axis=1))[:, None]
        pair = np.where(tied, between, np.inf).argmin(axis=1)
        scores[every, pair] = -np.inf
        a, b = i[pair], j[pair]
        steps.append((leaders[every, a], leaders[every, b], best * (size > 2), scores.max(axis=1)))

        first, second = d[every, a], d[every, b]
        joined = (
            alpha * (first + second)
            + beta * between[every, pair, None]
            + gamma * abs(first - second)
        )
        joined[every, a] = joined[every, b] = 0
        d[every, a] = d[every, :, a] = joined
        d[every, b] = d[every, :, b] = 0
        if gamma:
            own = gaps[:, :size, :size]
            for column, change in (first, np.subtract), (second, np.subtract), (joined, np.add):
                change(own, abs(column[:, :, None] - column[:, None]), out=own)
            own[every, a] = own[every, :, a] = abs(d - joined[:, None]).sum(axis=2)
        for square in (table, gaps) if gamma else (table,):  # the last cluster takes b's place
            square[every, b] = square[:, size - 1]
            square[every, :, b] = square[:, :, size - 1]
        leaders[every, b] = leaders[:, size - 1]
    return [Tree.of(Merge(*(part[at].item() for part in step)) for step in steps) for at in every]


def _splinter(table: Floats) -> tuple[NDArray[np.bool_], float]:
    """MacNaughton-Smith's splinter group, and its mean distance from the rest."""
    splinter = np.arange(len(table)) == table.sum(axis=1).argmax()
    while (rest := np.count_nonzero(~splinter)) > 1:
        pull = table @ ~splinter / (rest - 1) - table @ splinter / (len(table) - rest)
        pull[splinter] = -np.inf
        if pull.max() <= 0:
            break
        splinter[pull.argmax()] = True
    return splinter, float(table[splinter][:, ~splinter].mean())


def divisive(distances: Floats) -> Tree:
    """Thesis 4.2.4, always splitting the cluster with most segments. Its splits, read backward."""
    table = symmetric(distances)

    def splits() -> Iterator[Merge]:
        clusters = [np.arange(len(table))]
        while len(clusters) < len(table):
            members = clusters.pop(int(np.argmax(list(map(len, clusters)))))
            splinter, gap = _splinter(table[np.ix_(members, members)])
            clusters += members[~splinter], members[splinter]
            yield Merge(clusters[-2][0], clusters[-1][0], gap)

    return Tree.of(list(splits())[::-1])


def tree_from_distances(distances: Floats, scheme: str, confidence: bool = False) -> Tree:
    if scheme in LANCE_WILLIAMS:
        return discriminative(distances[None], scheme)[0]
    return (
        divisive(distances) if scheme == "divisive" else neighbours(distances, scheme, confidence)
    )
