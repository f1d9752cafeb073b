"""Write the distance between every pair of segments, as the thesis's gendist and gendistcov do."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data, add_measure, add_stored_sources


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_stored_sources(parser)
    add_measure(parser)
    parser.add_argument("-o", dest="output", metavar="FILE", help="default: standard output")


def run(options: Namespace) -> None:
    from htkadapt.commands.choices import sources_and_recipe
    from htkadapt.commands.output import check_outputs, emit
    from tracking.tables import format_distances

    check_outputs(options, [options.output])
    sources, recipe, _ = sources_and_recipe(options)
    distances = recipe.measure(sources.points(recipe.representation, recipe.coefficients))
    emit(options.output, format_distances(sources.names, distances))
