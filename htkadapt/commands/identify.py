"""Give each test segment its nearest reference's speaker and condition, and count the matches."""

import json
from argparse import ArgumentParser, Namespace
from itertools import compress
from typing import Any

from htkadapt.commands.arguments import MANY, add_data, amount
from tracking.vocabulary import REPRESENTATIONS, SYMMETRISATIONS, THESIS_DISTANCES

_OF_FEATURES = "covariance", "correlation"
_USUAL = """covariance data-matrix model-matrix transformed inverse-transformed data-supervector
model-supervector""".split()


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument_group("experiment").add_argument
    add(
        "--tests",
        metavar="LIST",
        help="script file of tests; -S then lists the references (default: every third)",
    )
    add("--truth", metavar="TABLE", help="segment, speaker and condition (default: from the names)")
    add(
        "--representation",
        metavar="NAME",
        choices=REPRESENTATIONS,
        help=f"any of {', '.join(REPRESENTATIONS)}",
        **MANY,
    )
    add("--distance", metavar="NAME", help="default: d1 to d23, where they apply", **MANY)
    add(
        "--coefficients",
        metavar="ORDERS",
        default="s",
        help="any of the letters sdat, or all (default: s)",
    )
    add("--symmetrise", choices=SYMMETRISATIONS, default="none", help="default: none")
    add(
        "--prior",
        metavar="FRAMES",
        type=amount,
        default=0.0,
        help="draw transforms toward the identity (default: 0)",
    )
    add("--json", action="store_true", help="print JSON instead of tables")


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
    import numpy as np

    from htkadapt.commands.choices import measured_sources
    from htkadapt.commands.data import load_data
    from htkadapt.commands.output import check_outputs
    from htkadapt.progress import progress
    from htkio import HTKError, read_script
    from tracking.distances import canonical
    from tracking.identification import every_third, identify, truth_from_names, truth_from_table

    check_outputs(options, [])
    tests = read_script(options.tests) if options.tests else []
    data = load_data(options, also=tests)
    count = len(data.names)
    is_test = np.arange(count) >= count - len(tests) if tests else every_third(count)
    if not is_test.any():
        raise HTKError(5051, "every third segment is a test, so there must be at least three")
    tested = set(compress(data.names, is_test))
    distances = [canonical(name) for name in options.distance]
    representations = options.representation or (
        _USUAL if options.mmfs or options.stats else _OF_FEATURES[:1]
    )
    sources = measured_sources(data, not set(representations) <= set(_OF_FEATURES))
    is_test = np.array([name in tested for name in data.names])
    if is_test.all() or not is_test.any():
        raise HTKError(5051, "there must be at least one reference and one test")
    if options.truth:
        truth = truth_from_table(options.truth, data.names)
    else:
        turns = data.turns(sources.frames.tolist())
        truth = truth_from_names(data.names, [turn.recording for turn in turns])
    sources.prior_frames = options.prior
    rows = []
    with progress("comparing", len(representations)) as advance:
        for name in representations:
            points = sources.points(name, options.coefficients)
            for distance, matches in identify(
                points, is_test, truth, distances, options.symmetrise
            ).items():
                rows.append({"representation": name, "distance": distance, **matches._asdict()})
            advance(1)
    if not rows:
        raise HTKError(5020, f"only d19 to d23 apply to {' and '.join(representations)}")
    if options.json:
        print(json.dumps(rows, indent=2))
    else:
        print(f"{np.count_nonzero(~is_test)} references, {np.count_nonzero(is_test)} tests\n")
        _print_tables(rows)
