"""Recognition with word networks into label files, as HVite -w does it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.backends.interface import Backend, Outcome
from gmm.decoding.search import Decoder, Hypothesis, SearchOptions
from gmm.decoding.tasks import network_task
from gmm.model import AcousticModel
from gmm.passes import Aligning
from gmm.searches import search_each
from gmm.utterances import Utterance, unlabelled
from gmm.viterbi import Aligned, LabelOptions, WordAligner
from gmm.viterbi.label_files import label_writer, save_labels
from gmm.viterbi.words import Spans
from htkio import Config, Corpus, Parameters, Pronunciation, WordNetwork, read_network
from htkio.language.networks import NULL_WORD, Link

_BEFORE = -1
"""Stands for a node that leads to the network's start."""


class Heard(NamedTuple):
    """What HVite's trace says of an utterance."""

    words: Sequence[str]
    acoustic_score: float
    """The log likelihood, less what the network and the penalties gave"""
    active: float = 0.0


class _Reader:
    """Decodes with one network, and parts each word's score into the acoustic and the rest."""

    def __init__(
        self,
        network: WordNetwork,
        aligner: WordAligner,
        model: AcousticModel,
        options: SearchOptions,
    ) -> None:
        self.network, self.aligner = network, aligner
        self.decoder = Decoder(network_task(network, aligner.lexicon, model), model, options)
        self._links = defaultdict(list, {_BEFORE: [Link(_BEFORE, network.start)]})
        for link in network.links:
            self._links[link.source].append(link)
        self._onward: dict[int, dict[int, float]] = {}

    def _scores_from(self, source: int) -> dict[int, float]:
        """The best to each node that can be reached through !NULL nodes alone."""
        if source not in self._onward:
            best, waiting = dict[int, float](), [(source, 0.0)]
            for node, before in waiting:
                for _, target, score in self._links.get(node, ()):
                    if before + score > best.get(target, -np.inf):
                        best[target] = before + score
                        if self.network.words[target] == NULL_WORD:
                            waiting.append((target, before + score))
            self._onward[source] = best
        return self._onward[source]

    def _language_scores(self, found: Hypothesis) -> list[float]:
        nodes = [_BEFORE, *self.decoder.task.leaves.blocks[found.leaves].tolist()]
        scale, penalty, *_ = self.decoder.options
        return [scale * self._scores_from(a)[b] + penalty for a, b in pairwise(nodes)]

    def read(
        self, model: AcousticModel, features: NDArray[np.float32], name: str, in_detail: bool
    ) -> tuple[Hypothesis, Aligned]:
        """With `in_detail`, the words are aligned again to find their models."""
        found = self.decoder.decode(features, model)
        language = self._language_scores(found)
        if in_detail:
            heard = features[: found.ends[-1] if found.ends else 0]
            aligned = self.aligner.align_or_raise(model, heard, found.words, name)
            return found, aligned._replace(language_scores=language)
        outputs, nothing = self.decoder.task.leaves.outputs, Spans([], [], [])
        entries = [Pronunciation((), outputs[leaf]) for leaf in found.leaves]
        spans = Spans(found.ends, np.subtract(found.scores, language).tolist(), [])
        return found, Aligned(found.words, entries, [], [], spans, nothing, nothing, language)


def write_recognitions(
    network: WordNetwork | None,
    aligner: WordAligner,
    model: AcousticModel,
    corpus: Corpus,
    search: SearchOptions,
    options: LabelOptions,
    config: Config | None = None,
    *,
    aligning: Aligning | None = None,
    backend: Backend | None = None,
    on_outcome: Callable[[Outcome, Heard | None], None] = lambda outcome, heard: None,
) -> None:
    """Recognise a corpus, under `model` or what `aligning` gives, and write the labels.

    With no `network`, each file has its own, under the name that its labels would have.
    """
    config = config or Config()
    writer = label_writer(model.source, corpus, options, aligner.states, config)
    in_detail = options.models or aligner.states or options.format == "TEXTGRID"
    shared, labels = network and _Reader(network, aligner, model, search), corpus.labels

    def find(
        under: AcousticModel, utterance: Utterance, features: Parameters
    ) -> tuple[float, tuple[str, Heard]]:
        name = utterance.name
        reader = shared or _Reader(
            read_network(labels.label_path(name), config), aligner, under, search
        )
        found, aligned = reader.read(under, features.values, name, in_detail)
        text = writer.text(utterance.segment.entry, aligned, features.period)
        return found.score, (text, Heard(found.words, sum(aligned.word_spans.scores), found.active))

    def results() -> Iterator[tuple[Outcome, str | None]]:
        effort = shared.decoder.effort if shared else 0
        utterances = (own._replace(effort=effort) for own in unlabelled(corpus))
        for outcome, value in search_each(find, aligning or model, utterances, backend):
            text, heard = value or (None, None)
            on_outcome(outcome, heard)
            yield outcome, text

    save_labels(results(), writer, corpus, config)
