"""New parameters from the sums: maximum likelihood, or MAP with the old ones as the prior."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import Config, HTKError, ModelSet
from htkio.models.accumulators import Accumulators
from htkio.models.sets import ABSENT, MIN_WEIGHT
from htkio.reprs import brief

Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

_COLLAPSED = 1e-8  # of the old variance: what is left when all the frames are the same


def require_updates(letters: str) -> None:
    if not set(letters) <= set("tmvwsp"):
        raise HTKError(2320, f"the updates are any of the small letters tmvw, not {letters}")


@brief
@dataclass(frozen=True, eq=False)
class Rules:
    """What re-estimation changes, and its floors."""

    updates: str = "tmvw"
    """Transitions, means, variances and weights."""
    min_examples: int = 3
    min_variance: float = 0.0
    """A `varFloor` macro replaces it."""
    min_weight: float = 0.0
    prior_frames: float = 0.0
    """MAP's τ; at 0 the estimates are maximum likelihood."""
    variance_floors: Doubles | None = None
    """[Gaussian, dimension], which replace both other floors"""

    def __post_init__(self) -> None:
        require_updates(self.updates)

    @classmethod
    def for_map(cls, updates: str, config: Config) -> "Rules":
        """As the HMAP variables say, with HTK's defaults."""
        settings = config.module("HMAP")
        return cls(
            updates,
            settings.integer("MINEGS", 0),
            settings.number("MINVAR", 0),
            settings.number("MIXWEIGHTFLOOR", 0) * MIN_WEIGHT,
            settings.number("MAPTAU", 20, least=0),
        )


@brief
class Updated(NamedTuple):
    """New models, and what their estimation came up against."""

    models: ModelSet
    rare: list[str]
    """Models with too few examples, which change only in the parts that others share."""
    floored_elements: int
    floored_gaussians: int
    collapsed: int
    """Covariances that kept old values, since the data gave a singular one and no floor held."""


def _transitions(models: ModelSet, counts: Doubles, hmms: list[int]) -> list[NDArray[np.float32]]:
    sizes = list(map(len, models.transitions))
    totals = counts.sum(axis=2, keepdims=True)
    shares, is_seen = (counts / np.where(totals > 0, totals, 1)).astype(np.float32), totals > 0
    matrices = list(models.transitions)
    for at in {models.hmms[hmm].transitions for hmm in hmms}:
        size = sizes[at]
        matrices[at] = np.where(is_seen[at, :size], shares[at, :size, :size], matrices[at])
    return matrices


def _weights(
    models: ModelSet, sums: Accumulators, rules: Rules, chosen: Mask
) -> NDArray[np.float32]:
    starts, members, old = models.mixtures
    sizes = np.diff(starts)

    def totals(values: Doubles) -> Doubles:
        return np.repeat(np.add.reduceat(values, starts[:-1]), sizes)

    chosen = chosen & np.repeat((sums.mixtures > 0) & (sizes > 1), sizes)
    widths = models.mean_widths[models.gaussians.mean[members]]
    counts = sums.components + np.maximum(old * widths * rules.prior_frames - 1, 0)
    weights = counts / np.maximum(totals(counts), 1e-300)
    weights[weights <= MIN_WEIGHT] = 0
    if rules.min_weight:
        if rules.min_weight * sizes.max() > 1:
            raise HTKError(
                2327, f"{sizes.max()} weights cannot all be {rules.min_weight:g} or more"
            )
        low = weights <= rules.min_weight
        floors = rules.min_weight * (low & (members != ABSENT))
        weights = floors + ~low * weights * (1 - totals(floors)) / np.maximum(
            totals(weights * ~low), 1e-300
        )
    return np.where(chosen, weights, old).astype(np.float32)


def stream_floors(models: ModelSet, least: float) -> Doubles:
    """[Gaussian, dimension]: each stream's `varFloor` macro, or else `least`."""
    floors = np.full((models.streams, models.means.shape[1]), float(least))
    for stream, width in enumerate(models.options.stream_widths):
        if (macro := models.macros["v"].get(f"varFloor{stream + 1}")) is not None:
            if models.variance_widths[macro.value] != width:
                raise HTKError(7023, f"varFloor{stream + 1} does not have {width} elements")
            floors[stream] = models.variances[macro.value]
    return floors[models.gaussian_streams]


def _covariances(
    models: ModelSet, sums: Accumulators, rules: Rules, live: NDArray[np.integer], shifts: Doubles
) -> Updated:
    """`live` are the Gaussians to update, and `shifts` how far each mean has moved."""
    all_rows, tau, size = models.covariance_rows, rules.prior_frames, models.means.shape[1]
    rows, first = np.unique(all_rows[live], return_index=True)
    owners, counts = live[first], sums.covariance_counts[rows, None]
    mean_rows = models.gaussians.mean[owners]
    # A shared covariance stays about the old means, since the sums do not say whose frames moved.
    shift = shifts[mean_rows] * (np.bincount(all_rows)[rows, None] == 1)
    # Σγ(o - μ')² is Σγ(o - μ)² less (n + 2τ)·shift², as Σγ(o - μ) = (n + τ)·shift.
    moved, total = (counts + 2 * tau) * shift, counts + tau
    floors = (
        stream_floors(models, rules.min_variance)
        if rules.variance_floors is None
        else rules.variance_floors
    )[owners]
    inside = np.arange(size) < models.mean_widths[mean_rows, None]
    squares, diagonals = sums.covariance_sums[rows], np.searchsorted(rows, len(models.variances))

    variances, d = models.variances.copy(), slice(diagonals)
    old = variances[rows[d]]
    own_squares = squares[d] if squares.ndim == 2 else squares[d].diagonal(axis1=1, axis2=2)
    estimates = (tau * old + own_squares - moved[d] * shift[d]) / total[d]
    floored = np.zeros_like(inside)
    floored[d], estimates = estimates < floors[d], np.maximum(estimates, floors[d])
    sound = (estimates > _COLLAPSED * old) & inside[d]
    variances[rows[d]] = np.where(sound, estimates, old)
    collapsed = np.count_nonzero((sound != inside[d]).any(axis=1))

    inverses, f = models.inverse_covariances.copy(), slice(diagonals, None)
    if diagonals < len(rows):
        own_rows, i = rows[f] - len(variances), np.arange(size)
        previous = np.linalg.inv(models.padded_inverse_covariances()[own_rows])
        matrices = (tau * previous + squares[f] - moved[f, :, None] * shift[f, None]) / total[
            f, None
        ]
        floored[f] = matrices[:, i, i] < floors[f]
        matrices[:, i, i] = np.where(inside[f], np.maximum(matrices[:, i, i], floors[f]), 1)
        scales = previous[:, i, i] ** -0.5
        usable = (
            np.linalg.eigvalsh(matrices * scales[:, :, None] * scales[:, None])[:, 0]
            > 100 * _COLLAPSED
        )
        inverses[own_rows[usable]] = np.linalg.inv(matrices[usable]) * inside[f][usable, None]
        collapsed += np.count_nonzero(~usable)
    floored &= inside
    models = replace(models, variances=variances, inverse_covariances=inverses)
    return Updated(models, [], int(floored.sum()), int(floored.any(axis=1).sum()), int(collapsed))


def update(models: ModelSet, sums: Accumulators, rules: Rules = Rules()) -> Updated:
    """New models from `accumulate`'s sums.

    A tied parameter is updated, from all its owners' data, if any owner has enough examples."""
    if (sums.mean_sums.shape, len(sums.components)) != (
        models.means.shape,
        len(models.mixtures.weight),
    ):
        raise HTKError(7150, "the sums were accumulated with other models")
    physical = models.physical_models()
    has_enough = (sums.examples >= rules.min_examples).tolist()
    hmms = [hmm for hmm in physical.values() if has_enough[hmm]]
    rare = [name for name, hmm in physical.items() if not has_enough[hmm]]
    chosen, new = models.components_of(hmms), replace(models)
    if "t" in rules.updates:
        new.transitions = _transitions(models, sums.transitions, hmms)
    if "w" in rules.updates:
        new.mixtures = models.mixtures._replace(weight=_weights(models, sums, rules, chosen))
    live = np.flatnonzero(
        np.bincount(models.mixtures.gaussian[chosen & (new.mixtures.weight > MIN_WEIGHT)])
    )

    shifts = np.zeros(models.means.shape)
    if "m" in rules.updates:
        rows = models.gaussians.mean[live]
        rows = rows[sums.mean_counts[rows] > 0]
        shifts[rows] = sums.mean_sums[rows] / (sums.mean_counts[rows, None] + rules.prior_frames)
        new.means = (models.means + shifts).astype(np.float32)
    result = Updated(new, [], 0, 0, 0)
    if "v" in rules.updates:
        result = _covariances(
            new, sums, rules, live[sums.covariance_counts[models.covariance_rows[live]] > 0], shifts
        )
    return result._replace(models=result.models.with_fresh_gconsts(), rare=rare)
