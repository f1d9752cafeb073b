"""Every clustering scheme against a plain transcription that works on sets of segments."""

from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_valid_linkage

from htkio import HTKError
from htkio.features.moments import Moments
from tests.test_distances import D, gaussians, named, segments
from tracking import Limits, Recipe, Sources
from tracking.papers.dispersion import log_dispersions, penalised
from tracking.papers.distances import Pairs
from tracking.papers.recipes import fill_by_distance
from tracking.papers.representations import Points
from tracking.papers.schemes import LANCE_WILLIAMS, discriminative

N = 9
FEATURES = segments(7, N)
POINTS = gaussians(FEATURES)
TABLE = Pairs(POINTS).distances("d18")


def run(method, count=1, features=FEATURES, **settings):
    moments = Moments.of(features)
    sources = Sources(named(range(len(features))), (D,), moments.frames, moments)
    limits = Limits.exactly(count) if count else Limits()
    return Recipe(method, **{"distance": "d18", **settings}).cluster(
        sources, limits, confidence=True
    )


def partition(labels):
    return {tuple(np.flatnonzero(labels == label)) for label in labels}


def agglomerate(cost, on_merge=lambda a, b, joined, others: None):
    """Yields each partition, with the best and second best costs that led to it."""
    clusters = [(i,) for i in range(N)]
    while len(clusters) > 1:
        ranked = sorted((cost(a, b, clusters), a, b) for a, b in combinations(clusters, 2))
        _, a, b = ranked[0]
        clusters = [c for c in clusters if c not in (a, b)]
        on_merge(a, b, joined := tuple(sorted(a + b)), clusters)
        clusters = sorted([*clusters, joined])
        yield set(clusters), [value for value, _, _ in ranked[:2]]


def check(tree, steps, scale=lambda value: value):
    assert is_valid_linkage(tree.linkage)
    for merge, (clusters, values) in enumerate(steps):
        assert partition(tree.cut(N - 1 - merge)) == clusters
        found = [tree.values[merge], tree.runners_up[merge]]
        assert found[: len(values)] == pytest.approx([scale(value) for value in values], abs=1e-9)


@pytest.mark.parametrize(
    ("method", "summary"), [("nearest", np.min), ("furthest", np.max), ("average", np.mean)]
)
def test_neighbourhood_schemes(method, summary):
    tree = run(method)[1]
    check(tree, agglomerate(lambda a, b, _: summary(TABLE[np.ix_(a, b)])))
    assert tree.confidence[0] == pytest.approx(np.log(tree.runners_up[0] / tree.values[0]))


def test_mutual_nearest_neighbour():
    def rank(j, k):
        return sorted((i for i in range(N) if i != j), key=lambda i: TABLE[j, i]).index(k) + 1

    steps = agglomerate(lambda a, b, _: min(rank(j, k) + rank(k, j) for j in a for k in b))
    assert run("mutual")[1].values.tolist() == [
        values[0] for _, values in steps
    ]  # ties leave the order open


@pytest.mark.parametrize(
    ("method", "values"), [("ward-means", POINTS.vectors), ("ward-covariances", POINTS.matrices)]
)
def test_ward(method, values):
    def ess(members):
        return ((values[list(members)] - values[list(members)].mean(axis=0)) ** 2).sum()

    check(
        run(method)[1],
        agglomerate(lambda a, b, _: ess(a + b) - ess(a) - ess(b)),
        lambda rise: (2 * rise) ** 0.5,
    )


@pytest.mark.parametrize("method", ["concatenation", "centroid", "median"])
def test_merging_statistics(method):
    known = {(i,): POINTS[[i]] for i in range(N)}

    def merge(a, b, joined, _):
        x, y = known[a], known[b]
        w = 0.5 if method == "median" else x.frames[0] / (x.frames[0] + y.frames[0])
        known[joined] = Points(
            w * x.matrices + (1 - w) * y.matrices,
            w * x.vectors + (1 - w) * y.vectors,
            x.frames + y.frames,
            x.names,
        )
        if method == "concatenation":
            known[joined] = gaussians([np.vstack([FEATURES[i] for i in joined])])

    steps = agglomerate(lambda a, b, _: Pairs(known[a], known[b]).distances("d3")[0, 0], merge)
    check(run(method, distance="d3")[1], steps)


@pytest.mark.parametrize("method", LANCE_WILLIAMS)
def test_discriminative_lance_williams(method):
    alpha, beta, gamma = LANCE_WILLIAMS[method]
    d = {((i,), (j,)): TABLE[i, j] for i in range(N) for j in range(N)}

    def onward(k, i, j):
        return alpha * d[k, i] + alpha * d[k, j] + beta * d[i, j] + gamma * abs(d[k, i] - d[k, j])

    def merge(a, b, joined, others):
        for k in others:
            d[k, joined] = d[joined, k] = onward(k, a, b)

    def cost(a, b, clusters):
        return -round(sum(onward(k, a, b) for k in clusters if k not in (a, b)), 9), d[a, b]

    check(discriminative(TABLE, method), agglomerate(cost, merge), lambda value: -value[0])


def test_divisive():
    rest = list(range(N))
    splinter = [rest.pop(TABLE.sum(axis=1).argmax())]
    while len(rest) > 1:
        pull = [
            np.mean([TABLE[i, j] for j in rest if j != i]) - TABLE[i, splinter].mean() for i in rest
        ]
        if max(pull) <= 0:
            break
        splinter.append(rest.pop(np.argmax(pull)))
    labels, tree = run("divisive", 2)
    assert is_valid_linkage(tree.linkage)
    assert partition(labels) == {tuple(rest), tuple(sorted(splinter))}


def test_k_means_ends_with_every_segment_at_its_nearest_centroid():
    labels, _ = run("k-means", 3, distance="d19")
    centroids = np.array(
        [np.average(POINTS.matrices[labels == k], 0, POINTS.frames[labels == k]) for k in range(3)]
    )
    assert labels.tolist() == [
        ((centroids - matrix) ** 2).sum(axis=(1, 2)).argmin() for matrix in POINTS.matrices
    ]


def test_minimum_occupancy_joins_the_smallest_to_its_nearest():
    places = np.array([0, 1, 10, 11, 50.0])
    labels = fill_by_distance(
        np.array([0, 0, 1, 1, 2]), np.array([5, 5, 5, 5, 3]), 8, abs(places[:, None] - places)
    )
    assert labels.tolist() == [0, 0, 1, 1, 1]


def test_dispersion_criteria():
    tree = run("furthest")[1]
    scatters = [
        sum(
            len(x) * np.cov(x.T, bias=True)
            for x in (np.vstack([FEATURES[i] for i in c]) for c in partition(tree.cut(k)))
        )
        for k in range(1, N + 1)
    ]
    logs, counts = log_dispersions(POINTS, tree), np.arange(1, N + 1)
    relative = np.linalg.det(scatters) / np.linalg.det(scatters[0])
    np.testing.assert_allclose(logs, np.linalg.slogdet(scatters)[1])
    np.testing.assert_allclose(penalised(logs, "product", 0), relative * counts**0.5)
    np.testing.assert_allclose(penalised(logs, "root", 2), relative + 2 * counts**0.5)
    np.testing.assert_allclose(penalised(logs, "log", 2), relative + 2 * np.log(counts))


@pytest.mark.parametrize("method", ["jin", "bic"])
def test_the_count_is_found_for_clear_sources(method):
    rng, truth = np.random.default_rng(0), np.array([0, 0, 1, 2, 1, 1, 0, 2])
    labels, _ = run(
        method, None, [rng.normal(size=(200, D)) + 4 * np.eye(D)[k] for k in truth], distance=None
    )
    assert labels.tolist() == truth.tolist()


@pytest.mark.parametrize("method", LANCE_WILLIAMS)
def test_discriminative_merging_over_several_vectors(method):
    """Each step's scores are found afresh here, for more clusters than a kernel's vector holds."""
    (alpha, beta, gamma), size = LANCE_WILLIAMS[method], 40
    table = np.random.default_rng(3).uniform(1, 2, (size, size))
    tree, d = discriminative(table, method), np.triu(table, 1) + np.triu(table, 1).T
    for value in tree.values[:-2]:
        onward = alpha * (d[:, None] + d) + beta * d[..., None] + gamma * abs(d[:, None] - d)
        own = np.eye(len(d), dtype=bool)
        scores = np.where(own, -np.inf, (onward * ~(own[:, None] | own)).sum(axis=2))
        assert value == pytest.approx(scores.max())
        a, b = np.unravel_index(scores.argmax(), d.shape)
        d[a] = d[:, a] = onward[a, b] * ~own[a]
        d = np.delete(np.delete(d, b, 0), b, 1)


@pytest.mark.parametrize(
    ("distance", "symmetrise"), [("d3", "lina"), ("bic", "none"), ("d5", "logb")]
)
def test_a_large_table_is_found_in_bands(monkeypatch, distance, symmetrise):
    monkeypatch.setattr("tracking.papers.distances._PAIRS_AT_ONCE", 2 * N)
    found = Recipe(distance=distance, symmetrise=symmetrise).measure(POINTS)
    np.testing.assert_allclose(found, Pairs(POINTS).distances(distance, symmetrise), atol=1e-6)


def test_too_many_segments_for_a_method_are_refused_at_once():
    sources = Sources(named(range(6000)), (D,), np.ones(6000))
    with pytest.raises(HTKError, match="at most 5,000 segments, not 6,000"):
        Recipe("lw4").cluster(sources, Limits.exactly(2))
