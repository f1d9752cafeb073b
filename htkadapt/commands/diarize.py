"""Find who speaks when in whole recordings, given as audio or as HTK features."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import (
    add_backend,
    add_counts,
    add_mixture,
    add_models,
    add_output,
    add_voices,
    data_of,
    limits_of,
)
from htkadapt.commands.values import given
from htkadapt.progress import progress
from htkio.files import stem
from htkio.outputs import in_folder
from tracking.diarization.files import diarization_files, diarize_data, save_diarization


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="+", metavar="RECORDING", help="several share their speakers' names")
    add_output(parser)
    add_models(add)
    add_mixture(add)
    add_counts(add)
    add_voices(parser)
    add_backend(parser)


def run(options: Namespace) -> None:
    data, how = data_of(options), given(options, "same_speaker")
    data.check_outputs(
        *in_folder(options.output, diarization_files(dict.fromkeys(map(stem, data.recordings))))
    )
    with progress("diarizing, step") as advance:
        found = diarize_data(data, limits_of(options), on_progress=advance, **how)
    save_diarization(options.output, found, data.title)
    minutes = sum(own.end - own.start for own in found.segments) / 60
    counts = (
        f"{len(found.segments)} segments, {len({own.speaker for own in found.segments})} speakers"
    )
    print(f"{minutes:.1f} minutes of speech, {counts}")
    print(f"Results are in {options.output}; open report.html")
