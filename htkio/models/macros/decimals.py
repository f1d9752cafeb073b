"""Whole arrays to and from C's `%e`, which is how HTK writes every real number."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_READ = np.dtype(
    [("before", "V2"), ("space", "u1"), ("sign", "u1"), ("digits", "<u8"), ("exponent", "<u4")]
)
# Each field overwrites the spare byte of the one before.
_WRITTEN = np.dtype(
    {"names": ["lead", "high", "low", "exponent"], "formats": ["u4"] * 4, "offsets": [0, 4, 7, 10]}
)
_BETWEEN_ROWS = b"\1"
_POWERS = 10.0 ** (np.arange(-99, 100) - 6)


def parse_decimals(text: bytes) -> NDArray[np.float64]:
    """Decode ` d.dddddde±dd`, eight characters at a time. Any other form is a ValueError."""
    marks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("e"))
    if not len(marks) or marks[0] not in (9, 10) or marks[-1] != len(text) - 4:
        raise ValueError("not in the form of %e")
    everywhere = np.ndarray(len(text) - 12, "V16", b"   " + text, strides=(1,))
    records = everywhere[marks - 9].view(_READ)
    digits = records["digits"] ^ np.uint64(int.from_bytes(b"0.000000", "little"))
    exponent = records["exponent"] ^ np.uint32(int.from_bytes(b"e+00", "little"))
    sign, exponent_sign = records["sign"].copy(), (exponent >> 8 & 0xFF).astype(np.uint8)
    negative, small = sign == ord("-"), exponent_sign == ord("+") ^ ord("-")
    # A byte is a digit if its high half is clear both before and after adding 6.
    if (
        np.bitwise_or.reduce(digits | (digits + 0x0606060606060006)) & 0xF0F0F0F0F0F0FFF0
        or np.bitwise_or.reduce(exponent | (exponent + 0x06060000)) & 0xF0F000FF
        or (np.diff(marks, prepend=-4) != 13 + negative).any()
        or not (
            (np.where(negative, records["space"], sign) == ord(" "))
            & (small | (exponent_sign == 0))
        ).all()
    ):
        raise ValueError("not in the form of %e")
    digits += (digits & 0xFF) * 0xFF  # the leading digit moves onto the point
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    mantissa = (digits * 10000 + (digits >> 32)).astype(np.int32) * (1 - 2 * negative.view(np.int8))
    power = ((exponent >> 16 & 0xFF) * 10 + (exponent >> 24)).astype(np.int8)
    return mantissa * _POWERS.take((power * (1 - 2 * small.view(np.int8))).astype(np.intp) + 99)


@cache
def _pieces() -> tuple[NDArray[np.uint32], ...]:
    """Four bytes each: a sign and the first digit; three digits; and an exponent from -50 on.

    A zero byte holds the place of a missing character, and is dropped at the end.
    """
    leads = [b" %b%d." % (sign, n) for sign in (b"\0", b"-") for n in range(10)]
    triples = [b"%03d\0" % n for n in range(1000)]
    exponents = [b"e%+03d" % n for n in range(-50, 50)]
    return tuple(np.frombuffer(b"".join(own), np.uint32) for own in (leads, triples, exponents))


def format_decimals(table: NDArray[np.float32], label: bytes = b"") -> list[bytes]:
    """Each row as a line, after the label."""
    size = np.abs(table, dtype=np.float64)
    power = np.floor(np.log10(size + (size == 0))).astype(np.intp) + 50
    mantissa = np.rint(size * (10.0 ** (6 - np.arange(-50, 50))).take(power)).astype(np.int32)
    carried = mantissa == 10**7
    mantissa[carried] = 10**6
    power += carried
    thousands, lead = mantissa // 1000, mantissa // 10**6
    leads, triples, exponents = _pieces()
    blank = label + bytes(table.shape[1] * _WRITTEN.itemsize) + b"\n" + _BETWEEN_ROWS
    lines = np.tile(np.frombuffer(blank, np.uint8), (len(table), 1))
    numbers = lines[:, len(label) : -2].view(_WRITTEN)
    numbers["lead"] = leads.take(lead + np.int32(10) * np.signbit(table))
    numbers["high"] = triples.take(thousands - 1000 * lead)
    numbers["low"] = triples.take(mantissa - 1000 * thousands)
    numbers["exponent"] = exponents.take(power)
    return lines.tobytes().replace(b"\0", b"").split(_BETWEEN_ROWS)[:-1]
