"""`HERest -u a`: a transform for each speaker."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from gmm import Alignment, Batch
from gmm.passes import Pass, Work
from htkadapt.htk.adaptation_trace import print_trace
from htkadapt.htk.alignment import Aligner
from htkadapt.htk.tool import Tool
from htkadapt.inputs import transform_name
from htkio import AdaptationTransform, HTKError, ScriptEntry, apply_mask
from htkio.errors import warn
from htkio.mmf import format_records
from htkio.saving import Saving
from mllr.applying import as_model_set
from mllr.collecting import Collector
from mllr.recipe import Recipe
from mllr.speakers import Run, collect_runs, estimate_speakers


def _assign_speakers(
    tool: Tool, aligner: Aligner, files: Sequence[str]
) -> tuple[list[ScriptEntry], list[str], dict[str, str | None]]:
    """The entries to use, the name of the transform that each goes to, and each one's parent."""
    entries, names, counts = [], [], Counter[str]()
    owners: dict[str, str] = {}
    parents: dict[str, str | None] = {}
    for entry in map(ScriptEntry.parse, files):
        name = transform_name(aligner.mask, entry.logical, tool.line.get("K", position=1))
        speaker, parent = apply_mask(aligner.mask, entry.logical), aligner.parent_of(entry.logical)
        if owners.setdefault(name, speaker) != speaker:
            raise HTKError(
                999, f"the speakers {owners[name]} and {speaker} would share the file {name}"
            )
        if parents.setdefault(name, parent) != parent:
            raise HTKError(
                999, f"the files of {name} have two parents, {parents[name]} and {parent}"
            )
        if parent == name:
            raise HTKError(
                999, f"{name} would be its own parent: give -K another extension than -E"
            )
        counts[name] += 1
        if counts[name] <= (tool.line.get("l") or counts[name]):
            entries.append(entry)
            names.append(name)
    return entries, names, parents


def estimate_transforms(tool: Tool, aligner: Aligner, files: Sequence[str]) -> None:
    folder = tool.output_folder("K") or ""
    recipe = Recipe.from_config(tool.config, aligner.adapter.classes)
    entries, names, parents = _assign_speakers(tool, aligner, files)
    mask, extension = aligner.mask, tool.line.get("K", position=1)

    def reduce(work: Work, batch: Batch, alignment: Alignment) -> list[Run]:
        speakers = [transform_name(mask, name, extension) for name in batch.names]
        return collect_runs(work.context, batch, alignment.posteriors, speakers)

    batches = aligner.run(
        entries,
        prepare=lambda space: Collector(space, recipe.layout, recipe.classes),
        job=Pass(reduce),
    )
    settings, adapter, order = (
        tool.config.module("HADAPT"),
        aligner.adapter,
        tool.config.write_order,
    )
    binary = tool.config.module("HMODEL", "HADAPT").flag("SAVEBINARY")
    distinct = settings.flag("KEEPXFORMDISTINCT", True)
    saving = (
        Saving.from_config(tool.config, folder, "B" in tool.line)
        if settings.flag("SAVESPKRMODELS")
        else None
    )
    if saving and recipe.layout.has_jacobian:
        warn("SAVESPKRMODELS saves no models, since they cannot hold a transform of the features")
        saving = None
    if "s" in tool.line:
        warn("as in HTK, -s writes nothing with -u a")

    def outputs() -> Iterator[tuple[str, bytes]]:
        together = []
        runs = (run for _, some in batches for run in some)
        for count, found in enumerate(estimate_speakers(runs, Counter(names), recipe), 1):
            print_trace(settings.integer("TRACE", 0), count, found, recipe.classes)
            name, transform = found.speaker, found.record
            oldest = (
                transform.parent if isinstance(transform.parent, AdaptationTransform) else transform
            )
            oldest.parent = parents[name] or adapter.model.source.options.parent_transform
            content = format_records({name: transform}, binary, order)
            if distinct:
                yield os.path.join(folder, name), content
            else:
                together.append(content)
            if saving:
                yield from saving.files(
                    as_model_set(adapter.adapt(transform, tool.line.get("E"))), name
                )
        if together:
            yield os.path.join(folder, tool.line.get("z", "TMF")), b"".join(together)

    tool.save(outputs())
    tool.say(f"{aligner.summary} ({aligner.frames} frames)")
