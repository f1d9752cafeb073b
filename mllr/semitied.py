"""Semi-tied covariances (Gales, 1999): a transform for each class under which they are diagonal.

HLDA (Kumar and Andreou, 1998) is the same, except that in the last few dimensions all Gaussians
are alike, so that those can be dropped.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from htkio import (
    AdaptationTransform,
    Config,
    HTKError,
    InputTransform,
    Kind,
    ModelSet,
    TransformSet,
)
from htkio.errors import UnsupportedError, warn
from htkio.models.accumulators import Accumulators
from mllr.applying import Adapter
from mllr.estimation import linear_transform
from mllr.layout import OCCUPANCY, Layout
from mllr.settings import TransformOptions, TransformSettings
from mllr.solving import solve
from mllr.statistics import Statistics

Doubles = NDArray[np.float64]


class SemiTied(NamedTuple):
    models: ModelSet
    """With means and variances in the transformed space."""
    transform: AdaptationTransform | InputTransform
    history: list[float]
    """The auxiliary function a frame, less its 2π terms, at the start and after each iteration."""


class _Scatter(NamedTuple):
    """The data of one class."""

    counts: Doubles
    """[Gaussian]"""
    within: Doubles
    """[Gaussian, element]: the upper triangles of the covariances."""
    total: Doubles
    """[dimension, dimension]: the covariance of all the frames."""
    useful: int
    """Dimensions after these have the total's variance in every Gaussian."""

    @classmethod
    def of(cls, counts: Doubles, means: Doubles, within: Doubles, useful: int) -> "_Scatter":
        shares = counts / (counts.sum() or 1)
        centred = means - shares @ means
        total = np.tensordot(shares, within, 1) + (centred.T * shares) @ centred
        return cls(counts, within[:, *np.triu_indices(len(total))].copy(), total, useful)

    def variances(self, matrix: Doubles) -> Doubles:
        """[Gaussian, dimension], of the features that the matrix makes."""
        rows, columns = np.triu_indices(len(matrix))
        terms = matrix[:, rows] * matrix[:, columns] * np.where(rows == columns, 1, 2)
        diagonals = self.within @ terms.T
        diagonals[:, self.useful :] = (matrix @ self.total @ matrix.T).diagonal()[self.useful :]
        return diagonals

    def weighted(self, matrix: Doubles, variances: Doubles) -> Doubles:
        """[row, dimension, dimension]: Σ count × covariance / the row's variance, under the matrix."""
        weights, (rows, columns) = self.counts[:, None] / variances, np.triu_indices(len(matrix))
        sums = np.empty((len(matrix),) * 3)
        sums[:, rows, columns] = sums[:, columns, rows] = weights.T @ self.within
        sums[self.useful :] = weights.sum(axis=0)[self.useful :, None, None] * self.total
        return matrix @ sums @ matrix.T

    def by_fisher_ratio(self) -> Doubles:
        """The permutation that puts last the dimensions in which the Gaussians differ least."""
        within = (self.counts @ self.within)[np.equal(*np.triu_indices(len(self.total)))]
        order = np.argsort(within / self.total.diagonal(), kind="stable")
        return np.eye(len(order))[order]


def _statistics(layout: Layout, frames: float, products: Doubles) -> Statistics:
    values = np.zeros(layout.size)
    values[OCCUPANCY] = frames
    for index in layout.indices:
        columns = index.columns[:, None]
        values[index.quadratic] = products[
            index.rows[:, :, None, None], columns[..., None], columns[:, :, None]
        ]
    return Statistics(values, layout)


def estimate_semi_tied(
    models: ModelSet,
    sums: Accumulators,
    settings: TransformSettings,
    iterations: int,
    floor_share: float,
    nuisance: int = 0,
    by_fisher_ratio: bool = True,
) -> SemiTied:
    """From sums with full covariances. Variances are floored at a share of their class's average.

    For HLDA, `nuisance` dimensions are made uninformative, and left last. They start as those with
    the lowest Fisher ratio, or else as the last ones.
    """
    layout, classes, (mean_rows, variance_rows, full, _) = (
        settings.layout,
        settings.classes,
        models.gaussians,
    )
    if full.any() or np.bincount(mean_rows).max() > 1 or np.bincount(variance_rows).max() > 1:
        raise HTKError(
            999, "semi-tied transforms need diagonal models with no tied means or variances"
        )
    if set(models.options.stream_widths) != {layout.width}:
        raise HTKError(
            999, f"the block sizes {layout.block_sizes} must add up to each stream's width"
        )
    counts = sums.mean_counts[mean_rows]
    seen, divisors = counts > 0, np.where(counts > 0, counts, 1)[:, None]
    shifts = sums.mean_sums[mean_rows] / divisors
    covariances = (
        sums.covariance_sums[variance_rows] / divisors[:, :, None]
        - shifts[:, :, None] * shifts[:, None]
    )
    covariances[~seen] = models.variances[variance_rows[~seen], :, None] * np.eye(layout.width)

    means, variances = models.means.copy(), models.variances.copy()
    linears, history = [], np.zeros(iterations + 1)
    for klass in range(len(classes)):
        own = np.flatnonzero(classes.class_of == klass)
        weights, centres = counts[own], models.means[mean_rows[own]] + shifts[own]
        scatter = _Scatter.of(weights, centres, covariances[own], layout.width - nuisance)
        matrix = scatter.by_fisher_ratio() if nuisance and by_fisher_ratio else np.eye(layout.width)
        for iteration in range(iterations + 1):
            diagonals = scatter.variances(matrix)
            floor = floor_share * np.average(diagonals, 0, weights if weights.any() else None)
            floored = np.maximum(diagonals, np.maximum(floor, 1e-30))
            if not iteration and not nuisance:
                floored = models.variances[variance_rows[own]].astype(np.float64)
            misfits = (np.log(floored) + diagonals / floored).sum(axis=1)
            history[iteration] += weights @ (np.linalg.slogdet(matrix)[1] - misfits / 2)
            if iteration < iterations:
                statistics = _statistics(layout, weights.sum(), scatter.weighted(matrix, floored))
                step, _, estimated = solve(statistics, settings.sweeps)
                if not estimated and not iteration:
                    warn(
                        f"class {klass + 1} has too little or singular data, so its transform is the identity"
                    )
                matrix = step[:, :-1] @ matrix
        means[mean_rows[own]] = centres @ matrix.T
        variances[variance_rows[own]] = floored
        linears.append(linear_transform(np.pad(matrix, ((0, 0), (0, 1))), layout))
        linears[-1].variance_floor = floor.astype(np.float32)
    transform = AdaptationTransform(
        TransformSet("SEMIT", linears), list(range(1, len(linears) + 1)), classes.reference
    )
    new = replace(models, means=means, variances=variances).with_fresh_gconsts()
    return SemiTied(new, transform, (history / counts.sum()).tolist())


def _truncated(models: ModelSet, width: int) -> ModelSet:
    return replace(
        models,
        options=replace(models.options, stream_widths=(width,)),
        means=models.means[:, :width].copy(),
        mean_widths=np.minimum(models.mean_widths, width),
        variances=models.variances[:, :width].copy(),
        variance_widths=np.minimum(models.variance_widths, width),
        inverse_covariances=models.inverse_covariances[:, :width, :width],
    ).with_fresh_gconsts()


class SemiTiedOptions(NamedTuple):
    """How semi-tied transforms are estimated and stored."""

    settings: TransformSettings
    name: str = "SEMITIED"
    iterations: int = 10
    floor_share: float = 0.1
    as_input_transform: bool = False
    nuisance: int = 0
    """The dimensions that HLDA removes."""
    by_fisher_ratio: bool = True

    @classmethod
    def from_config(cls, adapter: Adapter, config: Config | None = None) -> "SemiTiedOptions":
        """As the HADAPT variables say, with HTK's defaults."""
        variables = (config or Config()).module("HADAPT")
        usual = cls(TransformOptions().resolve(adapter, config, ("SEMIT",), like_herest=True))
        return usual._replace(
            name=variables.text("SEMITIEDMACRO", usual.name),
            iterations=variables.integer("MAXSEMITIEDITER", usual.iterations),
            floor_share=variables.number("SEMITIEDFLOOR", usual.floor_share, least=0),
            as_input_transform=variables.flag("SEMITIED2INPUTXFORM"),
            nuisance=variables.integer("NUMNUISANCEDIM", 0),
            by_fisher_ratio=variables.flag("INITNUISANCEFR", True),
        )

    def check(self, models: ModelSet, has_parents: bool) -> None:
        classes, options = self.settings.classes, models.options
        if classes.is_tree or has_parents or options.parent_transform:
            raise HTKError(999, "a semi-tied transform cannot have a regression tree or a parent")
        if self.as_input_transform and (len(classes) > 1 or options.input_transform):
            raise HTKError(
                999, "SEMITIED2INPUTXFORM needs one class, and models with no input transform"
            )
        if self.nuisance >= models.width:
            raise HTKError(
                999, f"NUMNUISANCEDIM must be less than the models' {models.width} dimensions"
            )
        if self.nuisance and not (
            self.as_input_transform and self.settings.layout.block_sizes == (models.width,)
        ):
            raise UnsupportedError(
                999, "HLDA is supported only as one full input transform (SEMITIED2INPUTXFORM = T)"
            )

    def estimate(self, models: ModelSet, sums: Accumulators) -> SemiTied:
        """The new models name their transform, or hold it."""
        found = estimate_semi_tied(
            models,
            sums,
            self.settings,
            self.iterations,
            self.floor_share,
            self.nuisance,
            self.by_fisher_ratio,
        )
        models = found.models
        if not self.as_input_transform:
            models.options = replace(models.options, parent_transform=self.name)
            return found
        [linear] = cast(AdaptationTransform, found.transform).transform_set.transforms
        if (floor := models.macros["v"].get("varFloor1")) is not None:
            models.variances[floor.value] = linear.variance_floor
        if self.nuisance:
            useful = models.width - self.nuisance
            models = _truncated(models, useful)
            linear = replace(linear, blocks=[linear.blocks[0][:useful]])
        record = InputTransform(
            replace(linear, variance_floor=None), models.options.kind or Kind("USER")
        )
        models.options = replace(models.options, input_transform=record)
        return found._replace(models=models, transform=record)
