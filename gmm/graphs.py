"""Transcriptions unrolled into chains of emitting states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import starts_of
from gmm.model import IMPOSSIBLE, Topology
from gmm.native import Kernels
from gmm.native.types import LANES, Float1, Float2, Int1

kernels = Kernels("gmm.cpu.kernels")


class Graphs(NamedTuple):
    """The nodes of several utterances, end to end, between margins that no path enters.

    Entry, exit and tee transitions are folded into arcs between emitting nodes. Arcs span few
    nodes, so they are stored as diagonals, which both vector units and GPUs read as shifts.
    """

    starts: Int1
    """[utterance + 1] into the nodes"""
    label_starts: Int1
    """[utterance + 1] into `hmms`"""
    hmms: Int1
    """[label]: every utterance's HMMs, end to end"""
    label: Int1
    """[node] into `hmms`"""
    position: Int1
    """[node]: its state's row of the transition matrix"""
    state: Int1
    """[node]"""
    back: int
    arcs: Float2
    """[k, node]: the log probability of coming from node - (k - back)"""
    enter: Float1
    """[node]: the log probability of starting here"""
    leave: Float1
    remaining: Float1
    """[node]: the fewest frames that must follow one spent here"""

    def shortest(self, utterance: int) -> float:
        """The fewest frames that the utterance's models can emit; huge if they have no path."""
        nodes = slice(self.starts[utterance], self.starts[utterance + 1])
        entries = self.enter[nodes] > IMPOSSIBLE / 2
        return float(self.remaining[nodes][entries].min(initial=-IMPOSSIBLE)) + 1


def build_graphs(topology: Topology, transcriptions: Sequence[NDArray[np.int32]]) -> Graphs:
    """From each utterance's HMM numbers."""
    hmms = np.concatenate(transcriptions, dtype=np.int32)
    label_starts = starts_of([len(transcription) for transcription in transcriptions])
    first_nodes = starts_of(topology.starts[hmms + 1] - topology.starts[hmms])
    reach = np.zeros(2, np.int32)
    kernels.measure_reach(topology, hmms, label_starts, reach)
    back, forward = reach.tolist()
    margin = back + forward + 2 * LANES
    size = int(first_nodes[-1]) + 2 * margin
    label, position, state = np.zeros((3, size), np.int32)
    arcs = np.full((back + forward + 1, size), IMPOSSIBLE, np.float32)
    enter, leave = np.full((2, size), IMPOSSIBLE, np.float32)
    starts = first_nodes[label_starts] + margin
    graphs = Graphs(
        starts, label_starts, hmms, label, position, state, back, arcs, enter, leave, -leave
    )
    kernels.unroll(topology, graphs)
    return graphs
