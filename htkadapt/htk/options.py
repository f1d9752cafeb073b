"""HTK's style of command line: one-letter switches first, then file names."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from htkio import HTKError
from htkio.config import parse_integer, parse_number
from htkio.corpus.scripts import read_words
from htkio.errors import UnsupportedError

_VALUES: dict[str, Callable[[str], Any]] = {"N": parse_integer, "f": parse_number}


class Switch(NamedTuple):
    values: str
    """Such as `f [f f]`: N is a whole number, f a number, and anything else a string."""
    help: str


STANDARD = {
    "A": Switch("", "print the command line"),
    "B": Switch("", "save models in binary"),
    "C": Switch("file", "read a configuration file"),
    "D": Switch("", "print the configuration"),
    "F": Switch("format", "as SOURCEFORMAT; a header, if there is one, decides"),
    "G": Switch("format", "format of the label files (HTK only)"),
    "H": Switch("mmf", "load a macro file"),
    "I": Switch("mlf", "load a master label file"),
    "L": Switch("dir", "folder of the label files"),
    "M": Switch("dir", "folder for the new models"),
    "S": Switch("file", "read further arguments from a script file"),
    "T": Switch("N", "trace flags"),
    "V": Switch("", "print the version"),
    "X": Switch("ext", "extension of the label files (lab)"),
}


def _is_switch(word: str) -> bool:
    return re.match(r"-[A-Za-z-]", word) is not None


class CommandLine:
    """The switches given, and the other arguments followed by the script files' words."""

    def __init__(
        self,
        words: Sequence[str],
        switches: Mapping[str, Switch],
        error: int,
        refused: Mapping[str, str],
    ) -> None:
        """`refused` says what each of HTK's other switches is for."""
        self.words, self.error = list(words), error
        self.uses: dict[str, list[list[Any]]] = {}
        self.arguments: list[str] = []
        self._last = ""
        rest = self.words[::-1]
        while rest:
            word = rest.pop()
            if not _is_switch(word):
                self.arguments.append(word)
            elif word[1:] in refused:
                raise UnsupportedError(error, f"{word}: {refused[word[1:]]} is not supported")
            elif word[1:] not in switches:
                raise UnsupportedError(error, f"there is no switch {word}")
            else:
                self.uses.setdefault(word[1:], []).append(
                    self._take(word, switches[word[1:]], rest)
                )
        self.script: list[str] = [word for path in self.all("S") for word in read_words(path)]

    def _take(self, switch: str, wanted: Switch, rest: list[str]) -> list[Any]:
        required, _, optional = (part.strip("]").split() for part in wanted.values.partition("["))
        if optional and rest and not _is_switch(rest[-1]):
            if not required:
                present = True
            elif optional[0] in _VALUES:
                present = len(rest) > 1 and re.match(r"[-+]?[\d.]+([eE].*)?$", rest[-2]) is not None
            else:  # an optional string is told from a file name by the switch that follows it
                present = len(rest) > 2 and not _is_switch(rest[-2]) and _is_switch(rest[-3])
                ends_options = len(rest) > 2 or (len(rest) == 2 and switch == "-K")
                if ends_options and not present and not _is_switch(rest[-2]):
                    raise HTKError(
                        self.error, f"{switch} {wanted.values} must be followed by another switch"
                    )
            required += optional * present
        values, taken = [], [switch]
        for kind in required:
            if not rest or _is_switch(rest[-1]):
                raise HTKError(self.error, f"{switch} must be followed by {wanted.values}")
            taken.append(rest.pop())
            try:
                values.append(_VALUES.get(kind, str)(taken[-1]))
            except ValueError as problem:
                raise HTKError(self.error, f"{switch} {wanted.values}: {problem}") from None
        self._last = " ".join(taken)
        return values

    def __contains__(self, letter: str) -> bool:
        return letter in self.uses

    def all(self, letter: str) -> list[Any]:
        """The first value of each use."""
        return [values[0] for values in self.uses.get(letter, [])]

    def get(self, letter: str, default: Any = None, position: int = 0) -> Any:
        """A value of the last use that has one at this position."""
        given = [values[position] for values in self.uses.get(letter, []) if len(values) > position]
        return given[-1] if given else default

    def given(self, **letters: str) -> dict[str, Any]:
        """The values of those of the switches that were used, by these names."""
        return {name: self.get(letter) for name, letter in letters.items() if letter in self}

    def take_argument(self, what: str) -> str:
        if not self.arguments:
            after = f" after {self._last}" if self._last else ""
            raise HTKError(self.error, f"expected {what}{after}, but the command line ends")
        return self.arguments.pop(0)

    def files(self) -> list[str]:
        if not self.arguments and not self.script:
            scripts = " and ".join(self.all("S"))
            cause = f"the script file {scripts} is empty" if scripts else "name some, or use -S"
            raise HTKError(self.error, f"there are no data files: {cause}")
        return self.arguments + self.script


def usage(synopsis: str, switches: Mapping[str, Switch]) -> str:
    ordered = sorted(switches.items(), key=lambda item: (item[0].isupper(), item[0]))
    lines = (f" -{letter} {switch.values:<11} {switch.help}" for letter, switch in ordered)
    return "\n".join([f"\nUSAGE: {synopsis}\n", *lines, ""])
