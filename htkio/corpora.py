"""Other tools' lists of segments: Kaldi data directories, and any table of times in recordings."""

import math
import os
from collections.abc import Iterator
from typing import NamedTuple

from htkio.audio import SECOND, Extent
from htkio.errors import HTKError, place
from htkio.files import read_text
from htkio.lists import ScriptEntry

_OVERHANG = 0.5  # seconds by which a segment may pass its recording's end, as times get rounded


class KaldiSegment(NamedTuple):
    name: str
    recording: str
    path: str
    start: float
    """In seconds, as is `end`, which is infinite for the rest of the recording."""
    end: float
    words: list[str] | None
    channel: int | None = None
    """From 1, although Kaldi counts from 0."""


def _rows(path: str, least: int) -> Iterator[tuple[str, str, str]]:
    """Each line's place, its key, and the rest."""
    seen = set()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if words := line.split(None, 1):
            if len(line.split()) < least or words[0] in seen:
                raise HTKError(5050, f"{place(path, number)}: {words[0]} is repeated or incomplete")
            seen.add(words[0])
            yield place(path, number), words[0], "".join(words[1:]).strip()


def read_kaldi_directory(folder: str) -> list[KaldiSegment]:
    """From `wav.scp`, and from `segments` and `text` if they are there."""
    listing, segments, text = (
        os.path.join(folder, name) for name in ("wav.scp", "segments", "text")
    )
    paths = {}
    for where, recording, path in _rows(listing, 2):
        if path.endswith("|"):
            raise HTKError(
                5050, f"{where}: commands in data files are never run; name an audio file"
            )
        paths[recording] = path
    words = {name: rest.split() for _, name, rest in _rows(text, 1)} if os.path.exists(text) else {}
    if not os.path.exists(segments):
        return [KaldiSegment(n, n, path, 0, math.inf, words.get(n)) for n, path in paths.items()]
    found = []
    for where, name, rest in _rows(segments, 4):
        recording, *fields = rest.split()
        try:
            start, end = map(float, fields[:2])
            [index] = map(int, fields[2:] or ["-1"])
            path = paths[recording]
        except (ValueError, KeyError):
            raise HTKError(
                5050, f"{where}: expected a recording of wav.scp, a start, an end and any channel"
            ) from None
        end = math.inf if end == -1 else end
        channel = index + 1 if index >= 0 else None
        found.append(KaldiSegment(name, recording, path, start, end, words.get(name), channel))
    return found


def entry_between(
    name: str, path: str, extent: Extent, start: float, end: float, channel: int | None = None
) -> ScriptEntry:
    """The script entry for some seconds of a file, whether its rows are frames or samples."""
    rate = SECOND / extent.period
    duration = extent.count / rate
    if not 0 <= start < min(end, duration) or duration + _OVERHANG < end < math.inf:
        raise HTKError(
            6313, f"{name} runs from {start:g} to {end:g} s, but {path} lasts {duration:g} s"
        )
    if channel is not None and channel > extent.channels:
        raise HTKError(6313, f"{name} is on channel {channel}, but {path} has {extent.channels}")
    first, stop = min(round(start * rate), extent.count - 1), round(min(end, duration) * rate)
    logical = name + (os.path.splitext(path)[1] or ".htk")
    return ScriptEntry(logical, path, (first, max(stop - 1, first)), channel)
