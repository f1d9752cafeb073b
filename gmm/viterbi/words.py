"""Forced alignment of word transcripts, and its result at the level of words, models or states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.model import AcousticModel
from gmm.viterbi.networks import Lexicon
from gmm.viterbi.search import best_path
from htkio import HTKError
from htkio.dictionaries import Pronunciation


class Spans(NamedTuple):
    """Stretches of frames, end to end."""

    ends: list[int]
    scores: list[float]
    firsts: list[int]
    """For each, its first span at the level below"""


class Aligned(NamedTuple):
    words: Sequence[str]
    pronunciations: list[Pronunciation]
    hmms: list[int]
    states: list[int]
    """HTK's numbers; empty unless they were asked for"""
    word_spans: Spans
    """Their scores include the pronunciations' scaled log probabilities."""
    model_spans: Spans
    state_spans: Spans


@dataclass(frozen=True, eq=False)
class WordAligner:
    lexicon: Lexicon
    beam: float = math.inf
    pronunciation_scale: float = 1.0
    states: bool = False

    def align(
        self, model: AcousticModel, features: NDArray[np.float32], words: Sequence[str], name: str
    ) -> Aligned | None:
        """None if no path fits the [frame, coefficient] features."""
        if not words:
            raise HTKError(3233, f"the transcription of {name} is empty")
        network = self.lexicon.network(words, name, self.pronunciation_scale)
        if (path := best_path(model, features, network, self.beam, self.states)) is None:
            return None
        exits, entries = np.flatnonzero(path.state == 0), np.flatnonzero(path.state)
        used = [network[chain] for chain in path.chain[exits].tolist()]
        bounds = np.searchsorted([chain[4] for chain in used], np.arange(len(words) + 1)).tolist()
        pronunciations = []
        for word, first, end in zip(words, bounds, bounds[1:], strict=False):
            variants = self.lexicon.dictionary[word]
            silent = (variant for variant in variants if not variant.phones)
            pronunciations.append(variants[used[first][5]] if first < end else next(silent))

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
