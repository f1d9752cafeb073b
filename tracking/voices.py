"""What tells speakers apart, beyond an alignment: embeddings of audio, and samples of people."""

from dataclasses import replace
from functools import partial

import numpy as np

from gmm import Utterance
from gmm.mixtures import SPEECH, as_mixture
from gmm.utterances import load_parameters
from htkio import Corpus, HTKError, ScriptEntry, Segment
from tracking.data import Data
from tracking.diarization.speech import speech_in
from tracking.evidence.observing import observe
from tracking.evidence.records import Evidence
from tracking.speakers.known import Known
from tracking.speakers.traits import Traits


def with_embeddings(data: Data, evidence: Evidence) -> Evidence:
    """The evidence of the data's segments, with their speaker embeddings if they are audio."""
    if data.stats:
        if data.embedding:
            raise HTKError(5020, "--embedding needs audio, which saved statistics lack")
        return evidence
    return evidence.with_arrays(**data.networks.embed(data.corpus.loader.reader, evidence.segments))


def _speech(data: Data, corpus: Corpus, entry: ScriptEntry) -> Utterance:
    load = partial(corpus.loader.load, entry)
    features, kind, _ = load_parameters(data.adapter.model, load, entry.path)
    if not (spans := speech_in(features, kind, corpus.period)):
        raise HTKError(2021, f"there is no speech in the sample {entry.path}")
    return Utterance(entry.path, np.concatenate([features[a:b] for a, b in spans]), [SPEECH])


def known_people(data: Data) -> Known | None:
    """The data's `known` people, as `track` takes them; None if there are none."""
    if not data.samples:
        return None
    if data.stats:
        raise HTKError(5020, "--known needs the segments' files, not saved statistics")
    names = [name for name, paths in data.samples.items() for _ in paths]
    entries = [ScriptEntry(path, path) for paths in data.samples.values() for path in paths]
    corpus, reader = data.corpus, data.corpus.loader.reader
    speech = [_speech(data, corpus, entry) for entry in entries]
    backend = data.backend_for(lambda: 0)
    evidence = observe(as_mixture(data.adapter.adapt()), speech, backend=backend)
    if all(reader.extent(own.path).is_audio for own in (corpus.segments[0].entry, *entries)):
        whole = list(map(Segment.of_entry, entries))
        evidence = evidence.with_arrays(**data.networks.embed(reader, whole))
    return Known(names, Traits.of(replace(evidence, period=corpus.period)))
