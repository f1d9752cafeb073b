"""HERest's pass over the data: each speaker's transforms, the trace lines and the totals."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from gmm import AcousticModel, Alignment, Batch, Pruning, get_backend, read_utterances
from gmm.passes import Outcome, Work, plan, run_pass
from htkadapt.htk.tool import Tool
from htkio import FeatureLoader, HTKError, MacroFinder, ModelSet, ScriptEntry, apply_mask
from htkio.errors import warn
from htkio.files import rename
from mllr import Adapter

Reduced = TypeVar("Reduced")


def transform_name(mask: str, file: str, extension: str | None) -> str:
    """The macro and file name of the transform for this file's speaker."""
    speaker = apply_mask(mask, file)
    name = rename(os.path.basename(speaker), extension=extension)
    if not name.strip("."):
        raise HTKError(999, f"the mask {mask} gives no speaker name for {file}; it needs % signs")
    return name


class Aligner:
    def __init__(self, tool: Tool, models: ModelSet) -> None:
        self.tool, line, settings = tool, tool.line, tool.config.module("HFB")
        finder = MacroFinder(models, line.all("J"), tool.config.read_order)
        self.adapter = Adapter(AcousticModel.of(models), finder)
        self.mask: str = line.get("h", "*.%%%")
        self.backend = get_backend()
        self.beam: float = line.get("t", settings.number("PRUNEINIT", 0))
        threshold = line.get("c", settings.number("MINFORPROB", 10))
        if self.beam < 0 or threshold < 0:
            raise HTKError(line.error, "the thresholds of -t and -c cannot be negative")
        self.pruning = Pruning(self.beam or math.inf, math.exp(-threshold))
        self.frames, self.log_likelihood = 0, 0.0

    def input_of(self, file: str) -> str | None:
        if "a" not in self.tool.line:
            return None
        mask = self.tool.settings.text("INXFORMMASK", self.mask)
        return transform_name(mask, file, self.tool.line.get("J", position=1))

    def parent_of(self, file: str) -> str | None:
        if "E" not in self.tool.line:
            return None
        mask = self.tool.settings.text("PAXFORMMASK", self.mask)
        return transform_name(mask, file, self.tool.line.get("E", position=1))

    def run(
        self,
        entries: Iterable[ScriptEntry],
        prepare: Callable[[AcousticModel], Any],
        reduce: Callable[[Work, Batch, Alignment], Reduced],
        count_arcs: bool = False,
    ) -> Iterator[tuple[list[Outcome], Reduced]]:
        """`prepare` makes a work's context from the model under the speaker's parent transform."""
        tool, labels = self.tool, self.tool.labels()
        beams = [f"{value:.1f}" for value in tool.line.uses.get("t", [[self.beam]])[-1]]
        print(f"Pruning-On[{' '.join(beams)}]" if self.beam else "Pruning-Off")

        adapt = lru_cache(maxsize=4)(self.adapter.adapt)
        context = lru_cache(maxsize=2)(lambda parent: prepare(adapt(parent, tool.line.get("E"))))
        work = plan(
            read_utterances(entries, FeatureLoader(tool.config), labels),
            self.backend,
            prepare=lambda names: (adapt(names[0]), context(names[1])),
            key=lambda utterance: (self.input_of(utterance.name), self.parent_of(utterance.name)),
        )
        skipped = []
        for outcomes, reduced in run_pass(work, reduce, self.backend, self.pruning, count_arcs):
            for outcome in outcomes:
                if tool.trace:
                    data, label = map(
                        os.path.basename, (outcome.name, labels.label_path(outcome.name))
                    )
                    print(f" Processing Data: {data}; Label {label}")
                if outcome.aligned:
                    self.frames += outcome.frames
                    self.log_likelihood += outcome.log_likelihood
                    tool.say(
                        f" Utterance prob per frame = {outcome.log_likelihood / outcome.frames:e}"
                    )
                else:
                    self._report_skip(outcome)
                    skipped.append(f"\n    {outcome.name}: {outcome.failure}")
            yield outcomes, reduced
        if not self.frames:
            raise HTKError(7324, f"no utterance could be aligned:{''.join(skipped[:10])}")
        if skipped:
            warn(f"skipped {len(skipped)} of the utterances:{''.join(skipped)}")

    def _report_skip(self, outcome: Outcome) -> None:
        if outcome.too_short:
            self.tool.say(
                f" Unable to traverse {outcome.shortest:.0f} states in {outcome.frames} frames"
            )
        else:
            self.tool.say(" No path found in beta pass")
        print(
            f" WARNING [-7324]  StepBack: File {outcome.name} - bad data or over pruning\n in HERest"
        )

    @property
    def summary(self) -> str:
        return f"Reestimation complete - average log prob per frame = {self.log_likelihood / self.frames:e}"
