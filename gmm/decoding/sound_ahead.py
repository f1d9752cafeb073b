"""Every state's score for the coming frames, and how well a path could go on from each.

The outlook is a backward search in a small graph: one node for each state, and an edge wherever
one state follows another anywhere in the task. It only guides pruning, and is in no path's score.
"""

import numpy as np

from gmm.backends.cpu.scoring import open_window, score_state
from gmm.backends.cpu.workspace import Window
from gmm.decoding.buffers import BLOCK, EDGES_A_ROW, RING, UNIT, WORST, Sounds, Space
from gmm.model import IMPOSSIBLE, Densities
from gmm.runtime.compiler import inline, kernel
from gmm.runtime.simd import item, load, maximum, put, splat, store
from gmm.runtime.types import LANES, Float2, Int2

_HOPELESS = int(2 * WORST * UNIT)
_FADE_BITS = 3
"""The outlook loses an eighth with each frame, so the frames beyond the ring hardly matter."""


@kernel
def _score_window(
    densities: Densities, window: Window, space: Space, sounds: Sounds, first: int
) -> None:
    peak, columns, scores = splat(np.float32(IMPOSSIBLE)), len(space.states), sounds.window
    for column in range(columns):
        score = score_state(densities, window, item(space.states, column) + 0)
        store(scores, column * LANES, score)
        peak = maximum(score, peak)
    store(sounds.peaks, first % RING, peak)
    for column in range(columns):
        store(
            scores, column * LANES, maximum(load(scores, column * LANES) - peak, WORST) * UNIT - 0.5
        )
    for lane in range(LANES):
        row = (first % RING + lane) * sounds.now.shape[1]
        for column in range(columns):
            put(sounds.now, row + column, np.int32(item(scores, column * LANES + lane)))


@inline
def _relax(edges: Int2, sources: Int2, source_row: int, targets: Int2, target_row: int) -> None:
    """Each row of `edges` is a column, and a few whose best it is to take."""
    for row in range(len(edges)):
        at = row * (1 + EDGES_A_ROW)
        cell = target_row + item(edges, at)
        best = item(targets, cell)
        for edge in range(1, 1 + EDGES_A_ROW):
            best = max(best, item(sources, source_row + item(edges, at + edge)))
        put(targets, cell, best)


@kernel
def _look_back(space: Space, sounds: Sounds, first: int, end: int, toll: int) -> None:
    columns, onward, top = len(space.states), sounds.onward, 0
    for column in range(columns):
        put(onward, column, 0)
    for frame in range(end - 1, first - 1, -1):
        row = frame % RING * sounds.now.shape[1]
        for column in range(columns):
            outlook = max(item(onward, column) - top, int(WORST * UNIT))
            outlook -= outlook >> _FADE_BITS
            put(sounds.staying, row + column, item(sounds.now, row + column) + outlook)
            put(sounds.leaving, row + column, _HOPELESS)
        _relax(space.outer_edges, sounds.staying, row, sounds.leaving, row)
        for column in range(columns):
            leaving = item(sounds.leaving, row + column) - toll
            put(onward, column, max(item(sounds.staying, row + column), leaving))
        _relax(space.inner_edges, sounds.staying, row, onward, 0)
        top = _HOPELESS
        for column in range(columns):
            top = max(top, item(onward, column))


@inline
def listen(
    densities: Densities,
    window: Window,
    by_coefficient: Float2,
    space: Space,
    sounds: Sounds,
    first: int,
    toll: int,
) -> None:
    """Fill the ring for the block of frames from `first`. `toll` is the cost of leaving an HMM."""
    frames = by_coefficient.shape[1]
    end = min(first + RING, frames)
    for start in range(first + RING - BLOCK if first else 0, end, LANES):
        open_window(window, by_coefficient, start, frames)
        _score_window(densities, window, space, sounds, start)
    if len(sounds.onward):
        _look_back(space, sounds, first, end, toll)
