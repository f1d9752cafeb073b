"""HVite's outputs: their format, their names and their times."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gmm.viterbi import Aligned
from htkadapt.htk.tool import Tool
from htkadapt.htk.transcripts import Style
from htkio import FeatureLoader, HTKError, LabelStore, ModelSet, ScriptEntry
from htkio.audio import SECOND
from htkio.exports import format_ctm, format_textgrid, sort_ctm
from htkio.files import rename, write_atomically, write_together
from htkio.labels import MLF_HEADER, format_labels, format_mlf_entry, strip_contexts
from htkio.lists import distinct_names

_EXTENSIONS = {"HTK": "rec", "TEXTGRID": "TextGrid", "CTM": "ctm"}


class LabelWriter:
    """Turns alignments into files, in the format that the command line asks for."""

    def __init__(
        self, tool: Tool, models: ModelSet, loader: FeatureLoader, entries: Sequence[ScriptEntry]
    ) -> None:
        line, flags, settings = tool.line, tool.line.get("o", ""), tool.config.module("HLABEL")
        self.tool, self.loader = tool, loader
        self.format = line.get("P", settings.text("TARGETLABEL", "HTK")).upper()
        self.together, self.folder = line.get("i"), line.get("l")
        self.mark = settings.text("LABELSQUOTE")[:1]
        if self.format not in _EXTENSIONS or (self.format == "TEXTGRID" and self.together):
            raise HTKError(line.error, "labels can be HTK, CTM, or without -i TEXTGRID")
        if unknown := set(flags) - set("NSCTWMX"):
            raise HTKError(line.error, f"-o {flags}: there is no flag {unknown.pop()}")
        if self.mark not in "\"'":
            raise HTKError(line.error, "LABELSQUOTE must be a single or a double quote")
        if not self.together:
            tool.output_folder("l")
        elif not os.path.isdir(os.path.dirname(self.together) or "."):
            raise HTKError(6511, f"the folder of {self.together}, given with -i, does not exist")

        names = models.names("h")
        if "X" in flags or self.format != "HTK":
            names = {hmm: strip_contexts(name) for hmm, name in names.items()}
        flags = flags if self.format == "HTK" else ""
        self.style = Style(names, "m" in line, "f" in line, flags, line.get("p", 0.0))
        self.extension = line.get("y", _EXTENSIONS[self.format])
        self.recordings = distinct_names(entry.logical for entry in entries)
        if not self.together:
            owners: dict[str, str] = {}
            for entry in entries:
                if owners.setdefault(self.path(entry), entry.logical) != entry.logical:
                    raise HTKError(
                        line.error, f"two files' labels would both be {self.path(entry)}"
                    )

    def path(self, entry: ScriptEntry) -> str:
        """In a master label file, files of one name keep their folders, or one would hide the other."""
        if self.together and self.folder and self.recordings[entry.logical] != entry.name:
            own = os.path.normpath(entry.logical).lstrip("/")
            return rename(os.path.join(self.folder, own), extension=self.extension)
        return rename(entry.logical, self.folder, self.extension)

    def text(self, entry: ScriptEntry, aligned: Aligned, period: float) -> str:
        """HTK's own format counts the nominal `period`, as HTK does. The others have true times."""
        style = self.style
        if self.format == "HTK":
            labels = [style.labels(aligned, period)]
            if self.together:
                return format_mlf_entry(self.path(entry), labels, self.mark)
            return format_labels(labels, self.mark)
        period = self.loader.seconds_per_frame(entry.path) * SECOND
        words, phones = style.words(aligned, period), style.phones(aligned, period)
        if self.format == "TEXTGRID":
            return format_textgrid({"words": words, "phones": phones})
        channel = entry.channel or self.loader.reader.channel or 1
        return format_ctm(
            self.recordings[entry.logical], phones if style.models else words, channel
        )

    def save(self, results: Iterable[tuple[ScriptEntry, str | None]], inputs: LabelStore) -> None:
        """An entry with no text loses any earlier run's labels, unless they were its input."""
        stale = []

        def files() -> Iterator[tuple[str, str]]:
            for entry, text in results:
                if text is not None:
                    yield self.path(entry), text
                elif not self.together:
                    own = os.path.realpath(self.path(entry))
                    if own != os.path.realpath(inputs.label_path(entry.logical)):
                        stale.append(self.path(entry))

        if not self.together:
            (self.tool.save if self.format == "HTK" else write_together)(files())
        elif self.format == "HTK":
            self.tool.save([(self.together, MLF_HEADER + "".join(text for _, text in files()))])
        else:
            write_atomically(self.together, sort_ctm("".join(text for _, text in files())))
        for path in stale:
            Path(path).unlink(missing_ok=True)
