"""The files that `track` leaves in its folder."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from htkio.corpus.rttm import format_rttm
from htkio.corpus.scripts import format_script
from htkio.corpus.tables import format_table
from htkio.files import Content
from htkio.models.mmf import format_models, format_records
from htkio.outputs import in_folder, is_among, is_ours, matching, save_files
from tracking.data import Data
from tracking.evidence.records import Evidence
from tracking.reports.page import tracking_report
from tracking.tracker import Tracking

_EXTENSIONS = {"CMLLR": "cmllr", "MLLRMEAN": "mllr", "MLLRCOV": "cov"}
_TRANSFORMS, _MIXTURE = r"c\d{3,}\.(c?mllr|cov)", "mixture.mmf"
_TRACKING = "clusters.tsv", "clusters.scp", "clusters.rttm", "report.html", "summary.json"


def check_tracking_folder(folder: str, data: Data) -> None:
    """Fail before the work is done if `save_tracking` would, or would replace an input."""
    paths = in_folder(folder, _TRACKING) + matching(folder, _TRANSFORMS)
    mixture = os.path.join(folder, _MIXTURE)
    if data.trains_mixture and os.path.realpath(mixture) != os.path.realpath(data.save_model or ""):
        paths.append(mixture)
    data.check_outputs(*paths)


def summarise(evidence: Evidence, result: Tracking) -> dict[str, Any]:
    """The figures of `summary.json`."""
    merit, frames = evidence.merit, int(evidence.main.frames.sum())
    extension = _EXTENSIONS[evidence.main.statistics.layout.kind]
    return {
        "fom": result.fom,
        "lower": merit.lower,
        "upper": merit.upper,
        "share": merit.share(result.fom),
        "clusters": len(result.transforms),
        "segments": len(evidence),
        "frames": frames,
        "held_out_gain": result.gains.sum() / frames,
        "iterations": result.history,
        "transforms": [f"{name}.{extension}" for name in result.transforms],
    }


def save_tracking(
    folder: str,
    evidence: Evidence,
    result: Tracking,
    title: str = "Clusters",
    inputs: Sequence[str] = (),
) -> dict[str, Any]:
    """Write the transforms, tables and report, and return the summary.

    An earlier run's transforms and mixture are removed, unless they are among the `inputs`.
    """
    summary, turns = summarise(evidence, result), result.labelled(evidence.segments)
    records = zip(summary["transforms"], result.transforms.values(), strict=True)
    files: dict[str, Content] = {name: format_records({name: own}) for name, own in records}
    if evidence.mixture:
        files[_MIXTURE] = format_models(evidence.mixture)
    listed = sorted((turn for turn in turns if turn.source), key=lambda turn: turn.speaker)
    texts = (
        format_table((turn.name, turn.speaker) for turn in turns),
        format_script(
            own.entry._replace(logical=f"{own.speaker}/{own.entry.logical}") for own in listed
        ),
        format_rttm(turns),
        tracking_report(title, evidence, result),
        json.dumps(summary, indent=2) + "\n",
    )
    files.update(zip(_TRACKING, texts, strict=True))
    save_files(files, folder)
    for path in matching(folder, f"{_TRANSFORMS}|{re.escape(_MIXTURE)}"):
        if os.path.basename(path) not in files and is_ours(path) and not is_among(path, inputs):
            os.unlink(path)
    return summary
