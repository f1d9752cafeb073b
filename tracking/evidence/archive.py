"""Evidence in a file, so that speech is aligned only once.

The file is a NumPy `.npz` archive that loads without pickle. docs/scaling.md gives its layout.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import to_numpy
from htkio import BaseClasses, HTKError, ScriptEntry, Segment
from htkio.corpus.segments import BroadcastName, with_distinct_names, with_distinct_recordings
from htkio.features.moments import Moments
from htkio.files import Paths, StrPath, as_paths
from htkio.outputs import save_files
from mllr import Classes, Layout, SegmentStatistics, Statistics
from tracking.evidence.records import Evidence
from tracking.neural.voiceprints import VOICEPRINTS

FORMAT, VERSION = "htkadapt statistics", 2
_BAD_FILE, _OTHER = 7150, "arrays."

Arrays = dict[str, NDArray[Any]]


def _describe(segments: SegmentStatistics) -> dict[str, Any]:
    layout, classes = segments.statistics.layout, segments.classes
    return {
        "layout": [layout.kind, layout.block_sizes, layout.bias],
        "streams": classes.streams.tolist(),
        "base_classes": classes.reference,
        "paths": classes.paths,
        "min_frames": segments.min_frames,
        "parent": segments.parent,
    }


def save_evidence(path: str, evidence: Evidence) -> None:
    """Write it for `load_evidence`, and for the --stats of the commands."""
    main = evidence.main
    roles = {"main": main, **evidence.by_kind, "voices": evidence.voices}
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "model": evidence.model,
        "coarse": evidence.coarse,
    }
    header |= {"period": evidence.period, "order_sizes": evidence.order_sizes}
    header |= {"segments": [own._asdict() for own in main.segments], "sets": {}, "roles": {}}
    arrays: Arrays = {"log_likelihoods": main.log_likelihoods, **evidence.moments._asdict()}
    arrays |= {_OTHER + name: array for name, array in evidence.arrays.items()}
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
    save_files({path: lambda file: np.savez(file, **arrays)})  # type: ignore[arg-type]


def _entry(
    logical: str, path: str, frames: list[int] | None, channel: int | None = None
) -> ScriptEntry:
    return ScriptEntry(logical, path, (frames[0], frames[1]) if frames else None, channel)


def _segments(header: dict[str, Any]) -> list[Segment]:
    if header["version"] > 1:
        return [
            Segment(**own | {"source": own["source"] and _entry(*own["source"])})
            for own in header["segments"]
        ]
    segments = []
    for row, (recording, start, end) in zip(header["entries"], header["turns"], strict=True):
        entry = _entry(*row)
        segment = Segment(recording, start, end, name=entry.name, source=entry)
        if parsed := BroadcastName.parse(entry.name):
            segment = segment._replace(speaker=parsed.speaker, condition=parsed.condition)
        segments.append(segment)
    return segments


def _restore(header: dict[str, Any], arrays: Arrays) -> Evidence:
    segments, width = _segments(header), sum(header["order_sizes"])

    def numbers(key: str, *shape: int) -> NDArray[Any]:
        if arrays[key].shape != shape or not np.isfinite(arrays[key]).all():
            raise ValueError(f"{key} is not {shape} finite numbers")
        return arrays[key]

    count = len(segments)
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
        sets[name] = SegmentStatistics(
            segments,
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
    others = {
        name.removeprefix(_OTHER): own for name, own in arrays.items() if name.startswith(_OTHER)
    }
    facts = header["model"], header["coarse"], float(header["period"])
    return Evidence(roles["main"], by_kind, roles["voices"], moments, sizes, *facts, others)


def _load(path: StrPath) -> Evidence:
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


def _without(arrays: Mapping[str, NDArray[Any]], name: str) -> Arrays:
    return {key: own for key, own in arrays.items() if key != name}


def load_evidence(paths: Paths) -> Evidence:
    """One file's, or several files' segments in turn, which must share their models and settings."""
    paths = as_paths(paths)
    parts = list(map(_load, paths))
    if not all(VOICEPRINTS in part.arrays for part in parts):  # version 1 has none
        parts = [replace(part, arrays=_without(part.arrays, VOICEPRINTS)) for part in parts]
    first, *others = parts
    for path, other in zip(paths[1:], others, strict=True):
        same_classes = np.array_equal(first.main.classes.class_of, other.main.classes.class_of)
        if first.model != other.model or first.period != other.period:
            raise HTKError(
                _BAD_FILE, f"{paths[0]} and {path} are from different models or frame rates"
            )
        if _describe(first.main) != _describe(other.main) or not same_classes:
            raise HTKError(_BAD_FILE, f"{paths[0]} and {path} are for different kinds of transform")
        if {n: a.shape[1:] for n, a in first.arrays.items()} != {
            n: a.shape[1:] for n, a in other.arrays.items()
        }:
            raise HTKError(_BAD_FILE, f"{paths[0]} and {path} hold different arrays")
    joined = Evidence.join(parts) if others else first
    if not all(segment.source for segment in joined.segments):
        return joined
    segments = with_distinct_recordings(with_distinct_names(joined.segments))
    return replace(joined, main=replace(joined.main, segments=segments))
