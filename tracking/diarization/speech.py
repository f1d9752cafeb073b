"""Finding speech by how much it varies, which holds whatever the level of steady noise."""

import numpy as np
from numpy.typing import NDArray

from htkio import Kind
from htkio.features.blanks import blank_frames
from htkio.features.conversion import loudness

Span = tuple[int, int]
"""A first frame, and the frame after the last."""

_SMOOTHING, _WINDOW, _MARGIN = 0.05, 0.3, 0.05  # seconds
_SHORTEST_PAUSE, _SHORTEST_SPEECH = 0.4, 0.3
_BROAD_CEPSTRA, _LEAST_MOVEMENT = 4, 1.0
_LEAST_SHARE = 0.2  # of the variation in the recording's livelier parts


def least_variation(kind: Kind) -> float:
    """About 1.3 dB on the scale of `loudness`: steady noise varies less, and speech far more.

    Energy is taken to be scaled by 0.1, as by default; if it is not, this only errs toward speech.
    """
    return 0.03 if kind.has("E") else {"PLP": 0.1, "MFCC": 0.9, "FBANK": 0.15}.get(kind.base, 0.0)


def runs_of(is_on: NDArray[np.bool_], pause: int = 0, shortest: int = 1) -> list[Span]:
    """Those that are long enough, once gaps shorter than `pause` are filled."""
    spans: list[Span] = []
    edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        if spans and start - spans[-1][1] < pause:
            start = spans.pop()[0]
        spans.append((start, end))
    return [(start, end) for start, end in spans if end - start >= shortest]


def _moving_mean(
    values: NDArray[np.floating], seconds: float, period: float
) -> NDArray[np.float64]:
    size = max(round(seconds / period), 1)
    padded = np.pad(values.astype(np.float64), (size // 2 + 1, (size - 1) // 2), "edge")
    sums = np.cumsum(padded)
    return (sums[size:] - sums[:-size]) / size


def _variance(values: NDArray[np.floating], period: float) -> NDArray[np.float64]:
    """[frame]: that of the smoothed values nearby."""
    smooth = _moving_mean(values - np.median(values), _SMOOTHING, period)
    mean, square = (_moving_mean(own, _WINDOW, period) for own in (smooth, smooth**2))
    return np.maximum(square - mean**2, 0)


def _spans(is_active: NDArray[np.bool_], period: float) -> list[Span]:
    pause, shortest, margin = (
        max(round(time / period), 1) for time in (_SHORTEST_PAUSE, _SHORTEST_SPEECH, _MARGIN)
    )
    runs = runs_of(is_active, pause, shortest)
    return [(max(start - margin, 0), min(end + margin, len(is_active))) for start, end in runs]


def _is_lively(levels: NDArray[np.floating], period: float, least: float) -> NDArray[np.bool_]:
    variation = np.sqrt(_variance(levels, period))
    lively = np.quantile(variation[variation >= min(variation.mean(), variation.max())], 0.5)
    return variation > max(_LEAST_SHARE * lively, least, 1e-4)


def _has_sounds(statics: NDArray[np.floating], period: float) -> NDArray[np.bool_]:
    """Speech moves from sound to sound. Steady noise only jitters from frame to frame."""
    ratios = [
        _variance(own, period)
        / (_moving_mean(np.diff(own, prepend=own[0]) ** 2, _WINDOW, period) + 1e-30)
        for own in statics.T
    ]
    return np.asarray(np.mean(ratios, axis=0) > _LEAST_MOVEMENT)


def find_speech(
    levels: NDArray[np.floating], period: float, least_variation: float = 0.0
) -> list[Span]:
    """Short pauses count as speech. `least_variation` is a standard deviation of the levels."""
    return _spans(_is_lively(levels, period, least_variation), period) if len(levels) else []


def speech_in(features: NDArray[np.floating], kind: Kind, period: float) -> list[Span]:
    """By the loudness, or where the features have none by their spectrum. No digital silence is."""
    kept = np.flatnonzero(~blank_frames(features))
    if not len(kept):
        return []
    is_active, levels = np.zeros(len(features), bool), loudness(features, kind)
    if levels is None:
        size = min(kind.order_sizes(features.shape[1])[0], _BROAD_CEPSTRA)
        is_active[kept] = _has_sounds(features[kept, :size], period)
    else:
        is_active[kept] = _is_lively(levels[kept], period, least_variation(kind))
    return _spans(is_active, period)
