"""The back end for this machine's own processors."""

import os
from importlib import import_module

from gmm.backends.interface import LocalBackend
from htkio import HTKError


def has_driver() -> bool:
    """Most machines can say no without the seconds that importing PyTorch takes."""
    drivers = "/dev/nvidiactl", "/dev/kfd", "/dev/dxg"
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and any(map(os.path.exists, drivers))


def _has_gpu() -> bool:
    return has_driver() and bool(import_module("torch").cuda.is_available())


def local_backend(name: str | None, device: str, threads: int | None = None) -> LocalBackend:
    """Here `auto` is a GPU if there is one, and if it proves sound."""
    from gmm.backends.cpu.backend import CpuBackend

    if device == "auto" and name != "cpu" and _has_gpu():
        from gmm.backends.guarded import GuardedBackend, give_up

        try:
            return GuardedBackend(local_backend("torch", "cuda", threads), CpuBackend(threads))
        except HTKError as problem:
            give_up(problem)
            return CpuBackend(threads)
    if name == "torch" or device not in ("cpu", "auto"):
        from gmm.backends.pytorch.backend import TorchBackend

        return TorchBackend("cpu" if device == "auto" else device, threads)
    return CpuBackend(threads)
