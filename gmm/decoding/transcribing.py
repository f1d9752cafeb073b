"""A recogniser's pass over a corpus: each utterance's words, with times, confidences and models."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from gmm.backends.interface import Backend
from gmm.decoding.search import Decoder, Hypothesis
from gmm.failures import UnalignableError
from gmm.model import AcousticModel
from gmm.passes import Aligning
from gmm.searches import search_each
from gmm.utterances import Utterance
from gmm.viterbi.networks import Lexicon
from gmm.viterbi.passes import SILENCES
from gmm.viterbi.words import USUAL_BEAM, Aligned, WordAligner
from htkio import Parameters
from htkio.language.arpa import SENTENCE_END
from htkio.reprs import brief

_PAUSES = "sp", *SILENCES


class Word(NamedTuple):
    """A recognised word, less any pause after it. Times are frames from the utterance's start."""

    text: str
    start: int
    end: int
    confidence: float


@brief
class Transcript(NamedTuple):
    """What was heard in one utterance."""

    words: list[Word]
    """Those with an output symbol"""
    hmms: list[int]
    """The best path's; empty if there is none"""
    frames: int
    score: float

    @property
    def is_speech(self) -> bool:
        """Whether it has words, and models to adapt to them."""
        return bool(self.words and self.hmms)

    @property
    def text(self) -> list[str]:
        return [word.text for word in self.words]


def _speech_ends(aligned: Aligned) -> list[int]:
    """[word]: where its last phone ends."""
    ends = []
    for entry, first, end in zip(
        aligned.pronunciations, aligned.word_spans.firsts, aligned.word_spans.ends, strict=True
    ):
        has_pause = len(entry.phones) > 1 and entry.phones[-1] in _PAUSES
        ends.append(aligned.model_spans.ends[first + len(entry.phones) - 2] if has_pause else end)
    return ends


class _Transcriber(NamedTuple):
    decoder: Decoder
    aligner: WordAligner

    def _words(self, found: Hypothesis, starts: list[int], ends: list[int]) -> list[Word]:
        outputs = (self.decoder.task.leaves.outputs[leaf] for leaf in found.leaves)
        confidences = found.confidences or [1.0] * len(ends)
        return [word for word in map(Word, outputs, [0, *starts], ends, confidences) if word.text]

    def find(
        self, model: AcousticModel, utterance: Utterance, features: Parameters
    ) -> tuple[float, Transcript]:
        values = features.values
        try:
            found = self.decoder.decode(values, model)
        except UnalignableError:
            return 0.0, Transcript([], [], len(values), 0.0)
        words, hmms = self._words(found, found.ends, found.ends), []
        spoken = found.words
        if not found.is_whole:  # a last phone may have no model but before a silence
            can_close = SENTENCE_END in self.aligner.lexicon.dictionary
            spoken = [*spoken, SENTENCE_END] if can_close else []
        with suppress(UnalignableError):
            aligned = self.aligner.align_or_raise(model, values, spoken, utterance.name)
            words = self._words(found, aligned.word_spans.ends, _speech_ends(aligned))
            hmms = aligned.hmms
        return found.score, Transcript(words, hmms, len(values), found.score)


def transcribe(
    decoder: Decoder,
    lexicon: Lexicon,
    utterances: Iterable[Utterance],
    aligning: Aligning | None = None,
    backend: Backend | None = None,
) -> Iterator[Transcript]:
    """Each utterance's, under the decoder's model or what `aligning` gives. One may have no words."""
    aligner = WordAligner(lexicon, USUAL_BEAM, decoder.options.pronunciation_scale)
    work = (own._replace(effort=decoder.effort) for own in utterances)
    for _, transcript in search_each(
        _Transcriber(decoder, aligner).find, aligning or decoder.model, work, backend
    ):
        yield transcript
