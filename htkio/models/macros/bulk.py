"""The fast lane for what fills large model files: untied Gaussians, and runs of plain HMMs.

These are matched whole, in the layout that HTK writes, and their numbers are decoded together.
Anything else is left to the token-by-token reader, which also words the errors.
"""

import re
import struct
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.errors import LARGEST
from htkio.files import decode
from htkio.models.macros.decimals import parse_decimals
from htkio.models.macros.scanner import Scanner

_SEPARATOR = b" 9.999999e+99"  # too large for float32, so never a model's own number
_CHUNK = 1 << 15  # numbers decoded at a time, to stay in cache
_BINARY_COUNT, _TEXT_COUNT = rb"(?::\x03(..))?", rb"(?:\s*+<NUMMIXES> (\d{1,4})\s)?"
_LINE = rb"([^\n]*+)\n"
_MACRO_NAME = rb' "([^"\\\n]++)"'


class Irregular(Exception):
    """Something that the fast lane took is wrong; reading token by token will say what."""


def _decode_text(text: bytes) -> NDArray[np.float64]:
    try:
        return parse_decimals(text)
    except ValueError:
        try:
            return np.array(text.split(), np.float64)
        except ValueError:
            raise Irregular from None


def _gaussian_layout(width: int, binary: bool, order: str) -> bytes:
    """With a group for each of the mean, the variance and GCONST."""
    if binary:
        vector = re.escape(struct.pack(order + "h", width)) + b"(.{%d})" % (4 * width)
        return rb":\x14%b:\x15%b:\x18(.{4})" % (vector, vector)
    vector = rb" %d\r?\n%b" % (width, _LINE)
    return rb"<MEAN>%b<VARIANCE>%b<GCONST>%b" % (vector, vector, _LINE)


@lru_cache(maxsize=64)
def _component_pattern(width: int, binary: bool, order: str) -> re.Pattern[bytes]:
    weight = rb"(?::\x11(..)(.{4}))?" if binary else rb"\s*+(?:<MIXTURE> (\d++)%b)?" % _LINE
    return re.compile(weight + _gaussian_layout(width, binary, order), re.DOTALL)


@lru_cache(maxsize=256)
def _component_numbers(count: int, binary: bool, order: str) -> list[bytes]:
    return [struct.pack(order + "h", n) if binary else b"%d" % n for n in range(1, count + 1)]


class PlainComponents:
    """Mixture components of one width and coding, gathered as raw bytes."""

    def __init__(self, width: int, binary: bool, order: str) -> None:
        self.width, self.binary, self.order = width, binary, order
        self.slots: list[int] = []
        """Where each belongs among the model set's components."""
        self._fields: list[bytes] = []
        self._match = _component_pattern(width, binary, order).match
        self._unit_weight = struct.pack(order + "f", 1) if binary else b" 1.000000e+00"

    def take(self, scanner: Scanner, count: int, first_slot: int) -> bool:
        """Consume a whole mixture of `count` components, or nothing."""
        fields: list[bytes] = []
        data, position = scanner.data, scanner.position
        for _ in range(count):
            if (match := self._match(data, position)) is None:
                return False
            fields += match.groups()
            position = match.end()
        if count == 1 and fields[0] is None:
            fields[1] = self._unit_weight
        elif fields[::5] != _component_numbers(count, self.binary, self.order):
            return False
        del fields[::5]
        self._fields += fields
        self.slots += range(first_slot, first_slot + count)
        scanner.position = position
        return True

    def add_lone(self, gaussians: Sequence[tuple[bytes, ...]], first_slot: int) -> None:
        """Mixtures of one component each, from their means, variances and GCONSTs."""
        for gaussian in gaussians:
            self._fields += self._unit_weight, *gaussian
        self.slots += range(first_slot, first_slot + len(gaussians))

    def decode(self) -> NDArray[np.float32]:
        """[component, number]: the weight, the mean, the variance and GCONST."""
        columns = 2 * self.width + 2
        if self.binary:
            values = np.frombuffer(b"".join(self._fields), self.order + "f4").astype(np.float32)
            table = values.reshape(-1, columns)
        else:
            table = np.empty((len(self.slots), columns), np.float32)
            # Separators that land where they should prove that every line has the right count.
            separators = np.cumsum([2, self.width + 1, self.width + 1, 2]) - 1
            numbers = np.delete(np.arange(columns + 4), separators)
            step = _CHUNK // columns + 1
            for start in range(0, len(table), step):
                lines = self._fields[4 * start : 4 * (start + step)]
                flat = _decode_text(_SEPARATOR.join([*lines, b""]))
                if len(flat) != len(lines) // 4 * (columns + 4):
                    raise Irregular
                rows = flat.reshape(-1, columns + 4)
                if not (rows[:, separators] > 1e99).all():
                    raise Irregular
                with np.errstate(over="ignore"):
                    table[start : start + step] = rows.astype(np.float32)[:, numbers]
        variances = table[:, self.width + 1 : -1]
        least, most = table.min(initial=0), table.max(initial=0)
        if not (
            -LARGEST <= least <= most <= LARGEST
            and (variances >= 1 / LARGEST).all()
            and (table[:, 0] >= 0).all()
        ):
            raise Irregular
        return table


def take_plain_states(
    scanner: Scanner, components: PlainComponents, slot: int
) -> list[tuple[str, int]]:
    """Consume `~s` macros that each hold one plain mixture. Returns their names and sizes."""
    found = []
    head = re.compile(
        rb"\s*+~s" + _MACRO_NAME + (_BINARY_COUNT if scanner.binary else _TEXT_COUNT), re.DOTALL
    )
    while match := head.match(scanner.data, start := scanner.position):
        name, size = match.groups()
        count = 1
        if size:
            count = struct.unpack(scanner.order + "h", size)[0] if scanner.binary else int(size)
        scanner.position = match.end()
        if count < 1 or not components.take(scanner, count, slot):
            scanner.position = start
            break
        found.append((decode(name), count))
        slot += count
    return found


def _keyword(binary: bool, order: str, text: bytes, code: int, *number: int) -> bytes:
    if binary:
        return re.escape(struct.pack(f"{order}cB{len(number)}h", b":", code, *number))
    return rb"\s*+<%b>" % text + b" %d" * len(number) % number


def _hmm_layout(
    size: int, binary: bool, order: str, name: bytes, state: bytes, transitions: bytes
) -> bytes:
    keyword = partial(_keyword, binary, order)
    states = (keyword(b"STATE", 15, n) + state for n in range(2, size))
    head = rb"\s*+~h" + name + keyword(b"BEGINHMM", 0) + keyword(b"NUMSTATES", 4, size)
    return head + b"".join(states) + transitions + keyword(b"ENDHMM", 2)


@lru_cache(maxsize=64)
def _hmm_pattern(size: int, width: int, binary: bool, order: str) -> re.Pattern[bytes]:
    """Its groups are the name, four for each state, and two for the transitions."""
    state = rb"\s*+(?:~s%b|%b)" % (_MACRO_NAME, _gaussian_layout(width, binary, order))
    matrix = b"(.{%d})" % (4 * size * size) if binary else rb"(\s[^<~]*+)"
    label = _keyword(binary, order, b"TRANSP", 27, size)
    transitions = rb"(?:\s*+~t%b|%b%b)" % (_MACRO_NAME, label, matrix)
    return re.compile(_hmm_layout(size, binary, order, _MACRO_NAME, state, transitions), re.DOTALL)


@lru_cache(maxsize=64)
def _tied_run_pattern(size: int, binary: bool, order: str) -> re.Pattern[bytes]:
    """HMMs that hold nothing but references. With no groups to mark, it matches sooner."""
    name = _MACRO_NAME.translate(None, b"()")
    hmm = _hmm_layout(size, binary, order, name, rb"\s*+~s" + name, rb"\s*+~t" + name)
    return re.compile(b"(?:%b)++" % hmm)


class PlainHmms(NamedTuple):
    """A run of HMMs. A part's name is empty if its body is among those that follow, in turn."""

    names: list[str]
    states: list[str]
    """[HMM × emitting state]"""
    transitions: list[str]
    gaussians: list[tuple[bytes, ...]]
    matrices: NDArray[np.float32]


def _decode_names(names: Sequence[bytes]) -> list[str]:
    return decode(b"\n".join(names)).split("\n") if names else []


def _decode_matrices(bodies: list[bytes], size: int, scanner: Scanner) -> NDArray[np.float32]:
    if scanner.binary:
        values = np.frombuffer(b"".join(bodies), scanner.order + "f4").astype(np.float64)
    elif any(len(body.split()) != size * size for body in bodies):
        raise Irregular
    else:
        values = _decode_text(b"".join(bodies)) if bodies else np.zeros(0)
    if not ((values >= 0) & (values <= LARGEST)).all():
        raise Irregular
    return values.astype(np.float32).reshape(-1, size, size)


def take_plain_hmms(scanner: Scanner, size: int, width: int) -> PlainHmms:
    """Consume HMMs of `size` states, each of which is a `~s` reference or one diagonal Gaussian."""
    tied = _tied_run_pattern(size, scanner.binary, scanner.order)
    # In binary, a larger state's number would pass for a quotation mark.
    if size < ord('"') and (run := tied.match(scanner.data, scanner.position)):
        scanner.position = run.end()
        parts = decode(run[0]).split('"')[1::2]
        own, matrices = parts[::size], parts[size - 1 :: size]
        del parts[::size]
        del parts[size - 2 :: size - 1]
        return PlainHmms(own, parts, matrices, [], np.empty((0, size, size), np.float32))
    match_next = _hmm_pattern(size, width, scanner.binary, scanner.order).match
    names, states, transitions = [], list[bytes](), list[bytes]()
    while match := match_next(scanner.data, scanner.position):
        groups = match.groups(b"")
        names.append(groups[0])
        states += groups[1:-2]
        transitions += groups[-2:]
        scanner.position = match.end()
    bodies = zip(states[1::4], states[2::4], states[3::4], strict=True)
    return PlainHmms(
        _decode_names(names),
        _decode_names(states[::4]),
        _decode_names(transitions[::2]),
        list(compress(bodies, states[1::4])),
        _decode_matrices(list(filter(None, transitions[1::2])), size, scanner),
    )
