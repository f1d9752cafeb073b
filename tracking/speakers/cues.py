"""The odds that two stretches of speech are one speaker's.

Each cue makes a point of a stretch. The squared distance between two points is log-normal, about

    session + chance × (1/t₁ + 1/t₂)

for one speaker's t₁ and t₂ seconds, and about `voice` more than that for two speakers'. So short
stretches prove little, and long ones are not split by what merely varies within a speaker.

A new channel moves every point, and the cepstra's covariances most. Where they say that it has
changed, wider spreads apply.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import to_numpy
from mllr import Statistics
from tracking.evidence.merit import Labels
from tracking.evidence.supervectors import supervectors
from tracking.neural.embeddings import unit_length
from tracking.neural.voiceprints import CEPSTRA, VOICEPRINTS, cosines
from tracking.speakers.traits import EMBEDDINGS, OF_AUDIO, Traits

Floats = NDArray[np.floating]

_PRIOR_FRAMES = 15.0
_LEAST_SECONDS = 0.05
_NEAREST = 0.3  # of one speaker's distance; being nearer still proves no more


class Spread(NamedTuple):
    """How far apart a cue's points lie."""

    chance: float
    session: float
    voice: float
    weight: float
    """The precision of the log distance, less what other cues say too"""

    def scaled(self, distance: float = 1.0, weight: float = 1.0) -> "Spread":
        chance, session, voice = (distance * own for own in self[:3])
        return Spread(chance, session, voice, weight * self.weight)

    def log_odds(self, distances: Floats, scarcity: Floats) -> Floats:
        usual = self.session + self.chance * scarcity
        gap = np.log1p(self.voice / usual)
        return self.weight * gap * (gap / 2 - np.log(np.maximum(distances / usual, _NEAREST)))


class Calibration(NamedTuple):
    """The cues' spreads, by name, in the two cases that one speaker's stretches may be in."""

    same_channel: Mapping[str, Spread]
    new_channel: Mapping[str, Spread]
    """Of the cues that still say something then"""
    channel: Mapping[str, Spread]
    """Of the cues that tell which case it is: their odds are those of one channel"""
    change: float
    """What a new channel adds to the log odds of one speaker"""
    session: float
    """The log odds that a voice varies as widely with no such sign, as on another day"""


CALIBRATION = Calibration(
    {
        "means": Spread(0.035, 0.0515, 0.301, 1.46),
        "statics": Spread(2.48, 0.059, 0.15, 0.906),
        "deltas": Spread(0.476, 0.00814, 0.105, 7.29),
        "resemblyzer_embeddings": Spread(0.191, 0.438, 2.03, 6.85),
        "voiceprints": Spread(1.85, 0.115, 3.18, 3.11),
        "onnx_embeddings": Spread(0.123, 0.365, 2.55, 11.6),
        "transforms": Spread(2.57, 0.273, 1.3, 11.6),
    },
    {
        "resemblyzer_embeddings": Spread(0.554, 0.385, 1.27, 9.61),
        "voiceprints": Spread(0.265, 0.571, 0.714, 5.55),
        "onnx_embeddings": Spread(0.437, 0.345, 1.55, 8.22),
        "transforms": Spread(3.25, 0.849, 0.629, 16.4),
    },
    {
        "statics": Spread(0.982, 0.199, 1.12, 8.37),
        "deltas": Spread(1.38, 0.222, 0.263, 2.24),
    },
    -0.62,
    -4.71,
)
"""From `python -m benchmarks.calibration`."""


def _calibration_for(cues: Collection[str]) -> Calibration:
    """A cue counts for more when the better ones, which would say much the same, are absent."""
    same, new = dict(CALIBRATION.same_channel), dict(CALIBRATION.new_channel)
    if not any(name in cues for name in OF_AUDIO):
        same[VOICEPRINTS] = same[VOICEPRINTS].scaled(weight=1.5)
    if not any(name in cues for name in EMBEDDINGS):
        same["transforms"] = same["transforms"].scaled(distance=1.2)
        new["transforms"] = new["transforms"].scaled(weight=2)
    return CALIBRATION._replace(same_channel=same, new_channel=new)


class Cue(NamedTuple):
    sums: Floats
    """[stretch, ...], which add when stretches are joined"""
    points: Callable[[Floats], Floats]
    """From sums to [stretch, dimension]"""


def _cepstra(traits: Traits, within: Floats) -> Floats:
    """[static, cepstrum]: like the first twelve, with nothing of the loudness, whatever the kind."""
    size = traits.order_sizes[0]
    if size <= CEPSTRA + 1:
        return np.eye(size, min(size, CEPSTRA))
    variances = within.diagonal()[:size]
    correlations = within[:size, :size] / np.sqrt(np.outer(variances, variances) + 1e-60)
    if correlations.diagonal(1).mean() < 0.5:
        return np.eye(size, CEPSTRA)
    return cosines(size)


def _shape(sums: Floats) -> Floats:
    """The logarithms of the covariances in [stretch, 1 + size, 1 + size] second moments."""
    frames, totals, size = sums[:, :1, :1], sums[:, :1, 1:], sums.shape[1] - 1
    scatter = sums[:, 1:, 1:] - totals.mT @ totals / np.maximum(frames, 1)
    values, vectors = np.linalg.eigh(
        (scatter + _PRIOR_FRAMES * np.eye(size)) / (frames + _PRIOR_FRAMES)
    )
    logs = (vectors * np.log(np.maximum(values, 1e-6))[:, None]) @ vectors.mT
    rows, columns = np.triu_indices(size)
    return logs[:, rows, columns] * np.sqrt(np.where(rows == columns, 1, 2) / size)


def _centre(sums: Floats) -> Floats:
    return sums[:, 1:] / np.maximum(sums[:, :1], 1) / np.sqrt(sums.shape[1] - 1)


def _second_moments(traits: Traits, projection: Floats, within: Floats) -> Floats:
    """Of a 1 and the projected features, which are whitened within the stretches."""
    frames, means, covariances = traits.moments
    values, vectors = np.linalg.eigh(projection.T @ within @ projection)
    projection = projection @ vectors / np.sqrt(values + 1e-9 * values.max() + 1e-30)
    centred = (means - frames @ means / max(frames.sum(), 1)) @ projection
    extended = np.pad(centred, ((0, 0), (1, 0)), constant_values=1)
    moments = extended[:, :, None] * extended[:, None]
    moments[:, 1:, 1:] += projection.T @ covariances @ projection
    return frames[:, None, None] * moments


def _cues(traits: Traits) -> Iterator[tuple[str, Cue]]:
    frames, means, covariances = traits.moments
    within = np.tensordot(frames, covariances, 1) / max(frames.sum(), 1)
    cepstra, start = _cepstra(traits, within), 0
    for name, size in zip(("statics", "deltas"), traits.order_sizes, strict=False):
        if size >= len(cepstra):
            projection = np.pad(cepstra, ((start, means.shape[1] - start - len(cepstra)), (0, 0)))
            sums = _second_moments(traits, projection, within)
            yield name, Cue(sums, _shape)
            if not start and abs(_centre(sums[:, 0])).max() > 1e-2:  # unless they were subtracted
                yield "means", Cue(sums[:, 0].copy(), _centre)
        start += size
    for name, vectors in traits.embeddings.items():
        yield name, Cue(np.maximum(traits.seconds, _LEAST_SECONDS)[:, None] * vectors, unit_length)
    if own := traits.transforms:
        layout = own.statistics.layout
        on_host = replace(own, prior=Statistics(to_numpy(own.prior.values), layout))

        def directions(sums: Floats) -> Floats:
            return unit_length(
                supervectors(on_host, Statistics(sums, layout)).reshape(len(sums), -1)
            )

        yield "transforms", Cue(to_numpy(own.statistics.values), directions)


class Voices:
    """Stretches of speech, as each cue sees them."""

    def __init__(self, seconds: Floats, cues: Mapping[str, Cue]) -> None:
        self.seconds, self.cues = seconds, cues
        self.points = {name: cue.points(cue.sums).astype(np.float32) for name, cue in cues.items()}
        self._squares = {name: np.vecdot(own, own) for name, own in self.points.items()}

    @classmethod
    def of(cls, traits: Traits) -> "Voices":
        return cls(traits.seconds, dict(_cues(traits)))

    def __len__(self) -> int:
        return len(self.seconds)

    def combined(self, combine: Callable[[Floats], Floats]) -> "Voices":
        """Other stretches, whose sums are some linear function of these ones'."""
        cues = {name: cue._replace(sums=combine(cue.sums)) for name, cue in self.cues.items()}
        return Voices(combine(self.seconds), cues)

    def pooled(self, labels: Labels) -> "Voices":
        return self.combined(lambda rows: totals(rows, labels))

    def absorb(self, into: int, other: int) -> None:
        """Add one stretch to another, in place."""
        self.seconds[into] += self.seconds[other]
        for name, cue in self.cues.items():
            cue.sums[into] += cue.sums[other]
            self.points[name][into] = point = cue.points(cue.sums[into, None])[0]
            self._squares[name][into] = point @ point

    def against(self, other: "Voices", rows: slice = slice(None)) -> Floats:
        """[row, other stretch]: the log odds of one speaker."""
        distances = {
            name: self._squares[name][rows, None]
            + other._squares[name]
            - 2 * own[rows] @ other.points[name].T
            for name, own in self.points.items()
        }
        return log_odds(distances, scarcity(self.seconds[rows, None], other.seconds))

    def beside(self, other: "Voices") -> Floats:
        """[stretch]: the log odds that each and its counterpart are one speaker."""
        return log_odds(self.distances(other), scarcity(self.seconds, other.seconds))

    def distances(self, other: "Voices") -> dict[str, Floats]:
        """[stretch] for each cue: the squared distance from each to its counterpart."""
        return {name: ((own - other.points[name]) ** 2).sum(1) for name, own in self.points.items()}


def totals(rows: Floats, labels: Labels) -> Floats:
    """[label, ...]: the sums of the rows."""
    sums = np.zeros((labels.max() + 1, *rows.shape[1:]), rows.dtype)
    np.add.at(sums, labels, rows)
    return sums


def scarcity(first: Floats, second: Floats) -> Floats:
    """1/t₁ + 1/t₂"""
    inverses = (1 / np.maximum(own, _LEAST_SECONDS, dtype=np.float32) for own in (first, second))
    return np.add(*inverses)


def log_odds(
    distances: Mapping[str, Floats], scarce: Floats, calibration: Calibration | None = None
) -> Floats:
    """From the squared distances of whichever cues there are."""
    same_channel, new_channel, channel, change, session = calibration or _calibration_for(distances)

    def total(spreads: Mapping[str, Spread]) -> Floats:
        terms = (
            spreads[name].log_odds(own, scarce)
            for name, own in distances.items()
            if name in spreads
        )
        return sum(terms, np.zeros_like(scarce))

    steady = total(channel)
    widely = np.logaddexp(change, steady + session)
    either = np.logaddexp(steady + total(same_channel), widely + total(new_channel))
    return either - np.logaddexp(steady, 0)
