"""HCompV: the global mean and variance of some data, for a model or for each speaker."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gmm.parallel import thread_count
from htkadapt.forking import forked_map
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkadapt.inputs import feature_loader, load_models
from htkio import HTKError, Kind, Label, ModelSet, Parameters, ScriptEntry
from htkio.files import rename, write_together
from htkio.macros.emitter import Emitter
from htkio.models import Macro
from htkio.moments import RunningMoments, flat_start
from htkio.normalisation import Side, format_side, side_path
from htkio.saving import Saving

SWITCHES = {
    **STANDARD,
    "c": Switch("dir", "write each speaker's mean or variance here, and use no model"),
    "f": Switch("f", "write vFloors, at this share of the variance"),
    "k": Switch("mask", "with -c, finds the speaker in a file name"),
    "l": Switch("label", "use only the segments with this label"),
    "m": Switch("", "set the means too"),
    "o": Switch("name", "save the model under this name"),
    "p": Switch("mask", "with -c, finds a subfolder in a file name"),
    "q": Switch("flags", "with -c, any of n (frames), m (mean) and v (variance) (m)"),
    "v": Switch("f", "variance floor (0)"),
}
_FILES_PER_TASK = 32


def _labelled(
    parameters: Parameters, labels: Sequence[Label], name: str, file: str
) -> NDArray[np.float32]:
    """The frames of the segments with this label, each with both of its boundary frames."""
    values, _, period = parameters
    parts = [values[:0]]
    for label in (label for label in labels if label.name == name):
        if label.start is None or label.end is None:
            raise HTKError(2050, f"-l needs times in the labels of {file}")
        parts.append(values[int(label.start / period) : int(label.end / period) + 1])
    return np.concatenate(parts)


def _measure(
    tool: Tool, files: Sequence[str], key: Callable[[str], str], models: ModelSet | None = None
) -> tuple[Kind, dict[str, RunningMoments]]:
    """The files' kind, and the moments of those with each key."""
    loader, label, store = feature_loader(tool.config), tool.line.get("l"), tool.labels()
    entries, full = (
        list(map(ScriptEntry.parse, files)),
        bool(models and models.gaussians.full.any()),
    )
    first = loader.load(entries[0], models)
    kind = ((models and models.options.kind) or first.kind).without("CK")
    width = models.width if models else first.values.shape[1]

    def measure(some: Sequence[ScriptEntry]) -> dict[str, RunningMoments]:
        found: dict[str, RunningMoments] = {}
        for entry in some:
            values, own, _ = parameters = loader.load(entry, models)
            if (own, values.shape[1]) != (kind, width):
                raise HTKError(
                    2050,
                    f"{entry.path} loads as {values.shape[1]} coefficients of {own}, "
                    f"not {width} of {kind}; check TARGETKIND",
                )
            if label is not None:
                values = _labelled(parameters, store.labels(entry.logical), label, entry.logical)
            found.setdefault(key(entry.logical), RunningMoments(full)).add(values)
        return found

    totals: dict[str, RunningMoments] = {}
    tasks = [entries[at : at + _FILES_PER_TASK] for at in range(0, len(entries), _FILES_PER_TASK)]
    for found in forked_map(measure, tasks, thread_count()):
        for name, moments in found.items():
            totals.setdefault(name, RunningMoments(full)).merge(moments)
    return kind, totals


def _write_sides(tool: Tool) -> None:
    line = tool.line
    folder, flags = tool.output_folder("c") or "", line.get("q", "m")
    if "k" not in line or not set(flags) <= set("nmv"):
        raise HTKError(line.error, "-c needs a mask with -k, and -q takes only n, m and v")
    kind, sides = _measure(
        tool, line.files(), partial(side_path, folder, line.get("k"), line.get("p", ""))
    )
    files = []
    for path, moments in sides.items():
        moments.require_frames(f"for {path}")
        mean, variance = (
            vector.astype(np.float32) for vector in (moments.mean, moments.covariance)
        )
        wanted = (
            value if flag in flags else None
            for flag, value in zip("nmv", (moments.frames, mean, variance), strict=True)
        )
        files.append((path, format_side(Side(kind, *wanted))))  # type: ignore[arg-type]
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    write_together(files)


def _floors(models: ModelSet, variances: NDArray[np.float64]) -> bytes:
    out = Emitter()
    for stream, part in enumerate(
        np.split(variances, np.cumsum(models.options.stream_widths)[:-1]), 1
    ):
        out.text(f"~v varFloor{stream}\n<Variance> {len(part)}\n")
        out.reals(part)
    return out.content()


def _initialise_model(tool: Tool) -> None:
    line, folder = tool.line, tool.output_folder("M")
    path, files = line.take_argument("the name of an HMM"), line.files()
    source_folder, name = os.path.split(path)
    models = load_models(tool.config, line.all("H"), {name: name}, own_folder=source_folder).models
    set_means = "m" in line or tool.settings.flag("UPDATEMEANS")
    least = line.get("v", tool.settings.number("MINVARFLOOR", 0))
    tool.say(
        f"Calculating Fixed Variance\n  HMM Prototype: {path}\n  Segment Label: {line.get('l')}\n"
        f"  Num Streams  : {models.streams}\n  UpdatingMeans: {'Yes' if set_means else 'No'}\n"
        f"  Target Direct: {folder or 'Current'}"
    )
    [moments] = _measure(tool, files, lambda _: "", models)[1].values()
    moments.require_frames(f"with the label {line.get('l')}" if "l" in line else "in the data")
    tool.say(f"{moments.frames} speech frames accumulated")
    tool.say(f"Updating HMM {'Means and ' * set_means}Covariances")
    new, variances = flat_start(models, moments, least, set_means)

    saving = Saving.from_config(tool.config, folder, "B" in line)._replace(distinct=True)
    if "o" in line:
        others = {other: macro for other, macro in models.macros["h"].items() if other != name}
        renamed: dict[str, Macro] = {
            **others,
            os.path.basename(line.get("o")): models.macros["h"][name],
        }
        new = replace(new, macros={**new.macros, "h": renamed})
    outputs = list(saving.files(new))
    if "f" in line:
        outputs.append((rename("vFloors", folder), _floors(models, line.get("f") * variances)))
    tool.save(outputs)
    tool.say(f"Output written to directory {folder or 'current'}")
    if "f" in line:
        tool.say(f"Var floor macros output to file {outputs[-1][0]}")


def run(words: Sequence[str]) -> None:
    tool = Tool.start("HCompV [options] [hmmFile] trainFiles...", SWITCHES, 2019, words)
    if tool is None:
        return
    if tool.line.get("f", 1) <= 0 or tool.line.get("v", 0) < 0:
        raise HTKError(2019, "-f must be positive, and -v cannot be negative")
    (_write_sides if "c" in tool.line else _initialise_model)(tool)
