"""HMM lists, which map logical names to models."""

from collections.abc import Mapping
from operator import itemgetter

import numpy as np

from htkio.errors import HTKError, place
from htkio.files import StrPath, read_text, write_atomically
from htkio.strings import is_plain, quote_if_needed, split_lines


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
    for number, words in enumerate(split_lines(path, text), 1):
        if len(words) > 2:
            raise HTKError(7060, f"{place(path, number)}: expected one or two model names")
        if words and models.setdefault(words[0], words[-1]) != words[-1]:
            raise HTKError(7060, f"{place(path, number)}: {words[0]} already names another model")
    if not models:
        raise HTKError(7060, f"the HMM list {path} is empty")
    return models


def write_hmm_list(path: StrPath, models: Mapping[str, str]) -> None:
    """Write the physical model's name for each logical name."""
    lines = (" ".join(map(quote_if_needed, dict.fromkeys(pair))) for pair in models.items())
    write_atomically(path, "".join(f"{line}\n" for line in lines))
