"""The papers' ways to cluster, each as a representation, a distance and a scheme."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from tracking.dispersion import ADDITIVE_WEIGHT, choose_by_dispersion
from tracking.distances import Pairs
from tracking.merit import Labels, number_clusters
from tracking.pooling import k_means, merge_statistics
from tracking.representations import Floats, Points, Sources
from tracking.schemes import symmetric, tree_from_distances, ward
from tracking.trees import Tree, enforce_occupancy
from tracking.vocabulary import MATRIX_SCHEMES, MERGING_SCHEMES, METHODS, OTHER_DISTANCES

# Frames are far from independent, so BIC's own weight of 1 leaves nearly every segment alone.
_STOPPING_BIC_WEIGHT = 5.0


class Limits(NamedTuple):
    """What a clustering must be like. Enough speech in each cluster comes before their number."""

    fewest: int = 1
    most: int | None = None
    min_frames: float = 0.0

    @classmethod
    def exactly(cls, count: int) -> "Limits":
        return cls(count, count)

    def counts(self, segments: int) -> range:
        if not 1 <= self.fewest <= segments:
            raise HTKError(5020, f"cannot make {self.fewest} clusters from {segments} segments")
        if self.most is not None and self.most < self.fewest:
            raise HTKError(
                5020, f"there cannot be at least {self.fewest} clusters and at most {self.most}"
            )
        return range(self.fewest, min(self.most or segments, segments) + 1)


def nearest_count(count: int, counts: range) -> int:
    return min(max(count, counts[0]), counts[-1])


def fill_by_distance(
    labels: Labels, frames: NDArray[np.int64], least: float, distances: Floats
) -> Labels:
    """The minimum occupancy rule, where the nearest cluster is that at the least mean distance."""
    table = symmetric(distances)
    return enforce_occupancy(
        labels, frames, least, lambda own, others: others @ (table @ own) / others.sum(axis=1)
    )


class Recipe(NamedTuple):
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
        pairs = Pairs(references, tests, usual if self.weight is None else self.weight)
        return pairs.distances(self.distance_name, self.symmetrise)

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
        consecutive: NDArray[np.bool_] | None = None,
        choose_count: Callable[[Tree, range], int] | None = None,
        confidence: bool = False,
    ) -> tuple[Labels, Tree | None]:
        """The clusters, and the tree if the method has one.

        `consecutive` marks [segment, segment] neighbours in time, by default those in the list.
        `choose_count` serves the methods that have no rule of their own.
        """
        if self.method not in METHODS:
            raise HTKError(
                5020, f"there is no method {self.method}; choose from {', '.join(METHODS)}"
            )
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
            adjacent = np.eye(len(points), k=1, dtype=bool) if consecutive is None else consecutive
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
        if limits.min_frames:
            labels = fill_by_distance(
                labels, points.frames, limits.min_frames, self.measure(points)
            )
        return labels, tree
