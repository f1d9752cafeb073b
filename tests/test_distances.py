"""Every distance against a plain transcription of its formula, one pair at a time."""

import numpy as np
import pytest
from numpy import log
from numpy.linalg import det, inv

from htkio import HTKError, Segment
from htkio.features.moments import Moments
from tracking import Sources
from tracking.papers.distances import Pairs
from tracking.papers.names import OTHER_DISTANCES, THESIS_DISTANCES
from tracking.papers.representations import Points

D = 4


def segments(seed, count):
    rng = np.random.default_rng(seed)
    return [
        rng.normal(size=(rng.integers(20, 90), D)) @ rng.normal(size=(D, D)) + rng.normal(size=D)
        for _ in range(count)
    ]


def named(names):
    return [Segment("", 0, 0, name=str(name)) for name in names]


def gaussians(features):
    moments = Moments.of(features)
    return Sources(
        named("abcdefghijklmnop"[: len(features)]), (D,), moments.frames, moments
    ).points("covariance")


def plain(x, y, mx, my):
    values = np.linalg.eigvals(y @ inv(x))
    a, g, h = values.mean().real, abs(values.prod()) ** (1 / D), (D / (1 / values).sum()).real
    small = np.array([abs(min(v, 1 / v, key=abs) - 1) for v in values])
    large = np.array([abs(max(v, 1 / v, key=abs) - 1) for v in values])
    gap = mx - my
    return {
        "d1": log(abs(a / h)),
        "d2": log(abs(a / g)),
        "d3": a - log(g) - 1,
        "d4": abs(values - 1).mean(),
        "d5": small.mean(),
        "d6": large.max(),
        "d7": small.min(),
        "d8": ((values - 1 / values) ** 2).mean().real,
        "d9": large.prod() ** (1 / D),
        "d10": small.prod() ** (1 / D),
        "d11": a,
        "d12": g,
        "d13": h,
        "d14": log(abs(a / (g * h))),
        "d15": log(abs(a * a / (g * h))),
        "d16": a - log(g) - h,
        "d17": gap @ inv((x + y) / 2) @ gap / 8
        + log(abs(det((x + y) / 2)) / abs(det(x) * det(y)) ** 0.5) / 2,
        "d18": np.trace(inv(x) @ y + inv(y) @ x - 2 * np.eye(D)) / 2
        + gap @ (inv(x) + inv(y)) @ gap / 2,
        "d19": ((x - y) ** 2).sum(),
        "d20": abs(x - y).sum(),
        "d21": 1 - (x * y).sum() / ((x * x).sum() * (y * y).sum()) ** 0.5,
        "d22": np.linalg.norm(y - x, 2),
        "d23": (gap**2).mean(),
    }


def asymmetric(seed, count):
    rng = np.random.default_rng(seed)
    return Points(
        np.eye(D) + rng.normal(size=(count, D, D)),
        rng.normal(size=(count, D)),
        np.ones(count),
        np.arange(count),
    )


@pytest.mark.parametrize("make", [lambda seed, count: gaussians(segments(seed, count)), asymmetric])
@pytest.mark.parametrize(("number", "name"), THESIS_DISTANCES.items())
def test_thesis_distances(make, number, name):
    xs, ys = make(0, 3), make(1, 4)
    expected = [
        [
            plain(xs.matrices[i], ys.matrices[j], xs.vectors[i], ys.vectors[j])[number]
            for j in range(4)
        ]
        for i in range(3)
    ]
    np.testing.assert_allclose(Pairs(xs, ys).distances(number), expected, rtol=1e-7)
    np.testing.assert_allclose(
        Pairs(xs).distances(name), Pairs(xs, make(0, 3)).distances(number), atol=1e-9
    )


@pytest.mark.parametrize("name", OTHER_DISTANCES)
def test_likelihood_ratios(name):
    x, y = segments(2, 2)

    def cost(values):
        return len(values) / 2 * log(det(np.cov(values.T, bias=True)))

    joined = np.vstack(
        [x - x.mean(axis=0), y - y.mean(axis=0)] if name == "gish-covariance" else [x, y]
    )
    penalty = (name == "bic") * 1.5 * (D + D * (D + 1) / 2) / 2 * log(len(joined))
    found = Pairs(gaussians([x, y]), bic_weight=1.5).distances(name)
    assert found[0, 1] == found[1, 0] == pytest.approx(cost(joined) - cost(x) - cost(y) - penalty)


@pytest.mark.parametrize("way", ["plain", "lina", "linb", "loga", "logb"])
def test_symmetrisations(way):
    points = gaussians(segments(3, 2))
    (m, n), d = points.frames, Pairs(points).distances("d3")
    rho = 0.5 if way == "plain" else m / (m + n) if way[-1] == "a" else m**0.5 / (m**0.5 + n**0.5)
    expected = (
        d[0, 1] ** rho * d[1, 0] ** (1 - rho)
        if "log" in way
        else rho * d[0, 1] + (1 - rho) * d[1, 0]
    )
    found = Pairs(points).distances("d3", way)
    assert [
        found[0, 1],
        found[1, 0],
        Pairs(points[:1], points[1:]).distances("d3", way)[0, 0],
    ] == pytest.approx([expected] * 3)


def test_representations_against_transformed_frames():
    [x], rng = segments(4, 1), np.random.default_rng(4)
    a, b = rng.normal(size=(D, D)), rng.normal(size=D)
    sources = Sources(
        named("x"), (2, 2), np.array([len(x)]), Moments.of([x]), {"CMLLR": np.c_[a, b][None]}
    )
    expected = {
        "correlation": x.T @ x / len(x),
        "transformed": np.cov((x @ a.T + b).T, bias=True),
        "inverse-transformed": np.cov(((x - b) @ inv(a).T).T, bias=True),
        "data-both": np.c_[a, b],
        "data-a+at": a + a.T,
        "data-aat": a @ a.T,
        "data-ata": a.T @ a,
    }
    for name, matrix in expected.items():
        np.testing.assert_allclose(sources.points(name, "sd").matrices[0], matrix)
    np.testing.assert_allclose(
        sources.points("inverse-transformed", "all").vectors[0], inv(a) @ (x.mean(axis=0) - b)
    )
    np.testing.assert_allclose(sources.points("data-matrix", "d").matrices[0], a[2:, 2:])


def test_a_singular_covariance_is_named():
    with pytest.raises(HTKError, match="but b have too few frames"):
        Pairs(gaussians([*segments(5, 1), np.eye(D)[:3]])).distances("d1")
