"""Recognition beside HTK's (found through HTK_BIN), which takes it over half an hour."""

import gzip
import os
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

import htkio
from benchmarks.measure import PROGRAM, measure
from htkio.transcripts.labels import strip_contexts
from tracking.recognition import word_errors

SILENT = {"!SIL", "sil", "sp", "<s>", "</s>"}
SPEECH = "-C config/plp.cfg -S lists/{script}.scp"
HEARD = "-l * -i {out}/words.mlf"
RECOGNISE = (
    f"recognise {SPEECH} -H models/tri8.bin --hmm-list models/tiedlist "
    "--dict recognition/20k.dict --lm recognition/20k.arpa.gz -o {out}"
)
HDECODE = (
    f"HDecode {SPEECH} {HEARD} -H models/tri8.bin -t 200.0 200.0 -v 130.0 -u 8000 -n 8 "
    "-s 14.0 -p -4.0 -w {out}/20k.arpa recognition/20k.dict models/tiedlist"
)
PHONE_LOOP = (
    f"HVite {SPEECH} {HEARD} -w recognition/phones.slf -p -10.0 -H models/mono4.mmf "
    "recognition/phones.dict models/monophones"
)
BIGRAM = (
    f"HVite {SPEECH} {HEARD} -C {{here}}/cross-word.cfg -w recognition/bigram.slf -s 5.0 -p -5.0 "
    "-t 250.0 -H models/tri8.bin recognition/small.dict models/tiedlist"
)


class Case(NamedTuple):
    name: str
    script: str
    ours: str
    theirs: str | None = None
    reference: str = "words"


CASES = [
    Case("Phone loop, one", "one", PHONE_LOOP, PHONE_LOOP, "mono"),
    Case("Phone loop, all", "all", PHONE_LOOP, PHONE_LOOP, "mono"),
    Case("Cross-word bigram, one", "one", BIGRAM, BIGRAM),
    Case("Cross-word bigram, all", "all", BIGRAM, BIGRAM),
    Case("First pass, one", "one", f"{RECOGNISE} --passes 1", HDECODE),
    Case("First pass, show 5", "show5", f"{RECOGNISE} --passes 1", HDECODE),
    Case("The whole loop, show 5", "show5", RECOGNISE),
]


def error_rate(case: Case, speech: Path, heard: Path) -> float:
    """A segment with no entry counts as all missed."""
    truth = htkio.LabelStore([speech / "labels" / f"{case.reference}.mlf"])
    found = {Path(name).stem: labels for name, (labels,) in htkio.read_mlf(heard).items()}
    entries = htkio.read_script(speech / "lists" / f"{case.script}.scp")
    said = [truth.names(entry.logical) for entry in entries]
    guessed = [[label.name for label in found.get(entry.name, ())] for entry in entries]
    sides = (
        [[strip_contexts(word) for word in words if word not in SILENT] for words in side]
        for side in (said, guessed)
    )
    return word_errors(*sides).rate


def run(case: Case, program: list[str], line: str, speech: Path) -> tuple[float, float, float]:
    """Seconds, megabytes and errors."""
    with tempfile.TemporaryDirectory() as out:
        packed = (speech / "recognition" / "20k.arpa.gz").read_bytes()
        Path(out, "20k.arpa").write_bytes(gzip.decompress(packed))
        values = {"out": out, "script": case.script, "here": Path(__file__).parent.resolve()}
        command = [*program, *(word.format(**values) for word in line.split())]
        return *measure(command, speech, 3), error_rate(case, speech, Path(out, "words.mlf"))


def row(case: Case, speech: Path) -> str:
    seconds, megabytes, errors = run(case, [PROGRAM], case.ours, speech)
    cells = [case.name, f"{seconds:.2f}", f"{megabytes:.0f}", f"{errors:.1f}%", "", "", ""]
    if case.theirs and (htk := os.environ.get("HTK_BIN")):
        tool, line = case.theirs.split(" ", 1)
        theirs, _, errors = run(case, [str(Path(htk, tool).resolve())], line, speech)
        cells[4:] = f"{theirs:.2f}", f"{errors:.1f}%", f"{theirs / seconds:.1f}×"
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.recognition", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--speech", type=Path, default=Path("../shared/speech"))
    options = parser.parse_args()
    run(
        CASES[0], [PROGRAM], RECOGNISE, options.speech
    )  # so that no case is timed while it compiles
    print("| Job | Ours (s) | Ours (MB) | Our errors | HTK (s) | HTK's errors | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in CASES:
        if not options.words or any(word in case.name for word in options.words):
            print(row(case, options.speech), flush=True)


if __name__ == "__main__":
    main()
