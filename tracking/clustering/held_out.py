"""What adaptation gains on frames that it has not seen, which unlike the FOM can fall."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import as_array_like, namespace, to_numpy
from mllr import Statistics
from mllr.statistics import coefficients
from tracking.clustering.trees import Tree
from tracking.evidence.merit import Labels, Merit, membership


def _gains(
    merit: Merit, whole: Statistics, second: Statistics, prior_frames: float
) -> NDArray[np.float64]:
    """[cluster]: each half's rise in Q under the transform estimated from the other half."""
    layout, total = whole.layout, np.zeros(len(whole))
    unadapted = coefficients(as_array_like(whole.values, layout.identity), layout)
    for start in range(0, len(whole), merit.batch):
        part = slice(start, start + merit.batch)
        halves = whole[part] - second[part], second[part]
        for seen, unseen in halves, halves[::-1]:
            transforms = merit.segments.estimate(seen, prior_frames, merit.sweeps).transforms
            total[part] += to_numpy(
                ((coefficients(transforms, layout) - unadapted) * unseen.values).sum((1, 2))
            )
    return total


def _halves(merit: Merit) -> tuple[Statistics, Statistics]:
    if merit.segments.second_halves is None:
        raise ValueError("held-out gains need the statistics that `tracking.observe` gathers")
    return merit.segments.statistics, merit.segments.second_halves


def held_out_gains(merit: Merit, labels: Labels, prior_frames: float) -> NDArray[np.float64]:
    """[cluster], summed over all its frames. Each segment is cut in two at its middle."""
    batches = zip(*(merit.sums(membership(labels), half) for half in _halves(merit)), strict=True)
    return np.concatenate([_gains(merit, whole, second, prior_frames) for whole, second in batches])


def _merged_sums(statistics: Statistics, tree: Tree, batch: int) -> Iterator[Statistics]:
    """The statistics of each merge's cluster, a batch at a time."""
    nodes = dict(enumerate(statistics.values))
    for start in range(0, len(tree.linkage), batch):
        made = []
        for node, (a, b) in enumerate(
            tree.children[start : start + batch].tolist(), tree.segments + start
        ):
            nodes[node] = nodes.pop(a) + nodes.pop(b)
            made.append(nodes[node])
        yield Statistics(namespace(made[0]).stack(made), statistics.layout)


def held_out_curve(merit: Merit, tree: Tree, prior_frames: float) -> NDArray[np.float64]:
    """[count - 1]: the total gain at each cut of the tree."""
    whole, second = _halves(merit)
    batches = zip(*(_merged_sums(half, tree, merit.batch) for half in (whole, second)), strict=True)
    gains = np.concatenate(
        [
            _gains(merit, whole, second, prior_frames),
            *(_gains(merit, a, b, prior_frames) for a, b in batches),
        ]
    )
    changes = gains[len(whole) :] - gains[tree.children].sum(axis=1)
    return (gains[: len(whole)].sum() + np.cumsum([0, *changes]))[::-1]
