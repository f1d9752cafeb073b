"""Cluster segments by one of the papers' methods, and write a table of segment and cluster."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from htkadapt.commands.arguments import add_clustering, add_data, add_stored_sources
from tracking.vocabulary import MATRIX_SCHEMES

if TYPE_CHECKING:
    from tracking.merit import Labels
    from tracking.trees import Tree

    Clustered = tuple[Sequence[str], Labels, Tree | None]


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_stored_sources(parser)
    parser.add_argument("--distances", metavar="FILE", help="cluster this output of `distances`")
    add_clustering(parser, "furthest")
    parser.add_argument("-o", dest="output", metavar="FILE", help="default: standard output")
    parser.add_argument("--tree", metavar="FILE", help="also write the merges and their confidence")


def _from_matrix(options: Namespace) -> "Clustered":
    from htkadapt.commands.choices import recipe_settings
    from htkio import HTKError
    from tracking.recipes import Limits
    from tracking.schemes import tree_from_distances
    from tracking.tables import read_distances

    settings = recipe_settings(options)
    method = settings.pop("method", "furthest")
    if method not in MATRIX_SCHEMES or settings or options.min_speech or not options.count:
        raise HTKError(
            5020, f"--distances goes only with -n and one of {', '.join(MATRIX_SCHEMES)}"
        )
    names, distances = read_distances(options.distances)
    [count] = Limits.exactly(options.count).counts(len(names))
    tree = tree_from_distances(distances, method, bool(options.tree))
    return names, tree.cut(count), tree


def _from_segments(options: Namespace) -> "Clustered":
    from htkadapt.commands.choices import USUAL_PERIOD, limits_of, sources_and_recipe
    from tracking.timeline import consecutive

    sources, recipe, data = sources_and_recipe(options)
    limits = limits_of(options, data.period if data else USUAL_PERIOD)
    adjacent = consecutive(data.turns(sources.frames.tolist())) if data else None
    return sources.names, *recipe.cluster(sources, limits, adjacent, confidence=bool(options.tree))


def run(options: Namespace) -> None:
    from htkadapt.commands.output import check_outputs, emit
    from htkio import HTKError
    from tracking.merit import cluster_names
    from tracking.tables import format_table

    check_outputs(options, [options.output, options.tree])
    names, labels, tree = (_from_matrix if options.distances else _from_segments)(options)
    others = {}
    if options.tree:
        if tree is None:
            raise HTKError(5020, f"the method {options.method} makes no tree")
        header = "first", "second", "height", "size", "value", "runner_up", "confidence"
        columns = *tree.linkage.T, tree.values, tree.runners_up, tree.confidence
        rows = (
            [x if x == x else "" for x in row]
            for row in zip(*(c.tolist() for c in columns), strict=True)
        )
        others[options.tree] = format_table([header, *rows])
    clusters = cluster_names(labels.max() + 1)
    emit(
        options.output,
        format_table(zip(names, (clusters[at] for at in labels), strict=True)),
        others,
    )
