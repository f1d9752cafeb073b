"""Write the distance between every pair of segments, as the thesis's gendist and gendistcov do."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from htkadapt.commands.arguments import add_data, add_measure, data_of
from htkadapt.commands.values import given
from htkadapt.progress import progress
from htkio import HTKError
from htkio.corpus.tables import distance_lines
from htkio.files import encode
from htkio.outputs import save_files
from tracking.papers.htk_files import read_sources
from tracking.papers.recipes import Recipe
from tracking.papers.representations import Sources


def add_sources(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument_group("HTK's files, one a segment, instead of the data").add_argument
    add("--transforms", dest="transform_list", metavar="LIST", help="script of HERest's transforms")
    add("--covariances", metavar="LIST", help="script of models from HCompV -m")
    parser.add_argument("-o", dest="output", metavar="FILE", help="default: standard output")


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    add_measure(parser)


def sources_and_recipe(options: Namespace, *outputs: str | None) -> tuple[Sources, Recipe]:
    data, recipe = data_of(options), Recipe(**given(options, *Recipe._fields))
    lists = options.transform_list, options.covariances
    data.check_outputs(options.output, *outputs, inputs=list(filter(None, lists)))
    if not any(lists):
        with progress("aligning", len(data.segments)) as advance:
            return Sources.of_data(data, recipe.needs_transforms, advance), recipe
    if data.scripts:
        raise HTKError(5020, "give either -S, or --transforms and --covariances")
    need_frames = recipe.needs_frames or bool(given(options, "min_speech"))
    sources = read_sources(*lists, data.config.read_order, need_frames)
    return sources, recipe._replace(representation=options.representation or sources.usual)


def emit(path: str | None, lines: Iterable[str], others: dict[str, str]) -> None:
    """Write to a file or else to standard output, along with any other files."""
    own = {path: lambda file: file.writelines(map(encode, lines))} if path else {}
    save_files({**others, **own})
    if not path:
        sys.stdout.writelines(lines)


def run(options: Namespace) -> None:
    sources, recipe = sources_and_recipe(options)
    emit(options.output, distance_lines(sources.names, recipe.distances(sources)), {})
