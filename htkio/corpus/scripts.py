"""Script files, which list data files."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from htkio.errors import HTKError
from htkio.files import StrPath, read_text, stem, write_atomically
from htkio.strings import split_lines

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


def read_words(path: StrPath) -> list[str]:
    """A script file's words. Backslashes are literal.

    A name with spaces is quoted, or else has a line to itself and names a file that exists.
    """
    text, found = read_text(path), []
    for line, words in zip(text.split("\n"), split_lines(path, text, escapes=False), strict=True):
        is_one = len(words) > 1 and os.path.isfile(ScriptEntry.parse(line.strip()).path)
        found += [line.strip()] if is_one else words
    return found


def read_script(path: StrPath) -> list[ScriptEntry]:
    """A script file's entries; it must have some."""
    entries = [ScriptEntry.parse(word) for word in read_words(path)]
    if not entries:
        raise HTKError(5051, f"the script file {path} is empty")
    return entries


def format_script(entries: Iterable[ScriptEntry]) -> str:
    words = map(str, entries)
    return "".join(f'"{word}"\n' if re.search(r"^'|\s", word) else f"{word}\n" for word in words)


def write_script(path: StrPath, entries: Iterable[ScriptEntry]) -> None:
    """Write the entries, a line for each."""
    write_atomically(path, format_script(entries))
