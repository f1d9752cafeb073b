"""Parameter kinds, such as PLP_0_D_A."""

from functools import cache
from typing import NamedTuple

BASE_KINDS = (
    "WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC", "MFCC",
    "FBANK", "MELSPEC", "USER", "DISCRETE", "PLP", "ANON",
)  # fmt: skip
_BITS = {letter: 64 << bit for bit, letter in enumerate("ENDACZK0VT")}
_PRINTED_ORDER = "EDNATCKZ0V"
STORAGE = frozenset("CK")
"""Qualifiers that say how a file is stored, not what it holds."""


class Kind(NamedTuple):
    """A base kind and its set of one-letter qualifiers."""

    base: str
    qualifiers: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, text: str) -> "Kind":
        base, *qualifiers = text.upper().split("_")
        if base not in BASE_KINDS or not _BITS.keys() >= set(qualifiers):
            raise ValueError(f"{text} is not a parameter kind such as MFCC_0_D_A")
        return cls(base, frozenset(qualifiers))

    @classmethod
    @cache
    def from_code(cls, code: int) -> "Kind":
        if code & 63 >= len(BASE_KINDS):
            raise ValueError(f"{code & 63} is not the number of a parameter kind")
        return cls(BASE_KINDS[code & 63], frozenset(q for q, bit in _BITS.items() if code & bit))

    @property
    def code(self) -> int:
        return BASE_KINDS.index(self.base) + sum(_BITS[q] for q in self.qualifiers)

    @property
    @cache  # noqa: B019, there are few kinds, and every file asks
    def orders(self) -> int:
        """Statics count as one order, and each derivative as another."""
        return 1 + len(self.qualifiers & {"D", "A", "T"})

    @property
    @cache  # noqa: B019
    def energies(self) -> str:
        """The qualifiers of the columns that follow the coefficients in each order."""
        return "".join(q for q in "0E" if q in self.qualifiers)

    def has(self, qualifier: str) -> bool:
        return qualifier in self.qualifiers

    @cache  # noqa: B019
    def without(self, qualifiers: frozenset[str] | str) -> "Kind":
        return Kind(self.base, self.qualifiers.difference(qualifiers))

    def order_sizes(self, width: int) -> tuple[int, ...]:
        """The widths of the statics and of each derivative in a vector of this kind."""
        size, rest = divmod(width + self.has("N"), self.orders)
        if rest:
            raise ValueError(f"{width} coefficients cannot be {self}")
        return (size - self.has("N"),) + (size,) * (self.orders - 1)

    def __str__(self) -> str:
        return "_".join([self.base, *(q for q in _PRINTED_ORDER if q in self.qualifiers)])
