"""How wide the CPU's searches start, and when they widen."""

from typing import Any

import numpy as np

SAFE_DEPTH = 0.6
"""Of the beam. A good path that lay any deeper suggests that better ones were cut."""
WIDEST_BEAM = 1e20

_MOST_UNPRUNED_CELLS = 1 << 25
_LONG_UTTERANCE_BEAM = 2000.0
_MARGIN = 2  # a first search that has to be repeated costs more than a wider one


def first_beams(cells: Any, beam: float) -> Any:
    """For trellises of these sizes. They grow with the square of the length, so long ones are cut."""
    widest = np.where(cells <= _MOST_UNPRUNED_CELLS, WIDEST_BEAM, _LONG_UTTERANCE_BEAM)
    return np.minimum(widest, _MARGIN * beam)
