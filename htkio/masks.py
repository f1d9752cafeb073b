"""HTK's wildcard patterns: `*` is any run, `?` any character, and `%` one that is captured."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from htkio.errors import HTKError


@lru_cache(maxsize=4096)
def wildcard(pattern: str, capture: bool = False) -> re.Pattern[str]:
    """The pattern as a regular expression, for `fullmatch`."""
    symbols = {"?": ".", "%": "(.)" if capture else "%"}
    first, *rest = (
        "".join(symbols.get(c) or re.escape(c) for c in run) for run in re.split(r"\*+", pattern)
    )
    # With nothing to capture, a middle run keeps its first place, or many stars would take for ever.
    middles = (f".*{run}" if capture else f"(?>.*?{run})" for run in rest[:-1])
    return re.compile("".join([first, *middles, *(f".*{run}" for run in rest[-1:])]), re.DOTALL)


def apply_mask(mask: str, name: str) -> str:
    """The characters of `name` under the mask's `%` signs; the rightmost match wins."""
    match = wildcard(mask, capture=True).fullmatch(name)
    if match is None:
        raise HTKError(
            999, f"the mask {mask} does not match {name} (a mask must match the folders too)"
        )
    return "".join(match.groups())


class PatternIndex:
    """Finds which of many patterns match a name, without trying them all.

    Each is filed under its rarest run of literal characters, which any match must hold.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        runs = [_literal_runs(pattern) for pattern in patterns]
        uses = Counter(run for own in runs for run in own)
        self._filed: dict[str, list[int]] = {}
        for number, own in enumerate(runs):
            self._filed.setdefault(min(own, key=uses.__getitem__, default=""), []).append(number)
        self._lengths = {len(run) for run in self._filed}

    def matches(self, name: str) -> list[int]:
        """The patterns' numbers, in no order."""
        runs = {name[at : at + size] for size in self._lengths for at in range(len(name) + 1)}
        candidates = (number for run in runs for number in self._filed.get(run, ()))
        return [n for n in candidates if wildcard(self._patterns[n]).fullmatch(name)]


def _literal_runs(pattern: str) -> list[str]:
    return [run for run in re.split(r"[*?]+", pattern) if run]
