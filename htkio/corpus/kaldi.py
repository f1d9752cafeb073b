"""Kaldi data directories."""

import math
import os
from collections.abc import Iterator
from functools import cache

from htkio.corpus.segments import Segment
from htkio.errors import HTKError
from htkio.files import read_fields
from htkio.frontend.audio import Reader


def _rows(path: str, least: int) -> Iterator[tuple[str, str, str]]:
    """Each line's place, its key, and the rest."""
    seen = set()
    for where, line, (key, *rest) in read_fields(path):
        if 1 + len(rest) < least or key in seen:
            raise HTKError(5050, f"{where}: {key} is repeated or incomplete")
        seen.add(key)
        yield where, key, line.removeprefix(key).lstrip()


def read_keyed(path: str) -> dict[str, str]:
    """A file such as `text`: the rest of each line, by its first word."""
    return {key: rest for _, key, rest in _rows(path, 1)}


def _optional(folder: str, name: str) -> dict[str, str]:
    path = os.path.join(folder, name)
    return read_keyed(path) if os.path.exists(path) else {}


def read_kaldi_directory(folder: str, reader: Reader) -> Iterator[Segment]:
    """From `wav.scp`, and from `segments`, `text` and `utt2spk` if they are there."""
    paths, extent = {}, cache(reader.extent)
    for where, recording, path in _rows(os.path.join(folder, "wav.scp"), 2):
        if path.endswith("|"):
            raise HTKError(
                5050, f"{where}: commands in data files are never run; name an audio file"
            )
        paths[recording] = path
    texts, speakers = _optional(folder, "text"), _optional(folder, "utt2spk")
    listing = os.path.join(folder, "segments")
    whole = ((folder, name, f"{name} 0 -1") for name in paths)
    for where, name, rest in _rows(listing, 4) if os.path.exists(listing) else whole:
        recording, *cells = rest.split()
        try:
            start, end = map(float, cells[:2])
            [index] = map(int, cells[2:] or ["-1"])
            path = paths[recording]
        except (ValueError, KeyError):
            wanted = "a recording of wav.scp, a start, an end and any channel"
            raise HTKError(5050, f"{where}: expected {wanted}") from None
        channel = index + 1 if index >= 0 else None  # Kaldi counts from 0
        end = math.inf if end == -1 else end
        segment = Segment(recording, start, end, speakers.get(name, ""), str(channel or 1), name)
        words = texts[name].split() if name in texts else None
        yield segment._replace(words=words).read_from(path, extent(path), channel)
