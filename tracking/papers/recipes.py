"""The papers' ways to cluster, each as a representation, a distance and a scheme."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from htkio.corpus.segments import consecutive
from tracking.clustering.limits import (
    MOST_FOR_PAIRS,
    MOST_FOR_SLOW_METHODS,
    Limits,
    nearest_count,
    require_at_most,
)
from tracking.clustering.linkage import symmetric, ward
from tracking.clustering.trees import Tree, enforce_occupancy
from tracking.evidence.merit import Labels, number_clusters
from tracking.papers.dispersion import ADDITIVE_WEIGHT, choose_by_dispersion
from tracking.papers.distances import measure
from tracking.papers.names import MATRIX_SCHEMES, MERGING_SCHEMES, METHODS, OTHER_DISTANCES
from tracking.papers.pooling import k_means, merge_statistics
from tracking.papers.representations import Floats, Points, Sources
from tracking.papers.schemes import LANCE_WILLIAMS, tree_from_distances

# Frames are far from independent, so BIC's own weight of 1 leaves nearly every segment alone.
_STOPPING_BIC_WEIGHT = 5.0


def fill_by_distance(
    labels: Labels, frames: NDArray[np.int64], least: float, distances: Floats
) -> Labels:
    """The minimum occupancy rule, where the nearest cluster is that at the least mean distance."""
    table = symmetric(distances)
    return enforce_occupancy(
        labels, frames, least, lambda own, others: others @ (table @ own) / others.sum(axis=1)
    )


class Recipe(NamedTuple):
    """One of the papers' ways to cluster. `tracking.papers.names` lists the choices."""

    method: str = "furthest"
    representation: str = "covariance"
    distance: str | None = None
    """By default the method's own: `gish` for jin, `bic` for bic, d1 for Gaussians, else d21."""
    coefficients: str = "s"
    symmetrise: str = "none"
    criterion: str = "product"
    weight: float | None = None
    """The penalty's weight: C in Jin's additive criteria, or λ in ΔBIC."""

    @property
    def distance_name(self) -> str:
        usual = "d21" if self.representation.startswith(("data-", "model-")) else "d1"
        return self.distance or {"jin": "gish", "bic": "bic"}.get(self.method, usual)

    @property
    def needs_transforms(self) -> bool:
        return self.representation not in ("covariance", "correlation")

    @property
    def needs_frames(self) -> bool:
        """Whether the result depends on how long the segments are."""
        return (
            self.method in ("concatenation", "centroid", "k-means", "jin", "bic")
            or self.distance_name in OTHER_DISTANCES
            or self.symmetrise not in ("none", "plain")
        )

    def measure(self, references: Points, tests: Points | None = None) -> Floats:
        usual = _STOPPING_BIC_WEIGHT if self.method == "bic" else 1.0
        weight = usual if self.weight is None else self.weight
        return measure(references, tests, self.distance_name, self.symmetrise, weight)

    def distances(self, sources: Sources) -> Floats:
        """[reference, test] between all the segments."""
        return self.measure(sources.points(self.representation, self.coefficients))

    def _tree(self, points: Points, confidence: bool) -> Tree:
        if self.method in MATRIX_SCHEMES:
            return tree_from_distances(self.measure(points), self.method, confidence)
        if self.method.startswith("ward"):
            return ward(
                points.vectors if self.method == "ward-means" else points.matrices, confidence
            )
        return merge_statistics(
            points, self.measure, self.method if self.method in MERGING_SCHEMES else "concatenation"
        )

    def cluster(
        self,
        sources: Sources,
        limits: Limits,
        choose_count: Callable[[Tree, range], int] | None = None,
        confidence: bool = False,
    ) -> tuple[Labels, Tree | None]:
        """The clusters, and the tree if the method has one.

        `choose_count` serves the methods that have no rule of their own.
        """
        if self.method not in METHODS:
            raise HTKError(
                5020, f"there is no method {self.method}; choose from {', '.join(METHODS)}"
            )
        is_slow = self.method in (*LANCE_WILLIAMS, *MERGING_SCHEMES, "divisive", "bic")
        most = MOST_FOR_SLOW_METHODS if is_slow else MOST_FOR_PAIRS
        require_at_most(len(sources.segments), most, f"the method {self.method}")
        points = sources.points(self.representation, self.coefficients)
        counts, tree = limits.counts(len(points)), None
        if (
            len(counts) > 1
            and self.method not in ("jin", "bic")
            and (choose_count is None or self.method == "k-means")
        ):
            raise HTKError(5020, f"the method {self.method} needs the number of clusters")
        if self.method == "k-means":
            labels = number_clusters(k_means(points, self.measure, counts[0]))
        elif self.method == "jin":
            if not points.is_square:
                raise HTKError(5020, "the method jin needs a covariance and a mean")
            adjacent = consecutive(sources.segments)
            weight = ADDITIVE_WEIGHT if self.weight is None else self.weight
            tree, count = choose_by_dispersion(
                points,
                self.measure(points),
                adjacent | adjacent.T,
                counts,
                self.criterion,
                weight,
                confidence,
            )
            labels = tree.cut(count)
        else:
            tree, count = self._tree(points, confidence), counts[0]
            if self.method == "bic":
                count = nearest_count(
                    len(points) - int(np.append(tree.values > 0, True).argmax()), counts
                )
            elif len(counts) > 1 and choose_count is not None:
                count = choose_count(tree, counts)
            labels = tree.cut(count)
        if limits.min_speech:
            labels = fill_by_distance(
                labels, points.frames, limits.min_speech / sources.period, self.measure(points)
            )
        return labels, tree


def cluster_distances(
    distances: Floats, count: int, method: str = Recipe().method, confidence: bool = False
) -> tuple[Labels, Tree]:
    """By one of the methods that need only [segment, segment] distances."""
    if method not in MATRIX_SCHEMES:
        raise HTKError(5020, f"distances alone serve only {', '.join(MATRIX_SCHEMES)}")
    [count] = Limits.exactly(count).counts(len(distances))
    tree = tree_from_distances(distances, method, confidence)
    return tree.cut(count), tree
