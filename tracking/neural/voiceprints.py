"""Speaker embeddings from cepstra, for those who have no audio.

The network is a small x-vector (Snyder and others, 2018), which `scripts/train_voices.py` trains.
It sees each coefficient less its mean and over its deviation, so that it suits any lifter, scale
or steady channel, and so that it says what the cepstra's means and covariances do not.
"""

from collections.abc import Iterable
from functools import cache
from itertools import groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gmm.utterances import split_into_batches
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
_PARTS_AT_ONCE = 32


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


@cache
def _layer_matrix(number: int, context: int) -> Floats:
    """[frame of context × channel, output]: in this order a window's inputs are adjacent."""
    stored = trained(VOICEPRINTS)[f"matrix{number}"]
    return stored.reshape(-1, context, stored.shape[1]).swapaxes(0, 1).reshape(stored.shape)


def _embed_parts(parts: Floats) -> Floats:
    """[part, dimension], from [part, frame, coefficient]. Each layer is one matrix product."""
    weights = trained(VOICEPRINTS)
    values = parts - parts.mean(axis=1, keepdims=True)
    values /= np.sqrt(_mean_squares(values))[:, None] + np.float32(1e-5)
    for number, (context, stride) in enumerate(LAYERS):
        matrix = _layer_matrix(number, context)
        spliced = sliding_window_view(values, context, axis=1)[:, ::stride].swapaxes(2, 3)
        outputs = np.ascontiguousarray(spliced).reshape(-1, len(matrix)) @ matrix
        outputs += weights[f"bias{number}"]
        outputs.clip(0, np.inf, out=outputs)  # four times as fast as `maximum` with a scalar
        values = outputs.reshape(*spliced.shape[:2], -1)
    pooled = np.hstack([values.mean(axis=1), np.sqrt(_mean_squares(values) + 1e-5)])
    return pooled @ weights["matrix"] + weights["bias"]


def _mean_squares(values: Floats) -> Floats:
    return np.einsum("pfc,pfc->pc", values, values) / np.float32(values.shape[1])


def _embed(values: Floats) -> Floats:
    """The sum of the unit vectors of parts of about PART frames, which differ by one at most."""
    values = np.resize(values, (max(len(values), _SHORTEST), values.shape[1]))
    parts = np.array_split(values, max(round(len(values) / PART), 1))
    batches = (
        np.stack(some)
        for _, alike in groupby(parts, len)
        for some in split_into_batches(alike, _PARTS_AT_ONCE, lambda _: 1)
    )
    return unit_length(np.concatenate(list(map(_embed_parts, batches)))).sum(axis=0)


def voiceprints(
    stretches: Iterable[NDArray[np.floating]], kind: Kind, period: float
) -> dict[str, Floats]:
    """[stretch, dimension] vectors of length 1, under their name; or none, if the features do not suit.

    Each stretch is [frame, coefficient], with `period` seconds between frames."""
    vectors = []
    for features in stretches:
        if not _suits(kind, features.shape[1], period):
            return {}
        vectors.append(_embed(inputs(without_blanks(features), kind)))
    return {VOICEPRINTS: unit_length(np.array(vectors))}
