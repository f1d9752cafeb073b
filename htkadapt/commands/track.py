"""Cluster the segments, and write each cluster's transform, who speaks when, and a report."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from htkadapt.commands.arguments import (
    add_clustering,
    add_data,
    add_output_folder,
    add_same_speaker,
    amount,
)
from tracking.vocabulary import GOALS

if TYPE_CHECKING:
    from htkadapt.commands.data import Data


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output_folder(parser)
    add = parser.add_argument_group("tracking").add_argument
    add("--goal", choices=GOALS, help="the best transforms (the default), or who is speaking")
    add("--no-reassign", dest="reassign", action="store_false", help="keep the first clustering")
    add(
        "--prior",
        metavar="FRAMES",
        type=amount,
        default=100.0,
        help="draws transforms toward the identity (default: 100)",
    )
    add_same_speaker(add)
    add_clustering(parser, "none; the goal decides")


def run(options: Namespace) -> None:
    from htkadapt.commands.data import load_data

    track_data(load_data(options))


def track_data(data: "Data") -> None:
    from htkadapt.commands.choices import limits_of, recipe_settings
    from htkadapt.commands.results import check_results, save_tracking
    from htkadapt.progress import progress
    from htkio import HTKError
    from tracking import Recipe, track
    from tracking.timeline import consecutive

    options = data.options
    settings, limits = recipe_settings(options), limits_of(options, data.period)
    if settings and not options.method:
        raise HTKError(5020, f"--{next(iter(settings))} needs a --method")
    if options.method and options.goal:
        raise HTKError(5020, "give either --goal or --method")
    limits.counts(len(data.names))
    check_results(options)
    evidence = data.observe()
    merit, frames = evidence.merit, evidence.segments.frames
    merit.warn_of_identities(data.names)
    turns = data.turns(frames.tolist())
    with progress("clustering, step") as advance:
        result = track(
            evidence,
            limits,
            options.goal or GOALS[0],
            recipe=Recipe(**settings) if settings else None,
            reassign=options.reassign,
            prior_frames=options.prior,
            same_speaker=options.same_speaker,
            consecutive=consecutive(turns) if options.method == "jin" else None,
            on_progress=advance,
        )
    save_tracking(options.output, data, evidence, result, turns)
    print(f"{len(merit)} segments, {frames.sum()} frames, {len(result.transforms)} clusters")
    print(
        f"FOM {result.fom:.1f}: {merit.share(result.fom):.1%} of the way "
        f"from {merit.lower:.1f} to {merit.upper:.1f}"
    )
    print(f"Held-out frames gain {result.gains.sum() / frames.sum():.2f} each")
    print(f"Results are in {options.output}; open report.html")
