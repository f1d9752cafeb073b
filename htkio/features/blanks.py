"""Digital silence, which says nothing of a speaker and makes any covariance singular."""

import numpy as np
from numpy.typing import NDArray

_COMPARED = 12
_REACH = 7  # frames whose windows or derivatives take some of it in


def blank_frames(features: NDArray[np.floating]) -> NDArray[np.bool_]:
    """[frame]: those in or beside a run of four or more that are exactly alike."""
    is_blank = np.zeros(len(features), bool)
    suspects = np.flatnonzero(features[3:, 0] == features[:-3, 0])
    runs = features[suspects[:, None] + np.arange(4), :_COMPARED]
    firsts = suspects[(runs == runs[:, :1]).all(axis=(1, 2))]
    for offset in range(-_REACH, 4 + _REACH if len(firsts) else -_REACH):
        is_blank[(firsts + offset).clip(0, len(features) - 1)] = True
    return is_blank


def without_blanks(features: NDArray[np.floating]) -> NDArray[np.floating]:
    is_blank = blank_frames(features)
    return features[~is_blank] if is_blank.any() else features
