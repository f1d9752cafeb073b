"""Records for linear transforms, base classes and regression trees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.features.kinds import Kind
from htkio.reprs import brief

TRANSFORM_KINDS = "MLLRMEAN", "CMLLR", "MLLRCOV", "MLLRVAR", "SEMIT"


@brief
class BaseClasses(NamedTuple):
    """`~b`: a partition of a model's Gaussians."""

    item_lists: list[str]
    """One for each class, braces included; `htkio.models.items.select_components` reads them."""
    model_mask: str = "*"
    parameters: str = "MIXBASE"
    stream_widths: tuple[int, ...] = ()


@brief
class RegressionTree(NamedTuple):
    """`~r`: nodes are numbered from 1, the root, and classes from 1."""

    base_classes: str | BaseClasses
    children: dict[int, tuple[int, ...]]
    leaf_classes: dict[int, tuple[int, ...]]


@brief
@dataclass(eq=False)
class LinearTransform:
    """`~f`: y = Ax + b, with A block-diagonal."""

    blocks: list[NDArray[np.float32]]
    bias: NDArray[np.float32] | None = None
    log_det: float = 0.0
    """As HTK stores it: 2·ln|det A| for transforms that have a Jacobian, otherwise 0."""
    variance_floor: NDArray[np.float32] | None = None

    @property
    def matrix(self) -> NDArray[np.float64]:
        """A, as [output, input]."""
        dense = np.zeros(np.sum([block.shape for block in self.blocks], axis=0))
        row = column = 0
        for block in self.blocks:
            dense[row : row + block.shape[0], column : column + block.shape[1]] = block
            row, column = row + block.shape[0], column + block.shape[1]
        return dense

    @property
    def offset(self) -> NDArray[np.float64]:
        """b, which is zero if there is no bias."""
        if self.bias is None:
            return np.zeros(sum(map(len, self.blocks)))
        return self.bias.astype(np.float64)


@brief
class TransformSet(NamedTuple):
    """`~g`"""

    kind: str
    transforms: list[LinearTransform]


@brief
@dataclass(eq=False)
class AdaptationTransform:
    """`~a`: a linear transform for each base class. A string stands for the macro of that name."""

    transform_set: TransformSet
    class_transforms: list[int]
    """For each class, the number of its transform from 1, or 0 for the identity."""
    base_classes: str | BaseClasses = "global"
    adapt_kind: str = "BASE"
    parent: "str | AdaptationTransform | None" = None
    """Applies first."""


@brief
class InputTransform(NamedTuple):
    """`~j`: applied to features as they are loaded."""

    transform: LinearTransform
    kind: Kind
    model_mask: str = "*"
    before_derivatives: bool = False
