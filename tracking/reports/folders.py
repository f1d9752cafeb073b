"""The files that `track` leaves in its folder."""

import json
import os
import re
from collections.abc import Container, Iterable, Sequence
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
TRANSFORMS = r"c\d{3,}\.(c?mllr|cov)"
CLUSTER_FILES = "clusters.tsv", "clusters.scp", "clusters.rttm"
REPORT, SUMMARY, _MIXTURE = "report.html", "summary.json", "mixture.mmf"


def check_tracking_folder(folder: str, data: Data) -> None:
    """Fail before the work is done if `save_tracking` would, or would replace an input."""
    paths = in_folder(folder, [*CLUSTER_FILES, REPORT, SUMMARY]) + matching(folder, TRANSFORMS)
    mixture = os.path.join(folder, _MIXTURE)
    if data.trains_mixture and os.path.realpath(mixture) != os.path.realpath(data.save_model or ""):
        paths.append(mixture)
    data.check_outputs(*paths)


def _transform_names(evidence: Evidence, result: Tracking) -> list[str]:
    extension = _EXTENSIONS[evidence.main.statistics.layout.kind]
    return [f"{name}.{extension}" for name in result.transforms]


def summarise(evidence: Evidence, result: Tracking) -> dict[str, Any]:
    """The figures of `summary.json`."""
    merit, frames = evidence.merit, int(evidence.main.frames.sum())
    return {
        "fom": result.fom,
        "lower": merit.lower,
        "upper": merit.upper,
        "share": merit.share(result.fom),
        "clusters": len(result.transforms),
        "segments": len(evidence),
        "frames": frames,
        "held_out_gain": result.gains.sum() / frames,
        "names": dict(result.names),
        "iterations": result.history,
        "transforms": _transform_names(evidence, result),
    }


def cluster_files(evidence: Evidence, result: Tracking) -> dict[str, Content]:
    """The transforms, and the tables of which segments they are for."""
    turns = result.labelled(evidence.segments)
    records = zip(_transform_names(evidence, result), result.transforms.values(), strict=True)
    files: dict[str, Content] = {name: format_records({name: own}) for name, own in records}
    placed = (pair for pair in zip(result.clusters, turns, strict=True) if pair[1].source)
    listed = sorted(placed, key=lambda pair: pair[0])
    texts = (
        format_table((turn.name, turn.speaker) for turn in turns),
        format_script(
            own.entry._replace(logical=f"{cluster}/{own.entry.logical}") for cluster, own in listed
        ),
        format_rttm(turns),
    )
    files.update(zip(CLUSTER_FILES, texts, strict=True))
    return files


def remove_stale(paths: Iterable[str], written: Container[str], inputs: Sequence[str]) -> None:
    """Those that only an earlier run wrote, which would pass for this one's."""
    for path in paths:
        if os.path.basename(path) not in written and is_ours(path) and not is_among(path, inputs):
            os.unlink(path)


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
    summary, files = summarise(evidence, result), cluster_files(evidence, result)
    if evidence.mixture:
        files[_MIXTURE] = format_models(evidence.mixture)
    files[REPORT] = tracking_report(title, evidence, result, folder)
    files[SUMMARY] = json.dumps(summary, indent=2) + "\n"
    save_files(files, folder)
    remove_stale(matching(folder, f"{TRANSFORMS}|{re.escape(_MIXTURE)}"), files, inputs)
    return summary
