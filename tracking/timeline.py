"""Where segments lie in their recordings."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import ScriptEntry
from htkio.files import stem
from htkio.lists import distinct_names

_AFTER_SHOW = r"_(.+)_(\d+)_(\d+)_([^_]+)"
_SLACK_FRAMES = 10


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


def broadcast_name(recording: str, speaker: str, start: int, end: int) -> str:
    """A name that `BroadcastName` parses, from which `identify` can take the truth."""
    return f"{recording}_{speaker.replace('/', '-')}_{start}_{end}_NA"


class Turn(NamedTuple):
    recording: str
    start: float
    """In seconds, as is `end`."""
    end: float
    speaker: str = ""
    channel: str = "1"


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
    parsed = None if recording else BroadcastName.parse(name, stem(entry.path))
    if entry.frames and parsed and parsed.show == stem(entry.path):
        parsed = None  # its place in the show's own file is exact, whatever the frame rate
    if parsed and abs(parsed.end - parsed.start - frames) <= _SLACK_FRAMES:
        return Turn(parsed.show, parsed.start * period, parsed.end * period)
    if entry.frames is None:
        return Turn(name, 0, frames * period)
    first, last = entry.frames
    channel = str(entry.channel or 1)
    return Turn(recording or stem(entry.path), first * row, (last + 1) * row, channel=channel)


def tell_recordings_apart(entries: Sequence[ScriptEntry], turns: Sequence[Turn]) -> list[Turn]:
    """Recordings that take their names from files of one name get their folders too."""
    named = [turn.recording == stem(entry.path) for entry, turn in zip(entries, turns, strict=True)]
    names = distinct_names(os.path.normpath(e.path) for e in compress(entries, named))
    return [
        turn._replace(recording=names[os.path.normpath(entry.path)]) if is_named else turn
        for entry, turn, is_named in zip(entries, turns, named, strict=True)
    ]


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
