"""Saving results without replacing anyone else's files. Each folder has a ledger of our own."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from htkio.config import Config
from htkio.errors import HTKError
from htkio.files import Content, encode, read_bytes, write_together
from htkio.strings import escape_high_bytes

LEDGER = ".htkadapt-outputs"


def _entry(name: str, content_path: str) -> tuple[str, bytes]:
    """The ledger of the file's folder, and the line that stands for it with this content."""
    import hashlib

    folder, own = os.path.split(os.path.realpath(name))
    with open(content_path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return os.path.join(folder, LEDGER), encode(f"{digest} {own}\n")


def _holds(ledger: str, line: bytes) -> bool:
    return os.path.isfile(ledger) and line in read_bytes(ledger)


def is_ours(path: str) -> bool:
    """Whether we wrote it, and nobody has changed it since."""
    with suppress(OSError):
        return _holds(*_entry(path, path))
    return False


def require_replaceable(path: str) -> None:
    """Nothing is lost with an empty file, or in writing to a device."""
    if os.path.isdir(path):
        raise HTKError(5011, f"cannot write {path}: it is a folder")
    if os.path.isfile(path) and os.path.getsize(path) and not is_ours(path):
        raise HTKError(
            5011,
            f"{path} would be overwritten, but htkadapt did not write it, or it has been edited; "
            "move it, or choose another output",
        )


def _record(draft: str, path: str) -> None:
    """Lines are only appended, so that jobs can share a folder."""
    ledger, line = _entry(path, draft)
    if not _holds(ledger, line):
        with open(ledger, "ab") as file:
            file.write(line)


def _check_folder(folder: str) -> None:
    existing = os.path.abspath(folder)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    if not os.path.isdir(existing) or not os.access(existing, os.W_OK):
        raise HTKError(5011, f"cannot write to {folder}: {existing} is not a writable folder")


def is_among(path: str, files: Iterable[str]) -> bool:
    """Whether it exists, and is one of them under any name."""
    existing = filter(os.path.isfile, files)
    return os.path.isfile(path) and any(os.path.samefile(path, other) for other in existing)


def check_outputs(paths: Iterable[str | None], inputs: Sequence[str] = ()) -> None:
    """Fail before the work is done if its results could not be saved, or would replace anything."""
    wanted = list(filter(None, paths))
    targets = list(map(os.path.realpath, wanted))
    for path, target in zip(wanted, targets, strict=True):
        if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
            continue  # a device
        _check_folder(os.path.dirname(path) or ".")
        if targets.count(target) > 1:
            raise HTKError(5011, f"two of the outputs would both be {path}")
        if is_among(path, inputs):
            raise HTKError(
                5011, f"{path} is an input, and would be overwritten; choose another output"
            )
        require_replaceable(path)


def in_folder(folder: str, names: Iterable[str]) -> list[str]:
    return [os.path.join(folder, name) for name in names]


def matching(folder: str, pattern: str) -> list[str]:
    """The folder's files whose names match a regular expression."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return in_folder(folder, (name for name in names if re.fullmatch(pattern, name)))


def save_files(files: Mapping[str, Content], folder: str = "") -> None:
    """Write them together, by their names in the folder, which is made if need be."""
    files = dict(zip(in_folder(folder, files), files.values(), strict=True))
    for path in files:
        require_replaceable(path)
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    write_together(files.items(), _record)


def _escaped(content: bytes | str) -> bytes:
    data = encode(content) if isinstance(content, str) else content
    return data if b"\0" in data else escape_high_bytes(data)


def write_like_htk(files: Iterable[tuple[str, bytes | str]], config: Config) -> None:
    """Write them together, over whatever is there. NONUMESCAPES = F spells text as HTK does."""
    if not config.module("HSHELL").flag("NONUMESCAPES", True):
        files = ((path, _escaped(content)) for path, content in files)
    write_together(files)
