"""Parameter files: a 12-byte header and one vector a frame, maybe compressed and checksummed."""

import os
import struct
from contextlib import suppress
from functools import cache
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.errors import LARGEST, HTKError
from htkio.features.kinds import STORAGE, Kind
from htkio.files import StrPath, write_atomically
from htkio.reprs import brief

_HEADER = "iihH"
_HEADER_BYTES = 12
_SHORT_MAX = 32767
_COMPRESSION_ROWS = 4  # two float32 vectors, counted as rows of int16
_INTEGER_KINDS = ("WAVEFORM", "DISCRETE", "IREFC")

_LIKELY_ROWS, _LIKELY_PERIOD = 1 << 28, 10_000_000

_MODULUS = 36897
_STRIDE = 1 << 14  # pairs of words, whose weighted sum stays below 2^64


class ForeignFileError(HTKError):
    """The file is not a parameter file at all, even a damaged one."""


@brief
class Parameters(NamedTuple):
    """Features or samples, with their kind and period."""

    values: NDArray[np.float32]
    """[frame, coefficient]"""
    kind: Kind
    """With `_C` and `_K` if the file is, or is to be, compressed and checksummed."""
    period: float = 100_000
    """Between frames, in units of 100 ns."""


class Expected(NamedTuple):
    """What features must be like, and who says so. None allows anything."""

    kind: Kind | None
    width: int | None
    period: float | None = None
    whose: str = "the models are for"
    code: int = 2350

    @classmethod
    def like(cls, first: Parameters, name: str, code: int = 6371) -> "Expected":
        return cls(first.kind, first.values.shape[1], first.period, f"{name} has", code)

    def check(self, found: Parameters, name: str) -> Parameters:
        """Returns what it was given."""
        values, kind, period = found
        if self.kind is not None and kind.without(STORAGE) != self.kind.without(STORAGE):
            cause = f"loads as {kind}, but {self.whose} {self.kind}; check TARGETKIND"
        elif self.width is not None and values.shape[1:] != (self.width,):
            cause = (
                f"has the shape {values.shape}, but {self.whose} {self.width} coefficients a frame"
            )
        elif self.period is not None and period != self.period:
            cause = f"has a period of {period:g}, but {self.whose} {self.period:g}"
        else:
            return found
        raise HTKError(self.code, f"{name} {cause}")


class Header(NamedTuple):
    rows: int
    period: int
    row_bytes: int
    kind: Kind

    @property
    def compressed(self) -> bool:
        return self.kind.has("C") and self.kind.base not in _INTEGER_KINDS

    @property
    def frames(self) -> int:
        return self.rows - _COMPRESSION_ROWS * self.compressed

    @property
    def number_type(self) -> str:
        return "i2" if self.compressed or self.kind.base in _INTEGER_KINDS else "f4"

    @property
    def width(self) -> int:
        return self.row_bytes // int(self.number_type[1])

    @property
    def file_bytes(self) -> int:
        return _HEADER_BYTES + self.rows * self.row_bytes + 2 * self.kind.has("K")


@cache
def _place_values() -> NDArray[np.uint64]:
    """Of a run of pairs of words, and first that of the pair before the run."""
    values = np.ones(1, np.uint64)
    while len(values) <= _STRIDE:
        values = np.append(values * pow(1 << 32, len(values), _MODULUS) % _MODULUS, values)
    return values[-_STRIDE - 1 :]


def checksum(body: bytes, order: str = ">") -> int:
    """The body's 16-bit words read as one number, modulo 36897."""
    if order == "<":
        body = np.frombuffer(body, "<u2").astype(">u2").tobytes()
    odd, places = len(body) % 4, _place_values()
    pairs, remainder = np.frombuffer(body, ">u4", offset=odd), int.from_bytes(body[:odd])
    for start in range(0, len(pairs), _STRIDE):
        run = pairs[start : start + _STRIDE]
        remainder = remainder * int(places[-len(run) - 1]) + int(run.dot(places[-len(run) :]))
        remainder %= _MODULUS
    return remainder % _MODULUS


def _unpack_header(data: bytes, order: str) -> Header | None:
    with suppress(ValueError, struct.error):
        rows, period, row_bytes, code = struct.unpack(order + _HEADER, data)
        header = Header(rows, period, row_bytes, Kind.from_code(code))
        if header.frames >= 0 and min(period, row_bytes) > 0:
            return None if row_bytes % int(header.number_type[1]) else header
    return None


def _fitted(header: Header | None, size: int) -> Header | None:
    """The header, if it accounts for a file of this size."""
    if header is None or header.file_bytes <= size < header.file_bytes + header.row_bytes + 2:
        return header
    # Some recipes count numbers instead of frames, and HTK reads their files to the end.
    rows, rest = divmod(header.rows, header.width)
    counted = header._replace(rows=rows)
    return counted if not rest and counted.frames > 0 and counted.file_bytes == size else None


def _read_header(file: BinaryIO, path: StrPath, order: str) -> Header:
    data, size = file.read(_HEADER_BYTES), os.fstat(file.fileno()).st_size
    stated = _unpack_header(data, order)
    if header := _fitted(stated, size):
        return header
    if len(data) < _HEADER_BYTES:
        cause = f"it has only {len(data)} bytes, too few for a header"
    elif _fitted(_unpack_header(data, "<" if order == ">" else ">"), size):
        setting = "T" if order == ">" else "F"
        cause = f"it is in the other byte order; set NATURALREADORDER = {setting}"
    elif stated is None or stated.rows > _LIKELY_ROWS or stated.period > _LIKELY_PERIOD:
        cause = "it is truncated or damaged, or is not a parameter file but audio or the like"
        raise ForeignFileError(6313, f"cannot read {path}: {cause}")
    elif stated.file_bytes > size:
        cause = f"it is truncated: its header needs {stated.file_bytes} bytes, not {size}"
    else:
        cause = f"it has {size} bytes, but its header accounts for {stated.file_bytes}"
    raise HTKError(6313, f"cannot read {path}: {cause}")


def _open(path: StrPath) -> BinaryIO:
    try:
        return open(path, "rb")
    except OSError as problem:
        raise HTKError(6310, f"cannot read {path}: {problem.strerror}") from None


def read_header(path: StrPath, order: str = ">") -> Header:
    with _open(path) as file:
        return _read_header(file, path, order)


def read_parameters(
    path: StrPath, frames: tuple[int, int] | None = None, order: str = ">"
) -> Parameters:
    """Read a whole file, or only `frames` (first and last), whose checksum cannot be tested.

    The values are in Fortran order, so that each coefficient's track is contiguous.
    """
    with _open(path) as file:
        header = _read_header(file, path, order)
        first, last = frames or (0, header.frames - 1)
        if frames and not 0 <= first <= last < header.frames:
            raise HTKError(
                6313, f"{path} has frames 0 to {header.frames - 1}, so no segment [{first},{last}]"
            )
        scaling = file.read(_COMPRESSION_ROWS * header.row_bytes * header.compressed)
        if first:
            file.seek(first * header.row_bytes, os.SEEK_CUR)
        body = file.read((last - first + 1) * header.row_bytes)
        if header.kind.has("K") and last - first + 1 == header.frames:
            (stored,) = struct.unpack(order + "H", file.read(2))
            if stored != checksum(scaling + body, order):
                raise HTKError(6350, f"{path} is damaged: its checksum is wrong")

    stored_rows = np.frombuffer(body, order + header.number_type).reshape(-1, header.width)
    # Swapping and transposing in one step would take twice as long.
    by_coefficient = stored_rows.astype(stored_rows.dtype.newbyteorder("=")).T.astype(
        np.float32, order="C"
    )
    if header.compressed:
        scale, offset = np.frombuffer(scaling, order + "f4").astype(np.float32).reshape(2, -1, 1)
        with np.errstate(all="ignore"):
            by_coefficient += offset
            by_coefficient /= scale
    elif header.kind.base == "IREFC":
        by_coefficient /= _SHORT_MAX
    require_finite(by_coefficient.T, path, first)
    return Parameters(by_coefficient.T, header.kind, header.period)


def require_finite(values: NDArray[np.floating], name: StrPath, first_frame: int = 0) -> None:
    if values.size and not -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST:
        frame, column = np.argwhere(~(abs(values) <= LARGEST))[0]
        found = "NaN" if np.isnan(values[frame, column]) else f"infinite, or beyond {LARGEST:g}"
        raise HTKError(
            6350, f"{name}: coefficient {column + 1} of frame {frame + first_frame} is {found}"
        )


def _compress(values: NDArray[np.float32], order: str) -> bytes:
    wide = values.astype(np.float64) if len(values) else np.zeros((1, values.shape[1]))
    high, low = wide.max(axis=0), wide.min(axis=0)
    flat = high - low < 1e-30
    spread = np.where(flat, 1, high - low)
    scale = np.where(flat, 1, 2 * _SHORT_MAX / spread).astype(np.float32)
    offset = np.where(flat, high, _SHORT_MAX * (high + low) / spread).astype(np.float32)
    shorts = np.clip(np.rint(wide[: len(values)] * scale - offset), -_SHORT_MAX, _SHORT_MAX)
    scaling = np.concatenate([scale, offset]).astype(order + "f4")
    return scaling.tobytes() + shorts.astype(order + "i2").tobytes()


def format_parameters(parameters: Parameters, path: StrPath, order: str = ">") -> bytes:
    """The path is only for messages."""
    values, kind, period = parameters
    require_finite(values, path)
    if kind.base in _INTEGER_KINDS:
        kind = kind.without(STORAGE if kind.base == "WAVEFORM" else "C")
        shorts = np.rint(values * (_SHORT_MAX if kind.base == "IREFC" else 1))
        if shorts.size and not -_SHORT_MAX - 1 <= shorts.min() <= shorts.max() <= _SHORT_MAX:
            raise HTKError(6371, f"cannot write {path}: {kind} values must fit in 16 bits")
        body, number_bytes = shorts.astype(order + "i2").tobytes(), 2
    elif kind.has("C"):
        body, number_bytes = _compress(values, order), 2
    else:
        body, number_bytes = values.astype(order + "f4").tobytes(), 4
    row_bytes = values.shape[1] * number_bytes
    if not 0 < row_bytes <= _SHORT_MAX:
        raise HTKError(6371, f"cannot write {path}: {values.shape[1]} coefficients do not fit")
    if not 1 <= period < 1 << 31:
        raise HTKError(6371, f"cannot write {path}: a period of {period:g} does not fit")
    header = struct.pack(order + _HEADER, len(body) // row_bytes, int(period), row_bytes, kind.code)
    trailer = struct.pack(order + "H", checksum(body, order)) if kind.has("K") else b""
    return header + body + trailer


def write_parameters(path: StrPath, parameters: Parameters, order: str = ">") -> None:
    """Write a parameter file, compressed and checksummed if its kind has `_C` and `_K`."""
    write_atomically(path, format_parameters(parameters, path, order))
