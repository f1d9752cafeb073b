"""`HERest -u a`: a transform for each speaker."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from htkadapt.htk.alignment import Aligner, transform_name
from htkadapt.htk.tool import Tool
from htkio import AdaptationTransform, HTKError, ScriptEntry, apply_mask
from htkio.files import write_together
from htkio.mmf import format_records
from mllr.collecting import Collector
from mllr.recipe import Recipe
from mllr.speakers import collect_runs, estimate_speakers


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
    speaker_of = {entry.logical: name for entry, name in zip(entries, names, strict=True)}
    batches = aligner.run(
        entries,
        prepare=lambda space: Collector(space, recipe.layout, recipe.classes),
        reduce=lambda work, batch, alignment: collect_runs(
            work.context, batch, alignment.posteriors, [speaker_of[name] for name in batch.names]
        ),
    )
    binary = tool.config.module("HADAPT").flag("SAVEBINARY")

    def outputs(
        transforms: Iterator[tuple[str, AdaptationTransform]],
    ) -> Iterator[tuple[str, bytes]]:
        for name, transform in transforms:
            transform.parent = parents[name]
            yield (
                os.path.join(folder, name),
                format_records({name: transform}, binary, tool.config.write_order),
            )

    runs = (run for _, some in batches for run in some)
    write_together(outputs(estimate_speakers(runs, Counter(names), recipe)))
    tool.say(f"{aligner.summary} ({aligner.frames} frames)")
