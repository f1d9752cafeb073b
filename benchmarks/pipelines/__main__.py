"""Run whole pipelines under HTK (found through HTK_BIN) and under htkadapt, and print a table."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.pipelines import aligners, recipes
from benchmarks.pipelines.records import BOUNDARIES, Job, Places

PIPELINES = {
    "recipe.sh": recipes.example,
    "Vertanen": recipes.vertanen,
    "RMHTK": recipes.resource_management,
    "HTKDemo": recipes.htk_demo,
    "Prosodylab": aligners.prosodylab,
    "Merlin": aligners.merlin,
    "P2FA": aligners.p2fa,
    "ldc-bpcsad": aligners.bpcsad,
}
_SAME_TIME = 0.0205
_WITH_BEAM = """#!/usr/bin/env bash
words=()
while (($#)); do
    if [[ $1 == -t ]]; then
        shift
        while [[ $1 =~ ^[0-9.]+$ ]]; do shift; done
        words+=(-t {beam})
    fi
    words+=("$1")
    shift
done
exec {program} -c 30 "${{words[@]}}"
"""


def with_beam(tools: Path, beam: float, folder: Path) -> Path:
    """A folder whose HERest is that among the tools, with this beam whatever a script asks for.

    It keeps small posteriors too, without which HTK's loses 1% of a flat start's frames.
    """
    folder.mkdir(parents=True)
    program = folder / "HERest"
    program.write_text(_WITH_BEAM.format(beam=beam, program=shlex.quote(str(tools / "HERest"))))
    program.chmod(0o755)
    return folder


def run(job: Job, work: Path, tools: list[Path]) -> float:
    """Returns the seconds that it took."""
    others = (f for f in os.get_exec_path() if not os.path.exists(os.path.join(f, "HERest")))
    environment = {**os.environ, "PATH": os.pathsep.join([*map(str, tools), *others])}
    start = time.perf_counter()
    with open(work / "printed", "w") as log:
        command = ["bash", "-ec", job.script]
        subprocess.run(command, cwd=work, env=environment, stdout=log, stderr=log, check=True)
    return time.perf_counter() - start


def agreement(ours: list[float], theirs: list[float], what: str) -> str:
    if what == BOUNDARIES:
        gaps, _ = KDTree(np.reshape(ours, (-1, 1))).query(np.reshape(theirs, (-1, 1)))
        return f"{np.mean(gaps < _SAME_TIME):.1%} of {len(gaps):,} {what} within 20 ms"
    if len(ours) != len(theirs) or not ours:
        return f"{len(ours)} {what}, against HTK's {len(theirs)}"
    gaps = np.subtract(ours, theirs)
    return f"{np.sum(gaps == 0)} of {len(gaps)} {what} equal; from {gaps.min():+.2f} to {gaps.max():+.2f}"


def row(name: str, places: Places, folder: Path, beam: float | None) -> str:
    seconds, results = {}, {}
    for side, tools in ("ours", [Path(sys.executable).parent, places.htk]), ("htk", [places.htk]):
        if beam is not None:
            tools.insert(0, with_beam(tools[0], beam, folder / name / f"{side}-bin"))
        (work := folder / name / side).mkdir(parents=True)
        job = PIPELINES[name](places, work)
        seconds[side], results[side] = run(job, work, tools), job.results()
    times = (
        f"{seconds['ours']:.1f} | {seconds['htk']:.1f} | {seconds['htk'] / seconds['ours']:.1f}×"
    )
    return f"| {name} | {agreement(results['ours'], results['htk'], job.what)} | {times} |"


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.pipelines", description=__doc__)
    parser.add_argument("checkouts", type=Path, help="the folder of the pipelines' repositories")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PIPELINES)}; by default all")
    parser.add_argument("--speech", type=Path, default=Path("../shared/speech"))
    parser.add_argument("--python", default=sys.executable, help="runs the pipelines' own Python")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    parser.add_argument("--beam", type=float, help="for both HERests, in place of the scripts' -t")
    options = parser.parse_args()
    folders = options.speech, options.checkouts, Path(os.environ["HTK_BIN"])
    speech, checkouts, htk = (folder.resolve() for folder in folders)
    places = Places(speech, checkouts, htk, options.python)
    print(
        "| Pipeline | Agreement with HTK | Ours (s) | HTK (s) | Speed-up |\n|---|---|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or PIPELINES:
            folder = Path(options.keep or scratch).resolve()
            print(row(name, places, folder, options.beam), flush=True)


if __name__ == "__main__":
    main()
