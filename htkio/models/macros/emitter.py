"""Writing tokens of the macro language, laid out as HTK lays them out."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from htkio.errors import HTKError
from htkio.files import encode
from htkio.models.macros.decimals import format_decimals
from htkio.models.macros.keywords import CODES
from htkio.strings import quote_all

_MAX_REPEAT = 255
_CHUNK = 1 << 14  # numbers formatted at a time, to stay in cache


@lru_cache(maxsize=256)
def _row_format(size: int) -> bytes:
    return b" %e" * size + b"\n"


def _finite(values: ArrayLike) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        array = np.asarray(values, np.float32)
    if not np.isfinite(array).all():
        raise HTKError(
            7031, "a result is NaN or infinite, so nothing is saved; check the inputs' scale"
        )
    return array


class Emitter:
    def __init__(self, binary: bool = False, order: str = ">") -> None:
        self.binary, self.order = binary, order
        self.parts: list[bytes] = []

    def text(self, text: str) -> None:
        """Written as text in binary files too."""
        self.parts.append(encode(text))

    def newline(self) -> None:
        if not self.binary:
            self.parts.append(b"\n")

    def keyword(self, keyword: str, *integers: int, wide: bool = False, end: bytes = b"\n") -> None:
        self.parts.append(self.encode_keyword(keyword, *integers, wide=wide, end=end))

    def encode_keyword(
        self, keyword: str, *integers: int, wide: bool = False, end: bytes = b"\n"
    ) -> bytes:
        if self.binary:
            layout = f"{self.order}cB{len(integers)}{'hi'[wide]}"
            return struct.pack(layout, b":", CODES[keyword], *integers)
        return b"<%b>" % keyword.encode() + b" %d" * len(integers) % integers + end

    def macro(self, letter: str, name: str) -> None:
        self.parts += self.encode_macros([(letter, name, None)])

    def encode_macros(self, macros: Sequence[tuple[str, str, object]]) -> list[bytes]:
        """The head of, or a reference to, each macro, from its letter and name."""
        names, end = quote_all([macro[1] for macro in macros]), "\n" * (not self.binary)
        heads = (f"~{macro[0]} {name}{end}\0" for macro, name in zip(macros, names, strict=True))
        return encode("".join(heads)).split(b"\0")[:-1]

    def encode_rows(self, table: NDArray[np.floating], label: bytes = b"") -> list[bytes]:
        """For each row, the label and what `reals` would write, found much sooner for a large table."""
        table, rows = _finite(table), list[bytes]()
        if self.binary:
            records = np.empty(
                len(table), [("", f"V{len(label)}"), ("", self.order + "f4", table.shape[1:])]
            )
            records["f0"], records["f1"] = label, table
            return cast(list[bytes], records.view(f"V{records.itemsize}").tolist())
        step = _CHUNK // max(table.shape[1], 1) + 1
        for at in range(0, len(table), step):
            rows += format_decimals(table[at : at + step], label)
        return rows

    def reals(self, values: ArrayLike) -> None:
        """A number, a vector, or a matrix with one row a line."""
        array = _finite(values)
        if self.binary:
            self.parts.append(array.astype(self.order + "f4").tobytes())
        else:
            row = _row_format(array.shape[-1] if array.ndim else 1)
            rows = len(array) if array.ndim == 2 else 1
            self.parts.append(row * rows % tuple(array.ravel().tolist()))

    def vector(self, keyword: str, values: NDArray[np.floating]) -> None:
        self.keyword(keyword, len(values))
        self.reals(values)

    def repeated_reals(self, values: NDArray[np.float32]) -> None:
        for value, run in groupby(values.tolist()):
            left = len(list(run))
            while left:
                times = min(left, _MAX_REPEAT)
                left -= times
                if not self.binary:
                    self.text(f" {value:e}" + f"*{times}" * (times > 1))
                elif times > 1:
                    self.parts.append(struct.pack(self.order + "fB", value - 2, times))
                else:
                    self.reals(value)
        self.newline()

    def content(self) -> bytes:
        return b"".join(self.parts)
