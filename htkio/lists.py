"""Script files, which list data files, and HMM lists, which map logical names to models."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from htkio.errors import HTKError, place
from htkio.files import StrPath, read_text, stem, write_atomically
from htkio.strings import is_plain, quote_if_needed, split_words

_EXTENDED = re.compile(r"(?:([^=]+)=)?(.+?)(?:\[\s*(\d+)\s*,\s*(\d+)\s*\](?:@(\d+))?)?", re.DOTALL)


class ScriptEntry(NamedTuple):
    """`logical=path[first,last]`: masks and labels go by the logical name."""

    logical: str
    path: str
    frames: tuple[int, int] | None = None
    """First and last frame, counted from zero and both included."""
    channel: int | None = None
    """Of audio, from 1. It follows the frames as `@2`."""

    @classmethod
    def parse(cls, word: str) -> "ScriptEntry":
        match = _EXTENDED.fullmatch(word)
        if match is None:
            raise HTKError(5051, "a file name is empty")
        logical, path, first, last, channel = match.groups()
        frames = (int(first), int(last)) if first else None
        return cls(logical or path, path, frames, int(channel) if channel else None)

    @property
    def name(self) -> str:
        """The segment's name: its logical name with no folder or extension."""
        return stem(self.logical)

    def __str__(self) -> str:
        span = "[{},{}]".format(*self.frames) if self.frames else ""
        span += f"@{self.channel}" if span and self.channel else ""
        return (
            f"{self.logical}={self.path}{span}" if span or self.logical != self.path else self.path
        )


def distinct_names(files: Iterable[str]) -> dict[str, str]:
    """Each file's name, with its folder, or its extension too, only where another file needs that."""
    names = {file: stem(file) for file in files}
    for longer in (lambda file: os.path.splitext(file)[0]), str:
        owners = Counter(name for name, _ in {(n, os.path.normpath(f)) for f, n in names.items()})
        names = {file: longer(file) if owners[name] > 1 else name for file, name in names.items()}
    return names


def _lines(path: StrPath, text: str, escapes: bool = True) -> Iterable[list[str]]:
    lines = text.split("\n")
    if is_plain(text):
        return map(str.split, lines)
    return (split_words(line, place(path, n), escapes) for n, line in enumerate(lines, 1))


def read_words(path: StrPath) -> list[str]:
    """A script file's words. Backslashes are literal.

    A name with spaces is quoted, or else has a line to itself and names a file that exists.
    """
    text, found = read_text(path), []
    for line, words in zip(text.split("\n"), _lines(path, text, escapes=False), strict=True):
        is_one = len(words) > 1 and os.path.isfile(ScriptEntry.parse(line.strip()).path)
        found += [line.strip()] if is_one else words
    return found


def read_script(path: StrPath) -> list[ScriptEntry]:
    entries = [ScriptEntry.parse(word) for word in read_words(path)]
    if not entries:
        raise HTKError(5051, f"the script file {path} is empty")
    return entries


def format_script(entries: Iterable[ScriptEntry]) -> str:
    words = map(str, entries)
    return "".join(f'"{word}"\n' if re.search(r"^'|\s", word) else f"{word}\n" for word in words)


def write_script(path: StrPath, entries: Iterable[ScriptEntry]) -> None:
    write_atomically(path, format_script(entries))


def _plain_pairs(text: str) -> dict[str, str] | None:
    """A long list in half the time, or None unless it is as HTK writes one and has no repeats."""
    codes = np.frombuffer(text.encode(), np.uint8)
    after = codes[codes <= ord(" ")]  # the separator that follows each word
    words, last = text.split(), np.flatnonzero(after == ord("\n"))
    first = np.concatenate([[0], last[:-1] + 1])
    if len(words) != len(after) or len(last) < 2 or text[-1] != "\n" or (last - first).max() > 1:
        return None
    columns = (itemgetter(*column.tolist())(words) for column in (first, last))
    models = dict(zip(*columns, strict=True))
    return models if len(models) == len(last) else None


def read_hmm_list(path: StrPath) -> dict[str, str]:
    """The physical model's name for each logical name."""
    text = read_text(path, 7010)
    if is_plain(text) and (plain := _plain_pairs(text)):
        return plain
    models: dict[str, str] = {}
    for number, words in enumerate(_lines(path, text), 1):
        if len(words) > 2:
            raise HTKError(7060, f"{place(path, number)}: expected one or two model names")
        if words and models.setdefault(words[0], words[-1]) != words[-1]:
            raise HTKError(7060, f"{place(path, number)}: {words[0]} already names another model")
    if not models:
        raise HTKError(7060, f"the HMM list {path} is empty")
    return models


def write_hmm_list(path: StrPath, models: Mapping[str, str]) -> None:
    lines = (" ".join(map(quote_if_needed, dict.fromkeys(pair))) for pair in models.items())
    write_atomically(path, "".join(f"{line}\n" for line in lines))
