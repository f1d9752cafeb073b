"""The thesis's discriminative Lance-Williams merging (4.2.3), which scores every pair at every step."""

import math

from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import (
    Vector,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where,
)
from gmm.runtime.types import LANES, Double1, Double2
from tracking.papers.merging_tables import Clusters, Weights

_TIE = 1e-9


@inline
def _gap(a: Vector, b: Vector) -> Vector:
    return maximum(a - b, b - a)


@inline
def _cityblock(table: Double2, i: int, j: int, size: int) -> float:
    """Between two rows, which hold zeros from `size` on."""
    total, stride = splat(0.0), table.shape[1]
    for k in range(0, size, LANES):
        total += _gap(load(table, i * stride + k), load(table, j * stride + k))
    return lane_sum(total)


@kernel
def _score_row(clusters: Clusters, weights: Weights, i: int, size: int) -> float:
    """Fill `clusters.scores` with those of joining i to each later cluster, and return the best."""
    alpha, beta, gamma = weights
    row, best = i * clusters.distances.shape[1], splat(-math.inf)
    for j in range(i + 1, size, LANES):
        between = load(clusters.distances, row + j)
        score = (load(clusters.totals, j) + clusters.totals[i]) * alpha
        score += between * (beta * (size - 2) - 2 * alpha)
        if gamma:
            score += (load(clusters.gaps, row + j) - maximum(between, 0.0 - between) * 2.0) * gamma
        store(clusters.scores, j, score)
        best = maximum(where(size - j > lane_numbers(), score, -math.inf), best)
    return lane_max(best)


@kernel
def _choose(clusters: Clusters, weights: Weights, size: int) -> tuple[int, int, float, float]:
    """The best pair, and of equals the closest; the best score, and the best of the other pairs'."""
    best, scale = -math.inf, abs(clusters.totals[size - 1])
    for i in range(size - 1):
        clusters.bests[i] = _score_row(clusters, weights, i, size)
        best, scale = max(best, clusters.bests[i]), max(scale, abs(clusters.totals[i]))
    a, b, closest = 0, 1, math.inf
    for i in range(size - 1):
        if clusters.bests[i] >= best - _TIE * scale:
            _score_row(clusters, weights, i, size)
            for j in range(i + 1, size):
                if clusters.scores[j] >= best - _TIE * scale and clusters.distances[i, j] < closest:
                    a, b, closest = i, j, clusters.distances[i, j]
    _score_row(clusters, weights, a, size)
    clusters.bests[a] = clusters.scores[b] = runner_up = -math.inf
    for i in range(size - 1):
        runner_up = max(runner_up, clusters.bests[i])
    for j in range(a + 1, size):
        runner_up = max(runner_up, clusters.scores[j])
    return a, b, best, runner_up


@inline
def _update_gaps(clusters: Clusters, a: int, b: int, joined: Double1, size: int) -> None:
    """Columns a and b are about to give way to the joined cluster's."""
    table, stride = clusters.distances, clusters.distances.shape[1]
    for i in range(size - 1):
        first, second, new = splat(table[a, i]), splat(table[b, i]), splat(joined[i])
        for j in range(i + 1, size, LANES):
            lost = _gap(load(table, a * stride + j), first) + _gap(
                load(table, b * stride + j), second
            )
            at = i * stride + j
            store(clusters.gaps, at, load(clusters.gaps, at) + _gap(load(joined, j), new) - lost)


@kernel
def _join(clusters: Clusters, weights: Weights, a: int, b: int, size: int) -> None:
    """The joined cluster takes a's place, and the last cluster takes b's."""
    (alpha, beta, gamma), table, gaps = weights, clusters.distances, clusters.gaps
    joined, last = clusters.scores, size - 1
    for k in range(size):
        first, second = table[a, k], table[b, k]
        joined[k] = alpha * (first + second) + beta * table[a, b] + gamma * abs(first - second)
    joined[a] = joined[b] = 0
    if gamma:
        _update_gaps(clusters, a, b, joined, size)
    total = 0.0
    for k in range(size):
        clusters.totals[k] += joined[k] - table[a, k] - table[b, k]
        total += joined[k]
    clusters.totals[a] = total
    for k in range(size):
        table[a, k] = table[k, a] = joined[k]

    clusters.totals[b], clusters.leaders[b] = clusters.totals[last], clusters.leaders[last]
    for k in range(last):
        table[b, k] = table[k, b] = table[last, k] if k != b else 0.0
        table[k, last] = 0
        if gamma:
            gaps[min(k, b), max(k, b)] = gaps[k, last]
    if gamma:
        for k in range(last):
            gaps[min(k, a), max(k, a)] = _cityblock(table, a, k, last)


@export
def merge_all(clusters: Clusters, weights: Weights, merges: Double2) -> int:
    """Fill [merge, 4] with a segment of each cluster, the score, and the runner-up's."""
    count = len(clusters.leaders)
    if weights.gamma:
        for i in range(count):
            for j in range(i + 1, count):
                clusters.gaps[i, j] = _cityblock(clusters.distances, i, j, count)
    for step in range(count - 1):
        size = count - step
        a, b, best, runner_up = _choose(clusters, weights, size)
        merges[step, 0], merges[step, 1] = clusters.leaders[a], clusters.leaders[b]
        merges[step, 2], merges[step, 3] = best * (size > 2), runner_up
        _join(clusters, weights, a, b, size)
    return 0
