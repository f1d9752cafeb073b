"""The thesis's clustering schemes that work from a matrix of distances (4.2.2 to 4.2.4)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.loader import Kernels
from tracking.clustering.limits import MOST_FOR_SLOW_METHODS, require_at_most
from tracking.clustering.linkage import neighbours, symmetric
from tracking.clustering.trees import Merge, Tree
from tracking.papers.merging_tables import Clusters, Weights
from tracking.papers.representations import Floats

LANCE_WILLIAMS = {
    "lw1": (0.75, -0.5, 0),
    "lw2": (0.625, -0.25, 0),
    "lw4": (0.5, 0, -0.5),
    "lw8": (0.5, 0, 0.5),
}
"""α, β and γ, under the thesis's own option numbers."""
_kernels = Kernels("tracking.papers.kernels")


def discriminative(distances: Floats, scheme: str) -> Tree:
    """Thesis 4.2.3. Each step takes the merge whose summed Lance-Williams distance to all other
    clusters is greatest, and of equals the closest pair.
    """
    require_at_most(len(distances), MOST_FOR_SLOW_METHODS, f"the method {scheme}")
    merges = np.empty((len(distances) - 1, 4))
    _kernels.merge_all(Clusters.of(symmetric(distances)), Weights(*LANCE_WILLIAMS[scheme]), merges)
    return Tree.of(Merge(int(a), int(b), *values) for a, b, *values in merges.tolist())


def _splinter(table: Floats) -> tuple[NDArray[np.bool_], float]:
    """MacNaughton-Smith's splinter group, and its mean distance from the rest."""
    totals = table.sum(axis=1)
    splinter, to_splinter = np.arange(len(table)) == totals.argmax(), table[totals.argmax()].copy()
    while (rest := np.count_nonzero(~splinter)) > 1:
        pull = (totals - to_splinter) / (rest - 1) - to_splinter / (len(table) - rest)
        pull[splinter] = -np.inf
        if pull.max() <= 0:
            break
        splinter[pull.argmax()] = True
        to_splinter += table[pull.argmax()]
    return splinter, float(table[splinter][:, ~splinter].mean())


def divisive(distances: Floats) -> Tree:
    """Thesis 4.2.4, always splitting the cluster with most segments. Its splits, read backward."""
    require_at_most(len(distances), MOST_FOR_SLOW_METHODS, "the method divisive")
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
        return discriminative(distances, scheme)
    return (
        divisive(distances) if scheme == "divisive" else neighbours(distances, scheme, confidence)
    )
