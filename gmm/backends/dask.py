"""A back end that spreads a pass over the workers of a Dask cluster.

A task is a run of batches, which a worker handles with its own back end. Results come back in
order, so they do not depend on which worker did what, or on whether one had to start again.
"""

import asyncio
import io
import logging
import pickle
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from gmm.backends.interface import Job, Outcome, Work, in_batches
from gmm.backends.local import local_backend
from gmm.model import AcousticModel
from gmm.runtime.arrays import Array, is_tensor, to_numpy
from gmm.utterances import count_states, split_into_batches
from gmm.viterbi.networks import Lexicon
from htkio import HTKError, ModelSet

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker
    from distributed.comm import CommClosedError
except ImportError:
    raise HTKError(5020, 'a scheduler needs Dask: in a clone, run pip install ".[dask]"') from None

_MOST_SHARED = 64
_TASKS_PER_THREAD = 2
_LOST = CancelledError, CommClosedError


def _unpack(data: bytes, *shared: Any) -> Any:
    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return shared[position]

    return Reader(io.BytesIO(data)).load()


class _ResultWriter(pickle.Pickler):
    """The machine that sums the results may have no GPU."""

    def reducer_override(self, value: Any) -> Any:
        return to_numpy(value).__reduce__() if is_tensor(value) else NotImplemented


def _states_of(work: Work) -> int:
    return sum(map(count_states, work.utterances))


def _run_task(choice: tuple[str | None, str], data: bytes, *shared: Any) -> bytes:
    (job, work), backend = _unpack(data, *shared), local_backend(*choice, threads=1)
    batches = in_batches(work, backend.batch_states)
    outcomes: list[Outcome] = []

    def reduced() -> Iterator[Any]:
        for some, value in backend.run(job, batches):
            outcomes.extend(some)
            yield value

    results = (
        [(outcomes, job.condense(reduced()))] if job.condense else list(backend.run(job, batches))
    )
    _ResultWriter(out := io.BytesIO()).dump(results)
    return out.getvalue()


class _Sender:
    """Sends a model, or what is made from one, once for all the tasks that use it.

    It goes as a task, not as scattered data, so that the scheduler can replace a lost copy.
    """

    def __init__(self, client: Client) -> None:
        self.client, self.contexts = client, set[int]()
        self.sent: OrderedDict[int, tuple[Any, Future]] = OrderedDict()

    def _share(self, value: Any) -> Future:
        if id(value) not in self.sent:
            self.sent[id(value)] = value, self.client.submit(_unpack, *self.pack(value), pure=False)
        self.sent.move_to_end(id(value))
        if len(self.sent) > _MOST_SHARED:
            self.sent.popitem(last=False)
        return self.sent[id(value)][1]

    def pack(self, root: Any) -> list[Any]:
        """The arguments with which `_unpack` makes a copy."""
        contexts, share, shared = self.contexts, self._share, list[Future]()

        class Writer(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                large = (
                    isinstance(value, ModelSet | AcousticModel | Lexicon) or id(value) in contexts
                )
                if value is root or not large:
                    return None
                shared.append(share(value))
                return len(shared) - 1

        Writer(out := io.BytesIO()).dump(root)
        return [out.getvalue(), *shared]


def _is_not_about_comms(record: logging.LogRecord) -> bool:
    failure = record.exc_info and record.exc_info[1]
    return not isinstance(failure, (OSError, asyncio.CancelledError)) and "reconnect" not in str(
        record.msg
    )


def _call(data: bytes) -> Any:
    return pickle.loads(data)()


def _in_order(client: Client, futures: Iterable[Future]) -> Iterator[Any]:
    pending = deque[Future]()
    for future in futures:
        pending.append(future)
        # Workers may come and go, and only so many results should wait for their turn.
        while len(pending) > _TASKS_PER_THREAD * sum(client.nthreads().values()) + 2:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class DaskBackend:
    """What is left to do after a pass runs on this machine's CPU."""

    batch_states = 50_000

    def __init__(self, address: str, name: str | None = None, device: str = "auto") -> None:
        """`name` and `device` choose each worker's back end."""
        self.address, self.choice = address, (name, device)

    def asarray(self, values: Array) -> Array:
        return to_numpy(values)

    @contextmanager
    def _connect(self) -> Iterator[Client]:
        try:
            client = Client(self.address, set_as_default=False)
        except (OSError, ValueError) as problem:
            raise HTKError(5020, f"cannot reach the scheduler {self.address}: {problem}") from None
        with client:
            # Dask would tell of a lost scheduler in tracebacks, and for as long as it retries.
            for part in "client", "batched", "comm.core", "comm.tcp", "core":
                logging.getLogger(f"distributed.{part}").addFilter(_is_not_about_comms)
            try:
                yield client
            except KilledWorker:
                raise HTKError(5020, "workers keep dying on one task; check their memory") from None
            except Exception as problem:
                if client.status == "running" and not isinstance(problem, _LOST):
                    raise
                raise HTKError(5020, f"the scheduler {self.address} has gone away") from None

    def run(self, job: Job, work: Iterable[Work]) -> Iterator[tuple[list[Outcome], Any]]:
        with self._connect() as client:
            sender = _Sender(client)

            def submit(task: list[Work]) -> Future:
                sender.contexts = {id(item.context) for item in task if item.context is not None}
                return client.submit(_run_task, self.choice, *sender.pack((job, task)), pure=False)

            tasks = split_into_batches(work, self.batch_states, _states_of)
            for results in _in_order(client, map(submit, tasks)):
                yield from pickle.loads(results)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        with self._connect() as client:
            calls = (cloudpickle.dumps(partial(function, item)) for item in items)
            yield from _in_order(client, (client.submit(_call, own, pure=False) for own in calls))
