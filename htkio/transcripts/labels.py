"""Label files and master label files (MLFs)."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import starmap
from typing import NamedTuple

from htkio.config import Config
from htkio.errors import LARGEST, HTKError, place
from htkio.files import StrPath, read_text, rename, write_atomically
from htkio.masks import PatternIndex, apply_mask
from htkio.strings import quote, quote_if_needed, split_words

MLF_HEADER = "#!MLF!#\n"

_MOST_LEVELS = 3  # states, models and words
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'(?!\S)|(?:[^\s\\]|\\.?)+""", re.A)
_END_OF_ENTRY = re.compile(r"\n[ \t]*\.[ \t]*(?=\n|\Z)")
_PATTERN_LINE = re.compile(r'\n[ \t]*"[^"\n]*(?:\*/[^"\n]*|\.lab|\.rec)"[ \t]*(?=\n|\Z)')
_BARE_NAMES = re.compile(r"""[\n!#-&(-.0-\[\]-~]*+(?:(?<!\n)'[\n!#-&(-.0-\[\]-~]*+)*+""")
_TIMED_NAMES = re.compile(
    r"(?:\n|\d{1,17} \d{1,17} [A-Za-z<!][\w'<>/+-]*(?: -?\d+\.\d+)?$)*+", re.M
)
_FILE_PATTERN = re.compile(r"""["'].*["']|\*.*|.*/.*\.\w+|.*\.(lab|rec)""")
_QUOTED = re.compile(r'"([^"\\]+)"')
_MARKS_OF_FILES = frozenset(".*?/")
_NOT_BLANK = re.compile(r"\S.*")


class Label(NamedTuple):
    """One line of a label file."""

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

    def names(self, level: int) -> list[list[str]]:
        """Each alternative's, at a level counted from 1; 0 is the highest."""
        if _BARE_NAMES.fullmatch(self.text):
            return [self.text.split()]
        if _TIMED_NAMES.fullmatch(self.text):
            return [[line.split()[2] for line in self.text.split("\n") if line]]
        if not level:
            _refuse_running_text(self, ())
        found = []
        for labels in self.parse():
            above = level - 1 if level else max((len(own.higher) for own in labels), default=0)
            found.append([own.name for own in (_raise_level(labels, above) if above else labels)])
        return found


class _Redirection(NamedTuple):
    """`"pattern" -> folder` looks in the folder; `=>` also tries the file's own last folders."""

    folder: str
    deep: bool

    def candidates(self, name: str) -> Iterator[str]:
        parts = name.split("/")
        for depth in range(1, (len(parts) if self.deep else 1) + 1):
            yield os.path.join(self.folder, *parts[-depth:])


def _stray_stop(path: StrPath, line: int, found: str) -> HTKError:
    return HTKError(
        6551,
        f"{place(path, line)}: expected a quoted file pattern, found {found}; "
        "a full stop alone on a line ends an entry, so is the one above stray?",
    )


def split_mlf(path: StrPath) -> Iterator[tuple[str, Entry | _Redirection]]:
    text = read_text(path, 6510)
    header = _NOT_BLANK.search(text)
    if header is None or header[0].strip() != "#!MLF!#":
        raise HTKError(6551, f"{path} is not a master label file: it must begin with #!MLF!#")
    position, counted, line = header.end(), 0, 1
    while heading := _NOT_BLANK.search(text, position):
        line += text.count("\n", counted, heading.start())
        counted, position = heading.span()
        quoted = _QUOTED.fullmatch(heading[0])  # as nearly all are, which is sooner seen
        match [quoted[1]] if quoted else split_words(heading[0], place(path, line)):
            case [pattern, ("->" | "=>") as arrow, folder]:
                yield pattern, _Redirection(folder, arrow == "=>")
            case ["."] if heading[0].strip() == ".":
                pass  # the entry above was closed twice
            case [_] if not quoted and not _FILE_PATTERN.fullmatch(heading[0].strip()):
                raise _stray_stop(path, line, heading[0].strip())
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
    """A label file's alternative sequences of labels."""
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
        fallback: str | None = None,
    ) -> None:
        """The keywords are LABFILEMASK, TRANSLEV, TRANSALT and STRIPTRIPHONES.

        `fallback` is an extension to try for a file that has no labels under the first.
        """
        self.mlfs = list(mlfs)
        self.folder, self.extension, self.mask = folder, extension, mask
        self.level, self.alternative = max(level - 1, 0), max(alternative - 1, 0)
        self.strip_contexts, self.fallback = strip_contexts, fallback
        self.level_is_chosen = level > 0
        self._entries: list[Entry | _Redirection] = []
        self._literal: dict[str, int] = {}  # patterns with no wildcard after a leading */
        wild: dict[int, str] = {}
        for path in self.mlfs:
            for pattern, entry in split_mlf(path):
                if isinstance(entry, Entry) and _MARKS_OF_FILES.isdisjoint(pattern):
                    raise _stray_stop(path, entry.first_line, pattern)  # it can match no file
                rest = pattern.removeprefix("*/")
                if isinstance(entry, _Redirection) or "*" in rest or "?" in rest:
                    wild[len(self._entries)] = pattern
                else:
                    self._literal.setdefault(pattern, len(self._entries))
                self._entries.append(entry)
        self._wild_entries, self._wild = list(wild), PatternIndex(list(wild.values()))

    def label_path(self, data_file: str) -> str:
        name = apply_mask(self.mask, data_file) if self.mask else data_file
        return rename(name, self.folder, self.extension)

    def look_for(self, data_file: str) -> Entry | None:
        name = self.label_path(data_file)
        entry = self._look_up(name)
        if entry is None and self.fallback:
            return self._look_up(rename(name, extension=self.fallback))
        return entry

    def find(self, data_file: str) -> Entry:
        if (entry := self.look_for(data_file)) is None:
            name = self.label_path(data_file)
            searched = "".join(f"in {path} or " for path in self.mlfs)
            raise HTKError(6510, f"no labels for {data_file}: {name} is not {searched}on disk")
        return entry

    def _look_up(self, name: str) -> Entry | None:
        parts = name.split("/")
        keys = [name, *("/".join(["*", *parts[start:]]) for start in range(len(parts)))]
        matches = [self._literal[key] for key in keys if key in self._literal]
        matches += [self._wild_entries[number] for number in self._wild.matches(name)]
        for at in sorted(matches):
            entry = self._entries[at]
            if isinstance(entry, Entry):
                return entry
            for path in filter(os.path.isfile, entry.candidates(name)):
                return Entry(read_text(path, 6510), path, 1)
        return Entry(read_text(name, 6510), name, 1) if os.path.isfile(name) else None

    def labels(self, data_file: str) -> list[Label]:
        """The chosen alternative at the chosen level."""
        alternatives = self.find(data_file).parse()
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

    def names(self, data_file: str, vocabulary: Container[str] = ()) -> list[str]:
        """The names of `labels`, found much sooner when the text holds nothing else.

        `vocabulary` is what the names should be drawn from. It helps to show up running text.
        """
        entry = self.find(data_file)
        simple = not (self.level or self.alternative or self.strip_contexts)
        if simple and _BARE_NAMES.fullmatch(entry.text):
            return entry.text.split()
        if not self.level_is_chosen:
            _refuse_running_text(entry, vocabulary)
        return [label.name for label in self.labels(data_file)]

    def source(self, data_file: str) -> str:
        """Where the file's labels are, for messages."""
        entry = self.find(data_file)
        return place(entry.path, entry.first_line)


def _refuse_running_text(entry: Entry, vocabulary: Container[str]) -> None:
    """To HTK, all but one of a line's words are times, scores or higher levels, and are lost."""
    rows = [(n, line.split()) for n, line in enumerate(entry.text.split("\n"), entry.first_line)]
    rows = [(number, tokens) for number, tokens in rows if tokens]
    suspects, others = [], 0
    for number, tokens in rows:
        if len(tokens) == 1:
            continue
        first, *rest = [token for token in tokens if not _NUMBER.fullmatch(token)] or [""]
        rest = [name for name in rest if name != first]
        known = sum(name in vocabulary for name in rest)
        only_words = len(set(tokens)) > 1 and all(token in vocabulary for token in tokens)
        is_sentence = len(rest) >= _MOST_LEVELS or (len(rows) == 1 and len(rest) > 1)
        if only_words or is_sentence or 2 * known > len(rest):
            suspects.append(number)
        else:
            others += bool(rest)
    if len(suspects) > others:
        raise HTKError(
            6550,
            f"{place(entry.path, suspects[0])} has several words, and only one would be read: "
            "put each on a line of its own, or set TRANSLEV = 1 if they are levels",
        )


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


def _quoted(mark: str, name: str) -> str:
    inner = quote(name)[1:-1]
    return mark + (inner if mark == '"' else inner.replace('\\"', '"').replace("'", "\\'")) + mark


def _format_label(spell: Callable[[str], str], label: Label) -> str:
    name, start, end, score, higher = label
    text = spell(name) if score is None else f"{spell(name)} {score:f}"
    for name, score in higher:
        text += f" {spell(name)}" if score is None else f" {spell(name)} {score:f}"
    if start is None:
        return f"{text}\n"
    return f"{start} {text}\n" if end is None else f"{start} {end} {text}\n"


def format_labels(transcription: Sequence[Sequence[Label]], mark: str = "") -> str:
    """`mark` is LABELSQUOTE: a quotation mark to put round every name."""
    line = partial(_format_label, partial(_quoted, mark) if mark else _format_name)
    return "///\n".join("".join(map(line, labels)) for labels in transcription)


def write_labels(path: StrPath, transcription: Sequence[Sequence[Label]]) -> None:
    """Write alternative sequences of labels; most files hold one."""
    write_atomically(path, format_labels(transcription))


def format_mlf_entry(pattern: str, transcription: Sequence[Sequence[Label]], mark: str = "") -> str:
    return f"{quote(pattern)}\n{format_labels(transcription, mark)}.\n"


def write_mlf(path: StrPath, entries: Mapping[str, Sequence[Sequence[Label]]]) -> None:
    """Write each file pattern's alternative sequences of labels."""
    write_atomically(path, MLF_HEADER + "".join(starmap(format_mlf_entry, entries.items())))


def load_labels(
    config: Config, mlfs: Sequence[str], folder: str | None = None, extension: str | None = None
) -> LabelStore:
    """With no extension given, a recogniser's `.rec` entries serve where there is no `.lab`."""
    settings = config.module("HEREST", "HLABEL")
    return LabelStore(
        mlfs,
        folder,
        extension or "lab",
        fallback=None if extension else "rec",
        mask=settings.text("LABFILEMASK"),
        level=settings.integer("TRANSLEV", 0),
        alternative=settings.integer("TRANSALT", 0),
        strip_contexts=settings.flag("STRIPTRIPHONES"),
    )
