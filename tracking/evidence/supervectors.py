"""Transforms as points in a space where Euclidean distance and angle mean something."""

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import to_numpy
from mllr import SegmentStatistics, Statistics

IDENTITY_PRIOR_FRAMES = 800.0
"""For comparing transforms, as against using them, a heavy prior does best."""

_BATCH = 512


def supervectors(
    segments: SegmentStatistics,
    statistics: Statistics | None = None,
    prior_frames: float = IDENTITY_PRIOR_FRAMES,
    bias: bool = False,
) -> NDArray[np.float64]:
    """[segment, class, row, element]: each transform's departure from the identity, whitened.

    The prior's G whitens each row, so half the squared distance between two points is about the
    likelihood that a frame loses under the wrong one of them. Without `bias`, the part that a
    constant offset could supply is left out, since that is mostly the channel's doing.
    `statistics` are sums of the segments' own, which are the default.
    """
    statistics = segments.statistics if statistics is None else statistics
    layout, prior = statistics.layout, to_numpy(segments.prior.values)
    size = max(layout.block_sizes) + (bias and layout.bias)
    points = np.zeros((*statistics.shape, layout.width, size))
    for start in range(0, len(statistics), _BATCH):
        part = slice(start, start + _BATCH)
        departures = (
            to_numpy(segments.estimate(statistics[part], prior_frames).transforms) - layout.identity
        )
        for index in layout.indices:
            # With the bias first, the Cholesky factor's other columns hold what it cannot explain.
            metric = prior[:, index.quadratic][..., ::-1, ::-1]
            ridge = 1e-9 * metric * np.eye(metric.shape[-1]) + 1e-30 * np.eye(metric.shape[-1])
            rows = departures[:, :, index.rows[:, :, None], index.columns[:, None, ::-1]]
            whitened = (np.moveaxis(rows, 0, -2) @ np.linalg.cholesky(metric + ridge))[
                ..., int(layout.bias and not bias) :
            ]
            points[part, :, index.rows, : whitened.shape[-1]] = np.moveaxis(whitened, -2, 0)
    return points


def angles(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """[point, point]: one minus the cosine."""
    flat = points.reshape(len(points), -1)
    unit = flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-30)
    return np.clip(1 - unit @ unit.T, 0, 2) * ~np.eye(len(unit), dtype=bool)
