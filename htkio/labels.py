"""Label files and master label files (MLFs)."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from htkio.errors import LARGEST, HTKError, place
from htkio.files import StrPath, read_text, rename, write_atomically
from htkio.masks import apply_mask, wildcard
from htkio.strings import quote, quote_if_needed, split_words

MLF_HEADER = "#!MLF!#\n"

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'(?!\S)|(?:[^\s\\]|\\.?)+""", re.A)
_END_OF_ENTRY = re.compile(r"\n[ \t]*\.[ \t]*(?=\n|\Z)")
_PATTERN_LINE = re.compile(r'\n[ \t]*"[^"\n]*(?:\*/[^"\n]*|\.lab|\.rec)"[ \t]*(?=\n|\Z)')
_BARE_NAMES = re.compile(r"""[\n!#-&(-.0-\[\]-~]*+(?:(?<!\n)'[\n!#-&(-.0-\[\]-~]*+)*+""")
_NOT_BLANK = re.compile(r"\S.*")


class Label(NamedTuple):
    name: str
    start: int | None = None
    """In units of 100 ns, as is `end`."""
    end: int | None = None
    score: float | None = None
    higher: tuple[tuple[str, float | None], ...] = ()
    """The name and score at each higher level that starts here, such as a word over its phones."""


Transcription = list[list[Label]]
"""Alternative label sequences; most files hold one."""


def _parse_label(line: str, where: str) -> Label:
    tokens = _TOKEN.findall(line)
    times: list[int] = []
    # A number is a time only if something is left to be the name: digits are common labels.
    while len(times) < 2 and len(tokens) > 1 and _NUMBER.fullmatch(tokens[0]):
        if abs(time := float(tokens.pop(0))) > LARGEST:
            raise HTKError(6550, f"{where}: the time {time:g} is out of range")
        times.append(round(time))
    levels: list[tuple[str, float | None]] = []
    for token in tokens:
        if levels and levels[-1][1] is None and _NUMBER.fullmatch(token):
            levels[-1] = levels[-1][0], float(token)
        else:
            levels.append((split_words(token, where)[0], None))
    start, end = (*times, None, None)[:2]
    return Label(levels[0][0], start, end, levels[0][1], tuple(levels[1:]))


class Entry(NamedTuple):
    """One transcription's text, parsed only if someone asks for it."""

    text: str
    path: StrPath
    first_line: int

    def parse(self) -> Transcription:
        alternatives: Transcription = [[]]
        for number, line in enumerate(self.text.split("\n"), self.first_line):
            if line.strip() == "///":
                alternatives.append([])
            elif line.strip(" \t\v\f"):
                alternatives[-1].append(_parse_label(line, place(self.path, number)))
        return alternatives


class _Redirection(NamedTuple):
    """`"pattern" -> folder` looks in the folder; `=>` also tries the file's own last folders."""

    folder: str
    deep: bool

    def candidates(self, name: str) -> Iterator[str]:
        parts = name.split("/")
        for depth in range(1, (len(parts) if self.deep else 1) + 1):
            yield os.path.join(self.folder, *parts[-depth:])


def split_mlf(path: StrPath) -> Iterator[tuple[str, Entry | _Redirection]]:
    text = read_text(path, 6510)
    header = _NOT_BLANK.search(text)
    if header is None or header[0].strip() != "#!MLF!#":
        raise HTKError(6551, f"{path} is not a master label file: it must begin with #!MLF!#")
    position, counted, line = header.end(), 0, 1
    while heading := _NOT_BLANK.search(text, position):
        line += text.count("\n", counted, heading.start())
        counted, position = heading.span()
        match split_words(heading[0], place(path, line)):
            case [pattern, ("->" | "=>") as arrow, folder]:
                yield pattern, _Redirection(folder, arrow == "=>")
            case [pattern]:
                dot = _END_OF_ENTRY.search(text, position)
                end, after = dot.span() if dot else (len(text), len(text))
                if text.find('"', position, end) >= 0 and (
                    following := _PATTERN_LINE.search(text, position, end)
                ):
                    end = after = following.start()  # the closing dot was left out
                yield pattern, Entry(text[position:end], path, line)
                position = after
            case _:
                raise HTKError(
                    6551, f"{place(path, line)}: expected a quoted file pattern, found {heading[0]}"
                )


def read_labels(path: StrPath) -> Transcription:
    return Entry(read_text(path, 6510), path, 1).parse()


def read_mlf(path: StrPath) -> dict[str, Transcription]:
    """Each pattern's transcription. Use `LabelStore` to look files up, or to follow `->`."""
    found: dict[str, Transcription] = {}
    for pattern, entry in split_mlf(path):
        if isinstance(entry, _Redirection):
            raise HTKError(6551, f"{path}: {pattern} points to a folder; read it with LabelStore")
        found.setdefault(pattern, entry.parse())
    return found


class LabelStore:
    """Finds a data file's transcription as HTK does: in the MLFs in order, then on disk."""

    def __init__(
        self,
        mlfs: Iterable[StrPath] = (),
        folder: str | None = None,
        extension: str = "lab",
        *,
        mask: str = "",
        level: int = 0,
        alternative: int = 0,
        strip_contexts: bool = False,
    ) -> None:
        """The keywords are LABFILEMASK, TRANSLEV, TRANSALT and STRIPTRIPHONES."""
        self.mlfs = list(mlfs)
        self.folder, self.extension, self.mask = folder, extension, mask
        self.level, self.alternative = max(level - 1, 0), max(alternative - 1, 0)
        self.strip_contexts = strip_contexts
        self._entries: list[Entry | _Redirection] = []
        self._literal: dict[str, int] = {}  # patterns with no wildcard after a leading */
        self._wild: list[tuple[int, str]] = []
        for path in self.mlfs:
            for pattern, entry in split_mlf(path):
                if isinstance(entry, _Redirection) or re.search("[*?]", pattern.removeprefix("*/")):
                    self._wild.append((len(self._entries), pattern))
                else:
                    self._literal.setdefault(pattern, len(self._entries))
                self._entries.append(entry)

    def label_path(self, data_file: str) -> str:
        name = apply_mask(self.mask, data_file) if self.mask else data_file
        return rename(name, self.folder, self.extension)

    def _find(self, data_file: str) -> Entry:
        name = self.label_path(data_file)
        parts = name.split("/")
        keys = [name, *("/".join(["*", *parts[start:]]) for start in range(len(parts)))]
        matches = [self._literal[key] for key in keys if key in self._literal]
        matches += [at for at, pattern in self._wild if wildcard(pattern).fullmatch(name)]
        for at in sorted(matches):
            entry = self._entries[at]
            if isinstance(entry, Entry):
                return entry
            for path in filter(os.path.isfile, entry.candidates(name)):
                return Entry(read_text(path, 6510), path, 1)
        if not os.path.isfile(name):
            searched = "".join(f"in {path} or " for path in self.mlfs)
            raise HTKError(6510, f"no labels for {data_file}: {name} is not {searched}on disk")
        return Entry(read_text(name, 6510), name, 1)

    def labels(self, data_file: str) -> list[Label]:
        """The chosen alternative at the chosen level."""
        alternatives = self._find(data_file).parse()
        if self.alternative >= len(alternatives):
            raise HTKError(
                6570, f"the labels of {data_file} have too few alternatives for TRANSALT"
            )
        labels = alternatives[self.alternative]
        if self.level:
            labels = _raise_level(labels, self.level)
        if self.strip_contexts:
            labels = [x._replace(name=strip_contexts(x.name)) for x in labels]
        return labels

    def names(self, data_file: str) -> list[str]:
        """The names of `labels`, found much sooner when the text holds nothing else."""
        text = self._find(data_file).text
        simple = not (self.level or self.alternative or self.strip_contexts)
        if simple and _BARE_NAMES.fullmatch(text):
            return text.split()
        return [label.name for label in self.labels(data_file)]

    def source(self, data_file: str) -> str:
        """Where the file's labels are, for messages."""
        entry = self._find(data_file)
        return place(entry.path, entry.first_line)


def strip_contexts(name: str) -> str:
    """`b` from `a-b+c`."""
    return re.sub(r"^[^-]*-|\+.*$", "", name)


def _raise_level(labels: list[Label], level: int) -> list[Label]:
    raised: list[Label] = []
    for label in labels:
        if len(label.higher) >= level:
            name, score = label.higher[level - 1]
            raised.append(Label(name, label.start, label.end, score))
        elif raised:
            raised[-1] = raised[-1]._replace(end=label.end)
    return raised


@lru_cache(maxsize=1 << 16)
def _format_name(name: str) -> str:
    ambiguous = _NUMBER.fullmatch(name) or name in (".", "///")
    return quote(name) if ambiguous else quote_if_needed(name)


def _format_label(label: Label) -> str:
    name, start, end, score, higher = label
    text = _format_name(name) if score is None else f"{_format_name(name)} {score:f}"
    for name, score in higher:
        text += f" {_format_name(name)}" if score is None else f" {_format_name(name)} {score:f}"
    if start is None:
        return f"{text}\n"
    return f"{start} {text}\n" if end is None else f"{start} {end} {text}\n"


def format_labels(transcription: Sequence[Sequence[Label]]) -> str:
    return "///\n".join("".join(map(_format_label, labels)) for labels in transcription)


def write_labels(path: StrPath, transcription: Sequence[Sequence[Label]]) -> None:
    write_atomically(path, format_labels(transcription))


def format_mlf_entry(pattern: str, transcription: Sequence[Sequence[Label]]) -> str:
    return f"{quote(pattern)}\n{format_labels(transcription)}.\n"


def write_mlf(path: StrPath, entries: Mapping[str, Sequence[Sequence[Label]]]) -> None:
    write_atomically(path, MLF_HEADER + "".join(starmap(format_mlf_entry, entries.items())))
