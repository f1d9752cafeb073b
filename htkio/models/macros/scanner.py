"""Tokens of the macro language. Numbers are text or binary as the last keyword was."""

import re
import struct

import numpy as np
from numpy.typing import NDArray

from htkio.errors import LARGEST, HTKError
from htkio.features.kinds import Kind
from htkio.files import StrPath, decode
from htkio.models.macros.keywords import KEYWORDS
from htkio.strings import unescape

END = "the end of the file"

_SYMBOL = re.compile(rb"\s*(?:<(\w+)>|:(.)|(~[A-Za-z])|(\Z))", re.DOTALL)
_NAME = re.compile(rb"""\s*(?:"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|([^\s"]\S*))""")
_WORD = re.compile(rb'\s*"?(\w+)"?')
_INTEGER = re.compile(rb"\s*([-+]?\d{1,18})(?![\d.])")
_NUMBERS = re.compile(rb"[^<~:]*")
_ITEM_LIST = re.compile(rb'\s*(\{(?:[^}"\\]++|"(?:[^"\\]|\\.)*"|\\.)*+\})')
_REPEAT_MARK = 2.0  # subtracted from a binary weight that a repeat count follows


class Scanner:
    def __init__(self, data: bytes, path: StrPath, order: str = ">") -> None:
        self.data, self.path, self.order = data, path, order
        self.position = 3 * data.startswith(b"\xef\xbb\xbf")
        self.binary = False

    def error(self, cause: str, code: int = 7050) -> HTKError:
        rest = self.data[self.position : self.position + 200]
        at = self.position + (0 if self.binary else len(rest) - len(rest.lstrip()))
        line = self.data.count(b"\n", 0, at) + 1
        where = f"byte {at}" if self.binary else f"line {line}"
        return HTKError(code, f"{self.path}, {where}: {cause}")

    def unexpected(self, wanted: str) -> HTKError:
        words = self.data[self.position : self.position + 200].split()
        if not words:
            return self.error(f"the file is truncated: expected {wanted}")
        found = self.peek() or repr(words[0][:30])[2:-1]
        return self.error(f"expected {wanted}, found {found}")

    def _symbol(self) -> tuple[str, re.Match[bytes] | None]:
        match = _SYMBOL.match(self.data, self.position)
        if match is None:
            return "", None
        text, code, macro, _ = match.groups()
        if code:
            return KEYWORDS.get(code[0], ""), match
        return (text.decode().upper() if text else macro.decode().lower() if macro else END), match

    def peek(self) -> str:
        """The next keyword (`MEAN`), macro type (`~u`) or END; empty before anything else."""
        return self._symbol()[0]

    def accept(self, symbol: str) -> bool:
        found, match = self._symbol()
        if found != symbol or match is None:
            return False
        self.position = match.end()
        if not match[3]:
            self.binary = match[2] is not None
        return True

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(symbol if symbol[0] == "~" else f"<{symbol}>")

    def _match(self, pattern: re.Pattern[bytes], wanted: str) -> bytes:
        match = pattern.match(self.data, self.position)
        if match is None:
            raise self.unexpected(wanted)
        self.position = match.end()
        return match[match.lastindex or 0]

    def name(self) -> str:
        return unescape(decode(self._match(_NAME, "a name")))

    def word(self, *choices: str) -> str:
        word = self._match(_WORD, " or ".join(choices)).decode().upper()
        if word not in choices:
            raise self.error(f"expected {' or '.join(choices)}, found {word}")
        return word

    def kind(self) -> Kind:
        try:
            kind = Kind.parse(self.peek())
        except ValueError:
            raise self.unexpected("a parameter kind") from None
        self.expect(self.peek())
        return kind

    def item_list(self) -> str:
        return decode(self._match(_ITEM_LIST, "an item list in braces"))

    def _take(self, size: int) -> bytes:
        if self.position + size > len(self.data):
            raise self.error("the file is truncated")
        self.position += size
        return self.data[self.position - size : self.position]

    def integer(self, least: int = 1, most: int = 32767, wide: bool = False) -> int:
        """In binary, 16 bits, or 32 if `wide`."""
        if self.binary:
            (value,) = struct.unpack(self.order + "hi"[wide], self._take(2 + 2 * wide))
        else:
            value = int(self._match(_INTEGER, "a whole number"))
        if not least <= value <= most:
            wanted = least if least == most else f"a number from {least} to {most}"
            raise self.error(f"expected {wanted}, found {value}")
        return int(value)

    def _finite(
        self, numbers: list[bytes] | list[float] | NDArray[np.float32], largest: float = LARGEST
    ) -> NDArray[np.float32]:
        try:
            with np.errstate(over="ignore"):
                values = np.array(numbers, np.float32)
        except ValueError as problem:
            found = str(problem).rpartition(": ")[2].removeprefix("b")
            raise self.error(f"expected a number, found {found}") from None
        if not (abs(values) <= largest).all():
            raise self.error(f"a number is NaN or infinite, or beyond {largest:g}")
        return values

    def reals(self, count: int, largest: float = LARGEST) -> NDArray[np.float32]:
        if self.binary:
            return self._finite(np.frombuffer(self._take(4 * count), self.order + "f4"), largest)
        match = _NUMBERS.match(self.data, self.position)
        assert match is not None
        words = match[0].split()
        if len(words) != count:
            ended = "the file is truncated: " if match.end() == len(self.data) else ""
            raise self.error(
                f"{ended * (len(words) < count)}expected {count} numbers, found {len(words)}"
            )
        values = self._finite(words, largest)
        self.position = match.end()
        return values

    def real(self) -> float:
        return float(self.reals(1)[0])

    def repeated_reals(self, count: int) -> NDArray[np.float32]:
        """Tied-mixture weights, where `w*n` stands for n of w."""
        values: list[float] = []
        if self.binary:
            while len(values) < count:
                value = self.real()
                values += [value + _REPEAT_MARK] * self._take(1)[0] if value < 0 else [value]
        else:
            for word in self._match(_NUMBERS, "weights").split():
                number, _, repeats = word.partition(b"*")
                times = min(int(repeats), count + 1) if repeats.isdigit() else 1
                values += self._finite([number if repeats.isdigit() else word]).tolist() * times
        if len(values) != count:
            raise self.error(f"expected {count} weights, found {len(values)}")
        return self._finite(values)
