"""Jin, Kubala and Schwartz's choice of a clustering by its penalised dispersion."""

import numpy as np
from numpy.typing import NDArray

from tracking.clustering.linkage import neighbours
from tracking.clustering.trees import Tree
from tracking.papers.representations import Floats, Points

CONSECUTIVE_FACTORS = 1.0, 0.9, 0.8, 0.7, 0.6, 0.5
ADDITIVE_WEIGHT = 0.05


def log_dispersions(points: Points, tree: Tree) -> Floats:
    """[count - 1]: ln det W, where W sums each cluster's covariance times its frames."""
    frames, means = points.frames.tolist(), list(points.vectors)
    scatter = np.tensordot(points.frames, points.matrices, 1)
    values = [np.linalg.slogdet(scatter)[1]]
    for a, b in tree.children:
        total, gap = frames[a] + frames[b], means[a] - means[b]
        scatter += frames[a] * frames[b] / total * np.outer(gap, gap)
        values.append(np.linalg.slogdet(scatter)[1])
        frames.append(total)
        means.append(means[b] + gap * frames[a] / total)
    return np.array(values[::-1])


def penalised(log_dispersion: Floats, criterion: str, weight: float) -> Floats:
    """det W·√K, det W + C·√K or det W + C·ln K, with det W relative to one cluster's."""
    relative, counts = (
        np.exp(log_dispersion - log_dispersion[0]),
        np.arange(1, len(log_dispersion) + 1),
    )
    if criterion == "product":
        return relative * np.sqrt(counts)
    return relative + weight * {"root": np.sqrt, "log": np.log}[criterion](counts)


def choose_by_dispersion(
    points: Points,
    distances: Floats,
    consecutive: NDArray[np.bool_],
    counts: range,
    criterion: str = "product",
    weight: float = ADDITIVE_WEIGHT,
    confidence: bool = False,
) -> tuple[Tree, int]:
    """The furthest-neighbour tree and the count, over all factors for [segment, segment] neighbours."""
    candidates = []
    for factor in CONSECUTIVE_FACTORS:
        tree = neighbours(
            np.where(consecutive, factor * distances, distances), "furthest", confidence
        )
        scores = penalised(log_dispersions(points, tree), criterion, weight)[np.array(counts) - 1]
        candidates.append((scores.min(), tree, counts[int(scores.argmin())]))
    return min(candidates, key=lambda candidate: candidate[0])[1:]
