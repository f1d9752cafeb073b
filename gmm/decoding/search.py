"""The best words for an utterance."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import failures
from gmm.backends.cpu.workspace import Window
from gmm.decoding import buffers
from gmm.decoding.buffers import Limits, Paths, Records, Sounds, Space, Trellis, Workspace
from gmm.decoding.tasks import Task
from gmm.failures import UnalignableError
from gmm.model import AcousticModel
from gmm.runtime.loader import Kernels
from gmm.runtime.parallel import in_turn
from gmm.runtime.types import LANES, aligned
from gmm.searches import BATCH_STATES
from gmm.utterances import load_parameters
from htkio import HTKError
from htkio.reprs import brief

kernels = Kernels("gmm.decoding.kernels")

_FIRST_ROOM = 1 << 16
_RECORDS_A_SLOT = 4
_CANDIDATES = 1024
_ANSWERS = 1 << 19
_BINS = 1024
_RIVALS = 64
_WIDEST_RETRY = 4000


class SearchOptions(NamedTuple):
    """How scores are weighed, and how much is pruned. By default nothing is, as in HVite."""

    language_scale: float = 1.0
    penalty: float = 0.0
    """Added for each word."""
    pronunciation_scale: float = 1.0
    beam: float = math.inf
    most_active: int = 0
    """About the most HMMs in use at once; 0 is no limit."""
    word_share: float = 1.0
    """Of the beam, for a path that is between two words."""
    force: bool = False
    """If no path reaches the end, take the best so far instead of widening the beam."""


@brief
class Hypothesis(NamedTuple):
    """The best path's words, silent ones too, with times in frames."""

    words: list[str]
    leaves: list[int]
    """Their pronunciations, in the task's `leaves`"""
    ends: list[int]
    scores: list[float]
    """Each word's: acoustic and language, with the penalty"""
    confidences: list[float]
    """From 0 to 1; empty unless they were asked for"""
    score: float
    is_whole: bool
    """Whether it reached the end of the network."""
    active: float
    """HMMs in use, on average"""


def _paths(room: int, width: int) -> Paths:
    return Paths(
        np.empty((room, buffers.KEY_WIDTH), np.int32),
        np.empty((room + 1, width), np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
    )


def _sounds(columns: int, prunes: bool) -> Sounds:
    now, staying, leaving = np.zeros((3, buffers.RING, columns), np.int32)
    peaks, onward = np.zeros(buffers.RING, np.float32), np.empty((int(prunes), columns), np.int32)
    return Sounds(now, staying if prunes else now, leaving, peaks, aligned(columns, LANES), onward)


def _workspace(space: Space, room: int, answers: int, prunes: bool) -> Workspace:
    """Pages that are never written cost nothing, so memory follows what is active."""
    records = room * _RECORDS_A_SLOT
    most_arcs = np.diff(space.nodes[:, buffers.NODE_ARCS]).max()
    return Workspace(
        _paths(room, space.hmms.shape[1] - 1),
        _paths(room, 0),
        Records(np.empty((records, buffers.RECORD_WIDTH), np.int32), np.empty(records)),
        np.zeros(buffers.TALLY_WIDTH, np.int64),
        _sounds(len(space.states) + 1, prunes),
        np.empty((2 * max(_CANDIDATES, most_arcs) + 2, 2), np.int32),
        np.full((answers, buffers.ANSWER_WIDTH), -1, np.int32),
        np.empty(_BINS, np.int32),
    )


def _trellis(frames: int, slots: int) -> Trellis:
    return Trellis(
        np.full((frames + 1, slots), -1, np.int32),
        np.empty((frames + 1, slots), np.int32),
        np.empty((frames + 1, slots), np.float32),
        np.empty(slots, np.int64),
    )


class Decoder:
    """A beam search of a task, for a model and any that are adapted from it."""

    def __init__(
        self,
        task: Task,
        model: AcousticModel,
        options: SearchOptions = SearchOptions(),
        confidences: bool = False,
    ) -> None:
        if not all(map(math.isfinite, options[:3])) or options.language_scale < 0:
            raise HTKError(
                5020, "scales and the penalty must be finite, and the language scale not negative"
            )
        if not (options.beam > 0 and options.most_active >= 0 and 0 < options.word_share <= 1):
            raise HTKError(
                5020,
                "the beam must be positive, the cap not negative, and the word share in (0, 1]",
            )
        self.task, self.model, self.options, self.confidences = task, model, options, confidences
        leaf_scores = options.pronunciation_scale * task.leaves.log_probabilities + options.penalty
        self.space = task.unscaled.scaled(options.language_scale, leaf_scores)
        self._own = threading.local()

    @property
    def effort(self) -> int:
        """As `Utterance.effort`."""
        return min(len(self.space.nodes), BATCH_STATES)

    def __repr__(self) -> str:
        return f"Decoder({len(self.task.leaves.words)} pronunciations, {self.options})"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Decoder, (self.task, self.model, self.options, self.confidences)

    def _work(self, grow: bool = False) -> Workspace:
        """This thread's."""
        work: Workspace | None = getattr(self._own, "work", None)
        if work is None or grow:
            room = 2 * len(work.active.best) if work else _FIRST_ROOM
            if room * _RECORDS_A_SLOT > 1 << buffers.RECORD_BITS:
                raise HTKError(8520, "too many paths are active at once; give a narrower beam")
            answers = _ANSWERS if len(self.task.histories.starts) else 1
            prunes = self.options.beam < math.inf or self.options.most_active > 0
            work = self._own.work = _workspace(self.space, room, answers, prunes)
        return work

    def _search(
        self, model: AcousticModel, by_coefficient: NDArray[np.float32], limits: Limits
    ) -> tuple[int, Trellis]:
        densities = model.weighted_densities
        scoring = densities, Window.create(densities, len(by_coefficient)), by_coefficient
        while True:
            work = self._work()
            trellis = _trellis(by_coefficient.shape[1], _RIVALS * self.confidences)
            with in_turn(False):
                status = kernels.decode(
                    *scoring, self.space, self.task.histories, limits, work, trellis
                )
            if status == buffers.ENDLESS:
                raise HTKError(8250, "a loop of words that take no time gains score without end")
            if status != buffers.OUT_OF_ROOM:
                return status, trellis
            self._work(grow=True)

    @cached_property
    def _word_numbers(self) -> NDArray[np.intp]:
        """[leaf + 1], with -1 for none"""
        numbers: dict[str, int] = {}
        return np.array(
            [*(numbers.setdefault(w, len(numbers)) for w in self.task.leaves.words), -1]
        )

    def _confidences(
        self, trellis: Trellis, leaves: Sequence[int], ends: Sequence[int]
    ) -> list[float]:
        """The summed posterior of the same word at other times too, at the word's middle frame."""
        if not leaves:
            return []
        shares = np.zeros_like(trellis.gain)
        scale = 1 / max(self.options.language_scale, 1)
        kernels.weigh_words(trellis, ends[-1], scale, np.empty((2, len(shares))), shares)
        end, slot = np.nonzero(shares > 1e-5)
        start, word = trellis.start[end, slot], self._word_numbers[trellis.leaf[end, slot]]
        found = []
        for leaf, first, last in zip(leaves, [0, *ends], ends, strict=False):
            middle = (first + last) // 2
            same = (word == self._word_numbers[leaf]) & (start <= middle) & (middle < end)
            found.append(min(float(shares[end[same], slot[same]].sum()), 1.0))
        return found

    def decode(
        self, features: NDArray[np.floating], model: AcousticModel | None = None
    ) -> Hypothesis:
        """The best words for [frame, coefficient] features, or else an `UnalignableError`."""
        model, options = model or self.model, self.options
        if model.topology is not self.task.topology and not all(
            map(np.array_equal, model.topology, self.task.topology)
        ):
            raise HTKError(7032, "the task was made for models with other states or transitions")
        features = load_parameters(model, features, "the utterance").values
        by_coefficient = np.ascontiguousarray(model.project(features.T))
        most = min(options.most_active or 1 << 62, 1 << 62)
        limits = Limits(options.beam, options.word_share, most, options.force)
        status, trellis = self._search(model, by_coefficient, limits)
        while (
            status == buffers.NO_PATH and not options.force and limits[:3] != (math.inf, 1, 1 << 62)
        ):
            beam = 2 * limits.beam if limits.beam < _WIDEST_RETRY else math.inf
            limits = Limits(beam, 1, 1 << 62, False)
            status, trellis = self._search(model, by_coefficient, limits)
        if status == buffers.NO_PATH or not len(features):
            raise UnalignableError(failures.no_sentence(len(features)))

        work = self._work()
        count = work.tally[buffers.RECORDS]
        fields, scores = work.records.fields[1:count], work.records.scores[1:count]
        is_end = fields[:, buffers.FRAME] >= 0
        ends = fields[is_end, buffers.FRAME].tolist()
        leaves = fields[fields[:, buffers.LEAF] >= 0, buffers.LEAF][: len(ends)].tolist()
        return Hypothesis(
            [self.task.leaves.words[leaf] for leaf in leaves],
            leaves,
            ends,
            np.diff(scores[is_end], prepend=0).tolist(),
            self._confidences(trellis, leaves, ends) if self.confidences else [],
            float(scores[-1]),
            bool(status),
            float(work.tally[buffers.VISITS] / len(features)),
        )
