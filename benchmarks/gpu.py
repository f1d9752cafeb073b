"""Check the PyTorch back end against the CPU's and time both, on synthetic speech."""

import os
import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

import gmm
import mllr
import tracking
from benchmarks.synthetic import lengths, make_models, speak
from gmm import training
from gmm.mixtures import SPEECH, as_mixture
from gmm.runtime.arrays import to_numpy
from htkio import HTKError

SHOW = 66  # segments
TOLERANCE = 1e-3
SECONDS_A_JOB = 20
"""A job's data are cut down if need be, so that the whole check takes under eight minutes."""
STATISTICS, FIGURES = "Alignment and CMLLR statistics", "Four-cluster figures of merit"
H100_AIMS = {STATISTICS: "50,000", FIGURES: "100,000"}
Job = Callable[[gmm.Backend, float], tuple[np.ndarray, float]]
"""Does this share of its work. Returns results that start alike, and the amount done."""


def jobs(scale: float) -> dict[str, tuple[str, Job]]:
    model = gmm.AcousticModel.of(make_models())
    mixture = as_mixture(gmm.AcousticModel.of(make_models(max(round(600 * scale), 20))))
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

    def unlabelled(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
        some, seconds = part(share / 30)
        speech = [own._replace(labels=[SPEECH]) for own in some]
        found = mllr.accumulate(mixture, speech, backend=backend)
        return to_numpy(mllr.solve(found.statistics[:2]).transforms), seconds

    def sweep(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
        evidence = tracking.observe(model, speech[:SHOW], backend=backend)
        results = tracking.sweep(evidence)
        return np.median([own.fom for own in results], keepdims=True), len(results)

    def cascade(backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
        """What `recognise` gives a device: a second alignment, under each speaker's transform."""
        some, seconds = part(0.1)
        speakers = defaultdict(list)
        for own in some:
            speakers[own.name.partition("_")[0]].append(own)
        return np.array(mllr.adapt(model, speakers, passes=2, backend=backend)[1]), seconds

    return {
        STATISTICS: ("× real time", statistics("CMLLR")),
        "Alignment and MLLRMEAN statistics": ("× real time", statistics("MLLRMEAN")),
        "Statistics with no transcripts": ("× real time", unlabelled),
        "Two passes of adaptation": ("× real time", cascade),
        "Re-estimation": ("× real time", train),
        FIGURES: ("a second", merit),
        "Tracking a show": ("a second", track),
        "A sweep's clusterings": ("a second", sweep),
    }


def timed(job: Job, backend: gmm.Backend, share: float) -> tuple[np.ndarray, float]:
    """After a short run that compiles. A job ends by fetching its result, so the device is done."""
    _, least = job(backend, share / 100)
    for part in share / 10, share:
        start = time.perf_counter()
        result, amount = job(backend, part)
        if (seconds := time.perf_counter() - start) > SECONDS_A_JOB / 10 or amount == least:
            break
    return result, amount / seconds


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
    print(f"| Job | Unit | CPU, {os.cpu_count()} cores | {name} | Aim on an H100 | Difference |")
    print("|---|---|--:|--:|--:|--:|")
    worst = 0.0
    for title, (unit, job) in jobs(options.scale).items():
        expected, slow = timed(job, gmm.get_backend("cpu"), 0.1)
        found, fast = timed(job, device, 1)
        difference = np.nan_to_num(
            np.linalg.norm(found - expected) / np.linalg.norm(expected), nan=1
        )
        worst = max(worst, float(difference))
        speeds = f"{slow:,.1f} | {fast:,.1f} | {H100_AIMS.get(title, '')}"
        print(f"| {title} | {unit} | {speeds} | {difference:.0e} |", flush=True)
    print("\nThe back ends", "agree." if worst < TOLERANCE else "DISAGREE.")
    return worst >= TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
