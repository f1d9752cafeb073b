"""Loading what the DATA arguments name."""

import math
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar

import mllr
from gmm import AcousticModel, Pruning, Utterance, get_backend, read_utterances
from htkadapt.inputs import estimate_frames, load_config, load_labels, load_models, transform_name
from htkadapt.progress import progress
from htkio import Config, FeatureLoader, HTKError, ScriptEntry, read_script
from htkio.config import Setting
from htkio.parameters import read_header
from mllr.recipe import Recipe
from tracking.evidence import Evidence, observe
from tracking.tables import segment_names
from tracking.timeline import Turn, locate

Result = TypeVar("Result")

KINDS = {"data": "CMLLR", "model": "MLLRMEAN"}
_HTK_TIME_UNIT = 1e-7


class Data:
    def __init__(self, options: Namespace, also: Sequence[ScriptEntry] = ()) -> None:
        if not options.scripts and not options.stats:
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

    @cached_property
    def adapter(self) -> mllr.Adapter:
        options = self.options
        if not options.mmfs:
            raise HTKError(5020, "give the models with -H")
        finder = load_models(self.config, options.mmfs, options.hmm_list, options.search)
        return mllr.Adapter(AcousticModel.of(finder.models), finder)

    def turns(self, frames: Sequence[int]) -> list[Turn]:
        rows = zip(self.entries, self.names, frames, strict=True)
        return [locate(entry, name, count, self.period) for entry, name, count in rows]

    def _recipe(self, adapter: mllr.Adapter) -> Recipe:
        """The arguments override the configuration, which overrides our defaults."""
        options, usual = self.options, mllr.default_layout(adapter.model)
        named = {
            "orders": usual.block_sizes,
            "full": (usual.width,),
            "diagonal": (1,) * usual.width,
        }
        if options.regtree and options.classes:
            raise HTKError(5020, "give either --classes or --regtree, which names its own classes")
        sizes = named.get(options.blocks, options.blocks)
        given = {
            "TRANSKIND": KINDS.get(options.transform),
            "BLOCKSIZE": sizes and f"IntVec {len(sizes)} {' '.join(map(str, sizes))}",
            "ADAPTKIND": "TREE" if options.regtree else options.classes and "BASE",
            "REGTREE": options.regtree,
            "BASECLASS": options.classes,
            "SPLITTHRESH": options.threshold,
        }
        settings = (Setting("HADAPT", n, str(v)) for n, v in given.items() if v is not None)
        config = Config([*self.config.settings, *settings])
        return Recipe.from_config(config, adapter.classes, tuple(KINDS.values()), like_herest=False)

    def _run(self, gather: Callable[..., Result]) -> Result:
        options, adapter = self.options, self.adapter
        backend = get_backend(
            options.backend,
            options.device,
            options.scheduler,
            lambda: estimate_frames(list(map(str, self.entries)), self.config),
        )
        recipe, adapt = self._recipe(adapter), lru_cache(maxsize=16)(adapter.adapt)
        labels = load_labels(self.config, options.mlfs, options.label_folder)
        utterances = list(read_utterances(self.entries, self.loader, labels))

        def adapted(utterance: Utterance) -> AcousticModel:
            return adapt(transform_name(options.mask, utterance.name, options.input_extension))

        with progress("aligning", len(utterances)) as advance:
            return gather(
                adapter.adapt(),
                utterances,
                recipe.layout,
                recipe.classes,
                min_frames=recipe.min_frames,
                aligning=adapted if options.input_extension else None,
                backend=backend,
                pruning=Pruning(options.beam or math.inf),
                on_progress=advance,
            )

    def accumulate(self) -> mllr.Segments:
        return self._run(mllr.accumulate)

    def observe(self) -> Evidence:
        return self._run(observe)


def load_data(options: Namespace, also: Sequence[ScriptEntry] = ()) -> Data:
    if not options.stats:
        return Data(options, also)
    from htkadapt.commands.saved import SavedData

    return SavedData(options, also)
