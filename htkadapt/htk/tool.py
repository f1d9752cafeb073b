"""What every HTK tool does with the standard switches."""

import os
from collections.abc import Iterable, Mapping, Sequence

from htkadapt import __version__
from htkadapt.htk.options import CommandLine, Switch, usage
from htkadapt.inputs import load_config, load_labels
from htkio import Config, HTKError, LabelStore
from htkio.config import Setting
from htkio.files import encode, write_together
from htkio.strings import escape_high_bytes


def _escaped(content: bytes | str) -> bytes:
    data = encode(content) if isinstance(content, str) else content
    return data if b"\0" in data else escape_high_bytes(data)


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
            raise HTKError(line.error, f"-G {line.get('G')} is not supported, only HTK")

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

    def save(self, files: Iterable[tuple[str, bytes | str]]) -> None:
        """Write files together. NONUMESCAPES = F spells the names in text files as HTK does."""
        if not self.config.module("HSHELL").flag("NONUMESCAPES", True):
            files = ((path, _escaped(content)) for path, content in files)
        write_together(files)

    def labels(self) -> LabelStore:
        return load_labels(
            self.config, self.line.all("I"), self.line.get("L"), self.line.get("X", "lab")
        )

    def output_folder(self, letter: str) -> str | None:
        """The folder given with a switch, checked before any work is spent."""
        folder: str | None = self.line.get(letter)
        if folder is not None and not os.path.isdir(folder):
            raise HTKError(7011, f"the folder {folder}, given with -{letter}, does not exist")
        return folder
