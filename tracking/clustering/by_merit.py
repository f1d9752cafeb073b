"""The ways to cluster in which the figure of merit has a part."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mllr.priors import PRIOR_FRAMES
from tracking.clustering.held_out import held_out_curve
from tracking.clustering.limits import Limits
from tracking.clustering.merging import merge_by_merit
from tracking.clustering.search import Search
from tracking.clustering.trees import Tree, enforce_occupancy
from tracking.evidence.merit import Labels
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import supervectors
from tracking.papers.representations import Sources
from tracking.speakers.joining import join_speakers
from tracking.speakers.similarity import Similarity

if TYPE_CHECKING:  # it brings SciPy's clustering, which is slow to load
    from tracking.papers.recipes import Recipe


class ByMerit:
    """Each way gives labels and a tree; one that climbs also gives the figure of merit's history."""

    def __init__(
        self,
        evidence: Evidence,
        limits: Limits,
        prior_frames: float,
        reassign: bool,
        on_progress: Callable[[int], None],
    ) -> None:
        self.evidence, self.limits, self.prior_frames = evidence, limits, prior_frames
        self.reassign, self.on_progress = reassign, on_progress
        self.merit, self.counts = evidence.merit, limits.counts(len(evidence))
        own = evidence.by_kind.get(evidence.main.statistics.layout.kind, evidence.by_kind["CMLLR"])
        self.points = supervectors(own, prior_frames=PRIOR_FRAMES, bias=True)
        self.min_frames = limits.min_speech / evidence.period
        self.search = Search(self.merit, self.points, self.min_frames)

    def _best_count(self, tree: Tree, counts: range) -> int:
        if len(counts) == 1:
            return counts[0]
        gains = held_out_curve(self.merit, tree, self.prior_frames)
        return counts[int(gains[np.array(counts) - 1].argmax())]

    def _filled(self, labels: Labels) -> Labels:
        def loss(own: NDArray[np.bool_], others: NDArray[np.bool_]) -> NDArray[np.float64]:
            return self.merit.of_sets(others) - self.merit.of_sets(others | own)

        return enforce_occupancy(labels, self.evidence.main.frames, self.min_frames, loss)

    def _climb(self, labels: Labels, *steps: Any) -> tuple[Labels, list[float]]:
        return self.search.climb(
            labels, *(steps if self.reassign else ()), on_step=self.on_progress
        )

    def by_recipe(self, recipe: "Recipe") -> tuple[Labels, Tree | None, list[float]]:
        labels, tree = recipe.cluster(Sources.of(self.evidence), self.limits, self._best_count)
        labels, history = self._climb(labels, self.search.reassign)
        return labels, tree, history

    def for_adaptation(self) -> tuple[Labels, Tree, list[float]]:
        search, tree = self.search, merge_by_merit(self.merit, self.points, self.on_progress)
        labels = self._filled(tree.cut(self._best_count(tree, self.counts)))
        labels, history = self._climb(labels, search.reassign, search.move, search.split_and_merge)
        return labels, tree, history

    def by_similarity(self, similarity: Similarity, least: float) -> tuple[Labels, Tree]:
        """Clusters for adaptation are pure, and are then joined."""
        tree = merge_by_merit(self.merit, self.points, self.on_progress)
        labels = tree.cut(self._best_count(tree, range(self.counts[0], len(self.evidence) + 1)))
        if self.reassign:
            free = Search(self.merit, self.points)
            labels, _ = free.climb(labels, free.reassign, free.move)
        joined = join_speakers(similarity(self.evidence, labels), labels, self.counts, least)
        return self._filled(joined), tree
