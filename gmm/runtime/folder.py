"""The folder of compiled kernels and tasks. Whoever can write to it can run code as this user."""

import os
import re
import stat
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from htkio.files import write_together

_OURS = re.compile(r"((?:gmm|mllr)\.[\w.]+-(?:[0-9a-f]{8}-)?)[0-9a-f]+\.(?:so|npz)")
_UNUSED_SECONDS = 30 * 86400


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@cache
def path() -> str | None:
    """HTKADAPT_CACHE, or else the usual folder; but never one that others can write to."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = os.path.join(caches, "htkadapt")
    for folder in filter(None, (os.environ.get("HTKADAPT_CACHE"), usual)):
        try:
            status = os.stat(folder)
            if folder == usual and status.st_uid == os.geteuid() and not _is_private(status):
                os.chmod(folder, 0o700)  # it is ours, and each file is checked too
            if _is_private(os.stat(folder)):
                return folder
        except OSError:
            return folder  # it is yet to be made
        print(f"htkadapt: other users can write to {folder}, so it is not used", file=sys.stderr)
    return None


def open_private(name: str) -> int | None:
    """A descriptor, so that what is loaded is what was checked, whatever is renamed meanwhile."""
    if (folder := path()) is None:
        return None
    with suppress(OSError), ExitStack() as opened:
        directory = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, directory)
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=directory)
        if _is_private(os.fstat(directory)) and _is_private(os.fstat(descriptor)):
            return descriptor
        os.close(descriptor)
    return None


@contextmanager
def locked() -> Iterator[None]:
    """Where locks fail, this goes ahead without one."""
    import fcntl

    with ExitStack() as held:
        if folder := path():
            with suppress(OSError):
                os.makedirs(folder, 0o700, exist_ok=True)
                lock = held.enter_context(open(os.path.join(folder, "lock"), "a"))
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _drop_outdated(folder: str, current: Mapping[str, bytes]) -> None:
    """Another installation or processor may share the folder, so its files stay while it uses them."""
    replaced = {match[1] for match in map(_OURS.fullmatch, current) if match}
    for entry in os.scandir(folder):
        if (match := _OURS.fullmatch(entry.name)) and entry.name not in current:
            with suppress(OSError):
                idle = time.time() - max(entry.stat().st_atime, entry.stat().st_mtime)
                names_no_installation = match[1].count("-") == 1
                if match[1] in replaced or names_no_installation or idle > _UNUSED_SECONDS:
                    os.unlink(entry.path)


def keep(files: Mapping[str, bytes], what: str = "the kernels") -> bool:
    """Whether they were saved, and can be loaded."""
    cause = "it would not be private"
    if folder := path():
        try:
            write_together((os.path.join(folder, name), code) for name, code in files.items())
            for name in files:
                os.chmod(os.path.join(folder, name), 0o644)
            _drop_outdated(folder, files)
            saved = [folder, *(os.path.join(folder, name) for name in files)]
            if all(_is_private(os.lstat(own) if own != folder else os.stat(own)) for own in saved):
                return True
        except OSError as problem:
            cause = f"{folder}: {problem.strerror}"
    print(
        f"htkadapt: cannot keep {what} ({cause}), so the next run will compile again; "
        "set HTKADAPT_CACHE to a folder that only you can write to",
        file=sys.stderr,
    )
    return False
