"""What tells speakers apart, beyond an alignment: embeddings of audio, and samples of people."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gmm.utterances import load_parameters
from htkio import Corpus, HTKError, ScriptEntry, Segment
from tracking.data import Data
from tracking.diarization.speech import speech_in
from tracking.evidence.records import Evidence
from tracking.neural.voiceprints import voiceprints
from tracking.speakers.known import Known
from tracking.speakers.traits import Traits

Features = NDArray[np.float32]


def _voiceprints(corpus: Corpus, stretches: Iterable[Features]) -> dict[str, Features]:
    return {} if corpus.loader.transform else voiceprints(stretches, corpus.kind, corpus.period)


def with_voiceprints(data: Data, evidence: Evidence) -> Evidence:
    """The evidence of the data's segments, with the speaker embeddings that features can give."""
    if data.stats:
        return evidence
    corpus = replace(data.corpus, segments=evidence.segments)
    return evidence.with_arrays(**_voiceprints(corpus, corpus.features()))


def with_embeddings(data: Data, evidence: Evidence) -> Evidence:
    """The evidence of the data's segments, with speaker embeddings of their features and any audio."""
    if data.stats:
        if data.embedding:
            raise HTKError(5020, "--embedding needs audio, which saved statistics lack")
        return evidence
    by_ear = data.networks.embed(data.corpus.loader.reader, evidence.segments)
    return with_voiceprints(data, evidence).with_arrays(**by_ear)


def _speech(data: Data, entry: ScriptEntry) -> tuple[Features, Features]:
    """A sample's speech: as the models take it, and as it is loaded."""
    load = partial(data.corpus.loader.load, entry)
    features, _, _ = load_parameters(data.adapter.model, load, entry.path)
    plain, kind, _ = load()
    if not (spans := speech_in(plain, kind, data.period)):
        raise HTKError(2021, f"there is no speech in the sample {entry.path}")
    frames = np.concatenate([np.arange(*span) for span in spans])
    return features[frames], plain[frames]


def known_people(data: Data) -> Known | None:
    """The data's `known` people, as `track` takes them; None if there are none."""
    if not data.samples:
        return None
    if data.stats:
        raise HTKError(5020, "--known needs the segments' files, not saved statistics")
    names = [name for name, paths in data.samples.items() for _ in paths]
    entries = [ScriptEntry(path, path) for paths in data.samples.values() for path in paths]
    corpus, reader = data.corpus, data.corpus.loader.reader
    speech, plain = zip(*(_speech(data, entry) for entry in entries), strict=True)
    embeddings = _voiceprints(corpus, plain)
    if all(reader.extent(own.path).is_audio for own in (corpus.segments[0].entry, *entries)):
        embeddings |= data.networks.embed(reader, list(map(Segment.of_entry, entries)))
    traits = Traits.of_frames(speech, (speech[0].shape[1],), corpus.period)
    return Known(names, traits.with_embeddings(embeddings))
