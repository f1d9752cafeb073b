"""HCopy: coding audio, converting features, and cutting and joining either."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gmm.parallel import ordered_map, thread_count
from htkadapt.forking import forked_map
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkadapt.inputs import feature_loader
from htkio import HTKError, Parameters, ScriptEntry
from htkio.audio import format_audio
from htkio.files import write_together
from htkio.filters import filter_output
from htkio.parameters import format_parameters

SWITCHES = {
    **{letter: STANDARD[letter] for letter in "ACDFSTV"},
    "e": Switch("f", "end at this time in 100 ns, or so far before the end if negative"),
    "s": Switch("f", "start at this time"),
    "t": Switch("N", "width of trace lines, which are never broken"),
    "O": Switch("format", "of the targets: HTK, or for waveforms WAV, FLAC, NIST or AIFF"),
}
REFUSED = dict.fromkeys("ailmnxGILPX", "copying labels, and cutting by them,")

Job = tuple[list[str], str]


def _jobs(words: Sequence[str], error: int) -> Iterator[Job]:
    """From `source [+ source ...] target`, again and again."""
    sources: list[str] = []
    for before, word in zip(["+", *words], words, strict=False):
        if word == "+" and (before == "+" or not sources):
            raise HTKError(error, "a + must stand between two source files")
        if before == "+" or not sources:
            sources.append(word)
        elif word != "+":
            yield sources, word
            sources = []
    if sources:
        raise HTKError(error, f"there is no target file for {sources[-1]}")


def _cut(tool: Tool, whole: Parameters, name: str) -> Parameters:
    if "s" not in tool.line and "e" not in tool.line:
        return whole
    start, end = (int(tool.line.get(letter, 0) / whole.period) for letter in "se")
    end += len(whole.values) * (tool.line.get("e", 0) <= 0)
    if not 0 <= start < end <= len(whole.values):
        duration = len(whole.values) * whole.period
        raise HTKError(1030, f"-s and -e give no part of {name}, which lasts until {duration:.0f}")
    return whole._replace(values=whole.values[start:end])


def _join(parts: list[Parameters], names: list[str]) -> Parameters:
    for part, name in zip(parts, names, strict=True):
        if not len(part.values):
            raise HTKError(6324, f"{name} is too short to give a frame")
        if (part[1:], part.values.shape[1]) != (parts[0][1:], parts[0].values.shape[1]):
            raise HTKError(1032, f"{name} differs from {names[0]} in kind, size or rate")
    return (
        parts[0]._replace(values=np.concatenate([p.values for p in parts]))
        if parts[1:]
        else parts[0]
    )


def run(words: Sequence[str]) -> None:
    tool = Tool.start("HCopy [options] src [+ src ...] tgt ...", SWITCHES, 1019, words, REFUSED)
    if tool is None:
        return
    jobs, settings = (
        list(_jobs(tool.line.files(), tool.line.error)),
        tool.config.module("HPARM", "HWAVE"),
    )
    loader, threads = feature_loader(tool.config), thread_count()
    container = (
        tool.line.get("O", settings.text("TARGETFORMAT", "HTK")).upper().replace("WAVE", "WAV")
    )
    storage = "C" * settings.flag("SAVECOMPRESSED") + "K" * settings.flag("SAVEWITHCRC", True)
    if loader.target.has("N"):
        raise HTKError(1019, "_N is applied on loading, so files cannot be saved with it")
    if container not in ("HTK", "WAV", "FLAC", "NIST", "AIFF"):
        raise HTKError(1019, f"the target format {container} is not supported")
    sources_of: dict[str, list[str]] = {}
    for sources, target in jobs:
        if sources_of.setdefault(os.path.normpath(target), sources) != sources:
            raise HTKError(1019, f"{target} is the target of two different sources")
    if len(jobs) < 2 * threads:
        loader.coder.mapper = partial(ordered_map, threads=threads)

    filters = tool.config.module("HSHELL")

    def convert(job: Job) -> tuple[bytes, bool]:
        """The target's content, and whether that is a waveform."""
        sources, target = job
        parts = [_cut(tool, loader.load(ScriptEntry.parse(name)), name) for name in sources]
        values, kind, period = joined = _join(parts, sources)
        if container == "HTK":
            stored = kind._replace(qualifiers=kind.qualifiers.union(storage))
            saved = Parameters(values, stored, int(period))
            return format_parameters(
                saved, target, tool.config.write_order
            ), kind.base == "WAVEFORM"
        if kind.base != "WAVEFORM":
            raise HTKError(1019, f"{target} would be {kind}, which only the HTK format can hold")
        return format_audio(joined, container), True

    def copy(job: Job) -> str:
        target, (content, is_waveform) = job[1], convert(job)
        command = filters.text("HWAVEOFILTER" if is_waveform else "HPARMOFILTER")
        write_together(filter_output(command, target, content) if command else [(target, content)])
        return f"{' + '.join(job[0])} -> {job[1]} "

    # A later job may read an earlier one's target, which must then be written first.
    chained = not sources_of.keys().isdisjoint(os.path.normpath(s) for job in jobs for s in job[0])
    for said in forked_map(copy, jobs, 1 if chained or len(jobs) < 2 * threads else threads):
        tool.say(said)
