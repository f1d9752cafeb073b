"""Per-speaker transforms from a stream of batches, holding only unfinished speakers' statistics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import Batch, Posteriors
from gmm.arrays import namespace, starts_of, to_numpy
from htkio import AdaptationTransform
from mllr.collecting import Collector
from mllr.estimation import estimate, to_record, with_variance_scales
from mllr.passes import warn_of_identities
from mllr.recipe import Recipe
from mllr.statistics import Statistics

_NUMBERS_PER_SOLVE = 1 << 20


class Run(NamedTuple):
    """Consecutive utterances of one speaker."""

    speaker: str
    utterances: int
    statistics: Statistics
    """[class]"""


class SpeakerTransform(NamedTuple):
    speaker: str
    record: AdaptationTransform
    occupancies: NDArray[np.float64]
    """[node] of the classes, in frames"""
    nodes: NDArray[np.intp]
    """[class]: the node whose data gave its transform, or IDENTITY"""


def collect_runs(
    collector: Collector, batch: Batch, posteriors: Posteriors, speakers: Sequence[str]
) -> list[Run]:
    """`speakers` names the speaker of each utterance in the batch."""
    runs = [(speaker, len(list(run))) for speaker, run in groupby(speakers)]
    statistics = collector.collect(batch, posteriors, starts_of([size for _, size in runs]))
    return [Run(speaker, size, statistics[at]) for at, (speaker, size) in enumerate(runs)]


def _finished(runs: Iterable[Run], utterances: Mapping[str, int]) -> Iterator[list[Run]]:
    unfinished: dict[str, Run] = {}
    ready: list[Run] = []
    for run in runs:
        if (earlier := unfinished.pop(run.speaker, None)) is not None:
            run = Run(
                run.speaker,
                earlier.utterances + run.utterances,
                earlier.statistics + run.statistics,
            )
        if run.utterances < utterances[run.speaker]:
            unfinished[run.speaker] = run
            continue
        ready.append(run)
        if len(ready) * len(run.statistics) * run.statistics.layout.size > _NUMBERS_PER_SOLVE:
            yield ready
            ready = []
    if ready:
        yield ready


def estimate_speakers(
    runs: Iterable[Run], utterances: Mapping[str, int], recipe: Recipe
) -> Iterator[SpeakerTransform]:
    """Pool each speaker's runs, wherever they come, until all their `utterances` are in."""
    names, nodes = [], []
    for ready in _finished(runs, utterances):
        values = [run.statistics.values for run in ready]
        statistics = Statistics(namespace(values[0]).stack(values), recipe.layout)
        result = estimate(statistics, recipe.classes, recipe.sweeps, recipe.min_frames)
        occupancies = to_numpy(statistics.occupancy) @ recipe.classes.membership.T
        for at, run in enumerate(ready):
            record = to_record(result, at, recipe.layout, recipe.classes)
            if recipe.scale_variances:
                record = with_variance_scales(record, result, at, run.statistics, recipe.classes)
            yield SpeakerTransform(run.speaker, record, occupancies[at], result.nodes[at])
        names += [run.speaker for run in ready]
        nodes.append(result.nodes)
    warn_of_identities(names, np.concatenate(nodes))
