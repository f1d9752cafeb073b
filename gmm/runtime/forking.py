"""Sharing out work that is mostly Python, which threads cannot do side by side."""

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn, TypeVar

from gmm.runtime.parallel import ordered_map
from htkio import HTKError

Item = TypeVar("Item")
Result = TypeVar("Result")


def _serve(function: Callable[[Any], Any], items: Sequence[Any], pipe: int) -> NoReturn:
    """It ends with its items, at the first error, or once the parent has stopped listening."""
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which removes any draft
        with open(pipe, "wb") as out, warnings.catch_warnings(record=True) as said:
            for item in items:
                try:
                    result, problem = function(item), None
                except Exception as raised:
                    result, problem = None, raised
                pickle.dump((result, problem, [warning.message for warning in said]), out)
                out.flush()
                said.clear()
                if problem:
                    break
    finally:
        os._exit(0)


def _can_fork() -> bool:
    """A copy would inherit the locks that other threads hold, but not the threads that free them."""
    with suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def _end(child: int) -> None:
    os.kill(child, signal.SIGTERM)
    os.waitpid(child, 0)


def forked_map(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    """Like `map`. The first item is done here, so that every copy starts with warm caches."""
    workers = min(workers, len(items) // 2)
    if workers < 2:
        yield from map(function, items)
        return
    yield function(items[0])
    if not _can_fork():
        yield from ordered_map(function, items[1:], workers)
        return
    with ExitStack() as children, ExitStack() as pipes:
        readers: list[Any] = []
        for number in range(1, workers + 1):
            reading, writing = os.pipe()
            readers.append(pipes.enter_context(open(reading, "rb")))
            if not (child := os.fork()):
                pipes.close()
                _serve(function, items[number::workers], writing)
            children.callback(_end, child)
            os.close(writing)
        for at in range(len(items) - 1):
            try:
                result, problem, said = pickle.load(readers[at % workers])
            except (EOFError, pickle.UnpicklingError):
                raise HTKError(5105, "a worker process was killed; is memory short?") from None
            for warning in said:
                warnings.warn(warning, stacklevel=1)
            if problem:
                raise problem
            yield result
