"""From the evidence about some segments to clusters and their transforms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from htkio import AdaptationTransform, HTKError, Segment
from htkio.errors import warn
from htkio.reprs import brief
from mllr.estimation import warn_of_identities
from mllr.priors import PRIOR_FRAMES
from tracking.clustering.held_out import held_out_curve, held_out_gains
from tracking.clustering.limits import Limits
from tracking.clustering.merging import merge_by_merit
from tracking.clustering.search import Search
from tracking.clustering.trees import Tree, enforce_occupancy
from tracking.evidence.merit import Labels, cluster_names, membership, number_clusters
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import supervectors
from tracking.papers.representations import Sources
from tracking.speakers.joining import COARSE_EXCESS, SAME_SPEAKER, join_speakers
from tracking.speakers.similarity import Similarity, voice_similarity

if TYPE_CHECKING:  # it brings SciPy's clustering, which is slow to load
    from tracking.papers.recipes import Recipe

GOALS = "adaptation", "speakers"


@brief
@dataclass(frozen=True, eq=False)
class Tracking:
    """Clusters of segments, with their transforms."""

    labels: Labels
    """[segment]"""
    transforms: dict[str, AdaptationTransform]
    """By cluster name, in the order of the labels' numbers."""
    history: list[float]
    """The figure of merit of the first clustering, and after each iteration. It never falls."""
    gains: NDArray[np.float64]
    """[cluster]: the rise in Q on held-out frames, summed over them"""
    tree: Tree | None
    """The hierarchy that the first clustering was cut from."""

    @property
    def fom(self) -> float:
        """The clusters' figure of merit."""
        return self.history[-1]

    @property
    def clusters(self) -> list[str]:
        """Each segment's cluster name."""
        names = list(self.transforms)
        return [names[label] for label in self.labels]

    def labelled(self, segments: Sequence[Segment]) -> list[Segment]:
        """The evidence's segments, with their clusters as their speakers."""
        return [
            own._replace(speaker=name) for own, name in zip(segments, self.clusters, strict=True)
        ]


def _finish(
    evidence: Evidence,
    labels: Labels,
    history: list[float],
    tree: Tree | None,
    limits: Limits,
    prior_frames: float,
) -> Tracking:
    labels, segments, merit = number_clusters(labels), evidence.main, evidence.merit
    count = labels.max() + 1
    if count < limits.fewest:
        warn(
            f"only {count} clusters, not {limits.fewest}, are left once each has the least speech asked for"
        )
    names = cluster_names(count)
    records, nodes = [], []
    for sums in merit.sums(membership(labels)):
        result = segments.estimate(sums, prior_frames, merit.sweeps)
        records += segments.records(result)
        nodes.append(result.nodes)
    warn_of_identities(names, np.concatenate(nodes))
    return Tracking(
        labels,
        dict(zip(names, records, strict=True)),
        history,
        held_out_gains(merit, labels, prior_frames),
        tree,
    )


def track(
    evidence: Evidence,
    limits: Limits | int = Limits(),
    goal: str | None = None,
    *,
    recipe: "Recipe | None" = None,
    reassign: bool = True,
    prior_frames: float = PRIOR_FRAMES,
    same_speaker: float = SAME_SPEAKER,
    similarity: Similarity = voice_similarity,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Tracking:
    """Cluster the evidence's segments, and estimate a transform for each cluster.

    `limits` may be just the count. The goal is `adaptation` (the default), for the best transforms,
    or `speakers`, which joins clusters whose `similarity` is above `same_speaker`. A `recipe` of the
    papers replaces the goal. Unless `reassign`, the first clustering is kept. `prior_frames` draws
    the transforms toward the identity.
    """
    if goal and recipe:
        raise HTKError(5020, "give either a goal or one of the papers' methods")
    if (goal := goal or GOALS[0]) not in GOALS:
        raise HTKError(5020, f"the goal is {goal}, not {' or '.join(GOALS)}")
    limits = limits if isinstance(limits, Limits) else Limits.exactly(limits)
    merit, counts = evidence.merit, limits.counts(len(evidence))
    points = supervectors(
        evidence.by_kind.get(evidence.main.statistics.layout.kind, evidence.by_kind["CMLLR"]),
        prior_frames=PRIOR_FRAMES,
        bias=True,
    )
    min_frames = limits.min_speech / evidence.period
    search = Search(merit, points, min_frames)

    def best_count(tree: Tree, counts: range) -> int:
        if len(counts) == 1:
            return counts[0]
        return counts[int(held_out_curve(merit, tree, prior_frames)[np.array(counts) - 1].argmax())]

    def fill(labels: Labels) -> Labels:
        def loss(own: NDArray[np.bool_], others: NDArray[np.bool_]) -> NDArray[np.float64]:
            return merit.of_sets(others) - merit.of_sets(others | own)

        return enforce_occupancy(labels, evidence.main.frames, min_frames, loss)

    tree: Tree | None
    if recipe is not None:
        labels, tree = recipe.cluster(Sources.of(evidence), limits, best_count)
        steps = [search.reassign]
    elif goal == "adaptation":
        tree = merge_by_merit(merit, points, on_progress)
        labels = fill(tree.cut(best_count(tree, counts)))
        steps = [search.reassign, search.move, search.split_and_merge]
    else:
        tree = merge_by_merit(merit, points, on_progress)
        count = best_count(tree, range(counts[0], len(evidence) + 1))
        labels = tree.cut(
            min(int(count * COARSE_EXCESS), len(evidence)) if evidence.coarse else count
        )
        if reassign:
            free = Search(merit, points)
            labels, _ = free.climb(labels, free.reassign, free.move)
        labels = fill(join_speakers(similarity(evidence, labels), labels, counts, same_speaker))
        steps = []
    labels, history = search.climb(labels, *(steps if reassign else ()), on_step=on_progress)
    return _finish(evidence, labels, history, tree, limits, prior_frames)
