"""Choosing a device, keeping tables on it, and knowing whether Triton can serve it."""

import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from htkio import HTKError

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
def _triton_works() -> bool:
    """Triton builds a launcher for each kernel, so it needs a C compiler."""
    compilers = os.environ.get("CC", "gcc"), "clang"
    return find_spec("triton") is not None and any(map(shutil.which, compilers))


def uses_triton(device: torch.device) -> bool:
    if os.environ.get("HTKADAPT_TRITON") == "0":
        return False
    return (device.type == "cuda" or os.environ.get("TRITON_INTERPRET") == "1") and _triton_works()


@contextmanager
def full_precision() -> Iterator[None]:
    """Scores are small differences of large terms, which TF32 would spoil."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
