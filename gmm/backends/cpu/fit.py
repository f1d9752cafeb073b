"""Whether a transcription fits its speech, judged by its best path.

A path can lie far outside a beam because the models are poor, or because of a long noise. What
marks words that were not said is a run of *states* that each explain their frames worse than the
average state does. So every visit to a state counts once, however long it lasts.
"""

import math
from typing import NamedTuple

import numpy as np

from gmm.backends.cpu.workspace import Window
from gmm.graphs import kernels
from gmm.model import Densities
from gmm.runtime.types import LANES, Float2, Int1

ALLOWANCE = 2.0
"""The log likelihood a frame by which a visit may fall short of the average state at no cost."""
MOST_FOR_WORDS, MOST_FOR_MODELS = 250.0, 400.0
"""A fixed string of models has no choice of pronunciations or pauses, so a right one fits less well."""
_LEAST_COMPONENTS = 3  # in the average mixture


def limit_for_models(limit: float, densities: Densities) -> float:
    """The depth beyond which a string of models is judged; none if states have few Gaussians.

    Such models, above all after a flat start, misalign some right strings as badly as wrong ones.
    """
    mixtures = len(densities.starts) - 1
    return limit if len(densities.gaussian) >= _LEAST_COMPONENTS * mixtures else math.inf


class Misfit(NamedTuple):
    """The worst run of visits."""

    shortfall: float
    first_frame: int
    last_frame: int


def measure_misfit(
    densities: Densities, by_coefficient: Float2, first: int, states: Int1, path: Int1
) -> Misfit:
    """`path` is a node for each frame from `first` in the [column, frame] `by_coefficient`.

    `states` gives each node's state, or a negative number if it has none.
    """
    occupied, rivals = states[path], np.unique(states[states >= 0])
    shortfalls = np.empty(len(path) + LANES, np.float32)
    window = Window.create(densities, len(by_coefficient))
    kernels.measure_shortfalls(
        densities, window, by_coefficient, first, rivals, occupied, shortfalls
    )
    bounds = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
    visits = np.add.reduceat(shortfalls[: len(path)], bounds[:-1], dtype=float) / np.diff(bounds)
    totals = np.append(0, np.cumsum(visits - ALLOWANCE))
    end = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: end + 1]))
    return Misfit(float(totals[end] - totals[start]), int(bounds[start]), int(bounds[end]) - 1)
