"""Choosing a transform for each regression class, and turning the result into HTK's record."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import Array, as_array_like, namespace, to_numpy
from htkio import AdaptationTransform, HTKError, LinearTransform, TransformSet
from htkio.errors import some_of, warn
from htkio.reprs import brief
from mllr.classes import Classes
from mllr.layout import OCCUPANCY, SQUARES, Layout
from mllr.solving import solve
from mllr.statistics import Statistics, coefficients
from mllr.sweeps import CONVERGED, Sweeps

IDENTITY = -1
_LEAST_SCALE = 1e-4  # a constant coefficient would otherwise get no variance at all


@brief
class Estimate(NamedTuple):
    """Transforms for several speakers or clusters."""

    transforms: Array
    """[speaker, class, row, column]: [A b]"""
    auxiliary: Array
    """[speaker]: Q, summed over the classes"""
    nodes: NDArray[np.intp]
    """[speaker, class]: the node whose data gave the transform, or IDENTITY"""


def estimate(
    statistics: Statistics,
    classes: Classes,
    sweeps: Sweeps = CONVERGED,
    min_frames: float = 0.0,
    prior: Statistics | None = None,
) -> Estimate:
    """From [speaker, class] statistics.

    In a tree, a class with too little or singular data takes its nearest sufficient ancestor's
    transform. Otherwise it takes the identity. A [class] `prior`, of the same weight in every
    class, joins the data of each transform but does not count toward `min_frames`.
    """
    layout, values = statistics.layout, statistics.values
    if statistics.shape[1:] != (len(classes),):
        axes = f"[speaker, {len(classes)} classes]"
        raise HTKError(999, f"the statistics must be {axes}, not {statistics.shape}")
    if prior is not None:
        min_frames += float(prior.occupancy.max()) * (1 + 1e-6)
    if not classes.is_tree:
        solution = solve(statistics if prior is None else statistics + prior, sweeps, min_frames)
        nodes = np.where(to_numpy(solution.estimated), np.arange(len(classes)), IDENTITY)
        return Estimate(solution.transforms, solution.auxiliary.sum(-1), nodes)

    xp, pooled = (
        namespace(values),
        Statistics(as_array_like(values, classes.membership) @ values, layout),
    )
    if prior is not None:
        shares = classes.membership / classes.membership.sum(axis=1, keepdims=True)
        pooled += Statistics(as_array_like(values, shares) @ prior.values, layout)
    usable = to_numpy(pooled.occupancy) > min_frames
    depth = max(map(len, classes.paths))
    paths = np.array([path + path[-1:] * (depth - len(path)) for path in classes.paths])
    speakers = np.arange(len(statistics))[:, None]
    table = as_array_like(
        values, np.tile(layout.identity, (len(statistics), usable.shape[1] + 1, 1, 1))
    )
    solved = np.zeros_like(usable)
    while True:  # again only if a node proves singular, so that its ancestor is needed
        candidates = usable[:, paths]
        first = paths[np.arange(len(classes)), candidates.argmax(axis=2)]
        nodes = np.where(candidates.any(axis=2), first, IDENTITY)
        wanted = np.zeros_like(usable)
        wanted[speakers, first] = True
        if not len((todo := np.nonzero(wanted & usable & ~solved))[0]):
            break
        solution = solve(pooled[todo], sweeps)
        table[todo], usable[todo], solved[todo] = (
            solution.transforms,
            to_numpy(solution.estimated),
            True,
        )
    transforms = table[speakers, nodes]
    return Estimate(
        transforms, xp.sum(coefficients(transforms, layout) * values, axis=(1, 2)), nodes
    )


def linear_transform(transform: Array, layout: Layout) -> LinearTransform:
    """A [row, column] transform as HTK stores it."""
    dense, bounds = to_numpy(transform), layout.blocks.rows
    blocks = [dense[a:b, a:b].astype(np.float32) for a, b in pairwise(bounds)]
    log_det = 2 * np.linalg.slogdet(dense[:, :-1])[1] if layout.has_jacobian else 0.0
    return LinearTransform(
        blocks, dense[:, -1].astype(np.float32) if layout.bias else None, float(log_det)
    )


def to_record(
    result: Estimate, speaker: int, layout: Layout, classes: Classes
) -> AdaptationTransform:
    """One speaker's row of an estimate, as HTK stores it."""
    nodes = result.nodes[speaker].tolist()
    used = sorted(set(nodes) - {IDENTITY})
    linears = [
        linear_transform(result.transforms[speaker, nodes.index(node)], layout) for node in used
    ]
    choices = [0 if node == IDENTITY else used.index(node) + 1 for node in nodes]
    adapt_kind = "TREE" if classes.is_tree else "BASE"
    return AdaptationTransform(
        TransformSet(layout.kind, linears), choices, classes.reference, adapt_kind
    )


def with_variance_scales(
    mean_record: AdaptationTransform,
    result: Estimate,
    speaker: int,
    statistics: Statistics,
    classes: Classes,
) -> AdaptationTransform:
    """An MLLRVAR transform over an MLLRMEAN one, from the speaker's [class] statistics.

    Each scale is the average of (o - μ̂)²/σ² over the data that gave the mean transform.
    """
    layout, nodes, linears = statistics.layout, result.nodes[speaker].tolist(), []
    pooled = classes.membership @ to_numpy(statistics.values)
    for node in sorted(set(nodes) - {IDENTITY}):
        values, transform = pooled[node], to_numpy(result.transforms[speaker, nodes.index(node)])
        errors = values[SQUARES : SQUARES + layout.width].copy()
        for index in layout.indices:
            w = transform[index.rows[:, :, None], index.columns[:, None]]
            fitted = (values[index.quadratic] @ w[..., None])[..., 0]
            errors[index.rows] += (w * (fitted - 2 * values[index.linear])).sum(axis=2)
        scales = np.maximum(errors / values[OCCUPANCY], _LEAST_SCALE).astype(np.float32)
        linears.append(
            LinearTransform(list(scales[:, None, None]), log_det=2 * float(np.log(scales).sum()))
        )
    return replace(mean_record, transform_set=TransformSet("MLLRVAR", linears), parent=mean_record)


def warn_of_identities(names: Sequence[str], nodes: NDArray[np.intp]) -> None:
    """Say which speakers or clusters, with [speaker, class] nodes, were left unadapted."""
    left = nodes == IDENTITY
    for which, extent in (
        (left.all(axis=1), ""),
        (left.any(axis=1) & ~left.all(axis=1), "some classes of "),
    ):
        if which.any():
            listed = some_of([names[at] for at in np.flatnonzero(which).tolist()])
            warn(
                f"too little or singular data, so the transform is the identity for {extent}{listed}"
            )
