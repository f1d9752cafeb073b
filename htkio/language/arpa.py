"""Back-off n-gram models in the ARPA format, plain or gzipped."""

import gzip
import io
import math
import re
import zlib
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.errors import HTKError, place
from htkio.files import StrPath, decode, read_bytes
from htkio.reprs import brief

SENTENCE_START, SENTENCE_END = "<s>", "</s>"
_NEVER = -99.0
"""The format's log10 of zero."""
_BAD_MODEL = 8150


@brief
class NGrams(NamedTuple):
    """All those of one order, with natural logarithms."""

    words: NDArray[np.int32]
    """[n-gram, position] into the vocabulary"""
    log_probabilities: NDArray[np.float32]
    back_offs: NDArray[np.float32]


@brief
class LanguageModel(NamedTuple):
    """A vocabulary, and its n-grams from the unigrams up."""

    vocabulary: list[str]
    orders: list[NGrams]
    name: str = "the language model"
    """For messages."""


def _lines(path: StrPath) -> Iterator[tuple[int, list[bytes]]]:
    """Words are parted by ASCII white space alone, since a word may hold any other kind."""
    data = read_bytes(path, 8110)
    file = io.BytesIO(data.removeprefix(b"\xef\xbb\xbf"))
    try:
        source = io.BufferedReader(gzip.GzipFile(fileobj=file)) if data[:2] == b"\x1f\x8b" else file
        lines = chain.from_iterable(map(bytes.splitlines, source))  # which may end in a lone CR
        yield from ((at, fields) for at, fields in enumerate(map(bytes.split, lines), 1) if fields)
    except (OSError, EOFError, zlib.error) as problem:
        raise HTKError(8110, f"cannot unpack {path}: {problem}") from None


def _read_order(
    lines: Iterator[tuple[int, list[bytes]]], order: int, numbers: dict[bytes, int], path: StrPath
) -> tuple[NGrams, bytes]:
    """Also returns the heading that ends the section. Unigrams add their words to `numbers`."""
    words, scores, heading = array("i"), array("f"), b""
    for line, fields in lines:
        if fields[0].startswith(b"\\"):
            heading = fields[0]
            break
        try:
            score, back_off = float(fields[0]), float(fields[-1]) if len(fields) > order + 1 else 0
            if not (order < len(fields) <= order + 2 and score < 1 and back_off < -_NEVER):
                raise ValueError
            if order == 1:
                numbers.setdefault(fields[1], len(numbers))
            words.extend(map(numbers.__getitem__, fields[1 : order + 1]))
        except ValueError:
            raise HTKError(
                _BAD_MODEL,
                f"{place(path, line)}: expected a log probability, a {order}-gram and perhaps "
                f"a back-off weight, found {decode(b' '.join(fields))[:80]}",
            ) from None
        except KeyError as word:
            raise HTKError(
                _BAD_MODEL, f"{place(path, line)}: {decode(word.args[0])} is not among the unigrams"
            ) from None
        scores.extend((max(score, _NEVER), max(back_off, _NEVER)))
    logs = np.array(scores, np.float32).reshape(-1, 2).T * np.float32(math.log(10))
    return NGrams(np.array(words, np.int32).reshape(-1, order), logs[0], logs[1]), heading


def read_arpa(path: StrPath) -> LanguageModel:
    """Whatever comes before `\\data\\` is passed over, and a missing back-off weight is 0."""
    lines = _lines(path)
    if not any(fields == [b"\\data\\"] for _, fields in lines):
        raise HTKError(
            _BAD_MODEL,
            f"{path} has no \\data\\ line, so it is not an ARPA language model; "
            "if it is binary or UTF-16, save it as ARPA text in UTF-8",
        )
    counts, heading = dict[int, int](), b""
    for _, fields in lines:
        heading = b"".join(fields)
        if not (match := re.fullmatch(rb"ngram(\d{1,9})=(\d{1,18})", heading)):
            break
        counts[int(match[1])] = int(match[2])
    numbers, orders = dict[bytes, int](), list[NGrams]()
    while heading == b"\\%d-grams:" % (len(orders) + 1):
        found, heading = _read_order(lines, len(orders) + 1, numbers, path)
        orders.append(found)
    if heading != b"\\end\\":
        seen = decode(heading)[:40] or "the end of the file; is it cut short?"
        raise HTKError(
            _BAD_MODEL, f"{path}: expected \\{len(orders) + 1}-grams: or \\end\\, found {seen}"
        )
    for order, count in counts.items():
        held = len(orders[order - 1].words) if 0 < order <= len(orders) else 0
        if held != count:
            raise HTKError(_BAD_MODEL, f"{path} announces {count} {order}-grams, but has {held}")
    if not numbers:
        raise HTKError(_BAD_MODEL, f"{path} has no unigrams")
    return LanguageModel(list(map(decode, numbers)), orders, str(path))
