"""The kernels that lay out a network and search it, over a moving band of nodes."""

from gmm.backends.cpu.beams import AGREEMENT, UNPRUNED
from gmm.backends.cpu.scoring import open_window, score_state
from gmm.backends.cpu.unrolling import POSSIBLE, emitting, transition
from gmm.backends.cpu.workspace import Window
from gmm.model import IMPOSSIBLE, Densities, Topology
from gmm.runtime.compiler import export, inline, keep_apart, kernel
from gmm.runtime.simd import choose, item, load, put, store
from gmm.runtime.types import LANES, Double1, Double2, Float2
from gmm.viterbi.buffers import (
    EXIT,
    JUNCTION,
    NO_PATH,
    OUT_OF_ROOM,
    Chains,
    LaidOut,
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


@inline
def _close_node(net: Network, node: int) -> int:
    """Make up two arcs with any that no path can take. Returns the next node."""
    for arc in range(net.starts[node + 1], net.starts[node] + 2):
        net.source[arc], net.score[arc], net.starts[node + 1] = node, IMPOSSIBLE, arc + 1
    return node + 1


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
    node = _close_node(net, 0)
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
                node = _close_node(net, node)
            entry = node - 1
        net.ends[chain], target = entry, chains.targets[chain]
        if net.arrivals[target] == chain:
            _open_node(net, node, JUNCTION, 0, 0)
            arrival = chain
            while arrival >= 0:
                _add_arc(net, node, net.ends[arrival], chains.scores[arrival])
                arrival = net.earlier[arrival]
            net.junctions[target] = node
            node = _close_node(net, node)
    for target in range(node):
        for arc in range(net.starts[target], net.starts[target + 1]):
            source = net.source[arc]
            source = net.source[arc] = net.junctions[-1 - source] if source < 0 else source
            if source < 0:  # nothing leads to that junction
                source, net.source[arc], net.score[arc] = target, target, IMPOSSIBLE
            net.lowest[source] = min(net.lowest[source], target)
            net.highest[source] = max(net.highest[source], target)
    for own in range(1, node):  # so that a band's first and last live states give its whole reach
        if net.state[own] >= 0 and net.position[own] > 1:
            net.highest[own] = max(net.highest[own], net.highest[own - 1])
    for own in range(node - 2, 0, -1):
        if net.state[own] >= 0 and net.state[own + 1] >= 0:
            net.lowest[own] = min(net.lowest[own], net.lowest[own + 1])
    net.rank[0] = 0
    for own in range(node):
        net.rank[own + 1] = net.rank[own] + (net.state[own] >= 0)
    for own in range(node):
        place = net.rank[own] if net.state[own] >= 0 else net.rank[node] + own - net.rank[own]
        net.by_kind[place] = own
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
def _best_arrival(net: Network, values: Double2, node: int, origin: int) -> tuple[float, int]:
    """The score and the arc. Most nodes have just the two arcs that each is sure to have."""
    arc = item(net.starts, node) + 0
    first = item(values, origin + item(net.source, arc)) + item(net.score, arc)
    second = item(values, origin + item(net.source, arc + 1)) + item(net.score, arc + 1)
    value, chosen = choose(second > first, second, first), arc + (second > first)
    arc += 2
    while arc < item(net.starts, node + 1):
        other = item(values, origin + item(net.source, arc)) + item(net.score, arc)
        value, chosen = choose(other > value, other, value), choose(other > value, arc, chosen)
        arc += 1
    return value, chosen


@inline
def _reach(net: Network, node: int, value: float, reach: tuple[int, int]) -> tuple[int, int]:
    """If the node lives, widen the range of nodes that the band leads to."""
    low = choose(value > POSSIBLE, item(net.lowest, node) + 0, reach[0])
    high = choose(value > POSSIBLE, item(net.highest, node) + 0, reach[1])
    return min(low, reach[0]), max(high, reach[1])


@inline
def _record(tokens: Tokens, cell: int, arc: int, depth: float, reverse: bool) -> None:
    if not reverse:
        put(tokens.arc, cell, arc)
        put(tokens.depth, cell, depth)


@kernel
def _advance(
    net: Network,
    tokens: Tokens,
    span: tuple[int, int],
    rows: tuple[int, int, int],
    frame: tuple[int, int],
    floor: float,
    best: float,
    last_best: float,
    reverse: bool,
) -> tuple[int, float]:
    """Take a span of the states a frame on, until one must be scored. Returns it, and the best."""
    keep_apart()
    (before, now, cells), (window, lane) = rows, frame
    for at in range(span[0], span[1]):
        node = item(net.by_kind, at) + 0
        state = item(net.state, node) + 0
        value, chosen = _best_arrival(net, tokens.values, node, before)
        if item(tokens.scored, state) != window and value > floor:
            return at, best
        emission = item(tokens.emissions, state * LANES + lane)
        value = choose(value > floor, value + emission, IMPOSSIBLE)
        best = choose(value > best, value, best)
        put(tokens.values, now + node, value)
        _record(tokens, cells + node, chosen, value - last_best, reverse)
    return span[1], best


@kernel
def _score(
    densities: Densities,
    window: Window,
    tokens: Tokens,
    memo: Memo,
    state: int,
    number: int,
    remember: int,
) -> None:
    keep_apart()
    tokens.scored[state] = number
    store(tokens.emissions, state * LANES, score_state(densities, window, state))
    entry = memo.spans[number, 1]
    if remember and entry < len(memo.states):
        memo.states[entry], memo.spans[number, 1] = state, entry + 1
        store(memo.emissions, entry * LANES, load(tokens.emissions, state * LANES))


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


@inline
def _search(
    densities: Densities,
    window: Window,
    by_coefficient: Float2,
    laid_out: LaidOut,
    reverse: bool,
    beam: float,
    states: int,
    tokens: Tokens,
    memo: Memo,
    steps: Steps,
) -> int:
    """Returns the number of steps, NO_PATH or OUT_OF_ROOM. Row t is the time after t frames.

    A `reverse` search takes the frames from the last, fills the memo, and finds only the score.
    """
    net, nodes, start = laid_out
    frames, values, stride = by_coefficient.shape[1], tokens.values, tokens.values.shape[1]
    for node in range(nodes):
        values[0, node] = values[1, node] = IMPOSSIBLE
        if net.state[node] >= 0:
            tokens.scored[net.state[node]] = -1
    low, high, stale, last_best = start, start, (0, 0), 0.0
    tokens.starts[0] = 0
    for row in range(frames + 1):
        now, before = row % 2 * stride, (row + 1) % 2 * stride
        number, lane = divmod(frames - row if reverse else row - 1, LANES)
        if row == 1 or (row and lane == (LANES - 1 if reverse else 0)):
            open_window(window, by_coefficient, number * LANES, frames)
            if reverse:
                memo.spans[number, 0] = memo.spans[number, 1] = memo.spans[number + 1, 1]
            else:
                _recall(memo, tokens, number)
        if tokens.starts[row] + nodes > len(tokens.arc):
            return OUT_OF_ROOM
        cells, tokens.first[row] = tokens.starts[row] - low, low
        floor, best, reach = max(last_best - beam, POSSIBLE), IMPOSSIBLE, (nodes, -1)
        # States first, in a loop of their own, as none of them has to wait for another.
        at, end = net.rank[low] + 0, net.rank[high + 1] + 0 if row else 0
        while at < end:
            at, best = _advance(
                net,
                tokens,
                (at, end),
                (before, now, cells),
                (number, lane),
                floor,
                best,
                last_best,
                reverse,
            )
            if at < end:
                _score(
                    densities, window, tokens, memo, net.state[net.by_kind[at]] + 0, number, reverse
                )
        # Only the band's edges matter, and no state's arcs lead beyond its own HMM.
        first = net.rank[low] + 0
        while first < end and not values[row % 2, net.by_kind[first]] > POSSIBLE:
            first += 1
        while first < end and not values[row % 2, net.by_kind[end - 1]] > POSSIBLE:
            end -= 1
        if first < end:
            reach = net.lowest[net.by_kind[first]] + 0, net.highest[net.by_kind[end - 1]] + 0
        at = net.rank[nodes] + low - net.rank[low]
        while at < nodes and item(net.by_kind, at) <= max(high, reach[1]):
            node = item(net.by_kind, at) + 0
            value, chosen = _best_arrival(net, values, node, now)
            if not row and node == start:
                value, chosen = 0.0, -1
            put(values, now + node, value)
            _record(tokens, cells + node, chosen, value - last_best, reverse)
            reach = _reach(net, node, value, reach)
            at += 1
        next_low, next_high = reach
        high = max(high, next_high)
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


@export
def search(
    densities: Densities,
    window: Window,
    by_coefficient: Float2,
    forward: LaidOut,
    backward: LaidOut,
    beam: float,
    states: int,
    tokens: Tokens,
    memo: Memo,
    steps: Steps,
) -> int:
    """As `_search`, but under a beam it runs from both ends. If they disagree there is NO_PATH."""
    if beam < UNPRUNED:
        count = _search(
            densities, window, by_coefficient, backward, True, beam, states, tokens, memo, steps
        )
        if count < 0:
            return count
    other = steps.summary[0]
    count = _search(
        densities, window, by_coefficient, forward, False, beam, states, tokens, memo, steps
    )
    disagree = count >= 0 and beam < UNPRUNED and abs(steps.summary[0] - other) > AGREEMENT
    return NO_PATH if disagree else count
