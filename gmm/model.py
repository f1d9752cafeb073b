"""A model set packed for computation."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import Array, as_array_like, checked_indices, starts_of
from gmm.runtime.types import Float1, Float3, Int1
from htkio import HTKError, ModelSet
from htkio.models.sets import ABSENT, MIN_WEIGHT
from htkio.reprs import brief

IMPOSSIBLE = -1e30
"""The log of zero. It is finite so that differences of two stay numbers."""


class Topology(NamedTuple):
    """The shape of every HMM."""

    starts: Int1
    """[HMM + 1] into `states`"""
    states: Int1
    matrix: Int1
    """[HMM]"""
    log_transitions: Float3
    """[matrix, from, to]; the entry state is first, and the exit follows the emitting states."""

    @classmethod
    def of(cls, models: ModelSet) -> "Topology":
        size = max(map(len, models.transitions))
        probabilities = np.zeros((len(models.transitions), size, size), np.float32)
        for table, matrix in zip(probabilities, models.transitions, strict=True):
            table[: len(matrix) - 1, 1 : len(matrix)] = matrix[:-1, 1:]
        states, matrices, _ = zip(*models.hmms, strict=True)
        starts = starts_of(list(map(len, states)))
        flat = np.fromiter(chain.from_iterable(states), np.int32)
        own = checked_indices(matrices, len(probabilities), "the HMMs' transition matrices")
        if (np.array(list(map(len, models.transitions)))[own] != np.diff(starts) + 2).any():
            raise HTKError(7032, "an HMM's transition matrix does not fit its number of states")
        flat = checked_indices(flat, len(models.states), "the HMMs' states")
        return cls(starts, flat, own, _log(probabilities, probabilities > 0))


class Densities(NamedTuple):
    """Every state's output distribution. Components are numbered as in the model set."""

    streams: int
    starts: Int1
    """[mixture + 1] into the components; mixture = state * streams + stream"""
    codebook: Int1
    """[mixture]: equal for mixtures that differ only in their weights"""
    gaussian: Int1
    """[component]"""
    column: Int1
    """[component]: its first column of the projected features"""
    constant: Float1
    """[component]: ln weight - GCONST / 2"""
    stream_weights: Float1
    """[mixture]"""
    whitening: Float3
    """[Gaussian, dimension, coefficient]: -ln N(x) is half the sum of squares of these rows' values.

    A diagonal Gaussian's row i is (scale, shift) for x_i; a full one's is a row of an upper
    triangular matrix, then the shift.
    """
    full: int


def _log(values: NDArray[np.float32], possible: NDArray[np.bool_]) -> NDArray[np.float32]:
    return np.log(values, where=possible, out=np.full_like(values, IMPOSSIBLE))


def _check_references(models: ModelSet) -> None:
    """A model set can be edited in Python, and kernels follow its indices without looking."""
    starts, members, weights = models.mixtures
    sizes = np.diff(starts)
    if len(sizes) != len(models.states) * models.streams or starts[0] or sizes.min() < 1:
        raise HTKError(7032, "the models need a mixture for each stream of each state")
    if not starts[-1] == len(members) == len(weights):
        raise HTKError(7032, "the models need a Gaussian and a weight for each component")
    if max(models.options.stream_widths) > models.means.shape[1]:
        raise HTKError(7032, "the models' means are narrower than their streams")
    checked_indices(
        members[members != ABSENT], len(models.gaussians.mean), "the mixtures' Gaussians"
    )


@brief
@dataclass(frozen=True, eq=False)
class AcousticModel:
    """Gaussians and topology in arrays. An adapted model is a `dataclasses.replace` of another."""

    source: ModelSet
    topology: Topology
    means: NDArray[np.float32]
    """[Gaussian, dimension]"""
    precisions: NDArray[np.float32]
    """[Gaussian, dimension]: inverse variances, and zero beyond a stream's width"""
    gconsts: NDArray[np.float64]
    """[Gaussian], less twice the log Jacobian of the Gaussian's view"""
    views: NDArray[np.float64] | None = None
    """[view, width, width + 1]: affine maps [A b] through which Gaussians see the features"""
    view_of: NDArray[np.int32] | None = None
    """[Gaussian]"""

    def __post_init__(self) -> None:
        """Kernels trust these tables, and callers may have replaced any of them."""
        count, size = len(self.source.gaussians.mean), self.source.means.shape[1]
        tables: list[tuple[str, tuple[int, ...], type]] = [
            ("means", (count, size), np.float32),
            ("precisions", (count, size), np.float32),
            ("gconsts", (count,), np.float64),
        ]
        if self.views is not None or self.view_of is not None:
            views = 0 if self.views is None else len(self.views)
            tables.append(("views", (views, self.width, self.width + 1), np.float64))
            tables.append(("view_of", (count,), np.int32))
        for name, shape, dtype in tables:
            if (found := np.shape(getattr(self, name))) != shape:
                raise HTKError(7032, f"the model's {name} have the shape {found}, not {shape}")
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))
        if self.view_of is not None:
            checked_indices(self.view_of, views, "the model's view_of")

    @classmethod
    def of(cls, models: ModelSet) -> "AcousticModel":
        """Pack a model set, as `htkio.read_models` gives it."""
        if not models.logical:
            raise HTKError(7035, f"there are no HMMs in {', '.join(models.files) or 'the models'}")
        _check_references(models)
        mean, covariance, full, stored = models.gaussians
        variances = models.variances
        inverses = np.divide(1, variances, where=variances > 0, out=np.zeros_like(variances))
        precisions = np.zeros((len(mean), inverses.shape[1]), np.float32)
        precisions[~full] = inverses[covariance[~full]]
        gconsts = stored.astype(np.float64)
        if np.isnan(stored).any():
            gconsts = np.where(np.isnan(stored), models.computed_gconsts(), gconsts)
        if (transform := models.input_transform) is not None:
            gconsts -= transform.transform.log_det
        return cls(models, Topology.of(models), models.means[mean], precisions, gconsts)

    def __getstate__(self) -> dict[str, object]:
        """Cached tables are sooner made than sent."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def width(self) -> int:
        return self.source.width

    @property
    def digest(self) -> str:
        """Equal only for models with the same parameters, in the same order."""
        import hashlib

        transform, digest = self.source.input_transform, hashlib.sha256()
        for table in (
            *(self.means, self.precisions, self.source.inverse_covariances, self.views),
            *(*self.source.mixtures, *self.topology, transform and transform.transform.matrix),
        ):
            if table is not None:
                digest.update(np.ascontiguousarray(table, "<f4").data)
        return digest.hexdigest()

    def require_same_mixtures(self, other: "AcousticModel") -> None:
        """For a model whose posteriors are to be summed as this one's."""
        if other.source is not self.source and not (
            other.means.shape == self.means.shape
            and other.source.options.stream_widths == self.source.options.stream_widths
            and np.array_equal(other.source.mixtures.starts, self.source.mixtures.starts)
        ):
            raise HTKError(7032, "the aligning model must be the same model, or adapted from it")

    @property
    def is_diagonal(self) -> bool:
        return not self.source.gaussians.full.any()

    @cached_property
    def component_columns(self) -> NDArray[np.int32]:
        """[component]: where its stream and view begin among the rows that `project` returns."""
        columns = starts_of(self.source.options.stream_widths)[self.source.component_streams]
        if self.view_of is None:
            return columns
        return columns + self.width * self.view_of[self.source.mixtures.gaussian]

    def means_of(self, name: str) -> list[NDArray[np.float32]]:
        """[component, coefficient] for each emitting state (and stream) of a logical model."""
        source = self.source
        if name not in source.logical:
            raise HTKError(7035, f"there is no model {name}")
        (starts, members, _), found = source.mixtures, []
        for state in source.hmms[source.logical[name]].states:
            for stream, width in enumerate(source.options.stream_widths):
                mixture = state * source.streams + stream
                own = members[starts[mixture] : starts[mixture + 1]]
                found.append(self.means[own[own != ABSENT], :width])
        return found

    def transform_features(
        self, features: NDArray[np.floating], view: int | None = None
    ) -> NDArray[np.float32]:
        """[frame, coefficient] features under this model's CMLLR transform, if it has one.

        With several classes, `view` chooses one; `view_of` says which each Gaussian sees.
        """
        seen = self.project(np.asarray(features, np.float32).T)
        if view is None and len(seen) > self.width:
            raise HTKError(999, f"the model has {len(seen) // self.width} views: choose one")
        return np.asarray(np.split(seen, len(seen) // self.width)[view or 0].T)

    def project(self, by_coefficient: Array) -> Array:
        """[coefficient, frame] features as each view sees them: [view × coefficient, frame]."""
        if len(by_coefficient) != self.width:
            raise HTKError(
                2350, f"the models need {self.width} coefficients, not {len(by_coefficient)}"
            )
        if self.views is None:
            return by_coefficient
        stacked = self.views.reshape(-1, self.width + 1).astype(np.float32)
        projected = as_array_like(by_coefficient, stacked[:, :-1].copy()) @ by_coefficient
        projected += as_array_like(by_coefficient, stacked[:, -1:])
        return projected

    @cached_property
    def densities(self) -> Densities:
        if (parent := self.source.options.parent_transform) and self.views is None:
            raise HTKError(7035, f"these models need their transform {parent}: see mllr.Adapter")
        starts, members, weights = self.source.mixtures
        gaussian = np.maximum(members, 0)
        log_weights = _log(weights, (members != ABSENT) & (weights > MIN_WEIGHT))
        codebook = np.arange(len(starts) - 1, dtype=np.int32)
        if np.count_nonzero(members != ABSENT) > len(self.means):
            first: dict[bytes, int] = {}
            for mixture, (start, end) in enumerate(pairwise(starts.tolist())):
                codebook[mixture] = first.setdefault(gaussian[start:end].tobytes(), mixture)
        constant = (log_weights - self.gconsts[gaussian] / 2).astype(np.float32)
        return Densities(
            self.source.streams,
            starts.astype(np.int32, copy=False),
            codebook,
            gaussian.astype(np.int32, copy=False),
            self.component_columns,
            constant,
            np.ones(len(codebook), np.float32),
            self.whitening,
            not self.is_diagonal,
        )

    @cached_property
    def weighted_densities(self) -> Densities:
        """With the streams' weights, which HTK's searches use and its re-estimation does not."""
        source = self.source
        if source.streams == 1:
            return self.densities
        weights = np.ones((len(source.states), source.streams), np.float32)
        for row, state in zip(weights, source.states, strict=True):
            if state.stream_weights != ABSENT:
                row[:] = source.vectors[state.stream_weights]
        return self.densities._replace(stream_weights=weights.ravel())

    def seen_through(
        self, views: NDArray[np.float64], view_of: NDArray[np.int32], gconsts: NDArray[np.float64]
    ) -> "AcousticModel":
        """The same Gaussians with other views, sharing the largest of their tables."""
        model = replace(self, views=views, view_of=view_of, gconsts=gconsts)
        vars(model)["whitening"] = self.whitening
        return model

    @cached_property
    def whitening(self) -> NDArray[np.float32]:
        """As `Densities` describes it."""
        scales = np.sqrt(self.precisions)
        if self.is_diagonal:
            table = np.empty((*scales.shape, 2), np.float32)
            table[..., 0] = scales
            np.multiply(np.negative(scales, out=scales), self.means, out=table[..., 1])
            return table
        source, size = self.source, scales.shape[1]
        full = source.gaussians.full
        factors = np.linalg.cholesky(source.padded_inverse_covariances()).swapaxes(1, 2)
        factors *= (np.arange(size) < source.inverse_covariance_widths[:, None])[:, :, None]
        matrices = scales[:, :, None] * np.eye(size)
        matrices[full] = factors[source.gaussians.covariance[full]]
        shifts = -matrices @ self.means[:, :, None]
        return np.concatenate([matrices, shifts], axis=2).astype(np.float32)
