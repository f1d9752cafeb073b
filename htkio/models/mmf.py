"""Reading and writing macro files: model sets, and the files that hold one transform or class."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from htkio.errors import HTKError, some_of
from htkio.files import StrPath, read_bytes, write_atomically
from htkio.models.hmm_lists import HmmList
from htkio.models.macros.bulk import Irregular
from htkio.models.macros.emitter import Emitter
from htkio.models.macros.read_models import ModelGrammar
from htkio.models.macros.scanner import Scanner
from htkio.models.macros.tables import Tables
from htkio.models.macros.write_models import ModelWriter
from htkio.models.macros.write_transforms import TransformWriter
from htkio.models.sets import ModelSet
from htkio.models.transforms import AdaptationTransform, BaseClasses, InputTransform, RegressionTree

Record = AdaptationTransform | BaseClasses | RegressionTree | InputTransform
_LETTERS = {AdaptationTransform: "a", BaseClasses: "b", RegressionTree: "r", InputTransform: "j"}


def read_models(
    mmfs: StrPath | Iterable[StrPath],
    hmm_list: StrPath | Mapping[str, str] | None = None,
    *,
    folder: str = "",
    extension: str | None = None,
    order: str = ">",
) -> ModelSet:
    """Read macro files in order.

    A listed model that they lack is read from its own file in `folder`. With no `hmm_list`,
    every model stands for itself.
    """
    paths = [mmfs] if isinstance(mmfs, str | os.PathLike) else list(mmfs)
    listed = HmmList({} if hmm_list is None else hmm_list)

    def read(bulk: bool) -> ModelSet:
        tables = Tables()

        def read_file(path: StrPath, name: str) -> None:
            ModelGrammar(Scanner(read_bytes(path, 7010), path, order), tables, bulk).read(name)

        for path in paths:
            read_file(path, os.path.basename(path))
        hmms = tables.macros["h"]

        def numbers() -> dict[str, int]:
            own = {name: macro.value for name, macro in hmms.items()}
            return listed.paired_with(map(own.__getitem__, listed.physical)) or own

        def read_missing() -> None:
            missing = sorted(set(listed.physical).difference(hmms))
            for name in missing:
                own_file = os.path.join(
                    folder, name if extension is None else f"{name}.{extension}"
                )
                if name not in hmms and os.path.isfile(own_file):
                    read_file(own_file, name)
            if missing := [name for name in missing if name not in hmms]:
                searched = "".join(f"{path} or " for path in paths) + f"the folder {folder or '.'}"
                cause = f"listed models are not defined in {searched}: {some_of(missing)}"
                raise HTKError(7035, cause) from None

        try:
            logical = numbers()
        except KeyError:  # looking for missing models first would be a second pass over a long list
            read_missing()
            logical = numbers()
        models = tables.finish()
        models.macro_files, models.logical = len(paths), logical
        return models

    try:
        return read(bulk=True)
    except Irregular:
        return read(bulk=False)


def format_models(models: ModelSet, binary: bool = False, order: str = ">") -> bytes:
    """Everything, as one macro file."""
    macros = [
        (letter, name, m.value)
        for letter, named in models.macros.items()
        for name, m in named.items()
    ]
    return ModelWriter(Emitter(binary, order), models).format(macros)


def write_models(path: StrPath, models: ModelSet, binary: bool = False, order: str = ">") -> None:
    """Write a whole model set as one macro file, with every tying kept."""
    write_atomically(path, format_models(models, binary, order))


def read_records(path: StrPath, order: str = ">") -> dict[str, Record]:
    """The transforms, base classes and regression trees in a file, by macro name."""
    macros = read_models(path, order=order).macros
    return {name: m.value for letter in _LETTERS.values() for name, m in macros[letter].items()}


def format_records(records: Mapping[str, Record], binary: bool = False, order: str = ">") -> bytes:
    out = Emitter(binary, order)
    for name, record in records.items():
        TransformWriter(out, {}).define(_LETTERS[type(record)], name, record)
    return out.content()


def write_record(path: StrPath, record: Record, binary: bool = False, order: str = ">") -> None:
    """Write one macro, named after the file as HTK requires."""
    write_atomically(path, format_records({os.path.basename(path): record}, binary, order))


class MacroFinder:
    """Finds a transform, base class or tree: among a model set's macros, or in its own file."""

    def __init__(self, models: ModelSet, folders: Sequence[str] = (), order: str = ">") -> None:
        self.models, self.folders, self.order = models, list(folders), order

    def path(self, name: str, folder: str | None = None) -> str | None:
        """The first file of this name in `folder`, the search folders, or the current one."""
        folders = [*([] if folder is None else [folder]), *self.folders, ""]
        return next(filter(os.path.isfile, (os.path.join(f, name) for f in folders)), None)

    def has(self, letter: str, name: str) -> bool:
        return name in self.models.macros[letter] or self.path(name) is not None

    def find(self, letter: str, name: str, folder: str | None = None) -> Any:
        if name in self.models.macros[letter]:
            return self.models.macros[letter][name].value
        path = self.path(name, folder)
        if path is None:
            folders = ", ".join(dict.fromkeys([*filter(None, [folder]), *self.folders, "."]))
            raise HTKError(7010, f'~{letter} "{name}" is not in the models or a file in: {folders}')
        macros = read_models(path, order=self.order).macros[letter]
        if name in macros or len(macros) == 1:
            return macros.get(name, next(iter(macros.values()))).value
        raise HTKError(7035, f'{path} does not define ~{letter} "{name}"')
