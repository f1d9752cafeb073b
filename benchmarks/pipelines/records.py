"""Where a pipeline finds things, and what it asks to have run."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

BOUNDARIES = "boundaries"


class Places(NamedTuple):
    speech: Path
    checkouts: Path
    """Holds each pipeline's repository, under its own name."""
    htk: Path
    python: str
    """An interpreter that has the pipelines' own dependencies."""


class Job(NamedTuple):
    script: str
    results: Callable[[], list[float]]
    what: str
    """What the results are. BOUNDARIES are in seconds."""
