"""The files that `track` leaves in its output folder."""

import json
import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from htkadapt.commands.data import Data
from htkadapt.commands.output import check_outputs, in_folder, is_input, matching, save
from htkio.ledger import is_ours
from htkio.lists import format_script
from htkio.mmf import format_models, format_records
from tracking import Evidence, Tracking
from tracking.reports.page import tracking_report
from tracking.rttm import format_rttm
from tracking.tables import format_table
from tracking.timeline import Turn

_EXTENSIONS = {"CMLLR": "cmllr", "MLLRMEAN": "mllr"}
_TRANSFORMS, _MIXTURE = r"c\d{3,}\.c?mllr", "mixture.mmf"


def check_results(options: Namespace) -> None:
    names = ["clusters.tsv", "clusters.scp", "clusters.rttm", "report.html", "summary.json"]
    paths = in_folder(options.output, names) + matching(options.output, _TRANSFORMS)
    mixture = os.path.join(options.output, _MIXTURE)
    is_trained = not (options.mmfs or options.stats)
    if is_trained and os.path.realpath(mixture) != os.path.realpath(options.save_model or ""):
        paths.append(mixture)
    check_outputs(options, paths)


def save_tracking(
    folder: str, data: Data, evidence: Evidence, result: Tracking, turns: Sequence[Turn]
) -> None:
    """Replaces an earlier run's results, so that none of its files passes for this run's."""
    merit = evidence.merit
    turns = [turn._replace(speaker=name) for turn, name in zip(turns, result.clusters, strict=True)]
    title = ", ".join(
        map(
            os.path.basename,
            map(os.path.normpath, data.options.scripts or data.options.stats or ["demo"]),
        )
    )
    extension = _EXTENSIONS[merit.segments.statistics.layout.kind]
    transforms = {f"{name}.{extension}": record for name, record in result.transforms.items()}
    summary = {
        "fom": result.fom,
        "lower": merit.lower,
        "upper": merit.upper,
        "share": merit.share(result.fom),
        "clusters": len(transforms),
        "segments": len(merit),
        "frames": int(merit.segments.frames.sum()),
        "held_out_gain": result.gains.sum() / merit.segments.frames.sum(),
        "iterations": result.history,
        "transforms": list(transforms),
    }
    pairs = sorted(zip(result.clusters, data.entries, strict=True), key=lambda pair: pair[0])
    script = (entry._replace(logical=f"{cluster}/{entry.logical}") for cluster, entry in pairs)
    stale = set(matching(folder, _TRANSFORMS)) - set(in_folder(folder, transforms))
    mixture = os.path.join(folder, _MIXTURE)
    if not data.trained and is_ours(mixture) and not is_input(data.options, mixture):
        stale.add(mixture)
    save(
        folder,
        {
            **{name: format_records({name: record}) for name, record in transforms.items()},
            **({_MIXTURE: format_models(data.trained)} if data.trained else {}),
            "clusters.tsv": format_table(zip(data.names, result.clusters, strict=True)),
            "clusters.scp": format_script(script),
            "clusters.rttm": format_rttm(turns),
            "report.html": tracking_report(title, evidence, result, data.names, turns),
            "summary.json": json.dumps(summary, indent=2) + "\n",
        },
    )
    for path in stale:
        Path(path).unlink(missing_ok=True)
