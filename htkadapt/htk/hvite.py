"""HVite -a: forced alignment of word transcripts."""

import math
from collections.abc import Sequence
from functools import partial

from gmm import Pruning
from gmm.backends.interface import Outcome
from gmm.viterbi import Expansion, LabelOptions, Lexicon, WordAligner, write_alignments
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import Dictionary, HTKError
from mllr import Transforms
from mllr.aligning import USUAL_MASK, SpeakerModels

SWITCHES = {
    **{letter: switch for letter, switch in STANDARD.items() if letter != "M"},
    "a": Switch("", "align each file with its words; this must be given"),
    "b": Switch("word", "put this word before and after every transcript"),
    "c": Switch("f", "not needed: tied mixtures are never pruned"),
    "d": Switch("dir", "folder of models that no macro file defines"),
    "f": Switch("", "write the states"),
    "h": Switch("mask", "finds the speaker in a file name (*.%%%)"),
    "i": Switch("file", "write one master label file, or CTM file"),
    "k": Switch("", "align under each speaker's input transform"),
    "l": Switch("dir", "folder of the new labels"),
    "m": Switch("", "write the models"),
    "o": Switch("flags", "no Scores, Times, Words, Models or conteXts; Normalise; Centre"),
    "p": Switch("f", "word insertion penalty (0)"),
    "r": Switch("f", "scale of pronunciation probabilities (1)"),
    "s": Switch("f", "grammar scale, which cannot matter in alignment"),
    "t": Switch("f [f f]", "beam, increment and limit; what does not fit within it is left out"),
    "u": Switch("N", "not needed: the number of active models is not limited"),
    "v": Switch("f", "not needed: word ends have the same beam"),
    "x": Switch("ext", "extension of the model files in -d"),
    "y": Switch("ext", "extension of the new labels (rec)"),
    "J": Switch("dir [ext]", "folder of input transforms and classes, and extension"),
    "P": Switch("format", "of the new labels: HTK, TEXTGRID or CTM"),
}
REFUSED = {
    "w": "recognition",
    **dict.fromkeys("nqz", "writing lattices or alternatives"),
    **dict.fromkeys("eg", "live audio"),
    **dict.fromkeys("jEK", "estimating transforms in HVite, rather than HERest,"),
}


def _print_outcome(penalty: float, outcome: Outcome, words: Sequence[str]) -> None:
    name, frames, acoustic, failure, _ = outcome
    print(f"Aligning File: {name}")
    print(f"Created lattice with {len(words)} nodes / {len(words) - 1} arcs from label file")
    if failure:
        print("No tokens survived to final node of network")
        return
    language = penalty * (len(words) + 1) + 0.0
    scores = f"{(acoustic + language) / frames:.4f} [Ac={acoustic:.1f} LM={language:.1f}]"
    print(f"{' '.join(words)}  ==  [{frames} frames] {scores} (Act=0.0)")


def run(words: Sequence[str]) -> None:
    tool = Tool.start(
        "HVite [options] dictFile hmmList dataFiles...", SWITCHES, 3219, words, REFUSED
    )
    if tool is None:
        return
    line, config = tool.line, tool.config
    if "a" not in line:
        raise HTKError(line.error, "only alignment is supported: give -a")
    options = LabelOptions(
        format=line.get("P", config.module("HLABEL").text("TARGETLABEL", "HTK")).upper(),
        models="m" in line,
        **line.given(file="i", folder="l", extension="y", flags="o", penalty="p", boundary="b"),
    )
    dictionary = Dictionary(line.take_argument("the name of a dictionary"))
    adapter = tool.adapter()
    logical = adapter.model.source.logical
    tool.say(f"Read {len(set(logical.values()))} physical / {len(logical)} logical HMMs")
    tool.say("Label file will be used to align each file")
    beam, _, limit = Pruning.of(line.uses.get("t", [[]])[-1])
    aligner = WordAligner(
        Lexicon(dictionary, logical, Expansion.from_config(config)),
        beam,
        states="f" in line,
        limit=math.inf if config.module("HREC").flag("FORCEOUT") else limit,
        **line.given(pronunciation_scale="r"),
    )
    mask = tool.settings.text("INXFORMMASK", line.get("h", USUAL_MASK))
    inputs = Transforms(None, line.get("J", position=1), mask) if "k" in line else None
    write_alignments(
        aligner,
        adapter.model,
        tool.corpus(line.files()),
        options,
        config,
        aligning=SpeakerModels(adapter).aligning(inputs),
        on_outcome=partial(_print_outcome, options.penalty) if tool.trace else lambda *_: None,
    )
