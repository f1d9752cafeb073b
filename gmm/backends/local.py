"""The back end for this machine's own processors."""

import os
from importlib import import_module

from gmm.backends.interface import LocalBackend


def has_driver() -> bool:
    """Most machines can say no without the seconds that importing PyTorch takes."""
    drivers = "/dev/nvidiactl", "/dev/kfd", "/dev/dxg"
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and any(map(os.path.exists, drivers))


def _has_gpu() -> bool:
    return has_driver() and bool(import_module("torch").cuda.is_available())


def local_backend(name: str | None, device: str, threads: int | None = None) -> LocalBackend:
    """Here `auto` is a GPU if there is one."""
    if device == "auto":
        device = "cuda" if name != "cpu" and _has_gpu() else "cpu"
    if name == "torch" or device != "cpu":
        from gmm.backends.pytorch.backend import TorchBackend

        return TorchBackend(device, threads)
    from gmm.backends.cpu.backend import CpuBackend

    return CpuBackend(threads)
