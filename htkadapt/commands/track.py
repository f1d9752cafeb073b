"""Cluster the segments so as to maximise the figure of merit, and write each cluster's transform."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from htkadapt.commands.arguments import add_data, positive

if TYPE_CHECKING:
    from htkadapt.commands.data import Data


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument(
        "-n", dest="count", metavar="K", type=positive, required=True, help="number of clusters"
    )
    parser.add_argument(
        "-o", dest="output", metavar="DIR", required=True, help="folder for the results"
    )


def run(options: Namespace) -> None:
    from htkadapt.commands.data import Data

    track_data(Data(options))


def track_data(data: "Data") -> None:
    from htkadapt.commands.results import check_folder, save_tracking
    from tracking import Merit, track

    options = data.options
    check_folder(options.output)
    merit = Merit(data.align())
    merit.warn_of_identities(data.names)
    result = track(merit, options.count)
    save_tracking(options.output, data, merit, result)
    print(
        f"{len(merit)} segments, {merit.segments.frames.sum()} frames, {len(result.transforms)} clusters"
    )
    print(
        f"FOM {result.fom:.1f}: {merit.share(result.fom):.1%} of the way "
        f"from {merit.lower:.1f} (one cluster) to {merit.upper:.1f} (one a segment)"
    )
    print(f"Results are in {options.output}")
