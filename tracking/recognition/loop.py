"""Recognise, cluster, adapt, and recognise again until that stops paying."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

from gmm.coding import CompiledCoder
from gmm.decoding import SearchOptions
from htkio import BaseClasses, Corpus, FeatureLoader, HTKError, HTKWarning, Label, Segment
from htkio.errors import some_of, warn
from htkio.features.loader import with_usual_coding
from htkio.files import StrPath, stem
from htkio.reprs import brief
from tracking.clustering.limits import Limits
from tracking.data import Data, Progress
from tracking.diarization import diarize_data
from tracking.diarization.utterances import as_utterances
from tracking.evidence.records import Evidence
from tracking.recognition.adapting import ByCluster
from tracking.recognition.recogniser import Recogniser, Transcripts
from tracking.scoring.references import Reference
from tracking.scoring.words import WordErrors, word_errors
from tracking.speakers.joining import SAME_SPEAKER
from tracking.speakers.known import Known
from tracking.tracker import Tracking, track
from tracking.voices import known_people, with_embeddings

Stage = Callable[[str, int | None], AbstractContextManager[Progress]]
"""Is given a stage's name and size, and yields a function to call with each amount done."""

_WORD_SHARE = 0.9


class LoopOptions(NamedTuple):
    """How `recognise` searches, clusters and stops."""

    passes: int = 5
    """The most; 1 is the unadapted pass alone."""
    least_change: float = 3.0
    """It stops once a pass changes under this percentage of the words."""
    language_scale: float = 12.0
    """In the first pass. Adapted models deserve more trust, so later passes take a tenth off."""
    penalty: float = -20.0
    beam: float = 400.0
    """Wide, so that the cap does the pruning: what a beam keeps depends on the models."""
    most_active: int = 800
    """About the most HMMs in use at once; 0 is no limit."""
    limits: Limits = Limits()
    """On the clusters that share a transform"""
    speakers: int | None = None
    """How many there are, if that is known."""
    same_speaker: float = SAME_SPEAKER

    def search(self, is_adapted: bool = False) -> SearchOptions:
        return SearchOptions(
            self.language_scale * (0.9 if is_adapted else 1),
            self.penalty,
            beam=self.beam,
            most_active=self.most_active,
            word_share=_WORD_SHARE,
            force=True,
        )


@brief
class Listening(NamedTuple):
    """One pass of recognition."""

    words: list[list[Label]]
    """[segment]: with times from the segment's start, and their confidences as scores"""
    clusters: int
    """How many had their own transforms; 0 in the first pass."""
    change: float | None
    """The percentage of the last pass's words that changed"""
    errors: WordErrors | None
    """If there is a reference."""


@brief
class Adaptation(NamedTuple):
    """The clusters, and the transforms under which the last pass was made."""

    evidence: Evidence
    tracking: Tracking
    """Its transforms are the first stage, CMLLR."""
    cascades: ByCluster
    """With the means' and variances' transforms on top"""
    base_classes: BaseClasses


@brief
class Recognition(NamedTuple):
    """What `recognise` found."""

    segments: list[Segment]
    """With their last words, and their speakers where those were found."""
    passes: list[Listening]
    adaptation: Adaptation | None

    @property
    def words(self) -> list[list[Label]]:
        """The last pass's."""
        return self.passes[-1].words


def _quietly(name: str, size: int | None) -> AbstractContextManager[Progress]:
    return nullcontext(lambda amount: None)


def _speaker_limits(options: LoopOptions) -> Limits:
    return Limits.exactly(options.speakers) if options.speakers else Limits()


def _diarized(data: Data, options: LoopOptions, stage: Stage) -> Corpus:
    if not data.recordings:
        raise HTKError(5020, "give whole recordings, or a list of segments with -S")
    with stage("finding speech, step", None) as advance:
        unmodelled = replace(data, mmfs=(), dictionary=None)  # they would cost more than they add
        found = diarize_data(unmodelled, _speaker_limits(options), options.same_speaker, advance)
    if not found.segments:
        raise HTKError(2021, "there is no speech to recognise")
    config = with_usual_coding(data.config, data.recordings)
    loader = FeatureLoader(config, coder=CompiledCoder)
    return Corpus(as_utterances(found.segments, loader), loader)


def _can_adapt(recogniser: Recogniser, heard: Transcripts) -> bool:
    if not recogniser.model.is_diagonal:
        warn("models with full covariances cannot be adapted, so there is only one pass")
    return recogniser.model.is_diagonal and bool(recogniser.labelled(heard))


def _clusters(evidence: Evidence, tracking: Tracking) -> dict[str, str]:
    return dict(zip(evidence.main.names, tracking.clusters, strict=True))


def _find_speakers(
    data: Data, evidence: Evidence, options: LoopOptions, known: Known | None
) -> dict[str, str]:
    limits, evidence = (
        _speaker_limits(options).within(len(evidence)),
        with_embeddings(data, evidence),
    )
    with warnings.catch_warnings(action="ignore", category=HTKWarning):  # of unused transforms
        found = track(evidence, limits, "speakers", same_speaker=options.same_speaker, known=known)
    return dict(zip(evidence.main.names, found.speakers, strict=True))


def _change(before: Transcripts, after: Transcripts) -> float:
    return word_errors(*([own.text for own in heard.values()] for heard in (before, after))).rate


def _with_results(
    segments: list[Segment], speakers: Mapping[str, str], heard: Transcripts, known: Iterable[str]
) -> list[Segment]:
    """Strangers are numbered as they first speak."""
    names = {name: name for name in known}
    order = dict.fromkeys(speakers[own.name] for own in segments if own.name in speakers)
    strangers = [speaker for speaker in order if speaker not in names]
    names |= {speaker: f"speaker{number}" for number, speaker in enumerate(strangers, 1)}
    return [
        own._replace(speaker=names.get(speakers.get(own.name, ""), ""), words=heard[own.name].text)
        for own in segments
    ]


def recognise(
    data: Data,
    language_model: StrPath,
    options: LoopOptions = LoopOptions(),
    reference: StrPath | None = None,
    *,
    on_pass: Callable[[int, Listening], None] = lambda number, found: None,
    stage: Stage = _quietly,
) -> Recognition:
    """The words and speakers of the data's segments or, with no list, of its whole `recordings`.

    The data needs models and a dictionary, and `language_model` is an ARPA file. A `reference`, as
    for `Reference`, only gives each pass its word errors.
    """
    if options.passes < 1:
        raise HTKError(5020, f"there must be at least one pass, not {options.passes}")
    recogniser = Recogniser(
        data, language_model, None if data.scripts else lambda: _diarized(data, options, stage)
    )
    segments, passes = recogniser.corpus.segments, list[Listening]()
    for limits in options.limits, _speaker_limits(options):
        limits.counts(len(segments))
    whole = [] if data.scripts else list(map(stem, data.recordings))
    truth = reference and Reference(reference, segments, recogniser.lexicon.dictionary, whole)
    known = None if whole else known_people(data)

    def note(heard: Transcripts, clusters: int = 0, change: float | None = None) -> None:
        words = recogniser.words(heard)
        passes.append(Listening(words, clusters, change, truth.errors(words) if truth else None))
        on_pass(len(passes), passes[-1])

    with stage("pass 1", len(segments)) as advance:
        heard = recogniser.listen(options.search(), on_progress=advance)
    note(heard)
    speakers, adaptation = {own.name: own.speaker for own in segments if whole}, None
    if options.passes == 1 and known and recogniser.labelled(heard):
        speakers = _find_speakers(data, recogniser.observe(heard), options, known)

    if options.passes > 1 and _can_adapt(recogniser, heard):
        with stage("clustering, step", None) as advance:
            evidence = recogniser.observe(heard, advance)
            tracking = track(evidence, options.limits.within(len(evidence)), on_progress=advance)
            speakers = speakers or _find_speakers(data, evidence, options, known)
        clusters = _clusters(evidence, tracking)
        cascades: ByCluster = tracking.transforms
        while len(passes) < options.passes:
            with stage(f"pass {len(passes) + 1}", len(clusters)) as advance:
                speech = recogniser.labelled(heard, clusters)
                of_features = recogniser.cascade.of_features(speech, cascades)
                cascades = recogniser.cascade.of_models(speech, of_features)
                again = recogniser.listen(options.search(True), clusters, cascades, advance)
            # Words that an earlier pass found are kept, so that no cluster is left with none.
            before, heard = heard, heard | {n: own for n, own in again.items() if own.is_speech}
            note(heard, len(cascades), change := _change(before, heard))
            if change < options.least_change:
                break
        tracking = replace(tracking, transforms=dict(sorted(of_features.items())))
        adaptation = Adaptation(evidence, tracking, cascades, recogniser.cascade.base_classes)

    if silent := [name for name, own in heard.items() if not own.words]:
        warn(f"no word was recognised in {some_of(silent)}")
    return Recognition(_with_results(segments, speakers, heard, data.samples), passes, adaptation)
