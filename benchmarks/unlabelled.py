"""Errors with less and less given: python -m benchmarks.unlabelled [SPEECH_FOLDER]"""

import contextlib
import io
import os
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

import htkio
import tracking
from htkadapt.main import main as htkadapt
from htkio import read_rttm

SHOWS = [f"show{number}" for number in range(1, 7)]
MODELS = "-H models/tri8.bin --hmm-list models/tiedlist"
TRACKS = {
    "Phone transcripts": f"{MODELS} -I labels/tri.mlf",
    "Word transcripts": f"{MODELS} -I labels/words.mlf --dict models/dict",
    "No transcripts": MODELS,
    "No models": "",
}


def quietly(line: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert htkadapt(line.split()) == 0


def errors(line: str, show: str, out: str, rttm: str) -> tuple[float, float]:
    """Confusion and missed speech, in per cent."""
    quietly(f"{line} -o {out}")
    files = f"reference/{show}.rttm", Path(out, rttm)
    found = tracking.score(*map(read_rttm, files))
    return 100 * found.confusion / found.speech, 100 * found.missed / found.speech


def joined(show: str, out: str) -> str:
    parts = [htkio.read_parameters(entry.path) for entry in htkio.read_script(f"lists/{show}.scp")]
    values = np.concatenate([part.values for part in parts])
    htkio.write_parameters(path := f"{out}/{show}.plp", parts[0]._replace(values=values))
    return f"{path} -C config/plp.cfg"


def end_to_end(turns: list[htkio.Segment]) -> list[htkio.Segment]:
    """As one recording, so that a speaker must keep one name in all the shows."""
    starts = (SHOWS.index(turn.recording) * 3600 for turn in turns)
    return [
        turn._replace(recording="all", start=at + turn.start, end=at + turn.end)
        for turn, at in zip(turns, starts, strict=True)
    ]


def row(title: str, results: list[tuple[float, float]]) -> None:
    confusions, misses = zip(*results, strict=True)
    each = ", ".join(f"{value:.1f}" for value in confusions)
    print(f"| {title} | {fmean(confusions):.1f}% | {each} | {fmean(misses):.1f}% |", flush=True)


def main() -> None:
    os.chdir(sys.argv[1] if sys.argv[1:] else "../shared/speech")
    print("| Given | Confusion | By show | Missed |\n|---|--:|---|--:|")
    with tempfile.TemporaryDirectory() as out:
        for title, given in TRACKS.items():
            line = f"track -S lists/{{}}.scp -C config/plp.cfg --goal speakers {given}"
            row(title, [errors(line.format(s), s, out, "clusters.rttm") for s in SHOWS])
        lines = {s: f"diarize {joined(s, out)}" for s in SHOWS}
        row("No segments", [errors(lines[s], s, out, f"{s}.rttm") for s in SHOWS])
        lists = " ".join(f"-S lists/{show}.scp" for show in SHOWS)
        quietly(
            f"track {lists} -C config/plp.cfg --goal speakers {TRACKS['Phone transcripts']} -o {out}"
        )
        truth = [turn for show in SHOWS for turn in read_rttm(f"reference/{show}.rttm")]
        found = tracking.score(*map(end_to_end, (truth, read_rttm(f"{out}/clusters.rttm"))))
        row("Phone transcripts, in one run", [(100 * found.confusion / found.speech, 0)])


if __name__ == "__main__":
    main()
