"""Forced alignment of word transcripts, and its result at the level of words, models or states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.failures import EMPTY, UnalignableError
from gmm.model import AcousticModel
from gmm.viterbi.networks import Lexicon
from gmm.viterbi.search import best_path
from htkio import Pronunciation
from htkio.errors import warn
from htkio.language.networks import NULL_WORD
from htkio.reprs import brief

USUAL_BEAM = 300.0
"""Where to start with words that are known to fit, such as a recogniser's own."""


class Spans(NamedTuple):
    """Stretches of frames, end to end."""

    ends: list[int]
    scores: list[float]
    firsts: list[int]
    """For each, its first span at the level below"""


@brief
class Aligned(NamedTuple):
    """The best path through a transcript, as words, models and states, with times in frames."""

    words: Sequence[str]
    pronunciations: list[Pronunciation]
    hmms: list[int]
    states: list[int]
    """HTK's numbers; empty unless they were asked for"""
    word_spans: Spans
    """Their scores include the pronunciations' scaled log probabilities."""
    model_spans: Spans
    state_spans: Spans
    language_scores: Sequence[float] = ()
    """[word]: what a network added, with the penalty; empty for a transcript"""


@brief
@dataclass(frozen=True, eq=False)
class WordAligner:
    """Forced alignment through a lexicon. With `states`, it finds their boundaries too."""

    lexicon: Lexicon
    beam: float = math.inf
    pronunciation_scale: float = 1.0
    states: bool = False
    limit: float = math.inf
    """Like `beam`, as in `gmm.Pruning`."""

    def align(
        self, model: AcousticModel, features: NDArray[np.floating], words: Sequence[str], name: str
    ) -> Aligned | None:
        """The best path for [frame, coefficient] features; None, with a warning, if it is left out."""
        try:
            return self.align_or_raise(model, features, words, name)
        except UnalignableError as cause:
            warn(f"left out {name}: {cause}")
            return None

    def align_or_raise(
        self, model: AcousticModel, features: NDArray[np.floating], words: Sequence[str], name: str
    ) -> Aligned:
        """Raises `UnalignableError` for an utterance that is to be left out."""
        if not len(words):
            raise UnalignableError(EMPTY)
        network = self.lexicon.network(words, name, self.pronunciation_scale)
        path = best_path(model, features, network, self.beam, self.states, self.limit)
        exits, entries = np.flatnonzero(path.state == 0), np.flatnonzero(path.state)
        used = [network[chain] for chain in path.chain[exits].tolist()]
        bounds = np.searchsorted([chain[4] for chain in used], np.arange(len(words) + 1)).tolist()
        pronunciations = []
        for word, first, end in zip(words, bounds, bounds[1:], strict=False):
            variants = self.lexicon.pronunciations[word]
            silent = (variant for variant in variants if not variant.phones)
            pronunciations.append(variants[used[first][5]] if first < end else next(silent))
            if first == end and pronunciations[-1].output and word != NULL_WORD:
                warn(
                    f"{name}: {word} takes its pronunciation with no phones, and so has no time",
                    f"no phones in {word}",
                )

        # A pronunciation's score is added as its word ends, and so falls to the next model.
        bonuses = self.pronunciation_scale * np.array([p.log_probability for p in pronunciations])
        passed = np.repeat(np.cumsum(bonuses) - bonuses, np.diff(bounds))
        totals, ends = np.append(0, path.score[exits] - passed), np.append(0, path.frame[exits])
        scores = totals[bounds[1:]] - totals[bounds[:-1]] + bonuses
        firsts = np.searchsorted(entries, np.append(0, exits[:-1])).tolist()
        state_scores = path.score[entries + 1] - path.score[entries]
        return Aligned(
            words,
            pronunciations,
            path.hmm[exits].tolist(),
            path.state[entries].tolist(),
            Spans(ends[bounds[1:]].tolist(), scores.tolist(), bounds[:-1]),
            Spans(ends[1:].tolist(), np.diff(totals).tolist(), firsts),
            Spans(path.frame[entries + 1].tolist(), state_scores.tolist(), []),
        )
