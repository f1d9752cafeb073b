"""Give each test segment its nearest reference's speaker and condition, and count the matches."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from htkadapt.commands.arguments import MANY, add_data, add_measure, data_of
from htkadapt.commands.values import amount, given
from htkadapt.progress import progress
from tracking.papers.identification import Experiment
from tracking.papers.names import THESIS_DISTANCES


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument_group("experiment").add_argument
    add("--tests", metavar="LIST", help="script of tests (default: every third segment)")
    add("--truth", metavar="TABLE", help="segment, speaker and condition (default: from the names)")
    add("--prior", dest="prior_frames", type=amount, help="frames of identity (default: none)")
    add("--json", action="store_true", help="print JSON instead of tables")
    add_measure(parser, **MANY)


def _print_tables(rows: list[dict[str, Any]]) -> None:
    distances = list(dict.fromkeys(row["distance"] for row in rows))
    representations = list(dict.fromkeys(row["representation"] for row in rows))
    for measure in "speaker", "condition", "total":
        cells = {
            (r["distance"], r["representation"]): f"{r[measure]:.2f}"
            for r in rows
            if r[measure] is not None
        }
        if cells:
            print(f"{measure.capitalize()} match (%)".ljust(32), *representations, sep="  ")
            for distance in distances:
                row = (
                    cells.get((distance, name), "-").rjust(len(name)) for name in representations
                )
                print(
                    f"{distance:<4}{THESIS_DISTANCES.get(distance, '')}".ljust(32), *row, sep="  "
                )
            print()


def run(options: Namespace) -> None:
    data = data_of(options)
    data.check_outputs()
    measures: dict[str, Any] = {
        "representations": options.representation or (),
        "distances": options.distance or (),
    }
    with progress("aligning") as advance:
        is_test, rows = Experiment(**given(options, *Experiment._fields), **measures).run(
            data, advance
        )
    if options.json:
        print(json.dumps(rows, indent=2))
    else:
        print(f"{(~is_test).sum()} references, {is_test.sum()} tests\n")
        _print_tables(rows)
