"""All that tracking needs to know of some segments, gathered in one alignment."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend
from gmm.passes import Aligning
from gmm.utterances import Batch
from htkio import Kind
from htkio.corpus.segments import USUAL_PERIOD
from htkio.features.blanks import without_blanks
from htkio.features.moments import Moments
from mllr import Classes, Layout, Statistics, default_layout
from mllr.collecting import Collector
from mllr.passes import gather
from mllr.priors import identity_prior
from tracking.evidence.records import Evidence
from tracking.neural.embeddings import Floats
from tracking.neural.voiceprints import voiceprints

_MOST_COARSE_GAUSSIANS = 1024
_GAUSSIANS_PER_COEFFICIENT = 4


def _loudness_classes(model: AcousticModel, single: Classes) -> Classes:
    """Class 0 is the louder half of the Gaussians, if the features say which those are."""
    kind = model.source.plain_kind
    if not kind.energies or kind.has("N") or len(single) > 1:
        return single
    energy = model.means[:, kind.order_sizes(model.width)[0] - 1]
    if len(energy) < _GAUSSIANS_PER_COEFFICIENT * max(kind.order_sizes(model.width)):
        return single  # half of them would leave the transform singular
    return Classes((energy < np.median(energy)).astype(np.int32), np.zeros(2, np.int32))


def _describe(kind: Kind, period: float, batch: Batch) -> tuple[Moments, dict[str, Floats]]:
    features = list(batch.features())
    return Moments.of(map(without_blanks, features)), voiceprints(features, kind, period)


def observe(
    model: AcousticModel,
    utterances: Iterable[Utterance],
    layout: Layout | None = None,
    classes: Classes | None = None,
    *,
    min_frames: float = 0.0,
    period: float = USUAL_PERIOD,
    aligning: Aligning | None = None,
    backend: Backend | None = None,
    pruning: Pruning = Pruning(),
    on_progress: Callable[[int], None] = lambda segments: None,
) -> Evidence:
    """Align the utterances once, for the evidence that `track` takes.

    `layout`, `classes` and `min_frames` shape the transforms that the figure of merit is for.
    `period` is the seconds between frames."""
    backend, single = backend or get_backend(), Classes.single(model)
    if classes is not None and len(classes) == len(single):
        single = classes
    main = layout or default_layout(model), classes or single
    data, means = (default_layout(model, kind) for kind in ("CMLLR", "MLLRMEAN"))
    by_loudness = means, _loudness_classes(model, single)
    wanted = list(dict.fromkeys([main, (data, single), by_loudness]))
    collectors = [Collector(model, *request) for request in wanted]
    gathered, described = gather(
        aligning or (lambda _: model),
        list(utterances),
        collectors,
        backend,
        pruning,
        on_progress,
        halves=True,
        skip_blanks=True,
        extra=partial(_describe, model.source.plain_kind, period),
    )
    moments, prints = zip(*described, strict=True)
    found = dict(zip(wanted, gathered, strict=True))

    voices = everything = found[by_loudness]
    if len(voices.classes) > len(single):
        both, prior = voices.statistics, identity_prior(Collector(model, means, single))
        both.values[:, 1] += both.values[:, 0]  # in place, as these are the largest arrays of all
        voices = replace(voices, statistics=both[:, :1], prior=voices.prior[:1], classes=single)
        everything = replace(
            voices, statistics=both[:, 1:], prior=Statistics(backend.asarray(prior.values), means)
        )
    return Evidence(
        replace(found[main], min_frames=min_frames),
        {"CMLLR": found[data, single], "MLLRMEAN": everything},
        voices,
        Moments(*(np.delete(table, voices.left_out, 0) for table in Moments.join(moments))),
        data.block_sizes * len(single),
        model.digest,
        len(model.source.states) == 1 and len(model.means) <= _MOST_COARSE_GAUSSIANS,
        period,
        {
            name: np.delete(np.concatenate([own[name] for own in prints]), voices.left_out, 0)
            for name in prints[0]
        },
    )
