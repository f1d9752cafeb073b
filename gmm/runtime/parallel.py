"""Running work on threads with results in a fixed order, so that sums never depend on timing."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

from htkio import HTKError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """HTKADAPT_THREADS, or else the processors that this process may use."""
    setting = os.environ.get("HTKADAPT_THREADS")
    if not setting:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not setting.isdecimal() or not int(setting):
        raise HTKError(5020, f"HTKADAPT_THREADS is {setting}, not a positive whole number")
    return int(setting)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 3
) -> Iterator[Result]:
    """Like `map`, but on threads that each run only so many items `ahead` of the consumer."""
    items = iter(items)
    first = list(islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > ahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


_turn, _holder = threading.Lock(), threading.local()


@contextmanager
def in_turn(wanted: bool = True) -> Iterator[None]:
    """Run Python with no rival thread; or within that, with False, give way during a long kernel.

    NumPy lets the GIL go at every small step, so two threads in Python spend their time swapping.
    """
    before = getattr(_holder, "has_turn", False)

    def change(has_turn: bool) -> None:
        if wanted != before:
            (_turn.acquire if has_turn else _turn.release)()
            _holder.has_turn = has_turn

    change(wanted)
    try:
        yield
    finally:
        change(before)
