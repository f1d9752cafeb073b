"""Model-level transcriptions from words, for --dict."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence

from gmm import Utterance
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


def transcribe(
    options: Namespace,
    config: Config,
    models: ModelSet,
    aligning: Aligning,
    utterances: Sequence[Utterance],
) -> list[Utterance]:
    """Replace each utterance's words by the HMMs of its best path."""
    dictionary = Dictionary(options.dictionary)
    expansion = Expansion.from_config(Config([Setting("", "ALLOWXWRDEXP", "T"), *config.settings]))
    aligner = WordAligner(Lexicon(dictionary, models.logical, expansion), options.beam or math.inf)
    silences = (
        list(_silence_words(dictionary)) if options.boundary is None else options.boundary.split()
    )
    names = {hmm: name for name, hmm in models.logical.items()}

    def convert(utterance: Utterance) -> Utterance:
        model, words = aligning(utterance), list(utterance.labels)
        before, after = (
            silences[: not set(end) & set(silences)] for end in (words[:1], words[-1:])
        )
        features = load_features(model, utterance)
        aligned = aligner.align(model, features, words and before + words + after, utterance.name)
        if aligned is None:
            raise HTKError(
                7324, f"cannot align {utterance.name}: it has too few frames for its words"
            )
        return utterance._replace(labels=[names[hmm] for hmm in aligned.hmms])

    converted = []
    with progress("aligning words", len(utterances)) as advance:
        for utterance in ordered_map(convert, utterances, thread_count()):
            converted.append(utterance)
            advance(1)
    return converted
