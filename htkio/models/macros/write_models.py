"""Writing a model set's macros, with every tying kept."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from htkio.models.macros.emitter import Emitter
from htkio.models.macros.write_transforms import TransformWriter
from htkio.models.sets import ABSENT, MIN_WEIGHT, ModelSet, State, htk_order
from htkio.strings import quote, quote_if_needed

_BEFORE_OPTIONS = "xy", "f", "g", "j"
_AFTER_OPTIONS = "duvitw", "m", "s", "h", "b", "r", "a"
"""Macro types, grouped so that every macro precedes its uses."""
_PLAIN_STATE = State()


class ModelWriter(TransformWriter):
    def __init__(self, out: Emitter, models: ModelSet) -> None:
        super().__init__(out, models.macros)
        self.models = models
        self._starts, self._members = (
            models.mixtures.starts.tolist(),
            models.mixtures.gaussian.tolist(),
        )
        self._present = (
            (models.mixtures.gaussian != ABSENT) & (models.mixtures.weight > MIN_WEIGHT)
        ).tolist()
        self._weights = out.encode_rows(models.mixtures.weight[:, None])
        self._keyword = cache(out.encode_keyword)
        self.bodies.update(
            d=lambda row: out.vector("DURATION", models.vectors[row]),
            s=self._state,
            w=lambda row: out.vector("SWEIGHTS", models.vectors[row]),
        )
        # What there is most of is encoded a table at a time, from the smallest parts upward.
        means = self._table("u", self._vectors("MEAN", models.means, models.mean_widths))
        covariances = self._table(
            "v", self._vectors("VARIANCE", models.variances, models.variance_widths)
        )
        covariances += self._table(
            "i", list(map(self._inverse_covariance, range(len(models.inverse_covariances))))
        )
        stored, label = models.gaussians.gconst, out.encode_keyword("GCONST", end=b"")
        is_missing = np.isnan(stored)
        gconsts = (
            np.where(is_missing, models.computed_gconsts(), stored) if is_missing.any() else stored
        )
        parts = zip(
            map(means.__getitem__, models.gaussians.mean.tolist()),
            map(covariances.__getitem__, models.covariance_rows.tolist()),
            out.encode_rows(gconsts[:, None], label),
            strict=True,
        )
        self._gaussians = self._table("m", list(map(b"".join, parts)))
        self._ready_states = self._lone_gaussians()
        for row, reference in self._references("s").items():
            self._ready_states[row] = reference
        self._before_states, self._end = (
            cache(self._keywords_before_states),
            self._keyword("ENDHMM"),
        )
        self._transitions = self._table("t", self._matrices("TRANSP", models.transitions))
        self.bodies["h"] = self._hmm

    def _references(self, letter: str) -> dict[int, bytes]:
        macros = [(letter, name, row) for row, name in self.names[letter].items()]
        return dict(zip(self.names[letter], self.out.encode_macros(macros), strict=True))

    def _table(self, letter: str, bodies: list[bytes]) -> list[bytes]:
        """Define the letter's bodies. Returns what stands for each in use: it, or a reference."""
        self.bodies[letter] = lambda row: self.out.parts.append(bodies[row])
        in_use = bodies.copy()
        for row, reference in self._references(letter).items():
            in_use[row] = reference
        return in_use

    def _vectors(
        self, keyword: str, table: NDArray[np.float32], widths: NDArray[np.int32]
    ) -> list[bytes]:
        encoded = np.empty(len(table), object)
        for width in set(widths.tolist()):
            rows, label = np.flatnonzero(widths == width), self.out.encode_keyword(keyword, width)
            lines = self.out.encode_rows(table[rows, :width], label)
            encoded[rows] = np.fromiter(lines, object, len(lines))
        return cast(list[bytes], encoded.tolist())

    def _matrices(self, keyword: str, squares: Sequence[NDArray[np.float32]]) -> list[bytes]:
        encoded, sizes = [b""] * len(squares), np.array(list(map(len, squares)))
        for size in set(sizes.tolist()):
            own, label = (
                np.flatnonzero(sizes == size).tolist(),
                self.out.encode_keyword(keyword, size),
            )
            lines = self.out.encode_rows(np.concatenate([squares[at] for at in own]))
            for number, at in enumerate(own):
                encoded[at] = label + b"".join(lines[number * size : (number + 1) * size])
        return encoded

    def format(self, macros: Sequence[tuple[str, str, Any]], options: bool = True) -> bytes:
        """A file of the options and these macros, each given by its letter, name and value."""
        self.out.parts.clear()
        present = {macro[0] for macro in macros}
        for letters in (*_BEFORE_OPTIONS, "", *_AFTER_OPTIONS):
            if options and not letters and self.models.options.stream_widths:
                self._options()
            if present.isdisjoint(letters):
                continue
            own = [macro for macro in macros if macro[0] in letters]
            own = [own[at] for at in htk_order([name for _, name, _ in own])]
            for head, (letter, _, value) in zip(self.out.encode_macros(own), own, strict=True):
                self.out.parts.append(head)
                self.bodies[letter](value)
        return self.out.content()

    def _options(self) -> None:
        out, options = self.out, self.models.options
        out.text("~o\n")
        if options.set_id is not None:
            self._labelled("HMMSETID", f" {quote_if_needed(options.set_id)}\n")
        out.keyword("STREAMINFO", len(options.stream_widths), *options.stream_widths)
        out.keyword("VECSIZE", self.models.width, end=b"")
        if options.projection_size:
            out.keyword("PROJSIZE", options.projection_size, end=b"")
        out.keyword(options.duration or "NULLD", end=b"")
        full = self.models.gaussians.full
        covariance = options.covariance or ("FULLC" if len(full) and full.all() else "DIAGC")
        out.text(f"<{options.kind}>" * (options.kind is not None) + f"<{covariance}>")
        out.newline()
        if options.parent_transform is not None:
            out.keyword("PARENTXFORM", end=b"")
            self.part("a", options.parent_transform)
        if options.input_transform is not None:
            out.keyword("INPUTXFORM", end=b"")
            self.part("j", options.input_transform)

    def _inverse_covariance(self, row: int) -> bytes:
        size, matrix = (
            self.models.inverse_covariance_widths[row],
            self.models.inverse_covariances[row],
        )
        out = Emitter(self.out.binary, self.out.order)
        out.keyword("INVCOVAR", size)
        for i in range(size):
            out.reals(matrix[i, i:size])
        return out.content()

    def _state(self, index: int) -> None:
        out, streams, state = self.out, self.models.streams, self.models.states[index]
        bounds = self._starts[index * streams : (index + 1) * streams + 1]
        mixtures = list(map(range, bounds, bounds[1:]))
        if any(len(mixture) > 1 for mixture in mixtures):
            out.keyword("NUMMIXES", *map(len, mixtures))
        if state.stream_weights != ABSENT:
            self.part("w", state.stream_weights)
        elif streams > 1:
            out.vector("SWEIGHTS", np.ones(streams))
        for stream, mixture in enumerate(mixtures):
            if streams > 1:
                out.keyword("STREAM", stream + 1)
            if state.tied_mixtures and (stem := state.tied_mixtures[stream]) is not None:
                self._labelled("TMIX", f" {quote(stem)}")
                out.newline()
                out.repeated_reals(self.models.mixtures.weight[mixture.start : mixture.stop])
                continue
            for number, component in enumerate(mixture, 1):
                if not self._present[component]:
                    continue
                if len(mixture) > 1:
                    out.parts += self._keyword("MIXTURE", number, end=b""), self._weights[component]
                out.parts.append(self._gaussians[self._members[component]])
        if state.duration != ABSENT:
            self.part("d", state.duration)

    def _hmm(self, index: int) -> None:
        parts, (states, transitions, duration) = self.out.parts, self.models.hmms[index]
        for before, state in zip(self._before_states(len(states)), states, strict=True):
            parts += before, self._ready_states[state]
            if not parts[-1]:
                self._state(state)
        parts.append(self._transitions[transitions])
        if duration != ABSENT:
            self.part("d", duration)
        parts.append(self._end)

    def _keywords_before_states(self, count: int) -> list[bytes]:
        keywords = [self._keyword("STATE", number) for number in range(2, count + 2)]
        keywords[0] = (
            self._keyword("BEGINHMM") + self._keyword("NUMSTATES", count + 2) + keywords[0]
        )
        return keywords

    def _lone_gaussians(self) -> list[bytes]:
        """[state]: its whole body if that is one Gaussian, as in all untied triphones, or nothing."""
        models, starts = self.models, self._starts
        if models.streams > 1:
            return [b""] * len(models.states)
        return [
            self._gaussians[self._members[first]]
            if end - first == 1 and state == _PLAIN_STATE and self._present[first]
            else b""
            for state, first, end in zip(models.states, starts, starts[1:], strict=False)
        ]
