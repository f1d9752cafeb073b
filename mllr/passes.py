"""Each segment's adaptation statistics, from one alignment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend
from gmm.backends.interface import Alignment, Outcome, Work
from gmm.passes import Aligning, Pass, plan_under, reporting
from gmm.runtime.arrays import Array, namespace
from gmm.utterances import Batch
from htkio import AdaptationTransform, HTKError, Segment
from htkio.corpus.segments import USUAL_PERIOD
from htkio.features.blanks import blank_frames
from htkio.reprs import brief
from mllr.classes import Classes
from mllr.collecting import Collector
from mllr.estimation import Estimate, estimate, to_record
from mllr.layout import Layout
from mllr.priors import identity_prior
from mllr.settings import default_layout
from mllr.statistics import Statistics
from mllr.sweeps import CONVERGED, Sweeps


@brief
@dataclass(frozen=True, eq=False)
class SegmentStatistics:
    """Aligned segments, reduced to all that transforms and figures of merit need."""

    segments: list[Segment]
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
        return len(self.segments)

    @property
    def names(self) -> list[str]:
        return [segment.name for segment in self.segments]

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


def _segment_of(utterance: Utterance, frames: int) -> Segment:
    """One that has no place is a recording of its own."""
    segment = utterance.segment._replace(name=utterance.segment.name or utterance.name)
    if segment.recording:
        return segment
    return segment._replace(recording=segment.name, end=frames * USUAL_PERIOD)


def gather(
    aligning: Aligning,
    utterances: Sequence[Utterance],
    collectors: Sequence[Collector],
    backend: Backend,
    pruning: Pruning = Pruning(),
    on_progress: Callable[[int], None] = lambda segments: None,
    halves: bool = False,
    skip_blanks: bool = False,
    extra: Callable[[Batch], Any] = lambda batch: None,
) -> tuple[list[SegmentStatistics], list[Any]]:
    """Align the utterances once, for several kinds of statistics. `halves` applies to the first.

    With `skip_blanks`, digital silence is aligned but adds nothing. Also returns what `extra` makes
    of each batch, with any utterances that are left out.
    """

    def reduce(work: Work, batch: Batch, alignment: Alignment) -> tuple[list[Statistics], Any]:
        collectors[0].space.require_same_mixtures(work.model)
        posteriors = alignment.posteriors
        if skip_blanks:
            is_blank = np.concatenate(list(map(blank_frames, batch.features())))
            posteriors = posteriors.weighted(~is_blank) if is_blank.any() else posteriors
        sums = [collector.collect(batch, posteriors) for collector in collectors]
        if halves:
            sums.append(collectors[0].collect(batch, posteriors.second_halves(batch.starts)))
        return sums, extra(batch)

    outcomes: list[Outcome] = []
    tables: list[Array] = []
    extras, used = [], 0
    work = plan_under(aligning, utterances, backend)
    for some, (sums, more) in reporting(backend.run(Pass(reduce, pruning), work)):
        tables = tables or [_room_for(len(utterances), statistics.values) for statistics in sums]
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
    _, frames, scores, *_ = zip(*(o for o in outcomes if not o.failure), strict=True)
    pairs = zip(utterances, outcomes, strict=True)
    segments = [_segment_of(own, outcome.frames) for own, outcome in pairs if not outcome.failure]
    return [
        SegmentStatistics(
            segments,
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
) -> SegmentStatistics:
    """Align each utterance once and keep its statistics, by default for block-diagonal CMLLR.

    `aligning` may give each utterance an adapted model to be aligned under.
    """
    backend = backend or get_backend()
    collector = Collector(model, layout or default_layout(model), classes or Classes.single(model))
    [segments], _ = gather(
        aligning or (lambda _: model), list(utterances), [collector], backend, pruning, on_progress
    )
    return replace(segments, min_frames=min_frames)
