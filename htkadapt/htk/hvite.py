"""HVite -a: forced alignment of word transcripts."""

import math
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache

from gmm import AcousticModel, Utterance
from gmm.parallel import thread_count
from gmm.utterances import load_features
from gmm.viterbi import Aligned, Expansion, Lexicon, WordAligner
from htkadapt.forking import forked_map
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkadapt.htk.transcripts import Style
from htkadapt.inputs import feature_loader, load_models, transform_name
from htkio import HTKError, ScriptEntry
from htkio.dictionaries import Dictionary
from htkio.errors import warn
from htkio.exports import format_ctm, format_textgrid
from htkio.files import rename, write_atomically, write_together
from htkio.labels import MLF_HEADER, format_labels, format_mlf_entry, strip_contexts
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
    "t": Switch("f [f f]", "beam; it widens by itself, with no limit"),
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
_EXTENSIONS = {"HTK": "rec", "TEXTGRID": "TextGrid", "CTM": "ctm"}
_FILES_PER_TASK = 4


class Writer:
    """Turns alignments into text, in the format that the command line asks for."""

    def __init__(self, tool: Tool, model: AcousticModel) -> None:
        line, flags = tool.line, tool.line.get("o", "")
        self.format = line.get("P", tool.config.module("HLABEL").text("TARGETLABEL", "HTK")).upper()
        self.together, self.folder = line.get("i"), line.get("l")
        if self.format not in _EXTENSIONS or (self.format == "TEXTGRID" and self.together):
            raise HTKError(line.error, "labels can be HTK, CTM, or without -i TEXTGRID")
        if unknown := set(flags) - set("NSCTWMX"):
            raise HTKError(line.error, f"-o {flags}: there is no flag {unknown.pop()}")
        if not self.together:
            tool.output_folder("l")
        elif not os.path.isdir(os.path.dirname(self.together) or "."):
            raise HTKError(6511, f"the folder of {self.together}, given with -i, does not exist")
        names = model.source.names("h")
        if "X" in flags or self.format != "HTK":
            names, flags = (
                {h: strip_contexts(n) for h, n in names.items()},
                flags * (self.format == "HTK"),
            )
        self.style = Style(names, "m" in line, "f" in line, flags, line.get("p", 0.0))
        self.extension = line.get("y", _EXTENSIONS[self.format])

    def path(self, entry: ScriptEntry) -> str:
        return rename(entry.logical, self.folder, self.extension)

    def text(self, entry: ScriptEntry, aligned: Aligned, period: float) -> str:
        style = self.style
        if self.format == "TEXTGRID":
            return format_textgrid(
                {"words": style.words(aligned, period), "phones": style.phones(aligned, period)}
            )
        if self.format == "CTM":
            return format_ctm(
                entry.name, (style.phones if style.models else style.words)(aligned, period)
            )
        labels = [style.labels(aligned, period)]
        return (
            format_mlf_entry(self.path(entry), labels) if self.together else format_labels(labels)
        )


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
    aligner = WordAligner(lexicon, line.get("t") or math.inf, line.get("r", 1.0), "f" in line)
    writer, loader, labels = Writer(tool, adapter.model), feature_loader(config), tool.labels()
    adapt, boundary = lru_cache(maxsize=4)(adapter.adapt), line.all("b")[-1:]
    mask = tool.settings.text("INXFORMMASK", line.get("h", "*.%%%"))

    def transform(entry: ScriptEntry) -> str | None:
        return (
            transform_name(mask, entry.logical, line.get("J", position=1)) if "k" in line else None
        )

    def align(entry: ScriptEntry) -> tuple[ScriptEntry, str, str | None]:
        model = adapt(transform(entry))
        loaded, spoken = loader.load(entry, model.source), labels.names(entry.logical)
        features = load_features(model, Utterance(entry.logical, lambda _: loaded, ()))
        spoken = [*boundary, *spoken, *boundary]
        said = f"Aligning File: {entry.logical}\nCreated lattice with {len(spoken)} nodes / "
        said += f"{len(spoken) - 1} arcs from label file\n"
        if (aligned := aligner.align(model, features, spoken, entry.logical)) is None:
            return entry, said + "No tokens survived to final node of network", None
        return (
            entry,
            said + _score_line(aligned, writer.style.penalty),
            writer.text(entry, aligned, loaded.period),
        )

    failed: list[str] = []

    def results() -> Iterator[tuple[str, str]]:
        tasks = [
            entries[:1],
            *(entries[at : at + _FILES_PER_TASK] for at in range(1, len(entries), _FILES_PER_TASK)),
        ]
        for done in forked_map(lambda task: list(map(align, task)), tasks, thread_count()):
            for entry, said, text in done:
                tool.say(said)
                if text is None:
                    failed.append(f"\n    {entry.logical}")
                else:
                    yield writer.path(entry), text
        if len(failed) == len(entries):
            raise HTKError(
                3233, f"every file has too few frames for its words:{''.join(failed[:10])}"
            )

    if writer.together:
        texts = (text for _, text in results())
        write_atomically(writer.together, MLF_HEADER * (writer.format == "HTK") + "".join(texts))
    else:
        owners: dict[str, str] = {}
        for entry in entries:
            if owners.setdefault(writer.path(entry), entry.logical) != entry.logical:
                raise HTKError(line.error, f"two files' labels would both be {writer.path(entry)}")
        write_together(results())
    if failed:
        warn(
            f"{len(failed)} files have too few frames for their words, and no labels:{''.join(failed)}"
        )
