"""A graph joined with its HMMs and its scales, in the form that the kernels search."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.decoding.buffers import (
    ARC_SCORE,
    ARC_TARGET,
    CHAIN,
    DEAD,
    EDGES_A_ROW,
    NODE_LEAF,
    RECORD_BITS,
    UNIT,
    WORST,
    Space,
)
from gmm.decoding.graphs import NONE, Graph
from gmm.model import IMPOSSIBLE, Topology
from gmm.runtime.arrays import starts_of


def _fixed(scores: NDArray[np.floating]) -> NDArray[np.int64]:
    return np.rint(np.clip(scores, WORST, -WORST) * UNIT).astype(np.int64)


def _as_steps(scores: NDArray[np.floating]) -> NDArray[np.int64]:
    steps = np.where(scores > IMPOSSIBLE / 2, _fixed(scores) << RECORD_BITS, DEAD)
    return np.ascontiguousarray(steps.reshape(len(steps), -1))


def _positioned(
    topology: Topology,
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.bool_]]:
    """Each matrix's [from, to] scores, its first position, and whether it is a chain.

    Positions come first, and the last row and column are the entry and the exit.
    """
    count = len(topology.log_transitions)
    sizes = np.zeros(count, int)
    sizes[topology.matrix] = np.diff(topology.starts)
    width, firsts = max(CHAIN, sizes.max()), np.maximum(CHAIN - sizes, 0)
    scores = np.full((count, width + 1, width + 1), IMPOSSIBLE, np.float32)
    for size in np.unique(sizes):
        own, first = np.flatnonzero(sizes == size), max(CHAIN - size, 0)
        positions = np.append(np.arange(first, first + size), width)
        scores[np.ix_(own, positions, positions)] = topology.log_transitions[
            np.ix_(own, np.roll(np.arange(size + 1), -1), np.arange(1, size + 2))
        ]
    in_chain = np.zeros((width, width + 1), bool)
    for position, onward in enumerate([*range(1, CHAIN), width]):
        in_chain[position, [position, onward]] = True
    strays = (scores[:, :-1] > IMPOSSIBLE / 2) & ~in_chain
    return scores, firsts, strays.sum((1, 2)) == 0


def _bits(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in set(numbers))


def _next_columns(
    starts: list[int], targets: list[int], columns: list[int], timeless: int
) -> list[int]:
    """[node]: a bit for each column that a path can enter next, through any nodes that take no time."""
    found, sources = [], defaultdict(list)
    for node, (first, end) in enumerate(pairwise(starts)):
        found.append(_bits(columns[first:end]) & ~(1 << timeless))
        if timeless in columns[first:end]:
            for target, column in zip(targets[first:end], columns[first:end], strict=True):
                if column == timeless:
                    sources[target].append(node)
    changed = set(sources)
    while changed:
        latest, changed = changed, set()
        for target in latest:
            for node in sources.get(target, ()):
                if (joined := found[node] | found[target]) != found[node]:
                    found[node] = joined
                    changed.add(node)
    return found


def _edge_rows(
    sources: NDArray[np.integer], targets: NDArray[np.integer], count: int
) -> NDArray[np.int32]:
    """One column's rows lie far apart, so that none has to wait for the one before."""
    sources, targets = np.divmod(np.unique(sources.astype(np.int64) * count + targets), count)
    firsts = np.searchsorted(sources, sources)
    turn, place = np.divmod(np.arange(len(sources)) - firsts, EDGES_A_ROW)
    keys, some, row = np.unique(turn * count + sources, return_index=True, return_inverse=True)
    rows = np.repeat(targets[some, None], 1 + EDGES_A_ROW, 1).astype(np.int32)
    rows[:, 0] = keys % count
    rows[row, 1 + place] = targets
    return rows


def _outer_edges(
    onward: list[int],
    hmm_of: NDArray[np.int64],
    columns: NDArray[np.intp],
    exits: NDArray[np.bool_],
) -> NDArray[np.int32]:
    count, by_hmm = int(columns.max(initial=0)) + 1, [0] * (len(columns) + 1)
    for hmm, bits in zip(hmm_of.tolist(), onward, strict=True):
        by_hmm[hmm] |= bits
    by_column = [0] * count
    for hmm, column in zip(np.nonzero(exits)[0].tolist(), columns[exits].tolist(), strict=True):
        by_column[column] |= by_hmm[hmm]
    packed = b"".join(bits.to_bytes(count // 8 + 1, "little") for bits in by_column)
    table = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(count, -1), 1, bitorder="little")
    sources, targets = np.nonzero(table)
    return _edge_rows(sources, targets, count)


class Unscaled(NamedTuple):
    """A space whose arcs have yet to get their scores."""

    space: Space
    acoustic: NDArray[np.float32]
    """[arc]"""
    language: NDArray[np.float32]

    def scaled(self, language_scale: float, leaf_scores: NDArray[np.floating]) -> Space:
        """`leaf_scores` is what choosing each pronunciation adds, apart from the language model."""
        arcs = self.space.arcs.copy()
        by_node = np.append(leaf_scores, 0)[self.space.nodes[:, NODE_LEAF]]
        arcs[:, ARC_SCORE] = _fixed(
            by_node[arcs[:, ARC_TARGET]] + self.acoustic + language_scale * self.language
        )
        return self.space._replace(arcs=arcs, language_scale=language_scale)


def build_space(graph: Graph, topology: Topology, anticipated: NDArray[np.floating]) -> Unscaled:
    """`anticipated` is a language score for each node, to be paid on arrival and repaid on leaving."""
    scores, firsts, is_chain = _positioned(topology)
    width, has_hmm = scores.shape[1] - 1, graph.hmm != NONE
    used, numbers = np.unique(graph.hmm[has_hmm], return_inverse=True)
    hmm_of = np.full(len(graph.hmm), NONE)
    hmm_of[has_hmm] = numbers
    matrix = topology.matrix[used]
    places = topology.starts[used, None] + np.maximum(np.arange(width) - firsts[matrix, None], 0)
    places = np.minimum(places, topology.starts[used + 1, None] - 1)  # spare positions repeat one
    states, columns = np.unique(topology.states[places], return_inverse=True)
    columns = columns.reshape(len(used), width)

    # An arc is repeated for each position at which its HMM can be entered. The last row is for none.
    entries = np.vstack([scores[matrix, -1, :-1], np.where(np.arange(width), IMPOSSIBLE, 0)])
    arc, position = np.nonzero((entries > IMPOSSIBLE / 2)[hmm_of[graph.target]])
    target = graph.target[arc]
    column = np.vstack([columns, np.full(width, len(states))])[hmm_of[target], position]
    starts = starts_of(np.bincount(arc, minlength=len(graph.target)))[graph.starts]
    nodes = [starts, *(np.append(own, 0) for own in (hmm_of, graph.leaf, graph.boundary))]
    advance = anticipated[target] - np.repeat(anticipated, np.diff(starts))

    is_possible = scores[matrix, :-1] > IMPOSSIBLE / 2
    hmm, before, after = np.nonzero(is_possible[..., :-1] & ~np.eye(width, dtype=bool))
    onward = _next_columns(starts.tolist(), target.tolist(), column.tolist(), len(states))
    sources = np.repeat(np.arange(CHAIN), 2)
    space = Space(
        np.stack(nodes, 1, dtype=np.int32),
        np.stack([column, 0 * arc, target, graph.scope[arc], position], 1, dtype=np.int32),
        graph.scopes,
        states.astype(np.int32),
        np.column_stack([np.where(is_chain[matrix], matrix, ~matrix), columns]).astype(np.int32),
        _as_steps(scores[:, sources, [*sources[1:], width]]),
        _as_steps(scores[:, :-1].swapaxes(1, 2)),
        _edge_rows(columns[hmm, before], columns[hmm, after], max(len(states), 1)),
        _outer_edges(onward, hmm_of, columns, is_possible[..., -1]),
        anticipated.astype(np.float32),
        1.0,
    )
    acoustic = graph.skip[arc] + entries[hmm_of[target], position]
    return Unscaled(
        space, acoustic.astype(np.float32), (graph.language[arc] + advance).astype(np.float32)
    )
