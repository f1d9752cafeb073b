"""Score an RTTM file against a reference: diarization error rate, purity and coverage."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from htkadapt.commands.arguments import amount

if TYPE_CHECKING:
    from tracking.scoring import Score


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", help="RTTM file")
    add("hypothesis", help="RTTM file")
    add("--uem", metavar="FILE", help="score only these regions (default: all)")
    add(
        "--collar",
        metavar="SECONDS",
        type=amount,
        default=0.0,
        help="whole width left out around each reference boundary (default: 0)",
    )
    add("--skip-overlap", action="store_true", help="leave out overlapped speech")
    add("--json", action="store_true", help="print JSON instead of a table")


def _rates(score: "Score") -> dict[str, float]:
    parts = {
        name: getattr(score, name) / (score.speech or 1)
        for name in ("missed", "false_alarm", "confusion")
    }
    return {"der": score.der, **parts, "purity": score.purity, "coverage": score.coverage}


def run(options: Namespace) -> None:
    from tracking.rttm import read_rttm, read_uem
    from tracking.scoring import Score, score_recordings

    regions = read_uem(options.uem) if options.uem else None
    scores = score_recordings(
        read_rttm(options.reference),
        read_rttm(options.hypothesis),
        regions,
        options.collar,
        options.skip_overlap,
        options.uem,
    )
    total = Score.total(list(scores.values()))
    if options.json:
        each = [
            {"name": name, "seconds": one.speech, **_rates(one)} for name, one in scores.items()
        ]
        print(json.dumps({"seconds": total.speech, **_rates(total), "recordings": each}, indent=2))
        return
    print(*(f"{title:>11}" for title in ("seconds", *_rates(total))), " recording")
    for name, one in *scores.items(), ("(total)", total):
        print(f"{one.speech:11.1f}", *(f"{rate:11.2%}" for rate in _rates(one).values()), "", name)
