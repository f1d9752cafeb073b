"""HMM lists, which map logical names to models."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from htkio.errors import HTKError, place
from htkio.files import StrPath, read_text, write_atomically
from htkio.strings import is_plain, quote_if_needed, split_lines

Value = TypeVar("Value")


def _plain_columns(text: str) -> tuple[list[str], list[str]] | None:
    """A long list without a loop over its lines, or None unless it is as HTK writes one."""
    codes = np.frombuffer(text.encode(), np.uint8)
    after = codes[np.flatnonzero(codes <= ord(" "))]  # the separator that follows each word
    words, last = text.split(), np.flatnonzero(after == ord("\n"))
    first = np.concatenate([[0], last[:-1] + 1])
    if len(words) != len(after) or len(last) < 2 or text[-1] != "\n" or (last - first).max() > 1:
        return None
    table = np.fromiter(words, object, len(words))
    return table[first].tolist(), table[last].tolist()


def _parse(path: StrPath, text: str) -> dict[str, str]:
    models: dict[str, str] = {}
    for number, words in enumerate(split_lines(path, text), 1):
        if len(words) > 2:
            raise HTKError(7060, f"{place(path, number)}: expected one or two model names")
        if words and models.setdefault(words[0], words[-1]) != words[-1]:
            raise HTKError(7060, f"{place(path, number)}: {words[0]} already names another model")
    if not models:
        raise HTKError(7060, f"the HMM list {path} is empty")
    return models


class HmmList:
    """A list as two columns. Making a dictionary of a long one is slow, so it is done only once."""

    def __init__(self, source: StrPath | Mapping[str, str]) -> None:
        if not isinstance(source, Mapping):
            self._path, self._text = source, read_text(source, 7010)
            if is_plain(self._text) and (columns := _plain_columns(self._text)):
                self.logical, self.physical = columns
                return
            source = _parse(source, self._text)
        self.logical, self.physical = list(source), list(source.values())

    def paired_with(self, values: Iterable[Value]) -> dict[str, Value]:
        """Each logical name's value, from one for each line."""
        found = dict(zip(self.logical, values, strict=True))
        if len(found) < len(self.logical):
            _parse(self._path, self._text)  # which refuses repeats that differ
        return found


def read_hmm_list(path: StrPath) -> dict[str, str]:
    """The physical model's name for each logical name."""
    listed = HmmList(path)
    return listed.paired_with(listed.physical)


def write_hmm_list(path: StrPath, models: Mapping[str, str]) -> None:
    """Write the physical model's name for each logical name."""
    lines = (" ".join(map(quote_if_needed, dict.fromkeys(pair))) for pair in models.items())
    write_atomically(path, "".join(f"{line}\n" for line in lines))
