"""Speech, changes, clusters, and then boundaries moved by Viterbi resegmentation."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend, Utterance
from gmm.mixtures import COMPONENTS, SPEECH, adapt_means, sample_frames, train_mixture
from gmm.parallel import ordered_map, thread_count
from gmm.viterbi import best_path
from htkio import HTKError, HTKWarning, Kind
from mllr import default_layout
from tracking.diarization.changes import find_changes
from tracking.diarization.speech import find_speech, loudness
from tracking.evidence import Evidence, observe
from tracking.merit import membership
from tracking.recipes import Limits
from tracking.speakers import SAME_SPEAKER
from tracking.tracker import Tracking, track

_SWITCH_PENALTY = 150.0
_MAP_FRAMES = 10.0


class Recording(NamedTuple):
    features: NDArray[np.float32]
    """[frame, coefficient]"""
    least_variation: float = 0.0
    """Of its loudness, below which nothing is speech."""


class Segment(NamedTuple):
    recording: int
    start: int
    end: int


class Diarization(NamedTuple):
    segments: list[Segment]
    evidence: Evidence
    tracking: Tracking
    model: AcousticModel


def _cut(region: Segment, changes: Sequence[int]) -> Iterator[Segment]:
    for start, end in pairwise([0, *changes, region.end - region.start]):
        yield Segment(region.recording, region.start + start, region.start + end)


def _speech_regions(
    recordings: Sequence[Recording], kind: Kind, period: float
) -> Iterator[Segment]:
    for at, (features, least) in enumerate(recordings):
        levels = loudness(features, kind)
        spans = [(0, len(features))] if levels is None else find_speech(levels, period, least)
        yield from (Segment(at, start, end) for start, end in spans if end)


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
    """`model` is a mixture from `gmm.mixtures`; by default one is trained on the speech."""

    def frames(segment: Segment) -> NDArray[np.float32]:
        return recordings[segment.recording].features[segment.start : segment.end]

    if not (regions := list(_speech_regions(recordings, kind, period))):
        raise HTKError(2021, "there is no speech in the recordings")
    sample = sample_frames([partial(frames, region) for region in regions])
    mixture = AcousticModel.of(train_mixture(sample, components, kind, backend))

    def look_at(segments: list[Segment], under: AcousticModel) -> Evidence:
        utterances = [Utterance(str(segment), frames(segment), [SPEECH]) for segment in segments]
        return observe(under, utterances, backend=backend, on_progress=on_progress)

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

        def resegment(region: Segment) -> list[Segment]:
            path = best_path(voices, frames(region), loop)
            return list(_cut(region, path.frame[:-1].tolist()))

        segments = list(chain.from_iterable(ordered_map(resegment, regions, thread_count())))
        if len(segments) < limits.fewest:
            segments = pieces
        evidence = look_at(segments, model or mixture)
        result = track(
            evidence, limits, "speakers", same_speaker=same_speaker, on_progress=on_progress
        )
    return Diarization(segments, evidence, result, model or mixture)
