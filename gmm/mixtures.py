"""Single mixtures, for speech that has no transcript: made from HMMs, or trained on the speech."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gmm.backends.interface import Backend, Pruning
from gmm.model import AcousticModel, Topology
from gmm.runtime.arrays import starts_of
from gmm.training import Rules, accumulate, update
from gmm.utterances import Utterance
from htkio import HTKError, Kind, ModelSet
from htkio.features.blanks import without_blanks
from htkio.models.building import build_models
from htkio.models.sets import MIN_WEIGHT, Hmm, Macro, Mixtures, State

Floats = NDArray[np.floating]

SPEECH = "speech"
"""The name of a mixture's one HMM, which is the whole transcript of every utterance."""
COMPONENTS = 64

_STAY = 0.99
_FRAMES_PER_COMPONENT, _MOST_FRAMES, _CHUNK = 200, 200_000, 500
_PASSES, _LAST_PASSES = 2, 4
_FLOOR = 0.01  # of the global variance


def as_mixture(model: AcousticModel) -> AcousticModel:
    """All the listed states' Gaussians in one state. They keep their numbers, and so their classes."""
    source = model.source
    listed, streams = source.listed_components(), source.component_streams
    members, weights = [], []
    for stream in range(source.streams):
        own = listed & (streams == stream) & (source.mixtures.weight > MIN_WEIGHT)
        totals = np.bincount(source.mixtures.gaussian[own], source.mixtures.weight[own])
        members.append(np.flatnonzero(totals).astype(np.int32))
        shares = totals[members[-1]] / totals.sum()
        weights.append(np.maximum(shares, 2 * MIN_WEIGHT).astype(np.float32))
    merged = replace(
        source,
        mixtures=Mixtures(
            starts_of(list(map(len, members))), np.concatenate(members), np.concatenate(weights)
        ),
        states=[State()],
        transitions=[np.array([[0, 1, 0], [0, _STAY, 1 - _STAY], [0, 0, 0]], np.float32)],
        hmms=[Hmm((0,), 0)],
        macros={**source.macros, "s": {}, "t": {}, "h": {SPEECH: Macro(0, 0)}},
        logical={SPEECH: 0},
    )
    return replace(model, source=merged, topology=Topology.of(merged))


def sample_frames(features: Iterable[NDArray[np.floating]]) -> NDArray[np.float32]:
    """[frame, coefficient], evenly from all of these but digital silence, with bounded memory."""
    kept: list[NDArray[np.float32]] = []
    step, count = 1, 0
    for values in features:
        kept.append(without_blanks(values)[::step].astype(np.float32))
        count += len(kept[-1])
        while count > _MOST_FRAMES:
            kept, step = [np.concatenate(kept)[::2]], 2 * step
            count = len(kept[0])
    return np.concatenate(kept)


def _em_pass(
    model: AcousticModel, frames: NDArray[np.floating], rules: Rules, backend: Backend | None
) -> ModelSet:
    chunks = (
        Utterance(SPEECH, frames[at : at + _CHUNK], [SPEECH])
        for at in range(0, len(frames), _CHUNK)
    )
    pruning = Pruning(least_posterior=1e-3)
    sums = accumulate(model, chunks, rules.updates, backend=backend, pruning=pruning)
    return update(model.source, sums, rules).models


def _mixture(kind: Kind | None, means: Floats, variances: Floats, weights: Floats) -> ModelSet:
    return build_models(
        kind, [SPEECH], means[None, None], variances[None, None], weights[None, None], _STAY
    )


def _split(models: ModelSet, count: int) -> ModelSet:
    """Part the heaviest components in two, each way along a fixed pattern of signs."""
    means, variances, weights = models.means.copy(), models.variances, models.mixtures.weight.copy()
    heaviest = np.argsort(-weights, kind="stable")[: count - len(weights)]
    signs = np.random.default_rng(count).choice([-0.2, 0.2], means[heaviest].shape)
    shifts = (signs * np.sqrt(variances[heaviest])).astype(np.float32)
    means[heaviest] -= shifts
    weights[heaviest] /= 2
    rows = np.append(np.arange(len(weights)), heaviest)
    means = np.concatenate([means, means[heaviest] + 2 * shifts])
    return _mixture(models.options.kind, means, variances[rows], weights[rows])


def train_mixture(
    frames: NDArray[np.floating],
    components: int = COMPONENTS,
    kind: Kind | None = None,
    backend: Backend | None = None,
) -> ModelSet:
    """By EM, doubling from one component. Few frames get fewer components."""
    if len(frames) < 2 or not (spread := frames.var(axis=0, dtype=np.float64)).any():
        raise HTKError(2021, "the features never change, so no model can be trained on them")
    spread = np.where(spread > 1e-10 * spread.max(), spread, 1)  # a constant says nothing anyway
    components = max(min(components, len(frames) // _FRAMES_PER_COMPONENT), 1)
    models = _mixture(kind, frames.mean(axis=0, dtype=np.float64)[None], spread[None], np.ones(1))
    while (size := len(models.means)) < components:
        models = _split(models, size := min(2 * size, components))
        floors = np.tile(_FLOOR * spread, (size, 1))
        rules = Rules("mvw", 0, min_weight=2 * MIN_WEIGHT, variance_floors=floors)
        for _ in range(_LAST_PASSES if size == components else _PASSES):
            models = _em_pass(AcousticModel.of(models), frames, rules, backend)
    return models


def adapt_means(
    model: AcousticModel,
    speakers: Iterable[NDArray[np.floating]],
    prior_frames: float,
    backend: Backend | None = None,
) -> AcousticModel:
    """From a mixture, an HMM for each speaker's frames with MAP estimates of its means and weights."""
    rules = Rules("mw", 0, min_weight=2 * MIN_WEIGHT, prior_frames=prior_frames)
    adapted = [_em_pass(model, without_blanks(own), rules, backend) for own in speakers]
    means = np.array([own.means for own in adapted])[:, None]
    weights = np.array([own.mixtures.weight for own in adapted])[:, None]
    names = list(map(str, range(len(adapted))))
    return AcousticModel.of(
        build_models(
            None, names, means, np.broadcast_to(model.source.variances, means.shape), weights, _STAY
        )
    )
