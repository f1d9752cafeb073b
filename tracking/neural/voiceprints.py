"""Speaker embeddings from cepstra, for those who have no audio.

The network is a small x-vector (Snyder and others, 2018), which `scripts/train_voices.py` trains.
It sees each coefficient less its mean and over its deviation, so that it suits any lifter, scale
or steady channel, and so that it says what the cepstra's means and covariances do not.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from htkio import Kind
from htkio.features.blanks import without_blanks
from htkio.features.conversion import loudness
from tracking.neural.embeddings import Floats, trained, unit_length

VOICEPRINTS = "voiceprints"
"""The name of the evidence's array."""

CEPSTRA, PART = 12, 200
LAYERS = (7, 2), (3, 2), (1, 1)
"""Each one's frames of context, and its stride."""

_SHORTEST = 32  # frames


def _coefficients(kind: Kind, width: int) -> int:
    return kind.order_sizes(width)[0] + kind.has("N") - len(kind.energies)


def _suits(kind: Kind, width: int, period: float) -> bool:
    """Whether such features are like those that the network was trained on."""
    fewest = {"PLP": CEPSTRA, "MFCC": CEPSTRA, "FBANK": CEPSTRA + 1}.get(kind.base)
    return bool(fewest and _coefficients(kind, width) >= fewest and 0.008 <= period < 0.013)


def inputs(features: NDArray[np.floating], kind: Kind) -> Floats:
    """[frame, coefficient]: twelve cepstra, and the loudness, or zeros if there is none."""
    cepstra, levels = features[:, :CEPSTRA], loudness(features, kind)
    if kind.base == "FBANK":
        size = _coefficients(kind, features.shape[1])
        cepstra = features[:, :size] @ cosines(size)
    levels = np.zeros(len(features)) if levels is None else levels
    return np.column_stack([cepstra, levels]).astype(np.float32)


def cosines(channels: int) -> NDArray[np.float64]:
    """[channel, cepstrum]"""
    return np.cos(np.pi / channels * np.outer(np.arange(channels) + 0.5, 1 + np.arange(CEPSTRA)))


def _embed_part(values: Floats) -> Floats:
    weights = trained(VOICEPRINTS)
    values = np.resize(values, (max(len(values), _SHORTEST), values.shape[1]))
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + np.float32(1e-5))
    for number, (context, stride) in enumerate(LAYERS):
        spliced = sliding_window_view(values, context, axis=0)[::stride]
        values = spliced.reshape(len(spliced), -1) @ weights[f"matrix{number}"]
        values = np.maximum(values + weights[f"bias{number}"], 0)
    pooled = np.concatenate([values.mean(axis=0), np.sqrt((values**2).mean(axis=0) + 1e-5)])
    return pooled @ weights["matrix"] + weights["bias"]


def voiceprints(
    stretches: Iterable[NDArray[np.floating]], kind: Kind, period: float
) -> dict[str, Floats]:
    """[stretch, dimension] vectors of length 1, under their name; or none, if the features do not suit.

    Each stretch is [frame, coefficient], with `period` seconds between frames."""
    vectors = []
    for features in stretches:
        if not _suits(kind, features.shape[1], period):
            return {}
        values = inputs(without_blanks(features), kind)
        parts = np.array_split(values, max(round(len(values) / PART), 1))
        vectors.append(unit_length(np.array(list(map(_embed_part, parts)))).sum(axis=0))
    return {VOICEPRINTS: unit_length(np.array(vectors))}
