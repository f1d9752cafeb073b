"""Loading what the DATA arguments name."""

import math
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import TypeVar

import mllr
from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend
from gmm.mixtures import SPEECH, as_mixture, sample_frames, train_mixture
from htkadapt.commands.listing import Listed, read_segments, with_usual_coding
from htkadapt.inputs import (
    estimate_frames,
    feature_loader,
    load_config,
    load_labels,
    load_models,
    transform_name,
)
from htkadapt.progress import progress
from htkio import Config, HTKError, ModelSet, ScriptEntry, write_models
from htkio.audio import SECOND
from htkio.config import Setting
from htkio.features import load_alike
from mllr.recipe import Recipe
from tracking.evidence import Evidence, observe
from tracking.tables import segment_names
from tracking.timeline import Turn, locate

Result = TypeVar("Result")

KINDS = {"data": "CMLLR", "model": "MLLRMEAN"}


class Data:
    def __init__(self, options: Namespace, also: Sequence[ScriptEntry] = ()) -> None:
        if not (options.scripts or options.stats or also):
            raise HTKError(5020, "give the list of segments with -S")
        self.options, self.config = options, load_config(options.configs)
        self.listed = [
            s
            for path in options.scripts
            for s in read_segments(path, options.recordings, self.config)
        ]
        self.listed += map(Listed, also)
        self.entries = [segment.entry for segment in self.listed]
        self.names = segment_names([entry.logical for entry in self.entries])
        if not options.mmfs and not options.stats:
            self.config = with_usual_coding(self.config, [entry.path for entry in self.entries])
        self.loader = feature_loader(self.config)
        self.trained: ModelSet | None = None
        """The mixture, once one has been trained for want of models."""

    @cached_property
    def period(self) -> float:
        """Seconds between frames."""
        _, period, is_audio = self.loader.reader.extent(self.entries[0].path)
        return ((is_audio and self.loader.coder.front.targetrate) or period) / SECOND

    @cached_property
    def backend(self) -> Backend:
        options, frames = (
            self.options,
            partial(estimate_frames, list(map(str, self.entries)), self.config),
        )
        return get_backend(options.backend, options.device, options.scheduler, frames)

    def _train(self) -> ModelSet:
        options = self.options
        if options.mlfs or options.label_folder or options.dictionary:
            raise HTKError(5020, "transcripts need their models: give them with -H")
        frames = sample_frames(load_alike(self.loader, self.entries))
        self.trained = train_mixture(
            frames, options.components, self.loader.load(self.entries[0]).kind, self.backend
        )
        if options.save_model:
            write_models(options.save_model, self.trained)
        return self.trained

    @cached_property
    def adapter(self) -> mllr.Adapter:
        options = self.options
        if not options.mmfs:
            return mllr.Adapter(AcousticModel.of(self._train()))
        if options.save_model:
            raise HTKError(
                5020, "with -H no mixture is trained, so --save-model has nothing to save"
            )
        finder = load_models(self.config, options.mmfs, options.hmm_list, options.search)
        return mllr.Adapter(AcousticModel.of(finder.models), finder)

    def turns(self, frames: Sequence[int]) -> list[Turn]:
        extent, turns = cache(self.loader.reader.extent), []
        for (entry, recording, _), name, count in zip(self.listed, self.names, frames, strict=True):
            row = extent(entry.path).period / SECOND if entry.frames else self.period
            turns.append(locate(entry, name, count, self.period, row, recording))
        return turns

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

    def _transcripts(self) -> list[Sequence[str]] | None:
        options = self.options
        if not (options.mlfs or options.label_folder or options.dictionary):
            return None
        store = load_labels(self.config, options.mlfs, options.label_folder)
        return [segment.transcript(store) for segment in self.listed]

    def _run(self, gather: Callable[..., Result]) -> Result:
        options, adapter, transcripts = self.options, self.adapter, self._transcripts()
        recipe = self._recipe(adapter)

        @lru_cache(maxsize=16)
        def under(transform: str | None) -> AcousticModel:
            return adapter.adapt(transform) if transcripts else as_mixture(adapter.adapt(transform))

        def aligning(utterance: Utterance) -> AcousticModel:
            extension = options.input_extension
            return under(extension and transform_name(options.mask, utterance.name, extension))

        rows = zip(self.entries, transcripts or [[SPEECH]] * len(self.entries), strict=True)
        utterances = [
            Utterance(e.logical, partial(self.loader.load, e), labels) for e, labels in rows
        ]
        if options.dictionary:
            from htkadapt.commands.transcribing import Transcriber

            utterances = Transcriber(options, self.config, adapter.model.source).convert_all(
                aligning, utterances
            )
        with progress("aligning", len(utterances)) as advance:
            return gather(
                under(None),
                utterances,
                recipe.layout,
                recipe.classes,
                min_frames=recipe.min_frames,
                aligning=aligning,
                backend=self.backend,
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
