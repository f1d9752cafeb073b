"""Semi-tied covariances (Gales, 1999): a transform for each class under which they are diagonal."""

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
from htkio.errors import warn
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


def _statistics(
    layout: Layout, counts: Doubles, covariances: Doubles, variances: Doubles
) -> Statistics:
    values = np.zeros(layout.size)
    values[OCCUPANCY] = counts.sum()
    products = np.tensordot(counts[:, None] / variances, covariances, (0, 0))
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
) -> SemiTied:
    """From sums with full covariances. Variances are floored at a share of their class's average."""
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
        weights, spreads, matrix = counts[own], covariances[own], np.eye(layout.width)
        for iteration in range(iterations + 1):
            diagonals = spreads.diagonal(axis1=1, axis2=2)
            floor = floor_share * np.average(diagonals, 0, weights if weights.any() else None)
            floored = np.maximum(diagonals, np.maximum(floor, 1e-30))
            if not iteration:
                floored = models.variances[variance_rows[own]].astype(np.float64)
            misfits = (np.log(floored) + diagonals / floored).sum(axis=1)
            history[iteration] += weights @ (np.linalg.slogdet(matrix)[1] - misfits / 2)
            if iteration < iterations:
                step, _, estimated = solve(
                    _statistics(layout, weights, spreads, floored), settings.sweeps
                )
                if not estimated and not iteration:
                    warn(
                        f"class {klass + 1} has too little or singular data, so its transform is the identity"
                    )
                matrix, spreads = step[:, :-1] @ matrix, step[:, :-1] @ spreads @ step[:, :-1].T
        means[mean_rows[own]] = (models.means[mean_rows[own]] + shifts[own]) @ matrix.T
        variances[variance_rows[own]] = floored
        linears.append(linear_transform(np.pad(matrix, ((0, 0), (0, 1))), layout))
        linears[-1].variance_floor = floor.astype(np.float32)
    transform = AdaptationTransform(
        TransformSet("SEMIT", linears), list(range(1, len(linears) + 1)), classes.reference
    )
    new = replace(models, means=means, variances=variances).with_fresh_gconsts()
    return SemiTied(new, transform, (history / counts.sum()).tolist())


class SemiTiedOptions(NamedTuple):
    """How semi-tied transforms are estimated and stored."""

    settings: TransformSettings
    name: str = "SEMITIED"
    iterations: int = 10
    floor_share: float = 0.1
    as_input_transform: bool = False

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
        )

    def check(self, models: ModelSet, has_parents: bool) -> None:
        classes, options = self.settings.classes, models.options
        if classes.is_tree or has_parents or options.parent_transform:
            raise HTKError(999, "a semi-tied transform cannot have a regression tree or a parent")
        if self.as_input_transform and (len(classes) > 1 or options.input_transform):
            raise HTKError(
                999, "SEMITIED2INPUTXFORM needs one class, and models with no input transform"
            )

    def estimate(self, models: ModelSet, sums: Accumulators) -> SemiTied:
        """The new models name their transform, or hold it."""
        found = estimate_semi_tied(models, sums, self.settings, self.iterations, self.floor_share)
        models = found.models
        if not self.as_input_transform:
            models.options = replace(models.options, parent_transform=self.name)
            return found
        [linear] = cast(AdaptationTransform, found.transform).transform_set.transforms
        if (floor := models.macros["v"].get("varFloor1")) is not None:
            models.variances[floor.value] = linear.variance_floor
        record = InputTransform(
            replace(linear, variance_floor=None), models.options.kind or Kind("USER")
        )
        models.options = replace(models.options, input_transform=record)
        return found._replace(transform=record)
