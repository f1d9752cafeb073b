"""Who speaks when: by ear where there are audio and networks, and otherwise by features."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gmm import AcousticModel, Backend, Utterance
from gmm.mixtures import COMPONENTS, SPEECH
from htkio import HTKError, HTKWarning, Kind, Segment
from htkio.errors import some_of, warn
from htkio.reprs import brief
from tracking.clustering.limits import Limits
from tracking.clustering.trees import Tree
from tracking.diarization.by_ear import LocalVoices
from tracking.diarization.by_features import find_turns, speech_regions
from tracking.diarization.recordings import Recording, Recordings, Span, Stretches
from tracking.evidence.merit import Labels, number_clusters
from tracking.evidence.observing import observe
from tracking.evidence.records import Evidence
from tracking.neural.networks import Networks
from tracking.speakers.cues import Voices
from tracking.speakers.joining import SAME_SPEAKER, Link, join_voices
from tracking.speakers.known import Known, name_speakers
from tracking.speakers.traits import Traits
from tracking.tracker import Tracking, tracking_of


@brief
class Diarization(NamedTuple):
    """Who speaks when, and what that rests on. If nobody speaks, there is nothing for it to."""

    segments: list[Segment]
    """With their recordings, times in seconds, and speakers. They overlap where speakers do."""
    evidence: Evidence | None
    tracking: Tracking | None
    model: AcousticModel | None
    recordings: list[str]
    """Their names, with any in which nobody speaks."""


class _Turns(NamedTuple):
    spans: list[Span]
    labels: Labels
    names: Mapping[int, str]
    tree: Tree | None
    model: AcousticModel


class _Job(NamedTuple):
    recordings: Recordings
    known: Mapping[str, Sequence[Recording]]
    limits: Limits
    model: AcousticModel | None
    components: int
    same_speaker: float
    networks: Networks
    on_progress: Callable[[int], None]

    def observe(self, stretches: Stretches, model: AcousticModel) -> Evidence:
        utterances = [Utterance(str(at), own, [SPEECH]) for at, own in enumerate(stretches)]
        backend, period = self.recordings.backend, self.recordings.period
        return observe(
            model, utterances, period=period, backend=backend, on_progress=self.on_progress
        )

    def describe(self, stretches: Stretches) -> Traits:
        if self.model:
            return Traits.of(self.observe(stretches, self.model))
        return self.recordings.traits(stretches)

    def join(self, traits: Traits, links: Sequence[Link]) -> tuple[Labels, Tree]:
        self.on_progress(1)
        voices = Voices.of(traits)
        return join_voices(voices, self.limits.within(len(voices)), self.same_speaker, links)

    def _samples(self, by_ear: bool) -> Known | None:
        """They are heard as the recordings were, so that the two can be compared."""
        if not self.known:
            return None
        owners = [name for name, own in self.known.items() for _ in own]
        samples = self.recordings.others([one for own in self.known.values() for one in own])
        voices = LocalVoices.hear(samples, self.networks) if by_ear else None
        regions = [] if voices else speech_regions(samples)
        sources = voices.sources() if voices else [region.recording for region in regions]
        names = [owners[at] for at in sources]
        if silent := [name for name in self.known if name not in names]:
            raise HTKError(2021, f"there is no speech in the samples of {some_of(silent)}")
        if voices:
            traits = samples.traits(list(voices.stretches()))
            return Known(names, traits.with_embeddings(voices.embeddings()))
        return Known(names, samples.traits(samples.stretches(regions)))

    def by_ear(self, voices: LocalVoices) -> _Turns | None:
        if not voices.sources():
            return None
        traits = self.describe(list(voices.stretches())).with_embeddings(voices.embeddings())
        labels, _ = self.join(traits, voices.links())
        labels, names = name_speakers(traits, labels, self._samples(True), self.limits)
        spans, speakers = voices.turns(labels)
        if not spans:
            return None
        labels = number_clusters(speakers)
        pairs = zip(labels.tolist(), speakers, strict=True)
        names = {label: names[speaker] for label, speaker in pairs if speaker in names}
        model = self.model or self.recordings.train_mixture(spans, self.components)
        return _Turns(spans, labels, names, None, model)

    def by_features(self) -> _Turns | None:
        recordings = self.recordings
        if not (regions := speech_regions(recordings)):
            return None
        known, mixture = self._samples(False), recordings.train_mixture(regions, self.components)
        spans = find_turns(recordings, regions, mixture, self.join, self.limits.fewest)
        traits = self.describe(recordings.stretches(spans))
        labels, tree = self.join(traits, recordings.neighbours(spans))
        return _Turns(
            spans, *name_speakers(traits, labels, known, self.limits), tree, self.model or mixture
        )


def diarize(
    recordings: Sequence[Recording],
    kind: Kind,
    period: float = 0.01,
    limits: Limits = Limits(),
    *,
    model: AcousticModel | None = None,
    components: int = COMPONENTS,
    same_speaker: float = SAME_SPEAKER,
    networks: Networks | None = None,
    known: Mapping[str, Sequence[Recording]] | None = None,
    backend: Backend | None = None,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Diarization:
    """Find who speaks when in recordings of one kind of features, `period` seconds apart.

    `networks` are used if every recording has its audio. `model` is a mixture from `gmm.mixtures`;
    by default one of `components` is trained on the speech. A higher `same_speaker` gives more
    speakers. Those of whom `known` has samples get their names.
    """
    each = [own._replace(name=own.name or f"recording{at}") for at, own in enumerate(recordings, 1)]
    whole, networks = Recordings(each, kind, period, backend), networks or Networks()
    job = _Job(whole, known or {}, limits, model, components, same_speaker, networks, on_progress)
    voices = LocalVoices.hear(whole, networks, on_progress)
    turns, names = job.by_ear(voices) if voices else job.by_features(), [own.name for own in each]
    heard = {span.recording for span in turns.spans} if turns else set()
    if silent := [name for at, name in enumerate(names) if at not in heard]:
        warn(f"there is no speech in {some_of(silent)}")
    if turns is None:
        return Diarization([], None, None, None, names)
    if (count := turns.labels.max() + 1) < limits.fewest:
        warn(f"there is speech enough for only {count} of the {limits.fewest} speakers")
    with warnings.catch_warnings(action="ignore", category=HTKWarning):  # of unused transforms
        evidence = job.observe(whole.stretches(turns.spans), turns.model)
        result = tracking_of(evidence, turns.labels, tree=turns.tree, names=turns.names)
    segments = [
        each[at].segment(start, end, speaker, period)
        for (at, start, end), speaker in zip(turns.spans, result.speakers, strict=True)
    ]
    evidence = replace(evidence, main=replace(evidence.main, segments=segments))
    return Diarization(segments, evidence, result, turns.model, names)
