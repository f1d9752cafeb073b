"""The one exception for bad input, and the one warning for input that is merely doubtful."""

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


class HTKWarning(UserWarning):
    """Something that the user should know, although the result is sound."""


def warn(message: str) -> None:
    warnings.warn(message, HTKWarning, stacklevel=3)


def place(path: str | os.PathLike[str], line: int) -> str:
    return f"{path}, line {line}"


def some_of(names: list[str], limit: int = 10) -> str:
    """The first few names, and a count of the rest."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
