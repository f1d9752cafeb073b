"""Finding, in one quick pass, all that would stop a long run or be skipped by it."""

from collections import Counter
from dataclasses import replace
from functools import partial

from gmm import AcousticModel
from gmm.runtime.parallel import ordered_map, thread_count
from gmm.utterances import Batch, load_parameters
from htkio import Corpus, HTKError, Parameters
from htkio.features.parameters import Expected
from tracking.data import Data, Progress


def _check_segment(
    data: Data, corpus: Corpus, model: AcousticModel | None
) -> tuple[Parameters | None, list[str]]:
    """For a corpus of one segment: its features if they load, and its faults."""
    [segment], faults, utterances, loaded = corpus.segments, [], [], None
    try:
        if data.has_transcripts and model:
            utterances = data.utterances(corpus)
        elif data.has_transcripts:
            corpus.transcript(segment)
    except HTKError as problem:
        faults.append(str(problem))
    try:
        load, name = partial(corpus.loader.load, segment.entry), segment.entry.logical
        loaded = load_parameters(model, load, name) if model else load()
        if model and utterances:
            batch = Batch.load(model, [utterances[0]._replace(features=loaded.values)])
            if cause := batch.causes.get(0) or batch.graphs.obstacle(0, len(loaded.values)):
                faults.append(f"{name}: {cause}")
    except HTKError as problem:
        faults.append(str(problem))
    return loaded, faults


def check_data(data: Data, on_progress: Progress = lambda segments: None) -> tuple[str, list[str]]:
    """A summary, and the faults. One that makes all else pointless, such as in the models, is raised."""
    model, parts, faults = data.adapter.adapt() if data.mmfs else None, [], []
    if data.scripts:
        corpus = data.read_corpus(placed=False)
        uses = Counter(segment.entry.logical for segment in corpus.segments)
        faults = [f"{name} is listed {count} times" for name, count in uses.items() if count > 1]
        singles = (replace(corpus, segments=[segment]) for segment in corpus.segments)
        results = ordered_map(lambda one: _check_segment(data, one, model), singles, thread_count())
        frames, expected = 0, None
        for segment, (loaded, found) in zip(corpus.segments, results, strict=True):
            faults += found
            on_progress(1)
            if loaded is not None:
                frames += len(loaded.values)
                expected = expected or Expected.like(loaded, segment.entry.path)
                try:
                    expected.check(loaded, segment.entry.path)
                except HTKError as problem:
                    faults.append(str(problem))
        parts = [f"{len(corpus)} segments", f"{frames} frames"]
    parts += [f"{len(model.source.logical)} logical models"] if model else []
    return f"Checked {', '.join(parts)}: {'they disagree' if faults else 'all is well'}", faults
