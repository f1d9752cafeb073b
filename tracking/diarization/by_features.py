"""Turns from features alone: speech, changes, speakers, and then Viterbi resegmentation."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from gmm import AcousticModel
from gmm.mixtures import adapt_means
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.viterbi import best_path
from tracking.clustering.trees import Tree
from tracking.diarization.changes import find_changes
from tracking.diarization.recordings import Recordings, Span
from tracking.diarization.speech import speech_in
from tracking.evidence.merit import Labels, membership
from tracking.speakers.joining import Link
from tracking.speakers.traits import Traits

Join = Callable[[Traits, Sequence[Link]], tuple[Labels, Tree]]

_SWITCH_PENALTY = 220.0
_MAP_FRAMES = 10.0
_PART = 3.0  # seconds
_ROUNDS = 1


def speech_regions(recordings: Recordings) -> list[Span]:
    return [
        Span(at, start, end)
        for at, own in enumerate(recordings.each)
        for start, end in speech_in(own.features, recordings.kind, recordings.period)
    ]


def _cut(region: Span, changes: Sequence[int]) -> Iterator[Span]:
    for start, end in pairwise([0, *changes, region.end - region.start]):
        yield Span(region.recording, region.start + start, region.start + end)


def _pieces(recordings: Recordings, regions: Sequence[Span]) -> list[Span]:
    def cut(region: Span) -> Iterator[Span]:
        statics = recordings.frames(region)[:, : recordings.order_sizes[0]]
        return _cut(region, find_changes(statics, recordings.period))

    return list(chain.from_iterable(ordered_map(cut, regions, thread_count())))


def _parts(spans: Sequence[Span], period: float) -> Iterator[Span]:
    """Short enough that few hide a change that was missed."""
    for span in spans:
        size = span.end - span.start
        count = max(round(size * period / _PART), 1)
        yield from _cut(span, [size * part // count for part in range(1, count)])


def _resegment(
    recordings: Recordings,
    mixture: AcousticModel,
    regions: Sequence[Span],
    spans: Sequence[Span],
    labels: Labels,
) -> list[Span]:
    """The best path through a loop of the mixture, adapted to each speaker."""
    speech = (
        np.concatenate([recordings.frames(spans[at]) for at in np.flatnonzero(own).tolist()])
        for own in membership(labels)
    )
    voices = adapt_means(mixture, speech, _MAP_FRAMES, recordings.backend)
    loop = [(0, 0, (voice,), -_SWITCH_PENALTY, 0, 0) for voice in range(labels.max() + 1)]

    def turns(region: Span) -> Iterator[Span]:
        return _cut(region, best_path(voices, recordings.frames(region), loop).frame[:-1].tolist())

    return list(chain.from_iterable(ordered_map(turns, regions, thread_count())))


def find_turns(
    recordings: Recordings,
    regions: Sequence[Span],
    mixture: AcousticModel,
    join: Join,
    fewest: int,
) -> list[Span]:
    """Within the regions of speech: at least `fewest`, if it has as many changes."""
    spans = _pieces(recordings, regions)
    for _ in range(_ROUNDS):
        spans = list(_parts(spans, recordings.period))
        labels, _ = join(
            recordings.traits(recordings.stretches(spans)), recordings.neighbours(spans)
        )
        moved = _resegment(recordings, mixture, regions, spans, labels)
        spans = moved if len(moved) >= fewest else spans
    return spans
