"""The best that a language model can give to any word below a point of the tree.

Where a history lists none of those words, they all back off, and so the path may as well do so
now. That is exact, and it merges most paths within a phone or two of a word's start.
"""

from gmm.decoding.buffers import (
    ANSWER_WIDTH,
    ASKED_HISTORY,
    ASKED_SCOPE,
    GAIN,
    NEW_AHEAD,
    NEW_HISTORY,
    UNIT,
    WORST,
    Histories,
    Space,
)
from gmm.runtime.compiler import inline, kernel
from gmm.runtime.simd import choose, item, put
from gmm.runtime.types import Int2


@inline
def bucket_of(number: int, history: int, mask: int) -> int:
    """Siblings have consecutive numbers and are wanted together, so they stay side by side."""
    return number + (history * 0x9E3779B1 >> 8) & mask


@inline
def _first_from(histories: Histories, state: int, leaf: int) -> int:
    """The state's first entry for this leaf or a later one."""
    low = item(histories.starts, state) + 0
    count = item(histories.starts, state + 1) - low
    while count > 1:
        half = count >> 1
        low = choose(item(histories.leaf, low + half - 1) < leaf, low + half, low)
        count -= half
    return low + (item(histories.leaf, low) < leaf)


@inline
def _fixed(space: Space, score: float) -> int:
    return round(min(max(score * space.language_scale, WORST), -WORST) * UNIT)


@kernel
def _work_out(
    space: Space, histories: Histories, state: int, scope: int, answers: Int2, at: int
) -> None:
    first, end, is_chosen = space.scopes[scope, 0], space.scopes[scope, 1], space.scopes[scope, 2]
    put(answers, at + ASKED_HISTORY, state)
    put(answers, at + ASKED_SCOPE, scope)
    kept, toll, toll_to_kept, best, entry, is_complete = 0, 0.0, 0.0, -1e30, first + 0, False
    while state and not is_complete:
        low = high = _first_from(histories, state, first)
        while high < item(histories.starts, state + 1) and item(histories.leaf, high) < end:
            best = max(best, toll + item(histories.score, high))
            high += 1
        if high > low and not kept:
            kept, toll_to_kept, entry = state, toll, low
        is_complete = high - low == end - first
        toll += item(histories.back_off, state)
        state = item(histories.shorter, state) + 0
    if not is_complete:
        best = max(best, toll + item(histories.unigram, scope))
    ahead = best - (toll_to_kept if kept else toll)
    put(answers, at + NEW_HISTORY, item(histories.onward, entry) if is_chosen else kept)
    put(answers, at + GAIN, _fixed(space, best))
    put(answers, at + NEW_AHEAD, 0 if is_chosen else _fixed(space, ahead))


@inline
def answer_for(answers: Int2, state: int, scope: int) -> int:
    return bucket_of(scope, state, len(answers) - 1) * ANSWER_WIDTH


@inline
def look_ahead(
    space: Space, histories: Histories, answers: Int2, state: int, scope: int
) -> tuple[int, int, int]:
    """The new state, what to add to the score, and how much of that is only a bound."""
    at = answer_for(answers, state, scope)
    if (item(answers, at + ASKED_HISTORY) != state) | (item(answers, at + ASKED_SCOPE) != scope):
        _work_out(space, histories, state, scope, answers, at)
    return (
        item(answers, at + NEW_HISTORY) + 0,
        item(answers, at + GAIN) + 0,
        item(answers, at + NEW_AHEAD) + 0,
    )
