"""Measure the word errors in docs/papers.md: python -m benchmarks.word_errors [SPEECH_FOLDER]"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.stats import spearmanr

import tracking
from benchmarks.quality import SHOWS, gain
from tracking import Limits, Recipe, Sources
from tracking.evidence.merit import number_clusters
from tracking.recognition import LoopOptions, Recogniser, Reference, recognise

LANGUAGE_MODEL, WORDS = "recognition/20k.arpa.gz", "labels/words.mlf"
NONE, TRACK, LOOP = "No adaptation", "track", "The whole loop"
THESIS = {
    "lw1, d21, A": Recipe("lw1", "data-matrix", "d21"),
    "furthest, d3, covariance": Recipe("furthest", "covariance", "d3"),
}
RESAMPLINGS = 10_000


def clusterings(evidence: tracking.Evidence) -> Iterator[tuple[str, np.ndarray]]:
    segments, sources = evidence.segments, Sources.of(evidence)
    yield "One transform", np.zeros(len(segments), int)
    yield "Each segment", np.arange(len(segments))
    yield "True speakers", number_clusters([own.speaker for own in segments])
    yield "And conditions", number_clusters([own.speaker + own.condition for own in segments])
    yield "Jin", Recipe("jin").cluster(sources, Limits())[0]
    yield TRACK, (labels := tracking.track(evidence).labels)
    count = int(labels.max()) + 1
    for name, recipe in THESIS.items():
        yield name, recipe.cluster(sources, Limits.exactly(count))[0]
    for factor in 0.5, 1.5:
        yield f"track, count × {factor}", tracking.track(evidence, round(factor * count)).labels


def measure(show: str, errors: dict[str, list], figures: dict[str, list]) -> list[tuple[str, int]]:
    """Adds each segment's errors, and the clusterings' figures. Returns speakers and word counts."""
    data = tracking.Data(
        f"lists/{show}.scp",
        "config/plp.cfg",
        "models/tri8.bin",
        hmm_list="models/tiedlist",
        dictionary="recognition/20k.dict",
    )
    recogniser, options = Recogniser(data, LANGUAGE_MODEL), LoopOptions()
    reference = Reference(WORDS, data.segments, recogniser.lexicon.dictionary)
    first = recogniser.listen(options.search())
    unadapted = reference.by_passage(recogniser.words(first))
    errors[NONE] += unadapted
    evidence = recogniser.observe(first)
    for name, labels in clusterings(evidence):
        clusters = dict(zip(evidence.main.names, map(str, labels), strict=True))
        transforms = recogniser.cascade.of_features(recogniser.labelled(first, clusters))
        again = first | recogniser.listen(options.search(True), clusters, transforms)
        errors[name] += (own := reference.by_passage(recogniser.words(again)))
        share = 100 * evidence.merit.share(evidence.merit(labels))
        figures[name].append(
            (len(set(labels)), share, gain(evidence, labels), sum(e.errors for e in own))
        )
    errors[LOOP] += reference.by_passage(recognise(data, LANGUAGE_MODEL).words)
    return [(own.speaker, e.words) for own, e in zip(data.segments, unadapted, strict=True)]


def interval(values: np.ndarray) -> str:
    return "{:.1f} to {:.1f}".format(*np.percentile(values, [2.5, 97.5]))


def main() -> None:
    os.chdir(sys.argv[1] if len(sys.argv) > 1 else "../shared/speech")
    errors, figures = defaultdict(list), defaultdict(list)
    rows = [(show, *row) for show in SHOWS for row in measure(show, errors, figures)]
    shows, speakers, words = map(np.array, zip(*rows, strict=True))
    counts = {name: np.array([own.errors for own in found]) for name, found in errors.items()}

    # A speaker's segments are far from independent, so it is speakers that are resampled.
    who = number_clusters(speakers)
    chances = np.full(who.max() + 1, 1 / (who.max() + 1))
    weights = np.random.default_rng(0).multinomial(len(chances), chances, RESAMPLINGS)[:, who]
    rates = {name: 100 * (weights @ own) / (weights @ words) for name, own in counts.items()}
    print("| Transforms | Clusters | Share | Gain | Errors | Interval | Less track's |")
    for name, own in counts.items():
        means = np.mean(figures[name], 0)[:3] if name in figures else [np.nan] * 3
        print(
            "| {} | {:.1f} | {:.0f}% | {:.2f} |".format(name, *means),
            f"{100 * own.sum() / words.sum():.1f}% | {interval(rates[name])} |",
            f"{interval(rates[name] - rates[TRACK])} |",
        )
    for part in SHOWS[:3], SHOWS[3:], SHOWS:
        own = np.isin(shows, part)
        before, after = (counts[name] * own for name in (NONE, LOOP))
        removed = 100 - 100 * (weights @ after) / (weights @ before)
        print(
            f"{part[0]} to {part[-1]}: {before.sum() / words[own].sum():.1%} to",
            f"{after.sum() / words[own].sum():.1%}, which removes",
            f"{1 - after.sum() / before.sum():.1%} ({interval(removed)})",
        )
    by_show = np.array(list(figures.values())).transpose(1, 2, 0)
    for column, title in (1, "the FOM"), (2, "held-out gain"):
        found = [spearmanr(own[column], own[3]).statistic for own in by_show]
        print(f"Rank correlation of {title} with errors, by show:", np.round(found, 2))


if __name__ == "__main__":
    main()
