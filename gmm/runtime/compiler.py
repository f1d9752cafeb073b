"""Compile a module's exported Numba kernels to one object file that needs no Numba runtime.

A kernel therefore neither allocates nor raises: its caller passes in every buffer.
"""

import gc
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import llvmlite.binding as llvm
import numba
from numba.core import cgutils, types
from numba.extending import intrinsic

from gmm.runtime.cache import Signature, pack

Function = TypeVar("Function", bound=Callable[..., Any])

_CPU = numba.config.CPU_NAME or llvm.get_host_cpu_name()
_FEATURES = numba.config.CPU_FEATURES or llvm.get_host_cpu_features().flatten()
HAS_MANY_REGISTERS = "+avx512f" in _FEATURES
"""Whether the processor holds 32 vectors of LANES floats, where AVX2 holds 8."""

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """A function that other kernels call."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A kernel that is merged into its callers, for use in inner loops."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


@intrinsic
def keep_apart(typing: Any) -> Any:
    """Stops the calling kernel being merged into its own callers, so its loop has the registers."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.discard("alwaysinline")  # which it inherits from a caller
        builder.function.attributes.add("noinline")

    return types.void(), generate


def export(function: Function) -> Function:
    """A kernel that Python calls through `Kernels`. It returns an integer.

    Arguments are annotated as `int`, `float`, an array from `gmm.runtime.types`, or a NamedTuple
    of those.
    """
    compiled: Any = kernel(function)
    compiled.exported = True
    return cast(Function, compiled)


def _argument_types(owner: Any, signature: Signature) -> list[Any]:
    """The Numba types of a function's arguments or a NamedTuple's fields; extends `signature`."""
    found = []
    for name, hint in get_type_hints(owner, include_extras=True).items():
        if hasattr(hint, "_fields"):
            found.append(types.BaseTuple.from_types(_argument_types(hint, signature), hint))
        elif name != "return":
            dtype, rank = (f"{hint.__name__}64", 0) if hint in (int, float) else hint.__metadata__
            signature.append((dtype, rank))
            element = getattr(types, dtype)
            found.append(types.Array(element, rank, "C") if rank else element)
    return found


def _rebuild(context: Any, builder: Any, wanted: Any, words: Iterator[Any]) -> Any:
    """A value of this type, from the next of the words that the loader packs."""
    if isinstance(wanted, types.BaseTuple):
        members = [_rebuild(context, builder, member, words) for member in wanted]
        return context.make_tuple(builder, wanted, members)
    if not isinstance(wanted, types.Array):
        return builder.bitcast(next(words), context.get_value_type(wanted))
    array = context.make_array(wanted)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(wanted.ndim)]
    strides = [context.get_constant(types.intp, wanted.dtype.bitwidth // 8)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


def _entry_point(function: Any) -> tuple[Signature, Any]:
    """A C function of one pointer that calls the kernel."""
    signature: Signature = []
    arguments = types.Tuple(_argument_types(function.py_func, signature))

    @intrinsic
    def unpack(typing: Any, pointer: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            words = (builder.load(cgutils.gep(builder, values[0], at)) for at in count())
            return _rebuild(context, builder, arguments, words)

        return arguments(pointer), generate

    declare = numba.cfunc(types.int64(types.CPointer(types.int64)), error_model="numpy", _nrt=False)
    return signature, declare(lambda pointer: function(*unpack(pointer)))


def compile_module(name: str) -> tuple[dict[str, Signature], bytes]:
    """The signature of each exported kernel, and object code that defines `entry_NAME` for it."""
    signatures = {}
    linked = llvm.parse_assembly("")
    for attribute, function in vars(importlib.import_module(name)).items():
        if getattr(function, "exported", False) is True:
            signatures[attribute], entry = _entry_point(function)
            part = llvm.parse_assembly(entry.inspect_llvm())
            for definition in part.functions:
                if definition.name == entry.native_name:
                    definition.name = f"entry_{attribute}"
                elif not definition.is_declaration:
                    definition.linkage = "internal"
            linked.link_in(part)

    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=_CPU,
        features=_FEATURES,
        reloc="pic",
        codemodel="default",
    )
    # With every callee in sight, LLVM sees that none fails and drops Numba's error reporting.
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(linked, passes)
    for function in linked.functions:
        if function.is_declaration and function.name.startswith(("numba_", "NRT_", "Py")):
            raise TypeError(f"a kernel in {name} allocates or raises: it calls {function.name}")
    return signatures, machine.emit_object(linked)


def _link(code: bytes) -> bytes:
    """A shared library, or nothing if the machine has no linker."""
    with tempfile.TemporaryDirectory() as folder, suppress(OSError, subprocess.CalledProcessError):
        Path(folder, "kernels.o").write_bytes(code)
        command = ["cc", "-shared", "kernels.o", "-lm", "-o", "kernels.so"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, "kernels.so").read_bytes()
    return b""


if __name__ == "__main__":
    gc.disable()  # a quarter of the time, for a process that is about to end
    signatures, code = compile_module(sys.argv[1])
    sys.stdout.buffer.write(pack(_link(code), signatures, code))
