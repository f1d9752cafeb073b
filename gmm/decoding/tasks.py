"""What may be said, compiled for a dictionary and a set of HMMs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.decoding.buffers import Histories
from gmm.decoding.graphs import FINAL, NONE, Graph, Leaves, build_graph
from gmm.decoding.histories import build_histories
from gmm.decoding.spaces import Unscaled, build_space
from gmm.model import AcousticModel, Topology
from gmm.viterbi.networks import Lexicon
from htkio import HTKError, LanguageModel, WordNetwork
from htkio.errors import some_of
from htkio.language.arpa import SENTENCE_END, SENTENCE_START
from htkio.language.networks import NULL_WORD, Link
from htkio.reprs import brief
from htkio.strings import unescape

_MARKS = SENTENCE_START, SENTENCE_END
_LEAST_ANTICIPATED = -20.0
_UNKNOWN = "<unk>", "<UNK>"


@brief
class Task(NamedTuple):
    """What a `Decoder` searches. `network_task`, `ngram_task` and `load_task` make one."""

    unscaled: Unscaled
    leaves: Leaves
    histories: Histories
    topology: Topology
    """Of the models that it is for."""
    remark: str = ""
    """About words that cannot be recognised, if there are any."""


def network_task(network: WordNetwork, lexicon: Lexicon, model: AcousticModel) -> Task:
    """The sentences of a word network, with the lexicon's pronunciations and the model's HMMs."""
    blocks = [[] if word == NULL_WORD else [word] for word in network.words]
    ends = network.start, network.end
    graph, leaves = build_graph(lexicon, model.topology, blocks, network.links, ends, network.name)
    numbers, scores = np.zeros(0, np.int32), np.zeros(0, np.float32)
    no_model = Histories(numbers, numbers, scores, numbers, scores, numbers, scores)
    graph = graph._replace(scope=np.full_like(graph.scope, NONE))
    unscaled = build_space(graph, model.topology, np.zeros(len(graph.hmm)))
    return Task(unscaled, leaves, no_model, model.topology)


def _anticipate(graph: Graph, unigram: NDArray[np.float32]) -> NDArray[np.float64]:
    """[node]: from a word's choice to the next tree, the best unigram that its contexts allow.

    Otherwise paths in a word's last phone, which are the most, look better than they are.
    """
    sources = np.repeat(np.arange(len(graph.hmm)), np.diff(graph.starts))
    narrows = graph.scope != NONE
    is_late = graph.leaf != NONE
    while not is_late[onward := graph.target[is_late[sources] & ~narrows]].all():
        is_late[onward] = True
    scores, before = np.full(len(graph.hmm), _LEAST_ANTICIPATED), np.zeros(0)
    scores[FINAL] = 0
    while not np.array_equal(scores, before):
        before = scores.copy()
        np.maximum.at(
            scores, sources, np.where(narrows, unigram[graph.scope], scores[graph.target])
        )
    return scores * is_late


def _remark(name: str, unpronounced: list[str], unlisted: list[str]) -> str:
    parts = [
        f"{len(words)} only in {where} ({some_of(words, 3)})"
        for words, where in ((unpronounced, name), (unlisted, "the dictionary"))
        if words
    ]
    return f"some words cannot be recognised: {', and '.join(parts)}" if parts else ""


def ngram_task(language: LanguageModel, lexicon: Lexicon, model: AcousticModel) -> Task:
    """Any sentence of the words that both the n-gram model and the lexicon have.

    The lexicon must have `<s>` and `</s>`, as that of `dictation_lexicon` does.
    """
    spellings, unpronounced = {mark: mark for mark in _MARKS}, []
    for word in language.vocabulary:
        if (own := word if word in lexicon.dictionary else unescape(word)) in lexicon.dictionary:
            spellings.setdefault(own, word)  # HTK's own tools write 'EM as \'EM
        elif word not in (*_MARKS, *_UNKNOWN):
            unpronounced.append(word)
    unlisted = [
        word
        for word in lexicon.dictionary
        if word not in spellings and any(entry.output for entry in lexicon.dictionary[word])
    ]
    remark = _remark(language.name, unpronounced, unlisted)
    if not (words := list(spellings)[len(_MARKS) :]):
        raise HTKError(8150, f"the dictionary has no word of {language.name}; {remark}")
    blocks = [[SENTENCE_START], [], words, [SENTENCE_END]]
    links = [Link(0, 1), Link(1, 2), Link(2, 1), Link(1, 3)]
    graph, leaves = build_graph(lexicon, model.topology, blocks, links, (0, 3), language.name)
    histories = build_histories(language, [spellings[word] for word in leaves.words], graph.scopes)
    unscaled = build_space(graph, model.topology, _anticipate(graph, histories.unigram))
    return Task(unscaled, leaves, histories, model.topology, remark)
