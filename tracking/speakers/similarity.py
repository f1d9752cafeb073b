"""How alike clusters' voices are, by evidence of the user's own."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from tracking.evidence.merit import Labels, membership
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import angles

Similarity = Callable[[Evidence, Labels], NDArray[np.float64]]
"""Gives a [cluster, cluster] table of at most 1, for the evidence and each segment's cluster."""


def array_similarity(name: str) -> Similarity:
    """The cosine between clusters' means of one of the evidence's arrays, weighted by frames."""

    def similarity(evidence: Evidence, labels: Labels) -> NDArray[np.float64]:
        if name not in evidence.arrays:
            raise HTKError(5020, f"the evidence has no array {name}")
        rows = evidence.arrays[name].reshape(len(evidence), -1)
        return 1 - angles(membership(labels) * evidence.main.frames @ rows)

    return similarity
