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
        recording, *times = rest.split()
        try:
            start, end = map(float, times)
            found.append(
                KaldiSegment(
                    name,
                    recording,
                    paths[recording],
                    start,
                    math.inf if end == -1 else end,
                    words.get(name),
                )
            )
        except (ValueError, KeyError):
            raise HTKError(
                5050, f"{where}: expected a recording of wav.scp, a start and an end"
            ) from None
    return found


def entry_between(name: str, path: str, extent: Extent, start: float, end: float) -> ScriptEntry:
    """The script entry for some seconds of a file, whether its rows are frames or samples."""
    rate = SECOND / extent.period
    duration = extent.count / rate
    if not 0 <= start < min(end, duration) or duration + _OVERHANG < end < math.inf:
        raise HTKError(
            6313, f"{name} runs from {start:g} to {end:g} s, but {path} lasts {duration:g} s"
        )
    first, stop = min(round(start * rate), extent.count - 1), round(min(end, duration) * rate)
    return ScriptEntry(
        name + (os.path.splitext(path)[1] or ".htk"), path, (first, max(stop - 1, first))
    )
