"""The kernels that lay out a network and search it, over a moving band of nodes."""

from gmm.backends.cpu.scoring import open_window, score_state_apart
from gmm.backends.cpu.unrolling import POSSIBLE, emitting, transition
from gmm.backends.cpu.workspace import Window
from gmm.model import IMPOSSIBLE, Densities, Topology
from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import item, load, put, store
from gmm.runtime.types import LANES, Double1, Float2
from gmm.viterbi.buffers import (
    EXIT,
    JUNCTION,
    NO_PATH,
    OUT_OF_ROOM,
    Chains,
    Memo,
    Network,
    Steps,
    Tokens,
)


@inline
def _open_node(net: Network, node: int, state: int, owner: int, position: int) -> None:
    net.state[node], net.owner[node], net.position[node] = state, owner, position
    net.starts[node + 1], net.lowest[node], net.highest[node] = net.starts[node], node, node


@inline
def _add_arc(net: Network, node: int, source: int, score: float) -> None:
    if score > POSSIBLE:
        arc = net.starts[node + 1]
        net.source[arc], net.score[arc], net.starts[node + 1] = source, score, arc + 1


@export
def lay_out(topology: Topology, chains: Chains, net: Network, reverse: int) -> int:
    """Returns the number of nodes. Until all are placed, ~j stands for junction j's node."""
    for junction in range(len(net.arrivals)):
        net.arrivals[junction] = net.junctions[junction] = -1
    for chain in range(len(chains.sources)):
        net.earlier[chain] = net.arrivals[chains.targets[chain]]
        net.arrivals[chains.targets[chain]] = chain
    net.starts[0] = net.junctions[chains.sources[0]] = 0
    _open_node(net, 0, JUNCTION, 0, 0)
    node = 1
    for chain in range(len(chains.sources)):
        entry = -1 - chains.sources[chain]
        for owner in range(chains.starts[chain], chains.starts[chain + 1]):
            hmm = chains.hmms[owner]
            size, first = emitting(topology, hmm), node - 1
            for j in range(1, size + 2):
                own = size + 1 - j if reverse else j
                state = topology.states[topology.starts[hmm] + own - 1] if j <= size else EXIT
                _open_node(net, node, state, owner, j)
                for i in range(size + 1):
                    rows = (own, size + 1 - i) if reverse else (i, j)
                    _add_arc(net, node, first + i if i else entry, transition(topology, hmm, *rows))
                node += 1
            entry = node - 1
        net.ends[chain], target = entry, chains.targets[chain]
        if net.arrivals[target] == chain:
            _open_node(net, node, JUNCTION, 0, 0)
            arrival = chain
            while arrival >= 0:
                _add_arc(net, node, net.ends[arrival], chains.scores[arrival])
                arrival = net.earlier[arrival]
            net.junctions[target] = node
            node += 1
    for target in range(node):
        for arc in range(net.starts[target], net.starts[target + 1]):
            source = net.source[arc]
            source = net.source[arc] = net.junctions[-1 - source] if source < 0 else source
            if source < 0:  # nothing leads to that junction
                source, net.source[arc], net.score[arc] = target, target, IMPOSSIBLE
            net.lowest[source] = min(net.lowest[source], target)
            net.highest[source] = max(net.highest[source], target)
    return node


@export
def count_shortest(net: Network, nodes: int, start: int, frames: Double1) -> int:
    """Set `frames` to the fewest that a path takes to reach each node."""
    for node in range(nodes):
        frames[node] = 0 if node == start else -IMPOSSIBLE
    changed = True
    while changed:
        changed = False
        for node in range(nodes):
            for arc in range(net.starts[node], net.starts[node + 1]):
                taken = frames[net.source[arc]] + (net.state[node] >= 0)
                if taken < frames[node]:
                    frames[node], changed = taken, True
    return 0


@inline
def _recall(memo: Memo, tokens: Tokens, window: int) -> None:
    for entry in range(memo.spans[window, 0], memo.spans[window, 1]):
        state = memo.states[entry]
        tokens.scored[state] = window
        store(tokens.emissions, state * LANES, load(memo.emissions, entry * LANES))


@kernel
def _trace(net: Network, tokens: Tokens, steps: Steps, node: int, row: int, states: int) -> int:
    """Returns the number of steps. Entries into states are left out unless `states`."""
    count, steps.summary[1] = 0, 0.0
    while True:
        arc = tokens.arc[tokens.starts[row] + node - tokens.first[row]]
        if arc < 0:
            return count
        source, before = net.source[arc], row - (net.state[node] >= 0)
        depth = tokens.depth[tokens.starts[before] + source - tokens.first[before]]
        score = tokens.bests[max(before - 1, 0)] + depth
        steps.summary[1] = max(steps.summary[1], tokens.bests[before] - score)
        if net.state[node] >= 0:
            steps.occupied[before] = node
        if net.state[node] == EXIT or (states and net.state[node] >= 0 and source != node):
            steps.node[count], steps.frame[count] = node, before
            steps.score[count] = score + net.score[arc]
            count += 1
        node, row = source + 0, before


@export
def search(
    densities: Densities,
    window: Window,
    by_coefficient: Float2,
    net: Network,
    nodes: int,
    start: int,
    reverse: int,
    beam: float,
    states: int,
    tokens: Tokens,
    memo: Memo,
    steps: Steps,
) -> int:
    """Returns the number of steps, NO_PATH or OUT_OF_ROOM. Row t is the time after t frames.

    A `reverse` search takes the frames from the last, fills the memo, and finds only the score.
    """
    frames, values, stride = by_coefficient.shape[1], tokens.values, tokens.values.shape[1]
    for node in range(nodes):
        values[0, node] = values[1, node] = IMPOSSIBLE
        if net.state[node] >= 0:
            tokens.scored[net.state[node]] = -1
    low, high, stale, last_best, remembered = start, start, (0, 0), 0.0, 0
    tokens.starts[0] = 0
    for row in range(frames + 1):
        now, before = row % 2 * stride, (row + 1) % 2 * stride
        number, lane = divmod(frames - row if reverse else row - 1, LANES)
        if row == 1 or (row and lane == (LANES - 1 if reverse else 0)):
            open_window(window, by_coefficient, number * LANES, frames)
            if reverse:
                memo.spans[number, 0] = memo.spans[number, 1] = remembered
            else:
                _recall(memo, tokens, number)
        if tokens.starts[row] + nodes > len(tokens.arc):
            return OUT_OF_ROOM
        cells, tokens.first[row] = tokens.starts[row] - low, low
        floor, best, node = last_best - beam, IMPOSSIBLE, low
        next_low, next_high = nodes, -1
        while node <= high:
            state, value, chosen = item(net.state, node), IMPOSSIBLE, -1
            origin = before if state >= 0 else now
            for arc in range(item(net.starts, node), item(net.starts, node + 1)):
                candidate = item(values, origin + item(net.source, arc)) + item(net.score, arc)
                chosen, value = (arc if candidate > value else chosen), max(candidate, value)
            if not row and node == start:
                value = 0.0
            if state >= 0 and value > floor:
                if item(tokens.scored, state) != number:
                    put(tokens.scored, state, number)
                    score_state_apart(densities, window, state + 0, tokens.emissions, state * LANES)
                    if reverse and remembered < len(memo.states):
                        memo.states[remembered] = state
                        scores = load(tokens.emissions, state * LANES)
                        store(memo.emissions, remembered * LANES, scores)
                        remembered = memo.spans[number, 1] = remembered + 1
                value += item(tokens.emissions, state * LANES + lane)
            elif state >= 0:
                value = IMPOSSIBLE
            if value > POSSIBLE:
                best, next_low = max(best, value), min(next_low, item(net.lowest, node))
                next_high = max(next_high, item(net.highest, node))
                high = max(high, next_high)
            put(values, now + node, value)
            put(tokens.arc, cells + node, chosen)
            put(tokens.depth, cells + node, value - last_best)
            node += 1
        for node in range(stale[0], stale[1]):
            put(values, before + node, IMPOSSIBLE)
        if next_high < 0:
            return NO_PATH
        tokens.starts[row + 1], stale = cells + high + 1, (low, high + 1)
        tokens.bests[row] = last_best = best if row else 0.0
        low, high = next_low, next_high
    steps.summary[0] = values[frames % 2, nodes - 1]
    if not steps.summary[0] > POSSIBLE:
        return NO_PATH
    return 0 if reverse else _trace(net, tokens, steps, nodes - 1, frames, states)
