"""HTK's input filters: a configuration's shell command, with `$` where the file's name goes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from htkio.errors import HTKError
from htkio.files import StrPath, decode

_PIECE = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$""")
_NAME_WITHIN = {"'": "'\"$1\"'", '"': "${1}", "$": '"$1"', "\\": "$"}


@contextmanager
def filtered(command: str, path: StrPath) -> Iterator[str]:
    """A temporary file of the command's output. The name is an argument, so the shell never reads it."""
    import subprocess
    import tempfile

    script = _PIECE.sub(lambda piece: piece[0].replace("$", _NAME_WITHIN[piece[0][0]]), command)
    with tempfile.NamedTemporaryFile() as output:
        words = ["sh", "-c", script, "sh", os.path.join(".", path)]  # nor can it pass for a switch
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
        )
        if done.returncode:
            raise HTKError(
                5010, f"the filter `{command}` failed on {path}: {decode(done.stderr).strip()}"
            )
        try:
            yield output.name
        except HTKError as problem:
            raise HTKError(
                problem.code, str(problem).replace(output.name, f"{path} (filtered)")
            ) from None
