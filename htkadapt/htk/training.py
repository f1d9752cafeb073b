"""HERest's re-estimation of models, from speech or from accumulator files."""

import os
from collections.abc import Sequence
from dataclasses import replace

from gmm import AcousticModel, Alignment, Batch
from gmm.arrays import beside
from gmm.passes import Pass, Work
from gmm.training import Accumulator, Rules, update
from gmm.training.accumulator import Contribution, summing
from gmm.utterances import join_features
from htkadapt.htk.alignment import Aligner
from htkadapt.htk.semi_tied import add_semi_tied
from htkadapt.htk.tool import Tool
from htkadapt.inputs import feature_loader
from htkio import HTKError, ModelSet, ScriptEntry
from htkio.accumulators import (
    AccumulatorFormat,
    Accumulators,
    format_occupancies,
)
from htkio.errors import some_of, warn
from htkio.files import write_atomically
from htkio.models import MIN_WEIGHT
from htkio.saving import Saving


class SecondFiles:
    """Single-pass retraining: the second file of each pair supplies the frames that are summed."""

    def __init__(self, tool: Tool, files: Sequence[str], models: ModelSet) -> None:
        if len(files) % 2:
            raise HTKError(2319, f"-r needs pairs of files, but there are {len(files)}")
        if (
            "E" in tool.line
            or "a" in tool.line
            or models.options.parent_transform
            or models.input_transform
        ):
            raise HTKError(2319, "-r cannot be used with transforms")
        entries = list(map(ScriptEntry.parse, files))
        self.first, self.models = entries[::2], models
        self.second = {a.logical: b for a, b in zip(self.first, entries[1::2], strict=True)}
        self.loader = feature_loader(tool.config, "HPARM2")
        self.kind = self.loader.load(entries[1]).kind

    def substitute(self, batch: Batch) -> Batch:
        features = []
        for name, start, end in zip(batch.names, batch.starts, batch.starts[1:], strict=False):
            values, kind, _ = self.loader.load(self.second[name], self.models)
            if (values.shape, kind) != ((end - start, self.models.width), self.kind):
                raise HTKError(
                    7326,
                    f"{self.second[name].path} must be {self.kind}, "
                    f"with as many frames and coefficients as {name}",
                )
            features.append(values)
        return batch.with_tracks(beside(batch.tracks, join_features(features)[0]))


def _from_speech(
    tool: Tool, aligner: Aligner, files: Sequence[str], updates: str, pairs: SecondFiles | None
) -> Accumulators:
    model = aligner.adapter.model

    def prepare(space: AcousticModel) -> AcousticModel:
        if "E" in tool.line and (
            space.means is not model.means or space.precisions is not model.precisions
        ):
            raise HTKError(
                999, "the parent transforms of -E must be CMLLR or SEMIT to train models"
            )
        return space

    def reduce(work: Work, batch: Batch, alignment: Alignment) -> Contribution:
        return Contribution.of(work.context, pairs.substitute(batch) if pairs else batch, alignment)

    count_arcs = "t" in updates and aligner.guide is None
    if "t" in updates and not count_arcs:
        warn("two-model re-estimation leaves the transitions as they are")
    accumulator = Accumulator(model, updates, aligner.backend)
    entries = pairs.first if pairs else map(ScriptEntry.parse, files)
    job = Pass(reduce, count_arcs=count_arcs, condense=summing(model, updates))
    for _, contribution in aligner.run(entries, prepare, job, train_where_aligned=True):
        accumulator.add(contribution)
    return accumulator.totals()


def _from_accumulators(
    tool: Tool, aligner: Aligner, files: Sequence[str], updates: str
) -> Accumulators:
    aligner.announce_pruning()
    if len(set(map(os.path.realpath, files))) < len(files):
        raise HTKError(2319, "an accumulator file is named more than once")
    models = aligner.adapter.model.source
    sums = AccumulatorFormat(models, updates, tool.config.read_order).read(files)
    if not sums.frames:
        raise HTKError(7324, "the accumulator files hold no frames")
    return sums


def _rules(tool: Tool, aligner: Aligner, updates: str) -> Rules:
    line, floors = tool.line, aligner.adapter.variance_floors()
    rules = Rules(
        updates, line.get("m", 3), line.get("v", 0.0), line.get("w", 0.0) * MIN_WEIGHT, 0.0, floors
    )
    if "p" not in updates:
        return rules
    if ignored := [f"-{letter}" for letter in "mvw" if letter in line]:
        warn(
            f"as in HTK, MAP takes MINEGS, MINVAR and MIXWEIGHTFLOOR in place of {' and '.join(ignored)}"
        )
    settings = tool.config.module("HMAP")
    return rules._replace(
        min_examples=settings.integer("MINEGS", 0),
        min_variance=settings.number("MINVAR", 0),
        min_weight=settings.number("MIXWEIGHTFLOOR", 0) * MIN_WEIGHT,
        prior_frames=settings.number("MAPTAU", 20, least=0),
    )


def train(tool: Tool, aligner: Aligner, files: Sequence[str], updates: str) -> None:
    line, models = tool.line, aligner.adapter.model.source
    saving = Saving.from_config(
        tool.config, tool.output_folder("M"), "B" in line, line.get("o", line.get("x"))
    )
    rules, part = _rules(tool, aligner, updates), line.get("p")
    saving.paths(models)
    finish = add_semi_tied(tool, aligner) if "s" in updates and not part else None
    if part == 0:
        sums, kind = _from_accumulators(tool, aligner, files, updates), models.options.kind
        if "r" in line:
            kind = feature_loader(tool.config, "HPARM2").target.without("CK")
    else:
        pairs = SecondFiles(tool, files, models) if "r" in line else None
        sums, kind = (
            _from_speech(tool, aligner, files, updates, pairs),
            pairs.kind if pairs else models.options.kind,
        )
    if part:
        content = AccumulatorFormat(models, updates, tool.config.write_order).format(sums)
        write_atomically(os.path.join(saving.folder or "", f"HER{part}.acc"), content)
        return

    if finish:
        rules = rules._replace(updates=updates.replace("m", "").replace("v", ""))
    new, rare, elements, gaussians, collapsed = update(models, sums, rules)
    if kind is not None and kind.base != "ANON":
        new.options = replace(new.options, kind=kind)
    new, outputs = finish(new, sums) if finish else (new, [])
    if "s" in line:
        outputs.append((line.get("s"), format_occupancies(models, sums)))
    if rare:
        warn(
            f"{len(rare)} models have fewer than {rules.min_examples} examples, so only the parts "
            f"that they share with other models are updated: {some_of(rare)}"
        )
    if collapsed:
        warn(
            f"{collapsed} covariances keep their old values, because their frames are too few or too alike"
        )
    if elements:
        tool.say(f"Total {elements} floored variance elements in {gaussians} different mixes")
    tool.say(f"Saving hmm's to dir {saving.folder or 'Current'}")
    tool.save([*outputs, *saving.files(new)])
    tool.say(
        f"Reestimation complete - average log prob per frame = {sums.log_likelihood / sums.frames:e}"
    )
    tool.say(f"     - total frames seen          = {sums.frames:e}")
