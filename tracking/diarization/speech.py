"""Finding speech by how much its loudness varies, which holds whatever the level of steady noise."""

import numpy as np
from numpy.typing import NDArray

from htkio import Kind

Span = tuple[int, int]
"""A first frame, and the frame after the last."""

_SMOOTHING, _WINDOW, _SHORTEST_PAUSE, _SHORTEST_SPEECH, _MARGIN = (
    0.05,
    0.5,
    0.6,
    0.3,
    0.1,
)  # seconds
_LEAST_SHARE = 0.2  # of the variation in the recording's livelier parts


def loudness(features: NDArray[np.floating], kind: Kind) -> NDArray[np.floating] | None:
    """[frame] on some logarithmic scale, if the features say anything of it."""
    statics = features[:, : kind.order_sizes(features.shape[1])[0]]
    if kind.energies and not kind.has("N"):
        return statics[:, -1]
    return statics.mean(axis=1) if kind.base == "FBANK" else None


def least_variation(kind: Kind) -> float:
    """About 1.3 dB on the scale of `loudness`: steady noise varies less, and speech far more.

    Energy is taken to be scaled by 0.1, as by default; if it is not, this only errs toward speech.
    """
    return 0.03 if kind.has("E") else {"PLP": 0.1, "MFCC": 0.9, "FBANK": 0.15}.get(kind.base, 0.0)


def _moving_mean(values: NDArray[np.floating], size: int) -> NDArray[np.float64]:
    padded = np.pad(values.astype(np.float64), (size // 2 + 1, (size - 1) // 2), "edge")
    sums = np.cumsum(padded)
    return (sums[size:] - sums[:-size]) / size


def find_speech(
    levels: NDArray[np.floating], period: float, least_variation: float = 0.0
) -> list[Span]:
    """Short pauses count as speech. `least_variation` is a standard deviation of the levels."""
    if not len(levels):
        return []
    smoothing, window, pause, shortest, margin = (
        max(round(time / period), 1)
        for time in (_SMOOTHING, _WINDOW, _SHORTEST_PAUSE, _SHORTEST_SPEECH, _MARGIN)
    )
    smooth = _moving_mean(levels - np.median(levels), smoothing)
    variation = np.sqrt(
        np.maximum(_moving_mean(smooth**2, window) - _moving_mean(smooth, window) ** 2, 0)
    )
    lively = np.quantile(variation[variation >= variation.mean()], 0.5)
    active = variation > max(_LEAST_SHARE * lively, least_variation, 1e-4)
    spans: list[Span] = []
    for start, end in (
        np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2).tolist()
    ):
        if spans and start - spans[-1][1] < pause:
            start = spans.pop()[0]
        spans.append((start, end))
    return [
        (max(a - margin, 0), min(b + margin, len(levels))) for a, b in spans if b - a >= shortest
    ]
