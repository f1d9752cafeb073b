"""HCompV: the global mean and variance of some data, for a model or for each speaker."""

import os
from collections.abc import Sequence

from gmm.first_models import flat_start, measure_corpus, write_first_model, write_sides
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import HTKError
from htkio.files import rename
from htkio.models.loading import load_model_set
from htkio.models.saving import Saving

SWITCHES = {
    **STANDARD,
    "c": Switch("dir", "write each speaker's mean or variance here, and use no model"),
    "f": Switch("f", "write vFloors, at this share of the variance"),
    "k": Switch("mask", "with -c, finds the speaker in a file name"),
    "l": Switch("label", "use only the segments with this label"),
    "m": Switch("", "set the means too"),
    "o": Switch("name", "save the model under this name"),
    "p": Switch("mask", "with -c, finds a subfolder in a file name"),
    "q": Switch("flags", "with -c, any of n (frames), m (mean) and v (variance) (m)"),
    "v": Switch("f", "variance floor (0)"),
}


def _write_sides(tool: Tool) -> None:
    line = tool.line
    if "k" not in line or not set(line.get("q", "")) <= set("nmv"):
        raise HTKError(line.error, "-c needs a mask with -k, and -q takes only n, m and v")
    options = line.given(mask="k", path_mask="p", parts="q", label="l")
    write_sides(tool.corpus(line.files()), tool.output_folder("c") or "", **options)


def _initialise_model(tool: Tool) -> None:
    line, folder = tool.line, tool.output_folder("M")
    path = line.take_argument("the name of an HMM")
    corpus, (source_folder, name) = tool.corpus(line.files()), os.path.split(path)
    models = load_model_set(tool.config, line.all("H"), {name: name}, (), source_folder).models
    set_means = "m" in line or tool.settings.flag("UPDATEMEANS")
    least = line.get("v", tool.settings.number("MINVARFLOOR", 0))
    tool.say(
        f"Calculating Fixed Variance\n  HMM Prototype: {path}\n  Segment Label: {line.get('l')}\n"
        f"  Num Streams  : {models.streams}\n  UpdatingMeans: {'Yes' if set_means else 'No'}\n"
        f"  Target Direct: {folder or 'Current'}"
    )
    _, moments = measure_corpus(corpus, models, line.get("l"))
    tool.say(f"{moments.frames[0]} speech frames accumulated")
    tool.say(f"Updating HMM {'Means and ' * set_means}Covariances")
    new, variances = flat_start(models, moments, least, set_means)
    saving = Saving.from_config(tool.config, folder, "B" in line)
    write_first_model(new, variances, saving, tool.config, line.get("o"), line.get("f"))
    tool.say(f"Output written to directory {folder or 'current'}")
    if "f" in line:
        tool.say(f"Var floor macros output to file {rename('vFloors', folder)}")


def run(words: Sequence[str]) -> None:
    tool = Tool.start("HCompV [options] [hmmFile] trainFiles...", SWITCHES, 2019, words)
    if tool is None:
        return
    if tool.line.get("f", 1) <= 0 or tool.line.get("v", 0) < 0:
        raise HTKError(2019, "-f must be positive, and -v cannot be negative")
    (_write_sides if "c" in tool.line else _initialise_model)(tool)
