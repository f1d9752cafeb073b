"""From Gaussian posteriors to adaptation statistics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Batch, Posteriors
from gmm.arrays import is_tensor
from gmm.native.types import Double1, Float2, Int1, aligned, padded
from htkio import HTKError
from mllr.classes import Classes
from mllr.layout import Layout
from mllr.statistics import Statistics


class Gaussians(NamedTuple):
    """What the statistics need of a model. Rows are padded with zeros to whole vectors."""

    gaussian: Int1
    """[component]"""
    column: Int1
    """[component]"""
    class_of: Int1
    means: Float2
    precisions: Float2
    gconsts: Double1


class Collector:
    """Gathers statistics in the space of one model, which need not be the one that aligned."""

    def __init__(self, space: AcousticModel, layout: Layout, classes: Classes) -> None:
        widths = space.source.options.stream_widths
        if not space.is_diagonal:
            raise HTKError(999, "models with full covariances cannot be adapted")
        if len(set(widths)) > 1:
            raise HTKError(999, f"streams of unequal widths {widths} cannot be adapted")
        if layout.width != widths[0]:
            raise HTKError(
                999, f"the block sizes {layout.block_sizes} do not add up to {widths[0]}"
            )
        classes.require_for(space)
        self.space, self.layout, self.classes = space, layout, classes
        # A spare row lets the kernel read whole vectors from anywhere in the last.
        means, precisions = aligned(2, len(space.means) + 1, padded(layout.width))
        means[:-1, : layout.width], precisions[:-1, : layout.width] = space.means, space.precisions
        members = np.maximum(space.source.mixtures.gaussian, 0)
        self.gaussians = Gaussians(
            members, space.component_columns, classes.class_of, means, precisions, space.gconsts
        )

    def collect(
        self, batch: Batch, posteriors: Posteriors, groups: NDArray[np.int32] | None = None
    ) -> Statistics:
        """[group, class], where `groups` bounds runs of utterances; by default each is a group."""
        if is_tensor(posteriors.weight):
            from mllr.tensor.collector import collect
        else:
            from mllr.cpu.calls import collect  # type: ignore[assignment]
        grouped = (
            posteriors if groups is None else posteriors._replace(starts=posteriors.starts[groups])
        )
        tracks = batch.seen_by(self.space)
        return Statistics(
            collect(self.layout, self.gaussians, len(self.classes), tracks, grouped), self.layout
        )
