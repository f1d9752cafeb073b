"""HERest's pass over the data: each speaker's transforms, the trace lines and the totals."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from gmm import AcousticModel, Pruning, get_backend, read_utterances
from gmm.passes import Outcome, Pass, plan, reporting
from htkadapt.htk.adaptation_trace import SPEAKERS
from htkadapt.htk.tool import Tool
from htkadapt.inputs import estimate_frames, feature_loader, load_models, transform_name
from htkio import HTKError, MacroFinder, ModelSet, ScriptEntry
from htkio.errors import warn
from htkio.files import rename
from mllr import Adapter


def _load_guide(tool: Tool, models: ModelSet) -> Adapter | None:
    """The alignment models of two-model re-estimation."""
    mmf, hmm_list, folder, extension, transforms = (
        tool.settings.text(f"ALIGN{name}")
        for name in ("MODELMMF", "HMMLIST", "MODELDIR", "MODELEXT", "XFORMDIR")
    )
    if not (mmf or hmm_list or folder):
        return None
    if not hmm_list:
        raise HTKError(2319, "two-model re-estimation needs ALIGNHMMLIST")
    search = [*filter(None, [transforms]), *tool.line.all("J")]
    finder = load_models(
        tool.config, [mmf] if mmf else [], hmm_list, search, folder, extension or None
    )
    guide = finder.models
    if (guide.options.kind, guide.options.stream_widths) != (
        models.options.kind,
        models.options.stream_widths,
    ):
        raise HTKError(2321, "the alignment models must be for the same features and streams")
    transform_pair = [
        m.input_transform and m.input_transform.transform.matrix.tolist() for m in (guide, models)
    ]
    if transform_pair[0] != transform_pair[1]:
        raise HTKError(2321, "the alignment models must have the same input transform")
    tool.say("2-model re-estimation enabled")
    return Adapter(AcousticModel.of(guide), finder)


class Aligner:
    def __init__(self, tool: Tool, finder: MacroFinder, files: Sequence[str]) -> None:
        self.tool, line, settings = tool, tool.line, tool.config.module("HFB")
        self.adapter = Adapter(AcousticModel.of(finder.models), finder)
        self.guide = _load_guide(tool, finder.models)
        if len({use[1] for use in line.uses.get("J", []) if len(use) > 1}) > 1:
            raise HTKError(line.error, "only one -J can give an extension")
        self.mask: str = line.get("h", "*.%%%")
        self.backend = get_backend(frames=lambda: estimate_frames(files, tool.config))
        configured = [settings.number(f"PRUNE{name}", 0) for name in ("INIT", "INC", "LIM")]
        self.beams = line.uses.get("t", [configured if configured[1] else configured[:1]])[-1]
        threshold = line.get("c", settings.number("MINFORPROB", 10))
        if min(*self.beams, threshold) < 0:
            raise HTKError(line.error, "the thresholds of -t and -c cannot be negative")
        self.pruning = Pruning.of(self.beams)._replace(least_posterior=math.exp(-threshold))
        self.frames, self.log_likelihood = 0, 0.0

    def announce_pruning(self) -> None:
        beams = " ".join(f"{value:.1f}" for value in self.beams)
        print(f"Pruning-On[{beams}]" if self.beams[0] else "Pruning-Off")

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
        job: Pass,
        train_where_aligned: bool = False,
    ) -> Iterator[tuple[list[Outcome], Any]]:
        """`prepare` makes a work's context from the model under the speaker's parent transform.

        With `train_where_aligned` and no -E, that is the input transform if it is of the features.
        """
        tool, labels = self.tool, self.tool.labels()
        self.announce_pruning()
        adapt, base = lru_cache(maxsize=4)(self.adapter.adapt), self.adapter.model
        context = lru_cache(maxsize=2)(
            lambda parent: prepare(adapt(parent, tool.line.get("E") if parent else None))
        )
        guide = self.guide and lru_cache(maxsize=1)(self.guide.adapt)
        guide_extension = tool.settings.text("ALIGNXFORMEXT") or None
        implied: set[str] = set()

        def setting(
            names: tuple[str | None, str | None],
        ) -> tuple[AcousticModel, Any, AcousticModel | None]:
            (own, parent), folder = names, None
            if (
                own == parent
                and own
                and self.adapter.finder.path(own)
                == self.adapter.finder.path(own, tool.line.get("E"))
            ):
                folder = tool.line.get("E")  # the same file, so it is read and applied once
            if own and tool.config.module("HADAPT").integer("TRACE", 0) & SPEAKERS:
                print(f"Using input transform {os.path.splitext(own)[0]}")
            model = adapt(own, folder)
            guiding = guide(own and rename(own, extension=guide_extension)) if guide else None
            if (
                train_where_aligned
                and own
                and not parent
                and model.views is not None
                and model.means is base.means
            ):
                implied.add(own)
                return model, prepare(model), guiding
            return model, context(parent), guiding

        loader = feature_loader(tool.config, "HPARM1" if "r" in tool.line else "HPARM")
        work = plan(
            read_utterances(entries, loader, labels, base.source.logical),
            self.backend,
            setting,
            key=lambda utterance: (self.input_of(utterance.name), self.parent_of(utterance.name)),
        )
        results = self.backend.run(job._replace(pruning=self.pruning), work)
        for outcomes, reduced in reporting(results):
            for outcome in outcomes:
                if tool.trace:
                    data, label = map(
                        os.path.basename, (outcome.name, labels.label_path(outcome.name))
                    )
                    print(f" Processing Data: {data}; Label {label}")
                if not outcome.failure:
                    self.frames += outcome.frames
                    self.log_likelihood += outcome.log_likelihood
                    tool.say(
                        f" Utterance prob per frame = {outcome.log_likelihood / outcome.frames:e}"
                    )
                else:
                    self._report_skip(outcome)
            yield outcomes, reduced
        if implied:
            warn(
                "-a gave transforms of the features, so the models are trained on "
                "transformed features, as with -E"
            )

    def _report_skip(self, outcome: Outcome) -> None:
        if outcome.frames < outcome.shortest:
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
