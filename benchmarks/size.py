"""Time and memory on large synthetic corpora, which are written to a temporary folder."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import PROGRAM, measure
from benchmarks.synthetic import lengths, write_corpus

DATA = "-S all.scp -I labels.mlf -H models.mmf"
ADAPT, TRAIN = f"HERest {DATA} -h */s%%%%_* -K out x -u a hmms", f"HERest {DATA} -M out hmms"
JOBS = {"adaptation": ADAPT, "re-estimation": TRAIN, "track": f"track {DATA} -o out"}
CORPORA = {
    "One utterance of an hour": ([42_000], 1),
    "1,000 segments": (lengths(1_000), 20),
    "2,500 segments": (lengths(2_500), 50),
    "10,000 segments": (lengths(10_000), 200),
}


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


if __name__ == "__main__":
    main()
