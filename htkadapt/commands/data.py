"""Loading what the DATA arguments name."""

import math
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import mllr
from gmm import AcousticModel, Pruning, get_backend, read_utterances
from htkadapt.inputs import load_config, load_labels
from htkadapt.progress import progress
from htkio import FeatureLoader, HTKError, ScriptEntry, read_models, read_script
from htkio.parameters import read_header
from tracking.evidence import Evidence, observe
from tracking.tables import segment_names
from tracking.timeline import Turn, locate

Result = TypeVar("Result")

_KINDS = {"data": "CMLLR", "model": "MLLRMEAN"}
_HTK_TIME_UNIT = 1e-7


class Data:
    def __init__(self, options: Namespace, also: Sequence[ScriptEntry] = ()) -> None:
        if not options.scripts:
            raise HTKError(5020, "give the list of segments with -S")
        self.options = options
        self.config = load_config(options.configs)
        self.entries = [entry for path in options.scripts for entry in read_script(path)] + list(
            also
        )
        self.names = segment_names([entry.logical for entry in self.entries])
        self.loader = FeatureLoader(self.config)

    @cached_property
    def period(self) -> float:
        """Seconds between frames."""
        return read_header(self.entries[0].path, self.config.read_order).period * _HTK_TIME_UNIT

    def turns(self, frames: Sequence[int]) -> list[Turn]:
        rows = zip(self.entries, self.names, frames, strict=True)
        return [locate(entry, name, count, self.period) for entry, name, count in rows]

    def _layout(self, model: AcousticModel) -> mllr.Layout:
        layout = mllr.default_layout(model, _KINDS[self.options.transform])
        named = {
            "orders": layout.block_sizes,
            "full": (layout.width,),
            "diagonal": (1,) * layout.width,
        }
        return mllr.Layout(layout.kind, named.get(self.options.blocks, self.options.blocks))

    def _run(self, gather: Callable[..., Result]) -> Result:
        options = self.options
        if not options.mmfs:
            raise HTKError(5020, "give the models with -H")
        backend = get_backend(options.backend, options.device)
        model = AcousticModel.of(
            read_models(options.mmfs, options.hmm_list, order=self.config.read_order)
        )
        labels = load_labels(self.config, options.mlfs, options.label_folder)
        utterances = list(read_utterances(self.entries, self.loader, labels))
        pruning = Pruning(options.beam or math.inf)
        with progress("aligning", len(utterances)) as advance:
            return gather(
                model,
                utterances,
                self._layout(model),
                backend=backend,
                pruning=pruning,
                on_progress=advance,
            )

    def accumulate(self) -> mllr.Segments:
        return self._run(mllr.accumulate)

    def observe(self) -> Evidence:
        return self._run(observe)
