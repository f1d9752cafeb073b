"""Finding, in one quick pass, all that would stop a long run or be skipped by it."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gmm import AcousticModel
from gmm.runtime.forking import forked_map
from gmm.runtime.parallel import thread_count
from gmm.utterances import Batch, load_parameters
from htkio import Corpus, HTKError, Kind, Parameters, Segment
from htkio.features.parameters import Expected
from tracking.data import Data, Progress


class _Outline(NamedTuple):
    """Features without their values, which are not worth sending between processes."""

    shape: tuple[int, ...]
    kind: Kind
    period: float

    def blank(self) -> Parameters:
        return Parameters(np.empty(self.shape, np.float32), self.kind, self.period)


def _check_segment(
    data: Data, corpus: Corpus, model: AcousticModel | None, segment: Segment
) -> tuple[_Outline | None, list[str]]:
    """Its features if they load, and its faults."""
    faults, utterances, loaded = [], [], None
    try:
        if data.has_transcripts and model:
            utterances = data.utterances(replace(corpus, segments=[segment]))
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
    return loaded and _Outline(loaded.values.shape, loaded.kind, loaded.period), faults


def check_data(data: Data, on_progress: Progress = lambda segments: None) -> tuple[str, list[str]]:
    """A summary, and the faults. One that makes all else pointless, such as in the models, is raised."""
    model, parts, faults = data.adapter.adapt() if data.mmfs else None, [], []
    if data.scripts:
        corpus = data.read_corpus(placed=False)
        uses = Counter(segment.entry.logical for segment in corpus.segments)
        faults = [f"{name} is listed {count} times" for name, count in uses.items() if count > 1]
        check = partial(_check_segment, data, corpus, model)
        results = forked_map(check, corpus.segments, thread_count())
        frames, expected = 0, None
        for segment, (outline, found) in zip(corpus.segments, results, strict=True):
            faults += found
            on_progress(1)
            if outline is not None:
                loaded = outline.blank()
                frames += len(loaded.values)
                expected = expected or Expected.like(loaded, segment.entry.path)
                try:
                    expected.check(loaded, segment.entry.path)
                except HTKError as problem:
                    faults.append(str(problem))
        parts = [f"{len(corpus)} segments", f"{frames} frames"]
    parts += [f"{len(model.source.logical)} logical models"] if model else []
    return f"Checked {', '.join(parts)}: {'they disagree' if faults else 'all is well'}", faults
