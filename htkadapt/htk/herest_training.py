"""HERest's switches as the options for re-estimating models."""

from gmm import utterances_of
from gmm.training import Rules
from htkadapt.htk.herest_passes import announce_pruning, pass_options
from htkadapt.htk.herest_trace import COMPLETE, Trace
from htkadapt.htk.tool import Tool
from htkio import FeatureLoader, HTKError, Kind
from htkio.errors import UnsupportedError, warn
from htkio.files import rename, write_atomically
from htkio.models.accumulators import AccumulatorFormat, Accumulators, format_occupancies
from htkio.models.mmf import format_records
from htkio.models.saving import Saving
from htkio.models.sets import MIN_WEIGHT
from htkio.outputs import write_like_htk
from mllr import Adapter, paired
from mllr.training import SINGLE_PASS_REFUSAL, reestimate, sum_for_training


def _rules(tool: Tool, updates: str) -> Rules:
    line = tool.line
    if "p" not in updates:
        floors = line.given(min_examples="m", min_variance="v")
        return Rules(updates, min_weight=line.get("w", 0) * MIN_WEIGHT, **floors)
    if ignored := " and ".join(f"-{letter}" for letter in "mvw" if letter in line):
        warn(f"as in HTK, MAP takes MINEGS, MINVAR and MIXWEIGHTFLOOR in place of {ignored}")
    return Rules.for_map(updates, tool.config)


def _merged(tool: Tool, adapter: Adapter, updates: str) -> tuple[Accumulators, Kind | None]:
    """As `_sums`, from accumulator files. Scripts name their labels too, which are left unread."""
    announce_pruning(tool)
    layout = AccumulatorFormat(adapter.model.source, updates, tool.config.read_order)
    kind = FeatureLoader(tool.config, "HPARM2").target.without("CK") if "r" in tool.line else None
    return layout.read(tool.line.files()), kind


def _sums(tool: Tool, adapter: Adapter, updates: str) -> tuple[Accumulators, Kind | None]:
    """Also returns the new models' kind, if it is to change."""
    files, models, in_pairs = tool.line.files(), adapter.model.source, "r" in tool.line
    corpus = tool.corpus(files[::2], "HPARM1") if in_pairs else tool.corpus(files)
    second = tool.corpus(files[1::2], "HPARM2") if in_pairs else None
    options = pass_options(tool, corpus, Trace(tool, corpus.labels))
    utterances, kind = utterances_of(corpus, models.logical), None
    if second is not None:
        if len(files) % 2:
            raise HTKError(2319, "-r needs pairs of files")
        if "a" in tool.line or "E" in tool.line:
            raise UnsupportedError(2319, SINGLE_PASS_REFUSAL)
        utterances, kind = paired(utterances, second), second.kind
    return sum_for_training(adapter, utterances, updates, options, kind), kind


def run(tool: Tool, adapter: Adapter, updates: str) -> None:
    line, config, models = tool.line, tool.config, adapter.model.source
    saving = Saving.from_config(
        config, tool.output_folder("M"), "B" in line, line.get("o", line.get("x"))
    )
    rules, part, semi_tied = _rules(tool, updates), line.get("p"), None
    saving.paths(models)
    if "s" in updates and not part:
        from mllr import SemiTiedOptions

        semi_tied = SemiTiedOptions.from_config(adapter, config)
        semi_tied.check(models, "E" in line)
        path = rename(semi_tied.name, tool.output_folder("K") or "")
    sums, kind = (_merged if part == 0 else _sums)(tool, adapter, updates)
    if part:
        content = AccumulatorFormat(models, updates, config.write_order).format(sums)
        write_atomically(rename(f"HER{part}.acc", saving.folder), content)
        return

    new, _, elements, gaussians, found = reestimate(adapter, sums, rules, kind, semi_tied)
    outputs: list[tuple[str, bytes | str]] = list(saving.files(new))
    if semi_tied and found:
        print(f"Initial LogLikelihood = {found.history[0]:f}")
        for number, value in enumerate(found.history[1:], 1):
            print(f"Iteration {number}\n  LogLikelihood = {value:f}")
        binary = config.module("HADAPT").flag("SAVESEMITIEDBINARY")
        outputs.append(
            (path, format_records({semi_tied.name: found.transform}, binary, config.write_order))
        )
    if "s" in line:
        outputs.append((line.get("s"), format_occupancies(models, sums)))
    if elements:
        tool.say(f"Total {elements} floored variance elements in {gaussians} different mixes")
    tool.say(f"Saving hmm's to dir {saving.folder or 'Current'}")
    write_like_htk(outputs, config)
    tool.say(f"{COMPLETE} {sums.log_likelihood / sums.frames:e}")
    tool.say(f"     - total frames seen          = {sums.frames:e}")
