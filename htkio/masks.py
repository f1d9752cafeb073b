"""HTK's wildcard patterns: `*` is any run, `?` any character, and `%` one that is captured."""

import re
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
