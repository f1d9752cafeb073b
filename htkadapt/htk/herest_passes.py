"""The switches of HERest that say how speech is aligned, whatever the job."""

import math

from gmm import Pruning, get_backend
from htkadapt.htk.herest_trace import Trace
from htkadapt.htk.tool import Tool
from htkio import Corpus, HTKError
from mllr import PassOptions, Transforms
from mllr.aligning import USUAL_MASK, load_guide


def announce_pruning(tool: Tool) -> Pruning:
    line = tool.line
    beams = line.uses.get("t", [Pruning.configured(tool.config)])[-1]
    threshold = line.get("c", tool.config.module("HFB").number("MINFORPROB", 10))
    if min(*beams, threshold) < 0:
        raise HTKError(line.error, "the thresholds of -t and -c cannot be negative")
    print(f"Pruning-On[{' '.join(f'{b:.1f}' for b in beams)}]" if beams[0] else "Pruning-Off")
    return Pruning.of(beams)._replace(least_posterior=math.exp(-threshold))


def pass_options(tool: Tool, corpus: Corpus, trace: Trace) -> PassOptions:
    line, mask = tool.line, tool.line.get("h", USUAL_MASK)
    if len({use[1] for use in line.uses.get("J", []) if len(use) > 1}) > 1:
        raise HTKError(line.error, "only one -J can give an extension")
    if guide := load_guide(tool.config, line.all("J")):
        tool.say("2-model re-estimation enabled")
    inputs = Transforms(None, line.get("J", position=1), tool.settings.text("INXFORMMASK", mask))
    parents = Transforms(
        line.get("E"), line.get("E", position=1), tool.settings.text("PAXFORMMASK", mask)
    )
    return PassOptions(
        announce_pruning(tool),
        inputs if "a" in line else None,
        parents if "E" in line else None,
        guide,
        tool.settings.text("ALIGNXFORMEXT") or None,
        get_backend(frames=corpus.estimate_frames),
        trace.outcome,
        trace.input_transform,
    )
