"""Passing a call that we cannot serve to HTK's own program, so that the script goes on."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

_TRIED = "HTKADAPT_HANDED_TO"
"""The programs that this call has been through, in case one is a wrapper that calls us again."""


def _is_ours(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(4096)
        return start.startswith(b"#!") and b"htkadapt.main" in start
    return False


def _others(name: str, tried: Sequence[str]) -> Iterator[str]:
    for folder in os.get_exec_path():
        path = os.path.realpath(os.path.join(folder, name))
        runs = os.path.isfile(path) and os.access(path, os.X_OK)
        if runs and path not in tried and not _is_ours(path):
            yield path


def hand_over(name: str, arguments: Sequence[str], reason: str) -> None:
    """Become the next program of this name on PATH. Returns only if there is none.

    What we had printed but not yet flushed goes with us, so the output is HTK's alone.
    """
    tried = os.environ.get(_TRIED, "").split(os.pathsep)
    if (path := next(_others(name, tried), None)) is None:
        return
    print(f"{name}: {reason}; handing over to {path}", file=sys.stderr, flush=True)
    for number in (
        signal.SIGPIPE,
        signal.SIGXFSZ,
    ):  # Python ignores them, and a program inherits that
        signal.signal(number, signal.SIG_DFL)
    os.environ[_TRIED] = os.pathsep.join([*tried, path])
    try:
        os.execv(path, [name, *arguments])
    except OSError as problem:
        print(f"{name}: cannot run {path}: {problem.strerror}", file=sys.stderr)
