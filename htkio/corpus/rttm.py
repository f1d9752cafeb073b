"""NIST's files: RTTM of who speaks when, UEM of what to score, and STM of what was said."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from htkio.corpus.segments import Segment, in_time_order
from htkio.corpus.tables import unify_spellings
from htkio.errors import HTKError
from htkio.files import StrPath, read_fields

_CHANNEL = re.compile(r"\d+|[A-Za-z]|<?NA>?", re.IGNORECASE)
_CONFIDENCE = re.compile(r"<?NA>?|[-+]?\d*\.\d+(e[-+]?\d+)?", re.IGNORECASE)
_BAD_FILE = 5050
_UNSCORED = "IGNORE_TIME_SEGMENT_IN_SCORING"


def rttm_name(name: str) -> str:
    """White space, which RTTM cannot hold in a name, becomes an underscore."""
    return "_".join(name.split())


def format_rttm(turns: Iterable[Segment]) -> str:
    return "".join(
        f"SPEAKER {rttm_name(recording)} {channel} {start:.3f} {end - start:.3f} "
        f"<NA> <NA> {rttm_name(speaker)} <NA> <NA>\n"
        for recording, start, end, speaker, channel, *_ in in_time_order(turns)
    )


def _seconds(where: str, *words: str) -> list[float]:
    try:
        times = list(map(float, words))
    except ValueError:
        times = [math.nan]
    if not all(0 <= time < math.inf for time in times):
        raise HTKError(
            _BAD_FILE, f"{where}: expected times in seconds, found {' and '.join(words)}"
        )
    return times


def _channel(word: str) -> str:
    """Sides A and B are channels 1 and 2."""
    if len(word) == 1 and word.isalpha():
        return str(ord(word.upper()) - ord("A") + 1)
    return str(int(word)) if word.isdecimal() else "1"


def _speaker(fields: list[str]) -> tuple[str, str]:
    """From the eighth field on: the name, and any doubtful field that follows it."""
    if len(fields) > 3:
        has_both = _CONFIDENCE.fullmatch(fields[-2]) or fields[-1] != "<NA>"
        return " ".join(fields[: -2 if has_both else -1]), ""
    return fields[0], "" if len(fields) == 1 or _CONFIDENCE.fullmatch(fields[1]) else fields[1]


def read_rttm(path: StrPath) -> list[Segment]:
    """The file's turns. A speaker's name may hold spaces, if all ten fields are there."""
    turns, doubtful = [], dict[tuple[str, str], str]()
    for where, _, fields in read_fields(path, (";", "#")):
        if len(fields) < 8:
            raise HTKError(
                _BAD_FILE, f"{where}: an RTTM line has nine or ten fields, not {len(fields)}"
            )
        if fields[0].upper() != "SPEAKER":
            continue
        if not _CHANNEL.fullmatch(fields[2]) or (len(fields) > 10 and fields[5][-1].isdigit()):
            raise HTKError(
                _BAD_FILE, f"{where}: expected a recording's name with no spaces, and a channel"
            )
        start, duration = _seconds(where, *fields[3:5])
        speaker, rest = _speaker(fields[7:])
        if doubtful.setdefault((fields[1], speaker), rest) != rest:
            raise HTKError(
                _BAD_FILE,
                f"{where}: what follows {speaker} may be a confidence or more of the name; "
                "write names without spaces, or end each line with <NA> <NA>",
            )
        turns.append(Segment(fields[1], start, start + duration, speaker, _channel(fields[2])))

    speakers = defaultdict(list)
    for turn in turns:
        speakers[turn.recording].append(turn.speaker)
    unified = {name: iter(unify_spellings(path, own)) for name, own in speakers.items()}
    return [turn._replace(speaker=next(unified[turn.recording])) for turn in turns]


def read_uem(path: StrPath) -> list[Segment]:
    """The regions to score."""
    regions = []
    for where, _, fields in read_fields(path, (";", "#")):
        if len(fields) != 4:
            raise HTKError(
                _BAD_FILE, f"{where}: expected a recording, a channel, a start and an end"
            )
        start, end = _seconds(where, *fields[2:])
        if end < start:
            raise HTKError(_BAD_FILE, f"{where}: the region ends before it starts")
        regions.append(Segment(fields[0], start, end, channel=_channel(fields[1])))
    return regions


def read_stm(path: StrPath) -> list[Segment]:
    """The file's turns, with their words. Those of a turn that is not to be scored are None."""
    turns = []
    for where, _, fields in read_fields(path, (";",)):
        if len(fields) < 5:
            wanted = "a recording, a channel, a speaker, a start and an end"
            raise HTKError(_BAD_FILE, f"{where}: expected {wanted}")
        recording, channel, speaker, _, _, *words = fields
        start, end = _seconds(where, *fields[3:5])
        if end < start:
            raise HTKError(_BAD_FILE, f"{where}: the turn ends before it starts")
        if words and words[0].startswith("<") and words[0].endswith(">"):
            del words[0]  # the turn's categories
        if "{" in words:
            raise HTKError(_BAD_FILE, f"{where}: alternatives in braces are not supported")
        is_scored = _UNSCORED not in map(str.upper, words)
        turn = Segment(recording, start, end, speaker, _channel(channel))
        turns.append(turn._replace(words=words if is_scored else None))
    return turns
