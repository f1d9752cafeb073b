"""Putting a command's results where they were asked for."""

import os
from collections.abc import Mapping
from pathlib import Path

from htkio import HTKError
from htkio.files import Content, write_together


def check_folder(folder: str) -> None:
    """Fail before the work is done if its results could not be saved."""
    existing = next(
        path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists()
    )
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise HTKError(5011, f"cannot write to {folder}: {existing} is not a writable folder")


def save(folder: str, files: Mapping[str, Content]) -> None:
    os.makedirs(folder, exist_ok=True)
    write_together((os.path.join(folder, name), content) for name, content in files.items())


def emit(path: str | None, text: str, others: Mapping[str, str] | None = None) -> None:
    """Write to a file or else to standard output, along with any other files."""
    write_together({**(others or {}), **({path: text} if path else {})}.items())
    if not path:
        print(text, end="")
