"""Loading what the DATA arguments name."""

import math
from argparse import Namespace

import mllr
from gmm import AcousticModel, Pruning, get_backend, read_utterances
from htkadapt.inputs import load_config, load_labels
from htkadapt.progress import progress
from htkio import FeatureLoader, read_models, read_script
from tracking import segment_names

_KINDS = {"data": "CMLLR", "model": "MLLRMEAN"}


class Data:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.config = load_config(options.configs)
        self.entries = [entry for path in options.scripts for entry in read_script(path)]
        self.names = segment_names([entry.logical for entry in self.entries])
        self.loader = FeatureLoader(self.config)

    def _layout(self, model: AcousticModel) -> mllr.Layout:
        layout = mllr.default_layout(model, _KINDS[self.options.transform])
        named = {
            "orders": layout.block_sizes,
            "full": (layout.width,),
            "diagonal": (1,) * layout.width,
        }
        return mllr.Layout(layout.kind, named.get(self.options.blocks, self.options.blocks))

    def align(self) -> mllr.Segments:
        options = self.options
        backend = get_backend(options.backend, options.device)
        model = AcousticModel.of(
            read_models(options.mmfs, options.hmm_list, order=self.config.read_order)
        )
        labels = load_labels(self.config, options.mlfs, options.label_folder)
        with progress("aligning", len(self.entries)) as advance:
            return mllr.accumulate(
                model,
                read_utterances(self.entries, self.loader, labels),
                self._layout(model),
                backend=backend,
                pruning=Pruning(options.beam or math.inf),
                on_progress=advance,
            )
