"""Raising the figure of merit of a clustering. Every step is kept only if the exact figure rises."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import to_numpy
from mllr import auxiliary
from tracking.merit import Labels, Merit, membership, number_clusters

Step = Callable[[Merit, Labels], Iterator[Labels]]
"""Proposes clusterings with the same number of clusters, the most promising first."""

_LEAST_GAIN = 1e-5  # a frame; below this, the solver's own tolerance decides


def scores_under_clusters(merit: Merit, labels: Labels) -> NDArray[np.float64]:
    """[segment, cluster]: each segment's auxiliary function under each cluster's transform."""
    statistics = merit.segments.statistics
    return to_numpy(auxiliary(statistics, merit.estimate(statistics.pool(labels)).transforms))


def reassign(merit: Merit, labels: Labels) -> Iterator[Labels]:
    """Thesis 6.5: every segment goes to the cluster whose transform suits it best."""
    scores, everyone = scores_under_clusters(merit, labels), np.arange(len(labels))
    moved = scores.argmax(axis=1)
    gains = scores[everyone, moved] - scores[everyone, labels]
    while len(emptied := np.setdiff1d(labels, moved)):
        members = np.flatnonzero(labels == emptied[0])
        moved[members[gains[members].argmin()]] = emptied[0]
    yield moved


def climb(merit: Merit, labels: Labels, *steps: Step) -> tuple[Labels, list[float]]:
    """Take the first step that gains, until none does. Returns the figure after each, too."""
    history, least = [merit(labels)], _LEAST_GAIN * merit.segments.frames.mean()
    while True:
        proposals = (proposal for step in steps for proposal in step(merit, labels))
        better = next((p for p in proposals if merit(p) > history[-1] + least), None)
        if better is None:
            return labels, history
        labels = better
        history.append(merit(labels))


def merge_greedily(
    merit: Merit, labels: Labels, count: int = 1
) -> Iterator[tuple[Labels, float, float]]:
    """Keep joining the pair of clusters that loses least.

    Yields each new clustering, the loss, and the loss of the next best pair (or infinity).
    """
    members = membership(labels)
    values, losses = merit.of_sets(members), np.full((len(members),) * 2, np.inf)
    alive, (first, second) = np.ones(len(members), bool), np.triu_indices(len(members), 1)
    for _ in range(len(members) - count):
        joined = merit.of_sets(members[first] | members[second])
        losses[first, second] = values[first] + values[second] - joined
        a, b = divmod(int(losses.argmin()), len(losses))
        loss = float(losses[a, b])
        losses[a, b] = np.inf
        members[a] |= members[b]
        values[a] += values[b] - loss
        labels = np.where(members[b], a, labels)
        yield number_clusters(labels), loss, float(losses.min())
        alive[b], losses[b], losses[:, b] = False, np.inf, np.inf
        others = np.flatnonzero(alive & (np.arange(len(alive)) != a))
        first, second = np.minimum(others, a), np.maximum(others, a)
