"""`HERest -u s`: semi-tied transforms, and how they are stored."""

import os
from collections.abc import Callable
from dataclasses import replace

from htkadapt.htk.alignment import Aligner
from htkadapt.htk.tool import Tool
from htkio import HTKError, InputTransform, Kind, ModelSet
from htkio.accumulators import Accumulators
from htkio.mmf import Record, format_records
from mllr.recipe import Recipe
from mllr.semitied import estimate_semi_tied

Outputs = list[tuple[str, bytes | str]]


def add_semi_tied(
    tool: Tool, aligner: Aligner
) -> Callable[[ModelSet, Accumulators], tuple[ModelSet, Outputs]]:
    """Check the settings now, and return the step that will follow the pass over the data."""
    settings, options = tool.config.module("HADAPT"), aligner.adapter.model.source.options
    recipe = Recipe.from_config(tool.config, aligner.adapter.classes, ("SEMIT",))
    name, as_input = (
        settings.text("SEMITIEDMACRO", "SEMITIED"),
        settings.flag("SEMITIED2INPUTXFORM"),
    )
    path = os.path.join(tool.output_folder("K") or "", os.path.basename(name))
    if recipe.classes.is_tree or "E" in tool.line or options.parent_transform:
        raise HTKError(999, "a semi-tied transform cannot have a regression tree or a parent")
    if as_input and (len(recipe.classes) > 1 or options.input_transform):
        raise HTKError(
            999, "SEMITIED2INPUTXFORM needs one class, and models with no input transform"
        )

    def finish(models: ModelSet, sums: Accumulators) -> tuple[ModelSet, Outputs]:
        iterations, share = (
            settings.integer("MAXSEMITIEDITER", 10),
            settings.number("SEMITIEDFLOOR", 0.1, least=0),
        )
        models, transform, (first, *history) = estimate_semi_tied(
            models, sums, recipe, iterations, share
        )
        print(f"Initial LogLikelihood = {first:f}")
        for number, value in enumerate(history, 1):
            print(f"Iteration {number}\n  LogLikelihood = {value:f}")
        record: Record = transform
        if as_input:
            [linear] = transform.transform_set.transforms
            if (floor := models.macros["v"].get("varFloor1")) is not None:
                models.variances[floor.value] = linear.variance_floor
            record = InputTransform(
                replace(linear, variance_floor=None), options.kind or Kind("USER")
            )
            models.options = replace(models.options, input_transform=record)
        else:
            models.options = replace(models.options, parent_transform=name)
        binary = settings.flag("SAVESEMITIEDBINARY")
        return models, [(path, format_records({name: record}, binary, tool.config.write_order))]

    return finish
