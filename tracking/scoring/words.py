"""Word errors."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gmm.edits import HTK, Costs, pair_up

Pair = tuple[str | None, str | None]
"""A reference word and a recognised one; None stands opposite an insertion or a deletion."""


class WordErrors(NamedTuple):
    """Counts, which add over sentences."""

    hits: int = 0
    deletions: int = 0
    substitutions: int = 0
    insertions: int = 0
    sentences: int = 0
    right_sentences: int = 0

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> "WordErrors":
        """Of one sentence."""
        kinds = Counter(
            "hit" if a == b else "deletion" if b is None else "insertion" if a is None else "other"
            for a, b in pairs
        )
        counts = kinds["hit"], kinds["deletion"], kinds["other"], kinds["insertion"]
        return cls(*counts, 1, int(not any(counts[1:])))

    @classmethod
    def total(cls, parts: Iterable["WordErrors"]) -> "WordErrors":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def words(self) -> int:
        """In the reference."""
        return self.hits + self.deletions + self.substitutions

    @property
    def errors(self) -> int:
        return self.deletions + self.substitutions + self.insertions

    def percent(self, count: int) -> float:
        """Of the reference's words."""
        if not self.words:
            return math.copysign(math.inf, count) if count else math.nan
        return 100 * count / self.words

    @property
    def rate(self) -> float:
        """The word error rate, in percent."""
        return self.percent(self.errors)

    def __str__(self) -> str:
        kinds = f"{self.substitutions} substituted, {self.deletions} deleted, {self.insertions} inserted"
        return f"{self.rate:.1f}% word errors ({kinds}, of {self.words})"


def pair_words(reference: Sequence[str], heard: Sequence[str], costs: Costs = HTK) -> list[Pair]:
    left, right = [*reference, None], [*heard, None]
    return [(left[i], right[j]) for i, j in pair_up(reference, heard, costs)]


def word_errors(references: Iterable[Sequence[str]], heard: Iterable[Sequence[str]]) -> WordErrors:
    """Over sentences that are given in the same order, aligned as HResults aligns them."""
    sentences = zip(references, heard, strict=True)
    return WordErrors.total(WordErrors.of(pair_words(*both)) for both in sentences)
