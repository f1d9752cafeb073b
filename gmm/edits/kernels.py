"""Levenshtein's recursion."""

from gmm.edits import Costs
from gmm.runtime.compiler import export
from gmm.runtime.types import Byte2, Int1, Int2, Long1

_BOTH, _DELETION, _INSERTION = range(3)


@export
def pair_up(
    reference: Int1, heard: Int1, costs: Costs, row: Long1, moves: Byte2, pairs: Int2
) -> int:
    """Fills `pairs` from the last to the first, and returns how many there are."""
    for j in range(len(heard) + 1):
        row[j], moves[0, j] = j * costs.gap, _INSERTION
    for i in range(1, len(reference) + 1):
        diagonal = row[0]
        row[0], moves[i, 0] = i * costs.gap, _DELETION
        for j in range(1, len(heard) + 1):
            best, move = diagonal + costs.substitution * (reference[i - 1] != heard[j - 1]), _BOTH
            diagonal = row[j]
            if row[j] + costs.gap < best + costs.deletions_first:
                best, move = row[j] + costs.gap, _DELETION
            if row[j - 1] + costs.gap < best:
                best, move = row[j - 1] + costs.gap, _INSERTION
            row[j], moves[i, j] = best, move
    i, j, count = len(reference), len(heard), 0
    while i or j:
        move = moves[i, j]
        i -= move != _INSERTION
        j -= move != _DELETION
        pairs[count, 0] = -1 if move == _INSERTION else i
        pairs[count, 1] = -1 if move == _DELETION else j
        count += 1
    return count
