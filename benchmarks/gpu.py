"""Check the PyTorch back end against the CPU's and time both, on synthetic speech."""

import os
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

import gmm
import mllr
import tracking
from benchmarks.synthetic import lengths, make_models, speak
from gmm import training
from gmm.runtime.arrays import to_numpy
from htkio import HTKError

SHOW = 66  # segments
TOLERANCE = 1e-3
Job = Callable[[gmm.Backend, float], tuple[np.ndarray, float]]
"""Does this share of its work. Returns results that start alike, and the amount done."""


def jobs(scale: float) -> dict[str, tuple[str, Job]]:
    model = gmm.AcousticModel.of(make_models())
    count = max(round(6000 * scale), 8)
    speech = list(speak(model.source, lengths(count), 8))
    show = mllr.accumulate(model, speech[:SHOW], backend=gmm.get_backend("cpu"))
    clusterings = np.random.default_rng(0).integers(4, size=(round(100_000 * scale), len(show)))

    def part(share: float) -> tuple[list[gmm.Utterance], float]:
        some = speech[: max(round(count * share), 8)]
        return some, sum(len(utterance.features) for utterance in some) / 100

    def statistics(kind: str) -> Job:
        def run(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
            some, seconds = part(share)
            found = mllr.accumulate(model, some, mllr.default_layout(model, kind), backend=backend)
            return to_numpy(mllr.solve(found.statistics[:8]).transforms), seconds

        return run

    def train(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
        some, seconds = part(0.3)
        return training.accumulate(model, some, backend=backend).covariance_sums, seconds

    def merit(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
        moved = mllr.Statistics(backend.asarray(show.statistics.values), show.statistics.layout)
        scorer = tracking.Merit(replace(show, statistics=moved))
        some = clusterings[: max(round(len(clusterings) * share), 8)]
        return scorer.of_labels(some)[:8] - scorer.lower, len(some)

    def track(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
        evidence = tracking.observe(model, speech[:SHOW], backend=backend)
        return np.array([tracking.track(evidence, 4).fom - evidence.merit.lower]), 1

    return {
        "Alignment and CMLLR statistics": ("× real time", statistics("CMLLR")),
        "Alignment and MLLRMEAN statistics": ("× real time", statistics("MLLRMEAN")),
        "Re-estimation": ("× real time", train),
        "Four-cluster figures of merit": ("a second", merit),
        "Tracking a show": ("a second", track),
    }


def timed(job: Job, backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
    """After a short run that compiles. A job ends by fetching its result, so the device is done."""
    job(backend, share / 10)
    start = time.perf_counter()
    result, amount = job(backend, share)
    return result, amount / (time.perf_counter() - start)


def main() -> int:
    parser = ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="cuda", help="default: %(default)s")
    parser.add_argument("--scale", type=float, default=1, help="of the data; 1 is 17 hours")
    options = parser.parse_args()
    try:
        device = gmm.get_backend("torch", options.device)
    except HTKError as problem:
        parser.error(str(problem))
    name = torch.cuda.get_device_name(options.device) if "cuda" in options.device else "PyTorch"
    print(
        f"| Job | Unit | CPU, {os.cpu_count()} cores | {name} | Difference |\n|---|---|--:|--:|--:|"
    )
    worst = 0.0
    for title, (unit, job) in jobs(options.scale).items():
        expected, slow = timed(job, gmm.get_backend("cpu"), 0.1)
        found, fast = timed(job, device, 1)
        difference = np.nan_to_num(
            np.linalg.norm(found - expected) / np.linalg.norm(expected), nan=1
        )
        worst = max(worst, float(difference))
        print(f"| {title} | {unit} | {slow:,.1f} | {fast:,.1f} | {difference:.0e} |", flush=True)
    print("\nThe back ends", "agree." if worst < TOLERANCE else "DISAGREE.")
    return worst >= TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
