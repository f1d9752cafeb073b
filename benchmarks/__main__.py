"""Time htkadapt beside HTK (found through HTK_BIN), and print a Markdown table."""

import os
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.cases import CASES, FIVE_MINUTES, Case
from benchmarks.measure import PROGRAM, choose_vectors, measure


def row(case: Case, speech: Path, runs: int) -> str:
    htk = os.environ.get("HTK_BIN")
    with tempfile.TemporaryDirectory() as out:

        def words(line: str) -> list[str]:
            return [word.format(out=out, here=Path(__file__).parent) for word in line.split()]

        first = (
            (speech / "lists" / "show1.scp").read_text().splitlines(keepends=True)[:FIVE_MINUTES]
        )
        Path(out, "five.scp").write_text("".join(first))
        if case.setup:
            measure([PROGRAM, *words(case.setup)], speech, 0)
        command = [PROGRAM, *words(case.ours)]
        ours, peer = measure(command, speech, runs), "| | | "
        if htk and case.theirs:
            alone = measure(command, speech, runs, HTKADAPT_THREADS="1").seconds
            tool, *rest = words(case.theirs)
            theirs = measure([str(Path(htk, tool).resolve()), *rest], speech, runs).seconds
            count, whole = f"{case.repeats} × " * (case.repeats > 1), case.repeats * theirs
            peer = f"| {count}{theirs:.2f} | {whole / ours.seconds:.1f}× | {whole / alone:.1f}× "
    return f"| {case.name} | {ours.seconds:.2f} | {ours.megabytes:.0f} {peer}|"


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument(
        "--speech", type=Path, default=Path("../shared/speech"), help="default: %(default)s"
    )
    parser.add_argument("--runs", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--avx2", action="store_true", help="leave AVX-512 unused")
    options = parser.parse_args()
    if not options.speech.is_dir():
        parser.error(f"{options.speech} is not a folder; docs/benchmarks.md says what it holds")
    print(f"Kernels are compiled for {choose_vectors(options.avx2)}.\n")
    print("| Job | Ours (s) | Ours (MB) | HTK (s) | Speed-up | On one thread |")
    print("|---|--:|--:|--:|--:|--:|")
    for case in CASES:
        if not options.words or any(word in case.name for word in options.words):
            print(row(case, options.speech, options.runs), flush=True)


if __name__ == "__main__":
    main()
