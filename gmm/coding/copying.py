"""HCopy's job: coding audio, converting features, and cutting and joining either."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gmm.coding import CompiledCoder
from gmm.runtime.forking import forked_map
from gmm.runtime.parallel import ordered_map, thread_count
from htkio import Config, FeatureLoader, HTKError, Parameters
from htkio.errors import UnsupportedError
from htkio.features.parameters import Expected, format_parameters
from htkio.files import write_together
from htkio.filters import filter_output
from htkio.frontend.audio import format_audio

Copy = tuple[Sequence[str], str]
"""Sources to join, and their target."""


class CopyOptions(NamedTuple):
    """Times are in 100 ns. An `end` of zero or less counts back from the source's own."""

    start: float = 0
    end: float = 0
    container: str | None = None
    """HTK, or for waveforms WAV, FLAC, NIST or AIFF; by default TARGETFORMAT."""

    def cut(self, whole: Parameters, name: str) -> Parameters:
        start, end = int(self.start / whole.period), int(self.end / whole.period)
        end += len(whole.values) * (self.end <= 0)
        if not len(whole.values):
            raise HTKError(6324, f"{name} is too short to give a frame")
        if not 0 <= start < end <= len(whole.values):
            duration = len(whole.values) * whole.period
            raise HTKError(
                1030, f"-s and -e give no part of {name}, which lasts until {duration:.0f}"
            )
        return whole._replace(values=whole.values[start:end])


def copy_files(
    jobs: Sequence[Copy], config: Config, options: CopyOptions = CopyOptions()
) -> Iterator[Copy]:
    """Write each target as the configuration's TARGETKIND, and yield its job once it is done."""
    settings, filters = config.module("HPARM", "HWAVE"), config.module("HSHELL")
    loader, threads = FeatureLoader(config, coder=CompiledCoder), thread_count()
    container = options.container or settings.text("TARGETFORMAT", "HTK")
    container = container.upper().replace("WAVE", "WAV")
    storage = "C" * settings.flag("SAVECOMPRESSED") + "K" * settings.flag("SAVEWITHCRC", True)
    if loader.target.has("N"):
        raise HTKError(1019, "_N is applied on loading, so files cannot be saved with it")
    if container not in ("HTK", "WAV", "FLAC", "NIST", "AIFF"):
        raise UnsupportedError(1019, f"the target format {container} is not supported")
    sources_of: dict[str, Sequence[str]] = {}
    for sources, target in jobs:
        if sources_of.setdefault(os.path.normpath(target), sources) != sources:
            raise HTKError(1019, f"{target} is the target of two different sources")
    if len(jobs) < 2 * threads:
        loader.coder.mapper = partial(ordered_map, threads=threads)

    def copy(job: Copy) -> Copy:
        sources, target = job
        first, *rest = (options.cut(loader.load(name), name) for name in sources)
        expected = Expected.like(first, sources[0], 1032)
        others = [
            expected.check(part, name).values for part, name in zip(rest, sources[1:], strict=True)
        ]
        values, kind = (
            np.concatenate([first.values, *others]) if others else first.values,
            first.kind,
        )
        if container == "HTK":
            stored = kind._replace(qualifiers=kind.qualifiers.union(storage))
            content = format_parameters(
                Parameters(values, stored, int(first.period)), target, config.write_order
            )
        elif kind.base == "WAVEFORM":
            content = format_audio(first._replace(values=values), container)
        else:
            raise HTKError(1019, f"{target} would be {kind}, which only the HTK format can hold")
        command = filters.text("HWAVEOFILTER" if kind.base == "WAVEFORM" else "HPARMOFILTER")
        write_together(filter_output(command, target, content) if command else [(target, content)])
        return job

    # A later job may read an earlier one's target, which must then be written first.
    chained = not sources_of.keys().isdisjoint(os.path.normpath(s) for job in jobs for s in job[0])
    return forked_map(copy, jobs, 1 if chained or len(jobs) < 2 * threads else threads)
