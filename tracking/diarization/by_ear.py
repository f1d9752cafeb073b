"""Turns from audio: a network's local voices, joined into speakers."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm import get_backend
from gmm.runtime.arrays import starts_of
from htkio import HTKError
from tracking.diarization.recordings import Recordings, Span
from tracking.diarization.speech import runs_of
from tracking.diarization.windows import STEP, Hearing, find_links, hear, vote
from tracking.evidence.merit import Labels
from tracking.neural.networks import Networks
from tracking.neural.running import Samples
from tracking.speakers.joining import Link

_SHORTEST_PAUSE, _SHORTEST_TURN = 0.5, 0.15  # seconds


class _Listener:
    """Hears one recording, in this process or on a worker."""

    def __init__(
        self, networks: Networks, on_progress: Callable[[int], None] = lambda steps: None
    ) -> None:
        self.networks, self.on_progress = networks, on_progress

    def __reduce__(self) -> tuple[Any, ...]:
        return _Listener, (self.networks,)  # only this process shows progress

    def __call__(self, job: tuple[Callable[[float, float], Samples], float]) -> Hearing:
        if not (segmenter := self.networks.segmenter):
            raise HTKError(
                5010, "a worker has no segmentation network; give --models a shared folder"
            )
        return hear(*job, segmenter, self.networks.embedder, self.on_progress)


class LocalVoices:
    """Those of all the recordings, in turn."""

    def __init__(self, recordings: Recordings, hearings: Sequence[Hearing], name: str = "") -> None:
        """`name` is that of the hearings' embeddings, if they have any."""
        self.recordings, self.hearings, self.name = recordings, hearings, name
        self.starts = starts_of([len(own.voices) for own in hearings])

    @classmethod
    def hear(
        cls,
        recordings: Recordings,
        networks: Networks,
        on_progress: Callable[[int], None] = lambda steps: None,
    ) -> "LocalVoices | None":
        """None unless all the recordings have audio, and the segmenter can be had."""
        if not all(own.audio for own in recordings.each) or not networks.segmenter:
            return None
        jobs = [
            (own.audio, len(own.features) * (own.period or recordings.period))
            for own in recordings.each
        ]
        backend, hearings = recordings.backend or get_backend(), []
        for hearing in backend.map(_Listener(networks, on_progress), jobs):
            hearings.append(hearing)
            on_progress(1)
        return cls(recordings, hearings, networks.embedder.name if networks.embedder else "")

    def sources(self) -> list[int]:
        """[voice]: its recording"""
        return [at for at, own in enumerate(self.hearings) for _ in own.voices]

    def _scale(self, at: int) -> float:
        """Frames of the features for each of the windows'."""
        return STEP / (self.recordings.each[at].period or self.recordings.period)

    def stretches(self) -> Iterator[NDArray[np.floating]]:
        """[voice]: its [frame, coefficient] features"""
        for at, (features, *_) in enumerate(self.recordings.each):
            for voice in self.hearings[at].voices:
                frames = np.minimum(voice.frames * self._scale(at), len(features) - 1)
                yield features[np.unique(frames.astype(int))]

    def embeddings(self) -> dict[str, NDArray[np.float32]]:
        rows = np.array([row for own in self.hearings for row in own.embeddings])
        return {self.name: rows} if self.name else {}

    def links(self) -> list[Link]:
        return [
            link._replace(first=start + link.first, second=start + link.second)
            for start, own in zip(self.starts.tolist(), self.hearings, strict=False)
            for link in find_links(own)
        ]

    def _turns(self, labels: Labels) -> Iterator[tuple[Span, int]]:
        pause, shortest = round(_SHORTEST_PAUSE / STEP), round(_SHORTEST_TURN / STEP)
        for at, own in enumerate(np.split(labels, self.starts[1:-1])):
            scale = self._scale(at)
            for speaker, speaks in vote(self.hearings[at], own):
                for start, end in runs_of(speaks, pause, shortest):
                    yield Span(at, int(start * scale), math.ceil(end * scale - 1e-6)), speaker

    def turns(self, labels: Labels) -> tuple[list[Span], list[int]]:
        """In order, with their speakers, from each local voice's. They may overlap."""
        found = sorted(self._turns(labels))
        return [span for span, _ in found], [speaker for _, speaker in found]
