"""Passes over speech that end in statistics or transforms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Alignment, Backend, Batch, Pruning, Utterance, get_backend
from gmm.arrays import Array, namespace
from gmm.passes import Aligning, Outcome, Pass, Work, plan_under, reporting
from htkio import AdaptationTransform, HTKError
from htkio.errors import some_of, warn
from mllr.applying import apply_transform
from mllr.classes import Classes
from mllr.collecting import Collector
from mllr.estimation import IDENTITY, Estimate, estimate, to_record
from mllr.layout import Layout
from mllr.priors import PRIOR_FRAMES, identity_prior
from mllr.solving import CONVERGED, Sweeps
from mllr.statistics import Statistics


def default_layout(model: AcousticModel, kind: str = "CMLLR") -> Layout:
    """One block for each order of derivative, or for each stream if there are several."""
    options = model.source.options
    if model.source.streams > 1 or options.kind is None or options.input_transform is not None:
        return Layout(kind, options.stream_widths[:1])
    try:
        return Layout(kind, tuple(filter(None, options.kind.order_sizes(model.width))))
    except ValueError as problem:
        raise HTKError(7032, f"the models' kind does not fit their size: {problem}") from None


@dataclass(frozen=True, eq=False)
class Segments:
    """Aligned segments, reduced to all that transforms and figures of merit need."""

    names: list[str]
    frames: NDArray[np.int64]
    log_likelihoods: NDArray[np.float64]
    statistics: Statistics
    """[segment, class]"""
    classes: Classes
    prior: Statistics
    """[class]: one frame's worth of data that calls for the identity"""
    second_halves: Statistics | None = None
    """[segment, class]: the part of `statistics` that is from each segment's second half"""
    min_frames: float = 0.0
    """A transform needs more than this, or its classes fall back on an ancestor or the identity."""
    parent: str | None = None
    """The models' own transform, which applies before any that these statistics give."""
    left_out: tuple[int, ...] = ()
    """The positions, among the utterances given, of those that could not be aligned."""

    def __len__(self) -> int:
        return len(self.names)

    def estimate(
        self,
        statistics: Statistics,
        prior_frames: float = 0.0,
        sweeps: Sweeps = CONVERGED,
    ) -> Estimate:
        """Transforms for [cluster, class] sums of these statistics, drawn toward the identity."""
        prior = self.prior * prior_frames if prior_frames else None
        return estimate(statistics, self.classes, sweeps, self.min_frames, prior)

    def records(self, result: Estimate) -> list[AdaptationTransform]:
        """Each cluster's transform as HTK stores it."""
        return [
            replace(to_record(result, at, self.statistics.layout, self.classes), parent=self.parent)
            for at in range(len(result.nodes))
        ]


def _room_for(count: int, rows: Array) -> Array:
    return namespace(rows).empty((count, *rows.shape[1:]), dtype=rows.dtype, device=rows.device)


def gather(
    work: Iterable[Work],
    count: int,
    collectors: Sequence[Collector],
    backend: Backend,
    pruning: Pruning = Pruning(),
    on_progress: Callable[[int], None] = lambda segments: None,
    halves: bool = False,
    extra: Callable[[Batch], Any] = lambda batch: None,
) -> tuple[list[Segments], list[Any]]:
    """Align `count` utterances once, for several kinds of statistics. `halves` applies to the first.

    Also returns what `extra` makes of each batch, with any utterances that are left out.
    """

    def reduce(work: Work, batch: Batch, alignment: Alignment) -> tuple[list[Statistics], Any]:
        collectors[0].space.require_same_mixtures(work.model)
        sums = [collector.collect(batch, alignment.posteriors) for collector in collectors]
        if halves:
            sums.append(
                collectors[0].collect(batch, alignment.posteriors.second_halves(batch.starts))
            )
        return sums, extra(batch)

    outcomes: list[Outcome] = []
    tables: list[Array] = []
    extras, used = [], 0
    for some, (sums, more) in reporting(backend.run(Pass(reduce, pruning), work)):
        tables = tables or [_room_for(count, statistics.values) for statistics in sums]
        kept = [at for at, outcome in enumerate(some) if not outcome.failure]
        for table, statistics in zip(tables, sums, strict=True):
            rows = statistics.values if len(kept) == len(some) else statistics.values[kept]
            table[used : used + len(kept)] = rows
        used += len(kept)
        outcomes += some
        extras.append(more)
        on_progress(len(some))
    if not outcomes:
        raise HTKError(5051, "there are no segments")

    tables = [table[:used] for table in tables]
    left_out = tuple(at for at, outcome in enumerate(outcomes) if outcome.failure)
    names, frames, scores, *_ = zip(*(o for o in outcomes if not o.failure), strict=True)
    return [
        Segments(
            list(names),
            np.array(frames),
            np.array(scores),
            Statistics(tables[at], collector.layout),
            collector.classes,
            Statistics(backend.asarray(identity_prior(collector).values), collector.layout),
            Statistics(tables[-1], collector.layout) if halves and not at else None,
            parent=collector.space.source.options.parent_transform,
            left_out=left_out,
        )
        for at, collector in enumerate(collectors)
    ], extras


def accumulate(
    model: AcousticModel,
    utterances: Iterable[Utterance],
    layout: Layout | None = None,
    classes: Classes | None = None,
    *,
    min_frames: float = 0.0,
    aligning: Aligning | None = None,
    backend: Backend | None = None,
    pruning: Pruning = Pruning(),
    on_progress: Callable[[int], None] = lambda segments: None,
) -> Segments:
    """Align each utterance once and keep its statistics, by default for block-diagonal CMLLR."""
    backend = backend or get_backend()
    collector = Collector(model, layout or default_layout(model), classes or Classes.single(model))
    utterances = list(utterances)
    work = plan_under(aligning or (lambda _: model), utterances, backend)
    [segments], _ = gather(work, len(utterances), [collector], backend, pruning, on_progress)
    return replace(segments, min_frames=min_frames)


def warn_of_identities(names: Sequence[str], nodes: NDArray[np.intp]) -> None:
    """Say which speakers or clusters, with [speaker, class] nodes, were left unadapted."""
    left = nodes == IDENTITY
    for which, extent in (
        (left.all(axis=1), ""),
        (left.any(axis=1) & ~left.all(axis=1), "some classes of "),
    ):
        if which.any():
            listed = some_of([names[at] for at in np.flatnonzero(which).tolist()])
            warn(
                f"too little or singular data, so the transform is the identity for {extent}{listed}"
            )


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
    """A transform for each speaker or cluster, by EM: each pass realigns under the last transforms.

    Also returns the total log likelihood at the start of each pass.
    """
    if passes < 1:
        raise ValueError(f"there must be at least one pass, not {passes}")
    backend = backend or get_backend()
    collector = Collector(model, layout or default_layout(model), classes or Classes.single(model))
    labels = np.repeat(np.arange(len(speakers)), [len(own) for own in speakers.values()])
    transforms: dict[str, AdaptationTransform] = {}
    history = []

    def work() -> Iterable[Work]:
        for name, utterances in speakers.items():
            adapted = (
                apply_transform(model, transforms[name], collector.classes) if transforms else model
            )
            yield from plan_under(lambda _, own=adapted: own, utterances, backend)  # type: ignore[misc]

    for _ in range(passes):
        [segments], _ = gather(work(), len(labels), [collector], backend, pruning)
        history.append(float(segments.log_likelihoods.sum()))
        pooled = segments.statistics.pool(np.delete(labels, segments.left_out), len(speakers))
        result = replace(segments, min_frames=min_frames).estimate(pooled, prior_frames, sweeps)
        transforms = dict(zip(speakers, segments.records(result), strict=True))
    warn_of_identities(list(speakers), result.nodes)
    return transforms, history
