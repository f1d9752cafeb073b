"""Time and memory on large synthetic corpora, which are written to a temporary folder."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.measure import PROGRAM, measure
from benchmarks.synthetic import lengths, write_corpus
from htkio import Segment
from htkio.corpus.rttm import format_rttm

DATA = "-S all.scp -I labels.mlf -H models.mmf"
ADAPT, TRAIN = f"HERest {DATA} -h */s%%%%_* -K out x -u a hmms", f"HERest {DATA} -M out hmms"
JOBS = {"adaptation": ADAPT, "re-estimation": TRAIN, "track": f"track {DATA} -o out"}
CORPORA = {
    "One utterance of an hour": ([42_000], 1),
    "1,000 segments": (lengths(1_000), 20),
    "10,000 segments": (lengths(10_000), 200),
}
SHORT = "4,000 segments of 2 s"
MANY = {
    (SHORT, "distances"): "distances -S all.scp -o distances.tsv",
    (SHORT, "cluster --distances"): "cluster --distances distances.tsv -n 20",
    (SHORT, "cluster"): "cluster -S all.scp -n 20",
    (SHORT, "track, no models"): "track -S all.scp -o out",
    ("20,000 turns of 400 speakers", "score"): "score 0.rttm 1.rttm --collar 0.5",
}


def write_many(folder: Path) -> None:
    write_corpus(folder, [23] * 4000, 80)
    rng = np.random.default_rng(0)
    for side in range(2):
        starts, speakers = rng.uniform(1, 9, 20_000).cumsum(), rng.integers(400, size=20_000)
        turns = (Segment("a", at, at + 5, f"s{n}") for at, n in zip(starts, speakers, strict=True))
        (folder / f"{side}.rttm").write_text(format_rttm(turns))


def main() -> None:
    print("| Corpus | Job | Seconds | MB |\n|---|---|--:|--:|")
    for corpus, (labels, speakers) in CORPORA.items():
        with tempfile.TemporaryDirectory() as folder:
            # A command's peak memory starts from its parent's, so this process must stay small.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_corpus, Path(folder), labels, speakers).result()
            Path(folder, "out").mkdir()
            for job, line in JOBS.items():
                seconds, megabytes = measure([PROGRAM, *line.split()], Path(folder), 1)
                print(f"| {corpus} | {job} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_many, Path(folder)).result()
        for (corpus, job), line in MANY.items():
            seconds, megabytes = measure([PROGRAM, *line.split()], Path(folder), 0)
            print(f"| {corpus} | {job} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
