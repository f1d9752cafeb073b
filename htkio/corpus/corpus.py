"""Segments, with the means to load their features and transcripts."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from htkio.corpus.scripts import ScriptEntry
from htkio.corpus.segments import (
    USUAL_PERIOD,
    Segment,
    with_distinct_names,
    with_distinct_recordings,
)
from htkio.errors import HTKError
from htkio.features.kinds import Kind
from htkio.features.loader import FeatureLoader
from htkio.features.parameters import Expected
from htkio.frontend.audio import Extent
from htkio.frontend.sounds import SECOND
from htkio.masks import apply_mask
from htkio.reprs import brief
from htkio.transcripts.labels import LabelStore

_SAMPLE = 32


@brief
@dataclass(frozen=True, eq=False)
class Corpus:
    """Nothing is loaded until it is asked for. `read_corpus` makes one from files."""

    segments: list[Segment]
    loader: FeatureLoader
    labels: LabelStore = field(default_factory=LabelStore)

    @classmethod
    def of_entries(
        cls, entries: Iterable[ScriptEntry], loader: FeatureLoader, labels: LabelStore
    ) -> "Corpus":
        """As HTK's tools see a script: entries may repeat, and are not placed in recordings."""
        return cls(list(map(Segment.of_entry, entries)), loader, labels)

    def __len__(self) -> int:
        return len(self.segments)

    @cached_property
    def _first(self) -> Extent:
        return self.loader.extent(self.segments[0].entry.path)

    @property
    def kind(self) -> Kind:
        """Of the first segment's features."""
        return self.loader.target_for(self._first.kind)

    @property
    def period(self) -> float:
        """The nominal seconds between the first segment's frames."""
        coded = self._first.is_audio and self.loader.coder.front.targetrate
        return (coded or self._first.period) / SECOND

    def transcript(self, segment: Segment, vocabulary: Container[str] = ()) -> Sequence[str]:
        """The list's own words, unless other transcripts were named."""
        if segment.words is None or self.labels.mlfs or self.labels.folder:
            return self.labels.names(segment.entry.logical, vocabulary)
        return segment.words

    def features(self, step: int = 1) -> Iterator[NDArray[np.float32]]:
        """[frame, coefficient] for every `step`th segment in turn. They must be alike."""
        expected = None
        for entry in (segment.entry for segment in self.segments[::step]):
            found = self.loader.load(entry)
            if found.kind.base == "WAVEFORM":
                raise HTKError(6371, f"{entry.path} is audio: the configuration needs a TARGETKIND")
            expected = expected or Expected.like(found, entry.path)
            yield expected.check(found, entry.path).values

    def with_speakers(self, mask: str, most: int | None = None) -> "Corpus":
        """With the speakers that an HTK mask finds, and only each one's first `most` segments."""
        segments, counts = [], Counter[str]()
        for segment in self.segments:
            speaker = apply_mask(mask, segment.entry.logical)
            counts[speaker] += 1
            if not most or counts[speaker] <= most:
                segments.append(segment._replace(speaker=speaker))
        return replace(self, segments=segments)

    def placed(self) -> "Corpus":
        """With a distinct name, a recording and times for every segment, from the files' headers."""
        extent, segments = cache(self.loader.extent), []
        for segment in with_distinct_names(self.segments):
            own = extent(segment.entry.path)
            if not segment.recording:
                segment = segment.placed(own, self.loader.seconds_per_frame(own))
                segment = segment._replace(channel=str(segment.entry.channel or 1))
            if own.channels > 1 and not segment.entry.channel:
                segment = segment._replace(channel=str(self.loader.reader.channel or 1))
            segments.append(segment)
        return replace(self, segments=with_distinct_recordings(segments))

    def estimate_frames(self) -> float:
        """From a few segments. One that cannot be read is reported when its turn comes."""
        sample, frames = self.segments[:: len(self) // _SAMPLE + 1], 0.0
        for entry in (segment.entry for segment in sample):
            with suppress(HTKError):
                extent = self.loader.extent(entry.path)
                first, last = entry.frames or (1, extent.count)
                frames += (last - first + 1) * extent.period / SECOND / USUAL_PERIOD
        return frames * len(self) / len(sample)
