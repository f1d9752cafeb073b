"""Words aligned over a whole corpus: on their own, or as the first step of any other pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gmm.backends.interface import Backend, Outcome
from gmm.model import AcousticModel
from gmm.passes import Aligning
from gmm.searches import search_each
from gmm.utterances import Utterance
from gmm.viterbi.networks import Lexicon
from gmm.viterbi.words import Aligned, WordAligner
from htkio import Parameters

SILENCES = "sil", "SIL", "pau"
_MODELS_A_WORD = 4


def align_words(
    aligner: WordAligner,
    model: AcousticModel | Aligning,
    utterances: Iterable[Utterance],
    backend: Backend | None = None,
    describe: Callable[[Utterance, Aligned, float], Any] = lambda _, aligned, __: aligned,
) -> Iterator[tuple[Outcome, Any]]:
    """Each utterance's outcome and `Aligned`, or None if it is left out. Its labels are words.

    `model` may be a function of the utterance. `describe` turns an alignment and its frames' period
    into something else, where the work is done.
    """

    def find(model: AcousticModel, utterance: Utterance, features: Parameters) -> tuple[float, Any]:
        words = cast(Sequence[str], utterance.labels)
        aligned = aligner.align_or_raise(model, features.values, words, utterance.name)
        return sum(aligned.word_spans.scores), describe(utterance, aligned, features.period)

    return search_each(find, model, utterances, backend, is_mostly_python=True)


@dataclass(frozen=True)
class _Words:
    words: Sequence[str]
    aligner: WordAligner

    def __len__(self) -> int:
        return _MODELS_A_WORD * len(self.words)

    def hmms(self, model: AcousticModel, features: NDArray[np.float32], name: str) -> list[int]:
        return self.aligner.align_or_raise(model, features, self.words, name).hmms


@lru_cache(maxsize=1)
def _silence_words(lexicon: Lexicon) -> list[str]:
    """Kept, since finding them parses the whole dictionary."""
    return [
        word
        for word, variants in lexicon.dictionary.items()
        if all(len(variant.phones) == 1 and variant.phones[0] in SILENCES for variant in variants)
    ]


def from_words(
    aligner: WordAligner, utterances: Iterable[Utterance], boundary: str | None = None
) -> Iterator[Utterance]:
    """Utterances whose labels are words, made ready for any pass, which takes their best models.

    `boundary` goes at each end that lacks it: by default a word pronounced sil, and if empty none.
    """
    silences = _silence_words(aligner.lexicon) if boundary is None else boundary.split()
    for utterance in utterances:
        words = list(cast(Sequence[str], utterance.labels))
        before, after = (
            [] if set(end) & set(silences) else silences[:1] for end in (words[:1], words[-1:])
        )
        yield utterance._replace(labels=_Words(words and before + words + after, aligner))
