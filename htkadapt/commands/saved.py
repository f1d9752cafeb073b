"""DATA that comes from the files of `htkadapt accumulate`."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import mllr
from gmm import get_backend
from gmm.mixtures import as_mixture
from htkadapt.commands.data import KINDS, Data
from htkio import HTKError, ScriptEntry
from htkio.errors import some_of
from tracking.archive import load_archives
from tracking.evidence import Evidence
from tracking.tables import segment_names
from tracking.timeline import Turn

_FIXED = {
    "--blocks": "blocks",
    "--classes": "classes",
    "--regtree": "regtree",
    "-a": "input_extension",
}


class SavedData(Data):
    """Script files, if there are any, choose among the saved segments."""

    def __init__(self, options: Namespace, also: Sequence[ScriptEntry] = ()) -> None:
        if given := [flag for flag, name in _FIXED.items() if getattr(options, name)]:
            raise HTKError(
                5020, f"give {given[0]} to accumulate: it cannot change saved statistics"
            )
        evidence, entries, turns, self.period = load_archives(options.stats)
        saved = segment_names([entry.logical for entry in entries])
        if options.scripts:
            super().__init__(options, also)
        else:
            tests = {entry.name for entry in also}
            super().__init__(options, [*(e for e in entries if e.name not in tests), *also])
        self._turns = dict(zip(saved, turns, strict=True))
        if self.names != saved:
            rows = {name: at for at, name in enumerate(saved)}
            if missing := [name for name in self.names if name not in rows]:
                raise HTKError(5051, f"the saved statistics lack {some_of(missing)}")
            evidence = evidence.take(np.array([rows[name] for name in self.names]))
        model = self.adapter.adapt() if options.mmfs else None
        if model and evidence.model not in (model.digest, as_mixture(model).digest):
            raise HTKError(
                7150, f"{options.stats[0]} is from other models than those given with -H"
            )
        if options.threshold is not None:
            evidence = replace(
                evidence, segments=replace(evidence.segments, min_frames=options.threshold)
            )
        self.evidence = evidence.on(get_backend(options.backend, options.device))

    def turns(self, frames: Sequence[int]) -> list[Turn]:
        return [self._turns[name] for name in self.names]

    def accumulate(self) -> mllr.Segments:
        main, kind = self.evidence.segments, KINDS.get(self.options.transform)
        if kind is None or kind == main.statistics.layout.kind:
            return main
        return self.evidence.by_kind[kind]

    def observe(self) -> Evidence:
        if self.accumulate() is not self.evidence.segments:
            raise HTKError(5020, f"give --transform {self.options.transform} to accumulate as well")
        return self.evidence
