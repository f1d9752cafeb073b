"""Align the segments, and save their statistics for the --stats of fom, track, sweep and identify."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("-o", dest="output", metavar="FILE", required=True, help="such as show.npz")


def run(options: Namespace) -> None:
    from htkadapt.commands.data import load_data
    from htkadapt.commands.output import check_outputs, save_files
    from tracking.archive import Archive, format_archive

    check_outputs(options, [options.output])
    data = load_data(options)
    evidence = data.observe()
    turns = data.turns(evidence.segments.frames.tolist())
    save_files(
        {options.output: format_archive(Archive(evidence, data.entries, turns, data.period))}
    )
    print(
        f"{len(evidence)} segments, {evidence.segments.frames.sum()} frames, are in {options.output}"
    )
