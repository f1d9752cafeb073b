"""Pronunciation dictionaries: `WORD [OUTPUT] PROBABILITY phone phone ...`, a line for each variant."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from htkio.config import parse_number
from htkio.errors import HTKError, place
from htkio.files import StrPath, read_text, write_atomically
from htkio.strings import is_plain, quote_if_needed, split_words

_NUMBER_STARTS = tuple("0123456789.")


class Pronunciation(NamedTuple):
    """One line of a dictionary, less its word."""

    phones: tuple[str, ...]
    output: str
    """What stands for the word in word-level output; nothing does if this is empty."""
    log_probability: float = 0.0
    line: int = 0


def _parse(words: list[str], path: StrPath, line: int) -> Pronunciation:
    output, *rest = words
    if rest and rest[0].startswith("[") and rest[0].endswith("]"):
        output = rest.pop(0)[1:-1]
    probability = 1.0
    if rest and rest[0].startswith(_NUMBER_STARTS) and (rest[1:] or not rest[0].isdecimal()):
        try:
            probability = parse_number(rest[0])
        except ValueError:
            pass  # a phone, such as 3:
        else:
            if not 0 < probability <= 1 and not rest[0].isdecimal():
                raise HTKError(8050, f"{place(path, line)}: {rest[0]} is not a probability")
            rest, probability = (rest[1:], probability) if 0 < probability <= 1 else (rest, 1.0)
    return Pronunciation(tuple(rest), output, math.log(probability), line)


class Dictionary(Mapping[str, list[Pronunciation]]):
    """Each word's pronunciations. A line is parsed only when its word is wanted."""

    def __init__(self, path: StrPath) -> None:
        self.path, text = path, read_text(path, 8010)
        self._lines = text.split("\n")
        self._numbers: dict[str, list[int]] = {}
        self._parsed: dict[str, list[Pronunciation]] = {}
        for number, line in enumerate(self._lines, 1):
            if first := line.split(None, 1)[:1]:
                word = (
                    first[0] if is_plain(first[0]) and line[0] < "\x7f" else self._words(number)[0]
                )
                self._numbers.setdefault(word, []).append(number)
        if not self._numbers:
            raise HTKError(8050, f"the dictionary {path} is empty")

    def _words(self, number: int) -> list[str]:
        return split_words(self._lines[number - 1], place(self.path, number), bare_quotes=True)

    def __getitem__(self, word: str) -> list[Pronunciation]:
        if word not in self._parsed:
            self._parsed[word] = [_parse(self._words(n), self.path, n) for n in self._numbers[word]]
        return self._parsed[word]

    def __contains__(self, word: object) -> bool:
        return word in self._numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)


def write_dictionary(path: StrPath, dictionary: Mapping[str, list[Pronunciation]]) -> None:
    """Write each word's pronunciations, with their output symbols and probabilities."""
    lines = []
    for word, variants in dictionary.items():
        for phones, output, log_probability, _ in variants:
            fields = [quote_if_needed(word), quote_if_needed(f"[{output}]")]
            lines.append(
                " ".join([*fields, f"{math.exp(log_probability):e}", *map(quote_if_needed, phones)])
            )
    write_atomically(path, "".join(f"{line}\n" for line in lines))
