"""HERest's switches as the options for estimating transforms."""

from functools import partial

from htkadapt.htk.herest_passes import pass_options
from htkadapt.htk.herest_trace import COMPLETE, Trace
from htkadapt.htk.tool import Tool
from htkio.errors import warn
from mllr import Adapter, TransformFiles, TransformOptions, write_transforms
from mllr.aligning import USUAL_MASK
from mllr.layout import KINDS


def run(tool: Tool, adapter: Adapter, updates: str) -> None:
    line = tool.line
    corpus = tool.corpus(line.files()).with_speakers(line.get("h", USUAL_MASK), line.get("l"))
    files = TransformFiles(
        tool.output_folder("K") or "",
        line.get("K", position=1),
        binary_models="B" in line,
        **line.given(together="z"),
    )
    settings = TransformOptions().resolve(adapter, tool.config, KINDS, like_herest=True)
    if "s" in line:
        warn("as in HTK, -s writes nothing with -u a")
    options = pass_options(tool, corpus, trace := Trace(tool, corpus.labels))
    report = partial(trace.transform, settings.classes)
    write_transforms(adapter, corpus, settings, files, options, tool.config, report)
    tool.say(f"{COMPLETE} {trace.log_likelihood / trace.frames:e} ({trace.frames} frames)")
