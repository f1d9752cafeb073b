"""Forward-backward over a moving band of nodes, one node to a vector lane.

The forward pass works in logs, relative to each frame's best, so no score is ever out of range.
The backward pass needs no β and no output probabilities: with α̂ the prediction before a frame,

    γ_t(i) = Σ_j γ_{t+1}(j) · α_t(i) a_ij / α̂_{t+1}(j)

so it follows only nodes with occupancy, and whatever it drops bounds its own error.

Under a beam, the same forward pass first runs over the reversed links, to confirm the second.
"""

import math

import numpy as np

from gmm.backends.cpu.beams import AGREEMENT, AGREEMENT_A_FRAME, SAFE_DEPTH, UNPRUNED
from gmm.backends.cpu.scoring import ZERO, open_window, prefetch_state, score_mixture, score_state
from gmm.backends.cpu.workspace import (
    ALIGNED,
    OUT_OF_ENTRIES,
    TOO_DEEP,
    UNCONFIRMED,
    Memo,
    Nodes,
    Results,
    Scorer,
    Trellis,
)
from gmm.graphs import Links
from gmm.model import IMPOSSIBLE
from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import (
    Vector,
    bits,
    double,
    exp,
    highest_bit,
    item,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    log,
    log_add,
    lowest_bit,
    maximum,
    splat,
    store,
    where,
)
from gmm.runtime.types import LANES, Double1, Int1, Long1

NEVER = np.float32(IMPOSSIBLE)
POSSIBLE = IMPOSSIBLE / 2
NEGLIGIBLE = 1e-10  # occupancy
OCCUPIED = 1e-4
OUT_OF_ROOM = math.inf


@inline
def _extend(low: int, high: int, node: int, mask: Vector) -> tuple[int, int]:
    """Grow a range, met in ascending order, to hold the lanes that are set."""
    lanes = bits(mask)
    if lanes != 0:
        return min(low, node + lowest_bit(lanes)), node + highest_bit(lanes) + 1
    return low, high


@kernel
def _score_nodes(
    scorer: Scorer,
    nodes: Nodes,
    wanted: tuple[int, int],
    scored: tuple[int, int],
) -> tuple[int, int]:
    """Widen the window's range of scored nodes to hold those wanted."""
    densities, window = scorer.densities, scorer.window
    low, high = scored if scored[0] < scored[1] else (wanted[0], wanted[0])
    while high < wanted[1] or low > wanted[0]:
        node = high if high < wanted[1] else low - 1
        state = scorer.states[node]
        twin = nodes.scored_at[state]
        if low <= twin < high and scorer.states[twin] == state:
            for lane in range(LANES):
                nodes.scores[lane, node] = nodes.scores[lane, twin]
        else:
            prefetch_state(densities, scorer.states[node + 1])
            store(window.shares, 0, score_state(densities, window, state))
            for lane in range(LANES):
                nodes.scores[lane, node] = window.shares[0, lane]
            nodes.scored_at[state] = node
        low, high = min(low, node), max(high, node + 1)
    return low, high


@inline
def _predict(links: Links, nodes: Nodes, node: int) -> Vector:
    stride = links.arcs.shape[1]
    predicted = load(nodes.alpha, node) + load(links.arcs, links.back * stride + node)
    for k in range(len(links.arcs)):
        arcs = load(links.arcs, k * stride + node)
        if k != links.back and bits(arcs > POSSIBLE):
            predicted = log_add(predicted, load(nodes.alpha, node + links.back - k) + arcs)
    return maximum(predicted, NEVER)


@inline
def _remember(memo: Memo, nodes: Nodes, window: int, scored: tuple[int, int], at: int) -> int:
    """Returns where the next window's scores go."""
    low, high = scored
    if at + (high - low + LANES) * LANES > len(memo.scores):
        high = low
    memo.nodes[window, 0], memo.nodes[window, 1], memo.nodes[window, 2] = low, high, at
    for node in range(low, high, LANES):
        for lane in range(LANES):
            store(memo.scores, at, load(nodes.scores, lane * nodes.scores.shape[1] + node))
            at += LANES
    return at


@inline
def _recall(memo: Memo, nodes: Nodes, window: int) -> tuple[int, int]:
    low, high, at = memo.nodes[window, 0], memo.nodes[window, 1], memo.nodes[window, 2]
    for node in range(low, high, LANES):
        for lane in range(LANES):
            store(nodes.scores, lane * nodes.scores.shape[1] + node, load(memo.scores, at))
            at += LANES
    return low, high


@kernel
def _forward(
    scorer: Scorer,
    links: Links,
    nodes: Nodes,
    trellis: Trellis,
    memo: Memo,
    frames: tuple[int, int],
    span: tuple[int, int],
    beam: float,
    room: int,
    reverse: bool,
) -> float:
    """The log likelihood, NaN if no path survives, or OUT_OF_ROOM. t counts the frames taken."""
    count, ahead = frames[1] - frames[0], len(links.arcs) - 1 - links.back
    for node in range(span[0] - ahead, span[1] + links.back + LANES):
        nodes.alpha[node] = NEVER
    (low, high), scored, total, remembered = span, (0, 0), 0.0, 0
    trellis.starts[0] = 0
    for t in range(count):
        window, lane = divmod(count - 1 - t if reverse else t, LANES)
        if t == 0 or lane == (LANES - 1 if reverse else 0):
            open_window(scorer.window, scorer.by_coefficient, frames[0] + window * LANES, frames[1])
            scored = (0, 0) if reverse or beam == UNPRUNED else _recall(memo, nodes, window)
        first, end = max(low - links.back, span[0]), min(high + ahead, span[1])
        cells = trellis.starts[t] - first
        trellis.first[t] = first
        trellis.starts[t + 1] = trellis.starts[t] + (end - first + LANES - 1) // LANES * LANES
        if trellis.starts[t + 1] > room:
            return OUT_OF_ROOM

        low, high = end, first
        for node in range(first, end, LANES):
            predicted = _predict(links, nodes, node) if t else load(links.enter, node)
            predicted = where(count - t > load(links.remaining, node), predicted, NEVER)
            predicted = where(end - node > lane_numbers(), predicted, NEVER)
            store(trellis.predicted, cells + node, predicted)
            low, high = _extend(low, high, node, predicted > POSSIBLE)
        if low >= high:
            return math.nan
        if low < scored[0] or high > scored[1]:
            scored = _score_nodes(scorer, nodes, (low, high), scored)
        if reverse and lane == 0:
            remembered = _remember(memo, nodes, window, scored, remembered)

        scores, peaks = lane * nodes.scores.shape[1], splat(NEVER)
        for node in range(first, end, LANES):
            alpha = load(trellis.predicted, cells + node) + load(nodes.scores, scores + node)
            store(trellis.alpha, cells + node, alpha)
            peaks = maximum(alpha, peaks)
        peak = lane_max(peaks)
        if not peak > POSSIBLE:
            return math.nan
        total += peak
        low, high = end, first
        for node in range(first, end, LANES):
            alpha = load(trellis.alpha, cells + node) - peak
            live = alpha > -beam
            alpha = where(live, alpha, NEVER)
            store(trellis.alpha, cells + node, alpha)
            store(nodes.alpha, node, alpha)
            low, high = _extend(low, high, node, live)

    # Only nodes that can leave are still alive, so the last frame's occupancy follows directly.
    best, mass = IMPOSSIBLE, 0.0
    for node in range(low, high):
        best = max(best, nodes.alpha[node] + links.leave[node])
    for node in range(low, high):
        mass += math.exp(nodes.alpha[node] + links.leave[node] - best)
    for node in range(span[0] - links.back, span[1] + ahead + LANES):
        nodes.gamma[0, node] = nodes.gamma[1, node] = 0
    for node in range(low, high):
        share = math.exp(nodes.alpha[node] + links.leave[node] - best) / mass
        nodes.gamma[(count - 1) % 2, node] = share if share > NEGLIGIBLE else 0
    return total + best + math.log(mass)


@kernel
def _emit_window(
    scorer: Scorer,
    nodes: Nodes,
    results: Results,
    span: tuple[int, int],
    frame: int,
    entry: int,
    least: float,
) -> int:
    """Share the window's occupancy among components. Returns the next entry, or -1 if full."""
    densities, window = scorer.densities, scorer.window
    for node in range(span[0], span[1]):
        occupancy = load(nodes.occupancy, node * LANES)
        store(nodes.occupancy, node * LANES, splat(ZERO))
        if not bits(occupancy > least):
            continue
        for stream in range(densities.streams):
            mixture = scorer.states[node] * densities.streams + stream
            first, size = (
                densities.starts[mixture],
                densities.starts[mixture + 1] - densities.starts[mixture],
            )
            if entry < 0 or entry + size * LANES > len(results.weight):
                entry = -1
                break
            best, total = score_mixture(densities, window, scorer.states[node], stream)
            scale = occupancy / total
            if span[1] - span[0] == 1:  # for _one_node
                nodes.alpha[node] += lane_sum(where(occupancy > least, best + log(total), ZERO))
            for m in range(size):
                posterior = load(window.shares, m * LANES) * scale
                store(window.shares, m * LANES, posterior)
                lanes = bits(posterior > least)
                while lanes:
                    lane = lowest_bit(lanes)
                    lanes &= lanes - 1
                    at = np.uint64(entry)
                    results.frame[at], results.component[at] = frame + lane, first + m
                    results.weight[at] = item(window.shares, m * LANES + lane)
                    entry += 1
    return entry


@inline
def _step_back(
    links: Links,
    nodes: Nodes,
    trellis: Trellis,
    results: Results,
    t: int,
    node: int,
    alpha: Vector,
) -> Vector:
    stride, gamma = links.arcs.shape[1], splat(ZERO)
    later, cells = (t + 1) % 2 * stride, trellis.starts[t + 1] - trellis.first[t + 1]
    for k in range(len(links.arcs)):
        target = node + k - links.back
        path, onward = (
            alpha + load(links.arcs, k * stride + target),
            load(nodes.gamma, later + target),
        )
        used = where(path > POSSIBLE, onward, ZERO) > ZERO
        if bits(used):
            flow = where(used, onward * exp(path - load(trellis.predicted, cells + target)), ZERO)
            gamma += flow
            if results.arc_counts.size:
                at = k * stride + target
                store(results.arc_counts, at, load(results.arc_counts, at) + double(flow))
    return gamma


@kernel
def _backward(
    scorer: Scorer,
    links: Links,
    nodes: Nodes,
    trellis: Trellis,
    results: Results,
    frames: tuple[int, int],
    entry: int,
    least: float,
) -> tuple[int, float]:
    """Returns the next entry (-1 if full), and how far below a frame's best an occupied node lay."""
    count, ahead = frames[1] - frames[0], len(links.arcs) - 1 - links.back
    stride, depths = links.arcs.shape[1], splat(ZERO)
    low, high, touched = 0, stride, (stride, 0)
    written = 0, 0
    for t in range(count - 1, -1, -1):
        cells, row = trellis.starts[t] - trellis.first[t], t % 2 * stride
        first = max(low - ahead, trellis.first[t])
        end = min(high + links.back, trellis.starts[t + 1] - cells)
        low, high = end, first
        for node in range(first, end, LANES):
            alpha = where(end - node > lane_numbers(), load(trellis.alpha, cells + node), NEVER)
            if t == count - 1:
                gamma = load(nodes.gamma, row + node)
            else:
                gamma = _step_back(links, nodes, trellis, results, t, node, alpha)
            live = gamma > NEGLIGIBLE
            store(nodes.gamma, row + node, where(live, gamma, ZERO))
            low, high = _extend(low, high, node, live)
            depths = maximum(where(gamma > OCCUPIED, ZERO - alpha, ZERO), depths)
        for node in range(written[0], written[1], LANES):
            store(nodes.gamma, stride - row + node, splat(ZERO))
        written = first, end

        likeliest, most = low, ZERO
        for node in range(low, high):
            share = nodes.occupancy[node, t % LANES] = item(nodes.gamma, row + node)
            likeliest, most = (node if share > most else likeliest), max(share, most)
        results.path[t] = likeliest
        if results.arc_counts.size and (t == 0 or t == count - 1):
            for node in range(low, high):
                results.arc_counts[-2, node] += item(nodes.gamma, row + node) * (t == 0)
                results.arc_counts[-1, node] += item(nodes.gamma, row + node) * (t == count - 1)
        touched = min(touched[0], low), max(touched[1], high)
        if t % LANES == 0:
            open_window(scorer.window, scorer.by_coefficient, frames[0] + t, frames[1])
            entry = _emit_window(scorer, nodes, results, touched, frames[0] + t, entry, least)
            touched = stride, 0
    return entry, lane_max(depths)


@kernel
def _one_node(
    scorer: Scorer,
    links: Links,
    nodes: Nodes,
    results: Results,
    frames: tuple[int, int],
    node: int,
    entry: int,
    least: float,
) -> tuple[int, float]:
    """A lone mixture holds every frame, so it needs scoring only once. Returns entry and total."""
    loops = frames[1] - frames[0] - 1
    total = links.enter[node] + loops * links.arcs[links.back, node] + links.leave[node]
    if not total > POSSIBLE:
        return entry, math.nan
    for first in range(frames[0], frames[1], LANES):
        open_window(scorer.window, scorer.by_coefficient, first, frames[1])
        store(
            nodes.occupancy,
            node * LANES,
            where(frames[1] - first > lane_numbers(), splat(ZERO) + 1.0, ZERO),
        )
        nodes.alpha[node] = 0
        entry = _emit_window(scorer, nodes, results, (node, node + 1), first, entry, least)
        total += nodes.alpha[node]
    if results.arc_counts.size:
        results.arc_counts[links.back, node] = loops
        results.arc_counts[-2, node] = results.arc_counts[-1, node] = 1
    return entry, total


@inline
def _bounds(starts: Int1, at: int) -> tuple[int, int]:
    """Adding 0 widens to int64, so that every kernel is compiled for one type of index."""
    return starts[at] + 0, starts[at + 1] + 0


@kernel
def _search(
    scorer: Scorer,
    links: Links,
    reversed_links: Links,
    nodes: Nodes,
    trellis: Trellis,
    memo: Memo,
    frames: tuple[int, int],
    span: tuple[int, int],
    beam: float,
    room: int,
) -> tuple[float, float]:
    """The log likelihood, or NaN unless both searches agree on it; and the cells visited."""
    count = frames[1] - frames[0]
    other = total = 0.0
    for reverse in range(beam < UNPRUNED, -1, -1):
        way, other = reversed_links if reverse else links, total
        total = _forward(scorer, way, nodes, trellis, memo, frames, span, beam, room, reverse > 0)
        if total == OUT_OF_ROOM:
            return math.nan, math.inf
        if math.isnan(total):
            return math.nan, 0.0
    if beam < UNPRUNED and abs(total - other) > AGREEMENT + AGREEMENT_A_FRAME * count:
        total = math.nan
    return total, trellis.starts[count] * 1.0


@export
def align(
    scorer: Scorer,
    sharer: Scorer,
    shares_itself: int,
    links: Links,
    reversed_links: Links,
    nodes: Nodes,
    trellis: Trellis,
    memo: Memo,
    results: Results,
    frame_starts: Int1,
    node_starts: Int1,
    beams: Double1,
    rooms: Long1,
    limit: float,
    least: float,
    progress: Long1,
    end: int,
) -> int:
    """Align from utterance `progress[0]`, and stop there at the first that is not ALIGNED.

    One with a beam of 0 is passed over.
    """
    for u in range(progress[0], end):
        progress[0] = u
        frames, span = _bounds(frame_starts, u), _bounds(node_starts, u)
        entry, total, depth = _bounds(results.starts, u)[0], math.nan, 0.0
        results.log_likelihoods[u], results.starts[u + 1], results.effort[0] = total, entry, 0
        if not beams[u] or frames[1] == frames[0] or span[1] == span[0]:
            continue
        for k in range(len(results.arc_counts)):
            for node in range(span[0], span[1]):
                results.arc_counts[k, node] = 0
        if shares_itself and span[1] - span[0] == 1 and least < 1:
            entry, total = _one_node(scorer, links, nodes, results, frames, span[0], entry, least)
        else:
            total, results.effort[0] = _search(
                scorer,
                links,
                reversed_links,
                nodes,
                trellis,
                memo,
                frames,
                span,
                beams[u],
                rooms[u],
            )
            if not math.isnan(total):
                entry, depth = _backward(
                    sharer, links, nodes, trellis, results, frames, entry, least
                )
        if entry < 0:
            return OUT_OF_ENTRIES
        if math.isnan(total) or (beams[u] < UNPRUNED and depth > SAFE_DEPTH * beams[u]):
            return UNCONFIRMED
        results.log_likelihoods[u], results.starts[u + 1] = total, entry
        if depth > limit:
            return TOO_DEEP
    return ALIGNED
