"""Transcriptions unrolled into chains of emitting states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import failures
from gmm.model import IMPOSSIBLE, Topology
from gmm.runtime.arrays import checked_indices, starts_of
from gmm.runtime.loader import Kernels
from gmm.runtime.types import LANES, Float1, Float2, Int1

kernels = Kernels("gmm.backends.cpu.kernels")


class Links(NamedTuple):
    """How paths move among nodes, in one direction of time.

    Entry, exit and tee transitions are folded into arcs between emitting nodes. Arcs span few
    nodes, so they are stored as diagonals, which both vector units and GPUs read as shifts.
    """

    back: int
    arcs: Float2
    """[k, node]: the log probability of coming from node - (k - back)"""
    enter: Float1
    """[node]: the log probability of starting here"""
    leave: Float1
    remaining: Float1
    """[node]: the fewest frames that must follow one spent here"""

    def reversed(self) -> "Links":
        """The same paths, from their last frame to their first."""
        ahead, size = len(self.arcs) - 1 - self.back, len(self.enter)
        arcs = np.full_like(self.arcs, IMPOSSIBLE)
        for k, departing in enumerate(self.arcs[::-1]):
            arcs[k, self.back : size - ahead] = departing[self.back + ahead - k : size - k]
        links = Links(ahead, arcs, self.leave, self.enter, np.empty_like(self.remaining))
        kernels.count_remaining(links)
        return links


class Graphs(NamedTuple):
    """The nodes of several utterances, end to end, between margins that no path enters."""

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
    tee_runs: Int1
    """[utterance]: the most tee models in a row. With too many, its nodes are not linked."""
    links: Links

    def shortest(self, utterance: int) -> float:
        """The fewest frames that the utterance's models can emit; 0 if they have no path."""
        nodes = slice(self.starts[utterance], self.starts[utterance + 1])
        entries = self.links.enter[nodes] > IMPOSSIBLE / 2
        fewest = float(self.links.remaining[nodes][entries].min(initial=-IMPOSSIBLE))
        return fewest + 1 if fewest < -IMPOSSIBLE / 2 else 0

    def obstacle(self, utterance: int, frames: int) -> str | None:
        """Why it can have no path of this length, if that shows without a search."""
        if self.label_starts[utterance] == self.label_starts[utterance + 1]:
            return failures.EMPTY
        if self.tee_runs[utterance] > failures.MOST_TEES:
            return failures.TOO_MANY_TEES
        if frames < (shortest := self.shortest(utterance)):
            return failures.too_short(frames, shortest)
        return None if shortest else failures.NO_PATH


def build_graphs(topology: Topology, transcriptions: Sequence[NDArray[np.integer]]) -> Graphs:
    """From each utterance's HMM numbers."""
    hmms = checked_indices(
        np.concatenate(transcriptions), len(topology.matrix), "the HMM list's models"
    )
    label_starts = starts_of([len(transcription) for transcription in transcriptions])
    first_nodes = starts_of(topology.starts[hmms + 1] - topology.starts[hmms])
    reach = np.zeros(2, np.int32)
    tee_runs = np.zeros(len(transcriptions), np.int32)
    kernels.measure_reach(topology, hmms, label_starts, reach, tee_runs)
    back, forward = reach.tolist()
    margin = back + forward + 2 * LANES
    size = int(first_nodes[-1]) + 2 * margin
    label, position, state = np.zeros((3, size), np.int32)
    arcs = np.full((back + forward + 1, size), IMPOSSIBLE, np.float32)
    enter, leave, remaining = np.full((3, size), IMPOSSIBLE, np.float32)
    links = Links(back, arcs, enter, leave, remaining)
    starts = first_nodes[label_starts] + margin
    graphs = Graphs(starts, label_starts, hmms, label, position, state, tee_runs, links)
    kernels.unroll(topology, graphs)
    kernels.count_remaining(links)
    return graphs
