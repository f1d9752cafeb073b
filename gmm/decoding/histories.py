"""An n-gram model as states, one for each history that some word is listed after."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gmm.decoding.buffers import Histories
from gmm.runtime.arrays import starts_of
from htkio.language.arpa import SENTENCE_END, SENTENCE_START, LanguageModel, NGrams

Indices = NDArray[np.int64]


def _usable(ngrams: NGrams, is_known: NDArray[np.bool_], start: int, end: int) -> NGrams:
    """Those that a sentence of known words can hold."""
    words = ngrams.words
    kept = is_known[words].all(1) & (words[:, 1:] != start).all(1) & (words[:, :-1] != end).all(1)
    return NGrams._make(table[kept] for table in ngrams)


class _Trie:
    """Every n-gram and every beginning of one, shortest first. Node 0 is the empty history."""

    def __init__(self, orders: Sequence[NGrams], size: int) -> None:
        self.size = size
        self.keys = np.array([-1])
        """[node]: its parent × `size` + its last word, ascending"""
        self.shorter = np.zeros(1, np.int64)
        """[node]: its longest proper ending that is a node"""
        self.scores, self.back_offs = np.zeros(1), np.zeros(1)
        reached = [np.zeros(len(own.words), np.int64) for own in orders]
        for at, own in enumerate(orders):
            wanted = [
                nodes * size + longer.words[:, at]
                for nodes, longer in zip(reached[at:], orders[at:], strict=True)
            ]
            first = len(self.keys)
            keys, nodes = np.unique(np.concatenate(wanted), return_inverse=True)
            reached[at:] = np.split(nodes + first, np.cumsum(list(map(len, wanted)))[:-1])
            self._add(keys, is_first=not at)
            self.scores[reached[at]] = own.log_probabilities
            self.back_offs[reached[at]] = own.back_offs * (at + 1 < len(orders))

    def _add(self, keys: Indices, is_first: bool) -> None:
        """With the scores that backing off gives, which stand for any that the model leaves out."""
        history, words = np.divmod(keys, self.size)
        shorter, scores = np.zeros_like(keys), np.zeros(len(keys))
        open_ = np.arange(0 if is_first else len(keys))
        while len(open_):  # it ends, as every word is a unigram
            scores[open_] += self.back_offs[history[open_]]
            history[open_] = self.shorter[history[open_]]
            wanted = history[open_] * self.size + words[open_]
            shorter[open_] = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
            open_ = open_[self.keys[shorter[open_]] != wanted]
        self.keys = np.append(self.keys, keys)
        self.scores = np.append(self.scores, scores + self.scores[shorter])
        self.shorter = np.append(self.shorter, shorter)
        self.back_offs = np.append(self.back_offs, np.zeros(len(keys)))

    def settle(
        self, nodes: Indices, is_state: NDArray[np.bool_]
    ) -> tuple[Indices, NDArray[np.float64]]:
        """Back off from each node as far as a state. Returns those, and what it costs."""
        nodes, scores = nodes.copy(), np.zeros(len(nodes))
        while len(open_ := np.flatnonzero(~is_state[nodes])):
            scores[open_] += self.back_offs[nodes[open_]]
            nodes[open_] = self.shorter[nodes[open_]]
        return nodes, scores


def _with_sentence_marks(model: LanguageModel) -> tuple[list[NGrams], int, int]:
    """A model that lacks either mark gets it, at no cost. Returns their numbers too."""
    marks = SENTENCE_START, SENTENCE_END
    vocabulary = list(dict.fromkeys([*model.vocabulary, *marks]))
    added = np.arange(len(model.vocabulary), len(vocabulary), dtype=np.int32)
    zeros = np.zeros(len(added), np.float32)
    pairs = zip(model.orders[0], (added[:, None], zeros, zeros), strict=True)
    unigrams = NGrams._make(map(np.concatenate, pairs))
    return [unigrams, *model.orders[1:]], vocabulary.index(marks[0]), vocabulary.index(marks[1])


def build_histories(
    model: LanguageModel, leaf_words: Sequence[str], scopes: NDArray[np.int32]
) -> Histories:
    """`leaf_words` spells each leaf as the model does, and has both sentence marks."""
    orders, start, end = _with_sentence_marks(model)
    numbers = {word: at for at, word in enumerate(model.vocabulary)}
    numbers |= {SENTENCE_START: start, SENTENCE_END: end}
    word_of = np.array([numbers[word] for word in leaf_words])
    variants = np.bincount(word_of, minlength=len(numbers))
    trie = _Trie([_usable(own, variants > 0, start, end) for own in orders], len(numbers))
    parents, words = np.divmod(trie.keys[1:], trie.size)
    trie.scores[1:][words == start] = 0

    # A history that nothing is listed after gives way at once, so that paths can merge.
    is_state = np.bincount(parents, minlength=len(trie.keys)) > 0
    state_of = (np.cumsum(is_state) - 1).astype(np.int32)
    onward, tolls = trie.settle(np.arange(1, len(trie.keys)), is_state)
    scores = trie.scores[1:] + tolls * (words != end)
    shorter, tolls = trie.settle(trie.shorter[is_state], is_state)

    counts = variants[words]
    ngram = np.repeat(np.arange(len(words)), counts)
    variant = np.arange(len(ngram)) - starts_of(counts)[ngram]
    leaves = np.argsort(word_of, kind="stable")[starts_of(variants)[words[ngram]] + variant]
    order = np.argsort(parents[ngram] * len(word_of) + leaves)
    ngram, unigrams = ngram[order], np.append(scores[ngram[order[: len(word_of)]]], 0)
    return Histories(
        starts_of(np.bincount(state_of[parents[ngram]])),
        state_of[shorter],
        (trie.back_offs[is_state] + tolls).astype(np.float32),
        leaves[order].astype(np.int32),
        scores[ngram].astype(np.float32),
        state_of[onward[ngram]],
        _range_maxima(unigrams, scopes),
    )


def _range_maxima(scores: NDArray[np.float64], scopes: NDArray[np.int32]) -> NDArray[np.float32]:
    """In order of their starts, or `reduceat` would also scan long stretches between them."""
    order = np.argsort(scopes[:, 0], kind="stable")
    maxima = np.empty(len(scopes), np.float32)
    maxima[order] = np.maximum.reduceat(scores, scopes[order, :2].ravel())[::2]
    return maxima
