"""Link a module's object file, and call its kernels on NumPy arrays."""

import ctypes
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.cache import Compiled, Signature, object_code

_lock = threading.Lock()
_modules: list[str] = []


class Kernels:
    """The `@export` functions of one module, as attributes. Nothing loads before the first use."""

    def __init__(self, module: str) -> None:
        self._module = module
        _modules.append(module)
        self._functions: dict[str, Callable[..., int]] = {}

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name.startswith("_"):
            raise AttributeError(name)
        with _lock:
            if not self._functions:
                compiled = object_code(self._module, _modules)
                library, find = _open(compiled)
                self._functions = {
                    name: _caller(name, signature, find(f"entry_{name}"), library)
                    for name, signature in compiled.signatures.items()
                }
        return self._functions[name]


def _open(compiled: Compiled) -> tuple[object, Callable[[str], Any]]:
    """What owns the machine code, and a function that finds an entry point in it."""
    if compiled.descriptor is not None:
        with suppress(OSError):
            # It stays open, as the system's loader would take a later file of this name for it.
            library = ctypes.CDLL(f"/dev/fd/{compiled.descriptor}")
            return library, library.__getitem__
    import llvmlite.binding as llvm  # it links as well, but takes 40 ms to load

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
    engine.finalize_object()
    return engine, engine.get_function_address


def _flatten(arguments: tuple[Any, ...], into: list[Any]) -> list[Any]:
    for argument in arguments:
        if isinstance(argument, tuple):
            _flatten(argument, into)
        else:
            into.append(argument)
    return into


def _address(array: NDArray[Any]) -> int:
    """The usual way takes three times as long, but also serves read-only and empty arrays."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return array.ctypes.data


def _caller(name: str, signature: Signature, entry: Any, owner: object) -> Callable[..., int]:
    """Wrap an entry point, which takes scalars, pointers and shapes as one run of 8-byte words."""
    function: Any = ctypes.cast(entry, ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p))
    function.owner = owner
    expected = [(np.dtype(dtype), rank) for dtype, rank in signature]
    codes = ("d" if (t, rank) == ("float64", 0) else "q" * (rank + 1) for t, rank in signature)
    layout = struct.Struct("".join(codes))

    def call(*arguments: Any) -> int:
        words = []
        for value, (dtype, rank) in zip(_flatten(arguments, []), expected, strict=True):
            if not rank:
                words.append(value)
            elif value.dtype == dtype and value.ndim == rank and value.flags.c_contiguous:
                words += _address(value), *value.shape
            else:
                raise TypeError(
                    f"{name} needs a contiguous {rank}-d {dtype} array, "
                    f"not {value.dtype} of shape {value.shape}"
                )
        return int(function(layout.pack(*words)))

    return call
