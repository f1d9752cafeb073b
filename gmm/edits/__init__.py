"""The cheapest edits that turn one sequence of words into another."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gmm.runtime.loader import Kernels

kernels = Kernels("gmm.edits.kernels")


class Costs(NamedTuple):
    """HResults's, by default. A tie goes to a substitution, a deletion and an insertion, in turn."""

    gap: int = 7
    substitution: int = 10
    deletions_first: int = 0
    """If set, a deletion wins its tie with a substitution."""


HTK, NIST = Costs(), Costs(3, 4, 1)


def pair_up(
    reference: Sequence[Hashable], heard: Sequence[Hashable], costs: Costs = HTK
) -> list[tuple[int, int]]:
    """Positions in the two, with -1 opposite an insertion or a deletion."""
    numbers: dict[Hashable, int] = {}
    left, right = (
        np.array([numbers.setdefault(word, len(numbers)) for word in words], np.int32)
        for words in (reference, heard)
    )
    moves = np.empty((len(left) + 1, len(right) + 1), np.uint8)
    pairs = np.empty((len(left) + len(right), 2), np.int32)
    count = kernels.pair_up(left, right, costs, np.empty(len(right) + 1, np.int64), moves, pairs)
    return list(map(tuple, pairs[:count][::-1].tolist()))
