"""Word networks in HTK's Standard Lattice Format (SLF), as HParse and HBuild write them."""

import math
import re
from typing import NamedTuple

from htkio.config import Config
from htkio.errors import HTKError, UnsupportedError, place
from htkio.files import StrPath, read_text
from htkio.filters import filtered
from htkio.reprs import brief
from htkio.strings import split_words

NULL_WORD = "!NULL"

_VALUE = r""""(?:[^"\\]|\\.)*"(?!\S)|'(?:[^'\\]|\\.)*'(?!\S)|(?:[^\s\\]|\\.)*"""
_FIELD = re.compile(rf"([^\s=]+)=({_VALUE})|\S+", re.A)
_SHORT_NAMES = {"NODES": "N", "LINKS": "L", "WORD": "W", "START": "S", "END": "E", "language": "l"}
_BAD_NETWORK = 8250


class Link(NamedTuple):
    source: int
    target: int
    log_probability: float = 0.0


@brief
class WordNetwork(NamedTuple):
    """Words on nodes, and the links between them. A path goes from `start` to `end`."""

    words: list[str]
    """[node]; !NULL stands for none"""
    links: list[Link]
    start: int
    end: int
    name: str = "the network"
    """For messages."""


def _fields(line: str, where: str) -> dict[str, str]:
    fields = {}
    for match in _FIELD.finditer(line):
        if match[1] is None:
            raise HTKError(_BAD_NETWORK, f"{where}: expected name=value, found {match[0]}")
        fields[_SHORT_NAMES.get(match[1], match[1])] = match[2]
    return fields


def _index(fields: dict[str, str], name: str, count: float, where: str) -> int:
    text = fields.get(name, "")
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) < count):
        limit = f" below {count}" if count < math.inf else ""
        raise HTKError(_BAD_NETWORK, f"{where}: {name}= needs a whole number{limit}")
    return int(text)


def _number(fields: dict[str, str], name: str, default: float, where: str) -> float:
    try:
        if math.isfinite(number := float(fields.get(name, default))):
            return number
    except ValueError:
        pass
    raise HTKError(_BAD_NETWORK, f"{where}: {name}={fields[name]} is not a number")


def _word(fields: dict[str, str], where: str) -> str:
    return "".join(split_words(fields.get("W", ""), where, bare_quotes=True)) or NULL_WORD


def _natural_log(value: float, base: float, where: str) -> float:
    """A base of 0 says that the value is a probability."""
    if base < 0 or (base == 0 and value <= 0):
        raise HTKError(_BAD_NETWORK, f"{where}: l={value:g} has no meaning with base={base:g}")
    return value * math.log(base) if base else math.log(value)


def _only_node(count: int, linked: set[int], side: str, path: StrPath) -> int:
    if len(found := set(range(count)) - linked) != 1:
        raise HTKError(
            _BAD_NETWORK, f"{path} needs just one node with no link {side} it, and has {len(found)}"
        )
    return found.pop()


def read_network(path: StrPath, config: Config | None = None) -> WordNetwork:
    """A word on a link gets a node of its own. Times and acoustic scores are passed over.

    The file passes through the configuration's HNETFILTER.
    """
    with filtered((config or Config()).module("HSHELL").text("HNETFILTER"), path) as file:
        return _read_plain(file)._replace(name=str(path))


def _read_plain(path: StrPath) -> WordNetwork:
    nodes, count, base = dict[int, str](), -1, math.e
    links, expected = dict[int, tuple[Link, str]](), 0
    for number, line in enumerate(read_text(path, 8210).split("\n"), 1):
        where = place(path, number)
        fields = {} if line.lstrip().startswith("#") else _fields(line, where)
        if "SUBLAT" in fields or {"I", "L"} <= fields.keys():
            raise UnsupportedError(
                _BAD_NETWORK, f"{where}: sub-lattices are not supported; HBuild -x expands them"
            )
        if count < 0 and fields.keys() & {"I", "J"}:
            raise HTKError(_BAD_NETWORK, f"{where}: the line with N= and L= must come first")
        if "I" in fields:
            nodes[_index(fields, "I", count, where)] = _word(fields, where)
        elif "J" in fields:
            score = _number(fields, "l", 0 if base else 1, where)
            ends = (_index(fields, name, count, where) for name in "SE")
            link = Link(*ends, _natural_log(score, base, where))  # type: ignore[call-arg]
            links[_index(fields, "J", expected, where)] = link, _word(fields, where)
        else:
            base = _number(fields, "base", base, where)
            count = _index(fields, "N", math.inf, where) if "N" in fields else count
            expected = _index(fields, "L", math.inf, where) if "L" in fields else expected
    if count < 1:
        raise HTKError(_BAD_NETWORK, f"{path} is not a word network: it has no nodes")
    if (len(nodes), len(links)) != (count, expected):
        raise HTKError(
            _BAD_NETWORK,
            f"{path} announces {count} nodes and {expected} links, "
            f"but has {len(nodes)} and {len(links)}",
        )
    start = _only_node(count, {link.target for link, _ in links.values()}, "into", path)
    end = _only_node(count, {link.source for link, _ in links.values()}, "out of", path)
    words, found = [nodes[node] for node in range(count)], []
    for link, word in links.values():
        if word == NULL_WORD:
            found.append(link)
        else:
            found += link._replace(target=len(words)), Link(len(words), link.target)
            words.append(word)
    return WordNetwork(words, found, start, end, str(path))
