"""HTK's wildcard patterns: `*` is any run, `?` any character, and `%` one that is captured."""

import re
from functools import lru_cache

from htkio.errors import HTKError


@lru_cache(maxsize=4096)
def wildcard(pattern: str, capture: bool = False) -> re.Pattern[str]:
    """The pattern as a regular expression, for `fullmatch`."""
    symbols = {"*": ".*", "?": ".", "%": "(.)" if capture else "%"}
    parts = (symbols.get(c) or re.escape(c) for c in re.sub(r"\*+", "*", pattern))
    return re.compile("".join(parts), re.DOTALL)


def apply_mask(mask: str, name: str) -> str:
    """The characters of `name` under the mask's `%` signs; the rightmost match wins."""
    match = wildcard(mask, capture=True).fullmatch(name)
    if match is None:
        raise HTKError(
            999, f"the mask {mask} does not match {name} (a mask must match the folders too)"
        )
    return "".join(match.groups())
