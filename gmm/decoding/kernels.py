"""The beam search: one pass over the frames, with a token for each live state and history."""

from gmm.backends.cpu.workspace import Window
from gmm.decoding.buffers import (
    ACTIVE,
    ACTIVE_MASK,
    AHEAD,
    ARC_COLUMN,
    ARC_POSITION,
    ARC_SCOPE,
    ARC_SCORE,
    ARC_TARGET,
    ARC_WIDTH,
    BEST,
    BLOCK,
    CHAIN,
    DEAD,
    ENDLESS,
    FRAME,
    HISTORY,
    HMM,
    KEY_WIDTH,
    NO_PATH,
    NODE,
    NODE_ARCS,
    NODE_BOUNDARY,
    NODE_HMM,
    NODE_LEAF,
    NODE_WIDTH,
    OUT_OF_ROOM,
    PASSING,
    PASSING_MASK,
    RECORD_BITS,
    RECORDS,
    RING,
    UNIT,
    VISITS,
    Histories,
    Limits,
    Moment,
    Paths,
    Space,
    Trellis,
    Workspace,
)
from gmm.decoding.graphs import FINAL, START
from gmm.decoding.language_ahead import answer_for, bucket_of, look_ahead
from gmm.decoding.records import add_record, best_token, drop_dead_records, nats, weigh_words
from gmm.decoding.sound_ahead import listen
from gmm.model import Densities
from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import choose, item, prefetch, put
from gmm.runtime.types import Float2, Int2

__all__ = ["decode", "weigh_words"]

_NAT = UNIT << RECORD_BITS
_WIDEST_BEAM = 1e6
_LOWEST = -2 * int(_WIDEST_BEAM) * _NAT
_TOLL = 3.0
"""What the outlook charges for each new HMM, in place of a language model's score."""
_BIN_BITS = 38  # a token's bits below one nat
_FEWEST_BUCKETS = 64


@inline
def _clear(paths: Paths, expected: int) -> int:
    """Empty enough buckets for about so many entries. Returns their mask."""
    size = _FEWEST_BUCKETS
    while size < 4 * expected and size < len(paths.heads):
        size *= 2
    for bucket in range(size):
        put(paths.heads, bucket, -1)
    return size - 1


@inline
def _set_key(paths: Paths, slot: int, node: int, history: int, ahead: int) -> None:
    put(paths.keys, slot * KEY_WIDTH + NODE, node)
    put(paths.keys, slot * KEY_WIDTH + HISTORY, history)
    put(paths.keys, slot * KEY_WIDTH + AHEAD, ahead)


@inline
def _key(paths: Paths, slot: int) -> tuple[int, int, int]:
    at = slot * KEY_WIDTH
    return (
        item(paths.keys, at + NODE) + 0,
        item(paths.keys, at + HISTORY) + 0,
        item(paths.keys, at + AHEAD) + 0,
    )


@inline
def _link(paths: Paths, slot: int, bucket: int) -> None:
    put(paths.earlier, slot, item(paths.heads, bucket))
    put(paths.heads, bucket, slot)


@inline
def _find(paths: Paths, bucket: int, node: int, history: int) -> int:
    slot = item(paths.heads, bucket) + 0
    while slot >= 0:
        other, its_history, _ = _key(paths, slot)
        if (other == node) & (its_history == history):
            break
        slot = item(paths.earlier, slot) + 0
    return slot


@inline
def _sound(table: Int2, moment: Moment, column: int) -> int:
    """As a step of a token."""
    return (item(table, moment.row + column) + 0 << RECORD_BITS) + moment.shift


@inline
def _step_chain(
    space: Space, work: Workspace, moment: Moment, slot: int, to: int, hmm: int
) -> tuple[int, int, int]:
    """Move an HMM's tokens on a frame, into slot `to`. Returns its `best`, `leaving` and `outlook`."""
    tokens, width, sounds = work.active.tokens, work.active.tokens.shape[1], work.sounds
    at, chains = hmm * (width + 1), space.chains
    row = item(space.hmms, at) * 2 * CHAIN
    x, y, z = item(space.hmms, at + 1), item(space.hmms, at + 2), item(space.hmms, at + 3)
    a, b, c = (
        item(tokens, slot * width),
        item(tokens, slot * width + 1),
        item(tokens, slot * width + 2),
    )
    leaving = c + item(chains, row + 5)
    c = max(c + item(chains, row + 4), b + item(chains, row + 3))
    b = max(max(b + item(chains, row + 2), a + item(chains, row + 1)), DEAD)
    a = max(a + item(chains, row), DEAD)
    put(tokens, to * width, a + _sound(sounds.now, moment, x))
    put(tokens, to * width + 1, b + _sound(sounds.now, moment, y))
    put(tokens, to * width + 2, c + _sound(sounds.now, moment, z))
    best = max(a + _sound(sounds.staying, moment, x), b + _sound(sounds.staying, moment, y))
    best = max(best, c + _sound(sounds.staying, moment, z))
    return best, leaving, item(sounds.leaving, moment.row + z) + 0


@inline
def _step_any(
    space: Space, work: Workspace, moment: Moment, slot: int, to: int, hmm: int
) -> tuple[int, int, int]:
    """Likewise for any shape. The last slot is spare."""
    tokens, width, sounds = work.active.tokens, work.active.tokens.shape[1], work.sounds
    at, spare = hmm * (width + 1), (len(tokens) - 1) * width
    row = ~item(space.hmms, at) * space.transitions.shape[1]
    best, leaving, last = DEAD, DEAD, 0
    for position in range(width):
        token = item(tokens, slot * width + position)
        put(tokens, spare + position, token)
        token += item(space.transitions, row + width * width + position)
        leaving, last = max(token, leaving), choose(token > leaving, position, last)
    for position in range(width):
        token, column = DEAD, item(space.hmms, at + 1 + position)
        for source in range(width):
            step = item(space.transitions, row + position * width + source)
            token = max(token, item(tokens, spare + source) + step)
        put(tokens, to * width + position, token + _sound(sounds.now, moment, column))
        best = max(best, token + _sound(sounds.staying, moment, column))
    return best, leaving, item(sounds.leaving, moment.row + item(space.hmms, at + 1 + last)) + 0


@kernel
def _advance(space: Space, work: Workspace, moment: Moment) -> None:
    """Drop the HMMs that ended the last frame below its floor, and move the others on a frame.

    Here and below, an entry is written and then kept or not: a branch could not be predicted.
    """
    active, kept, top = work.active, 0, DEAD
    for slot in range(work.tally[ACTIVE]):
        put(active.earlier, kept, slot)
        kept += item(active.best, slot) > moment.floor
    mask = _clear(active, kept)
    for to in range(kept):
        slot = item(active.earlier, to) + 0
        node, history, ahead = _key(active, slot)
        hmm = item(active.keys, slot * KEY_WIDTH + HMM) + 0
        if item(space.hmms, hmm * space.hmms.shape[1]) >= 0:
            best, leaving, outlook = _step_chain(space, work, moment, slot, to, hmm)
        else:
            best, leaving, outlook = _step_any(space, work, moment, slot, to, hmm)
        top = max(top, best)
        put(active.best, to, best)
        put(active.leaving, to, leaving)
        put(active.outlook, to, outlook)
        _set_key(active, to, node, history, ahead)
        put(active.keys, to * KEY_WIDTH + HMM, hmm)
        _link(active, to, bucket_of(node, history, mask))
    work.tally[ACTIVE], work.tally[ACTIVE_MASK], work.tally[BEST] = kept, mask, top
    work.tally[VISITS] += kept


@kernel
def _width(work: Workspace, limits: Limits) -> int:
    """The beam, narrowed if more HMMs than allowed would lie within it."""
    width, bins = int(min(limits.beam, _WIDEST_BEAM) * _NAT), work.bins
    count, top = work.tally[ACTIVE], work.tally[BEST]
    if count <= limits.most_active:
        return width
    for at in range(len(bins)):
        put(bins, at, 0)
    for slot in range(count):
        at = min((top - item(work.active.best, slot)) >> _BIN_BITS, len(bins) - 1)
        put(bins, at, item(bins, at) + 1)
    total = 0
    for at in range(len(bins) - 1):
        total += item(bins, at)
        if total > limits.most_active:
            return min(width, max(at, 1) * _NAT)
    return width


@inline
def _gather_leavers(work: Workspace, moment: Moment) -> None:
    active, passing, count = work.active, work.passing, 0
    work.tally[PASSING_MASK] = _clear(passing, work.tally[PASSING])  # as many as the last frame had
    for slot in range(work.tally[ACTIVE]):
        put(passing.earlier, count, slot)
        outlook = item(active.outlook, slot) + 0 << RECORD_BITS
        count += item(active.leaving, slot) + outlook + moment.shift > moment.floor
    for to in range(count):
        slot = item(passing.earlier, to) + 0
        node, history, ahead = _key(active, slot)
        _set_key(passing, to, node, history, ahead)
        put(passing.leaving, to, item(active.leaving, slot))
        put(passing.outlook, to, item(active.outlook, slot))
    work.tally[PASSING] = count


@inline
def _enter(
    space: Space, work: Workspace, arc: int, history: int, ahead: int, token: int, best: int
) -> None:
    active, width = work.active, work.active.tokens.shape[1]
    node = item(space.arcs, arc * ARC_WIDTH + ARC_TARGET) + 0
    bucket = bucket_of(node, history, item(work.tally, ACTIVE_MASK))
    slot = _find(active, bucket, node, history)
    if slot < 0:
        slot = item(work.tally, ACTIVE)
        put(work.tally, ACTIVE, slot + 1)
        _link(active, slot, bucket)
        _set_key(active, slot, node, history, ahead)
        put(active.keys, slot * KEY_WIDTH + HMM, item(space.nodes, node * NODE_WIDTH + NODE_HMM))
        put(active.best, slot, DEAD)
        for position in range(width):
            put(active.tokens, slot * width + position, DEAD)
    cell = slot * width + item(space.arcs, arc * ARC_WIDTH + ARC_POSITION)
    put(active.tokens, cell, max(token, item(active.tokens, cell)))
    put(active.best, slot, max(best, item(active.best, slot)))
    put(work.tally, BEST, max(best, item(work.tally, BEST)))


@inline
def _arrive(
    work: Workspace, node: int, history: int, ahead: int, token: int, outlook: int, waiting: int
) -> None:
    """At a node that takes no time. Slots before `waiting` may have been passed on already."""
    passing = work.passing
    bucket = bucket_of(node, history, item(work.tally, PASSING_MASK))
    slot = _find(passing, bucket, node, history)
    if slot >= waiting:
        put(passing.leaving, slot, max(token, item(passing.leaving, slot)))
    elif slot < 0 or token >> RECORD_BITS > item(passing.leaving, slot) >> RECORD_BITS:
        slot = item(work.tally, PASSING)
        put(work.tally, PASSING, slot + 1)
        _link(passing, slot, bucket)
        _set_key(passing, slot, node, history, ahead)
        put(passing.leaving, slot, token)
        put(passing.outlook, slot, outlook)


@kernel
def _follow(
    space: Space, histories: Histories, work: Workspace, moment: Moment, count: int, waiting: int
) -> None:
    """Take the candidates' arcs, if the language model leaves them above the floor."""
    arcs, sounds = space.arcs, work.sounds
    for at in range(count):
        source, arc = item(work.candidates, 2 * at) + 0, item(work.candidates, 2 * at + 1) + 0
        scope = item(arcs, arc * ARC_WIDTH + ARC_SCOPE) + 0
        prefetch(work.answers, answer_for(work.answers, _key(work.passing, source)[1], scope))
    for at in range(count):
        source, arc = item(work.candidates, 2 * at) + 0, item(work.candidates, 2 * at + 1) + 0
        _, history, ahead = _key(work.passing, source)
        score = item(arcs, arc * ARC_WIDTH + ARC_SCORE) + 0
        scope = item(arcs, arc * ARC_WIDTH + ARC_SCOPE) + 0
        if scope >= 0:
            score -= ahead
            history, gain, ahead = look_ahead(space, histories, work.answers, history, scope)
            score += gain
        token = item(work.passing.leaving, source) + (score << RECORD_BITS)
        column = item(arcs, arc * ARC_WIDTH + ARC_COLUMN)
        if column == len(space.states):
            outlook = item(work.passing.outlook, source) + 0
            if token + (outlook << RECORD_BITS) + moment.shift > moment.word_floor:
                node = item(arcs, arc * ARC_WIDTH + ARC_TARGET) + 0
                _arrive(work, node, history, ahead, token, outlook, waiting)
        else:
            best = token + _sound(sounds.staying, moment, column)
            if best > moment.floor:
                _enter(
                    space,
                    work,
                    arc,
                    history,
                    ahead,
                    token + _sound(sounds.now, moment, column),
                    best,
                )


@inline
def _offer(
    space: Space, work: Workspace, trellis: Trellis, moment: Moment, source: int, count: int
) -> int:
    """Add a passing token's more promising arcs to the `count` candidates. Returns the new count."""
    node = item(work.passing.keys, source * KEY_WIDTH + NODE) + 0
    token, at = item(work.passing.leaving, source), node * NODE_WIDTH
    leaf, ends = item(space.nodes, at + NODE_LEAF) + 0, item(space.nodes, at + NODE_BOUNDARY) != 0
    if (leaf >= 0) | ends:
        origin = moment.origin - space.language_scale * item(space.anticipated, node)
        token = add_record(work, trellis, token, leaf, choose(ends, moment.frame, -1), origin)
        put(work.passing.leaving, source, token)
    arc, end = item(space.nodes, at + NODE_ARCS) + 0, item(space.nodes, at + NODE_WIDTH + NODE_ARCS)
    needed = moment.floor - moment.shift - token >> RECORD_BITS
    while arc < end:
        sound = item(
            work.sounds.staying, moment.row + item(space.arcs, arc * ARC_WIDTH + ARC_COLUMN)
        )
        put(work.candidates, 2 * count, source)
        put(work.candidates, 2 * count + 1, arc)
        count += item(space.arcs, arc * ARC_WIDTH + ARC_SCORE) + sound > needed
        arc += 1
    return count


@kernel
def _spread(
    space: Space, histories: Histories, work: Workspace, trellis: Trellis, moment: Moment
) -> int:
    """Take the passing tokens into HMMs, in rounds through the nodes that take no time."""
    tally, source = work.tally, 0
    for _ in range(len(space.nodes)):
        end = tally[PASSING]
        if source == end:
            return 0
        if tally[RECORDS] + end - source >= len(work.records.scores):
            return OUT_OF_ROOM
        while source < end:
            count = 0
            while source < end and 2 * count < len(work.candidates):
                count = _offer(space, work, trellis, moment, source, count)
                source += 1
            if max(tally[ACTIVE], tally[PASSING]) + count >= len(work.passing.leaving):
                return OUT_OF_ROOM
            _follow(space, histories, work, moment, count, end)
    return ENDLESS


@inline
def _best_final(work: Workspace) -> int:
    best = DEAD
    for slot in range(work.tally[PASSING]):
        if work.passing.keys[slot, NODE] == FINAL:
            best = max(best, work.passing.leaving[slot])
    return best


@export
def decode(
    densities: Densities,
    window: Window,
    by_coefficient: Float2,
    space: Space,
    histories: Histories,
    limits: Limits,
    work: Workspace,
    trellis: Trellis,
) -> int:
    """Leaves only the best path's records, and a last with its score. Returns whether it ended.

    A negative result is NO_PATH, OUT_OF_ROOM or ENDLESS.
    """
    frames, tally, sounds = by_coefficient.shape[1], work.tally, work.sounds
    for at in range(len(tally)):
        tally[at] = 0
    add_record(work, trellis, 0, -1, -1, 0.0)
    work.records.fields[0, FRAME] = 0
    floor, origin, leader = 0, 0.0, 0
    toll = int(min(_TOLL * space.language_scale, 1000) * UNIT)
    for frame in range(frames + 1):
        if 2 * tally[RECORDS] > len(work.records.scores):
            drop_dead_records(space, work, 0)
            if 4 * tally[RECORDS] > len(work.records.scores):
                return OUT_OF_ROOM
        if frame % BLOCK == 0:
            listen(densities, window, by_coefficient, space, sounds, frame, toll)
        row, shift = (
            frame % RING * sounds.now.shape[1],
            -(tally[BEST] >> RECORD_BITS << RECORD_BITS),
        )
        if frame == frames:  # a last round with no sound, only to let tokens reach the end
            leader, floor = best_token(space, work), _LOWEST
        _advance(space, work, Moment(frame, row, shift, origin, floor, floor))
        width = _width(work, limits)
        is_open = frame == frames or tally[BEST] < _LOWEST
        floor = _LOWEST if is_open else tally[BEST] - width
        word_floor = floor if is_open else tally[BEST] - int(width * limits.word_share)
        moment = Moment(frame, row, shift, origin, floor, word_floor)
        _gather_leavers(work, moment)
        if not frame:
            _set_key(work.passing, 0, START, 0, 0)
            work.passing.leaving[0], work.passing.outlook[0], tally[PASSING] = 0, 0, 1
        status = _spread(space, histories, work, trellis, moment)
        if status:
            return status
        if frame < frames:
            if tally[BEST] < _LOWEST:
                return NO_PATH
            floor = max(floor, tally[BEST] - width)
            origin += sounds.peaks[frame % RING] - nats(shift)
    final = _best_final(work)
    if final == DEAD and not limits.force:
        return NO_PATH
    tally[ACTIVE] = 0
    last = add_record(work, trellis, final if final > DEAD else leader, -1, -1, origin)
    drop_dead_records(space, work, last)
    return int(final > DEAD)
