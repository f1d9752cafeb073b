"""Where segments lie in their recordings, and RTTM files of who speaks when."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError, ScriptEntry
from htkio.errors import place
from htkio.files import StrPath, read_text, stem

_NAME = re.compile(r"([^_]+)_(.+)_(\d+)_(\d+)_([^_]+)")
_SLACK_FRAMES = 10


class BroadcastName(NamedTuple):
    """A name such as a960610_Chris_Beary_22783_23378_F0."""

    show: str
    speaker: str
    start: int
    end: int
    condition: str

    @classmethod
    def parse(cls, name: str) -> "BroadcastName | None":
        match = _NAME.fullmatch(name.rpartition("/")[2])
        return match and cls(match[1], match[2], int(match[3]), int(match[4]), match[5])


def broadcast_name(recording: str, speaker: str, start: int, end: int) -> str:
    """A name that `BroadcastName` parses, from which `identify` can take the truth."""
    return f"{recording.replace('_', '-')}_{speaker}_{start}_{end}_NA"


class Turn(NamedTuple):
    recording: str
    start: float
    """In seconds, as is `end`."""
    end: float
    speaker: str = ""


def locate(
    entry: ScriptEntry,
    name: str,
    frames: int,
    period: float,
    row: float,
    recording: str | None = None,
) -> Turn:
    """By its name's frame numbers if they fit its length, or else by its place in its file.

    `period` is the seconds between frames, and `row` those between the file's frames or samples.
    """
    parsed = None if recording else BroadcastName.parse(name)
    if parsed and abs(parsed.end - parsed.start - frames) <= _SLACK_FRAMES:
        return Turn(parsed.show, parsed.start * period, parsed.end * period)
    if entry.frames is None:
        return Turn(name, 0, frames * period)
    return Turn(recording or stem(entry.path), entry.frames[0] * row, (entry.frames[1] + 1) * row)


def join_turns(turns: Iterable[Turn]) -> list[Turn]:
    """Make one of each run of turns that touch and have the same speaker."""
    joined: list[Turn] = []
    for turn in sorted(turns):
        if joined and joined[-1]._replace(start=joined[-1].end, end=turn.end) == turn:
            turn = turn._replace(start=joined.pop().start)
        joined.append(turn)
    return joined


def consecutive(turns: Sequence[Turn]) -> NDArray[np.bool_] | None:
    """[segment, segment]: which follows which in a recording; None if no two share one."""
    table = np.zeros((len(turns),) * 2, bool)
    for a, b in pairwise(sorted(range(len(turns)), key=turns.__getitem__)):
        table[a, b] = turns[a].recording == turns[b].recording
    return table if table.any() else None


def format_rttm(turns: Iterable[Turn]) -> str:
    """White space, which RTTM cannot hold in a name, becomes an underscore."""
    rows = (
        ("_".join(r.split()), start, end - start, "_".join(s.split()))
        for r, start, end, s in sorted(turns)
    )
    return "".join(
        "SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n".format(*row) for row in rows
    )


def _fields(path: StrPath) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith((";", "#")):
            yield place(path, number), line.split()


def _seconds(where: str, *words: str) -> list[float]:
    try:
        times = list(map(float, words))
    except ValueError:
        times = [math.nan]
    if not all(0 <= time < math.inf for time in times):
        raise HTKError(5050, f"{where}: expected times in seconds, found {' and '.join(words)}")
    return times


def read_rttm(path: StrPath) -> list[Turn]:
    turns = []
    for where, fields in _fields(path):
        if len(fields) < 8:
            raise HTKError(5050, f"{where}: an RTTM line has nine or ten fields, not {len(fields)}")
        if fields[0].upper() == "SPEAKER":
            start, duration = _seconds(where, *fields[3:5])
            turns.append(Turn(fields[1], start, start + duration, fields[7]))
    return turns


def read_uem(path: StrPath) -> list[Turn]:
    """The regions to score."""
    regions = []
    for where, fields in _fields(path):
        if len(fields) != 4:
            raise HTKError(5050, f"{where}: expected a recording, a channel, a start and an end")
        start, end = _seconds(where, *fields[2:])
        regions.append(Turn(fields[0], start, end))
    return regions
