"""What the Viterbi kernels work on.

A network's nodes are emitting states, each HMM's exit, and the junctions. A state draws on the
frame before; the others draw on the present frame, so they come after all that leads to them.
"""

from typing import NamedTuple

from gmm.runtime.types import Double1, Double2, Float1, Float2, Int1, Long1, Long2

EXIT, JUNCTION = -1, -2
"""In place of a node's state."""
NO_PATH, OUT_OF_ROOM = -1, -2


class Chains(NamedTuple):
    sources: Int1
    targets: Int1
    starts: Int1
    """[chain + 1] into `hmms`"""
    hmms: Int1
    scores: Double1

    def reversed(self) -> "Chains":
        """The same paths from their end, if each HMM too is laid out backwards."""
        starts = self.starts[-1] - self.starts
        tables = self.targets, self.sources, starts, self.hmms, self.scores
        return Chains._make(table[::-1].copy() for table in tables)


class Network(NamedTuple):
    state: Int1
    """[node]"""
    owner: Int1
    """[node] into `Chains.hmms`"""
    position: Int1
    """[node]: its row of the transition matrix"""
    lowest: Int1
    """[node]: the range of nodes that it leads to"""
    highest: Int1
    rank: Int1
    """[node + 1]: how many emitting nodes come before it"""
    by_kind: Int1
    """The emitting nodes in order, and then the others"""
    starts: Int1
    """[node + 1] into the arcs that arrive"""
    source: Int1
    """[arc]"""
    score: Float1
    junctions: Int1
    """[junction]: its node"""
    arrivals: Int1
    """[junction]: the last chain that ends there"""
    earlier: Int1
    """[chain]: the one before it that ends at the same junction"""
    ends: Int1
    """[chain]: its last node"""


class LaidOut(NamedTuple):
    net: Network
    nodes: int
    start: int


class Tokens(NamedTuple):
    values: Double2
    """[frame parity, node]"""
    emissions: Float2
    """[state, frame of the window]"""
    scored: Int1
    """[state]: the window that its emissions are for"""
    bests: Double1
    """[frame + 1]; as in the next two, the first entry is for the time before any frame"""
    first: Int1
    """The band's first node"""
    starts: Long1
    """Into the cells"""
    arc: Int1
    """[cell]: by which the best path came"""
    depth: Float1
    """[cell]: its score, relative to the previous frame's best"""


class Memo(NamedTuple):
    """The scores that one search found, as far as they fit, for the next."""

    spans: Long2
    """[window]: its first entry, and the one after its last"""
    states: Int1
    """[entry]"""
    emissions: Float2
    """[entry, frame of the window]"""


class Steps(NamedTuple):
    """The best path, backwards: each entry into a state, and each exit from an HMM."""

    node: Int1
    frame: Int1
    """How many frames have passed"""
    score: Double1
    """Up to that point"""
    occupied: Int1
    """[frame], forwards: the path's node"""
    summary: Double1
    """The path's score, and how far below a frame's best it ever lay"""
