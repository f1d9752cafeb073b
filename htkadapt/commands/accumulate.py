"""Align the segments, and save their statistics for the --stats of fom, track, sweep and identify."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data, add_output, data_of
from htkadapt.progress import progress
from tracking.evidence.archive import save_evidence


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "FILE")


def run(options: Namespace) -> None:
    data = data_of(options)
    data.check_outputs(options.output)
    with progress("aligning", len(data.segments)) as advance:
        evidence = data.observe(advance)
    save_evidence(options.output, evidence)
    print(f"{len(evidence)} segments, {evidence.main.frames.sum()} frames, are in {options.output}")
