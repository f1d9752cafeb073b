"""Kernels that score one mixture against a window of frames, one frame to a vector lane."""

import numpy as np

from gmm.backends.cpu.workspace import Window
from gmm.model import IMPOSSIBLE, Densities
from gmm.runtime.compiler import export, inline, kernel
from gmm.runtime.simd import (
    Vector,
    bits,
    exp,
    item,
    load,
    log,
    maximum,
    prefetch,
    put,
    splat,
    store,
)
from gmm.runtime.types import LANES, Float1, Float2, Int1

ZERO = np.float32(0)
_PREFETCHED_LINES = 40


@kernel
def open_window(window: Window, by_coefficient: Float2, first: int, end: int) -> None:
    """Copy in the frames from `first`, repeating the last one before `end` if they run out."""
    for column in range(len(by_coefficient)):
        if first + LANES <= end:
            store(
                window.features,
                column * LANES,
                load(by_coefficient, column * by_coefficient.shape[1] + first),
            )
        else:
            for lane in range(LANES):
                window.features[column, lane] = by_coefficient[column, min(first + lane, end - 1)]
    for stream in range(len(window.codebook)):
        window.codebook[stream] = -1


@inline
def _add_square(total: Vector, densities: Densities, window: Window, row: int, x: int) -> Vector:
    table = densities.whitening
    whitened = load(window.features, x) * item(table, row) + item(table, row + 1)
    return total + whitened * whitened


@inline
def _four_distances(
    densities: Densities, window: Window, rows: tuple[int, ...], columns: tuple[int, ...], at: int
) -> None:
    """Four independent sums hide the latency of each one's multiply-adds."""
    a = b = c = d = splat(ZERO)
    for i in range(densities.whitening.shape[1]):
        row, x = 2 * i, LANES * i
        a = _add_square(a, densities, window, rows[0] + row, columns[0] + x)
        b = _add_square(b, densities, window, rows[1] + row, columns[1] + x)
        c = _add_square(c, densities, window, rows[2] + row, columns[2] + x)
        d = _add_square(d, densities, window, rows[3] + row, columns[3] + x)
    store(window.distances, at, a)
    store(window.distances, at + LANES, b)
    store(window.distances, at + 2 * LANES, c)
    store(window.distances, at + 3 * LANES, d)


@inline
def _one_distance(densities: Densities, window: Window, row: int, x: int, at: int) -> None:
    """Here the four sums share out the dimensions."""
    a = b = c = d = splat(ZERO)
    size = densities.whitening.shape[1]
    for _ in range(size // 4):
        a = _add_square(a, densities, window, row, x)
        b = _add_square(b, densities, window, row + 2, x + LANES)
        c = _add_square(c, densities, window, row + 4, x + 2 * LANES)
        d = _add_square(d, densities, window, row + 6, x + 3 * LANES)
        row, x = row + 8, x + 4 * LANES
    for i in range(size % 4):
        a = _add_square(a, densities, window, row + 2 * i, x + i * LANES)
    store(window.distances, at, (a + b) + (c + d))


@inline
def _four(table: Int1, at: int, scale: int) -> tuple[int, ...]:
    a, b, c, d = item(table, at), item(table, at + 1), item(table, at + 2), item(table, at + 3)
    return a * scale, b * scale, c * scale, d * scale


@inline
def _diagonal_distances(
    densities: Densities, window: Window, first: int, end: int, at: int
) -> None:
    stride, gaussian = 2 * densities.whitening.shape[1], densities.gaussian
    rest = end - (end - first & 3)
    for a in range(rest, end):
        x, to = item(densities.column, a) * LANES, at + (a - first) * LANES
        _one_distance(densities, window, item(gaussian, a) * stride, x, to)
    for a in range(first, rest, 4):
        rows, columns = _four(gaussian, a, stride), _four(densities.column, a, LANES)
        x, to = columns[0], at + (a - first) * LANES
        if x == columns[1] and x == columns[2] and x == columns[3]:  # then one load serves four
            _four_distances(densities, window, rows, (x, x, x, x), to)
        else:
            _four_distances(densities, window, rows, columns, to)


@inline
def _full_distances(densities: Densities, window: Window, first: int, end: int, at: int) -> None:
    table, size = densities.whitening, densities.whitening.shape[1]
    for component in range(first, end):
        total, x = splat(ZERO), densities.column[component] * LANES
        for i in range(size):
            row = (densities.gaussian[component] * size + i) * (size + 1)
            whitened = splat(item(table, row + size))
            for j in range(i, size):
                whitened += load(window.features, x + j * LANES) * item(table, row + j)
            total += whitened * whitened
        store(window.distances, at + (component - first) * LANES, total)


@inline
def score_mixture(
    densities: Densities, window: Window, state: int, stream: int
) -> tuple[Vector, Vector]:
    """Fill `window.shares`. Returns the best component's log likelihood, and the shares' sum."""
    mixture = state * densities.streams + stream
    first, end = item(densities.starts, mixture) + 0, item(densities.starts, mixture + 1) + 0
    at = stream * window.shares.size
    if item(window.codebook, stream) != item(densities.codebook, mixture):
        put(window.codebook, stream, item(densities.codebook, mixture))
        if densities.full:
            _full_distances(densities, window, first, end, at)
        else:
            _diagonal_distances(densities, window, first, end, at)
    best, total = splat(np.float32(IMPOSSIBLE)), splat(ZERO)
    for m in range(end - first):
        score = load(window.distances, at + m * LANES) * -0.5 + item(densities.constant, first + m)
        store(window.shares, m * LANES, score)
        best = maximum(score, best)
    if end - first == 1:
        store(window.shares, 0, total + 1.0)
        return best, total + 1.0
    for m in range(end - first):
        share = exp(load(window.shares, m * LANES) - best)
        store(window.shares, m * LANES, share)
        total += share
    return best, total


@inline
def prefetch_state(densities: Densities, state: int) -> None:
    """Ask for the state's first few Gaussians; the processor follows on from there."""
    first = item(densities.starts, state * densities.streams)
    table = densities.whitening
    origin = item(densities.gaussian, first) * table.shape[1] * table.shape[2]
    size = item(densities.starts, state * densities.streams + 1) - first
    for line in range(min(_PREFETCHED_LINES, size * table.shape[1] * table.shape[2] // LANES + 1)):
        prefetch(table, origin + line * LANES)


@inline
def score_state(densities: Densities, window: Window, state: int) -> Vector:
    score = splat(ZERO)
    for stream in range(densities.streams):
        best, total = score_mixture(densities, window, state, stream)
        weight = item(densities.stream_weights, state * densities.streams + stream)
        score += (best + log(total) if bits(total > 1.0) else best) * weight
    return score


@export
def measure_shortfalls(
    densities: Densities,
    window: Window,
    by_coefficient: Float2,
    first: int,
    rivals: Int1,
    occupied: Int1,
    shortfalls: Float1,
) -> int:
    """For each frame: the log of the rival states' mean likelihood, less the occupied state's."""
    for start in range(0, len(occupied), LANES):
        open_window(window, by_coefficient, first + start, first + len(occupied))
        best, total = splat(np.float32(IMPOSSIBLE)), splat(ZERO)
        for state in rivals:
            score = score_state(densities, window, state + 0)
            store(window.shares, 0, score)
            higher = maximum(score, best)
            total = total * exp(best - higher) + exp(score - higher)
            best = higher
            for t in range(start, min(start + LANES, len(occupied))):
                if occupied[t] == state:
                    shortfalls[t] = window.shares[0, t - start]
        store(shortfalls, start, best + log(total / len(rivals)) - load(shortfalls, start))
    return 0
