"""HTK's filters: a configuration's shell command, with `$` where the file's name goes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from htkio.errors import HTKError
from htkio.files import StrPath, decode, read_bytes

_PIECE = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$""")
_NAME_WITHIN = {"'": "'\"$1\"'", '"': "${1}", "$": '"$1"', "\\": "$"}


def _run(command: str, file: StrPath, blamed: StrPath, data: bytes = b"", out: Any = None) -> None:
    """The name is an argument, so the shell never reads it."""
    import subprocess

    script = _PIECE.sub(lambda piece: piece[0].replace("$", _NAME_WITHIN[piece[0][0]]), command)
    words = ["sh", "-c", script, "sh", os.path.join(".", file)]  # nor can it pass for a switch
    done = subprocess.run(words, input=data, stdout=out, stderr=subprocess.PIPE)
    if done.returncode:
        said = decode(done.stderr).strip()
        raise HTKError(5010, f"the filter `{command}` failed on {blamed}: {said}")


def filter_output(command: str, path: str, content: bytes) -> list[tuple[str, bytes]]:
    """The files that the command makes of the content, which can then be written atomically."""
    import tempfile

    folder, name = os.path.split(path)
    with tempfile.TemporaryDirectory() as scratch:
        _run(command, os.path.join(scratch, name), path, content)
        made = sorted(os.listdir(scratch))
        if not made:
            raise HTKError(5011, f"the filter `{command}` wrote nothing to $ for {path}")
        return [(os.path.join(folder, n), read_bytes(os.path.join(scratch, n))) for n in made]


@contextmanager
def filtered(command: str, path: StrPath) -> Iterator[StrPath]:
    """A temporary file of the command's output, or with no command the file itself."""
    if not command:
        yield path
        return
    import tempfile

    with tempfile.NamedTemporaryFile() as output:
        _run(command, path, path, out=output)
        try:
            yield output.name
        except HTKError as problem:
            raise type(problem)(
                problem.code, str(problem).replace(output.name, f"{path} (filtered)")
            ) from None
