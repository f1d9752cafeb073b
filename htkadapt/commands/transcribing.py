"""Model-level transcriptions from words, for --dict."""

from argparse import Namespace
from collections.abc import Iterator, Sequence

from gmm import AcousticModel, Pruning, Utterance
from gmm.failures import UnalignableError, report_left_out
from gmm.parallel import ordered_map, thread_count
from gmm.passes import Aligning
from gmm.utterances import load_features
from gmm.viterbi import Expansion, Lexicon, WordAligner
from htkadapt.progress import progress
from htkio import Config, ModelSet
from htkio.config import Setting
from htkio.dictionaries import Dictionary

_SILENCES = "sil", "SIL", "pau"


def _silence_words(dictionary: Dictionary) -> Iterator[str]:
    for word, variants in dictionary.items():
        if all(len(variant.phones) == 1 and variant.phones[0] in _SILENCES for variant in variants):
            yield word


class Transcriber:
    def __init__(self, options: Namespace, config: Config, models: ModelSet) -> None:
        self.dictionary = dictionary = Dictionary(options.dictionary)
        expansion = Expansion.from_config(
            Config([Setting("", "ALLOWXWRDEXP", "T"), *config.settings])
        )
        pruning = Pruning.of([options.beam or 0])
        lexicon = Lexicon(dictionary, models.logical, expansion)
        self.aligner = WordAligner(lexicon, pruning.beam, limit=pruning.limit)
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
        words = words and before + words + after
        aligned = self.aligner.align_or_raise(model, features, words, utterance.name)
        return utterance._replace(labels=[self.names[hmm] for hmm in aligned.hmms])

    def convert_all(
        self, aligning: Aligning, utterances: Sequence[Utterance]
    ) -> tuple[list[Utterance], list[int]]:
        """Also returns the positions of those that are left out."""

        def attempt(utterance: Utterance) -> Utterance | str:
            try:
                return self.convert(aligning(utterance), utterance)
            except UnalignableError as cause:
                return str(cause)

        converted, causes = [], {}
        with progress("aligning words", len(utterances)) as advance:
            for at, done in enumerate(ordered_map(attempt, utterances, thread_count())):
                if isinstance(done, str):
                    causes[at] = done
                else:
                    converted.append(done)
                advance(1)
        report_left_out(
            [(utterances[at].name, cause) for at, cause in causes.items()], len(converted)
        )
        return converted, list(causes)
