"""Score an RTTM file against a reference: diarization error rate, purity and coverage."""

import json
from argparse import ArgumentParser, Namespace

from htkadapt.commands.values import amount, given
from htkio import read_rttm
from htkio.corpus.rttm import read_uem
from tracking.scoring.diarization import Score, score_recordings


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", help="RTTM file")
    add("hypothesis", help="RTTM file")
    add("--uem", metavar="FILE", help="score only these regions (default: all)")
    add(
        "--collar",
        type=amount,
        help="whole width, in seconds, left out round each boundary (default: none)",
    )
    add("--skip-overlap", action="store_true", help="leave out overlapped speech")
    add("--json", action="store_true", help="print JSON instead of a table")


def run(options: Namespace) -> None:
    sides = read_rttm(options.reference), read_rttm(options.hypothesis)
    regions = read_uem(options.uem) if options.uem else None
    how = given(options, "collar", "skip_overlap")
    scores = score_recordings(*sides, regions, regions_name=options.uem, **how)
    total = Score.total(list(scores.values()))
    if options.json:
        each = [{"name": name, "seconds": one.speech, **one.rates} for name, one in scores.items()]
        print(json.dumps({"seconds": total.speech, **total.rates, "recordings": each}, indent=2))
        return
    print(*(f"{title:>11}" for title in ("seconds", *total.rates)), " recording")
    for name, one in *scores.items(), ("(total)", total):
        print(f"{one.speech:11.1f}", *(f"{rate:11.2%}" for rate in one.rates.values()), "", name)
