"""Each module's machine code, kept in a file that is built when it is first needed."""

import marshal
import os
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from gmm.runtime import folder
from gmm.runtime.parallel import thread_count
from htkio import HTKError
from htkio.files import decode, read_bytes

Signature = list[tuple[str, int]]
"""The dtype and rank of each flattened argument; rank 0 is a scalar."""

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_fresh: dict[str, bytes] = {}
"""What could not be kept in a file."""


class Compiled(NamedTuple):
    descriptor: int | None
    """Of its file, if any, which begins with a shared library if the machine had a linker."""
    signatures: dict[str, Signature]
    code: bytes
    """An object file."""


@cache
def _processor() -> bytes:
    """Its instruction sets. Linux says them sooner than LLVM loads."""
    with suppress(OSError), open("/proc/cpuinfo", "rb") as file:
        for line in file:
            if line.startswith((b"flags", b"Features")):
                return line
    import llvmlite.binding as llvm

    return repr((llvm.get_process_triple(), llvm.get_host_cpu_features().flatten())).encode()


def _target() -> dict[str, str]:
    """Numba's settings for a processor other than this one, if HTKADAPT_CPU names one."""
    name = os.environ.get("HTKADAPT_CPU")
    if name not in (None, "", "avx2"):
        raise HTKError(5020, f"HTKADAPT_CPU is {name}, but can only be avx2")
    return {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2,+fma"} if name else {}


@cache
def source_checksum(package: str) -> bytes:
    """Of the Python files in one of our folders, such as `gmm/runtime`."""
    folder = os.path.join(_ROOT, package)
    paths = sorted(
        os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".py")
    )
    return zlib.crc32(b"".join(map(read_bytes, paths))).to_bytes(4)


def _name(module: str) -> str:
    """It changes with the processor, and with any source that the module's kernels can draw on."""
    home = "/".join(module.split(".")[:-1])
    packages = home, os.path.dirname(home), "gmm", "gmm/runtime", "gmm/backends/cpu"
    source = b"".join(map(source_checksum, packages))
    installation = zlib.crc32(os.fsencode(_ROOT + "".join(_target().values())) + _processor())
    return f"{module}-{installation:08x}-{zlib.crc32(source):08x}.so"


def pack(library: bytes, signatures: dict[str, Signature], code: bytes) -> bytes:
    """Damaged machine code would crash instead of raising, so it carries a checksum."""
    stored = library + marshal.dumps((signatures, code)) + len(library).to_bytes(4)
    return stored + zlib.crc32(stored).to_bytes(4)


def _unpack(stored: bytes, descriptor: int | None = None) -> Compiled | None:
    if stored[-4:] != zlib.crc32(stored[:-4]).to_bytes(4) or len(stored) <= 8:
        return None
    return Compiled(descriptor, *marshal.loads(stored[int.from_bytes(stored[-8:-4]) : -8]))


def _cached(name: str) -> Compiled | None:
    if name in _fresh:
        return _unpack(_fresh[name])
    if (descriptor := folder.open_private(name)) is None:
        return None
    with open(descriptor, "rb", closefd=False) as file:
        compiled = _unpack(file.read(), descriptor)
    if compiled is None:
        os.close(descriptor)
    return compiled


def _compile(module: str) -> bytes:
    """In a process of its own, so that several can be compiled at once."""
    import subprocess

    search = os.pathsep.join([_ROOT, *filter(None, sys.path)])
    settings = {
        "NUMBA_OPT": "3",
        "NUMBA_DISABLE_JIT": "0",
        "NUMBA_BOUNDSCHECK": "0",
        "PYTHONPATH": search,
    }
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_CPU_")}
    command = [sys.executable, "-P", "-m", "gmm.runtime.compiler", module]
    done = subprocess.run(
        command, env=inherited | settings | _target(), stdin=subprocess.DEVNULL, capture_output=True
    )
    if _unpack(done.stdout) is None:
        raise HTKError(5000, f"cannot compile {module}:\n{decode(done.stderr)[-4000:]}")
    return done.stdout


def _build(names: dict[str, str]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    with folder.locked():  # of many jobs that start at once, one compiles
        missing = [module for module, name in names.items() if not _cached(name)]
        with ThreadPoolExecutor(max(thread_count(), 2)) as pool:
            built = dict(zip((names[m] for m in missing), pool.map(_compile, missing), strict=True))
        if not folder.keep(built):
            _fresh.update(built)


def object_code(module: str, others: Iterable[str]) -> Compiled:
    """If the module has to be compiled, so are any of the `others` that lack their code."""
    while (compiled := _cached(_name(module))) is None:
        print("htkadapt: compiling for this processor (first run only)", file=sys.stderr)
        _build({name: _name(name) for name in (*others, module)})
    return compiled
