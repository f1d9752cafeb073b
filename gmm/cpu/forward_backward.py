"""Forward-backward over a moving band of nodes, one node to a vector lane.

The forward pass works in logs, relative to each frame's best, so no score is ever out of range.
The backward pass needs no β and no output probabilities: with α̂ the prediction before a frame,

    γ_t(i) = Σ_j γ_{t+1}(j) · α_t(i) a_ij / α̂_{t+1}(j)

so it follows only nodes with occupancy, and whatever it drops bounds its own error.
"""

import math

import numpy as np

from gmm.cpu.beams import SAFE_DEPTH, WIDEST_BEAM
from gmm.cpu.scoring import ZERO, open_window, prefetch_state, score_mixture, score_state
from gmm.cpu.workspace import Nodes, Results, Scorer, Trellis
from gmm.graphs import Graphs
from gmm.model import IMPOSSIBLE
from gmm.native.compiler import export, inline, kernel
from gmm.native.simd import (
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
    lowest_bit,
    maximum,
    splat,
    store,
    where,
)
from gmm.native.types import LANES, Double1, Int1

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
def _predict(graphs: Graphs, nodes: Nodes, node: int) -> Vector:
    stride = graphs.arcs.shape[1]
    best, total = splat(NEVER), splat(ZERO)
    for k in range(len(graphs.arcs)):
        best = maximum(
            load(nodes.alpha, node + graphs.back - k) + load(graphs.arcs, k * stride + node), best
        )
    for k in range(len(graphs.arcs)):
        arcs = load(graphs.arcs, k * stride + node)
        if bits(arcs > POSSIBLE):
            total += exp(load(nodes.alpha, node + graphs.back - k) + arcs - best)
    return best + log(maximum(total, 1.0))


@kernel
def _forward(
    scorer: Scorer,
    graphs: Graphs,
    nodes: Nodes,
    trellis: Trellis,
    frames: tuple[int, int],
    span: tuple[int, int],
    beam: float,
) -> float:
    """The log likelihood, NaN if no path survives, or OUT_OF_ROOM."""
    count, ahead = frames[1] - frames[0], len(graphs.arcs) - 1 - graphs.back
    for node in range(span[0] - ahead, span[1] + graphs.back + LANES):
        nodes.alpha[node] = NEVER
    (low, high), scored, total = span, (0, 0), 0.0
    trellis.starts[0] = 0
    for t in range(count):
        if t % LANES == 0:
            open_window(scorer.window, scorer.tracks, frames[0] + t, frames[1])
            scored = 0, 0
        first, end = max(low - graphs.back, span[0]), min(high + ahead, span[1])
        cells = trellis.starts[t] - first
        trellis.first[t] = first
        trellis.starts[t + 1] = trellis.starts[t] + (end - first + LANES - 1) // LANES * LANES
        if trellis.starts[t + 1] + len(graphs.arcs) + 2 * LANES > len(trellis.alpha):
            return OUT_OF_ROOM

        low, high = end, first
        for node in range(first, end, LANES):
            predicted = _predict(graphs, nodes, node) if t else load(graphs.enter, node)
            predicted = where(count - t > load(graphs.remaining, node), predicted, NEVER)
            predicted = where(end - node > lane_numbers(), predicted, NEVER)
            store(trellis.predicted, cells + node, predicted)
            low, high = _extend(low, high, node, predicted > POSSIBLE)
        if low >= high:
            return math.nan
        if low < scored[0] or high > scored[1]:
            scored = _score_nodes(scorer, nodes, (low, high), scored)

        scores, peaks = t % LANES * nodes.scores.shape[1], splat(NEVER)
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
        best = max(best, nodes.alpha[node] + graphs.leave[node])
    for node in range(low, high):
        mass += math.exp(nodes.alpha[node] + graphs.leave[node] - best)
    for node in range(span[0] - graphs.back, span[1] + ahead + LANES):
        nodes.gamma[0, node] = nodes.gamma[1, node] = 0
    for node in range(low, high):
        share = math.exp(nodes.alpha[node] + graphs.leave[node] - best) / mass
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
    graphs: Graphs,
    nodes: Nodes,
    trellis: Trellis,
    results: Results,
    t: int,
    node: int,
    alpha: Vector,
) -> Vector:
    stride, gamma = graphs.arcs.shape[1], splat(ZERO)
    later, cells = (t + 1) % 2 * stride, trellis.starts[t + 1] - trellis.first[t + 1]
    for k in range(len(graphs.arcs)):
        target = node + k - graphs.back
        path, onward = (
            alpha + load(graphs.arcs, k * stride + target),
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
    graphs: Graphs,
    nodes: Nodes,
    trellis: Trellis,
    results: Results,
    frames: tuple[int, int],
    entry: int,
    least: float,
) -> tuple[int, float]:
    """Returns the next entry (-1 if full), and how far below a frame's best an occupied node lay."""
    count, ahead = frames[1] - frames[0], len(graphs.arcs) - 1 - graphs.back
    stride, depths = graphs.arcs.shape[1], splat(ZERO)
    low, high, touched = 0, stride, (stride, 0)
    written = 0, 0
    for t in range(count - 1, -1, -1):
        cells, row = trellis.starts[t] - trellis.first[t], t % 2 * stride
        first = max(low - ahead, trellis.first[t])
        end = min(high + graphs.back, trellis.starts[t + 1] - cells)
        low, high = end, first
        for node in range(first, end, LANES):
            alpha = where(end - node > lane_numbers(), load(trellis.alpha, cells + node), NEVER)
            if t == count - 1:
                gamma = load(nodes.gamma, row + node)
            else:
                gamma = _step_back(graphs, nodes, trellis, results, t, node, alpha)
            live = gamma > NEGLIGIBLE
            store(nodes.gamma, row + node, where(live, gamma, ZERO))
            low, high = _extend(low, high, node, live)
            depths = maximum(where(gamma > OCCUPIED, ZERO - alpha, ZERO), depths)
        for node in range(written[0], written[1], LANES):
            store(nodes.gamma, stride - row + node, splat(ZERO))
        written = first, end

        for node in range(low, high):
            nodes.occupancy[node, t % LANES] = item(nodes.gamma, row + node)
        if results.arc_counts.size and (t == 0 or t == count - 1):
            for node in range(low, high):
                results.arc_counts[-2, node] += item(nodes.gamma, row + node) * (t == 0)
                results.arc_counts[-1, node] += item(nodes.gamma, row + node) * (t == count - 1)
        touched = min(touched[0], low), max(touched[1], high)
        if t % LANES == 0:
            open_window(scorer.window, scorer.tracks, frames[0] + t, frames[1])
            entry = _emit_window(scorer, nodes, results, touched, frames[0] + t, entry, least)
            touched = stride, 0
    return entry, lane_max(depths)


@kernel
def _one_node(
    scorer: Scorer,
    graphs: Graphs,
    nodes: Nodes,
    results: Results,
    frames: tuple[int, int],
    node: int,
    entry: int,
    least: float,
) -> tuple[int, float]:
    """A lone mixture holds every frame, so it needs scoring only once. Returns entry and total."""
    loops = frames[1] - frames[0] - 1
    total = graphs.enter[node] + loops * graphs.arcs[graphs.back, node] + graphs.leave[node]
    if not total > POSSIBLE:
        return entry, math.nan
    for first in range(frames[0], frames[1], LANES):
        open_window(scorer.window, scorer.tracks, first, frames[1])
        store(
            nodes.occupancy,
            node * LANES,
            where(frames[1] - first > lane_numbers(), splat(ZERO) + 1.0, ZERO),
        )
        nodes.alpha[node] = 0
        entry = _emit_window(scorer, nodes, results, (node, node + 1), first, entry, least)
        total += nodes.alpha[node]
    if results.arc_counts.size:
        results.arc_counts[graphs.back, node] = loops
        results.arc_counts[-2, node] = results.arc_counts[-1, node] = 1
    return entry, total


@inline
def _bounds(starts: Int1, at: int) -> tuple[int, int]:
    """Adding 0 widens to int64, so that every kernel is compiled for one type of index."""
    return starts[at] + 0, starts[at + 1] + 0


@export
def align(
    scorer: Scorer,
    sharer: Scorer,
    shares_itself: int,
    graphs: Graphs,
    nodes: Nodes,
    trellis: Trellis,
    results: Results,
    starts: Int1,
    beams: Double1,
    least: float,
    resume: int,
) -> int:
    """Align from utterance `resume`. Returns the first for which a buffer was too small, if any."""
    for u in range(resume, len(starts) - 1):
        frames = _bounds(starts, u)
        span = _bounds(graphs.starts, u)
        beam, entry, total = beams[u], _bounds(results.starts, u)[0], math.nan
        while frames[1] > frames[0] and beam > 0:
            if shares_itself and span[1] - span[0] == 1 and least < 1:
                entry, total = _one_node(
                    scorer, graphs, nodes, results, frames, span[0], entry, least
                )
                if entry < 0:
                    return u
                break
            for k in range(len(results.arc_counts)):
                for node in range(span[0], span[1]):
                    results.arc_counts[k, node] = 0
            total = _forward(scorer, graphs, nodes, trellis, frames, span, beam)
            if total == OUT_OF_ROOM:
                return u
            entry, depth = _bounds(results.starts, u)[0], math.inf
            if not math.isnan(total):
                entry, depth = _backward(
                    sharer, graphs, nodes, trellis, results, frames, entry, least
                )
            if entry < 0:
                return u
            if depth < SAFE_DEPTH * beam or beam == WIDEST_BEAM:
                break
            beam = min(2 * max(beam, depth), WIDEST_BEAM)
        results.log_likelihoods[u], results.starts[u + 1] = total, entry
    return len(starts) - 1
