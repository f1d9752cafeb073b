"""Tables with a row for each segment, as we write them and as spreadsheets save them."""

import csv
import io
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from operator import not_

import numpy as np
from numpy.typing import NDArray

from htkio.errors import HTKError, place, some_of
from htkio.files import StrPath, read_lines, stem

_BAD_TABLE = 5050
_TELLING_LINES = 300


def read_rows(path: StrPath) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells, split at tabs, semicolons, commas, or else spaces."""
    rest = read_lines(path)
    start = list(islice(rest, _TELLING_LINES))
    lines = [line for line in start if line.strip() and not line.startswith("#")]
    delimiter = next((d for d in "\t;," if 2 * sum(d in line for line in lines) > len(lines)), " ")
    reader = csv.reader(chain(start, rest), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as problem:
        raise HTKError(_BAD_TABLE, f"{place(path, reader.line_num)}: {problem}") from None


def _find(cell: str, index: dict[str, int]) -> int | None:
    path = cell.removeprefix("'").replace("\\", "/")
    forms = cell, path, os.path.splitext(path)[0], os.path.basename(path), stem(path)
    return next((index[form] for form in forms if form in index), None)


def read_table(
    path: StrPath, names: Sequence[str], ignored: Sequence[str] | None = ()
) -> tuple[list[str], list[list[str]]]:
    """The header (empty if there is none) and each named segment's row, less the column of names.

    The table may also hold the `ignored` segments, or with None any others.
    """
    index = {name: at for at, name in enumerate([*names, *(ignored or ())])}
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    unknown = []
    table = list(read_rows(path))
    hits = Counter(
        at
        for _, cells in table[:100]
        for at, cell in enumerate(cells)
        if _find(cell, index) is not None
    )
    key = min(hits, key=lambda at: (-hits[at], at), default=0)
    for position, (line, row) in enumerate(table):
        cells = [*(row[key : key + 1] or [""]), *row[:key], *row[key + 1 :]]
        at = _find(cells[0], index)
        if at is None:
            if rows or (header and position):
                unknown.append(f"{cells[0]} (line {line})")
            elif any(cells[1:]):
                header = cells[1:]
        elif at in rows:
            raise HTKError(_BAD_TABLE, f"{place(path, line)}: {cells[0]} is listed twice")
        elif not any(cells[1:]):
            raise HTKError(_BAD_TABLE, f"{place(path, line)}: {cells[0]} has nothing beside it")
        else:
            rows[at] = cells[1:]
    faults = []
    if missing := [name for at, name in enumerate(names) if at not in rows]:
        faults.append(f"lacks the segments {some_of(missing, 5)}")
    if unknown and ignored is not None:
        faults.append(f"has segments that are not in the list: {some_of(unknown, 5)}")
    if faults:
        raise HTKError(_BAD_TABLE, f"{path} {', and '.join(faults)}")
    return header, [rows[at] for at in range(len(names))]


def read_clustering(path: StrPath, names: Sequence[str], ignored: Sequence[str] = ()) -> list[str]:
    """The cluster of each named segment. The table may also hold the `ignored` segments."""
    header, rows = read_table(path, names, ignored)
    return column(
        path, names, rows, choose_column(path, header, rows, "cluster", "speaker", "label")
    )


def choose_column(
    path: StrPath, header: Sequence[str], rows: Sequence[Sequence[str]], *titles: str
) -> int:
    """The column under the first of these titles that is there, or else the only one."""
    found = [title.casefold() for title in header]
    for title in titles:
        if found.count(title) == 1:
            return found.index(title)
    used = {at for row in rows for at, cell in enumerate(row) if cell}
    if len(used) > 1:
        spaces = "" if header else ", or quote names that hold spaces"
        raise HTKError(
            _BAD_TABLE, f"{path} has more than two columns: head one `{titles[0]}`{spaces}"
        )
    return used.pop()


def column(
    path: StrPath, names: Sequence[str], rows: Sequence[Sequence[str]], at: int
) -> list[str]:
    if blank := [name for name, row in zip(names, rows, strict=True) if not any(row[at : at + 1])]:
        raise HTKError(_BAD_TABLE, f"{path}: column {at + 2} is empty for {some_of(blank, 5)}")
    return unify_spellings(path, [row[at] for row in rows])


def unify_spellings(path: StrPath, labels: Sequence[str]) -> list[str]:
    """Labels that look the same become one. Those that differ only in case may be one or two."""
    plain = {label: " ".join(unicodedata.normalize("NFC", label).split()) for label in labels}
    owners: dict[str, str] = {}
    for label in plain.values():
        other = owners.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if other != label:
            raise HTKError(
                _BAD_TABLE,
                f"{path} has the labels {other} and {label}, which differ only in case or form: "
                "spell them alike, or rename one",
            )
    return [plain[label] for label in labels]


def format_table(rows: Iterable[Iterable[object]]) -> str:
    """Tab-separated. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out, delimiter="\t", lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@#")) else cell
            for cell in row
        ]
        for row in rows
    )
    return out.getvalue()


def distance_lines(names: Sequence[str], distances: NDArray[np.floating]) -> Iterator[str]:
    """A row for each reference and a column for each test, headed by their names."""
    yield format_table([["segment", *names]])
    for name, row in zip(names, distances, strict=True):
        yield (
            format_table([[name]]).removesuffix("\n")
            + "\t%r" * len(row) % tuple(row.tolist())
            + "\n"
        )


def read_distances(path: StrPath) -> tuple[list[str], NDArray[np.floating]]:
    """The names, and [row, column] distances. The columns must be in the order of the rows."""
    rows = ((line, list(dropwhile(not_, cells[::-1]))[::-1]) for line, cells in read_rows(path))
    first, (_, *names) = next(rows, (1, [""]))
    if not names:
        raise HTKError(
            _BAD_TABLE, f"{place(path, first)}: expected a header of the segments' names"
        )
    same = "the table must have the same segments as its rows and its columns"
    distances = np.empty((len(names),) * 2)
    for name, row in zip(names, distances, strict=True):
        line, (own, *cells) = next(rows, (0, [""]))
        if own != name:
            found = f"{place(path, line)}: found {own}" if line else f"{path} ends"
            raise HTKError(_BAD_TABLE, f"{found} where the header has {name}; {same}")
        try:
            row[:] = np.asarray_chkfinite(cells, np.float64).reshape(len(names))
        except ValueError as problem:
            cause = f"expected {len(names)} numbers" + f" ({problem})" * (len(cells) == len(names))
            raise HTKError(_BAD_TABLE, f"{place(path, line)}: {cause}") from None
    if extra := next(rows, None):
        raise HTKError(_BAD_TABLE, f"{place(path, extra[0])}: {extra[1][0]} has no column; {same}")
    return [name.removeprefix("'") for name in names], distances
