"""What -t turns away and gets wrong, beside HTK: python -m benchmarks.beams [SPEECH_FOLDER]"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable

import htkio
from benchmarks.measure import PROGRAM

SHOWS = 3, 4, 5, 6  # the thresholds were chosen on the other two
BEAMS = "-t 250.0", "-t 250.0 150.0 1000.0"
TOOLS = {
    "HERest": ("mono", 20, "-M {out} models/monophones"),
    "HVite": ("words", 5, "-a -b !SIL -i {out}/aligned.mlf models/dict models/monophones"),
}
EDITS: dict[str, Callable[[list, list, int], list]] = {
    "Right": lambda own, other, n: own,
    "Another segment's": lambda own, other, n: other,
    "Five words added at the end": lambda own, other, n: own + other[1 : n + 1],
    "Five words added": lambda own, other, n: own[:n] + other[1 : n + 1] + own[n:],
    "Five words left out": lambda own, other, n: own[:n] + own[2 * n :],
    "Five words moved": lambda own, other, n: (
        own[:1] + own[n + 1 : 3 * n] + own[1 : n + 1] + own[3 * n :]
    ),
}
_SCORE = re.compile(r"(?:Data|File): (\S+)[^:]*?(?:prob per frame =|frames\]) (\S+)", re.DOTALL)


def scores(program: list[str], line: str) -> dict[str, float]:
    printed = subprocess.run([*program, *line.split()], capture_output=True, text=True).stdout
    return {name: float(score) for name, score in _SCORE.findall(printed)}


def row(tool: str, edit: str, entries: list[htkio.ScriptEntry], out: str) -> str:
    kind, size, rest = TOOLS[tool]
    store = htkio.LabelStore([f"labels/{kind}.mlf"])
    right = [[label for label in store.labels(e.logical) if label.name != "sp"] for e in entries]
    edited = (EDITS[edit](own, right[at - 4], size) for at, own in enumerate(right))
    patterns = (f"*/{entry.name}.lab" for entry in entries)
    htkio.write_mlf(f"{out}/labels", {p: [own] for p, own in zip(patterns, edited, strict=True)})
    line = f"-T 1 -C config/plp.cfg -H models/mono4.mmf -S {out}/list -I {out}/labels "
    line += rest.format(out=out)
    programs = [PROGRAM, tool], [os.path.join(os.environ["HTK_BIN"], tool)]
    exact, cells, errors = scores(programs[0], line), [], [0.0, 0.0]
    for beam in BEAMS:
        found = [scores(program, f"{beam} {line}") for program in programs]
        cells.append(" / ".join(str(len(entries) - len(own)) for own in found))
        for at, own in enumerate(found):
            errors[at] = max([errors[at], *(abs(s - exact[name]) for name, s in own.items())])
    return f"| {edit} | {tool} | {' | '.join(cells)} | {errors[0]:.3f} / {errors[1]:.1f} |"


def main() -> None:
    os.chdir(sys.argv[1] if sys.argv[1:] else "../shared/speech")
    entries = [entry for show in SHOWS for entry in htkio.read_script(f"lists/show{show}.scp")]
    print(
        f"| Transcription | Tool | `{'` | `'.join(BEAMS)}` | Worst error |\n|---|---|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as out:
        htkio.write_script(f"{out}/list", entries)
        for edit in EDITS:
            for tool in TOOLS:
                print(row(tool, edit, entries, out), flush=True)


if __name__ == "__main__":
    main()
