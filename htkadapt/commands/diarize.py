"""Find who speaks when in whole recordings, given as audio or as HTK features."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import (
    MANY,
    add_backend,
    add_counts,
    add_mixture,
    add_output_folder,
    add_same_speaker,
)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="+", metavar="RECORDING", help="several share their speakers' names")
    add_output_folder(parser)
    add(
        "-C",
        dest="configs",
        metavar="CONFIG",
        help="HTK configuration (default for audio: PLP)",
        **MANY,
    )
    add(
        "-H",
        dest="mmfs",
        metavar="MMF",
        help="models to use, instead of training a mixture",
        **MANY,
    )
    add_mixture(add)
    add_counts(add)
    add_same_speaker(add)
    add_backend(parser)


def run(options: Namespace) -> None:
    import os

    from gmm import AcousticModel, get_backend
    from gmm.mixtures import as_mixture
    from htkadapt.commands.choices import limits_of
    from htkadapt.commands.output import check_outputs, in_folder, save, save_files
    from htkadapt.commands.recordings import Recordings
    from htkadapt.inputs import load_models
    from htkadapt.progress import progress
    from htkio.errors import some_of, warn
    from htkio.lists import format_script
    from htkio.mmf import format_models
    from mllr import Adapter
    from tracking.diarization import diarize
    from tracking.reports.page import tracking_report
    from tracking.rttm import format_rttm
    from tracking.timeline import join_turns

    files = Recordings(options)
    names = [*(f"{name}.rttm" for name in files.names), "segments.scp", "report.html"]
    check_outputs(options, in_folder(options.output, names))
    given = None
    if options.mmfs:
        finder = load_models(files.config, options.mmfs, None)
        given = as_mixture(Adapter(AcousticModel.of(finder.models), finder).adapt())
    recordings = files.load(given.source if given else None)
    frames = sum(len(recording.features) for recording in recordings)
    with progress("diarizing, step") as advance:
        segments, evidence, result, model = diarize(
            recordings,
            files.kind,
            files.period,
            limits_of(options, files.period),
            model=given,
            components=options.components,
            same_speaker=options.same_speaker,
            backend=get_backend(options.backend, options.device, options.scheduler, lambda: frames),
            on_progress=advance,
        )
    turns = list(map(files.turn, segments, result.clusters))
    entries = [files.entry(segment, turn) for segment, turn in zip(segments, turns, strict=True)]
    title = some_of(list(map(os.path.basename, options.recordings)), 3)
    outputs = {
        **{
            f"{name}.rttm": format_rttm(join_turns(t for t in turns if t.recording == name))
            for name in files.names
        },
        "segments.scp": format_script(entries),
        "report.html": tracking_report(title, evidence, result, [e.name for e in entries], turns),
    }
    if options.save_model and not given:
        save_files({options.save_model: format_models(model.source)})
    save(options.output, outputs)
    if silent := sorted(set(files.names) - {turn.recording for turn in turns}):
        warn(f"there is no speech in {some_of(silent)}")
    minutes = sum(turn.end - turn.start for turn in turns) / 60
    print(
        f"{minutes:.1f} minutes of speech, {len(turns)} segments, {len(result.transforms)} speakers"
    )
    print(f"Results are in {options.output}; open report.html")
