"""The thesis's distances d1 to d23 (its appendix A), Gish's likelihood ratio and ΔBIC.

Each is d(X, Y) for every reference X and test Y at once. λ are the eigenvalues of YX⁻¹, and A, G
and H their arithmetic, geometric and harmonic means. An MLLR matrix can have complex or negative
λ; there, logarithms, G and the choice between λ and 1/λ go by magnitude.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gmm.runtime.parallel import ordered_map, thread_count
from htkio import HTKError
from htkio.errors import some_of
from tracking.clustering.limits import MOST_FOR_PAIRS, require_at_most
from tracking.papers.names import OTHER_DISTANCES, SYMMETRISATIONS, THESIS_DISTANCES
from tracking.papers.representations import Floats, Points

ELEMENTWISE = "d19", "d20", "d21", "d22", "d23"
"""The distances that need no inverse, and so no square matrix."""

_NUMBERS_PER_TASK = 1 << 18
_PAIRS_AT_ONCE = 1 << 19
_WORST_CONDITION = 1e12


def canonical(name: str) -> str:
    """A thesis distance's number, given that or its name."""
    numbers = {title: number for number, title in THESIS_DISTANCES.items()}
    if name not in (*numbers, *THESIS_DISTANCES, *OTHER_DISTANCES):
        known = ", ".join([*numbers, *OTHER_DISTANCES])
        raise HTKError(5020, f"there is no distance {name}; choose from d1 to d23, or {known}")
    return numbers.get(name, name)


def _flat(matrices: Floats) -> Floats:
    return matrices.reshape(len(matrices), -1)


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(abs(values), 1e-300))


class _Side:
    """What each matrix needs only once, however many pairs it is in."""

    def __init__(self, points: Points) -> None:
        self.points, self.matrices, self.vectors = points, points.matrices, points.vectors

    @cached_property
    def inverses(self) -> Floats:
        if not self.points.is_square:
            raise HTKError(5020, f"only {', '.join(ELEMENTWISE)} apply to this representation")
        values = np.linalg.svdvals(self.matrices)
        if len(singular := self.points.names[~(values[:, -1] * _WORST_CONDITION > values[:, 0])]):
            raise HTKError(
                5020,
                f"this distance needs matrices that can be inverted, but {some_of(singular.tolist())} "
                "have too few frames, or a coefficient that never changes",
            )
        return np.linalg.inv(self.matrices)

    @cached_property
    def log_dets(self) -> Floats:
        return -np.linalg.slogdet(self.inverses)[1]

    @cached_property
    def whiteners(self) -> Floats | None:
        """W with WᵀW = X⁻¹, if the matrices are symmetric and positive."""
        if (
            np.allclose(self.matrices, self.matrices.mT)
            and np.linalg.eigvalsh(self.inverses).min() > 0
        ):
            return np.linalg.cholesky(self.inverses).mT
        return None


class Pairs:
    """Every reference with every test. Distances share their work; each is [reference, test]."""

    def __init__(
        self, references: Points, tests: Points | _Side | None = None, bic_weight: float = 1.0
    ) -> None:
        self.x = _Side(references)
        self.y = _Side(tests) if isinstance(tests, Points) else tests or self.x
        self.size, self.bic_weight = references.matrices.shape[1], bic_weight

    def _swapped(self) -> "Pairs":
        pairs = Pairs(self.y.points, self.x, self.bic_weight)
        pairs.x = self.y
        return pairs

    def _each(
        self,
        function: Callable[[NDArray[np.intp], NDArray[np.intp]], Floats],
        symmetric: bool = False,
    ) -> Floats:
        """[reference, test, ...] from a function of pairs' indices, a few pairs at a time."""
        shape = len(self.x.matrices), len(self.y.matrices)
        mirror = symmetric and self.x is self.y
        i, j = np.triu_indices(shape[0]) if mirror else np.indices(shape).reshape(2, -1)
        step = _NUMBERS_PER_TASK // self.x.matrices[0].size + 1
        parts = ordered_map(
            lambda at: function(i[at : at + step], j[at : at + step]),
            range(0, len(i), step),
            thread_count(),
        )
        values = np.concatenate(list(parts))
        table = np.empty(shape + values.shape[1:], values.dtype)
        table[i, j] = values
        if mirror:
            table[j, i] = values
        return table

    @cached_property
    def arithmetic(self) -> Floats:
        return _flat(self.x.inverses.mT) @ _flat(self.y.matrices).T / self.size

    @cached_property
    def log_geometric(self) -> Floats:
        return (self.y.log_dets - self.x.log_dets[:, None]) / self.size

    @cached_property
    def harmonic(self) -> Floats:
        return self.size / (_flat(self.x.matrices.mT) @ _flat(self.y.inverses).T)

    @cached_property
    def eigenvalues(self) -> Floats:
        w, x, y = self.x.whiteners, self.x.inverses, self.y.matrices
        if w is not None and self.y.whiteners is not None:
            return self._each(lambda i, j: np.linalg.eigvalsh(w[i] @ y[j] @ w[i].mT))
        return self._each(lambda i, j: np.linalg.eigvals(y[j] @ x[i]))  # type: ignore[arg-type, return-value]

    def deviations(self, larger: bool) -> Floats:
        """|max(λ, 1/λ) - 1|, or the same of the min."""
        values = self.eigenvalues
        return abs(np.where((abs(values) >= 1) == larger, values, 1 / values) - 1)

    def _mean_terms(self, inverses: Floats, own: Floats, others: Floats) -> Floats:
        """[own, other]: the squared Mahalanobis distance under each own matrix."""
        gaps = (others - mean for mean in own)
        return np.array(
            [
                ((gap @ inverse) * gap).sum(axis=1)
                for gap, inverse in zip(gaps, inverses, strict=True)
            ]
        )

    def divergence(self) -> Floats:
        x, y = self.x, self.y
        means = (
            self._mean_terms(x.inverses, x.vectors, y.vectors)
            + self._mean_terms(y.inverses, y.vectors, x.vectors).T
        )
        return (self.size * (self.arithmetic + 1 / self.harmonic - 2) + means) / 2

    def bhattacharyya(self) -> Floats:
        own = (self.x.log_dets[:, None] + self.y.log_dets) / 4

        def joint(i: NDArray[np.intp], j: NDArray[np.intp]) -> Floats:
            middle, gap = (
                (self.x.matrices[i] + self.y.matrices[j]) / 2,
                (self.x.vectors[i] - self.y.vectors[j])[:, :, None],
            )
            return (gap.mT @ np.linalg.solve(middle, gap))[:, 0, 0] / 8 + np.linalg.slogdet(middle)[
                1
            ] / 2

        return self._each(joint, symmetric=True) - own

    def gish(self, means: bool) -> Floats:
        m, n = self.x.points.frames, self.y.points.frames
        own = (m * self.x.log_dets)[:, None] + n * self.y.log_dets

        def joint(i: NDArray[np.intp], j: NDArray[np.intp]) -> Floats:
            a, gap = (
                (m[i] / (m[i] + n[j]))[:, None, None],
                (self.x.vectors[i] - self.y.vectors[j])[:, :, None],
            )
            pooled = a * self.x.matrices[i] + (1 - a) * (
                self.y.matrices[j] + means * a * gap * gap.mT
            )
            return (m[i] + n[j]) * np.linalg.slogdet(pooled)[1]

        return (self._each(joint, symmetric=True) - own) / 2

    def bic(self) -> Floats:
        frames = self.x.points.frames[:, None] + self.y.points.frames
        return self.gish(True) - self.bic_weight * self.size * (self.size + 3) / 4 * np.log(frames)

    def elementwise(self, metric: str) -> Floats:
        return cdist(_flat(self.x.matrices), _flat(self.y.matrices), metric)

    def angular(self) -> Floats:
        x, y = (_flat(side.matrices) for side in (self.x, self.y))
        lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(y, axis=1))
        return 1 - x @ y.T / np.maximum(lengths, 1e-300)

    def largest_singular_value(self) -> Floats:
        return self._each(
            lambda i, j: np.linalg.svdvals(self.y.matrices[j] - self.x.matrices[i])[:, 0],
            symmetric=True,
        )

    def distances(self, name: str, symmetrise: str = "none") -> Floats:
        """`symmetrise` (thesis 6.2) weighs d(X, Y) by X's share of the frames, or of their roots."""
        if symmetrise not in SYMMETRISATIONS:
            raise HTKError(5020, f"{symmetrise} is not one of {', '.join(SYMMETRISATIONS)}")
        forward = _FORMULAE[canonical(name)](self)
        if symmetrise == "none":
            return forward
        swapped = self if self.x is self.y else self._swapped()
        backward = (forward if swapped is self else swapped.distances(name)).T
        power = {"n": 0, "a": 1, "b": 0.5}[symmetrise[-1]]
        m, n = self.x.points.frames[:, None] ** power, self.y.points.frames**power
        share = m / (m + n)
        if symmetrise.startswith("log"):
            return np.maximum(forward, 0) ** share * np.maximum(backward, 0) ** (1 - share)
        return share * forward + (1 - share) * backward


def measure(
    references: Points, tests: Points | None, name: str, symmetrise: str, bic_weight: float
) -> Floats:
    """[reference, test] distances. A large table is found in bands, and takes little more than itself."""
    others = _Side(references if tests is None else tests)
    shape = len(references), len(others.points)
    require_at_most(min(shape), MOST_FOR_PAIRS, "a table of distances")
    if shape[0] * shape[1] <= _PAIRS_AT_ONCE:
        return Pairs(references, tests, bic_weight).distances(name, symmetrise)
    table, step = np.empty(shape), max(_PAIRS_AT_ONCE // shape[1], 1)
    for at in range(0, len(table), step):
        band = references[np.arange(at, min(at + step, len(table)))]
        table[at : at + step] = Pairs(band, others, bic_weight).distances(name, symmetrise)
    return table


_FORMULAE: dict[str, Callable[[Pairs], Floats]] = {
    "d1": lambda p: _log(p.arithmetic / p.harmonic),
    "d2": lambda p: _log(p.arithmetic) - p.log_geometric,
    "d3": lambda p: p.arithmetic - p.log_geometric - 1,
    "d4": lambda p: abs(p.eigenvalues - 1).mean(axis=2),
    "d5": lambda p: p.deviations(larger=False).mean(axis=2),
    "d6": lambda p: p.deviations(larger=True).max(axis=2),
    "d7": lambda p: p.deviations(larger=False).min(axis=2),
    "d8": lambda p: ((p.eigenvalues - 1 / p.eigenvalues) ** 2).mean(axis=2).real,
    "d9": lambda p: np.exp(_log(p.deviations(larger=True)).mean(axis=2)),
    "d10": lambda p: np.exp(_log(p.deviations(larger=False)).mean(axis=2)),
    "d11": lambda p: p.arithmetic,
    "d12": lambda p: np.exp(p.log_geometric),
    "d13": lambda p: p.harmonic,
    "d14": lambda p: _log(p.arithmetic / p.harmonic) - p.log_geometric,
    "d15": lambda p: _log(p.arithmetic**2 / p.harmonic) - p.log_geometric,
    "d16": lambda p: p.arithmetic - p.log_geometric - p.harmonic,
    "d17": Pairs.bhattacharyya,
    "d18": Pairs.divergence,
    "d19": lambda p: p.elementwise("sqeuclidean"),
    "d20": lambda p: p.elementwise("cityblock"),
    "d21": Pairs.angular,
    "d22": Pairs.largest_singular_value,
    "d23": lambda p: cdist(p.x.vectors, p.y.vectors, "sqeuclidean") / p.x.vectors.shape[1],
    "gish": lambda p: p.gish(means=True),
    "gish-covariance": lambda p: p.gish(means=False),
    "bic": Pairs.bic,
}
