"""The thesis's whole grid of clusterings (its appendices C to G), each with its figure of merit."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from htkio.reprs import brief
from tracking.clustering.linkage import neighbours
from tracking.evidence.merit import Labels
from tracking.evidence.records import Evidence
from tracking.papers.distances import Pairs
from tracking.papers.recipes import Recipe
from tracking.papers.representations import Sources
from tracking.papers.schemes import LANCE_WILLIAMS, discriminative

SCHEMES = (*LANCE_WILLIAMS, "nearest", "furthest")
_COUNTS = 2, 3, 4
_MATRIX_DISTANCES = "d19", "d20", "d21", "d1"
_NUMBERS_PER_BATCH = 1 << 18


@brief
class Result(NamedTuple):
    """One clustering of the grid."""

    recipe: Recipe
    clusters: int
    fom: float
    labels: Labels


def _grid() -> Iterator[tuple[str, str, str, tuple[int, ...]]]:
    """The representation, distance, symmetrisation and counts of each table's columns."""
    yield from (
        ("covariance", d, "none", _COUNTS) for d in ("d18", "d1", "d2", "d3", "d15", "d16", "d17")
    )
    yield from (("data-offset", d, "none", _COUNTS) for d in _MATRIX_DISTANCES[:3])
    yield from (("data-matrix", d, "none", _COUNTS) for d in _MATRIX_DISTANCES)
    yield from (("data-aat", d, "none", (2,)) for d in _MATRIX_DISTANCES)
    for distance in "d2", "d3", "d15", "d16":
        yield from (("covariance", distance, way, (2,)) for way in ("lina", "linb", "loga", "logb"))


def sweep(
    evidence: Evidence, on_progress: Callable[[int], None] = lambda trees: None
) -> list[Result]:
    """Every clustering of the grid, with its recipe and figure of merit."""
    sources, settings, tables = Sources.of(evidence), [], []
    for coefficients in ("s", "sd", "sda")[: len(evidence.order_sizes)]:
        pairs: dict[str, Pairs] = {}
        for representation, distance, symmetrise, counts in _grid():
            if representation not in pairs:
                pairs[representation] = Pairs(sources.points(representation, coefficients))
            tables.append(pairs[representation].distances(distance, symmetrise))
            settings.append(
                (Recipe("", representation, distance, coefficients, symmetrise), counts)
            )

    cuts, step = [], _NUMBERS_PER_BATCH // len(evidence) ** 2 + 1
    for scheme in SCHEMES:
        for start in range(0, len(tables), step):
            some = np.array(tables[start : start + step])
            trees = (
                discriminative(some, scheme)
                if scheme in LANCE_WILLIAMS
                else [neighbours(table, scheme) for table in some]
            )
            for (recipe, counts), tree in zip(settings[start : start + step], trees, strict=True):
                cuts += [
                    (recipe._replace(method=scheme), n, tree.cut(n))
                    for n in counts
                    if n <= len(evidence)
                ]
            on_progress(len(trees))
    foms = evidence.merit.of_clusterings([labels for _, _, labels in cuts])
    return [
        Result(recipe, count, fom, labels)
        for (recipe, count, labels), fom in zip(cuts, foms, strict=True)
    ]
