"""The files that commands leave in an output folder."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from htkadapt.commands.data import Data
from htkio import HTKError
from htkio.files import write_together
from htkio.lists import format_script
from htkio.mmf import format_records
from tracking import Merit, Tracking
from tracking.tables import format_table

_EXTENSIONS = {"CMLLR": "cmllr", "MLLRMEAN": "mllr"}


def check_folder(folder: str) -> None:
    """Fail before the work is done if its results could not be saved."""
    existing = next(
        path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists()
    )
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise HTKError(5011, f"cannot write to {folder}: {existing} is not a writable folder")


def save(folder: str, files: Mapping[str, str | bytes]) -> None:
    os.makedirs(folder, exist_ok=True)
    write_together((os.path.join(folder, name), content) for name, content in files.items())


def _earlier_transforms(folder: str) -> set[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = json.loads(Path(folder, "summary.json").read_bytes())["transforms"]
        return {name for name in listed if re.fullmatch(r"c\d+\.c?mllr", name)}
    return set()


def save_tracking(folder: str, data: Data, merit: Merit, result: Tracking) -> None:
    """Replaces an earlier run's results, so that none of its transforms passes for this run's."""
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
            "clusters.tsv": format_table(zip(data.names, result.clusters, strict=True)),
            "clusters.scp": format_script(script),
            "summary.json": json.dumps(summary, indent=2) + "\n",
        },
    )
    for name in stale:
        Path(folder, name).unlink(missing_ok=True)
