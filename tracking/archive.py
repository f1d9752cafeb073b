"""Evidence in a file, so that speech is aligned only once.

The file is a NumPy `.npz` archive that loads without pickle. docs/scaling.md gives its layout.
"""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import to_numpy
from htkio import BaseClasses, HTKError, ScriptEntry
from htkio.files import Content, StrPath, write_atomically
from mllr import Classes, Layout, Segments, Statistics
from tracking.evidence import Evidence, Moments
from tracking.timeline import Turn, tell_recordings_apart

FORMAT, VERSION = "htkadapt statistics", 2
_BAD_FILE = 7150

Arrays = dict[str, NDArray[Any]]


class Archive(NamedTuple):
    evidence: Evidence
    entries: list[ScriptEntry]
    """Where each segment's features were."""
    turns: list[Turn]
    period: float
    """Seconds between frames."""


def _describe(segments: Segments) -> dict[str, Any]:
    layout, classes = segments.statistics.layout, segments.classes
    return {
        "layout": [layout.kind, layout.block_sizes, layout.bias],
        "streams": classes.streams.tolist(),
        "base_classes": classes.reference,
        "paths": classes.paths,
        "min_frames": segments.min_frames,
        "parent": segments.parent,
    }


def format_archive(archive: Archive) -> Content:
    evidence, main = archive.evidence, archive.evidence.segments
    roles = {"main": main, **evidence.by_kind, "voices": evidence.voices}
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "model": evidence.model,
        "coarse": evidence.coarse,
    }
    header |= {"period": archive.period, "order_sizes": evidence.order_sizes}
    header |= {
        "entries": archive.entries,
        "turns": [(*turn[:3], turn.channel) for turn in archive.turns],
        "sets": {},
        "roles": {},
    }
    arrays: Arrays = {"log_likelihoods": main.log_likelihoods, **evidence.moments._asdict()}
    owners: dict[int, str] = {}
    for role, segments in roles.items():
        name = header["roles"][role] = owners.setdefault(id(segments.statistics), role)
        if name == role:
            header["sets"][name] = _describe(segments)
            arrays[f"{name}.statistics"] = to_numpy(segments.statistics.values)
            arrays[f"{name}.prior"] = to_numpy(segments.prior.values)
            arrays[f"{name}.class_of"] = segments.classes.class_of
            if segments.second_halves is not None:
                arrays[f"{name}.second_halves"] = to_numpy(segments.second_halves.values)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return lambda file: np.savez(file, **arrays)  # type: ignore[arg-type]


def save_archive(path: StrPath, archive: Archive) -> None:
    write_atomically(path, format_archive(archive))


def _restore(header: dict[str, Any], arrays: Arrays) -> Archive:
    # Version 1 has no channels.
    entries = [ScriptEntry(*row) for row in header["entries"]]
    entries = [entry._replace(frames=entry.frames and tuple(entry.frames)) for entry in entries]  # type: ignore[arg-type]
    names, width = [entry.logical for entry in entries], sum(header["order_sizes"])

    def numbers(key: str, *shape: int) -> NDArray[Any]:
        if arrays[key].shape != shape or not np.isfinite(arrays[key]).all():
            raise ValueError(f"{key} is not {shape} finite numbers")
        return arrays[key]

    count = len(names)
    moments = Moments(
        numbers("frames", count),
        numbers("means", count, width),
        numbers("covariances", count, width, width),
    )
    sets = {}
    for name, own in header["sets"].items():
        kind, blocks, bias = own["layout"]
        layout, base = Layout(kind, tuple(blocks), bias), own["base_classes"]
        reference = base if isinstance(base, str) else BaseClasses(*base[:3], tuple(base[3]))  # type: ignore[call-arg]
        classes = Classes(
            arrays[f"{name}.class_of"], np.array(own["streams"], np.int32), reference, own["paths"]
        )
        shape, halves = (len(classes), layout.size), f"{name}.second_halves"
        sets[name] = Segments(
            names,
            moments.frames,
            numbers("log_likelihoods", count),
            Statistics(numbers(f"{name}.statistics", count, *shape), layout),
            classes,
            Statistics(numbers(f"{name}.prior", *shape), layout),
            Statistics(numbers(halves, count, *shape), layout) if halves in arrays else None,
            own["min_frames"],
            own["parent"],
        )
    roles = {role: sets[name] for role, name in header["roles"].items()}
    by_kind = {kind: roles[kind] for kind in ("CMLLR", "MLLRMEAN")}
    by_kind = {kind: replace(own, min_frames=0.0) for kind, own in by_kind.items()}
    sizes = tuple(header["order_sizes"])
    evidence = Evidence(
        roles["main"], by_kind, roles["voices"], moments, sizes, header["model"], header["coarse"]
    )
    turns = [
        Turn(recording, start, end, channel=channel[0] if channel else "1")
        for _, (recording, start, end, *channel) in zip(entries, header["turns"], strict=True)
    ]
    return Archive(evidence, entries, turns, float(header["period"]))


def _load(path: StrPath) -> Archive:
    try:
        with np.lib.npyio.NpzFile(path) as file:  # type: ignore[arg-type]
            header = json.loads(file["header"].tobytes())
            if header["format"] != FORMAT or header["version"] not in range(1, VERSION + 1):
                raise HTKError(
                    _BAD_FILE,
                    f"{path} is in version {header['version']} of its format; upgrade htkadapt",
                )
            return _restore(header, dict(file))
    except HTKError:
        raise
    except OSError as problem:
        raise HTKError(7110, f"cannot read {path}: {problem.strerror or problem}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        MemoryError,
        RuntimeError,
    ) as problem:
        cause = f"{path} is damaged, or was not written by htkadapt accumulate: {problem}"
        raise HTKError(_BAD_FILE, cause) from None


def load_archives(paths: Sequence[StrPath]) -> Archive:
    """Several files' segments in turn. They must share their models and kind of transform."""
    first, *others = archives = list(map(_load, paths))
    for path, other in zip(paths[1:], others, strict=True):
        a, b = first.evidence, other.evidence
        if a.model != b.model or first.period != other.period:
            raise HTKError(
                _BAD_FILE, f"{paths[0]} and {path} are from different models or frame rates"
            )
        if _describe(a.segments) != _describe(b.segments) or not np.array_equal(
            a.segments.classes.class_of, b.segments.classes.class_of
        ):
            raise HTKError(_BAD_FILE, f"{paths[0]} and {path} are for different kinds of transform")
    if not others:
        return first
    turns = [turn for archive in archives for turn in archive.turns]
    entries = [entry for archive in archives for entry in archive.entries]
    turns = tell_recordings_apart(entries, turns)
    return Archive(
        Evidence.join([archive.evidence for archive in archives]), entries, turns, first.period
    )
