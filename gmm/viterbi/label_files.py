"""A corpus aligned into label files, as HVite writes them: their format, names and times."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, cast

from gmm.backends.interface import Backend, Outcome
from gmm.model import AcousticModel
from gmm.passes import Aligning
from gmm.utterances import Utterance, utterances_of
from gmm.viterbi.label_style import Style
from gmm.viterbi.passes import align_words
from gmm.viterbi.words import Aligned, WordAligner
from htkio import Config, Corpus, FeatureLoader, HTKError, ModelSet, ScriptEntry
from htkio.corpus.scripts import distinct_names
from htkio.errors import UnsupportedError, warn
from htkio.files import rename, stem
from htkio.frontend.sounds import SECOND
from htkio.outputs import is_among, write_like_htk
from htkio.transcripts.exports import format_ctm, format_textgrid, sort_ctm
from htkio.transcripts.labels import MLF_HEADER, format_labels, format_mlf_entry, strip_contexts

_EXTENSIONS = {"HTK": "rec", "TEXTGRID": "TextGrid", "CTM": "ctm"}
_BAD_OPTION = 3219


@dataclass(frozen=True)
class LabelOptions:
    """Where labels go, and what they hold."""

    file: str | None = None
    """One master label file or CTM file for all; by default each utterance has its own."""
    folder: str | None = None
    extension: str | None = None
    format: str = "HTK"
    """Or TEXTGRID, or CTM."""
    models: bool = False
    flags: str = ""
    """HVite's -o."""
    penalty: float = 0.0
    """Added to each word's score."""
    boundary: str | None = None
    """A word to put before and after every transcript."""

    def __post_init__(self) -> None:
        if self.format not in _EXTENSIONS or (self.format == "TEXTGRID" and self.file):
            raise UnsupportedError(_BAD_OPTION, "labels can be HTK, CTM, or without -i TEXTGRID")
        if unknown := set(self.flags) - set("NSCTWMX"):
            warn(f"-o {self.flags}: as in HTK, {' and '.join(sorted(unknown))} can have no effect")
        folder = os.path.dirname(self.file) if self.file else self.folder
        if not os.path.isdir(folder or "."):
            raise HTKError(6511, f"the folder {folder}, for the new labels, does not exist")


class LabelWriter(NamedTuple):
    """Turns alignments into text, wherever they are found."""

    options: LabelOptions
    style: Style
    loader: FeatureLoader
    mark: str
    shared_names: dict[str, str]
    """What to call the files whose own names would not tell them apart."""

    def path(self, file: str) -> str:
        """In a master label file, files of one name keep their folders, or one would hide the other."""
        options = self.options
        extension = options.extension or _EXTENSIONS[options.format]
        if options.file and options.folder and file in self.shared_names:
            file = os.path.join(options.folder, os.path.normpath(file).lstrip("/"))
            return rename(file, extension=extension)
        return rename(file, options.folder, extension)

    def text(self, entry: ScriptEntry, aligned: Aligned, period: float) -> str:
        """HTK's own format counts the nominal `period`, as HTK does. The others have true times."""
        style = self.style
        if self.options.format == "HTK":
            labels = [style.labels(aligned, period)]
            if self.options.file:
                return format_mlf_entry(self.path(entry.logical), labels, self.mark)
            return format_labels(labels, self.mark)
        period = self.loader.seconds_per_frame(self.loader.extent(entry.path)) * SECOND
        words, phones = style.words(aligned, period), style.phones(aligned, period)
        if self.options.format == "TEXTGRID":
            return format_textgrid({"words": words, "phones": phones})
        name = self.shared_names.get(entry.logical, entry.name)
        channel = entry.channel or self.loader.reader.channel or 1
        return format_ctm(name, phones if style.models else words, channel)


def label_writer(
    models: ModelSet, corpus: Corpus, options: LabelOptions, states: bool, config: Config
) -> LabelWriter:
    if (mark := config.module("HLABEL").text("LABELSQUOTE")[:1]) not in "\"'":
        raise HTKError(_BAD_OPTION, "LABELSQUOTE must be a single or a double quote")
    names, is_htk = models.names("h"), options.format == "HTK"
    if "X" in options.flags or not is_htk:
        names = {hmm: strip_contexts(name) for hmm, name in names.items()}
    style = Style(names, options.models, states, options.flags if is_htk else "", options.penalty)
    files = distinct_names(segment.entry.logical for segment in corpus.segments)
    shared = {file: name for file, name in files.items() if name != stem(file)}
    writer = LabelWriter(options, style, corpus.loader, mark, shared)
    if not options.file:
        for path, uses in Counter(map(writer.path, files)).items():
            if uses > 1:
                raise HTKError(_BAD_OPTION, f"two files' labels would both be {path}")
    return writer


def save_labels(
    results: Iterable[tuple[Outcome, str | None]],
    writer: LabelWriter,
    corpus: Corpus,
    config: Config,
) -> None:
    """Each utterance's text. One with none loses any earlier run's labels, unless they were its input."""
    options, stale = writer.options, []

    def files() -> Iterator[tuple[str, str]]:
        for outcome, text in results:
            path = writer.path(outcome.name)
            if text is not None:
                yield path, text
            elif not options.file and not is_among(path, [corpus.labels.label_path(outcome.name)]):
                stale.append(path)

    outputs: Iterable[tuple[str, str]] = files()
    if options.file:
        text = "".join(text for _, text in outputs)
        outputs = [(options.file, MLF_HEADER + text if options.format == "HTK" else sort_ctm(text))]
    write_like_htk(outputs, config if options.format == "HTK" else Config())
    for path in stale:
        with suppress(FileNotFoundError):
            os.unlink(path)


def write_alignments(
    aligner: WordAligner,
    model: AcousticModel,
    corpus: Corpus,
    options: LabelOptions,
    config: Config | None = None,
    *,
    aligning: Aligning | None = None,
    backend: Backend | None = None,
    on_outcome: Callable[[Outcome, Sequence[str]], None] = lambda outcome, words: None,
) -> None:
    """Align a corpus with its words, under `model` or what `aligning` gives, and write the labels."""
    config = config or Config()
    writer = label_writer(model.source, corpus, options, aligner.states, config)
    boundary, spoken = [options.boundary] if options.boundary else [], deque[list[str]]()

    def utterances() -> Iterator[Utterance]:
        for utterance in utterances_of(corpus, aligner.lexicon.dictionary):
            spoken.append([*boundary, *cast(Sequence[str], utterance.labels), *boundary])
            yield utterance._replace(labels=spoken[-1])

    def describe(utterance: Utterance, aligned: Aligned, period: float) -> str:
        return writer.text(utterance.segment.entry, aligned, period)

    def results() -> Iterator[tuple[Outcome, str | None]]:
        for outcome, text in align_words(
            aligner, aligning or model, utterances(), backend, describe
        ):
            on_outcome(outcome, spoken.popleft())
            yield outcome, text

    save_labels(results(), writer, corpus, config)
