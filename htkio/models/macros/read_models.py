"""The grammar of HMM definitions, and of a macro file as a whole."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from htkio.errors import LARGEST, UnsupportedError
from htkio.features.kinds import Kind
from htkio.models.macros.bulk import Irregular, PlainComponents, take_plain_hmms, take_plain_states
from htkio.models.macros.read_transforms import TransformGrammar
from htkio.models.macros.scanner import END, Scanner
from htkio.models.macros.tables import Tables
from htkio.models.sets import ABSENT, Hmm, Macro, State

_COVARIANCE_KINDS = "DIAGC", "FULLC"
_DURATION_KINDS = "NULLD", "POISSOND", "GAMMAD", "RELD", "GEND"
_UNSUPPORTED = {
    "DPROB": "discrete HMMs",
    "INVDIAGC": "inverted diagonal covariances",
    "LLTC": "Cholesky-factored covariances",
    "LLTCOVAR": "Cholesky-factored covariances",
    "XFORMC": "transform covariances",
    "USE": "HTK version 1 definitions",
}
_HEADLESS = {"BEGINHMM": "h", "ADAPTKIND": "a"}
"""What a file's macro is if it has no `~` header; it takes the file's name."""
_ROW_SUM_TOLERANCE = 0.01
_MOST_COMPONENTS, _MOST_STATES, _WIDEST, _MOST_STREAMS = 1 << 25, 256, 4096, 64


def _append(table: list[Any], row: Any) -> int:
    table.append(row)
    return len(table) - 1


def _records(record: Any, *columns: Iterable[Any]) -> Iterator[Any]:
    """Like `map`, for a NamedTuple, but without its constructor, which is in Python."""
    return map(tuple.__new__, itertools.repeat(record), zip(*columns, strict=False))


class ModelGrammar(TransformGrammar):
    """Adds one file's definitions to `tables`. With `bulk`, errors may be raised without words."""

    def __init__(self, scanner: Scanner, tables: Tables, bulk: bool) -> None:
        super().__init__(scanner, tables.macros)
        self.tables, self.bulk = tables, bulk
        self.file = _append(tables.files, os.fspath(scanner.path))
        self.bodies.update(
            d=lambda: self._vector("DURATION"),
            h=self._hmm,
            i=self._inverse_covariance,
            m=self._gaussian,
            s=self._state,
            t=self._transitions,
            u=self._mean,
            v=self._variance,
            w=lambda: self._vector("SWEIGHTS"),
        )

    def read(self, default_name: str) -> None:
        scanner = self.scanner
        if scanner.data.startswith(b"JBINHMM"):
            raise scanner.error("this is a Julius binary model, not an HTK file")
        while (symbol := scanner.peek()) != END:
            if scanner.accept("~o"):
                self._options()
                continue
            if symbol in _HEADLESS:
                letter, name = _HEADLESS[symbol], default_name
            elif symbol == "MMFIDMASK":
                is_base = b"<PARAMETERS>" in scanner.data[:1000].upper()
                letter, name = "b" if is_base else "j", default_name
            elif symbol[:1] == "~" and symbol[1] in self.bodies:
                scanner.expect(symbol)
                letter, name = symbol[1], scanner.name()
            else:
                raise scanner.unexpected("a macro such as ~h")
            if name in self.macros[letter]:
                first = self.tables.files[self.macros[letter][name].file]
                raise scanner.error(f'~{letter} "{name}" is already defined in {first}', 7036)
            self.macros[letter][name] = Macro(self.bodies[letter](), self.file)
            if letter == "s" and self.bulk and len(self._widths()) == 1:
                self._plain_states()
            elif letter == "h" and self.bulk:
                self._plain_hmms(len(self.tables.hmms[-1].states) + 2)

    def _plain_components(self, width: int) -> PlainComponents:
        key = width, self.scanner.binary
        if key not in self.tables.plain:
            self.tables.plain[key] = PlainComponents(*key, self.scanner.order)
        return self.tables.plain[key]

    def _rows(self, letter: str, names: list[str], table: list[Any]) -> list[int]:
        """Those with no name are about to be added to the table."""
        macros, fresh = self.macros[letter], itertools.count(len(table))
        try:
            return [macros[name].value if name else next(fresh) for name in names]
        except KeyError:
            raise Irregular from None

    def _name_rows(self, letter: str, names: list[str], first: int) -> None:
        macros = _records(Macro, itertools.count(first), itertools.repeat(self.file))
        self.macros[letter].update(zip(names, macros, strict=False))

    def _plain_states(self) -> None:
        tables, known = self.tables, self.macros["s"]
        components, expected = self._plain_components(self._widths()[0]), len(known)
        found = take_plain_states(self.scanner, components, tables.starts[-1])
        self._name_rows("s", [name for name, _ in found], len(tables.states))
        tables.add_plain_states([count for _, count in found])
        has_more = found and self.scanner.peek() in ("~d", "DURATION")
        if len(known) != expected + len(found) or has_more:
            raise Irregular

    def _plain_hmms(self, size: int) -> None:
        tables, known, (width, *more) = self.tables, self.macros["h"], self._widths()
        found = take_plain_hmms(self.scanner, size, width)
        if not found.names:
            return
        states = self._rows("s", found.states, tables.states)
        matrices = self._rows("t", found.transitions, tables.transitions)
        self._plain_components(width).add_lone(found.gaussians, tables.starts[-1])
        tables.add_plain_states([1] * len(found.gaussians))
        tables.transitions += list(found.matrices)

        first, expected = len(tables.hmms), len(known) + len(found.names)
        by_hmm = zip(*(states[n :: size - 2] for n in range(size - 2)), strict=True)
        tables.hmms += _records(Hmm, by_hmm, matrices, itertools.repeat(ABSENT))
        self._name_rows("h", found.names, first)
        if (
            len(known) != expected
            or (found.gaussians and more)
            or any(len(tables.transitions[t]) != size for t in set(matrices))
            or (abs(found.matrices[:, :-1].sum(axis=2) - 1) > _ROW_SUM_TOLERANCE).any()
        ):
            raise Irregular

    def _refuse_unsupported(self) -> None:
        if what := _UNSUPPORTED.get(self.scanner.peek()):
            problem = self.scanner.error(f"{what} (<{self.scanner.peek()}>) are not supported")
            raise UnsupportedError(*problem.args)

    def _options(self) -> None:
        scanner = self.scanner
        found: dict[str, Any] = {}
        width = 0
        while True:
            self._refuse_unsupported()
            symbol = scanner.peek()
            if scanner.accept("STREAMINFO"):
                streams = range(scanner.integer(1, _MOST_STREAMS))
                found["stream_widths"] = tuple(scanner.integer(1, _WIDEST) for _ in streams)
            elif scanner.accept("VECSIZE"):
                width = scanner.integer(1, _WIDEST)
            elif scanner.accept("PROJSIZE"):
                found["projection_size"] = scanner.integer(least=0)
            elif scanner.accept("HMMSETID"):
                found["set_id"] = scanner.name()
            elif scanner.accept("INPUTXFORM"):
                self.tables.options.input_transform = self.name_or_body("j")
            elif scanner.accept("PARENTXFORM"):
                scanner.expect("~a")
                found["parent_transform"] = scanner.name()
            elif symbol in _COVARIANCE_KINDS + _DURATION_KINDS:
                scanner.expect(symbol)
                found["covariance" if symbol in _COVARIANCE_KINDS else "duration"] = symbol
            else:
                try:
                    found["kind"] = Kind.parse(symbol)
                except ValueError:
                    break
                scanner.expect(symbol)
        options = self.tables.options
        if (
            width
            and sum(found.setdefault("stream_widths", options.stream_widths or (width,))) != width
        ):
            raise scanner.error(f"<VECSIZE> {width} is not the sum of the stream widths", 7032)
        for name, value in found.items():
            if (earlier := getattr(options, name)) and earlier != value:
                what = name.replace("_", " ")
                raise scanner.error(f"{what} {value} contradicts the earlier {earlier}", 7032)
            setattr(options, name, value)

    def _widths(self) -> tuple[int, ...]:
        if not self.tables.options.stream_widths:
            raise self.scanner.error("<VECSIZE> must be given first, in ~o", 7032)
        return self.tables.options.stream_widths

    def _size(self, keyword: str) -> int:
        self.scanner.expect(keyword)
        size = self.scanner.integer()
        if size > max(self._widths()):
            raise self.scanner.error(f"<{keyword}> {size} is wider than any stream", 7030)
        return size

    def _vector(self, keyword: str) -> int:
        self.scanner.expect(keyword)
        return _append(self.tables.vectors, self.scanner.reals(self.scanner.integer()))

    def _optional(self, letter: str, keyword: str) -> int:
        return self.part(letter) if self.scanner.peek() in (f"~{letter}", keyword) else ABSENT

    def _mean(self) -> int:
        return _append(self.tables.means, self.scanner.reals(self._size("MEAN")))

    def _variance(self) -> int:
        size = self._size("VARIANCE")
        return _append(self.tables.variances, self.scanner.reals(size, LARGEST**2))

    def _inverse_covariance(self) -> int:
        size = self._size("INVCOVAR")
        triangle = self.scanner.reals(size * (size + 1) // 2)
        matrix, upper = np.empty((size, size), np.float32), np.triu_indices(size)
        matrix[upper] = matrix.T[upper] = triangle
        if np.linalg.eigvalsh(matrix.astype(np.float64))[0] <= 0:
            raise self.scanner.error("the covariance above is not positive definite", 7031)
        return _append(self.tables.inverse_covariances, matrix)

    def _gaussian(self) -> int:
        scanner, tables = self.scanner, self.tables
        if scanner.accept("RCLASS"):  # a hint from HTK 3.2 that nothing reads
            scanner.integer(least=0)
        mean = self.part("u")
        self._refuse_unsupported()
        full = scanner.peek() in ("INVCOVAR", "~i")
        covariance = self.part("i" if full else "v")
        spread = (tables.inverse_covariances if full else tables.variances)[covariance]
        if len(spread) != len(tables.means[mean]):
            raise scanner.error("the mean and covariance above differ in size", 7030)
        if not full and spread.min() < 1 / LARGEST:
            raise scanner.error(
                f"a variance above is not positive, or is below {1 / LARGEST:g}", 7031
            )
        gconst = scanner.real() if scanner.accept("GCONST") else math.nan
        return _append(tables.gaussians, (mean, covariance, full, gconst))

    def _mixture(self, count: int, width: int, first: int) -> str | None:
        """Fill the `count` components from `first`. Returns the macro stem if they are tied."""
        scanner, tables = self.scanner, self.tables
        if self.bulk and self._plain_components(width).take(scanner, count, first):
            return None
        self._refuse_unsupported()
        stem, components = None, {}
        if scanner.accept("TMIX"):
            stem = scanner.name()
            for n, weight in enumerate(scanner.repeated_reals(count).tolist()):
                if f"{stem}{n + 1}" not in self.macros["m"]:
                    raise scanner.error(f'~m "{stem}{n + 1}" is not defined', 7035)
                components[n] = weight, self.macros["m"][f"{stem}{n + 1}"].value
        elif count == 1 and scanner.peek() != "MIXTURE":
            components[0] = 1.0, self.part("m")
        else:
            while not components or scanner.peek() == "MIXTURE":
                scanner.expect("MIXTURE")
                n = scanner.integer(1, count) - 1
                if n in components:
                    raise scanner.error(f"component {n + 1} is given twice")
                components[n] = scanner.real(), self.part("m")
        for n, (weight, gaussian) in components.items():
            if weight < 0 or len(tables.means[tables.gaussians[gaussian][0]]) != width:
                fault = "has a negative weight" if weight < 0 else f"is not {width} wide"
                raise scanner.error(f"component {n + 1} of the mixture above {fault}", 7030)
            tables.weights[first + n], tables.component_gaussians[first + n] = weight, gaussian
        return stem

    def _state(self) -> int:
        scanner, tables, widths = self.scanner, self.tables, self._widths()
        counts = (
            [scanner.integer() for _ in widths] if scanner.accept("NUMMIXES") else [1] * len(widths)
        )
        stream_weights = self._optional("w", "SWEIGHTS")
        if tables.starts[-1] + sum(counts) > _MOST_COMPONENTS:
            raise scanner.error(f"the models have more than {_MOST_COMPONENTS} mixture components")
        for count in counts:
            tables.starts.append(tables.starts[-1] + count)
            tables.component_gaussians += [ABSENT] * count
            tables.weights += [0.0] * count
        stems: dict[int, str | None] = {}
        for _ in widths:
            stream = scanner.integer(1, len(widths)) - 1 if scanner.accept("STREAM") else 0
            if stream in stems:
                raise scanner.unexpected("another <STREAM>")
            first = tables.starts[stream - len(widths) - 1]
            stems[stream] = self._mixture(counts[stream], widths[stream], first)
        tied = tuple(stems[s] for s in sorted(stems)) if any(stems.values()) else ()
        return _append(tables.states, State(stream_weights, self._optional("d", "DURATION"), tied))

    def _transitions(self) -> int:
        self.scanner.expect("TRANSP")
        size = self.scanner.integer(3, _MOST_STATES)
        matrix = self.scanner.reals(size * size).reshape(size, size)
        sums = matrix[:-1].sum(axis=1)
        if matrix.min() < 0:
            raise self.scanner.error("a transition probability above is negative", 7031)
        if abs(sums - 1).max() > _ROW_SUM_TOLERANCE:
            row = abs(sums - 1).argmax()
            raise self.scanner.error(
                f"row {row + 1} of the transitions above sums to {sums[row]:g}", 7031
            )
        return _append(self.tables.transitions, matrix)

    def _hmm(self) -> int:
        scanner = self.scanner
        scanner.expect("BEGINHMM")
        if scanner.peek() != "NUMSTATES":
            self._options()
        scanner.expect("NUMSTATES")
        size = scanner.integer(3, _MOST_STATES)
        if scanner.peek() != "STATE":
            self._options()
        states: dict[int, int] = {}
        while len(states) < size - 2:
            scanner.expect("STATE")
            number = scanner.integer(2, size - 1)
            if number in states:
                raise scanner.error(f"state {number} is given twice")
            states[number] = self.part("s")
        transitions = self.part("t")
        if len(self.tables.transitions[transitions]) != size:
            raise scanner.error(f"the transitions above are not for {size} states", 7030)
        duration = self._optional("d", "DURATION")
        scanner.expect("ENDHMM")
        hmm = Hmm(tuple(states[number] for number in range(2, size)), transitions, duration)
        return _append(self.tables.hmms, hmm)
