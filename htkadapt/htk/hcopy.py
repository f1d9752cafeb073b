"""HCopy: coding audio, converting features, and cutting and joining either."""

from collections.abc import Iterator, Sequence

from gmm.coding.copying import Copy, CopyOptions, copy_files
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import HTKError
from htkio.errors import UnsupportedError

SWITCHES = {
    **{letter: STANDARD[letter] for letter in "ACDFSTV"},
    "e": Switch("f", "end at this time in 100 ns, or so far before the end if negative"),
    "s": Switch("f", "start at this time"),
    "t": Switch("N", "width of trace lines, which are never broken"),
    "O": Switch("format", "of the targets: HTK, or for waveforms WAV, FLAC, NIST or AIFF"),
}
REFUSED = dict.fromkeys("ailmnxGILPX", "copying labels, and cutting by them,")


def _jobs(words: Sequence[str], error: int) -> Iterator[Copy]:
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


def run(words: Sequence[str]) -> None:
    tool = Tool.start("HCopy [options] src [+ src ...] tgt ...", SWITCHES, 1019, words, REFUSED)
    if tool is None:
        return
    jobs = list(_jobs(tool.line.files(), tool.line.error))
    options = CopyOptions(**tool.line.given(start="s", end="e", container="O"))
    written = False
    try:
        for sources, target in copy_files(jobs, tool.config, options):
            written = True
            tool.say(f"{' + '.join(sources)} -> {target} ")
    except UnsupportedError as problem:
        # HTK would start again, and a target that is also a source has already changed.
        raise (HTKError(*problem.args) if written else problem) from None
