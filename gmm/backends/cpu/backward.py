"""The backward pass, and sharing its occupancies among Gaussians.

It needs no β and no output probabilities: with α̂ the prediction before a frame,

    γ_t(i) = Σ_j γ_{t+1}(j) · α_t(i) a_ij / α̂_{t+1}(j)

so it follows only nodes with occupancy, and whatever it drops bounds its own error.
"""

import math

import numpy as np

from gmm.backends.cpu.bands import NEGLIGIBLE, NEVER, Range, extend
from gmm.backends.cpu.scoring import ZERO, open_window, score_mixture
from gmm.backends.cpu.unrolling import POSSIBLE
from gmm.backends.cpu.workspace import Nodes, Results, Scorer, Trellis
from gmm.graphs import Links
from gmm.runtime.compiler import inline, keep_apart, kernel
from gmm.runtime.simd import (
    Vector,
    bits,
    double,
    exp,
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
from gmm.runtime.types import LANES

OCCUPIED = 1e-4


@kernel
def _emit_window(
    scorer: Scorer,
    nodes: Nodes,
    results: Results,
    span: Range,
    frame: int,
    entry: int,
    least: float,
) -> int:
    """Share the window's occupancy among components. Returns the next entry, or -1 if full."""
    keep_apart()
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
            if span[1] - span[0] == 1:  # for one_node
                nodes.alpha[0, node] += lane_sum(where(occupancy > least, best + log(total), ZERO))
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
def backward(
    scorer: Scorer,
    links: Links,
    nodes: Nodes,
    trellis: Trellis,
    results: Results,
    frames: Range,
    entry: int,
    least: float,
    safe_depth: float,
) -> tuple[int, float]:
    """Returns the next entry (-1 if full), and how far below a frame's best an occupied node lay.

    Once that passes the safe depth the result will be refused, so no more entries are made.
    """
    keep_apart()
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
            alpha = load(trellis.alpha, cells + node) - item(trellis.peaks, t)
            alpha = where(end - node > lane_numbers(), alpha, NEVER)
            if t == count - 1:
                gamma = load(nodes.gamma, row + node)
            else:
                gamma = _step_back(links, nodes, trellis, results, t, node, alpha)
            live = gamma > NEGLIGIBLE
            store(nodes.gamma, row + node, where(live, gamma, ZERO))
            low, high = extend(low, high, node, live)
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
            if lane_max(depths) > safe_depth:
                least = math.inf
            else:
                open_window(scorer.window, scorer.by_coefficient, frames[0] + t, frames[1])
            entry = _emit_window(scorer, nodes, results, touched, frames[0] + t, entry, least)
            touched = stride, 0
    return entry, lane_max(depths)


@kernel
def one_node(
    scorer: Scorer,
    links: Links,
    nodes: Nodes,
    results: Results,
    frames: Range,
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
        nodes.alpha[0, node] = 0
        entry = _emit_window(scorer, nodes, results, (node, node + 1), first, entry, least)
        total += nodes.alpha[0, node]
    if results.arc_counts.size:
        results.arc_counts[links.back, node] = loops
        results.arc_counts[-2, node] = results.arc_counts[-1, node] = 1
    return entry, total
