"""The forward pass, over a moving band of nodes, one node to a vector lane.

It works in logs, relative to each frame's best, so no score is ever out of range. The band grows as
soon as a node within the beam leads out of it, but shrinks only between windows: their scores are
paid for by then, and a band that seldom changes lets the processor run ahead.
"""

import math

import numpy as np

from gmm.backends.cpu.bands import NEGLIGIBLE, NEVER, Range, above, find_targets, widened
from gmm.backends.cpu.node_scores import recall, remember, score_nodes
from gmm.backends.cpu.scoring import ZERO, open_window
from gmm.backends.cpu.unrolling import POSSIBLE
from gmm.backends.cpu.workspace import Memo, Nodes, Scorer, Trellis
from gmm.graphs import Links
from gmm.model import IMPOSSIBLE
from gmm.runtime.compiler import inline, keep_apart, kernel
from gmm.runtime.simd import (
    Vector,
    bits,
    item,
    lane_max,
    lane_numbers,
    load,
    log_add,
    maximum,
    minimum,
    put,
    splat,
    store,
    where,
)
from gmm.runtime.types import LANES

OUT_OF_ROOM, NOT_WORTH_PRUNING = math.inf, -math.inf
_LEAST_SAVING = 3
"""The cells of the whole trellis for each of a pruned search, which has to be made twice."""
_BEYOND_PRECISION = 17.0
_LANE_BITS = LANES.bit_length() - 1


@inline
def _predict(links: Links, nodes: Nodes, row: int, node: int, peak: np.float32) -> Vector:
    """From the last frame's α, which is at `row`, and its `peak`."""
    stride, own = links.arcs.shape[1], row + node
    predicted = load(nodes.alpha, own) - peak + load(links.arcs, links.back * stride + node)
    for k in range(len(links.arcs)):
        arcs = load(links.arcs, k * stride + node)
        if k != links.back and bits(arcs > POSSIBLE):
            arriving = load(nodes.alpha, own + links.back - k) - peak + arcs
            larger = maximum(predicted, arriving)
            # Few nodes have a third arc, and one of their paths mostly leaves the rest behind.
            is_usual = abs(k - links.back) == 1
            if is_usual or bits(minimum(predicted, arriving) > larger - _BEYOND_PRECISION):
                larger = log_add(predicted, arriving)
            predicted = larger
    return predicted


@inline
def _drop(nodes: Nodes, trellis: Trellis, t: int, dropped: Range, reverse: bool) -> None:
    """Prune these nodes from frame t."""
    for node in range(dropped[0], dropped[1]):
        nodes.alpha[0, node] = nodes.alpha[1, node] = NEVER
        if not reverse:
            put(trellis.alpha, trellis.starts[t] - trellis.first[t] + node, NEVER)


@kernel
def forward(
    scorer: Scorer,
    links: Links,
    nodes: Nodes,
    trellis: Trellis,
    memo: Memo,
    frames: Range,
    span: Range,
    beam: float,
    room: int,
    reverse: bool,
) -> float:
    """The log likelihood, NaN if no path survives, OUT_OF_ROOM or NOT_WORTH_PRUNING.

    t counts the frames taken.
    """
    keep_apart()
    count, ahead = frames[1] - frames[0], len(links.arcs) - 1 - links.back
    for node in range(span[0] - ahead, span[1] + links.back + LANES):
        nodes.alpha[0, node] = nodes.alpha[1, node] = NEVER
    find_targets(links, nodes, span)
    low, high = above(links.enter, 0, span, np.float32(POSSIBLE))
    if low >= high:
        return math.nan
    stride, before, now = links.arcs.shape[1], 0, 0
    scored, fits_whole = (0, 0), room >= count * (span[1] - span[0] + LANES)
    peak, total, used = ZERO, 0.0, 0
    trellis.starts[0] = 0
    for t in range(count):
        before, now = now, stride - now
        frame, floor = count - 1 - t if reverse else t, peak - np.float32(beam)
        window, lane = frame >> _LANE_BITS, frame & LANES - 1
        if t == 0 or lane == (LANES - 1 if reverse else 0):
            open_window(scorer.window, scorer.by_coefficient, frames[0] + window * LANES, frames[1])
            scored = recall(memo, nodes, window)
            if reverse and fits_whole and used * _LEAST_SAVING > t * (span[1] - span[0]):
                return NOT_WORTH_PRUNING
            if t:
                first, end = above(nodes.alpha, before, (low, high), floor)
                _drop(nodes, trellis, t - 1, (low, first), reverse)
                _drop(nodes, trellis, t - 1, (end, high), reverse)
                low, high = nodes.lowest[first] + 0, nodes.highest[end - 1] + 0
            scored = score_nodes(scorer, nodes, (low, high), scored)
        else:
            first, end = widened(nodes, before, (low, high), floor)
            if first < low or end > high:
                low, high = first, end
                scored = score_nodes(scorer, nodes, (low, high), scored)
        if reverse and lane == 0:
            remember(memo, nodes, window, scored)
        cells = used - low
        used += (high - low + LANES - 1) & -LANES
        if used > room:
            return OUT_OF_ROOM

        peaks = splat(NEVER)
        for node in range(low, high, LANES):
            predicted = _predict(links, nodes, before, node, peak) if t else load(links.enter, node)
            scores = load(nodes.scores, lane * stride + node)
            scores = where(count - t > load(links.remaining, node), scores, NEVER)
            scores = where(high - node > lane_numbers(), scores, NEVER)
            alpha = maximum(predicted + scores, NEVER)
            store(nodes.alpha, now + node, alpha)
            if not reverse:
                store(trellis.predicted, cells + node, predicted)
                store(trellis.alpha, cells + node, alpha)
            peaks = maximum(alpha, peaks)
        peak = lane_max(peaks)
        if not peak > POSSIBLE:
            return math.nan
        total += peak
        put(trellis.first, t, low)
        put(trellis.starts, t + 1, used)
        put(trellis.peaks, t, peak)

    # Only nodes that can leave are still alive, so the last frame's occupancy follows directly.
    best, mass = IMPOSSIBLE, 0.0
    for node in range(low, high):
        leaving = item(nodes.alpha, now + node) - peak + links.leave[node]
        put(nodes.alpha, now + node, leaving)
        best = max(best, leaving)
    for node in range(low, high):
        mass += math.exp(item(nodes.alpha, now + node) - best)
    for node in range(span[0] - links.back, span[1] + ahead + LANES):
        nodes.gamma[0, node] = nodes.gamma[1, node] = 0
    for node in range(low, high):
        share = math.exp(item(nodes.alpha, now + node) - best) / mass
        nodes.gamma[(count - 1) % 2, node] = share if share > NEGLIGIBLE else 0
    return total + best + math.log(mass)
