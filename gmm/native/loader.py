"""Find or build a module's object file, link it, and call its kernels on NumPy arrays."""

import ctypes
import json
import os
import struct
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from htkio.files import write_atomically

Signature = list[tuple[str, int]]
"""The dtype and rank of each flattened argument; rank 0 is a scalar."""

_lock = threading.Lock()


class Kernels:
    """The `@export` functions of one module, as attributes. Nothing loads before the first use."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._functions: dict[str, Callable[..., int]] = {}

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name.startswith("_"):
            raise AttributeError(name)
        with _lock:
            if not self._functions:
                self._link(*_object_code(self._module))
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


def cache_folder() -> Path:
    """Where object files are kept."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("HTKADAPT_CACHE") or Path(home, "htkadapt"))


def _fingerprint(module: str) -> str:
    """Changes with the processor, LLVM, and any source that the module's kernels can draw on."""
    import llvmlite.binding as llvm

    spec = find_spec(module)
    assert spec is not None and spec.origin is not None
    own = Path(__file__).parent
    folders = dict.fromkeys([Path(spec.origin).parent, own, own.parent / "cpu"])
    source = b"".join(p.read_bytes() for folder in folders for p in sorted(folder.glob("*.py")))
    host = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten(), llvm.llvm_version_info
    return f"{zlib.crc32(source):08x}{zlib.crc32(repr(host).encode()):08x}"


def _object_code(module: str) -> tuple[dict[str, Signature], bytes]:
    path = cache_folder() / f"{module}-{_fingerprint(module)}.o"
    with suppress(OSError):
        stored = path.read_bytes()
        # Damaged machine code would crash instead of raising, so it carries a checksum.
        if stored[:4] == zlib.crc32(stored[4:]).to_bytes(4):
            header, code = stored[4:].split(b"\n", 1)
            return json.loads(header), code

    print(f"htkadapt: compiling {module} for this processor (first run only)", file=sys.stderr)
    from gmm.native.compiler import compile_module

    signatures, code = compile_module(module)
    stored = json.dumps(signatures).encode() + b"\n" + code
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, zlib.crc32(stored).to_bytes(4) + stored)
    except OSError as problem:
        print(
            f"htkadapt: cannot keep the kernels in {path.parent} ({problem.strerror}), so the next "
            "run will compile them again; set HTKADAPT_CACHE to a writable folder",
            file=sys.stderr,
        )
    return signatures, code
