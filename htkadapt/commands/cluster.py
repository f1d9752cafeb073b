"""Cluster segments by one of the papers' methods, and write a table of segment and cluster."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_clustering, limits_of
from htkadapt.commands.distances import add_sources, emit, sources_and_recipe
from htkadapt.commands.values import given
from htkio import HTKError
from htkio.corpus.tables import format_table, read_distances
from htkio.outputs import check_outputs
from tracking.clustering.trees import Tree, format_tree
from tracking.evidence.merit import cluster_names
from tracking.papers.recipes import Recipe, cluster_distances


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument("--distances", metavar="FILE", help="cluster this output of `distances`")
    add_clustering(parser)
    parser.add_argument("--tree", dest="merges", metavar="FILE", help="also write the merges")


def run(options: Namespace) -> None:
    tree: Tree | None
    if options.distances:
        settings = given(options, *Recipe._fields, "min_speech")
        if settings.keys() - {"method"} or not options.count:
            raise HTKError(5020, "--distances goes only with -n and --method")
        check_outputs([options.output, options.merges], [options.distances])
        names, distances = read_distances(options.distances)
        labels, tree = cluster_distances(
            distances, options.count, confidence=bool(options.merges), **settings
        )
    else:
        sources, recipe = sources_and_recipe(options, options.merges)
        names = sources.names
        labels, tree = recipe.cluster(sources, limits_of(options), confidence=bool(options.merges))
    if options.merges and tree is None:
        raise HTKError(5020, f"the method {options.method} makes no tree")
    clusters = cluster_names(labels.max() + 1)
    table = format_table((name, clusters[at]) for name, at in zip(names, labels, strict=True))
    emit(
        options.output,
        [table],
        {options.merges: format_tree(tree)} if tree and options.merges else {},
    )
