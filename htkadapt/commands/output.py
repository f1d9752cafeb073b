"""Putting a command's results where they were asked for."""

import os
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from htkio import HTKError, ledger
from htkio.files import Content, write_together

_OUTPUT_OPTIONS = "output", "tree", "save_model"


def _inputs(options: Namespace) -> Iterator[str]:
    """Whatever the other arguments name, and the transforms that -a may read."""
    for name, value in vars(options).items():
        if name not in _OUTPUT_OPTIONS:
            yield from (
                v for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)
            )
    if extension := getattr(options, "input_extension", None):
        for folder in filter(os.path.isdir, [*options.search, "."]):
            yield from (e.path for e in os.scandir(folder) if e.name.endswith(f".{extension}"))


def is_input(options: Namespace, path: str) -> bool:
    given = filter(os.path.isfile, _inputs(options))
    return os.path.isfile(path) and any(os.path.samefile(path, other) for other in given)


def _check_folder(folder: str) -> None:
    existing = next(
        path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists()
    )
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise HTKError(5011, f"cannot write to {folder}: {existing} is not a writable folder")


def check_outputs(options: Namespace, paths: Iterable[str | None]) -> None:
    """Fail before the work is done if its results could not be saved, or would replace anything."""
    wanted = list(filter(None, [*paths, getattr(options, "save_model", None)]))
    targets = list(map(os.path.realpath, wanted))
    for path, target in zip(wanted, targets, strict=True):
        if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
            continue  # a device
        _check_folder(os.path.dirname(path) or ".")
        if targets.count(target) > 1:
            raise HTKError(5011, f"two of the outputs would both be {path}")
        if is_input(options, path):
            raise HTKError(
                5011, f"{path} is an input, and would be overwritten; choose another output"
            )
        ledger.require_replaceable(path)


def in_folder(folder: str, names: Iterable[str]) -> list[str]:
    return [os.path.join(folder, name) for name in names]


def matching(folder: str, pattern: str) -> list[str]:
    """The folder's files whose names match a regular expression."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return in_folder(folder, (name for name in names if re.fullmatch(pattern, name)))


def save_files(files: Mapping[str, Content]) -> None:
    for path in files:
        ledger.require_replaceable(path)
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    write_together(files.items(), ledger.record)


def save(folder: str, files: Mapping[str, Content]) -> None:
    save_files(dict(zip(in_folder(folder, files), files.values(), strict=True)))


def emit(path: str | None, text: str, others: Mapping[str, str] | None = None) -> None:
    """Write to a file or else to standard output, along with any other files."""
    save_files({**(others or {}), **({path: text} if path else {})})
    if not path:
        print(text, end="")
