"""Link a module's object file, and call its kernels on NumPy arrays."""

import ctypes
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gmm.native.cache import Signature, object_code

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
                self._link(*object_code(self._module, _modules))
        return self._functions[name]

    def _link(self, signatures: dict[str, Signature], code: bytes) -> None:
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_default_triple().create_target_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._functions = {
            name: _caller(name, signature, self._engine) for name, signature in signatures.items()
        }


def _flatten(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, tuple):
            yield from _flatten(argument)
        else:
            yield argument


def _caller(name: str, signature: Signature, engine: Any) -> Callable[..., int]:
    """Wrap an entry point, which takes scalars, pointers and shapes as one run of 8-byte words."""
    function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(
        engine.get_function_address(f"entry_{name}")
    )
    function.engine = engine  # type: ignore[attr-defined]  # it owns the machine code
    expected = [(np.dtype(dtype), rank) for dtype, rank in signature]
    codes = ("d" if (t, rank) == ("float64", 0) else "q" * (rank + 1) for t, rank in signature)
    layout = struct.Struct("".join(codes))

    def call(*arguments: Any) -> int:
        words = []
        for value, (dtype, rank) in zip(_flatten(arguments), expected, strict=True):
            if not rank:
                words.append(value)
            elif value.dtype == dtype and value.ndim == rank and value.flags.c_contiguous:
                words += value.ctypes.data, *value.shape
            else:
                raise TypeError(
                    f"{name} needs a contiguous {rank}-d {dtype} array, "
                    f"not {value.dtype} of shape {value.shape}"
                )
        return int(function(layout.pack(*words)))

    return call
