"""From a network of words to a graph of HMMs, with phones in context across the words.

Each node of the network holds a *block* of words: none, one, or a whole vocabulary. A block's
pronunciations form a tree. Each is a leaf, just before the last phone fans out into its right
contexts; what follows a leaf is shared by all the block's words that end alike.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.model import IMPOSSIBLE, Topology
from gmm.runtime.arrays import starts_of
from gmm.viterbi.networks import EDGE, Lexicon, Variant
from htkio import Pronunciation
from htkio.language.networks import Link

NONE = -1
START, FINAL = 0, 1
"""The first two nodes of every graph."""

_PAUSES = "sp", "sil"
_BYPASS_ROUNDS = 4

Step = int | tuple[str | None, str, str | None]
"""An HMM; or a phone between two others, with None for what the neighbouring word will supply."""
Steps = tuple[Step, ...]
Phones = frozenset[str]
Arc = tuple[int, float, float]
"""Its target, its language score, and the score for skipping any tee models on the way."""


class Leaves(NamedTuple):
    """The pronunciations, in an order that makes a range of those below any point of a tree."""

    words: list[str]
    outputs: list[str]
    blocks: NDArray[np.int32]
    log_probabilities: NDArray[np.float32]


class Graph(NamedTuple):
    hmm: NDArray[np.int32]
    """[node]; NONE for one that takes no time"""
    leaf: NDArray[np.int32]
    """[node]: the pronunciation that a path has chosen by coming here, if any"""
    boundary: NDArray[np.int32]
    """[node]: whether a word ends here"""
    starts: NDArray[np.int32]
    """[node + 1] into the arcs that leave"""
    target: NDArray[np.int32]
    """[arc]"""
    language: NDArray[np.float32]
    skip: NDArray[np.float32]
    scope: NDArray[np.int32]
    """[arc] into `scopes`, if taking it narrows the choice of word"""
    scopes: NDArray[np.int32]
    """[scope, 3]: a first leaf, the one after the last, and whether the choice is then made"""


class _Place:
    """A point in a block's pronunciations, whatever the neighbouring words may be."""

    __slots__ = "block", "ends", "leaves", "moves", "scope", "word"

    def __init__(self, block: int, word: str) -> None:
        self.block, self.word = block, word  # any word that passes here, for messages
        self.moves: dict[Step, _Place] = {}
        self.leaves: list[Any] = []
        self.ends = False
        self.scope = NONE


def _steps(variant: Variant) -> Steps:
    phones, before, between, after, _ = variant
    if len(phones) < 2:
        return (*before, *((None, phone, None) for phone in phones), *after)
    return (*before, (None, phones[0], phones[1]), *between, (phones[-2], phones[-1], None), *after)


def _shared_stem(ways: Sequence[Steps]) -> int:
    """How many steps all the ways begin with, short of any that depends on the next word."""

    def is_shared(steps: tuple[Step, ...]) -> bool:
        return len(set(steps)) == 1 and (isinstance(steps[0], int) or steps[0][2] is not None)

    return sum(1 for _ in takewhile(is_shared, zip(*ways, strict=False)))


class _Trees:
    """Each block's tree for each first phone, or for None if a word leaves contexts as they are."""

    def __init__(self, lexicon: Lexicon, blocks: Sequence[Sequence[str]], name: str) -> None:
        self.scopes: dict[tuple[int, int, bool], int] = {}
        self.chosen: list[tuple[Pronunciation, _Place]] = []
        """[leaf]: its entry, and the place that follows it"""
        self.words: list[str] = []
        self._endings: dict[tuple[int, tuple[Steps, ...]], _Place] = {}
        lexicon.look_up([word for words in blocks for word in words], name)
        self.roots = [self._plant(lexicon, block, words) for block, words in enumerate(blocks)]
        for roots in self.roots:
            self._number(roots.values())

    def _plant(self, lexicon: Lexicon, block: int, words: Sequence[str]) -> dict[Any, _Place]:
        roots: dict[str | None, _Place] = {}
        for word, variants in zip(words, lexicon.look_up(words, ""), strict=True):
            alike = defaultdict(list)  # those that differ only in a final pause make one leaf
            for entry, variant in zip(lexicon.pronunciations[word], variants, strict=True):
                pause = bool(entry.phones) and entry.phones[-1] in _PAUSES
                stem = entry._replace(phones=entry.phones[: len(entry.phones) - pause], line=0)
                alike[stem, next(iter(variant.contexts), None)].append(_steps(variant))
            for (entry, first), ways in alike.items():
                place = roots.setdefault(first, _Place(block, word))
                shared = _shared_stem(ways)
                for step in ways[0][:shared]:
                    place = place.moves.get(step) or place.moves.setdefault(
                        step, _Place(block, word)
                    )
                ending = self._ending(block, word, tuple(way[shared:] for way in ways))
                place.leaves.append((word, entry, ending))
        return roots

    def _ending(self, block: int, word: str, ways: tuple[Steps, ...]) -> _Place:
        if (block, ways) not in self._endings:
            place = self._endings[block, ways] = _Place(block, word)
            place.ends = () in ways
            for step in dict.fromkeys(way[0] for way in ways if way):
                rests = tuple(way[1:] for way in ways if way[:1] == (step,))
                place.moves[step] = self._ending(block, word, rests)
        return self._endings[block, ways]

    def scope(self, first: int, end: int, is_leaf: bool) -> int:
        return self.scopes.setdefault((first, end, is_leaf), len(self.scopes))

    def _number(self, places: Iterable[_Place]) -> None:
        """Siblings get consecutive scopes."""
        spans = {}
        for place in places:
            first = len(self.chosen)
            self.words += [word for word, _, _ in place.leaves]
            self.chosen += [(entry, ending) for _, entry, ending in place.leaves]
            place.leaves = list(range(first, len(self.chosen)))
            self._number(place.moves.values())
            spans[place] = first, len(self.chosen)
        for place, span in spans.items():
            place.scope = self.scope(*span, False)

    def leaves(self) -> Leaves:
        return Leaves(
            self.words,
            [entry.output for entry, _ in self.chosen],
            np.array([ending.block for _, ending in self.chosen], np.int32),
            np.array([entry.log_probability for entry, _ in self.chosen], np.float32),
        )


def tee_scores(topology: Topology) -> dict[int, float]:
    """For each HMM that can be skipped."""
    scores = topology.log_transitions[topology.matrix, 0, np.diff(topology.starts) + 1]
    return {int(hmm): float(scores[hmm]) for hmm in np.flatnonzero(scores > IMPOSSIBLE / 2)}


class _Builder:
    """Makes each node when a path first reaches it, so that only needed contexts are looked up.

    A path carries the last phone before it (`left`) and the phones that may follow (`rights`).
    """

    def __init__(
        self, lexicon: Lexicon, trees: _Trees, links: Sequence[Link], end: int, topology: Topology
    ) -> None:
        self.lexicon, self.trees, self.end, self.tees = lexicon, trees, end, tee_scores(topology)
        self.links: list[list[Link]] = [[] for _ in trees.roots]
        for link in links:
            self.links[link.source].append(link)
        self.firsts, self.following = self._find_neighbours(links)
        self.nodes = [(NONE, NONE, False, NONE)] * 2
        """HMM, leaf, whether a word ends there, and scope"""
        self.waiting: list[tuple[Any, ...]] = [(list,), (list,)]
        """For each node, a function that gives its arcs, and the function's arguments"""
        self.numbers: dict[tuple[Any, ...], int] = {}

    def _passes(self, block: int) -> bool:
        return not self.trees.roots[block] or None in self.trees.roots[block]

    def _find_neighbours(self, links: Sequence[Link]) -> tuple[list[set[str]], list[Phones]]:
        """The phones that can come first from each block on, and just after it."""
        firsts = [set(roots) - {None} for roots in self.trees.roots]
        following: list[set[str]] = [set() for _ in firsts]
        sources = defaultdict(list)
        for link in links:
            sources[link.target].append(link.source)
        news = [(self.end, {EDGE}), *((link.source, firsts[link.target]) for link in links)]
        while news:
            block, phones = news.pop()
            following[block] |= phones
            if self._passes(block) and (added := phones - firsts[block]):
                firsts[block] |= added
                news += [(source, added) for source in sources[block]]
        return firsts, list(map(frozenset, following))

    def _node(self, about: tuple[int, int, bool, int], *arcs: Any) -> int:
        number = self.numbers.setdefault((about, *arcs), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(about)
            self.waiting.append(arcs)
        return number

    def _junction(self, block: int, left: str, first: str) -> int:
        return self._node((NONE, NONE, False, NONE), self._enter, block, left, first)

    def _enter(self, block: int, left: str, first: str) -> Iterator[Arc]:
        roots, following = self.trees.roots[block], self.following[block]
        if not roots:
            yield from self._leave(block, left, frozenset([first]))
        for key, rights in (first, following), (None, following & {first}):
            if key in roots and rights:
                about = NONE, NONE, False, roots[key].scope
                yield self._node(about, self._onward, roots[key], left, rights), 0, 0

    def _leave(self, block: int, left: str, rights: Phones) -> Iterator[Arc]:
        if block == self.end and EDGE in rights:
            yield FINAL, 0, 0
        for _, target, score in self.links[block]:
            for first in sorted(rights & self.firsts[target]):
                yield self._junction(target, left, first), score, 0

    def _models(
        self, step: Step, word: str, left: str, rights: Phones
    ) -> list[tuple[int, str, Phones]]:
        """The HMMs that a step may be, each with the contexts that a path has after it."""
        if isinstance(step, int):
            return [(step, left, rights)]
        before, phone, after = step
        before = left if before is None else before
        if after is not None:
            return [(self.lexicon.hmm(word, before, phone, after), EDGE, rights)]
        groups = defaultdict(list)
        for right in sorted(rights):
            groups[self.lexicon.hmm(word, before, phone, right)].append(right)
        return [(hmm, phone, frozenset(group)) for hmm, group in groups.items()]

    def _onward(self, place: _Place, left: str, rights: Phones) -> Iterator[Arc]:
        for step, child in place.moves.items():
            for hmm, *contexts in self._models(step, child.word, left, rights):
                yield (
                    self._node((hmm, NONE, False, child.scope), self._onward, child, *contexts),
                    0,
                    0,
                )
                if hmm in self.tees:
                    for target, _, skip in self._onward(child, *contexts):  # type: ignore[arg-type]
                        yield target, 0, skip + self.tees[hmm]
        for leaf in place.leaves:
            ending = self.trees.chosen[leaf][1]
            about = NONE, leaf, not ending.moves, self.trees.scope(leaf, leaf + 1, True)
            rest = (self._onward, ending) if ending.moves else (self._leave, place.block)
            yield self._node(about, *rest, left, rights), 0, 0
        if place.ends:
            yield self._node((NONE, NONE, True, NONE), self._leave, place.block, left, rights), 0, 0

    def build(self, start: int) -> Graph:
        arcs: list[Arc] = [
            (self._junction(start, EDGE, first), 0, 0) for first in sorted(self.firsts[start])
        ]
        counts = [len(arcs)]
        while len(counts) < len(self.nodes):
            function, *arguments = self.waiting[len(counts)]
            own = list(function(*arguments))
            arcs += own
            counts.append(len(own))
        hmm, leaf, boundary, scope = np.array(self.nodes, np.int32).T.copy()
        table, starts = np.array(arcs, float).reshape(-1, 3), starts_of(counts)
        target, scores = table[:, 0].astype(np.int32), table[:, 1:].astype(np.float32)

        # A junction with one way on has nothing to decide, so arcs lead straight past it.
        is_idle = (hmm == NONE) & (leaf == NONE) & (boundary == 0) & (np.diff(starts) == 1)
        for _ in range(_BYPASS_ROUNDS):
            idle = np.flatnonzero(is_idle[target])
            onward = starts[target[idle]]
            scores[idle] += scores[onward]
            target[idle] = target[onward]
        narrower = np.where(scope[target] == np.repeat(scope, counts), NONE, scope[target])
        scopes = np.array(list(self.trees.scopes), np.int32).reshape(-1, 3)
        language, skip = scores.T.copy()
        return Graph(hmm, leaf, boundary, starts, target, language, skip, narrower, scopes)


def build_graph(
    lexicon: Lexicon,
    topology: Topology,
    blocks: Sequence[Sequence[str]],
    links: Sequence[Link],
    ends: tuple[int, int],
    name: str,
) -> tuple[Graph, Leaves]:
    """`ends` are the first block and the last. `name` is for messages."""
    trees = _Trees(lexicon, blocks, name)
    return _Builder(lexicon, trees, links, ends[1], topology).build(ends[0]), trees.leaves()
