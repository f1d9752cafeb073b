"""Whether a transcription fits its speech, judged by its best path.

A path can lie far outside a beam because the models are poor, or because of a long noise. What
marks words that were not said is a run of *states* that each explain their frames worse than the
average state does. So every visit to a state counts once, however long it lasts.
"""

import numpy as np

from gmm import failures
from gmm.cpu.workspace import Window
from gmm.graphs import kernels
from gmm.model import Densities
from gmm.native.types import LANES, Float2, Int1

ALLOWANCE = 2.0
"""The log likelihood a frame by which a visit may fall short of the average state at no cost."""
MOST_MISFIT = 250.0


def misfit(
    densities: Densities, tracks: Float2, first: int, states: Int1, path: Int1
) -> tuple[float, int, int]:
    """The worst run of visits: its summed shortfall, and its first and last frame.

    `path` is a node for each frame from `first` in the [column, frame] `tracks`, and `states`
    gives each node's state, or a negative number if it has none.
    """
    occupied, rivals = states[path], np.unique(states[states >= 0])
    shortfalls = np.empty(len(path) + LANES, np.float32)
    window = Window.create(densities, len(tracks))
    kernels.measure_shortfalls(densities, window, tracks, first, rivals, occupied, shortfalls)
    bounds = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
    visits = np.add.reduceat(shortfalls[: len(path)], bounds[:-1], dtype=float) / np.diff(bounds)
    totals = np.append(0, np.cumsum(visits - ALLOWANCE))
    end = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: end + 1]))
    return float(totals[end] - totals[start]), int(bounds[start]), int(bounds[end]) - 1


def reason_to_refuse(
    densities: Densities, tracks: Float2, first: int, states: Int1, path: Int1, limit: float
) -> str | None:
    """For a path that lies outside the beam's `limit`. The rest is as for `misfit`."""
    amount, start, last = misfit(densities, tracks, first, states, path)
    return failures.does_not_fit(start, last, limit) if amount > MOST_MISFIT else None
