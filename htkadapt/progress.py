"""Progress for long work: one line on a terminal, and nothing in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 24
_PAUSE = 0.1


@contextmanager
def progress(stage: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work done."""
    done, drawn = 0, time.monotonic()
    visible = sys.stderr.isatty()

    def advance(amount: int) -> None:
        nonlocal done, drawn
        done += amount
        if visible and time.monotonic() - drawn > _PAUSE:
            drawn = time.monotonic()
            bar = f"[{'#' * (_WIDTH * done // total):<{_WIDTH}}] {done}/{total}" if total else done
            print(f"\r\x1b[K{stage} {bar}\r", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if visible:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
