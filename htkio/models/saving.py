"""Which files a tool saves a model set in: as it was loaded, but in another folder."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from htkio.config import Config
from htkio.errors import HTKError
from htkio.files import rename
from htkio.models.macros.emitter import Emitter
from htkio.models.macros.write_models import ModelWriter
from htkio.models.sets import ModelSet


class Saving(NamedTuple):
    folder: str | None = None
    """By default macro files replace their sources, and other files go in the current folder."""
    binary: bool = False
    order: str = ">"
    distinct: bool = False
    """Whether models that came from files of their own go back into such files."""
    extension: str | None = None
    """For those files."""
    orphanage: str = "newMacros"
    """Otherwise they join the last macro file, or this one if there is none."""
    dropped: str = "br"
    """Macro types that HTK leaves out. With `j`, the models lose their input transform."""
    own_options: bool = True
    """Whether a model in a file of its own is saved with the global options."""

    @classmethod
    def from_config(
        cls, config: Config, folder: str | None, binary: bool, extension: str | None = None
    ) -> "Saving":
        settings = config.module("HMODEL")
        kept = {
            "b": settings.flag("SAVEBASECLASS"),
            "r": settings.flag("SAVEREGTREE"),
            "j": settings.flag("SAVEINPUTXFORM", True),
        }
        dropped = "".join(letter for letter, is_kept in kept.items() if not is_kept)
        binary = binary or config.module("HMODEL", "HEREST", "HCOMPV").flag("SAVEBINARY")
        orphanage = settings.text("ORPHANMACFILE", "newMacros")
        return cls(
            folder,
            binary,
            config.write_order,
            settings.flag("KEEPDISTINCT"),
            extension,
            orphanage,
            dropped,
            settings.flag("SAVEGLOBOPTS", True),
        )

    def paths(self, models: ModelSet, mmf_extension: str | None = None) -> list[str]:
        """The output for each of `models.files`."""
        paths = [
            rename(path, self.folder, mmf_extension) for path in models.files[: models.macro_files]
        ]
        shared = paths[-1] if paths else rename(self.orphanage, self.folder, mmf_extension)
        own_names = {macro.file: name for name, macro in models.macros["h"].items()}
        for file in range(models.macro_files, len(models.files)):
            name = os.path.basename(own_names[file]) + (
                f".{self.extension}" if self.extension else ""
            )
            paths.append(os.path.join(self.folder or "", name) if self.distinct else shared)
        separate = paths if self.distinct else paths[: models.macro_files]
        if len(set(separate)) < len(separate):
            clash = next(path for path in separate if separate.count(path) > 1)
            raise HTKError(7011, f"two of the model files would both be saved as {clash}")
        return paths

    def files(
        self, models: ModelSet, mmf_extension: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        """Like HTK, this leaves out unlisted models, but not from a file that it is replacing."""
        paths, listed = self.paths(models, mmf_extension), set(models.logical.values())
        if "j" in self.dropped:
            models = replace(models, options=replace(models.options, input_transform=None))
        writer = ModelWriter(Emitter(self.binary, self.order), models)
        for path in dict.fromkeys(paths):
            sources = {file for file, own in enumerate(paths) if own == path}
            in_place = any(
                os.path.realpath(models.files[file]) == os.path.realpath(path) for file in sources
            )
            macros = [
                (letter, name, macro.value)
                for letter, named in models.macros.items()
                for name, macro in named.items()
                if macro.file in sources
                and (
                    in_place
                    or (macro.value in listed if letter == "h" else letter not in self.dropped)
                )
            ]
            is_own = self.distinct and min(sources) >= models.macro_files
            yield path, writer.format(macros, self.own_options or not is_own)
