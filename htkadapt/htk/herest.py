"""HERest: its switches, and the lines that it prints before it starts work."""

from collections.abc import Sequence

import numpy as np

from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import HTKError, ModelSet
from htkio.errors import UnsupportedError

SWITCHES = {
    **STANDARD,
    "a": Switch("", "align under each speaker's input transform"),
    "c": Switch("f", "drop Gaussian posteriors below exp(-f) (10)"),
    "d": Switch("dir", "folder of models that no macro file defines"),
    "h": Switch("mask", "finds the speaker in a file name (*.%%%)"),
    "l": Switch("N", "adapt on at most N files a speaker"),
    "m": Switch("N", "the fewest examples with which a model is updated (3)"),
    "o": Switch("ext", "extension for models saved in files of their own"),
    "p": Switch("N", "write HERN.acc; with 0, update from such files"),
    "r": Switch("", "files come in pairs: align the first, train on the second"),
    "s": Switch("file", "write the states' occupancies"),
    "t": Switch("f [f f]", "beam, increment and limit; what does not fit within it is left out"),
    "u": Switch("flags", "update any of tmvw; p for MAP, s semi-tied, or a transforms (tmvw)"),
    "v": Switch("f", "variance floor, if there is no varFloor macro (0)"),
    "w": Switch("f", "floor mixture weights at f/100000 (0)"),
    "x": Switch("ext", "extension of the model files in -d"),
    "z": Switch("file", "holds all transforms if KEEPXFORMDISTINCT = F (TMF)"),
    "E": Switch("dir [ext]", "folder and extension of parent transforms"),
    "J": Switch("dir [ext]", "folder of input transforms and classes, and extension"),
    "K": Switch("dir [ext]", "folder and extension for the new transforms"),
}
_UPDATES = {
    "t": "Transitions",
    "m": "Means",
    "v": "Variances",
    "s": "SemiTied",
    "w": "MixWeights",
    "a": "XForms",
}
_BAD_UPDATE = 2320


def _updates(tool: Tool) -> str:
    flags = tool.line.get("u", tool.settings.text("UPDATE", "tmvw"))
    if unknown := set(flags) - {*_UPDATES, "p"}:
        raise HTKError(_BAD_UPDATE, f"-u {flags}: there is no flag {unknown.pop()}")
    if "a" in flags and set(flags) != {"a"}:
        raise HTKError(_BAD_UPDATE, f"-u {flags}: a cannot be combined with other flags")
    if "p" in flags and (set(flags) & set("ts") or not set(flags) & set("mvw")):
        raise UnsupportedError(
            _BAD_UPDATE, f"-u {flags}: MAP updates any of m, v and w, as in -u pmv"
        )
    return str(flags) + "mv" * ("s" in flags)


def _system_kind(models: ModelSet) -> str:
    if any(state.tied_mixtures for state in models.states):
        return "TIED"
    return "SHARED" if models.macros["s"] or models.macros["m"] else "PLAIN"


def _introduce(tool: Tool, models: ModelSet, updates: str) -> None:
    line = tool.line
    if np.diff(models.mixtures.starts).max() == 1:
        updates = updates.replace("w", "")
    names = "".join(f"{name} " for letter, name in _UPDATES.items() if letter in updates)
    mode = f"Parallel-Mode[{line.get('p')}] " * ("p" in line)
    print(f"HERest  {'MAP' if 'p' in updates else 'ML'} Updating: {names}\n")
    print(f" {mode}System is {_system_kind(models)}")
    physical = len(set(models.logical.values()))
    print(
        f"{len(models.logical)} Logical/{physical} Physical Models Loaded, VecSize={models.width}"
    )
    if "H" in line:
        print(f"{len(line.all('H'))} MMF input files")


def run(words: Sequence[str]) -> None:
    tool = Tool.start("HERest [options] hmmList dataFiles...", SWITCHES, 2319, words)
    if tool is None:
        return
    line, updates = tool.line, _updates(tool)
    if updates[0] == "a" and (clash := {"p", "r"} & line.uses.keys()):
        raise UnsupportedError(_BAD_UPDATE, f"-{clash.pop()} cannot be used with -u a")
    if "K" in line and "M" not in line and not set(updates) & set("as") and not line.get("p"):
        raise HTKError(
            line.error,
            "-K is for transforms, but without -u a the models would be retrained in place; "
            "give -u a, or a folder for the models with -M",
        )
    adapter = tool.adapter()
    if tool.trace:
        _introduce(tool, adapter.model.source, updates)
    # Each job is slow to load, so only the one that is wanted is imported.
    if "a" in updates:
        from htkadapt.htk import herest_adapting

        herest_adapting.run(tool, adapter, updates)
    else:
        from htkadapt.htk import herest_training

        herest_training.run(tool, adapter, updates)
