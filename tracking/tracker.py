"""From the evidence about some segments to clusters and their transforms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from htkio import AdaptationTransform, HTKError, Segment
from htkio.errors import warn
from htkio.reprs import brief
from mllr.estimation import warn_of_identities
from mllr.priors import PRIOR_FRAMES
from tracking.clustering.by_merit import ByMerit
from tracking.clustering.held_out import held_out_gains
from tracking.clustering.limits import Limits
from tracking.clustering.trees import Tree
from tracking.evidence.merit import Labels, cluster_names, membership, number_clusters
from tracking.evidence.records import Evidence
from tracking.speakers.cues import Voices
from tracking.speakers.joining import SAME_SPEAKER, join_voices
from tracking.speakers.known import Known, name_speakers
from tracking.speakers.similarity import Similarity
from tracking.speakers.traits import Traits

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
    names: Mapping[str, str] = field(default_factory=dict)
    """By cluster name: whose it is, for those of known people."""

    @property
    def fom(self) -> float:
        """The clusters' figure of merit."""
        return self.history[-1]

    @property
    def clusters(self) -> list[str]:
        """Each segment's cluster name."""
        names = list(self.transforms)
        return [names[label] for label in self.labels]

    @property
    def speakers(self) -> list[str]:
        """As `clusters`, but with known people's names."""
        return [self.names.get(name, name) for name in self.clusters]

    def labelled(self, segments: Sequence[Segment]) -> list[Segment]:
        """The evidence's segments, with their `speakers`."""
        return [
            own._replace(speaker=name) for own, name in zip(segments, self.speakers, strict=True)
        ]


def tracking_of(
    evidence: Evidence,
    labels: Labels,
    history: Sequence[float] = (),
    tree: Tree | None = None,
    names: Mapping[int, str] | None = None,
    prior_frames: float = PRIOR_FRAMES,
) -> Tracking:
    """The transforms and gains of some clusters. `names` are those of some of the labels."""
    people = dict(
        zip(number_clusters(labels).tolist(), map((names or {}).get, labels.tolist()), strict=True)
    )
    labels, segments, merit = number_clusters(labels), evidence.main, evidence.merit
    clusters = cluster_names(labels.max() + 1)
    records, nodes = [], []
    for sums in merit.sums(membership(labels)):
        result = segments.estimate(sums, prior_frames, merit.sweeps)
        records += segments.records(result)
        nodes.append(result.nodes)
    warn_of_identities(clusters, np.concatenate(nodes))
    return Tracking(
        labels,
        dict(zip(clusters, records, strict=True)),
        list(history) or [merit(labels)],
        held_out_gains(merit, labels, prior_frames),
        tree,
        {clusters[label]: name for label, name in people.items() if name},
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
    similarity: Similarity | None = None,
    known: Known | None = None,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Tracking:
    """Cluster the evidence's segments, and estimate a transform for each cluster.

    `limits` may be just the count. The goal is `adaptation` (the default), for the best transforms,
    or `speakers`, which joins clusters while the probability that they are one speaker's, or else
    their `similarity`, is above `same_speaker`. It is the default if some people are `known`, whose
    clusters get their names. A `recipe` of the papers replaces the goal. Unless `reassign`, the
    first clustering is kept. `prior_frames` draws the transforms toward the identity.
    """
    if goal and recipe:
        raise HTKError(5020, "give either a goal or one of the papers' methods")
    if known and (recipe or goal == "adaptation"):
        raise HTKError(5020, "only the goal speakers gives known people their names")
    if (goal := goal or GOALS[known is not None]) not in GOALS:
        raise HTKError(5020, f"the goal is {goal}, not {' or '.join(GOALS)}")
    limits = limits if isinstance(limits, Limits) else Limits.exactly(limits)
    tree: Tree | None
    history: list[float] = []
    if goal == "speakers" and not similarity:
        voices = Voices.of(Traits.of(evidence))
        labels, tree = join_voices(voices, limits, same_speaker, reassign=reassign)
    else:
        by_merit = ByMerit(evidence, limits, prior_frames, reassign, on_progress)
        if recipe is not None:
            labels, tree, history = by_merit.by_recipe(recipe)
        elif goal == "speakers" and similarity:
            labels, tree = by_merit.by_similarity(similarity, same_speaker)
        else:
            labels, tree, history = by_merit.for_adaptation()
    if (count := labels.max() + 1) < limits.fewest:
        warn(
            f"only {count} clusters, not {limits.fewest}, are left once each has the least speech asked for"
        )
    labels, names = name_speakers(Traits.of(evidence), labels, known, limits)
    return tracking_of(evidence, labels, history, tree, names, prior_frames)
