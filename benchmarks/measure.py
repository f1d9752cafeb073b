"""Timing one command."""

import os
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


def _run_once(command: list[str], folder: Path) -> Measurement:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measurement(seconds, usage.ru_maxrss / 1024)


def measure(command: list[str], folder: Path, runs: int) -> Measurement:
    """The median time and the peak memory. A first run warms the caches, and counts only if slow."""
    results = [_run_once(command, folder)]
    while len(results) <= runs and sum(result.seconds for result in results) < _PATIENCE:
        results.append(_run_once(command, folder))
    warm = results[1:] or results
    return Measurement(statistics.median(r.seconds for r in warm), max(r.megabytes for r in warm))
