"""What a job is given, as file names and settings, and the evidence that comes of it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend, utterances_of
from gmm.coding import CompiledCoder
from gmm.mixtures import COMPONENTS, SPEECH, as_mixture, sample_frames, train_mixture
from gmm.utterances import unlabelled
from htkio import Config, Corpus, Dictionary, HTKError, ModelSet, Segment, read_corpus
from htkio.corpus.segments import with_distinct_names
from htkio.corpus.tables import read_clustering
from htkio.errors import some_of
from htkio.files import as_paths
from htkio.models.mmf import format_models
from htkio.outputs import check_outputs, matching, save_files
from htkio.reprs import brief
from htkio.variables import load_config
from mllr import Adapter, SegmentStatistics, TransformOptions, Transforms, accumulate
from mllr.aligning import USUAL_MASK, SpeakerModels
from tracking.evidence.archive import load_evidence
from tracking.evidence.merit import Merit
from tracking.evidence.observing import observe
from tracking.evidence.records import Evidence
from tracking.neural.networks import Networks
from tracking.speakers.known import find_samples

Result = TypeVar("Result")
Progress = Callable[[int], None]
_PATH_LISTS = "scripts", "configs", "mmfs", "mlfs", "stats", "recordings", "search", "known"


@brief
@dataclass(frozen=True, eq=False)
class Data:
    """The commands' DATA. Each list of files may be one path. Files are read when first needed."""

    scripts: Any = ()
    """Script files, Kaldi data directories or RTTM files"""
    configs: Any = ()
    mmfs: Any = ()
    """With none, a mixture of `components` Gaussians is trained, and saved as `save_model`."""
    mlfs: Any = ()
    """With no transcripts, all the models' Gaussians serve as one mixture."""
    hmm_list: str | None = None
    label_folder: str | None = None
    dictionary: str | None = None
    """If given, the transcripts are words, with `boundary` at each end as `from_words` says."""
    boundary: str | None = None
    recordings: Any = ()
    """Whole recordings: for `diarize_data`, or that an RTTM list names"""
    stats: Any = ()
    """Saved evidence, in place of the rest. `scripts` then choose among its segments."""
    components: int = COMPONENTS
    save_model: str | None = None
    transforms: TransformOptions = TransformOptions()
    search: Any = ()
    """Folders of classes, trees and transforms"""
    input_extension: str | None = None
    """Of the transforms to align under, whose speakers `mask` finds"""
    mask: str = USUAL_MASK
    beam: float = 0.0
    folder: str = ""
    """Where the lists' relative paths start"""
    backend: str | None = None
    device: str | None = None
    scheduler: str | None = None
    known: Any = ()
    """Samples of people to be named: each is NAME=FILE, or a folder of files named after them."""
    embedding: str | None = None
    models: str | None = None
    """These two choose the networks for audio, as in `Networks`."""

    def __post_init__(self) -> None:
        for name in _PATH_LISTS:
            object.__setattr__(self, name, as_paths(getattr(self, name)))
        if self.save_model and not self.trains_mixture:
            raise HTKError(
                5020,
                "with -H or --stats no mixture is trained, so --save-model has nothing to save",
            )

    @property
    def trains_mixture(self) -> bool:
        return not (self.mmfs or self.stats)

    @property
    def has_transcripts(self) -> bool:
        return bool(self.mlfs or self.label_folder or self.dictionary)

    @property
    def input_transforms(self) -> Transforms | None:
        return Transforms(None, self.input_extension, self.mask) if self.input_extension else None

    @property
    def title(self) -> str:
        """For a report."""
        files = self.scripts or self.stats or self.recordings
        return some_of([os.path.basename(os.path.normpath(path)) for path in files], 3)

    @property
    def files(self) -> list[str]:
        """Those that it may read, apart from features and labels."""
        found = [path for name in _PATH_LISTS for path in getattr(self, name)]
        for folder in filter(os.path.isdir, [*self.search, "."] if self.input_extension else ()):
            found += matching(folder, rf".*\.{re.escape(self.input_extension or '')}")
        found += [path for own in self.samples.values() for path in own]
        return [*found, *filter(None, [self.hmm_list, self.dictionary])]

    def check_outputs(self, *paths: str | None, inputs: Sequence[str] = ()) -> None:
        """Fail now if these files, or `save_model`, could not be written, or would replace anything."""
        check_outputs([*paths, self.save_model], [*self.files, *inputs])

    @cached_property
    def samples(self) -> dict[str, list[str]]:
        """Each known person's files."""
        return find_samples(self.known)

    @cached_property
    def networks(self) -> Networks:
        return Networks(self.embedding, self.models, self.device)

    @cached_property
    def config(self) -> Config:
        return load_config(self.configs)

    def read_corpus(self, placed: bool = True) -> Corpus:
        if not self.scripts:
            raise HTKError(5020, "give the list of segments with -S")
        return read_corpus(
            self.scripts,
            self.config,
            self.mlfs,
            label_folder=self.label_folder,
            recordings=self.recordings,
            folder=self.folder,
            coder=CompiledCoder,
            placed=placed,
        )

    @cached_property
    def corpus(self) -> Corpus:
        return self.read_corpus()

    @property
    def segments(self) -> list[Segment]:
        """With any that will be left out."""
        return self._saved.segments if self.stats else self.corpus.segments

    @property
    def period(self) -> float:
        """Seconds between frames."""
        return self._saved.period if self.stats else self.corpus.period

    def backend_for(self, frames: Callable[[], float]) -> Backend:
        return get_backend(self.backend, self.device, self.scheduler, frames)

    @cached_property
    def _backend(self) -> Backend:
        return self.backend_for(self.corpus.estimate_frames)

    def keep_mixture(self, mixture: ModelSet) -> None:
        if self.save_model:
            save_files({self.save_model: format_models(mixture)})

    @cached_property
    def adapter(self) -> Adapter:
        """Of the models, or of a mixture trained for want of them."""
        if self.mmfs:
            return Adapter.load(self.mmfs, self.hmm_list, self.config, self.search)
        if self.has_transcripts:
            raise HTKError(5020, "transcripts need their models: give them with -H")
        frames = sample_frames(self.corpus.features(len(self.corpus) // 2000 + 1))
        mixture = train_mixture(frames, self.components, self.corpus.kind, self._backend)
        self.keep_mixture(mixture)
        return Adapter(AcousticModel.of(mixture))

    @cached_property
    def _aligner(self) -> Any:
        from gmm.viterbi import Expansion, Lexicon, WordAligner

        expansion = Expansion.from_config(self.config, allowxwrdexp=True)
        lexicon = Lexicon(
            Dictionary(self.dictionary or ""), self.adapter.model.source.logical, expansion
        )
        pruning = Pruning.of([self.beam])
        return WordAligner(lexicon, pruning.beam, limit=pruning.limit)

    def utterances(self, corpus: Corpus | None = None) -> list[Utterance]:
        """The segments with their transcripts, ready for any pass."""
        corpus = corpus or self.corpus
        if self.dictionary:
            from gmm.viterbi import from_words

            spoken = utterances_of(corpus, self._aligner.lexicon.dictionary)
            return list(from_words(self._aligner, spoken, self.boundary))
        if self.has_transcripts:
            return list(utterances_of(corpus, self.adapter.model.source.logical))
        return list(unlabelled(corpus, [SPEECH]))

    def _align(self, gather: Callable[..., Result], on_progress: Progress) -> Result:
        settings = self.transforms.resolve(self.adapter, self.config, ("CMLLR", "MLLRMEAN"))
        models = SpeakerModels(self.adapter)
        adapted = models.aligning(self.input_transforms)
        shaped = lru_cache(maxsize=2)((lambda model: model) if self.has_transcripts else as_mixture)
        return gather(
            shaped(models.under(None, None)),
            self.utterances(),
            settings.layout,
            settings.classes,
            min_frames=settings.min_frames,
            aligning=lambda utterance: shaped(adapted(utterance)),
            backend=self._backend,
            pruning=Pruning.of([self.beam]),
            on_progress=on_progress,
        )

    @cached_property
    def _saved(self) -> Evidence:
        _, blocks, classes, tree, threshold, _ = self.transforms
        fixed = {
            "--blocks": blocks,
            "--classes": classes,
            "--regtree": tree,
            "-a": self.input_extension,
        }
        if given := [flag for flag, value in fixed.items() if value]:
            raise HTKError(
                5020, f"give {given[0]} to accumulate: it cannot change saved statistics"
            )
        evidence = load_evidence(self.stats)
        if self.scripts:
            names = [own.name for own in with_distinct_names(self.read_corpus(False).segments)]
            rows = {name: at for at, name in enumerate(evidence.main.names)}
            if missing := [name for name in names if name not in rows]:
                raise HTKError(5051, f"the saved statistics lack {some_of(missing)}")
            evidence = evidence.take(np.array([rows[name] for name in names]))
        model = self.adapter.adapt() if self.mmfs else None
        if model and evidence.model not in (model.digest, as_mixture(model).digest):
            raise HTKError(7150, f"{self.stats[0]} is from other models than those given with -H")
        if threshold is not None:
            evidence = replace(evidence, main=replace(evidence.main, min_frames=threshold))
        return evidence.on(get_backend(self.backend, self.device))

    def accumulate(self, on_progress: Progress = lambda segments: None) -> SegmentStatistics:
        """Only what the figure of merit needs, which is quicker than `observe`."""
        if not self.stats:
            return self._align(accumulate, on_progress)
        main, kind = self._saved.main, self.transforms.kind
        if kind in (None, main.statistics.layout.kind):
            return main
        return replace(self._saved.by_kind[kind], segments=main.segments)

    def observe(self, on_progress: Progress = lambda segments: None) -> Evidence:
        """Align the segments, or load what was saved."""
        if not self.stats:
            mixture = self.adapter.model.source if self.trains_mixture else None
            return replace(
                self._align(partial(observe, period=self.period), on_progress), mixture=mixture
            )
        if self.accumulate() is not self._saved.main:
            raise HTKError(5020, "give that --transform to accumulate as well")
        return self._saved

    def score(
        self, tables: Sequence[str], on_progress: Progress = lambda segments: None
    ) -> tuple[Merit, list[list[str]]]:
        """The segments' `Merit`, and the cluster that each table gives each of them."""
        merit = Merit(self.accumulate(on_progress))
        names = merit.segments.names
        left_out = sorted({segment.name for segment in self.segments} - set(names))
        return merit, [read_clustering(path, names, left_out) for path in tables]
