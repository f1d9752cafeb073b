"""HTK configuration files: `[MODULE:] NAME = VALUE` lines, where later ones win."""

import math
import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from htkio.errors import LARGEST, HTKError, place
from htkio.files import StrPath, read_text, write_atomically
from htkio.strings import quote, split_words

Value = TypeVar("Value")
Default = TypeVar("Default")

_SETTING = re.compile(
    r"""\s*(?:(\w+)\s*:\s*)?(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s#]+)\s*(?:#.*)?"""
)
_INCLUDE = re.compile(r"""\s*#\s*include\s+["<]([^">]+)[">]""")
_MAX_INCLUDE_DEPTH = 16


class Setting(NamedTuple):
    module: str
    """Upper case, or empty for a setting that every module sees."""
    name: str
    value: str
    where: str = "the settings"


class Config:
    """Settings in the order given. A lookup sees unprefixed settings and those of its modules."""

    def __init__(self, settings: Iterable[Setting] = (), modules: tuple[str, ...] = ()) -> None:
        self.settings = list(settings)
        self._visible: dict[str, Setting] = {}
        # A module's own setting beats an unprefixed one, whichever comes first.
        for module in ("", *reversed(modules)):
            self._visible.update((s.name, s) for s in self.settings if s.module == module)

    @classmethod
    def of(cls, **values: object) -> "Config":
        return cls(Setting("", name.upper(), str(value)) for name, value in values.items())

    def module(self, *names: str) -> "Config":
        """The view that these modules have; the first takes precedence."""
        return Config(self.settings, names)

    def __contains__(self, name: str) -> bool:
        return name in self._visible

    def get(self, name: str, default: Default, parse: Callable[[str], Value]) -> Value | Default:
        setting = self._visible.get(name)
        if setting is None:
            return default
        try:
            return parse(setting.value)
        except ValueError as problem:
            raise HTKError(5072, f"{setting.where}: bad value for {name}: {problem}") from None

    def text(self, name: str, default: str = "") -> str:
        return self.get(name, default, str)

    def number(self, name: str, default: float, least: float = -math.inf) -> float:
        return self.get(name, default, lambda text: parse_number(text, least))

    def integer(self, name: str, default: int, least: int = 0) -> int:
        return self.get(name, default, lambda text: parse_integer(text, least))

    def flag(self, name: str, default: bool = False) -> bool:
        return self.get(
            name, default, lambda text: _choose(text, "T", "TRUE", "F", "FALSE")[0] == "T"
        )

    def choice(self, name: str, default: str, *others: str) -> str:
        return self.get(name, default, lambda text: _choose(text, default, *others))

    @property
    def read_order(self) -> str:
        """The byte order of binary input, as NumPy and `struct` spell it."""
        return "=" if self.module("HSHELL", "HWAVE").flag("NATURALREADORDER") else ">"

    @property
    def write_order(self) -> str:
        return "=" if self.module("HSHELL", "HWAVE").flag("NATURALWRITEORDER") else ">"


def _choose(text: str, *choices: str) -> str:
    if text.upper() not in choices:
        raise ValueError(f"{text} is not one of {', '.join(choices)}")
    return text.upper()


def parse_number(text: str, least: float = -math.inf) -> float:
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        raise ValueError(f"{text} is not a number")
    if not max(least, -LARGEST) <= float(text) <= LARGEST:
        raise ValueError(f"{text} is not between {max(least, -LARGEST):g} and {LARGEST:g}")
    return float(text)


def parse_integer(text: str, least: int = 0) -> int:
    """As in C, a leading 0 means octal and 0x hexadecimal."""
    if not re.fullmatch(r"[-+]?(\d+|0[xX][\da-fA-F]+)", text):
        raise ValueError(f"{text} is not a whole number")
    value = int(text, 8 if re.fullmatch("0[0-7]+", text) else 16 if "x" in text.lower() else 10)
    if not least <= value < 1 << 31:
        raise ValueError(f"{text} is not between {least} and {(1 << 31) - 1}")
    return value


def _read_settings(path: StrPath, depth: int = 0) -> Iterable[Setting]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        where = place(path, number)
        if included := _INCLUDE.match(line):
            if depth == _MAX_INCLUDE_DEPTH:
                raise HTKError(5050, f"{where}: includes nest too deeply; do they form a loop?")
            yield from _read_settings(os.path.join(os.path.dirname(path), included[1]), depth + 1)
        elif match := _SETTING.fullmatch(line):
            module, name, value = match.groups("")
            yield Setting(module.upper(), name.upper(), split_words(value, where)[0], where)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise HTKError(5050, f"{where}: expected NAME = VALUE, found {line.strip()}")


def read_config(*paths: StrPath) -> Config:
    """The files' settings in turn, with any that they include."""
    return Config(setting for path in paths for setting in _read_settings(path))


def write_config(path: StrPath, config: Config) -> None:
    """Write the settings, a line for each."""

    def line(setting: Setting) -> str:
        value = (
            setting.value
            if re.fullmatch(r"[\w.+/-]+", setting.value, re.A)
            else quote(setting.value)
        )
        return f"{setting.module}:{setting.name} = {value}\n".removeprefix(":")

    write_atomically(path, "".join(map(line, config.settings)))
