"""What tells speakers apart, beyond an alignment: embeddings of audio, and samples of people."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gmm.utterances import load_parameters
from htkio import HTKError, ScriptEntry, Segment
from tracking.data import Data
from tracking.diarization.speech import speech_in
from tracking.evidence.records import Evidence
from tracking.neural.voiceprints import voiceprints
from tracking.speakers.known import Known
from tracking.speakers.traits import Traits


def with_embeddings(data: Data, evidence: Evidence) -> Evidence:
    """The evidence of the data's segments, with their speaker embeddings if they are audio."""
    if data.stats:
        if data.embedding:
            raise HTKError(5020, "--embedding needs audio, which saved statistics lack")
        return evidence
    return evidence.with_arrays(**data.networks.embed(data.corpus.loader.reader, evidence.segments))


def _speech(data: Data, entry: ScriptEntry) -> NDArray[np.float32]:
    model = data.adapter.model
    features, _, _ = load_parameters(model, partial(data.corpus.loader.load, entry), entry.path)
    if not (spans := speech_in(features, model.source.plain_kind, data.period)):
        raise HTKError(2021, f"there is no speech in the sample {entry.path}")
    return np.concatenate([features[start:end] for start, end in spans])


def known_people(data: Data) -> Known | None:
    """The data's `known` people, as `track` takes them; None if there are none."""
    if not data.samples:
        return None
    if data.stats:
        raise HTKError(5020, "--known needs the segments' files, not saved statistics")
    names = [name for name, paths in data.samples.items() for _ in paths]
    entries = [ScriptEntry(path, path) for paths in data.samples.values() for path in paths]
    corpus, reader = data.corpus, data.corpus.loader.reader
    speech = [_speech(data, entry) for entry in entries]
    embeddings = voiceprints(speech, data.adapter.model.source.plain_kind, corpus.period)
    if all(reader.extent(own.path).is_audio for own in (corpus.segments[0].entry, *entries)):
        embeddings |= data.networks.embed(reader, list(map(Segment.of_entry, entries)))
    traits = Traits.of_frames(speech, (speech[0].shape[1],), corpus.period)
    return Known(names, traits.with_embeddings(embeddings))
