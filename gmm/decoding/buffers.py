"""What the decoder's kernels work on.

A *token* is one 64-bit integer: a score in fixed point above, and the number of the path's last
record below. So `max` picks the better path together with its past, with no branch.
"""

from typing import NamedTuple

from gmm.runtime.types import LANES, Double1, Float1, Float2, Int1, Int2, Long1, Long2

RECORD_BITS = 24
UNIT = 1 << 14
"""One nat, in the fixed point of scores."""
DEAD = -(1 << 61)
"""The token of no path, and the score of a transition that does not exist."""
WORST = -30_000.0
"""No single step scores less, in nats, so that sums cannot overflow."""

NO_PATH, OUT_OF_ROOM, ENDLESS = -1, -2, -3

CHAIN = 3
"""An HMM of up to so many states, each leading only to itself and the next, takes a quick path.

Its states then take the last of so many positions.
"""


class Histories(NamedTuple):
    """An n-gram model. State 0 is the empty history, which lists every leaf."""

    starts: Int1
    """[state + 1] into the entries"""
    shorter: Int1
    """[state]: the one that it backs off to"""
    back_off: Float1
    leaf: Int1
    """[entry], ascending within a state"""
    score: Float1
    onward: Int1
    """[entry]: the state after it"""
    unigram: Float1
    """[scope]: its best score in state 0"""


ARC_COLUMN, ARC_SCORE, ARC_TARGET, ARC_SCOPE, ARC_POSITION, ARC_WIDTH = range(6)
NODE_ARCS, NODE_HMM, NODE_LEAF, NODE_BOUNDARY, NODE_WIDTH = range(5)


class Space(NamedTuple):
    """The graph and its HMMs, with scores scaled and in fixed point."""

    nodes: Int2
    """[node + 1, NODE_...]"""
    arcs: Int2
    """[arc, ARC_...]: each leads to a position in an HMM, or to a node that takes no time"""
    scopes: Int2
    states: Int1
    """[column]: the model's state. One more column, which scores 0, is for nodes that take no time."""
    hmms: Int2
    """[HMM, 1 + position]: its matrix, or ~matrix unless it is a chain; then its states' columns"""
    chains: Long2
    """[matrix, 2 × position]: the tokens' steps for staying, and for moving on"""
    transitions: Long2
    """[matrix, to × from]; the last `to` is the exit"""
    inner_edges: Int2
    """[row, 1 + EDGES_A_ROW]: a column, and some that follow it within an HMM"""
    outer_edges: Int2
    """Likewise, from the end of one HMM into the next"""
    anticipated: Float1
    """[node]: what the arcs that lead there have taken in advance from the next word's score"""
    language_scale: float


EDGES_A_ROW = 4
BLOCK = 6 * LANES
RING = BLOCK + LANES
"""Frames are scored a block at a time, with a few more to look ahead to."""


class Sounds(NamedTuple):
    """Fixed-point scores by [frame % RING, column], below the best state's for the frame."""

    now: Int2
    staying: Int2
    """With the outlook from there. Where nothing is pruned, this is `now` itself."""
    leaving: Int2
    """The best of `staying` among the columns that can follow this one's HMM"""
    peaks: Float1
    """[frame % RING]: the best state's score, in nats"""
    window: Float2
    """[column, frame of the window]"""
    onward: Int2
    """[1, column]; empty where nothing is pruned"""


class Limits(NamedTuple):
    beam: float
    word_share: float
    """Of the beam, for a path between two words."""
    most_active: int
    force: int
    """Whether the best path counts although it has not reached the end."""


NODE, HISTORY, AHEAD, HMM, KEY_WIDTH = range(5)


class Paths(NamedTuple):
    """A hash table of tokens by node and history."""

    keys: Int2
    """[slot, NODE...HMM]. AHEAD is the part of its score that is a bound on the word to come."""
    tokens: Long2
    """[slot, position]"""
    best: Long1
    """[slot]: its best token, with the outlook"""
    leaving: Long1
    """[slot]: the token that goes on from it"""
    outlook: Int1
    """[slot]: the most that this frame's sounds and later ones can add to that"""
    heads: Int1
    """[bucket]: its latest slot, or -1"""
    earlier: Int1
    """[slot]: the one before it in its bucket"""


PREVIOUS, LEAF, FRAME, MOVED, RECORD_WIDTH = range(5)


class Records(NamedTuple):
    """Where paths chose a word (LEAF), or ended one (FRAME), or both. Record 0 is the start."""

    fields: Int2
    scores: Double1


class Trellis(NamedTuple):
    """The best few words that end after each number of frames."""

    leaf: Int2
    """[frames + 1, slot]; -1 for none"""
    start: Int2
    gain: Float2
    """What the word added to its path's score"""
    best: Long1
    """[slot]: the tokens, for the present frame"""


ACTIVE, PASSING, RECORDS, ACTIVE_MASK, PASSING_MASK, BEST, VISITS, TALLY_WIDTH = range(8)
ASKED_HISTORY, ASKED_SCOPE, NEW_HISTORY, GAIN, NEW_AHEAD, ANSWER_WIDTH = range(6)


class Workspace(NamedTuple):
    active: Paths
    """In HMMs"""
    passing: Paths
    """Between HMMs, in the present frame"""
    records: Records
    tally: Long1
    """[ACTIVE...VISITS]"""
    sounds: Sounds
    candidates: Int2
    """[candidate, 2]: a passing slot, and an arc"""
    answers: Int2
    """[bucket, ASKED_HISTORY...NEW_AHEAD]: a cache of look-ahead scores"""
    bins: Int1


class Moment(NamedTuple):
    """What the kernels share while they take one frame."""

    frame: int
    row: int
    """Where its sounds begin"""
    shift: int
    """Added to every token, to keep the best near zero"""
    origin: float
    """The true score of a token of zero, before this frame"""
    floor: int
    """Of a token in an HMM, with its outlook"""
    word_floor: int
    """Of one at a node that takes no time"""
