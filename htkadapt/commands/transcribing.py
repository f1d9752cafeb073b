"""Model-level transcriptions from words, for --dict."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence

from gmm import AcousticModel, Utterance
from gmm.parallel import ordered_map, thread_count
from gmm.passes import Aligning
from gmm.utterances import load_features
from gmm.viterbi import Expansion, Lexicon, WordAligner
from htkadapt.progress import progress
from htkio import Config, HTKError, ModelSet
from htkio.config import Setting
from htkio.dictionaries import Dictionary

_SILENCES = "sil", "SIL", "pau"


def _silence_words(dictionary: Dictionary) -> Iterator[str]:
    for word, variants in dictionary.items():
        if all(len(variant.phones) == 1 and variant.phones[0] in _SILENCES for variant in variants):
            yield word


class Transcriber:
    def __init__(self, options: Namespace, config: Config, models: ModelSet) -> None:
        dictionary = Dictionary(options.dictionary)
        expansion = Expansion.from_config(
            Config([Setting("", "ALLOWXWRDEXP", "T"), *config.settings])
        )
        self.aligner = WordAligner(
            Lexicon(dictionary, models.logical, expansion), options.beam or math.inf
        )
        given = options.boundary
        self.silences = list(_silence_words(dictionary)) if given is None else given.split()
        self.names = {hmm: name for name, hmm in models.logical.items()}

    def convert(self, model: AcousticModel, utterance: Utterance) -> Utterance:
        """Replace the utterance's words by the HMMs of its best path."""
        words, silences = list(utterance.labels), self.silences
        before, after = (
            [] if set(end) & set(silences) else silences[:1] for end in (words[:1], words[-1:])
        )
        features = load_features(model, utterance)
        aligned = self.aligner.align(
            model, features, words and before + words + after, utterance.name
        )
        if aligned is None:
            raise HTKError(
                7324, f"cannot align {utterance.name}: it has too few frames for its words"
            )
        return utterance._replace(labels=[self.names[hmm] for hmm in aligned.hmms])

    def convert_all(self, aligning: Aligning, utterances: Sequence[Utterance]) -> list[Utterance]:
        converted = []
        with progress("aligning words", len(utterances)) as advance:
            for done in ordered_map(
                lambda u: self.convert(aligning(u), u), utterances, thread_count()
            ):
                converted.append(done)
                advance(1)
        return converted
