"""Summing posteriors and frames for re-estimation."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.backends.choice import get_backend
from gmm.backends.interface import Alignment, Backend, Pruning
from gmm.graphs import kernels
from gmm.model import AcousticModel
from gmm.passes import Pass, plan_under, reporting
from gmm.runtime.arrays import Array, as_array_like, is_tensor, to_numpy
from gmm.runtime.types import Int1, aligned, padded
from gmm.training.update import require_updates
from gmm.utterances import Batch, Utterance, by_frame
from htkio.models.accumulators import Accumulators


class Contribution(NamedTuple):
    """A batch made ready to be summed, which is work that threads can share."""

    batch: Batch
    alignment: Alignment
    frames: Array
    """[frame, column], as the Gaussians being trained see them"""
    columns: Int1
    """[component]"""

    @classmethod
    def of(cls, space: AcousticModel, batch: Batch, alignment: Alignment) -> "Contribution":
        by_coefficient = batch.seen_by(space)
        frames = by_coefficient.T if is_tensor(by_coefficient) else by_frame(by_coefficient)
        return cls(batch, alignment, frames, space.component_columns)


def _pool(values: Array, rows: NDArray[np.integer], into: NDArray[np.float64]) -> None:
    if np.bincount(rows).max(initial=0) > 1:
        np.add.at(into, rows, values)
    else:
        into[rows] = values


class Accumulator:
    """Running sums in float64. Batches must be added from one thread, which fixes their order."""

    def __init__(self, model: AcousticModel, updates: str) -> None:
        require_updates(updates)
        self.model, self.sums = model, Accumulators.zeros(model.source, updates)
        self.others = Accumulators.zeros(model.source, updates)
        count, size = model.means.shape
        rows = size if self.sums.covariance_sums.ndim == 3 else 1
        self.means = aligned(count, padded(size))
        self.means[:, :size] = model.means
        self.gaussian = np.maximum(model.source.mixtures.gaussian, 0)
        shapes = (len(self.gaussian),), self.means.shape, (count, rows, padded(size))
        self.running: list[Array] = [aligned(*shape, dtype=np.float64) for shape in shapes]
        """They move to the device of the first batch."""

    def add(self, contribution: Contribution | Accumulators) -> None:
        """A batch, or the totals of another accumulator."""
        if isinstance(contribution, Accumulators):
            self.others.add(contribution)
            return
        batch, (log_likelihoods, (_, *entries), arc_counts, _), frames, columns = contribution
        sums, graphs, aligned_ones = self.sums, batch.graphs, np.isfinite(log_likelihoods)
        sums.log_likelihood += float(log_likelihoods[aligned_ones].sum())
        sums.frames += int(np.diff(batch.starts)[aligned_ones].sum())
        np.add.at(
            sums.examples, graphs.hmms[np.repeat(aligned_ones, np.diff(graphs.label_starts))], 1
        )
        if arc_counts.size:
            kernels.count_transitions(self.model.topology, graphs, arc_counts, sums.transitions)
        if is_tensor(entries[0]):
            from gmm.backends.pytorch.sums import sum_frames

            self.running = [as_array_like(entries[0], own) for own in self.running]
            sum_frames(self.gaussian, columns, self.means, frames, entries, self.running)
        else:
            kernels.sum_frames(self.gaussian, columns, self.means, frames, *entries, *self.running)

    def totals(self) -> Accumulators:
        """With the sums of tied Gaussians pooled."""
        source, sums, size = self.model.source, self.sums, self.model.means.shape[1]
        counts, first, second = map(to_numpy, self.running)
        occupancy = np.bincount(self.gaussian, counts, len(first))
        # A vector may read past a narrow stream, into the next one's columns.
        inside = np.arange(size) < source.mean_widths[source.gaussians.mean, None]
        if sums.covariance_sums.ndim == 3:
            second = second[:, :, :size] * (inside[:, :, None] & inside[:, None])
        else:
            second = second[:, 0, :size] * inside
        sums.components, sums.mixtures = (
            counts,
            np.add.reduceat(counts, source.mixtures.starts[:-1]),
        )
        for values, rows, into in (
            (occupancy, source.gaussians.mean, sums.mean_counts),
            (first[:, :size] * inside, source.gaussians.mean, sums.mean_sums),
            (occupancy, source.covariance_rows, sums.covariance_counts),
            (second, source.covariance_rows, sums.covariance_sums),
        ):
            into[:] = 0
            _pool(values, rows, into)
        totals = replace(self.others)
        totals.add(sums)
        return totals


def summing(model: AcousticModel, updates: str) -> Callable[[Iterable[Contribution]], Accumulators]:
    """A `Pass.condense` for contributions."""

    def condense(contributions: Iterable[Contribution]) -> Accumulators:
        accumulator = Accumulator(model, updates)
        for contribution in contributions:
            accumulator.add(contribution)
        return accumulator.totals()

    return condense


def accumulate(
    model: AcousticModel,
    utterances: Iterable[Utterance],
    updates: str = "tmvw",
    *,
    backend: Backend | None = None,
    pruning: Pruning = Pruning(),
) -> Accumulators:
    """The sums that `update` needs for these `updates`, from one pass of forward-backward.

    Utterances that cannot be aligned are named and left out."""
    backend = backend or get_backend()
    accumulator = Accumulator(model, updates)
    work = plan_under(lambda _: model, utterances, backend)
    job = Pass(
        lambda _, *aligned: Contribution.of(model, *aligned),
        pruning,
        "t" in updates,
        summing(model, updates),
    )
    for _, contribution in reporting(backend.run(job, work)):
        accumulator.add(contribution)
    return accumulator.totals()
