"""Measure the figures in docs/papers.md: python -m benchmarks.quality [SPEECH_FOLDER]"""

import os
import sys
from collections import defaultdict
from statistics import fmean

import numpy as np

import gmm
import htkio
import tracking
from htkio.corpus.segments import Segment
from tracking import Limits, Recipe, Sources
from tracking.clustering.held_out import held_out_gains
from tracking.evidence.merit import number_clusters
from tracking.papers.identification import every_third, identify, truth_of

SHOWS = [f"show{number}" for number in range(1, 7)]


def observe(model: gmm.AcousticModel, *scripts: str) -> tracking.Evidence:
    lists = [f"lists/{name}.scp" for name in scripts]
    corpus = htkio.read_corpus(lists, "config/plp.cfg", "labels/tri.mlf")
    return tracking.observe(model, gmm.utterances_of(corpus))


def true_speakers(evidence: tracking.Evidence) -> np.ndarray:
    return number_clusters(truth_of(evidence.segments).speakers)


def error(evidence: tracking.Evidence, labels: np.ndarray) -> float:
    ends = np.cumsum(evidence.main.frames)
    spans = list(zip(ends - evidence.main.frames, ends, strict=True))
    truth, guess = (
        [Segment("", *span, str(n)) for span, n in zip(spans, who, strict=True)]
        for who in (true_speakers(evidence), labels)
    )
    return 100 * tracking.score(truth, guess).der


def gain(evidence: tracking.Evidence, labels: np.ndarray, prior: float = 100) -> float:
    return held_out_gains(evidence.merit, labels, prior).sum() / evidence.main.frames.sum()


def show_figures(evidence: tracking.Evidence) -> dict[str, float]:
    merit, truth, results = evidence.merit, true_speakers(evidence), tracking.sweep(evidence)
    found = {}
    for count in 2, 3, 4:
        found[f"share, track, {count}"] = 100 * merit.share(tracking.track(evidence, count).fom)
        found[f"share, sweep's best, {count}"] = 100 * merit.share(
            max(r.fom for r in results if r.clusters == count)
        )
    found["share, track, true count"] = 100 * merit.share(
        tracking.track(evidence, int(truth.max()) + 1).fom
    )
    for reassign in False, True:
        result = tracking.track(evidence, 4, recipe=Recipe(), reassign=reassign)
        found[f"share, furthest d1, 4, reassign {reassign}"] = 100 * merit.share(result.fom)
    groups = defaultdict(list)
    for recipe, count, fom, _ in results:
        if count == 4:
            groups[f"4, {recipe.method}"].append(fom)
            groups[f"4, {recipe.representation}"].append(fom)
        elif count == 2 and recipe.representation in ("data-matrix", "data-aat"):
            groups[f"2, {recipe.representation}"].append(fom)
        elif count == 2 and recipe.distance in ("d2", "d3", "d15", "d16"):
            groups[f"2, symmetrised {recipe.symmetrise != 'none'}"].append(fom)
    found |= {
        f"mean share in the sweep, {name}": 100 * merit.share(fmean(foms))
        for name, foms in groups.items()
    }
    for method in "bic", "jin":
        labels, _ = Recipe(method).cluster(Sources.of(evidence), Limits())
        found[f"error, {method}"] = error(evidence, labels)
    found["count, jin less true"] = labels.max() - truth.max()
    found["held-out gain, jin"] = gain(evidence, labels)
    found["held-out gain, goal adaptation"] = gain(evidence, tracking.track(evidence).labels)
    found["held-out gain, true speakers"] = gain(evidence, truth)
    found["held-out gain, each segment"] = gain(evidence, np.arange(len(evidence)))
    return found


def main() -> None:
    os.chdir(sys.argv[1] if len(sys.argv) > 1 else "../shared/speech")
    model = gmm.AcousticModel.of(htkio.read_models("models/tri8.bin", "models/tiedlist"))
    figures = [show_figures(observe(model, show)) for show in SHOWS]
    for name in figures[0]:
        values = [show[name] for show in figures]
        print(f"{name:<50} mean {fmean(values):6.2f} ", *(f"{value:6.2f}" for value in values))

    short, together = observe(model, "short"), observe(model, *SHOWS)
    for prior in 0, 100:
        print(
            f"held-out gain, short segments, prior {prior}: {gain(short, np.arange(len(short)), prior):.2f}"
        )
    sources, truth = Sources.of(together), truth_of(together.segments)
    names = "covariance transformed inverse-transformed data-matrix model-matrix data-supervector"
    for name in names.split():
        rates = {
            d: m.speaker
            for d, m in identify(sources.points(name), every_third(len(together)), truth).items()
        }
        best = max(rates, key=rates.get)
        print(f"identified, {name}: {rates[best]:.1f} by {best}")


if __name__ == "__main__":
    main()
