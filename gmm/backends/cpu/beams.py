"""How a pruned search is known to have found the best path, and how much it may cost.

A beam judges a path by its past alone, so the path that survives proves nothing. But searches from
the two ends lose different paths, so they seldom agree unless neither has lost the best. Where they
do agree on a worse path, that path fits badly, and so has itself come near the beam's edge. A result
is confirmed when it passes both tests.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

UNPRUNED = 1e20
AGREEMENT, AGREEMENT_A_FRAME = 2e-3, 4e-6
"""How far rounding alone can part the two searches' log likelihoods."""
SAFE_DEPTH = 0.4
"""Of the beam: how far below a frame's best a confirmed path may lie."""

_CELLS, _CELLS_A_FRAME = 1 << 25, 256
_NARROWEST, _FIRST_IF_LONG, _WIDEST = 300.0, 750.0, 1e7
_GROWTH = 2
_FEWEST_CELLS_A_FRAME = 32
_WORTH_PRUNING = 6  # times the cells of a failed search, since the next may fail too


class Attempt(NamedTuple):
    """One utterance searched from both ends under one beam."""

    confirmed: bool
    cells: float
    """How many (frame, node) pairs were visited; infinite if they would pass `most_cells`."""
    depth: float = 0.0
    """How far below a frame's best the path lay, if the two searches agreed on one."""


def most_cells(frames: Any, whole: Any) -> Any:
    """What one search may visit and store, of a trellis of `whole` cells. It is linear in length."""
    return np.minimum(whole, _CELLS + _CELLS_A_FRAME * frames)


def first_beams(whole: Any, beam: float) -> Any:
    """With no beam asked for, only trellises too large to search whole are pruned."""
    if beam < math.inf:
        return np.full(np.shape(whole), min(max(beam, _NARROWEST), UNPRUNED), float)
    return np.where(whole <= _CELLS, UNPRUNED, _FIRST_IF_LONG)


def wider(beam: float, cells: float, depth: float, frames: int, whole: int, room: int) -> float:
    """The beam to try after an `Attempt` that was not confirmed, or 0 if there is none.

    The forward-backward kernel has a compiled copy of this.
    """
    if cells == math.inf or beam >= UNPRUNED:
        return 0.0
    cells = max(cells, _FEWEST_CELLS_A_FRAME * frames)
    while True:
        beam *= _GROWTH
        # An unpruned search needs no second one to confirm it.
        if beam > _WIDEST or (whole <= room and whole < _WORTH_PRUNING * cells):
            return UNPRUNED
        if depth <= SAFE_DEPTH * beam:  # or the same path would only be refused again
            return beam
        cells *= _GROWTH


def widen(
    attempt: Callable[[float], Attempt], found: Attempt, beam: float, frames: int, whole: int
) -> Attempt:
    """Go on from what `beam` found, until it is confirmed or no wider search is possible."""
    room = most_cells(frames, whole)
    while not found.confirmed and (beam := wider(beam, *found[1:], frames, whole, room)):
        found = attempt(beam)
    return found
