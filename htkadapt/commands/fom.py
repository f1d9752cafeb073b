"""Align the segments once, and score any number of clusterings by the MLLR figure of merit."""

import json
from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data, data_of
from htkadapt.progress import progress


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "clusterings", nargs="*", metavar="CLUSTERING", help="a table of segment name and cluster"
    )


def run(options: Namespace) -> None:
    data = data_of(options)
    data.check_outputs(inputs=options.clusterings)
    with progress("aligning", len(data.segments)) as advance:
        merit, clusterings = data.score(options.clusterings, advance)
    merit.warn_of_identities()
    rows = [
        {"name": path, "clusters": len(set(clusters)), "fom": fom}
        for path, clusters, fom in zip(
            options.clusterings, clusterings, merit.of_clusterings(clusterings), strict=True
        )
    ]
    frames = int(merit.segments.frames.sum())
    if options.json:
        result = {"frames": frames, "lower": merit.lower, "upper": merit.upper, "clusterings": rows}
        print(json.dumps(result, indent=2))
        return
    lower = {"name": "(lower bound)", "clusters": 1, "fom": merit.lower}
    upper = {"name": "(upper bound)", "clusters": len(merit), "fom": merit.upper}
    print(f"{'clusters':>8} {'FOM':>14} {'per frame':>10} {'share':>7}  clustering")
    for row in (lower, *rows, upper):
        fom = row["fom"]
        print(
            f"{row['clusters']:>8} {fom:14.1f} {fom / frames:10.4f} {merit.share(fom):7.1%}  {row['name']}"
        )
