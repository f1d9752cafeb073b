"""How alike clusters' voices are, from any kind of evidence."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from tracking.evidence.merit import Labels, membership
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import angles, supervectors

Similarity = Callable[[Evidence, Labels], NDArray[np.float64]]
"""Gives a [cluster, cluster] table of at most 1, for the evidence and each segment's cluster."""

_USUAL_MISMATCH = 0.64
_FRAMES_PER_SAMPLE = 6.6  # neighbouring frames are far from independent


def _covariance_mismatches(evidence: Evidence, labels: Labels) -> NDArray[np.float64]:
    """[cluster, cluster]: ln|(S₁ + S₂)/2| - (ln|S₁| + ln|S₂|)/2, of the statics.

    What chance alone gives clusters of their sizes is taken off.
    """
    size = evidence.order_sizes[0]
    frames, _, covariances = evidence.moments.pool(labels)
    pooled = covariances[:, :size, :size]
    pooled += np.diag(1e-4 * pooled.mean(axis=0).diagonal() + 1e-30)
    own = np.linalg.slogdet(pooled)[1]
    joint = np.array([np.linalg.slogdet((row + pooled) / 2)[1] for row in pooled])
    chance = size * (size + 1) / 8 * _FRAMES_PER_SAMPLE / frames
    return np.maximum(joint - (own[:, None] + own) / 2 - chance[:, None] - chance, 0)


def voice_similarity(evidence: Evidence, labels: Labels) -> NDArray[np.float64]:
    """[cluster, cluster]: the cosine between the transforms of clusters' loud speech alone.

    Pauses and quiet sounds say more about the channel than the voice. Under a mixture trained on
    these very speakers an angle depends on who else is there, so their covariances scale it.
    """
    voices = evidence.voices
    distances = angles(supervectors(voices, voices.statistics.pool(labels)))
    if evidence.coarse:
        distances *= _covariance_mismatches(evidence, labels) / _USUAL_MISMATCH
    return 1 - distances


def array_similarity(name: str) -> Similarity:
    """The cosine between clusters' means of one of the evidence's arrays, weighted by frames."""

    def similarity(evidence: Evidence, labels: Labels) -> NDArray[np.float64]:
        if name not in evidence.arrays:
            raise HTKError(5020, f"the evidence has no array {name}")
        rows = evidence.arrays[name].reshape(len(evidence), -1)
        return 1 - angles(membership(labels) * evidence.main.frames @ rows)

    return similarity
