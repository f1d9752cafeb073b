"""The buffers that the CPU kernels work in. A window is LANES consecutive frames."""

from typing import NamedTuple

import numpy as np

from gmm.model import Densities
from gmm.runtime.types import LANES, Double1, Double2, Float1, Float2, Int1, Long1, Long2, aligned


class Window(NamedTuple):
    """What scoring keeps about the current window."""

    features: Float2
    """[column, frame]"""
    distances: Float2
    """[stream × component, frame]: squared Mahalanobis distances, for the codebook below"""
    codebook: Int1
    """[stream]"""
    shares: Float2
    """[component, frame]: likelihoods in the last mixture scored, relative to the best"""

    @classmethod
    def create(cls, densities: Densities, columns: int) -> "Window":
        most = int(np.diff(densities.starts).max())
        return cls(
            aligned(columns + densities.whitening.shape[1], LANES),
            aligned(densities.streams * most, LANES),
            np.empty(densities.streams, np.int32),
            aligned(most, LANES),
        )


class Scorer(NamedTuple):
    densities: Densities
    window: Window
    states: Int1
    """[node]"""
    by_coefficient: Float2
    """[column, frame]"""


class Nodes(NamedTuple):
    """Values for every node of the batch's graphs."""

    scores: Float2
    """[frame of the window, node]"""
    scored_at: Int1
    """[state]: the node for which it was last scored"""
    lowest: Int1
    """[node]: the first node that it, or any after it, leads to"""
    highest: Int1
    """[node]: the one after the last that it, or any before it, leads to"""
    alpha: Float2
    """[frame parity, node]"""
    gamma: Float2
    """[frame parity, node]"""
    occupancy: Float2
    """[node, frame of the window]"""

    @classmethod
    def create(cls, nodes: int, states: int) -> "Nodes":
        scores, gamma = np.zeros((LANES, nodes), np.float32), np.zeros((2, nodes), np.float32)
        lowest, highest = np.empty((2, nodes), np.int32)
        alpha, scored_at = np.empty((2, nodes), np.float32), np.zeros(states, np.int32)
        return cls(scores, scored_at, lowest, highest, alpha, gamma, aligned(nodes, LANES))


class Trellis(NamedTuple):
    """The forward pass of one utterance: a band of nodes for each frame."""

    first: Int1
    """[frame]: the band's first node"""
    starts: Long1
    """[frame + 1] into the cells"""
    predicted: Float1
    """[cell]: ln α before the frame is observed, relative to the previous frame's best"""
    alpha: Float1
    """[cell]: ln α, likewise"""
    peaks: Float1
    """[frame]: its best `alpha`"""


class Memo(NamedTuple):
    """The scores that searches of an utterance have found, as far as they fit, for the next."""

    nodes: Long2
    """[window]: the first node, the one after the last, and where their scores begin"""
    scores: Float1
    """For each window in turn, [vector of nodes, frame, node]"""
    used: Long1
    """One number: how many of `scores`"""


class Results(NamedTuple):
    log_likelihoods: Double1
    starts: Int1
    frame: Int1
    component: Int1
    weight: Float1
    arc_counts: Double2
    path: Int1
    """[frame] of the last utterance: its likeliest node"""


ALIGNED, TOO_DEEP, TOO_WIDE, NO_PATH, OUT_OF_ENTRIES = range(5)
"""How the kernel fared with an utterance."""
