"""Forward-backward for a batch, with the beam widened as `gmm.backends.cpu.beams` says.

Under a beam, the forward pass first runs over the reversed links, to confirm the second.
"""

import math

from gmm.backends.cpu.backward import backward, one_node
from gmm.backends.cpu.bands import Range
from gmm.backends.cpu.beams import AGREEMENT, AGREEMENT_A_FRAME, SAFE_DEPTH, UNPRUNED, wider
from gmm.backends.cpu.forward import NOT_WORTH_PRUNING, OUT_OF_ROOM, forward
from gmm.backends.cpu.node_scores import forget
from gmm.backends.cpu.workspace import (
    ALIGNED,
    NO_PATH,
    OUT_OF_ENTRIES,
    TOO_DEEP,
    TOO_WIDE,
    Memo,
    Nodes,
    Results,
    Scorer,
    Trellis,
)
from gmm.graphs import Links
from gmm.runtime.compiler import export, inline
from gmm.runtime.types import LANES, Double1, Int1, Long1

_wider = inline(wider)


@inline
def _bounds(starts: Int1, at: int) -> Range:
    """Adding 0 widens to int64, so that every kernel is compiled for one type of index."""
    return starts[at] + 0, starts[at + 1] + 0


@inline
def _search(
    scorer: Scorer,
    links: Links,
    reversed_links: Links,
    nodes: Nodes,
    trellis: Trellis,
    memo: Memo,
    frames: Range,
    span: Range,
    beam: float,
    room: int,
) -> tuple[float, float, float]:
    """The log likelihood, or NaN unless both searches agree on it; the cells visited; and the beam.

    That is dropped if it prunes too little.
    """
    count, reverse, other = frames[1] - frames[0], beam < UNPRUNED, 0.0
    while True:
        way = reversed_links if reverse else links
        total = forward(scorer, way, nodes, trellis, memo, frames, span, beam, room, reverse)
        if total == NOT_WORTH_PRUNING:
            beam = UNPRUNED
        elif not math.isfinite(total):
            return math.nan, math.inf if total == OUT_OF_ROOM else 0.0, beam
        elif not reverse:
            break
        reverse, other = False, total
    if beam < UNPRUNED and abs(total - other) > AGREEMENT + AGREEMENT_A_FRAME * count:
        total = math.nan
    return total, trellis.starts[count] * 1.0, beam


@inline
def _clear_counts(results: Results, span: Range) -> None:
    for k in range(len(results.arc_counts)):
        for node in range(span[0], span[1]):
            results.arc_counts[k, node] = 0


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
) -> int:
    """Align from utterance `progress[0]`, and stop there at the first that is not ALIGNED.

    One with a beam of 0 is passed over. `beams` is left with the last that each was given.
    """
    for u in range(progress[0], len(beams)):
        progress[0] = u
        frames, span = _bounds(frame_starts, u), _bounds(node_starts, u)
        first = results.starts[u] + 0
        results.log_likelihoods[u], results.starts[u + 1] = math.nan, first
        count, size = frames[1] - frames[0], span[1] - span[0]
        if not beams[u] or not count or not size:
            continue
        forget(memo, frames)
        while True:
            _clear_counts(results, span)
            entry, cells, depth = first, 0.0, 0.0
            if shares_itself and size == 1 and least < 1:
                entry, total = one_node(
                    scorer, links, nodes, results, frames, span[0], first, least
                )
            else:
                total, cells, beams[u] = _search(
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
                    safe = SAFE_DEPTH * beams[u]
                    entry, depth = backward(
                        sharer, links, nodes, trellis, results, frames, first, least, safe
                    )
            if not math.isnan(total) and depth <= SAFE_DEPTH * beams[u]:
                break
            beams[u] = _wider(beams[u], cells, depth, count, count * (size + LANES), rooms[u])
            if not beams[u]:
                return TOO_WIDE if cells == math.inf else NO_PATH
        if entry < 0:
            return OUT_OF_ENTRIES
        results.log_likelihoods[u], results.starts[u + 1] = total, entry
        if depth > limit:
            return TOO_DEEP
    return ALIGNED
