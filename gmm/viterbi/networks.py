"""From words to a network of HMMs, through a dictionary and the phones' contexts."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from htkio import Config, HTKError, Pronunciation
from htkio.errors import some_of
from htkio.language.networks import NULL_WORD

Chain = tuple[int, int, tuple[int, ...], float, int, int]
"""HMMs in a row: the junction before them, the one after, the HMMs, and a score for passing.

Then, for the caller's use, the word's position and the number of its pronunciation. A path starts
at junction 0 and ends at the last chain's end. The chains into a junction come before those out.
"""

EDGE = ""  # the context at either end of an utterance


class Expansion(NamedTuple):
    """The HNET variables."""

    allowcxtexp: bool = True
    allowxwrdexp: bool = False
    forcecxtexp: bool = False
    forceleftbi: bool = False
    forcerightbi: bool = False
    cfwordboundary: bool = True
    addsilphones: str = ""
    """Phones that may end any word. With `+`, one is only added; with `-`, only taken off first."""

    @classmethod
    def from_config(cls, config: Config, **usual: Any) -> "Expansion":
        """What the configuration does not set comes from `usual`, or else is HTK's default."""
        settings = config.module("HNET")
        readers: dict[type, Any] = {bool: settings.flag, str: settings.text}
        defaults = (cls._field_defaults | usual).items()
        return cls(*(readers[type(value)](name.upper(), value) for name, value in defaults))

    def endings(self, entry: Pronunciation) -> list[Pronunciation]:
        """The pronunciation with each of the endings that `addsilphones` allows."""
        if not (names := self.addsilphones.split()):
            return [entry]
        removed = [name.removeprefix("-") for name in names if name[0] != "+"]
        added = [name.removeprefix("+") for name in names if name[0] != "-"]
        phones = entry.phones
        stem = phones[:-1] if phones and phones[-1] in removed else phones
        if not stem:
            return [entry]
        return [entry._replace(phones=(*stem, *name.split())) for name in added or [""]]


class Variant(NamedTuple):
    """A pronunciation, parted into what its neighbours can change and what they cannot."""

    contexts: tuple[str, ...]
    """The phones that neighbours see: all but the context-free, or none if nothing crosses words."""
    before: tuple[int, ...]
    """The HMMs before the first of those; all of them if there is none."""
    between: tuple[int, ...]
    after: tuple[int, ...]
    log_probability: float


class Lexicon:
    """A dictionary's words as HMMs, given the HMM number of each `logical` name.

    It takes the simplest expansion that the HMM list and the settings allow, as HTK's HNet does."""

    def __init__(
        self,
        dictionary: Mapping[str, Sequence[Pronunciation]],
        logical: Mapping[str, int],
        expansion: Expansion = Expansion(),
    ) -> None:
        self.dictionary, self.logical, self.expansion = dictionary, logical, expansion
        self.pronunciations: dict[str, list[Pronunciation]] = {}
        """Of the words met so far, in the order in which chains number them."""
        self._variants: dict[str, list[Variant]] = {}
        self._names = "\n".join(["", *logical, ""])
        self._roles = cache(self._look_for)
        self.hmm = cache(self._required)
        """Of a word's (left, phone, right). The word is for messages."""

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Lexicon, (self.dictionary, self.logical, self.expansion)

    def _look_for(self, phone: str) -> tuple[bool, bool]:
        """Whether the phone is some model's context, and whether it has models in context."""
        patterns = f"\n{phone}-", f"+{phone}\n", f"-{phone}+", f"-{phone}\n", f"\n{phone}+"
        return any(p in self._names for p in patterns[:2]), any(
            p in self._names for p in patterns[2:]
        )

    @cached_property
    def _reach(self) -> str:
        """How far contexts go: `none`, within a `word`, or `across` words."""
        allowed, across, forced, *_ = self.expansion
        if not (allowed or forced) or not ("-" in self._names or "+" in self._names):
            return "none"
        if forced:
            return "across" if across else "word"
        entries = [entry.phones for variants in self.dictionary.values() for entry in variants]
        if all(phone in self.logical for phone in set().union(*entries)):
            return "none"
        if across and any(None in self._within(phones) for phones in entries):
            return "across"
        return "word"

    def _is_free(self, phone: str) -> bool:
        return not any(self._roles(phone))

    def _name(self, left: str, phone: str, right: str) -> str:
        if not self._roles(phone)[1]:
            return phone
        if left and not self.expansion.forcerightbi:
            phone = f"{left}-{phone}"
        return f"{phone}+{right}" if right and not self.expansion.forceleftbi else phone

    def _find(self, left: str, phone: str, right: str) -> int | None:
        hmm = self.logical.get(self._name(left, phone, right))
        return self.logical.get(phone) if hmm is None and not self.expansion.forcecxtexp else hmm

    def _neighbours(self, phones: Sequence[str], stop_at_free: bool) -> list[tuple[str, str, str]]:
        seen = [EDGE if self._is_free(phone) else phone for phone in phones]
        sides = []
        for order in seen, seen[::-1]:
            side = [EDGE]
            for phone in order[:-1]:
                side.append(phone or (EDGE if stop_at_free else side[-1]))
            sides.append(side)
        return list(zip(sides[0], phones, sides[1][::-1], strict=False))

    def _within(self, phones: Sequence[str]) -> list[int | None]:
        return [self._find(*n) for n in self._neighbours(phones, self.expansion.cfwordboundary)]

    def _required(self, word: str, left: str, phone: str, right: str) -> int:
        if (hmm := self._find(left, phone, right)) is None:
            line = next(entry.line for entry in self.pronunciations[word] if phone in entry.phones)
            raise HTKError(
                8231,
                f"the HMM list has no {self._name(left, phone, right)}, which the phone {phone} "
                f"of {word} needs (line {line} of the dictionary)",
            )
        return hmm

    def _variant(self, word: str, entry: Pronunciation) -> Variant:
        phones, reach = entry.phones, self._reach
        if reach == "none":
            hmms = [
                self.logical[p] if p in self.logical else self.hmm(word, EDGE, p, EDGE)
                for p in phones
            ]
            return Variant((), tuple(hmms), (), (), entry.log_probability)
        seen = (
            [at for at, p in enumerate(phones) if not self._is_free(p)] if reach == "across" else []
        )
        neighbours = self._neighbours(phones, reach == "word" and self.expansion.cfwordboundary)
        first, last = (seen[0], seen[-1]) if seen else (len(phones), len(phones))
        before, between, after = (
            tuple([self._required(word, *triple) for triple in some])
            for some in (neighbours[:first], neighbours[first + 1 : last], neighbours[last + 1 :])
        )
        return Variant(
            tuple([phones[at] for at in seen]), before, between, after, entry.log_probability
        )

    def _entries(self, word: str) -> list[Pronunciation]:
        entries = self.dictionary[word]
        if all(entry.output and not entry.phones for entry in entries) and word != NULL_WORD:
            raise HTKError(
                8050,
                f"{word} has no phones (line {entries[0].line} of the dictionary), so it would be "
                "lost; give it some, or the output symbol []",
            )
        return [own for entry in entries for own in self.expansion.endings(entry)]

    def look_up(self, words: Sequence[str], name: str) -> list[list[Variant]]:
        """Each word's variants, in the order of its `pronunciations`. `name` is for messages."""
        if new := [word for word in dict.fromkeys(words) if word not in self._variants]:
            if unknown := [word for word in new if word not in self.dictionary]:
                raise HTKError(
                    8220, f"{name} has words that are not in the dictionary: {some_of(unknown)}"
                )
            for word in new:
                self.pronunciations[word] = entries = self._entries(word)
                self._variants[word] = [self._variant(word, entry) for entry in entries]
        return [self._variants[word] for word in words]

    def network(self, words: Sequence[str], name: str, scale: float = 1.0) -> list[Chain]:
        """`scale` multiplies the pronunciations' log probabilities, and `name` is for messages.

        Between two words there is a junction for each pair of phones that can meet there.
        """
        entries, ahead = self.look_up(words, name), [[EDGE]]
        for variants in entries[:0:-1]:
            firsts = [phone for v in variants for phone in v.contexts[:1] or ahead[-1]]
            ahead.append(list(dict.fromkeys(firsts)))
        chains: list[Chain] = []
        firsts = [phone for v in entries[0] for phone in v.contexts[:1] or ahead[-1]]
        junctions, count, model = {(EDGE, phone): 0 for phone in firsts}, 1, self.hmm
        for position, (word, variants) in enumerate(zip(words, entries, strict=True)):
            rights, onward = ahead.pop(), dict[tuple[str, str], int]()
            for number, (phones, before, between, after, log_probability) in enumerate(variants):
                ways: list[tuple[int, tuple[int, ...], str, str]]
                if not phones:
                    ways = [(j, before, *key) for key, j in junctions.items() if key[1] in rights]
                elif len(phones) == 1:
                    ways = [
                        (j, (*before, model(word, left, phone, right), *after), phone, right)
                        for (left, phone), j in junctions.items()
                        if phone == phones[0]
                        for right in rights
                    ]
                else:
                    heads = [
                        (j, (*before, model(word, left, phone, phones[1])))
                        for (left, phone), j in junctions.items()
                        if phone == phones[0]
                    ]
                    if len(heads) > 1:
                        chains += [(j, count, hmms, 0.0, position, number) for j, hmms in heads]
                        heads, count = [(count, ())], count + 1
                    start, hmms = heads[0][0], heads[0][1] + between
                    if len(rights) > 1 and hmms:
                        chains.append((start, count, hmms, 0.0, position, number))
                        start, hmms, count = count, (), count + 1
                    ways = [
                        (
                            start,
                            (*hmms, model(word, phones[-2], phones[-1], right), *after),
                            phones[-1],
                            right,
                        )
                        for right in rights
                    ]
                for start, hmms, left, right in ways:
                    end = onward.setdefault((left if right else EDGE, right), count)
                    count += end == count
                    chains.append((start, end, hmms, scale * log_probability, position, number))
            junctions = onward
        return chains
