"""Choosing a back end."""

import os
from collections.abc import Callable

from gmm.backends.interface import Backend
from gmm.backends.local import has_driver, local_backend
from gmm.runtime.parallel import thread_count
from htkio import HTKError

BACKENDS = "cpu", "torch"
_FRAMES_THAT_REPAY_A_GPU = 5_000_000
"""For each thread, up to four: what the CPU does while PyTorch, CUDA and Triton start."""


def get_backend(
    name: str | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    frames: Callable[[], float] = lambda: 0,
) -> Backend:
    """The back end of this `name`, cpu or torch, on a `device` or a Dask `scheduler`'s workers.

    By default these come from HTKADAPT_BACKEND, HTKADAPT_DEVICE and HTKADAPT_SCHEDULER.

    The device `auto` is a GPU if there is one, and PyTorch is named or the job's `frames` repay
    starting it. With the address of a Dask scheduler, each worker makes its own choice.
    """
    name = name or os.environ.get("HTKADAPT_BACKEND") or None
    device = device or os.environ.get("HTKADAPT_DEVICE") or "auto"
    if name is not None and name not in BACKENDS:
        raise HTKError(5020, f"there is no back end {name}; choose {' or '.join(BACKENDS)}")
    if name == "cpu" and device not in ("cpu", "auto"):
        raise HTKError(5020, f"the device {device} needs the torch back end")
    if scheduler := scheduler or os.environ.get("HTKADAPT_SCHEDULER"):
        from gmm.backends.dask import DaskBackend

        return DaskBackend(scheduler, name, device)
    least = _FRAMES_THAT_REPAY_A_GPU * min(thread_count(), 4)
    if (name, device) == (None, "auto") and not (has_driver() and frames() >= least):
        device = "cpu"
    return local_backend(name, device)
