"""A window's scores for a band of nodes, which are kept for the utterance's next search."""

from gmm.backends.cpu.bands import Range
from gmm.backends.cpu.scoring import prefetch_state, score_state
from gmm.backends.cpu.workspace import Memo, Nodes, Scorer
from gmm.runtime.compiler import inline, keep_apart, kernel
from gmm.runtime.simd import item, load, put, store
from gmm.runtime.types import LANES


@kernel
def score_nodes(
    scorer: Scorer,
    nodes: Nodes,
    wanted: Range,
    scored: Range,
) -> Range:
    """Widen the window's range of scored nodes to hold those wanted."""
    keep_apart()
    densities, window, stride = scorer.densities, scorer.window, nodes.scores.shape[1]
    is_growing = scored[0] < scored[1]
    low, high = scored if is_growing else (wanted[0], wanted[0])
    while high < wanted[1] or low > wanted[0]:
        node = high if high < wanted[1] else low - 1
        state = item(scorer.states, node) + 0
        twin = item(nodes.scored_at, state) + 0
        if (low <= twin) & (twin < high) & (item(scorer.states, twin) == state):
            for lane in range(LANES):
                put(nodes.scores, lane * stride + node, item(nodes.scores, lane * stride + twin))
        else:
            if is_growing:  # the rest were scored for the last window, so are in the cache
                beyond = node + 1 if node == high else node - 1
                prefetch_state(densities, item(scorer.states, beyond))
            store(window.shares, 0, score_state(densities, window, state))
            for lane in range(LANES):
                put(nodes.scores, lane * stride + node, item(window.shares, lane))
            put(nodes.scored_at, state, node)
        low, high = min(low, node), max(high, node + 1)
    return low, high


@inline
def remember(memo: Memo, nodes: Nodes, window: int, scored: Range) -> None:
    (low, high), at = scored, memo.used[0]
    if at + (high - low + LANES) * LANES > len(memo.scores):
        return
    memo.nodes[window, 0], memo.nodes[window, 1], memo.nodes[window, 2] = low, high, at
    for node in range(low, high, LANES):
        for lane in range(LANES):
            store(memo.scores, at, load(nodes.scores, lane * nodes.scores.shape[1] + node))
            at += LANES
    memo.used[0] = at


@inline
def forget(memo: Memo, frames: Range) -> None:
    memo.used[0] = 0
    for window in range((frames[1] - frames[0]) // LANES + 1):
        memo.nodes[window, 0] = memo.nodes[window, 1] = 0


@inline
def recall(memo: Memo, nodes: Nodes, window: int) -> Range:
    low, high, at = memo.nodes[window, 0], memo.nodes[window, 1], memo.nodes[window, 2]
    for node in range(low, high, LANES):
        for lane in range(LANES):
            store(nodes.scores, lane * nodes.scores.shape[1] + node, load(memo.scores, at))
            at += LANES
    return low, high
