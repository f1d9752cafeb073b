"""Building a regression tree by splitting the Gaussians' means again and again."""

import heapq
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from htkio import BaseClasses, HTKError, ModelSet, RegressionTree
from htkio.errors import warn
from htkio.models.items import matching_hmms, name_components
from htkio.models.mmf import Record, format_records
from htkio.outputs import save_files

Members = NDArray[np.intp]
_MOST_ITERATIONS = 50
LEAVES = 32


def _scatter(points: NDArray[np.floating], weights: NDArray[np.floating]) -> float:
    return float(weights @ ((points - np.average(points, 0, weights)) ** 2).sum(axis=1))


def _halve(points: NDArray[np.floating], weights: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Two-means, started from the two sides of the principal axis."""
    centred = points - np.average(points, 0, weights)
    side = centred @ np.linalg.eigh(centred.T * weights @ centred)[1][:, -1] > 0
    for _ in range(_MOST_ITERATIONS):
        if side.all() or not side.any():
            break
        a, b = (np.average(centred[half], 0, weights[half]) for half in (side, ~side))
        side, before = (centred - (a + b) / 2) @ (a - b) > 0, side
        if (side == before).all():
            break
    return side


def build_tree(
    models: ModelSet,
    occupancies: NDArray[np.float64],
    leaves: int = LEAVES,
    apart: Sequence[str] = (),
) -> tuple[BaseClasses, RegressionTree]:
    """From [state] occupancies. The tree holds its base classes inline.

    Streams are parted first, and then the models that match `apart`, such as silence. After that
    the leaf with the most scatter is split, with dimensions scaled by the average variance.
    """
    if models.gaussians.full.any():
        raise HTKError(999, "models with full covariances cannot be adapted")
    starts, members, mix_weights = models.mixtures
    components = np.flatnonzero(models.listed_components())
    frames = np.repeat(np.repeat(occupancies, models.streams), np.diff(starts)) * mix_weights
    weights = (
        np.bincount(members[components], frames[components], len(models.gaussians.mean)) + 1e-6
    )
    spread = np.average(models.variances[models.gaussians.covariance], 0, weights)
    points = models.means[models.gaussians.mean] / np.sqrt(spread)
    special = np.zeros(len(weights), bool)
    for pattern in apart:
        if not (hmms := matching_hmms(models, pattern)):
            raise HTKError(7230, f"no model matches {pattern}")
        special[members[models.components_of(hmms)]] = True

    numbers, children = count(2), dict[int, tuple[int, ...]]()
    groups: dict[int, Members] = {1: np.unique(members[components]).astype(np.intp)}

    def split(node: int, keys: NDArray[np.integer] | NDArray[np.bool_]) -> tuple[int, ...]:
        if len(values := np.unique(keys)) > 1:
            own = groups.pop(node)
            children[node] = tuple(next(numbers) for _ in values)
            groups.update(
                zip(children[node], (own[keys == value] for value in values), strict=True)
            )
        return children.get(node, ())

    for keys in models.gaussian_streams, special:
        for node in list(groups):
            split(node, keys[groups[node]])
    heap: list[tuple[float, int]] = []
    fresh = tuple(groups)
    while len(groups) < leaves and (fresh or heap):
        for node in fresh:
            heapq.heappush(heap, (-_scatter(points[groups[node]], weights[groups[node]]), node))
        _, node = heapq.heappop(heap)
        fresh = split(node, _halve(points[groups[node]], weights[groups[node]]))
    if len(groups) != leaves:
        warn(f"these models give {len(groups)} classes, not {leaves}")

    class_of = np.zeros(len(weights), np.intp)
    for klass, node in enumerate(sorted(groups)):
        class_of[groups[node]] = klass
    listed = defaultdict(list)
    chosen = components[np.unique(members[components], return_index=True)[1]]
    for klass, item in zip(
        class_of[members[chosen]].tolist(), name_components(models, chosen.tolist()), strict=True
    ):
        listed[klass].append(item)
    item_lists = ["{" + ",".join(listed[klass]) + "}" for klass in range(len(groups))]
    base = BaseClasses(
        item_lists, stream_widths=models.options.stream_widths * (models.streams > 1)
    )
    return base, RegressionTree(
        base, children, {node: (n,) for n, node in enumerate(sorted(groups), 1)}
    )


def write_tree(stem: str, base: BaseClasses, tree: RegressionTree) -> None:
    """As STEM.base and STEM.tree."""
    folder, name = os.path.split(stem)
    records: dict[str, Record] = {
        f"{name}.base": base,
        f"{name}.tree": tree._replace(base_classes=f"{name}.base"),
    }
    save_files({own: format_records({own: record}) for own, record in records.items()}, folder)
