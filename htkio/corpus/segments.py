"""Segments, and where they lie in their recordings."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.corpus.scripts import ScriptEntry, distinct_names
from htkio.errors import HTKError, some_of
from htkio.files import stem
from htkio.frontend.audio import Extent
from htkio.frontend.sounds import SECOND
from htkio.reprs import brief

_AFTER_SHOW = r"_(.+)_(\d+)_(\d+)_([^_]+)"
USUAL_PERIOD = 0.01
"""Seconds between frames, where nothing says."""

_SLACK_FRAMES = 10
_OVERHANG = 0.5  # seconds by which a segment may pass its recording's end, as times get rounded


class BroadcastName(NamedTuple):
    """A name such as a960610_Chris_Beary_22783_23378_F0."""

    show: str
    speaker: str
    start: int
    end: int
    condition: str

    @classmethod
    def parse(cls, name: str, recording: str = "") -> "BroadcastName | None":
        """The show ends at the first underscore, unless the name begins with this `recording`."""
        name, show = name.rpartition("/")[2], recording.rpartition("/")[2]
        match = re.fullmatch(f"([^_]+){_AFTER_SHOW}", name)
        if "_" in show and name.startswith(show):
            match = re.fullmatch(f"(.{{{len(show)}}}){_AFTER_SHOW}", name) or match
        return match and cls(match[1], match[2], int(match[3]), int(match[4]), match[5])


@brief
class Segment(NamedTuple):
    """A stretch of one channel of a recording: a turn of an RTTM file, or an entry of a list."""

    recording: str
    """Empty until a script's entry has been placed."""
    start: float
    """In seconds, as is `end`."""
    end: float
    speaker: str = ""
    channel: str = "1"
    name: str = ""
    """What tables call it."""
    source: ScriptEntry | None = None
    """Where its samples or frames are."""
    words: Sequence[str] | None = None
    """If its list gives them."""
    condition: str = ""

    @classmethod
    def of_entry(cls, entry: ScriptEntry) -> "Segment":
        """Not yet placed, which would take reading the file's header."""
        return cls("", 0, 0, name=entry.name, source=entry)

    @property
    def entry(self) -> ScriptEntry:
        """`source`, which must be known."""
        if self.source is None:
            raise HTKError(5051, f"the segment {self.name} did not come from a file")
        return self.source

    def read_from(self, path: str, extent: Extent, channel: int | None = None) -> "Segment":
        """With its source in this file. An infinite end is that of the file."""
        rate = SECOND / extent.period
        duration, start, end = extent.count / rate, self.start, self.end
        if not 0 <= start < min(end, duration) or duration + _OVERHANG < end < math.inf:
            times = f"{start:g} to {end:g} s, but {path} lasts {duration:g} s"
            raise HTKError(6313, f"{self.name} runs from {times}")
        if channel is not None and channel > extent.channels:
            raise HTKError(
                6313, f"{self.name} is on channel {channel}, but {path} has {extent.channels}"
            )
        first = min(round(start * rate), extent.count - 1)
        last = max(round(min(end, duration) * rate) - 1, first)
        logical = self.name + (os.path.splitext(path)[1] or ".htk")
        return self._replace(
            end=min(end, duration), source=ScriptEntry(logical, path, (first, last), channel)
        )

    def with_broadcast_name(self) -> "Segment":
        """A script has no fields, so it keeps the speaker only in a name like the thesis's."""
        speaker = "_".join(self.speaker.replace("/", "-").split())
        times = f"{round(100 * self.start)}_{round(100 * self.end)}"
        side = "" if self.channel == "1" else self.channel
        return self._replace(name=f"{self.recording}_{speaker}_{times}_NA{side}")

    def placed(self, extent: Extent, period: float) -> "Segment":
        """By its name's frames, `period` seconds apart, if they fit; or else by its place in its file."""
        entry, row, file = self.entry, extent.period / SECOND, stem(self.entry.path)
        first, last = entry.frames or (0, extent.count - 1)
        recording = file if entry.frames else self.name
        found = self._replace(recording=recording, start=first * row, end=(last + 1) * row)
        if (parsed := BroadcastName.parse(self.name, file)) is None:
            return found
        found = found._replace(speaker=parsed.speaker, condition=parsed.condition)
        fits = abs(parsed.end - parsed.start - (found.end - found.start) / period) <= _SLACK_FRAMES
        if not fits or parsed.show == recording:  # a place in the show's own file is exact
            return found
        return found._replace(
            recording=parsed.show, start=parsed.start * period, end=parsed.end * period
        )


def with_distinct_names(segments: Sequence[Segment]) -> list[Segment]:
    """A name has no extension, and no folder unless that is all that tells two files apart."""
    uses = Counter(segment.entry.name for segment in segments)
    entries = (segment.entry for segment in segments)
    names = [e.name if uses[e.name] == 1 else os.path.splitext(e.logical)[0] for e in entries]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise HTKError(5051, f"segments are listed more than once: {some_of(repeated)}")
    return [own._replace(name=name) for own, name in zip(segments, names, strict=True)]


def with_distinct_recordings(segments: Sequence[Segment]) -> list[Segment]:
    """Recordings that take their names from files of one name get their folders too."""
    paths = {
        at: os.path.normpath(own.entry.path)
        for at, own in enumerate(segments)
        if own.recording == stem(own.entry.path)
    }
    names = distinct_names(paths.values())
    return [
        own._replace(recording=names[paths[at]]) if at in paths else own
        for at, own in enumerate(segments)
    ]


def in_time_order(segments: Iterable[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda segment: segment[:5])


def join_turns(segments: Iterable[Segment]) -> list[Segment]:
    """Make one turn of each run of segments that touch and have the same speaker."""
    joined: list[Segment] = []
    for turn in (Segment(*segment[:5]) for segment in in_time_order(segments)):
        if joined and joined[-1]._replace(start=joined[-1].end, end=turn.end) == turn:
            turn = turn._replace(start=joined.pop().start)
        joined.append(turn)
    return joined


def consecutive(segments: Sequence[Segment]) -> NDArray[np.bool_]:
    """[segment, segment]: which follows which in a recording; or in the list, if no two share one."""
    table = np.zeros((len(segments),) * 2, bool)
    for a, b in pairwise(sorted(range(len(segments)), key=lambda at: segments[at][:3])):
        table[a, b] = segments[a].recording == segments[b].recording != ""
    return table if table.any() else np.eye(len(segments), k=1, dtype=bool)
