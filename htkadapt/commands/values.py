"""Reading the values of arguments."""

import math
from argparse import ArgumentTypeError, Namespace
from typing import Any


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is not a number of zero or more")
    return float(text)


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of these arguments that were given."""
    return {n: value for n in names if (value := getattr(options, n, None)) is not None}
