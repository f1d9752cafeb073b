"""From Gaussian posteriors to adaptation statistics."""

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel
from gmm.backends.interface import Posteriors
from gmm.runtime.arrays import is_tensor
from gmm.runtime.types import aligned, padded
from gmm.utterances import Batch
from htkio import HTKError
from htkio.errors import UnsupportedError
from mllr.classes import Classes
from mllr.layout import GaussianTables, Layout
from mllr.statistics import Statistics


class Collector:
    """Gathers statistics in the space of one model, which need not be the one that aligned."""

    def __init__(self, space: AcousticModel, layout: Layout, classes: Classes) -> None:
        widths = space.source.options.stream_widths
        if not space.is_diagonal:
            raise HTKError(999, "models with full covariances cannot be adapted")
        if len(set(widths)) > 1:
            raise UnsupportedError(999, f"streams of unequal widths {widths} cannot be adapted")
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
        self.gaussians = GaussianTables(
            members, space.component_columns, classes.class_of, means, precisions, space.gconsts
        )

    def collect(
        self, batch: Batch, posteriors: Posteriors, groups: NDArray[np.int32] | None = None
    ) -> Statistics:
        """[group, class], where `groups` bounds runs of utterances; by default each is a group."""
        if is_tensor(posteriors.weight):
            from mllr.pytorch.collector import collect
        else:
            from mllr.cpu.calls import collect  # type: ignore[assignment]
        grouped = (
            posteriors if groups is None else posteriors._replace(starts=posteriors.starts[groups])
        )
        by_coefficient = batch.seen_by(self.space)
        return Statistics(
            collect(self.layout, self.gaussians, len(self.classes), by_coefficient, grouped),
            self.layout,
        )
