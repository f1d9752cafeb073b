"""Loading what the DATA arguments name."""

from argparse import Namespace
from collections.abc import Callable, Container, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import compress
from typing import TypeVar

import mllr
from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend
from gmm.mixtures import SPEECH, as_mixture, sample_frames, train_mixture
from htkadapt.commands.listing import Listed, read_segments, with_usual_coding
from htkadapt.commands.output import save_files
from htkadapt.inputs import (
    estimate_frames,
    feature_loader,
    load_config,
    load_labels,
    load_models,
    transform_name,
)
from htkadapt.progress import progress
from htkio import Config, HTKError, ModelSet, ScriptEntry
from htkio.audio import SECOND
from htkio.config import Setting
from htkio.features import load_alike
from htkio.mmf import format_models
from mllr.recipe import Recipe
from tracking.evidence import Evidence, observe
from tracking.tables import segment_names
from tracking.timeline import Turn, locate, tell_recordings_apart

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
        self.left_out: list[str] = []
        """The names of segments that could not be aligned, and are no longer in the lists above."""
        self.trained: ModelSet | None = None
        """The mixture, once one has been trained for want of models."""

    @cached_property
    def period(self) -> float:
        """Seconds between frames."""
        _, period, is_audio, _ = self.loader.reader.extent(self.entries[0].path)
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
            save_files({options.save_model: format_models(self.trained)})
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
        true_period = cache(self.loader.seconds_per_frame)
        for (entry, recording, _), name, count in zip(self.listed, self.names, frames, strict=True):
            own = extent(entry.path)
            period = true_period(entry.path) if own.is_audio else own.period / SECOND
            turn = locate(entry, name, count, period, own.period / SECOND, recording)
            if own.channels > 1 and not entry.channel:
                turn = turn._replace(channel=str(self.loader.reader.channel or 1))
            turns.append(turn)
        return tell_recordings_apart(self.entries, turns)

    def _leave_out(self, positions: Sequence[int]) -> None:
        gone = set(positions)
        kept = [at not in gone for at in range(len(self.names))]
        self.left_out += [self.names[at] for at in positions]
        self.names = list(compress(self.names, kept))
        self.listed = list(compress(self.listed, kept))
        self.entries = list(compress(self.entries, kept))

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

    def _transcripts(self, vocabulary: Container[str]) -> list[Sequence[str]] | None:
        options = self.options
        if not (options.mlfs or options.label_folder or options.dictionary):
            return None
        store = load_labels(self.config, options.mlfs, options.label_folder)
        return [segment.transcript(store, vocabulary) for segment in self.listed]

    def _run(self, gather: Callable[..., Result]) -> Result:
        options, adapter = self.options, self.adapter
        recipe, models, transcriber = self._recipe(adapter), adapter.model.source, None
        if options.dictionary:
            from htkadapt.commands.transcribing import Transcriber

            transcriber = Transcriber(options, self.config, models)
        transcripts = self._transcripts(transcriber.dictionary if transcriber else models.logical)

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
        if transcriber:
            utterances, left_out = transcriber.convert_all(aligning, utterances)
            self._leave_out(left_out)
        with progress("aligning", len(utterances)) as advance:
            return gather(
                under(None),
                utterances,
                recipe.layout,
                recipe.classes,
                min_frames=recipe.min_frames,
                aligning=aligning,
                backend=self.backend,
                pruning=Pruning.of([options.beam or 0]),
                on_progress=advance,
            )

    def accumulate(self) -> mllr.Segments:
        segments = self._run(mllr.accumulate)
        self._leave_out(segments.left_out)
        return segments

    def observe(self) -> Evidence:
        evidence = self._run(observe)
        self._leave_out(evidence.segments.left_out)
        return evidence


def load_data(options: Namespace, also: Sequence[ScriptEntry] = ()) -> Data:
    if not options.stats:
        return Data(options, also)
    from htkadapt.commands.saved import SavedData

    return SavedData(options, also)
