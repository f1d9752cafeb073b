"""Timing one command."""

import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PROGRAM = str(Path(sys.executable).with_name("htkadapt"))
_PATIENCE = 12.0  # seconds, after which a slow command is not run again


class Measurement(NamedTuple):
    seconds: float
    megabytes: float


def _run_once(command: list[str], folder: Path, variables: dict[str, str]) -> Measurement:
    start = time.perf_counter()
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measurement(seconds, usage.ru_maxrss / 1024)


def measure(command: list[str], folder: Path, runs: int, **variables: str) -> Measurement:
    """The median time and the peak memory. A first run warms the caches, unless a peer is slow."""
    results = [_run_once(command, folder, variables)]
    if command[0] == PROGRAM and runs:  # it may have been compiling
        results.append(_run_once(command, folder, variables))
    while len(results) <= runs and sum(result.seconds for result in results) < _PATIENCE:
        results.append(_run_once(command, folder, variables))
    warm = results[1:] or results
    return Measurement(statistics.median(r.seconds for r in warm), max(r.megabytes for r in warm))


def choose_vectors(only_avx2: bool) -> str:
    """Returns the instructions that the commands run from now on will use."""
    flags = Path("/proc/cpuinfo").read_text().split() if sys.platform == "linux" else []
    if only_avx2 and "avx512f" in flags:
        from numpy._core._multiarray_umath import __cpu_dispatch__ as known

        wide = " ".join(name for name in known if "AVX512" in name or name == "X86_V4")
        os.environ.update(NPY_DISABLE_CPU_FEATURES=wide, OPENBLAS_CORETYPE="Haswell")
    if only_avx2:
        os.environ["HTKADAPT_CPU"] = "avx2"
    has_avx512 = "avx512f" in flags and not os.environ.get("HTKADAPT_CPU")
    return "AVX-512" if has_avx512 else "AVX2" if "avx2" in flags else platform.machine()
