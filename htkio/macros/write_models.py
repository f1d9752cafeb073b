"""Writing a model set's macros, with every tying kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from htkio.macros.emitter import Emitter
from htkio.macros.write_transforms import TransformWriter
from htkio.models import ABSENT, MIN_WEIGHT, ModelSet, htk_order
from htkio.strings import quote, quote_if_needed

_BEFORE_OPTIONS = "xy", "f", "g", "j"
_AFTER_OPTIONS = "duvitw", "m", "s", "h", "b", "r", "a"
"""Macro types, grouped so that every macro precedes its uses."""


class ModelWriter(TransformWriter):
    def __init__(self, out: Emitter, models: ModelSet) -> None:
        super().__init__(out, models.macros)
        self.models = models
        stored = models.gaussians.gconst
        gconsts = np.where(np.isnan(stored), models.computed_gconsts(), stored)
        self._gaussians = list(
            zip(*(c.tolist() for c in (*models.gaussians[:3], gconsts)), strict=True)
        )
        self._starts, self._members, self._weights = (c.tolist() for c in models.mixtures)
        self.bodies.update(
            d=lambda row: out.vector("DURATION", models.vectors[row]),
            h=self._hmm,
            i=self._inverse_covariance,
            m=self._gaussian,
            s=self._state,
            t=self._transitions,
            u=lambda row: out.vector("MEAN", models.means[row, : models.mean_widths[row]]),
            v=lambda row: out.vector(
                "VARIANCE", models.variances[row, : models.variance_widths[row]]
            ),
            w=lambda row: out.vector("SWEIGHTS", models.vectors[row]),
        )

    def format(self, macros: Sequence[tuple[str, str, Any]]) -> bytes:
        """A file of the options and these macros, each given by its letter, name and value."""
        self.out.parts.clear()
        for letters in (*_BEFORE_OPTIONS, "", *_AFTER_OPTIONS):
            if not letters and self.models.options.stream_widths:
                self._options()
            for macro in sorted(
                (m for m in macros if m[0] in letters), key=lambda m: htk_order(m[1])
            ):
                self.define(*macro)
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

    def _inverse_covariance(self, row: int) -> None:
        size = int(self.models.inverse_covariance_widths[row])
        self.out.keyword("INVCOVAR", size)
        for i in range(size):
            self.out.reals(self.models.inverse_covariances[row, i, i:size])

    def _gaussian(self, index: int) -> None:
        mean, covariance, full, gconst = self._gaussians[index]
        self.part("u", mean)
        self.part("i" if full else "v", covariance)
        self.out.keyword("GCONST", end=b"")
        self.out.reals(gconst)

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
                if self._members[component] == ABSENT or self._weights[component] <= MIN_WEIGHT:
                    continue
                if len(mixture) > 1:
                    out.keyword("MIXTURE", number, end=b"")
                    out.reals(self._weights[component])
                self.part("m", self._members[component])
        if state.duration != ABSENT:
            self.part("d", state.duration)

    def _transitions(self, index: int) -> None:
        self.out.keyword("TRANSP", len(self.models.transitions[index]))
        self.out.reals(self.models.transitions[index])

    def _hmm(self, index: int) -> None:
        out, hmm = self.out, self.models.hmms[index]
        out.keyword("BEGINHMM")
        out.keyword("NUMSTATES", len(hmm.states) + 2)
        for number, state in enumerate(hmm.states, 2):
            out.keyword("STATE", number)
            self.part("s", state)
        self.part("t", hmm.transitions)
        if hmm.duration != ABSENT:
            self.part("d", hmm.duration)
        out.keyword("ENDHMM")
