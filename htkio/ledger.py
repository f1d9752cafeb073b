"""A record, in each folder, of the files that we wrote there, so that no others are replaced."""

import hashlib
import os
from contextlib import suppress

from htkio.errors import HTKError
from htkio.files import encode, read_bytes

LEDGER = ".htkadapt-outputs"


def _entry(name: str, content_path: str) -> tuple[str, bytes]:
    """The ledger of the file's folder, and the line that stands for it with this content."""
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


def record(draft: str, path: str) -> None:
    """Lines are only appended, so that jobs can share a folder."""
    ledger, line = _entry(path, draft)
    if not _holds(ledger, line):
        with open(ledger, "ab") as file:
            file.write(line)
