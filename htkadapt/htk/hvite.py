"""HVite -a: forced alignment of word transcripts."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

from gmm import AcousticModel, Pruning, Utterance
from gmm.failures import UnalignableError, report_left_out
from gmm.parallel import thread_count
from gmm.utterances import load_features
from gmm.viterbi import Aligned, Expansion, Lexicon, WordAligner
from htkadapt.forking import forked_map
from htkadapt.htk.label_writer import LabelWriter
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkadapt.inputs import feature_loader, load_models, transform_name
from htkio import HTKError, ScriptEntry
from htkio.dictionaries import Dictionary
from mllr import Adapter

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
_FILES_PER_TASK = 4


def _score_line(aligned: Aligned, penalty: float) -> str:
    frames, acoustic = aligned.word_spans.ends[-1], sum(aligned.word_spans.scores)
    language = penalty * (len(aligned.words) + 1) + 0.0
    return (
        f"{' '.join(aligned.words)}  ==  [{frames} frames] {(acoustic + language) / frames:.4f} "
        f"[Ac={acoustic:.1f} LM={language:.1f}] (Act=0.0)"
    )


def run(words: Sequence[str]) -> None:
    tool = Tool.start(
        "HVite [options] dictFile hmmList dataFiles...", SWITCHES, 3219, words, REFUSED
    )
    if tool is None:
        return
    line, config = tool.line, tool.config
    if "a" not in line or line.get("t", 0) < 0:
        raise HTKError(line.error, "only alignment is supported: give -a, and no negative beam")
    dictionary = Dictionary(line.take_argument("the name of a dictionary"))
    hmm_list, entries = (
        line.take_argument("the name of an HMM list"),
        list(map(ScriptEntry.parse, line.files())),
    )
    finder = load_models(
        config, line.all("H"), hmm_list, line.all("J"), line.get("d", ""), line.get("x")
    )
    adapter, logical = Adapter(AcousticModel.of(finder.models), finder), finder.models.logical
    tool.say(f"Read {len(set(logical.values()))} physical / {len(logical)} logical HMMs")
    tool.say("Label file will be used to align each file")
    lexicon = Lexicon(dictionary, logical, Expansion.from_config(config))
    pruning = Pruning.of(line.uses.get("t", [[]])[-1])
    limit = math.inf if config.module("HREC").flag("FORCEOUT") else pruning.limit
    aligner = WordAligner(lexicon, pruning.beam, line.get("r", 1.0), "f" in line, limit)
    loader, labels = feature_loader(config), tool.labels()
    writer = LabelWriter(tool, adapter.model.source, loader, entries)
    adapt, boundary = lru_cache(maxsize=4)(adapter.adapt), line.all("b")[-1:]
    mask = tool.settings.text("INXFORMMASK", line.get("h", "*.%%%"))

    def transform(entry: ScriptEntry) -> str | None:
        return (
            transform_name(mask, entry.logical, line.get("J", position=1)) if "k" in line else None
        )

    def align(entry: ScriptEntry) -> tuple[ScriptEntry, str, str | UnalignableError]:
        """The trace lines, and the labels' text or why there is none."""
        model = adapt(transform(entry))
        loaded = loader.load(entry, model.source)
        features = load_features(model, Utterance(entry.logical, lambda _: loaded, ()))
        spoken = [*boundary, *labels.names(entry.logical, dictionary), *boundary]
        said = f"Aligning File: {entry.logical}\nCreated lattice with {len(spoken)} nodes / "
        said += f"{len(spoken) - 1} arcs from label file\n"
        try:
            aligned = aligner.align_or_raise(model, features, spoken, entry.logical)
        except UnalignableError as cause:
            return entry, said + "No tokens survived to final node of network", cause
        said += _score_line(aligned, writer.style.penalty)
        return entry, said, writer.text(entry, aligned, loaded.period)

    def results() -> Iterator[tuple[ScriptEntry, str | None]]:
        starts = range(1, len(entries), _FILES_PER_TASK)
        tasks = [entries[:1], *(entries[at : at + _FILES_PER_TASK] for at in starts)]
        failures = []
        for done in forked_map(lambda task: list(map(align, task)), tasks, thread_count()):
            for entry, said, text in done:
                tool.say(said)
                if isinstance(text, UnalignableError):
                    failures.append((entry.logical, str(text)))
                yield entry, text if isinstance(text, str) else None
        report_left_out(failures, len(entries) - len(failures), 3233)

    writer.save(results(), labels)
