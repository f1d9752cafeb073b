"""Additive adaptation statistics, and the auxiliary function that is linear in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gmm.runtime.arrays import Array, as_array_like, checked_indices, namespace, sum_by_label
from htkio import HTKError
from htkio.reprs import brief
from mllr.layout import OCCUPANCY, Layout


@brief
@dataclass(frozen=True, eq=False)
class Statistics:
    """Statistics for any number of segments, clusters or classes, which index like an array."""

    values: Array
    """[..., statistic] in float64, as `mllr.layout` describes"""
    layout: Layout

    def __post_init__(self) -> None:
        if tuple(self.values.shape[-1:]) != (self.layout.size,):
            shape = tuple(self.values.shape)
            raise HTKError(999, f"{self.layout} has {self.layout.size} statistics, not {shape}")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape[:-1])

    @property
    def occupancy(self) -> Array:
        """[...] in frames"""
        return self.values[..., OCCUPANCY]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> "Statistics":
        return Statistics(self.values[index], self.layout)

    def __add__(self, other: "Statistics") -> "Statistics":
        if other.layout != self.layout:
            raise ValueError(f"statistics for {self.layout} and {other.layout} cannot be added")
        return Statistics(self.values + other.values, self.layout)

    def __sub__(self, other: "Statistics") -> "Statistics":
        return self + other * -1.0

    def __mul__(self, factor: float) -> "Statistics":
        return Statistics(self.values * factor, self.layout)

    def pool(self, labels: Array, count: int | None = None) -> "Statistics":
        """The sum for each label from 0, given a label for each entry of the first axis."""
        labels = checked_indices(labels, np.inf if count is None else count, "the labels")
        if labels.shape != (len(self),):
            raise HTKError(
                999, f"there are {len(self)} statistics to pool, but {labels.size} labels"
            )
        count = int(labels.max()) + 1 if count is None else count
        return Statistics(sum_by_label(self.values, labels, count), self.layout)


def coefficients(transforms: Array, layout: Layout) -> Array:
    """[..., statistic]: what multiplies each statistic in Q, for [..., row, column] transforms."""
    if (shape := tuple(transforms.shape[-2:])) != (layout.width, layout.width + 1):
        raise HTKError(
            999, f"a transform must be {layout.width} by {layout.width + 1}, not {shape}"
        )
    xp = namespace(transforms)
    flat = transforms.reshape(*transforms.shape[:-2], -1)
    one = xp.ones_like(flat[..., :1])
    log_det = (
        xp.linalg.slogdet(transforms[..., :-1])[1][..., None] if layout.has_jacobian else 0 * one
    )
    left, right, scale = (as_array_like(flat, part) for part in layout.terms)
    factors = xp.concat([flat, log_det, one], axis=-1)
    return xp.take(factors, left, axis=-1) * xp.take(factors, right, axis=-1) * scale


def auxiliary(statistics: Statistics, transforms: Array) -> Array:
    """[segment, transform]: Q for every pairing, in one matrix product.

    Any further axes of the statistics (classes) must match the transforms', and are summed.
    """
    weights = coefficients(as_array_like(statistics.values, transforms), statistics.layout)
    return statistics.values.reshape(len(statistics), -1) @ weights.reshape(len(weights), -1).T
