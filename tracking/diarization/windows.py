"""Who speaks when within each of a recording's windows, by a network; and the windows' vote.

The network tells up to three voices apart in 10 s, but does not know who they are.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.parallel import ordered_map, thread_count
from htkio import HTKError
from tracking.diarization.speech import runs_of
from tracking.evidence.merit import Labels
from tracking.neural.embeddings import Embedder
from tracking.neural.running import RATE, Network, Samples
from tracking.speakers.joining import Link

STEP = 0.01
"""Seconds from one of this module's frames to the next."""

_LENGTH, _HOP, _SAMPLES = 1000, 650, round(STEP * RATE)
_FIRST_OUTPUT, _OUTPUT_STEP = 495, 270  # samples
_MEMBERS = np.array([[0, 0, 0], *np.eye(3), [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)
_MOST_AT_ONCE = 12
_LEAST_TURN, _LEAST_ALONE, _CONVINCING = 10, 40, 100  # frames
_PART, _PAUSE = 180, 12  # frames
_GOING_ON, _AGREEMENT, _DIFFERENCE, _TOGETHER = 2.0, 2.0, -2.0, -4.0  # log odds
_SPEECH, _SURE, _OVERLAP, _FAINT = 0.45, 0.8, 0.4, 0.05


class Window(NamedTuple):
    start: int
    owned: slice
    """Its frames that lie nearer to its middle than to any other window's"""
    chances: NDArray[np.float32]
    """[frame, class]: of nobody, of each voice alone, and of each pair"""

    @property
    def active(self) -> NDArray[np.bool_]:
        """[frame, voice]"""
        return _MEMBERS[self.chances.argmax(axis=1)] > 0


class LocalVoice(NamedTuple):
    """A second or two of one of a window's voices, since the network misses some changes."""

    window: int
    voice: int
    frames: NDArray[np.intp]
    """Of the recording: those that the window owns in which it speaks, if possible alone"""
    reach: slice
    """The window's frames for which it stands"""


class Hearing(NamedTuple):
    """All that the networks make of a recording."""

    windows: list[Window]
    voices: list[LocalVoice]
    embeddings: list[NDArray[np.float32]]
    """[voice], if there is an embedder"""


def _places(frames: int) -> list[tuple[int, slice]]:
    spare = max(frames - _LENGTH, 0)
    starts = np.linspace(0, spare, 1 + -(-spare // _HOP)).astype(int).tolist()
    bounds = [0, *((a + b + _LENGTH) // 2 for a, b in pairwise(starts)), frames]
    return [
        (at, slice(a - at, b - at)) for at, (a, b) in zip(starts, pairwise(bounds), strict=True)
    ]


def _chances(network: Network, samples: Samples, frames: int) -> NDArray[np.float32]:
    padded = np.pad(samples, (0, _LENGTH * _SAMPLES - len(samples)))
    logs = network(padded[None, None])[0]
    if logs.shape[1:] != (len(_MEMBERS),):
        raise HTKError(5010, f"{network.path} is not pyannote's segmentation 3.0")
    middles = (np.arange(frames) + 0.5) * _SAMPLES
    nearest = np.rint((middles - _FIRST_OUTPUT) / _OUTPUT_STEP).astype(int).clip(0, len(logs) - 1)
    return np.exp(logs[nearest])


def _cuts(power: NDArray[np.floating]) -> list[int]:
    """Between parts of about equal length, where it is quietest."""
    count = max(round(len(power) / _PART), 1)
    slack = len(power) // count // 3
    quiet = np.convolve(power, np.ones(_PAUSE), "same")
    firsts = (len(power) * part // count - slack for part in range(1, count))
    return [first + int(quiet[first : first + 2 * slack].argmin()) for first in firsts]


def _local_voices(number: int, window: Window, power: NDArray[np.floating]) -> Iterator[LocalVoice]:
    active = window.active[window.owned]
    for voice, speaks in enumerate(active.T):
        if speaks.sum() < _LEAST_TURN:
            continue
        alone = speaks & (active.sum(axis=1) == 1)
        frames = (
            np.flatnonzero(alone if alone.sum() >= _LEAST_ALONE else speaks) + window.owned.start
        )
        cuts = _cuts(power[frames])
        bounds = pairwise([0, *frames[cuts].tolist(), len(power)])
        for part, (first, end) in zip(np.split(frames, cuts), bounds, strict=True):
            yield LocalVoice(number, voice, part + window.start, slice(first, end))


def hear(
    read: Callable[[float, float], Samples],
    seconds: float,
    segmenter: Network,
    embedder: Embedder | None,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Hearing:
    """`read` gives the audio between two times. Only a minute or so is held at once."""
    frames, threads = int(seconds / STEP), thread_count()
    places = _places(frames) if frames else []

    def hear_some(numbers: Sequence[int]) -> Hearing:
        first, end = places[numbers[0]][0], min(places[numbers[-1]][0] + _LENGTH, frames)
        samples = read(first * STEP, end * STEP)[: (end - first) * _SAMPLES]
        blocks = np.pad(samples, (0, (end - first) * _SAMPLES - len(samples))).reshape(-1, _SAMPLES)
        found = Hearing([], [], [])
        for number in numbers:
            start, owned = places[number]
            own = blocks[start - first :][:_LENGTH]
            found.windows.append(Window(start, owned, _chances(segmenter, own.ravel(), len(own))))
            found.voices.extend(_local_voices(number, found.windows[-1], own.var(axis=1)))
        if embedder and found.voices:
            stretches = [blocks[own.frames - first].ravel() for own in found.voices]
            found.embeddings.extend(embedder.embed(stretches))
        return found

    rounds = -(-len(places) // (_MOST_AT_ONCE * 2))  # not by threads, or sums would depend on them
    batches = np.array_split(np.arange(len(places)), max(2 * rounds, 1))
    whole = Hearing([], [], [])
    for part in ordered_map(hear_some, (own.tolist() for own in batches if len(own)), threads):
        for total, more in zip(whole, part, strict=True):
            total.extend(more)  # type: ignore[attr-defined]
        on_progress(len(part.windows))
    return whole


def find_links(hearing: Hearing) -> Iterator[Link]:
    """A window's voices differ, and those that speak together where two windows overlap are one."""
    numbers: list[dict[int, list[int]]] = [{} for _ in hearing.windows]
    for at, own in enumerate(hearing.voices):
        numbers[own.window].setdefault(own.voice, []).append(at)
    for window, voices in zip(hearing.windows, numbers, strict=True):
        for parts in voices.values():
            yield from (Link(*pair, _GOING_ON) for pair in pairwise(parts))
        sureness = np.minimum(window.active.sum(axis=0) / _CONVINCING, 1)
        for a, b in combinations(voices, 2):
            pairs = list(product(voices[a], voices[b]))
            together = (window.active[:, a] & window.active[:, b]).sum()
            odds = _DIFFERENCE * sureness[[a, b]].min() + _TOGETHER * min(together / _CONVINCING, 1)
            odds /= max(len(voices[a]), len(voices[b]))
            yield from (Link(*pair, odds, together * STEP / len(pairs)) for pair in pairs)
    for (before, earlier), (after, later) in pairwise(zip(hearing.windows, numbers, strict=True)):
        left = before.active[after.start - before.start :]
        right = after.active[: len(left)]
        for a, b in product(earlier, later):
            both, either = (left[:, a] & right[:, b]).sum(), (left[:, a] | right[:, b]).sum()
            if 2 * both > either:
                yield Link(earlier[a][-1], later[b][0], _AGREEMENT * min(both / _CONVINCING, 1))


def _speech(chances: NDArray[np.floating]) -> NDArray[np.bool_]:
    """[frame]. The network doubts the edges of speech, but is never sure of music."""
    speaks = np.zeros(len(chances), bool)
    for start, end in runs_of(chances > _SPEECH):
        speaks[start:end] = chances[start:end].max() > _SURE
    return speaks


def _nearest_others(speakers: Labels, frames: NDArray[np.intp]) -> Labels:
    """Who else speaks nearest to each of the frames. `speakers` is [frame], with -1 for nobody."""
    spoken = np.flatnonzero(speakers >= 0)
    changes = np.flatnonzero(np.diff(speakers[spoken]))
    if not len(changes):
        return np.full(len(frames), -1)
    last_before = np.append(-len(speakers), spoken[changes])
    first_after = np.append(spoken[changes + 1], 2 * len(speakers))
    turns = np.searchsorted(first_after, frames, "right")
    before, after = last_before[turns], first_after[turns]
    return speakers[np.where(frames - before < after - frames, before, after)]


def vote(hearing: Hearing, labels: Labels) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """Each speaker, with [frame] whether they speak. `labels` are the local voices' speakers."""
    if not len(labels):
        return
    speakers, columns = np.unique(labels, return_inverse=True)
    last = hearing.windows[-1]
    frames = last.start + len(last.chances)
    # A window knows least at its ends, where it has context on one side only.
    trust = np.hamming(_LENGTH).astype(np.float32)[:, None]
    counts, votes = np.zeros((frames, 3), np.float32), np.zeros((frames, len(speakers)), np.float16)
    sizes = _MEMBERS.sum(axis=1)[:, None] >= np.arange(3)
    for start, _, chances in hearing.windows:
        counts[start : start + _LENGTH] += (trust[: len(chances)] * chances) @ sizes
    for (number, voice, _, reach), column in zip(hearing.voices, columns.tolist(), strict=True):
        start, _, chances = hearing.windows[number]
        votes[start:, column][reach] += trust[reach, 0] * (chances[reach] @ _MEMBERS[:, voice])
    rows, first = np.arange(frames), votes.argmax(axis=1)
    speaks = _speech(counts[:, 1] / counts[:, 0]) & (votes[rows, first] > _FAINT * counts[:, 0])
    votes[rows, first] = 0
    second, first = votes.argmax(axis=1), np.where(speaks, first, -1)
    is_overlap = speaks & (counts[:, 2] > _OVERLAP * counts[:, 0])
    unclaimed = np.flatnonzero(is_overlap & (votes[rows, second] <= _FAINT * counts[:, 0]))
    second[unclaimed] = _nearest_others(first, unclaimed)
    for column, speaker in enumerate(speakers.tolist()):
        yield speaker, (first == column) | (is_overlap & (second == column))
