"""A transform for each speaker, holding only the statistics of speakers who are unfinished."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend, Pruning, Utterance
from gmm.backends.interface import Alignment, Outcome, Work
from gmm.passes import Pass
from gmm.runtime.arrays import Array, as_array_like, namespace, starts_of, to_numpy
from gmm.utterances import Batch
from htkio import AdaptationTransform, HTKError
from htkio.reprs import brief
from mllr.aligning import PassOptions, Transforms, run_pass
from mllr.applying import Adapter
from mllr.classes import Classes
from mllr.collecting import Collector
from mllr.estimation import estimate, to_record, warn_of_identities, with_variance_scales
from mllr.layout import Layout
from mllr.priors import PRIOR_FRAMES, identity_prior
from mllr.settings import TransformOptions, TransformSettings, default_layout
from mllr.statistics import Statistics, auxiliary
from mllr.sweeps import CONVERGED, Sweeps

_NUMBERS_PER_SOLVE = 1 << 20


@brief
@dataclass(frozen=True, eq=False)
class SpeakerTransform:
    """One speaker's new transform, and what it rests on."""

    speaker: str
    record: AdaptationTransform
    """As HTK stores it, and as `Adapter.adapt` takes it."""
    statistics: Statistics
    """[class]"""
    matrices: Array
    """[class, row, column]: [A b]"""
    nodes: NDArray[np.intp]
    """[class]: the node of the classes whose data gave its transform, or IDENTITY"""

    @property
    def frames(self) -> float:
        """Summed over streams, if there are several."""
        return float(self.statistics.occupancy.sum())

    @property
    def gain(self) -> float:
        """The rise in the auxiliary function, a frame, over no transform."""
        matrices = to_numpy(self.matrices)
        both = np.stack(
            [matrices, np.broadcast_to(self.statistics.layout.identity, matrices.shape)]
        )
        after, before = to_numpy(auxiliary(self.statistics[None], both))[0]
        return float(after - before) / max(self.frames, 1)


class Run(NamedTuple):
    """Consecutive utterances of one speaker."""

    speaker: str
    utterances: int
    statistics: Statistics
    """[class]"""


def _frame_weights(utterances: Sequence[Utterance], batch: Batch) -> NDArray[np.float32]:
    weights = np.ones(batch.starts[-1], np.float32)
    for utterance, own in zip(utterances, np.split(weights, batch.starts[1:-1]), strict=True):
        if utterance.weights is not None:
            if np.shape(utterance.weights) != own.shape:
                raise HTKError(
                    5020, f"{utterance.name} needs a weight for each of {len(own)} frames"
                )
            own[:] = utterance.weights
    return weights


def _collect_runs(work: Work, batch: Batch, alignment: Alignment) -> list[Run]:
    speakers = (utterance.segment.speaker for utterance in work.utterances)
    runs = [(speaker, len(list(run))) for speaker, run in groupby(speakers)]
    posteriors = alignment.posteriors
    if any(utterance.weights is not None for utterance in work.utterances):
        posteriors = posteriors.weighted(_frame_weights(work.utterances, batch))
    statistics = work.context.collect(batch, posteriors, starts_of([size for _, size in runs]))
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


def stream_transforms(
    adapter: Adapter,
    utterances: Iterable[Utterance],
    sizes: Mapping[str, int],
    settings: TransformSettings,
    options: PassOptions,
) -> Iterator[SpeakerTransform]:
    """Each speaker's, once as many of their utterances as `sizes` says are in, wherever they come."""
    layout, classes, prior = settings.layout, settings.classes, None
    adapter.classes.remember(classes)
    parents: dict[str, str | None] = {}

    def noting_parents() -> Iterator[Utterance]:
        for utterance in utterances:
            speaker, parent = (
                utterance.segment.speaker,
                options.parents and options.parents.name_for(utterance),
            )
            if parents.setdefault(speaker, parent) != parent:
                raise HTKError(
                    999, f"the files of {speaker} have two parents, {parents[speaker]} and {parent}"
                )
            yield utterance

    def parent_of(speaker: str) -> str | AdaptationTransform | None:
        source, name = options.parents and options.parents.source, parents[speaker]
        if name and isinstance(source, Mapping):
            return source[name]
        return name or adapter.model.source.options.parent_transform

    collector = partial(Collector, layout=layout, classes=classes)
    batches = run_pass(adapter, noting_parents(), options, collector, Pass(_collect_runs))
    speakers, nodes = [], []
    for ready in _finished((run for _, runs in batches for run in runs), sizes):
        values = [run.statistics.values for run in ready]
        statistics = Statistics(namespace(values[0]).stack(values), layout)
        if settings.prior_frames and prior is None:
            prior = identity_prior(collector(adapter.model)) * settings.prior_frames
            prior = Statistics(as_array_like(values[0], prior.values), layout)
        result = estimate(statistics, classes, settings.sweeps, settings.min_frames, prior)
        for at, (speaker, _, own) in enumerate(ready):
            record = replace(to_record(result, at, layout, classes), parent=parent_of(speaker))
            if settings.scale_variances:
                record = with_variance_scales(record, result, at, own, classes)
            yield SpeakerTransform(speaker, record, own, result.transforms[at], result.nodes[at])
        speakers += [run.speaker for run in ready]
        nodes.append(result.nodes)
    if not speakers:
        raise HTKError(5051, "there are no utterances")
    warn_of_identities(speakers, np.concatenate(nodes))


def adapt_speakers(
    adapter: Adapter,
    utterances: Iterable[Utterance],
    transforms: TransformOptions | TransformSettings = TransformOptions(),
    options: PassOptions = PassOptions(),
) -> dict[str, SpeakerTransform]:
    """One pass, for a transform for each speaker that the utterances' segments name."""
    settings = (
        transforms.resolve(adapter) if isinstance(transforms, TransformOptions) else transforms
    )
    utterances = list(utterances)
    sizes = Counter(utterance.segment.speaker for utterance in utterances)
    return {
        own.speaker: own for own in stream_transforms(adapter, utterances, sizes, settings, options)
    }


def adapt(
    model: AcousticModel,
    speakers: Mapping[str, Sequence[Utterance]],
    layout: Layout | None = None,
    classes: Classes | None = None,
    *,
    passes: int = 1,
    prior_frames: float = PRIOR_FRAMES,
    sweeps: Sweeps = CONVERGED,
    min_frames: float = 0.0,
    backend: Backend | None = None,
    pruning: Pruning = Pruning(),
) -> tuple[dict[str, AdaptationTransform], list[float]]:
    """A transform for each named group of utterances. Each pass realigns under the last ones.

    Also returns the total log likelihood at the start of each pass.
    """
    if passes < 1:
        raise ValueError(f"there must be at least one pass, not {passes}")
    adapter, layout = Adapter(model), layout or default_layout(model)
    settings = TransformSettings(
        layout, classes or Classes.single(model), sweeps, min_frames, prior_frames
    )
    utterances = [
        utterance._replace(segment=utterance.segment._replace(speaker=speaker))
        for speaker, own in speakers.items()
        for utterance in own
    ]
    transforms: dict[str, AdaptationTransform] = {}
    history = []
    for _ in range(passes):
        outcomes: list[Outcome] = []
        inputs = Transforms(transforms) if transforms else None
        options = PassOptions(pruning, inputs, backend=backend, on_outcome=outcomes.append)
        found = adapt_speakers(adapter, utterances, settings, options)
        transforms = {speaker: own.record for speaker, own in found.items()}
        history.append(sum(own.log_likelihood for own in outcomes if not own.failure))
    return transforms, history
