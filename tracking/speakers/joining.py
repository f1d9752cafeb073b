"""Joining clusters that hold one speaker under different conditions."""

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from tracking.clustering.limits import nearest_count
from tracking.evidence.merit import Labels, number_clusters

SAME_SPEAKER = 0.5
"""The least mean similarity between two groups of clusters that are taken for one speaker."""
COARSE_EXCESS = 1.5
"""A coarse model confuses voices, so it starts from this many times as many clusters."""


def join_speakers(
    similarities: NDArray[np.floating],
    labels: Labels,
    counts: range,
    threshold: float = SAME_SPEAKER,
) -> Labels:
    """Join clusters by group average of their [cluster, cluster] similarities, down to a threshold."""
    from tracking.papers.schemes import neighbours  # SciPy's clustering is slow to load

    if similarities.shape != (labels.max() + 1,) * 2:
        raise HTKError(
            5020,
            f"there are {labels.max() + 1} clusters, but similarities of shape {similarities.shape}",
        )
    tree = neighbours(1 - similarities, "average")
    count = 1 + int(np.count_nonzero(tree.values > 1 - threshold))
    return number_clusters(tree.cut(min(nearest_count(count, counts), tree.segments))[labels])
