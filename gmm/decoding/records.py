"""Kernels that keep the paths' pasts, and the words that nearly won."""

import math

from gmm.decoding.buffers import (
    ACTIVE,
    CHAIN,
    DEAD,
    FRAME,
    HMM,
    LEAF,
    MOVED,
    PREVIOUS,
    RECORD_BITS,
    RECORD_WIDTH,
    RECORDS,
    UNIT,
    Records,
    Space,
    Trellis,
    Workspace,
)
from gmm.decoding.language_ahead import bucket_of
from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import item, put
from gmm.runtime.types import Double2, Float2

_RECORD_MASK = (1 << RECORD_BITS) - 1
_UNREACHED = -1e30


@inline
def nats(token: int) -> float:
    return (token >> RECORD_BITS) / UNIT


@inline
def _note_word(records: Records, trellis: Trellis, record: int, frame: int, token: int) -> None:
    fields = records.fields
    chooser = record
    if item(fields, record * RECORD_WIDTH + LEAF) < 0:
        chooser = item(fields, record * RECORD_WIDTH + PREVIOUS) + 0
    leaf = item(fields, chooser * RECORD_WIDTH + LEAF)
    before = item(fields, chooser * RECORD_WIDTH + PREVIOUS)
    start = item(fields, before * RECORD_WIDTH + FRAME)
    slot = bucket_of(start, leaf, len(trellis.best) - 1)
    cell = frame * len(trellis.best) + slot
    if start < frame and (item(trellis.leaf, cell) < 0 or token > item(trellis.best, slot)):
        put(trellis.best, slot, token)
        put(trellis.leaf, cell, leaf)
        put(trellis.start, cell, start)
        put(trellis.gain, cell, item(records.scores, record) - item(records.scores, before))


@inline
def add_record(
    work: Workspace, trellis: Trellis, token: int, leaf: int, frame: int, origin: float
) -> int:
    """`frame` is -1 unless a word ends. Tokens' scores count from `origin`. Returns the new token."""
    record, fields = item(work.tally, RECORDS), work.records.fields
    put(work.tally, RECORDS, record + 1)
    put(fields, record * RECORD_WIDTH + PREVIOUS, token & _RECORD_MASK)
    put(fields, record * RECORD_WIDTH + LEAF, leaf)
    put(fields, record * RECORD_WIDTH + FRAME, frame)
    put(fields, record * RECORD_WIDTH + MOVED, 0)
    put(work.records.scores, record, origin + nats(token))
    if frame >= 0 and len(trellis.best):
        _note_word(work.records, trellis, record, frame, token)
    return token & ~_RECORD_MASK | record


@inline
def _positions(space: Space, work: Workspace, slot: int) -> int:
    is_chain = space.hmms[work.active.keys[slot, HMM], 0] >= 0
    return CHAIN if is_chain else work.active.tokens.shape[1]


@inline
def best_token(space: Space, work: Workspace) -> int:
    best = DEAD
    for slot in range(work.tally[ACTIVE]):
        for position in range(_positions(space, work, slot)):
            best = max(best, work.active.tokens[slot, position])
    return best


@inline
def _mark(records: Records, token: int) -> None:
    record = token & _RECORD_MASK
    while not item(records.fields, record * RECORD_WIDTH + MOVED):
        put(records.fields, record * RECORD_WIDTH + MOVED, 1)
        record = item(records.fields, record * RECORD_WIDTH + PREVIOUS) + 0


@kernel
def drop_dead_records(space: Space, work: Workspace, kept_token: int) -> None:
    """Close up those that the active paths, or one other token, lead back through."""
    fields, scores, tokens = work.records.fields, work.records.scores, work.active.tokens
    _mark(work.records, kept_token)
    for slot in range(work.tally[ACTIVE]):
        for position in range(_positions(space, work, slot)):
            _mark(work.records, tokens[slot, position])
    count = 0
    for record in range(work.tally[RECORDS]):
        if item(fields, record * RECORD_WIDTH + MOVED):
            fields[record, MOVED] = count
            fields[count, PREVIOUS] = fields[fields[record, PREVIOUS], MOVED]
            fields[count, LEAF], fields[count, FRAME] = fields[record, LEAF], fields[record, FRAME]
            scores[count] = scores[record]
            count += 1
    for slot in range(work.tally[ACTIVE]):
        for position in range(_positions(space, work, slot)):
            token = tokens[slot, position]
            tokens[slot, position] = token & ~_RECORD_MASK | fields[token & _RECORD_MASK, MOVED]
    for record in range(count):
        fields[record, MOVED] = 0
    work.tally[RECORDS] = count


@inline
def _log_sum(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@export
def weigh_words(trellis: Trellis, last: int, scale: float, sums: Double2, shares: Float2) -> int:
    """Each word's posterior up to frame `last`, if any word may follow any that ends as it starts.

    `sums` [2, frames + 1] takes the forward and backward scores, which are multiplied by `scale`.
    """
    for frame in range(sums.shape[1]):
        sums[0, frame] = sums[1, frame] = _UNREACHED
    sums[0, 0] = sums[1, last] = 0
    for end in range(last + 1):
        for slot in range(shares.shape[1]):
            if trellis.leaf[end, slot] >= 0:
                score = sums[0, trellis.start[end, slot]] + scale * trellis.gain[end, slot]
                sums[0, end] = _log_sum(sums[0, end], score)
    for end in range(last, 0, -1):
        for slot in range(shares.shape[1]):
            if trellis.leaf[end, slot] >= 0 and sums[0, last] > _UNREACHED / 2:
                start = trellis.start[end, slot]
                score = sums[1, end] + scale * trellis.gain[end, slot]
                sums[1, start] = _log_sum(sums[1, start], score)
                shares[end, slot] = math.exp(sums[0, start] + score - sums[0, last])
    return 0
