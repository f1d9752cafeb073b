"""Reading whole files, and writing them so that no reader ever sees half of one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

from htkio.errors import HTKError, place

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Content = bytes | str | Callable[[BinaryIO], object]
"""What a file is to hold, or a function that writes it."""


def as_paths(paths: Paths) -> list[str]:
    """One path or several, as a list."""
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def read_bytes(path: StrPath, code: int = 5010) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as problem:
        raise HTKError(code, f"cannot read {path}: {problem.strerror}") from None


def decode(data: bytes) -> str:
    """Names are bytes to HTK: any that are not UTF-8 survive a round trip unchanged."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _plain_text(text: str, path: StrPath, code: int) -> str:
    if "\0" in text:
        raise HTKError(code, f"{path} is binary or UTF-16, not text; save it as UTF-8")
    return text


def read_text(path: StrPath, code: int = 5010) -> str:
    """A text file with no byte-order mark and with every line ending made a newline."""
    text = _plain_text(decode(read_bytes(path, code)).removeprefix("\ufeff"), path, code)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_lines(path: StrPath, code: int = 5010) -> Iterator[str]:
    """The lines of `read_text`, for a file that may be too large to hold."""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            for line in file:
                yield _plain_text(line, path, code).removesuffix("\n")
    except OSError as problem:
        raise HTKError(code, f"cannot read {path}: {problem.strerror}") from None


@contextmanager
def _blaming(path: StrPath) -> Iterator[None]:
    """Report a failure under the output's name, not its draft's."""
    try:
        yield
    except OSError as problem:
        raise OSError(problem.errno, problem.strerror, os.fspath(path)) from None


def _put(file: BinaryIO, content: Content) -> None:
    if callable(content):
        content(file)
    else:
        file.write(encode(content) if isinstance(content, str) else content)


def write_together(
    files: Iterable[tuple[StrPath, Content]], on_ready: Callable[[str, str], None] = lambda *_: None
) -> None:
    """Write each file as a draft beside its target, and rename the drafts once all are whole.

    `on_ready` is given each draft and its target before any is renamed.
    """
    drafts: list[tuple[str, str]] = []
    try:
        for path, content in files:
            target = os.path.realpath(path)
            with _blaming(path):
                if os.path.exists(path) and not os.path.isfile(path):
                    with open(path, "wb") as device:  # such as /dev/null, which must stay one
                        _put(device, content)
                    continue
                draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.part")
                with open(draft, "xb") as file:
                    drafts.append((draft, target))
                    _put(file, content)
                with suppress(FileNotFoundError):
                    os.chmod(draft, os.stat(target).st_mode)
        for draft, target in drafts:
            with _blaming(target):
                on_ready(draft, target)
        for draft, target in drafts:
            with _blaming(target):
                os.replace(draft, target)
    except BaseException:
        for draft, _ in drafts:
            with suppress(OSError):
                os.unlink(draft)
        raise


def write_atomically(path: StrPath, content: Content) -> None:
    write_together([(path, content)])


def stem(path: str) -> str:
    """A file's name without its folder or extension."""
    return os.path.splitext(os.path.basename(path))[0]


def rename(path: str, folder: str | None = None, extension: str | None = None) -> str:
    """The path with its folder or extension replaced, as HTK derives one file name from another."""
    if extension is not None:
        path = f"{os.path.splitext(path)[0]}.{extension}"
    return path if folder is None else os.path.join(folder, os.path.basename(path))


def read_fields(
    path: StrPath, comments: tuple[str, ...] = ()
) -> Iterator[tuple[str, str, list[str]]]:
    """Each line's place, text and words, less blank lines and those that begin with `comments`."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (words := line.split()) and not words[0].startswith(comments):
            yield place(path, number), line.strip(), words
