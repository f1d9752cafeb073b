"""From aligned segments to clusters and their transforms."""

from dataclasses import dataclass

import numpy as np

from htkio import AdaptationTransform, HTKError
from mllr import to_record
from mllr.passes import warn_of_identities
from tracking.merit import Labels, Merit, number_clusters
from tracking.search import climb, merge_greedily, reassign


@dataclass(frozen=True, eq=False)
class Tracking:
    labels: Labels
    transforms: dict[str, AdaptationTransform]
    """By cluster name, in the order of the labels' numbers."""
    history: list[float]
    """The figure of merit of the first clustering, and after each iteration."""

    @property
    def fom(self) -> float:
        return self.history[-1]

    @property
    def clusters(self) -> list[str]:
        """Each segment's cluster name."""
        names = list(self.transforms)
        return [names[label] for label in self.labels]


def track(merit: Merit, count: int) -> Tracking:
    """Merge segments greedily into `count` clusters, then reassign them until nothing moves."""
    if not 1 <= count <= len(merit):
        raise HTKError(5020, f"cannot make {count} clusters from {len(merit)} segments")
    labels = np.arange(len(merit))
    for merged, _, _ in merge_greedily(merit, labels, count):
        labels = merged
    labels, history = climb(merit, labels, reassign)
    labels, segments = number_clusters(labels), merit.segments
    names = [f"c{number:0{max(len(str(count)), 3)}}" for number in range(1, count + 1)]
    result = merit.estimate(segments.statistics.pool(labels))
    warn_of_identities(names, result.nodes)
    records = (
        to_record(result, at, segments.statistics.layout, segments.classes) for at in range(count)
    )
    return Tracking(labels, dict(zip(names, records, strict=True)), history)
