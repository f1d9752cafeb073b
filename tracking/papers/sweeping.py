"""The thesis's whole grid of clusterings (its appendices C to G), each with its figure of merit."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gmm.runtime.parallel import ordered_map, thread_count
from htkio.reprs import brief
from tracking.clustering.limits import MOST_FOR_SWEEP, require_at_most
from tracking.evidence.merit import Labels
from tracking.evidence.records import Evidence
from tracking.papers.distances import Pairs
from tracking.papers.recipes import Recipe
from tracking.papers.representations import Floats, Sources
from tracking.papers.schemes import LANCE_WILLIAMS, tree_from_distances

SCHEMES = (*LANCE_WILLIAMS, "nearest", "furthest")
_COUNTS = 2, 3, 4
_MATRIX_DISTANCES = "d19", "d20", "d21", "d1"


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


def _tables(evidence: Evidence) -> Iterator[tuple[Recipe, tuple[int, ...], Floats]]:
    """Each column's recipe, with no method as yet, and its counts and distances."""
    sources = Sources.of(evidence)
    for coefficients in ("s", "sd", "sda")[: len(evidence.order_sizes)]:
        pairs: dict[str, Pairs] = {}
        for representation, distance, symmetrise, counts in _grid():
            if representation not in pairs:
                pairs[representation] = Pairs(sources.points(representation, coefficients))
            table = pairs[representation].distances(distance, symmetrise)
            yield Recipe("", representation, distance, coefficients, symmetrise), counts, table


def _cuts(column: tuple[Recipe, tuple[int, ...], Floats]) -> list[tuple[Recipe, int, Labels]]:
    recipe, counts, table = column
    trees = {scheme: tree_from_distances(table, scheme) for scheme in SCHEMES}
    return [
        (recipe._replace(method=scheme), count, tree.cut(count))
        for scheme, tree in trees.items()
        for count in counts
        if count <= len(table)
    ]


def require_sweepable(segments: int) -> None:
    require_at_most(segments, MOST_FOR_SWEEP, "a sweep")


def sweep(
    evidence: Evidence, on_progress: Callable[[int], None] = lambda trees: None
) -> list[Result]:
    """Every clustering of the grid, with its recipe and figure of merit."""
    require_sweepable(len(evidence))
    cuts = []
    for some in ordered_map(_cuts, _tables(evidence), thread_count(), ahead=1):
        cuts += some
        on_progress(len(SCHEMES))
    cuts.sort(key=lambda cut: SCHEMES.index(cut[0].method))
    foms = evidence.merit.of_clusterings([labels for _, _, labels in cuts])
    return [
        Result(recipe, count, fom, labels)
        for (recipe, count, labels), fom in zip(cuts, foms, strict=True)
    ]
