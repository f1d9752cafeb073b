"""What was really said, from an MLF, a Kaldi text or an STM file, set beside recognised words."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gmm.edits import pair_up
from htkio import HTKError, Label, LabelStore, Pronunciation, Segment
from htkio.corpus.kaldi import read_keyed
from htkio.corpus.rttm import read_stm, rttm_name
from htkio.corpus.segments import USUAL_PERIOD, BroadcastName, in_time_order
from htkio.errors import some_of, warn
from htkio.files import StrPath, read_text, stem
from htkio.frontend.sounds import SECOND
from htkio.transcripts.labels import Entry, split_mlf
from tracking.scoring.words import WordErrors

Heard = Sequence[Sequence[Label]]
"""[segment]: its words, with times from its start"""
_Side = tuple[str, str]
"""A recording and a channel"""


class _Passage(NamedTuple):
    """Reference words that are aligned as one sentence."""

    words: Sequence[str]
    segments: list[int]
    """Those whose words it takes, in order"""
    after: float = -np.inf
    """It takes only the words whose middles lie between these times in the recording."""
    until: float = np.inf


class _Named(NamedTuple):
    """Transcripts that are found by name."""

    find: Callable[[str], Sequence[str] | None]
    names: list[str]


def _named(path: str) -> _Named:
    if not read_text(path).lstrip().startswith("#!MLF!#"):
        table = {name: text.split() for name, text in read_keyed(path).items()}
        return _Named(table.get, list(table))
    store = LabelStore([path], fallback="rec")

    def find(name: str) -> Sequence[str] | None:
        entry = store.look_for(f"{name}.lab")
        return entry and entry.names(0)[0]

    return _Named(find, [stem(name) for name, own in split_mlf(path) if isinstance(own, Entry)])


def _turns_in_names(named: _Named, recording: str) -> Iterator[Segment]:
    """Entries with names like the thesis's say where in their show they lie."""
    for name in named.names:
        if (parsed := BroadcastName.parse(name, recording)) and parsed.show == recording:
            times = parsed.start * USUAL_PERIOD, parsed.end * USUAL_PERIOD
            yield Segment(recording, *times, words=named.find(name))


def _without_overlap(turns: Sequence[Segment]) -> list[Segment]:
    """Turns that overlap become one, since words cannot be shared out between them by time."""
    joined: list[Segment] = []
    for turn in in_time_order(turns):
        if joined and turn.start < joined[-1].end and None not in (turn.words, joined[-1].words):
            last = joined.pop()
            words = [*(last.words or ()), *(turn.words or ())]
            turn = last._replace(end=max(last.end, turn.end), words=words)
        joined.append(turn)
    return joined


def _timed_passages(
    turns: Sequence[Segment], segments: Mapping[int, Segment], is_whole: bool
) -> Iterator[_Passage]:
    """As in sclite, a word belongs to the first turn that has not ended by the word's middle."""
    numbers, after = np.array(list(segments), int), -np.inf
    starts, ends = (np.array([own[at] for own in segments.values()]) for at in (1, 2))
    turns, unheard = _without_overlap(turns), 0
    for turn in turns:
        until = np.inf if turn is turns[-1] and turn.words is not None else max(turn.end, after)
        shared = np.minimum(ends, turn.end) - np.maximum(starts, turn.start)
        if turn.words and not is_whole and not (shared > USUAL_PERIOD).any():
            unheard += 1
            continue
        if turn.words is not None:
            yield _Passage(
                turn.words, numbers[(after < ends) & (starts < until)].tolist(), after, until
            )
        after = until
    if unheard:
        warn(
            f"{unheard} turns of {turns[0].recording} are in no listed segment, and are not scored"
        )


def _by_side(segments: Mapping[int, Segment]) -> dict[_Side, dict[int, Segment]]:
    sides = defaultdict[_Side, dict[int, Segment]](dict)
    for at in sorted(segments, key=lambda at: segments[at].start):
        sides[rttm_name(segments[at].recording), segments[at].channel][at] = segments[at]
    return sides


def _passages(path: str, segments: Sequence[Segment], whole: Sequence[str]) -> Iterator[_Passage]:
    rest, turns, named = dict(enumerate(segments)), [], _Named(lambda name: None, [])
    if path.lower().endswith(".stm"):
        turns = read_stm(path)
    else:
        named = _named(path)
    for at, segment in enumerate(segments):
        if (words := named.find(segment.name)) is not None:
            yield _Passage(words, [at])
            del rest[at]
    sides, spoken = _by_side(rest), _by_side(dict(enumerate(turns)))
    for silent in set(whole) - {segment.recording for segment in segments}:
        sides[rttm_name(silent), "1"] = {}
    for (recording, channel), own in sides.items():
        name = next((segment.recording for segment in own.values()), recording)
        if (words := named.find(name)) is not None:
            yield _Passage(words, list(own))
            continue
        timed = list(spoken.get((recording, channel), {}).values())
        if timed := timed or list(_turns_in_names(named, name) if whole else ()):
            yield from _timed_passages(timed, own, bool(whole))


class Reference:
    """Scores words that were recognised in some segments. Case counts for nothing."""

    def __init__(
        self,
        path: StrPath,
        segments: Sequence[Segment],
        dictionary: Mapping[str, Sequence[Pronunciation]] | None = None,
        whole: Sequence[str] = (),
    ) -> None:
        """A file that ends in .stm is matched by time, and others by segments' or recordings' names.

        The `dictionary` gives words' output symbols, and so drops silences. `whole` names recordings
        in which speech that no segment covers counts as missed.
        """
        self._segments, self._dictionary = segments, dictionary or {}
        self._outputs = {own.output for entries in self._dictionary.values() for own in entries}
        self._passages = list(_passages(os.fspath(path), segments, whole))
        if not any(passage.words for passage in self._passages):
            example = f"{segments[0].name}, or for {segments[0].recording}"
            raise HTKError(6510, f"{path} has no words for any segment, such as {example}")
        covered = {at for passage in self._passages for at in passage.segments}
        if missing := [own.name for at, own in enumerate(segments) if at not in covered]:
            warn(f"{path} has nothing to score in {some_of(missing)}")

    def _as_output(self, word: str) -> str:
        if word not in self._outputs:
            with suppress(KeyError):
                return self._dictionary[word][0].output
        return word

    def _compare(self, passage: _Passage, heard: Heard) -> WordErrors:
        found = [
            label.name.casefold()
            for at in passage.segments
            for label in heard[at]
            if passage.after < self._middle(at, label) <= passage.until
        ]
        said = [word.casefold() for word in map(self._as_output, passage.words) if word]
        is_optional = [word.startswith("(") and word.endswith(")") for word in said]
        said = [word[1:-1] if own else word for word, own in zip(said, is_optional, strict=True)]
        return WordErrors.of(
            (
                said[i] if i >= 0 else None,
                found[j] if j >= 0 else said[i] if is_optional[i] else None,
            )
            for i, j in pair_up(said, found)
        )

    def _middle(self, at: int, label: Label) -> float:
        return self._segments[at].start + ((label.start or 0) + (label.end or 0)) / (2 * SECOND)

    def by_passage(self, heard: Heard) -> list[WordErrors]:
        """For each entry or turn of the reference that is scored."""
        return [self._compare(passage, heard) for passage in self._passages]

    def errors(self, heard: Heard) -> WordErrors:
        """A reference word in brackets may be left out."""
        return WordErrors.total(self.by_passage(heard))
