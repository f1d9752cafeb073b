"""How a pruned search is known to have found the best path, and how much it may cost.

A beam judges a path by its past alone, so the path that survives proves nothing. But searches from
the two ends lose different paths, and so agree only where neither has lost the best.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

UNPRUNED = 1e20
AGREEMENT, AGREEMENT_A_FRAME = 2e-3, 4e-6
"""How far rounding alone can part the two searches' log likelihoods."""

_CELLS, _CELLS_A_FRAME = 1 << 25, 256
_NARROWEST, _FIRST_IF_LONG, _WIDEST = 200.0, 500.0, 1e7
_GROWTH = 2.5


class Attempt(NamedTuple):
    """One utterance searched from both ends under one beam."""

    confirmed: bool
    """Whether the two searches found a path, and agree."""
    cells: float
    """How many (frame, node) pairs were visited; infinite if they would pass `most_cells`."""


def most_cells(frames: Any, whole: Any) -> Any:
    """What one search may visit and store, of a trellis of `whole` cells. It is linear in length."""
    return np.minimum(whole, _CELLS + _CELLS_A_FRAME * frames)


def first_beams(whole: Any, beam: float) -> Any:
    """With no beam asked for, only trellises too large to search whole are pruned."""
    if beam < math.inf:
        return np.full(np.shape(whole), min(max(beam, _NARROWEST), UNPRUNED))
    return np.where(whole <= _CELLS, UNPRUNED, _FIRST_IF_LONG)


def widen(
    attempt: Callable[[float], Attempt], found: Attempt, beam: float, frames: int, whole: int
) -> Attempt:
    """Go on from what `beam` found, until it is confirmed or no wider search is possible."""
    affordable = whole == most_cells(frames, whole)
    while not found.confirmed and found.cells < math.inf and beam < UNPRUNED:
        beam *= _GROWTH
        # An unpruned search needs no second one to confirm it.
        if beam > _WIDEST or (affordable and 2 * _GROWTH * found.cells > whole):
            beam = UNPRUNED
        found = attempt(beam)
    return found
