"""HVite: forced alignment of word transcripts, and recognition with word networks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gmm import AcousticModel, Pruning
from gmm.backends.interface import Outcome
from gmm.passes import Aligning
from gmm.viterbi import Expansion, LabelOptions, Lexicon, WordAligner, write_alignments
from gmm.viterbi.words import USUAL_BEAM
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import Dictionary
from htkio.errors import UnsupportedError
from mllr import Transforms
from mllr.aligning import USUAL_MASK, SpeakerModels

SWITCHES = {
    **{letter: switch for letter, switch in STANDARD.items() if letter != "M"},
    "a": Switch("", "align each file with its words"),
    "b": Switch("word", "put this word before and after every transcript"),
    "c": Switch("f", "not needed: tied mixtures are never pruned"),
    "d": Switch("dir", "folder of models that no macro file defines"),
    "f": Switch("", "write the states"),
    "h": Switch("mask", "finds the speaker in a file name (*.%%%)"),
    "i": Switch("file", "write one master label file, or CTM file"),
    "k": Switch("", "work under each speaker's input transform"),
    "l": Switch("dir", "folder of the new labels"),
    "m": Switch("", "write the models"),
    "o": Switch("flags", "no Scores, Times, Words, Models or conteXts; Normalise; Centre"),
    "p": Switch("f", "word insertion penalty (0)"),
    "r": Switch("f", "scale of pronunciation probabilities (1)"),
    "s": Switch("f", "scale of the network's log probabilities (1)"),
    "t": Switch("f [f f]", "beam, increment and limit; -a leaves out what does not fit"),
    "u": Switch("N", "with -w, about the most models in use at once"),
    "v": Switch("f", "not needed: word ends have the same beam"),
    "w": Switch("[file]", "recognise with this word network, or with each file's own"),
    "x": Switch("ext", "extension of the model files in -d"),
    "y": Switch("ext", "extension of the new labels (rec)"),
    "J": Switch("dir [ext]", "folder of input transforms and classes, and extension"),
    "P": Switch("format", "of the new labels: HTK, TEXTGRID or CTM"),
}
REFUSED = {
    **dict.fromkeys("nqz", "writing lattices or alternatives"),
    **dict.fromkeys("eg", "live audio"),
    **dict.fromkeys("jEK", "estimating transforms in HVite, rather than HERest,"),
}


def _print_words(
    outcome: Outcome, words: Sequence[str], acoustic: float, language: float, active: float
) -> None:
    if outcome.failure:
        print("No tokens survived to final node of network")
        return
    mean = (acoustic + language) / outcome.frames
    scores = f"{mean:.4f} [Ac={acoustic:.1f} LM={language + 0.0:.1f}] (Act={active:.1f})"
    print(f"{' '.join(words)}  ==  [{outcome.frames} frames] {scores}")


def _print_aligned(penalty: float, outcome: Outcome, words: Sequence[str]) -> None:
    print(f"Aligning File: {outcome.name}")
    print(f"Created lattice with {len(words)} nodes / {len(words) - 1} arcs from label file")
    _print_words(outcome, words, outcome.log_likelihood, penalty * (len(words) + 1), 0)


def _print_heard(
    penalty: float, outcome: Outcome, heard: tuple[Sequence[str], float, float] | None
) -> None:
    """As in alignment, HTK's total has one more penalty than there are words."""
    words, acoustic, active = heard or ((), 0, 0)
    print(f"File: {outcome.name}")
    _print_words(
        outcome, words, acoustic, round(outcome.log_likelihood - acoustic + penalty, 2), active
    )


def _recognise(
    tool: Tool,
    aligner: WordAligner,
    model: AcousticModel,
    options: LabelOptions,
    aligning: Aligning,
) -> None:
    from gmm.decoding import SearchOptions, write_recognitions
    from htkio import read_network

    line = tool.line
    network = read_network(line.get("w"), tool.config) if line.get("w") else None
    if network:
        tool.say(f"Read lattice with {len(network.words)} nodes / {len(network.links)} arcs")
    search = SearchOptions(
        beam=aligner.beam,
        force=tool.config.module("HREC").flag("FORCEOUT"),
        **line.given(language_scale="s", penalty="p", pronunciation_scale="r", most_active="u"),
    )
    write_recognitions(
        network,
        replace(aligner, beam=min(aligner.beam, USUAL_BEAM), limit=math.inf),
        model,
        tool.corpus(line.files(), extension="lat"),
        search,
        options,
        tool.config,
        aligning=aligning,
        on_outcome=partial(_print_heard, options.penalty) if tool.trace else lambda *_: None,
    )


def run(words: Sequence[str]) -> None:
    tool = Tool.start(
        "HVite [options] dictFile hmmList dataFiles...", SWITCHES, 3219, words, REFUSED
    )
    if tool is None:
        return
    line, config = tool.line, tool.config
    if ("a" in line) == ("w" in line):
        raise UnsupportedError(line.error, "give either -a, to align, or -w, to recognise")
    options = LabelOptions(
        format=line.get("P", config.module("HLABEL").text("TARGETLABEL", "HTK")).upper(),
        models="m" in line,
        **line.given(file="i", folder="l", extension="y", flags="o", penalty="p", boundary="b"),
    )
    dictionary = Dictionary(line.take_argument("the name of a dictionary"))
    adapter = tool.adapter()
    logical = adapter.model.source.logical
    tool.say(f"Read {len(set(logical.values()))} physical / {len(logical)} logical HMMs")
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
    aligning = SpeakerModels(adapter).aligning(inputs)
    if "w" in line:
        _recognise(tool, aligner, adapter.model, options, aligning)
        return
    tool.say("Label file will be used to align each file")
    write_alignments(
        aligner,
        adapter.model,
        tool.corpus(line.files()),
        options,
        config,
        aligning=aligning,
        on_outcome=partial(_print_aligned, options.penalty) if tool.trace else lambda *_: None,
    )
