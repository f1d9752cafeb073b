"""Whole recordings, and spans of them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend
from gmm.mixtures import sample_frames, train_mixture
from htkio import Kind, Segment
from htkio.frontend.audio import Extent
from htkio.reprs import brief
from tracking.neural.running import Samples
from tracking.neural.voiceprints import voiceprints
from tracking.speakers.joining import Link
from tracking.speakers.traits import Traits

Stretches = Sequence[NDArray[np.floating]]
"""[stretch]: its [frame, coefficient] features"""

_MOST_SAMPLED = 2000
_GOING_ON = 2.0  # log odds
_NEAR = 2.0  # seconds


class Source(NamedTuple):
    path: str
    extent: Extent
    channel: int | None


@brief
class Recording(NamedTuple):
    """A whole recording's features, and what is known of where they came from."""

    features: NDArray[np.floating]
    """[frame, coefficient]"""
    name: str = ""
    period: float | None = None
    """The true seconds between frames, if that is not the nominal period."""
    source: Source | None = None
    audio: Callable[[float, float], Samples] | None = None
    """Gives the samples between two times, at 16 kHz and from -1 to 1."""

    def segment(self, start: int, end: int, speaker: str, nominal_period: float) -> Segment:
        period, source = self.period or nominal_period, self.source
        channel = str((source and source.channel) or 1)
        segment = Segment(
            self.name, start * period, end * period, speaker, channel
        ).with_broadcast_name()
        return segment.read_from(*source) if source else segment


class Span(NamedTuple):
    """Frames of one of the recordings."""

    recording: int
    start: int
    end: int


class Recordings:
    """Some whose features are of one kind, and `period` seconds apart."""

    def __init__(
        self, each: Sequence[Recording], kind: Kind, period: float, backend: Backend | None = None
    ) -> None:
        self.each, self.kind, self.period, self.backend = each, kind, period, backend

    def others(self, each: Sequence[Recording]) -> "Recordings":
        return Recordings(each, self.kind, self.period, self.backend)

    @cached_property
    def order_sizes(self) -> tuple[int, ...]:
        return tuple(filter(None, self.kind.order_sizes(self.each[0].features.shape[1])))

    def frames(self, span: Span) -> NDArray[np.floating]:
        return self.each[span.recording].features[span.start : span.end]

    def stretches(self, spans: Sequence[Span]) -> Stretches:
        return list(map(self.frames, spans))

    def traits(self, stretches: Stretches) -> Traits:
        found = Traits.of_frames(stretches, self.order_sizes, self.period)
        return found.with_embeddings(voiceprints(stretches, self.kind, self.period))

    def neighbours(self, spans: Sequence[Span]) -> list[Link]:
        """Whoever speaks is likely to go on."""
        return [
            Link(at, at + 1, _GOING_ON)
            for at, (a, b) in enumerate(pairwise(spans))
            if a.recording == b.recording and (b.start - a.end) * self.period < _NEAR
        ]

    def train_mixture(self, spans: Sequence[Span], components: int) -> AcousticModel:
        sample = sample_frames(map(self.frames, spans[:: len(spans) // _MOST_SAMPLED + 1]))
        return AcousticModel.of(train_mixture(sample, components, self.kind, self.backend))
