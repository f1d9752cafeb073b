"""Joining clusters that hold one speaker under different conditions."""

import numpy as np

from mllr import Segments
from tracking.merit import Labels, number_clusters
from tracking.recipes import nearest_count
from tracking.schemes import neighbours
from tracking.supervectors import angles, supervectors

SAME_SPEAKER = 0.5
"""The least mean cosine between two groups of clusters that are taken for one speaker."""


def join_speakers(
    voices: Segments, labels: Labels, counts: range, threshold: float = SAME_SPEAKER
) -> Labels:
    """Compare clusters by the transforms of their loud speech alone.

    Pauses and quiet sounds say more about the channel than the voice. A cluster has far more speech
    than a segment, which makes up for the frames that are left out.
    """
    tree = neighbours(angles(supervectors(voices, voices.statistics.pool(labels))), "average")
    count = 1 + int(np.count_nonzero(tree.values > 1 - threshold))
    return number_clusters(tree.cut(min(nearest_count(count, counts), tree.segments))[labels])
