"""HTK's rules for names in text files: quotes, backslashes and octal escapes."""

import re
from collections.abc import Iterable, Sequence

from htkio.errors import HTKError, place
from htkio.files import StrPath, decode, encode

_WORD = re.compile(r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'(?!\S)|((?:[^\s\\]|\\.?)+)""", re.A)
_DICTIONARY_WORD = re.compile(_WORD.pattern.replace(')"|', r')"(?!\S)|', 1), re.A)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)
_PLAIN = re.compile(r"""(?!["'\ufeff])[^\s\0-\x1f\x7f\\]+""")


def is_plain(text: str) -> bool:
    """Whether `str.split` finds the same words as `split_words`."""
    return text.isascii() and not (
        '"' in text or "'" in text or "\\" in text or _holds_separators(text)
    )


def _holds_separators(text: str) -> bool:
    """Those at which Python parts words, and HTK does not."""
    return "\x1c" in text or "\x1d" in text or "\x1e" in text or "\x1f" in text


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    raw = _ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1], encode(text))
    return decode(raw)


def split_words(
    line: str, where: str, escapes: bool = True, bare_quotes: bool = False
) -> list[str]:
    """The names on a line. A lone leading apostrophe, as in 'EM, is part of its word.

    With `bare_quotes`, so is a double quote that is not closed at the end of a word.
    """
    if is_plain(line):
        return line.split()
    words = []
    for double, single, bare in (_DICTIONARY_WORD if bare_quotes else _WORD).findall(line):
        if bare.startswith('"') and not bare_quotes:
            raise HTKError(5013, f'{where}: the quote before {bare[1:]} is never closed; write \\"')
        word = double or single or bare
        words.append(unescape(word) if escapes else word)
    return words


def quote(name: str) -> str:
    """The name in double quotes. Bytes above 127 stay as they are, which HTK reads too."""
    if _PLAIN.fullmatch(name) and '"' not in name:
        return f'"{name}"'
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\0-\x1f\x7f]", lambda m: f"\\{ord(m[0]):03o}", escaped) + '"'


def quote_all(names: Sequence[str]) -> list[str]:
    """`quote` for each, found sooner where, as usual, none needs an escape."""
    if (joined := "".join(names)).isprintable() and '"' not in joined and "\\" not in joined:
        return [f'"{name}"' for name in names]
    return list(map(quote, names))


def escape_high_bytes(text: bytes) -> bytes:
    """As HTK writes names unless NONUMESCAPES is set."""
    return re.sub(rb"[\x80-\xff]", lambda byte: b"\\%03o" % byte[0][0], text)


def quote_if_needed(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quote(name)


def split_lines(path: StrPath, text: str, escapes: bool = True) -> Iterable[list[str]]:
    """Each line's words. The path is for messages."""
    lines = text.split("\n")
    if is_plain(text):
        return map(str.split, lines)
    return (split_words(line, place(path, n), escapes) for n, line in enumerate(lines, 1))
