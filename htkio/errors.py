"""The exception for bad input, and the warning for input that is merely doubtful."""

import os
import warnings

LARGEST = 1e18
"""Of any number in a file, so that its square is finite in float32."""


class HTKError(ValueError):
    """Bad input. The message names the file, the place and the cause.

    `code` is the number that HTK gives the same fault; its tools exit with it, modulo 256.
    """

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


class UnsupportedError(HTKError):
    """A job that HTK's own tools can do, and we cannot. The message names the capability."""


class HTKWarning(UserWarning):
    """Something that the user should know, although the result is sound."""

    topic: str | None = None
    """Shared by warnings that differ only in their file, of which a command prints the first."""


def warn(message: str, topic: str | None = None) -> None:
    warning = HTKWarning(message)
    warning.topic = topic
    warnings.warn(warning, stacklevel=3)


def place(path: str | os.PathLike[str], line: int) -> str:
    return f"{path}, line {line}"


def some_of(names: list[str], limit: int = 10) -> str:
    """The first few names, and a count of the rest."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
