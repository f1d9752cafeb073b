"""The files that `track` leaves in its output folder."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from htkadapt.commands.data import Data
from htkadapt.commands.output import save
from htkio.lists import format_script
from htkio.mmf import format_models, format_records
from tracking import Evidence, Tracking
from tracking.reports.page import tracking_report
from tracking.tables import format_table
from tracking.timeline import Turn, format_rttm

_EXTENSIONS = {"CMLLR": "cmllr", "MLLRMEAN": "mllr"}


def _earlier_transforms(folder: str) -> set[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = json.loads(Path(folder, "summary.json").read_bytes())["transforms"]
        return {name for name in listed if re.fullmatch(r"c\d+\.c?mllr", name)}
    return set()


def save_tracking(
    folder: str, data: Data, evidence: Evidence, result: Tracking, turns: Sequence[Turn]
) -> None:
    """Replaces an earlier run's results, so that none of its transforms passes for this run's."""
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
    stale = _earlier_transforms(folder) - transforms.keys()
    save(
        folder,
        {
            **{name: format_records({name: record}) for name, record in transforms.items()},
            **({"mixture.mmf": format_models(data.trained)} if data.trained else {}),
            "clusters.tsv": format_table(zip(data.names, result.clusters, strict=True)),
            "clusters.scp": format_script(script),
            "clusters.rttm": format_rttm(turns),
            "report.html": tracking_report(title, evidence, result, data.names, turns),
            "summary.json": json.dumps(summary, indent=2) + "\n",
        },
    )
    for name in stale:
        Path(folder, name).unlink(missing_ok=True)
