"""Choosing a device, keeping tables on it, and knowing whether Triton can serve it."""

import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from htkio import HTKError
from htkio.errors import warn

_copies: dict[tuple[int, torch.device], Tensor] = {}


def resolve(name: str) -> torch.device:
    try:
        probe = torch.zeros(1, dtype=torch.float64, device=name)
        probe.cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as problem:
        cause = str(problem).partition("\n")[0]
        raise HTKError(5020, f"the device {name} cannot be used: {cause}") from None
    return probe.device


def resident(table: NDArray[Any], device: torch.device) -> Tensor:
    """A table that never changes, copied to the device once for as long as it lives."""
    if device.type == "cpu":
        return torch.as_tensor(table, device=device)
    if (key := (id(table), device)) not in _copies:
        _copies[key] = torch.as_tensor(table, device=device)
        weakref.finalize(table, _copies.pop, key, None)
    return _copies[key]


@cache
def _triton_works(device: torch.device) -> bool:
    """It builds a launcher for each kernel, from a C compiler and Python's headers. Only a launch tells."""
    try:
        import_module("gmm.backends.pytorch.triton_trial").launch(device)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as problem:  # its compilers' errors have no class in common
        cause = str(problem).strip().partition("\n")[0]
        warn(
            f"Triton cannot run here, so the GPU uses plain PyTorch, which is much slower: {cause}"
        )
        return False
    return True


def uses_triton(device: torch.device) -> bool:
    if os.environ.get("HTKADAPT_TRITON") == "0":
        return False
    return (device.type == "cuda" or os.environ.get("TRITON_INTERPRET") == "1") and _triton_works(
        device
    )


@contextmanager
def full_precision() -> Iterator[None]:
    """Scores are small differences of large terms, which TF32 would spoil.

    PyTorch has two ways to ask for it, and refuses to mix them, so we use the caller's.
    """
    with ExitStack() as restore:
        try:
            if (before := torch.get_float32_matmul_precision()) != "highest":
                restore.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("highest")
        except RuntimeError:
            backends: Any = torch.backends
            for products in backends.cuda.matmul, backends.mkldnn.matmul:
                restore.callback(setattr, products, "fp32_precision", products.fp32_precision)
                products.fp32_precision = "ieee"
        yield
