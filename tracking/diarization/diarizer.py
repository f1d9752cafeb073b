"""Speech, changes, clusters, and then boundaries moved by Viterbi resegmentation."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend, Utterance
from gmm.mixtures import COMPONENTS, SPEECH, adapt_means, sample_frames, train_mixture
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.viterbi import best_path
from htkio import HTKError, HTKWarning, Kind, Segment
from htkio.errors import some_of, warn
from htkio.frontend.audio import Extent
from htkio.reprs import brief
from mllr import default_layout
from tracking.clustering.limits import Limits
from tracking.diarization.changes import find_changes
from tracking.diarization.speech import find_speech, least_variation, loudness
from tracking.evidence.merit import membership
from tracking.evidence.observing import observe
from tracking.evidence.records import Evidence
from tracking.speakers.joining import SAME_SPEAKER
from tracking.tracker import Tracking, track

_SWITCH_PENALTY = 150.0
_MAP_FRAMES = 10.0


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

    def segment(self, start: int, end: int, speaker: str, nominal_period: float) -> Segment:
        period, source = self.period or nominal_period, self.source
        channel = str((source and source.channel) or 1)
        segment = Segment(
            self.name, start * period, end * period, speaker, channel
        ).with_broadcast_name()
        return segment.read_from(*source) if source else segment


class _Span(NamedTuple):
    recording: int
    start: int
    end: int


@brief
class Diarization(NamedTuple):
    """Who speaks when, and what that rests on."""

    segments: list[Segment]
    """With their recordings, times in seconds, and speakers."""
    evidence: Evidence
    tracking: Tracking
    model: AcousticModel
    recordings: list[str]
    """Their names, with any in which nobody speaks."""


def _cut(region: _Span, changes: Sequence[int]) -> Iterator[_Span]:
    for start, end in pairwise([0, *changes, region.end - region.start]):
        yield _Span(region.recording, region.start + start, region.start + end)


def _speech_regions(recordings: Sequence[Recording], kind: Kind, period: float) -> Iterator[_Span]:
    for at, (features, *_) in enumerate(recordings):
        levels = loudness(features, kind)
        spans = (
            [(0, len(features))]
            if levels is None
            else find_speech(levels, period, least_variation(kind))
        )
        yield from (_Span(at, start, end) for start, end in spans if end)


def diarize(
    recordings: Sequence[Recording],
    kind: Kind,
    period: float = 0.01,
    limits: Limits = Limits(),
    *,
    model: AcousticModel | None = None,
    components: int = COMPONENTS,
    same_speaker: float = SAME_SPEAKER,
    backend: Backend | None = None,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Diarization:
    """Find who speaks when in recordings of one kind of features, `period` seconds apart.

    `model` is a mixture from `gmm.mixtures`; by default one of `components` is trained on the
    speech. A higher `same_speaker` gives more speakers.
    """
    recordings = [
        own._replace(name=own.name or f"recording{at}") for at, own in enumerate(recordings, 1)
    ]

    def frames(segment: _Span) -> NDArray[np.floating]:
        return recordings[segment.recording].features[segment.start : segment.end]

    if not (regions := list(_speech_regions(recordings, kind, period))):
        raise HTKError(2021, "there is no speech in the recordings")
    sample = sample_frames(map(frames, regions[:: len(regions) // 2000 + 1]))
    mixture = AcousticModel.of(train_mixture(sample, components, kind, backend))

    def look_at(segments: list[_Span], under: AcousticModel) -> Evidence:
        utterances = [Utterance(str(segment), frames(segment), [SPEECH]) for segment in segments]
        return replace(
            observe(under, utterances, backend=backend, on_progress=on_progress), period=period
        )

    statics = slice(default_layout(mixture).block_sizes[0])
    pieces = [s for r in regions for s in _cut(r, find_changes(frames(r)[:, statics], period))]
    with warnings.catch_warnings(
        action="ignore", category=HTKWarning
    ):  # of transforms, which go unused
        labels = track(look_at(pieces, mixture), reassign=False, on_progress=on_progress).labels
        clusters = [[pieces[at] for at in np.flatnonzero(own)] for own in membership(labels)]
        speech = (np.concatenate(list(map(frames, cluster))) for cluster in clusters)
        voices = adapt_means(mixture, speech, _MAP_FRAMES, backend)
        loop = [(0, 0, (voice,), -_SWITCH_PENALTY, 0, 0) for voice in range(len(clusters))]

        def resegment(region: _Span) -> list[_Span]:
            path = best_path(voices, frames(region), loop)
            return list(_cut(region, path.frame[:-1].tolist()))

        segments = list(chain.from_iterable(ordered_map(resegment, regions, thread_count())))
        if len(segments) < limits.fewest:
            segments = pieces
        evidence = look_at(segments, model or mixture)
        result = track(
            evidence, limits, "speakers", same_speaker=same_speaker, on_progress=on_progress
        )
    turns = [
        recordings[at].segment(start, end, speaker, period)
        for (at, start, end), speaker in zip(segments, result.clusters, strict=True)
    ]
    names = [recording.name for recording in recordings]
    if silent := sorted(set(names) - {turn.recording for turn in turns}):
        warn(f"there is no speech in {some_of(silent)}")
    evidence = replace(evidence, main=replace(evidence.main, segments=turns))
    return Diarization(turns, evidence, result, model or mixture, names)
