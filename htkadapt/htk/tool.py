"""What every HTK tool does with the standard switches."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from htkadapt import __version__
from htkadapt.htk.options import CommandLine, Switch, usage
from htkio import Config, Corpus, FeatureLoader, HTKError, LabelStore, ScriptEntry
from htkio.config import Setting
from htkio.errors import UnsupportedError
from htkio.transcripts.labels import load_labels
from htkio.variables import load_config


class Tool:
    """One run of a tool: its command line and configuration."""

    def __init__(self, name: str, line: CommandLine) -> None:
        self.name, self.line = name, line
        self.config = load_config(line.all("C"), name)
        if "F" in line:
            given = Setting("HWAVE", "SOURCEFORMAT", line.get("F"), "-F")
            self.config = Config([*self.config.settings, given])
        self.settings = self.config.module(name.upper())
        self.trace = bool(line.get("T", self.settings.integer("TRACE", 0)) & 1)
        if line.get("G", "HTK").upper() != "HTK":
            raise UnsupportedError(
                line.error,
                f"-G {line.get('G')}: labels in a format other than HTK's are not supported",
            )

    @classmethod
    def start(
        cls,
        synopsis: str,
        switches: Mapping[str, Switch],
        error: int,
        words: Sequence[str],
        refused: Mapping[str, str] | None = None,
    ) -> "Tool | None":
        """None if the command line only asks for information, which has then been printed."""
        name = synopsis.split()[0]
        if not words or "--help" in words:
            print(usage(synopsis, switches))
            return None
        tool = cls(name, CommandLine(words, switches, error, refused or {}))
        if "A" in tool.line:
            print(name, *words, "")
        if "V" in tool.line:
            print(f"{name} from htkadapt {__version__}, compatible with HTK 3.4.1")
        if "D" in tool.line:
            print(f"\nHTK Configuration Parameters[{len(tool.config.settings)}]")
            for module, variable, value, _ in tool.config.settings:
                print(f"  {module:<14} {variable:<18} {value}")
            print()
        informative = tool.line.uses.keys() <= set("ACDV") and not tool.line.arguments
        return None if informative else tool

    def say(self, text: str) -> None:
        if self.trace:
            print(text)

    def labels(self, extension: str = "lab") -> LabelStore:
        line = self.line
        return load_labels(self.config, line.all("I"), line.get("L"), line.get("X", extension))

    def corpus(self, files: Sequence[str], module: str = "HPARM", extension: str = "lab") -> Corpus:
        loader = FeatureLoader(self.config, module, import_module("gmm.coding").CompiledCoder)
        return Corpus.of_entries(map(ScriptEntry.parse, files), loader, self.labels(extension))

    def adapter(self) -> Any:
        """Of the models, whose HMM list is the next argument."""
        line = self.line
        hmm_list = line.take_argument("the name of an HMM list")
        places = line.all("J"), line.get("d", ""), line.get("x")
        return import_module("mllr").Adapter.load(line.all("H"), hmm_list, self.config, *places)

    def output_folder(self, letter: str) -> str | None:
        """The folder given with a switch, checked before any work is spent."""
        folder: str | None = self.line.get(letter)
        if folder is not None and not os.path.isdir(folder):
            raise HTKError(7011, f"the folder {folder}, given with -{letter}, does not exist")
        return folder
