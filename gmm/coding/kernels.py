"""Kernels for `htkio.frontend.coding.Coder`'s steps, with a frame to a vector lane."""

import numpy as np

from gmm.coding.buffers import Analysis
from gmm.runtime.compiler import export, inline
from gmm.runtime.simd import Vector, gather, item, load, splat, sqrt, store
from gmm.runtime.types import LANES, Double2, Float1, Float2

ZERO = np.float32(0)
PAIR = 2 * LANES  # a complex number in every lane


@inline
def _turned(plan: Analysis, real: Vector, imaginary: Vector, k: int) -> tuple[Vector, Vector]:
    cos, sin = item(plan.turns, k), item(plan.turns, plan.turns.shape[1] + k)
    return real * cos - imaginary * sin, real * sin + imaginary * cos


@inline
def _transform(plan: Analysis, work: Float2) -> None:
    """A radix-2 FFT, in place, of complex numbers that are in bit-reversed order."""
    count, span = len(plan.order), 1
    while span < count:
        for start in range(0, count, 2 * span):
            for k in range(span):
                a, b = (start + k) * PAIR, (start + k + span) * PAIR
                x, y = _turned(plan, load(work, b), load(work, b + LANES), k * (count // span))
                real, imaginary = load(work, a), load(work, a + LANES)
                store(work, a, real + x)
                store(work, a + LANES, imaginary + y)
                store(work, b, real - x)
                store(work, b + LANES, imaginary - y)
        span *= 2


@export
def analyse(plan: Analysis, samples: Float1, count: int, work: Float2, outputs: Float2) -> int:
    """Even and odd samples are transformed together, as the parts of one complex signal."""
    half, points = len(plan.order), len(plan.window)
    raw, sums = points * LANES, 2 * points * LANES
    for first in range(0, count, LANES):
        mean, energy = splat(ZERO), splat(ZERO)
        for n in range(plan.size):
            sample = gather(samples, first * plan.step + n, plan.step, count - first)
            store(work, raw + n * LANES, sample)
            mean += sample
        mean = mean * (plan.zero_mean / plan.size)
        previous = load(work, raw) - mean
        for n in range(points):
            sample = windowed = splat(ZERO)
            if n < plan.size:
                sample = load(work, raw + n * LANES) - mean
                windowed = (sample - previous * plan.emphasis) * item(plan.window, n)
            energy += sample * sample if plan.raw_energy else windowed * windowed
            store(work, item(plan.order, n >> 1) * PAIR + (n & 1) * LANES, windowed)
            previous = sample
        _transform(plan, work)

        for channel in range(len(outputs)):
            store(work, sums + channel * LANES, splat(ZERO))
        for k in range(1, half):
            a, b = load(work, k * PAIR), load(work, k * PAIR + LANES)
            c, d = load(work, (half - k) * PAIR), load(work, (half - k) * PAIR + LANES)
            x, y = _turned(plan, b + d, c - a, k)
            x, y = x + a + c, y + b - d
            value = (x * x + y * y) * 0.25
            value = value if plan.power else sqrt(value)
            for side in range(2):
                at = sums + (item(plan.channels, k) + side) * LANES
                store(work, at, load(work, at) + value * item(plan.gains, 2 * k + side))
        store(work, sums + (len(outputs) - 1) * LANES, energy)
        for channel in range(len(outputs)):
            store(outputs, channel * outputs.shape[1] + first, load(work, sums + channel * LANES))
    return 0


@export
def cepstra(r: Double2, work: Double2, c: Double2) -> int:
    """`work` holds the predictor, and room for its next version."""
    size, stride = r.shape
    for t in range(0, stride, LANES):
        error = load(r, t)
        for i in range(1, size):
            k = load(r, i * stride + t)
            for j in range(1, i):
                k += load(work, j * LANES) * load(r, (i - j) * stride + t)
                store(work, (size + j) * LANES, load(work, j * LANES))
            k = k / error
            error = error * (1.0 - k * k)
            for j in range(1, i):
                store(
                    work, j * LANES, load(work, j * LANES) - k * load(work, (size + i - j) * LANES)
                )
            store(work, i * LANES, 0.0 - k)
        store(c, t, error)
        for n in range(1, size):
            total = load(work, n * LANES) * n
            for j in range(1, n):
                total += load(work, j * LANES) * load(c, (n - j) * stride + t) * (n - j)
            store(c, n * stride + t, total * (-1 / n))
    return 0
