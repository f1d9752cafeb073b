"""Cluster the segments, and write each cluster's transform, who speaks when, and a report."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import (
    add_clustering,
    add_data,
    add_output,
    add_voices,
    data_of,
    limits_of,
)
from htkadapt.commands.values import amount, given
from htkadapt.progress import progress
from htkio import HTKError
from mllr.priors import PRIOR_FRAMES
from tracking.papers.recipes import Recipe
from tracking.reports.folders import check_tracking_folder, save_tracking
from tracking.tracker import GOALS, track
from tracking.voices import known_people, with_embeddings


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser)
    add = parser.add_argument_group("tracking").add_argument
    add("--goal", choices=GOALS, help="the best transforms (the default), or who is speaking")
    add("--no-reassign", dest="reassign", action="store_false", help="keep the first clustering")
    add("--prior", dest="prior_frames", type=amount, help=f"frames of identity ({PRIOR_FRAMES:g})")
    add_voices(parser)
    add_clustering(parser)


def run(options: Namespace) -> None:
    settings = given(options, *Recipe._fields)
    if settings and not options.method:
        raise HTKError(5020, f"--{next(iter(settings))} needs a --method")
    if options.method and options.goal:
        raise HTKError(5020, "give either --goal or --method")
    how = given(options, "goal", "reassign", "prior_frames", "same_speaker")
    recipe = Recipe(**settings) if settings else None
    data, folder, limits = data_of(options), options.output, limits_of(options)
    limits.counts(len(data.segments))
    check_tracking_folder(folder, data)
    known = known_people(data)
    with progress("aligning", len(data.segments)) as advance:
        evidence = data.observe(advance)
    if options.goal == "speakers" or known or data.embedding:
        evidence = with_embeddings(data, evidence)
    merit = evidence.merit
    merit.warn_of_identities()
    with progress("clustering, step") as advance:
        result = track(evidence, limits, recipe=recipe, known=known, on_progress=advance, **how)
    summary = save_tracking(folder, evidence, result, data.title, data.files)
    print("{segments} segments, {frames} frames, {clusters} clusters".format_map(summary))
    print(
        "FOM {fom:.1f}: {share:.1%} of the way from {lower:.1f} to {upper:.1f}".format_map(summary)
    )
    print(f"Held-out frames gain {summary['held_out_gain']:.2f} each")
    print(f"Results are in {folder}; open report.html")
