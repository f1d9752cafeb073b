"""Each module's machine code, kept in a file that is built when it is first needed."""

import json
import os
import sys
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cache
from typing import NamedTuple

from gmm.parallel import thread_count
from htkio import HTKError
from htkio.files import decode, read_bytes, write_together

Signature = list[tuple[str, int]]
"""The dtype and rank of each flattened argument; rank 0 is a scalar."""

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_fresh: dict[str, bytes] = {}


class Compiled(NamedTuple):
    path: str
    """Its file begins with a shared library, if the machine had a linker to make one."""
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


def _path(module: str) -> str:
    """It changes with the processor, and with any source that the module's kernels can draw on."""
    home = os.path.join(_ROOT, *module.split(".")[:-1])
    shared = (os.path.join(_ROOT, "gmm", name) for name in ("", "native", "cpu"))
    folders = dict.fromkeys(map(os.path.normpath, [home, os.path.dirname(home), *shared]))
    paths = (os.path.join(f, name) for f in folders for name in sorted(os.listdir(f)))
    source = b"".join(read_bytes(path) for path in paths if path.endswith(".py"))
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("HTKADAPT_CACHE") or os.path.join(caches, "htkadapt")
    return os.path.join(
        folder, f"{module}-{zlib.crc32(source):08x}{zlib.crc32(_processor()):08x}.so"
    )


def pack(library: bytes, signatures: dict[str, Signature], code: bytes) -> bytes:
    """Damaged machine code would crash instead of raising, so it carries a checksum."""
    stored = library + json.dumps(signatures).encode() + b"\n" + code + len(library).to_bytes(4)
    return stored + zlib.crc32(stored).to_bytes(4)


def _unpack(stored: bytes, path: str = "") -> Compiled | None:
    if stored[-4:] != zlib.crc32(stored[:-4]).to_bytes(4) or len(stored) <= 8:
        return None
    header, code = stored[int.from_bytes(stored[-8:-4]) : -8].split(b"\n", 1)
    return Compiled(path, json.loads(header), code)


def _cached(path: str) -> Compiled | None:
    with suppress(HTKError):
        return _unpack(_fresh.get(path) or read_bytes(path), path)
    return None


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
    command = [sys.executable, "-P", "-m", "gmm.native.compiler", module]
    done = subprocess.run(
        command, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True
    )
    if _unpack(done.stdout) is None:
        raise HTKError(5000, f"cannot compile {module}:\n{decode(done.stderr)[-4000:]}")
    return done.stdout


def _build(paths: dict[str, str]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    folder = os.path.dirname(next(iter(paths.values())))
    with ExitStack() as held:
        # Of many jobs that start at once, one compiles. Where locks fail, each does.
        with suppress(OSError, ImportError):
            os.makedirs(folder, exist_ok=True)
            import fcntl

            fcntl.flock(held.enter_context(open(os.path.join(folder, "lock"), "a")), fcntl.LOCK_EX)
        missing = [module for module, path in paths.items() if not _cached(path)]
        with ThreadPoolExecutor(max(thread_count(), 2)) as pool:
            _fresh.update(
                zip((paths[m] for m in missing), pool.map(_compile, missing), strict=True)
            )
        try:
            write_together((paths[module], _fresh[paths[module]]) for module in missing)
        except OSError as problem:
            print(
                f"htkadapt: cannot keep the kernels in {folder} ({problem.strerror}), so the next "
                "run will compile them again; set HTKADAPT_CACHE to a writable folder",
                file=sys.stderr,
            )


def object_code(module: str, others: Iterable[str]) -> Compiled:
    """If the module has to be compiled, so are any of the `others` that lack their code."""
    while (compiled := _cached(_path(module))) is None:
        print("htkadapt: compiling for this processor (first run only)", file=sys.stderr)
        _build({name: _path(name) for name in (*others, module)})
    return compiled
