"""Align the segments, and save their statistics for the --stats of fom, track, sweep and identify."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("-o", dest="output", metavar="FILE", required=True, help="such as show.npz")


def run(options: Namespace) -> None:
    import os

    from htkadapt.commands.data import load_data
    from htkadapt.commands.output import check_folder
    from tracking.archive import Archive, save_archive

    check_folder(folder := os.path.dirname(options.output) or ".")
    data = load_data(options)
    evidence = data.observe()
    os.makedirs(folder, exist_ok=True)
    save_archive(
        options.output,
        Archive(evidence, data.entries, data.turns(evidence.segments.frames.tolist()), data.period),
    )
    print(
        f"{len(evidence)} segments, {evidence.segments.frames.sum()} frames, are in {options.output}"
    )
