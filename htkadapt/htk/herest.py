"""HERest: its switches, and the lines that it prints before it starts work."""

from collections.abc import Sequence

from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import HTKError, ModelSet, read_models

SWITCHES = {
    **STANDARD,
    "a": Switch("", "align under each speaker's input transform"),
    "c": Switch("f", "drop Gaussian posteriors below exp(-f) (10)"),
    "d": Switch("dir", "folder of models that no macro file defines"),
    "h": Switch("mask", "finds the speaker in a file name (*.%%%)"),
    "l": Switch("N", "adapt on at most N files a speaker"),
    "t": Switch("f [f f]", "beam; the increment and limit are not needed"),
    "u": Switch("flags", "what to update: a for transforms"),
    "x": Switch("ext", "extension of the model files in -d"),
    "E": Switch("dir [ext]", "folder and extension of parent transforms"),
    "J": Switch("dir [ext]", "folder of input transforms and classes, and extension"),
    "K": Switch("dir [ext]", "folder and extension for the new transforms"),
}
_UPDATES = {"t": "Transitions", "m": "Means", "v": "Variances", "w": "MixWeights", "a": "XForms"}


def _system_kind(models: ModelSet) -> str:
    if any(state.tied_mixtures for state in models.states):
        return "TIED"
    return "SHARED" if models.macros["s"] or models.macros["m"] else "PLAIN"


def run(words: Sequence[str]) -> None:
    tool = Tool.start("HERest [options] hmmList dataFiles...", SWITCHES, 2319, words)
    if tool is None:
        return
    line = tool.line
    updates = set(line.get("u", tool.settings.text("UPDATE", "tmvw")))
    if updates != {"a"}:
        raise HTKError(2320, "only -u a, the estimation of transforms, is supported")
    hmm_list, files = line.take_argument("the name of an HMM list"), line.files()
    models = read_models(
        line.all("H"),
        hmm_list,
        folder=line.get("d", ""),
        extension=line.get("x"),
        order=tool.config.read_order,
    )
    names = "".join(f"{name} " for letter, name in _UPDATES.items() if letter in updates)
    tool.say(f"HERest  ML Updating: {names}\n\n System is {_system_kind(models)}")
    physical = len(set(models.logical.values()))
    tool.say(
        f"{len(models.logical)} Logical/{physical} Physical Models Loaded, VecSize={models.width}"
    )
    if "H" in line:
        tool.say(f"{len(line.all('H'))} MMF input files")

    from htkadapt.htk.adaptation import estimate_transforms
    from htkadapt.htk.alignment import Aligner

    estimate_transforms(tool, Aligner(tool, models), files)
