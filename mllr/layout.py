"""Where each number lies in a flat vector of statistics.

Row i of a transform, w_i, regresses a target y_i on ζ = [x; 1], where x is the part of the source
vector in the row's block. With β the occupancy,

    Q(W) = c + β ln|det A| - ½ Σ_i (s_i - 2 w_i·k_i + w_i G_i w_iᵀ)

    c = -½ Σ γ·GCONST     s_i = Σ γ y_i²/σ_i²     k_i = Σ γ y_i ζ/σ_i²     G_i = Σ γ ζζᵀ/σ_i²

CMLLR maps frames to means. MLLRMEAN maps means to frames, and has no determinant. MLLRCOV maps
their difference to zero. The vector is β, c, s, and for each block k as [element of ζ, row], then
the upper triangle of G as [pair, row].
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import starts_of
from gmm.runtime.types import Double1, Float2, Int1

OCCUPANCY, CONSTANT, SQUARES = 0, 1, 2
KINDS = "MLLRMEAN", "CMLLR", "MLLRCOV"
MLLRMEAN, CMLLR, MLLRCOV = range(3)


class Blocks(NamedTuple):
    """A layout as kernels take it."""

    kind: int
    bias: int
    rows: Int1
    """[block + 1]: each one's first row"""
    offsets: Int1
    """[block + 1]: where its statistics begin"""


class GaussianTables(NamedTuple):
    """What the statistics need of a model. Rows are padded with zeros to whole vectors."""

    gaussian: Int1
    """[component]"""
    column: Int1
    """[component]"""
    class_of: Int1
    means: Float2
    precisions: Float2
    gconsts: Double1


class BlockIndex(NamedTuple):
    """Positions in the vector, for blocks of one size."""

    rows: NDArray[np.intp]
    """[block, row] of the transform"""
    columns: NDArray[np.intp]
    """[block, element of ζ] of the transform"""
    linear: NDArray[np.intp]
    """[block, row, element]"""
    quadratic: NDArray[np.intp]
    """[block, row, element, element]"""


@dataclass(frozen=True)
class Layout:
    """The kind and shape of a transform."""

    kind: str
    block_sizes: tuple[int, ...]
    bias: bool = True

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"the kind of transform is {self.kind}, not one of {', '.join(KINDS)}")
        if min(self.block_sizes, default=0) < 1:
            raise ValueError(f"block sizes must be positive, not {self.block_sizes}")

    @property
    def width(self) -> int:
        return sum(self.block_sizes)

    @property
    def has_jacobian(self) -> bool:
        return self.kind != "MLLRMEAN"

    @property
    def size(self) -> int:
        return int(self.blocks.offsets[-1])

    @property
    def identity(self) -> NDArray[np.float64]:
        """[A b] for the transform that changes nothing."""
        return np.eye(self.width, self.width + 1)

    @cached_property
    def blocks(self) -> Blocks:
        rows = np.array(self.block_sizes)
        elements = rows + self.bias
        offsets = starts_of(rows * elements * (elements + 3) // 2) + SQUARES + self.width
        return Blocks(KINDS.index(self.kind), self.bias, starts_of(rows), offsets)

    @cached_property
    def indices(self) -> list[BlockIndex]:
        found = []
        for size in sorted(set(self.block_sizes)):
            which, elements = np.flatnonzero(np.array(self.block_sizes) == size), size + self.bias
            rows = self.blocks.rows[which, None] + np.arange(size)
            columns = np.pad(rows, ((0, 0), (0, int(self.bias))), constant_values=self.width)
            pairs, upper = np.empty((elements, elements), np.intp), np.triu_indices(elements)
            pairs[upper] = pairs.T[upper] = elements + np.arange(len(upper[0]))
            origin = (self.blocks.offsets[which, None] + np.arange(size))[:, :, None]
            linear, quadratic = (
                origin + size * np.arange(elements),
                origin[..., None] + size * pairs,
            )
            found.append(BlockIndex(rows, columns, linear, quadratic))
        return found

    @cached_property
    def terms(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        """Q's coefficient for each statistic, as scale × v[left] × v[right].

        v is the flattened [A b], then ln|det A|, then 1.
        """
        one = self.width * (self.width + 1) + 1
        left, right, scale = np.full(self.size, one), np.full(self.size, one), np.ones(self.size)
        left[OCCUPANCY] = one - 1
        scale[SQUARES : SQUARES + self.width] = -0.5
        for index in self.indices:
            entries = index.rows[:, :, None] * (self.width + 1) + index.columns[:, None, :]
            a, b = np.triu_indices(entries.shape[2])
            pairs = index.quadratic[:, :, a, b]
            left[index.linear], left[pairs], right[pairs] = (
                entries,
                entries[..., a],
                entries[..., b],
            )
            scale[pairs] = np.where(a == b, -0.5, -1.0)
        return left, right, scale
