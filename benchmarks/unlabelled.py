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


def errors(line: str, show: str, out: str, rttm: str) -> tuple[float, float]:
    """Confusion and missed speech, in per cent."""
    with contextlib.redirect_stdout(io.StringIO()):
        assert htkadapt([*line.split(), "-o", out]) == 0
    files = f"reference/{show}.rttm", Path(out, rttm)
    found = tracking.score(*map(read_rttm, files))
    return 100 * found.confusion / found.speech, 100 * found.missed / found.speech


def joined(show: str, out: str) -> str:
    parts = [htkio.read_parameters(entry.path) for entry in htkio.read_script(f"lists/{show}.scp")]
    values = np.concatenate([part.values for part in parts])
    htkio.write_parameters(path := f"{out}/{show}.plp", parts[0]._replace(values=values))
    return f"{path} -C config/plp.cfg"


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
        inputs = {s: "audio/show5.flac" if s == "show5" else joined(s, out) for s in SHOWS}
        row("No segments", [errors(f"diarize {inputs[s]}", s, out, f"{s}.rttm") for s in SHOWS])


if __name__ == "__main__":
    main()
