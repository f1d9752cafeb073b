"""Joining clusters that hold one speaker under different conditions."""

import numpy as np
from numpy.typing import NDArray

from tracking.evidence import Evidence
from tracking.merit import Labels, membership, number_clusters
from tracking.recipes import nearest_count
from tracking.schemes import neighbours
from tracking.supervectors import angles, supervectors

SAME_SPEAKER = 0.5
"""The least mean similarity between two groups of clusters that are taken for one speaker."""
COARSE_EXCESS = 1.5
"""A coarse model confuses voices, so it starts from this many times as many clusters."""

_USUAL_MISMATCH = 0.64
_FRAMES_PER_SAMPLE = 6.6  # neighbouring frames are far from independent


def _covariance_mismatches(evidence: Evidence, labels: Labels) -> NDArray[np.float64]:
    """[cluster, cluster]: ln|(S₁ + S₂)/2| - (ln|S₁| + ln|S₂|)/2, of the statics.

    What chance alone gives clusters of their sizes is taken off.
    """
    (frames, means, covariances), size = evidence.moments, evidence.order_sizes[0]
    shares = membership(labels) * frames / np.bincount(labels, frames)[:, None]
    gaps = means[:, :size] - (shares @ means[:, :size])[labels]
    pooled = np.tensordot(
        shares, covariances[:, :size, :size] + gaps[:, :, None] * gaps[:, None], 1
    )
    pooled += np.diag(1e-4 * pooled.mean(axis=0).diagonal() + 1e-30)
    own = np.linalg.slogdet(pooled)[1]
    joint = np.array([np.linalg.slogdet((row + pooled) / 2)[1] for row in pooled])
    chance = size * (size + 1) / 8 * _FRAMES_PER_SAMPLE / np.bincount(labels, frames)
    return np.maximum(joint - (own[:, None] + own) / 2 - chance[:, None] - chance, 0)


def join_speakers(
    evidence: Evidence, labels: Labels, counts: range, threshold: float = SAME_SPEAKER
) -> Labels:
    """Compare clusters by the transforms of their loud speech alone.

    Pauses and quiet sounds say more about the channel than the voice. Under a mixture trained on
    these very speakers an angle depends on who else is there, so their covariances scale it.
    """
    voices = evidence.voices
    distances = angles(supervectors(voices, voices.statistics.pool(labels)))
    if evidence.coarse:
        distances *= _covariance_mismatches(evidence, labels) / _USUAL_MISMATCH
    tree = neighbours(distances, "average")
    count = 1 + int(np.count_nonzero(tree.values > 1 - threshold))
    return number_clusters(tree.cut(min(nearest_count(count, counts), tree.segments))[labels])
