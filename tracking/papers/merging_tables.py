"""What the kernel of discriminative merging works in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.types import LANES, Double1, Double2, Int1


class Weights(NamedTuple):
    """Lance and Williams's."""

    alpha: float
    beta: float
    gamma: float


class Clusters(NamedTuple):
    """Those that remain come first. Rows have room for a whole vector to be read from anywhere."""

    distances: Double2
    gaps: Double2
    """[i, j] for i < j: Σ_k |d_ki - d_kj|, which would cost a factor of n to find afresh"""
    totals: Double1
    """[cluster]: its summed distance to the others"""
    leaders: Int1
    """[cluster]: one of its segments"""
    scores: Double1
    bests: Double1

    @classmethod
    def of(cls, symmetric: NDArray[np.floating]) -> "Clusters":
        distances, count = (
            np.pad(np.asarray(symmetric, np.float64), ((0, 0), (0, LANES))),
            len(symmetric),
        )
        totals = np.pad(distances.sum(axis=1), (0, LANES))
        leaders, spare = np.arange(count, dtype=np.int32), np.zeros((2, count + LANES))
        return cls(
            np.ascontiguousarray(distances), np.zeros(distances.shape), totals, leaders, *spare
        )
