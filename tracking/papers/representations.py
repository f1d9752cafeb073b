"""What stands for a segment: a matrix and a vector (thesis 2.1, 3.2, 3.3 and 6.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import starts_of, to_numpy
from htkio import HTKError, Segment
from htkio.corpus.segments import USUAL_PERIOD
from htkio.features.moments import Moments
from htkio.reprs import brief
from tracking.data import Data, Progress
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import supervectors
from tracking.papers.names import REPRESENTATIONS

Floats = NDArray[np.floating]
KINDS = {"data": "CMLLR", "model": "MLLRMEAN"}


@dataclass(frozen=True, eq=False)
class Points:
    """Some segments under one representation. They index like an array."""

    matrices: Floats
    """[segment, row, column]"""
    vectors: Floats
    """[segment, row]: the mean or the offset"""
    frames: NDArray[np.int64]
    names: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Any) -> "Points":
        return Points(
            self.matrices[index], self.vectors[index], self.frames[index], self.names[index]
        )

    @property
    def is_square(self) -> bool:
        return self.matrices.shape[1] == self.matrices.shape[2]


_FORMS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "matrix": lambda a, b: a,
    "offset": lambda a, b: b[:, :, None],
    "both": lambda a, b: np.concatenate([a, b[:, :, None]], axis=2),
    "a+at": lambda a, b: a + a.mT,
    "aat": lambda a, b: a @ a.mT,
    "ata": lambda a, b: a.mT @ a,
}


@brief
@dataclass(eq=False)
class Sources:
    """What representations are made from: features, alignments, or HTK's files."""

    segments: Sequence[Segment]
    order_sizes: tuple[int, ...]
    frames: NDArray[np.int64]
    moments: Moments | None = None
    transforms: dict[str, Floats] = field(default_factory=dict)
    """By kind: [segment, row, column]"""
    evidence: Evidence | None = None
    prior_frames: float = 0.0
    """For transforms estimated from the evidence. The thesis has no prior."""
    period: float = USUAL_PERIOD

    @classmethod
    def of(cls, evidence: Evidence) -> "Sources":
        """For every representation."""
        main, moments = evidence.main, evidence.moments
        return cls(
            main.segments,
            evidence.order_sizes,
            main.frames,
            moments,
            {},
            evidence,
            period=evidence.period,
        )

    @classmethod
    def of_data(
        cls, data: Data, needs_transforms: bool, on_progress: Progress = lambda segments: None
    ) -> "Sources":
        """The features are aligned only if transforms are needed."""
        if needs_transforms or data.stats:
            return cls.of(data.observe(on_progress))
        corpus, moments = data.corpus, Moments.of(data.corpus.features())
        sizes = corpus.kind.order_sizes(moments.means.shape[1])
        return cls(corpus.segments, sizes, moments.frames, moments, period=corpus.period)

    @property
    def names(self) -> list[str]:
        return [segment.name for segment in self.segments]

    @property
    def usual(self) -> str:
        """The plainest representation that these sources allow."""
        if self.moments is not None:
            return "covariance"
        return "data-matrix" if "CMLLR" in self.transforms else "model-matrix"

    def _transforms(self, kind: str) -> tuple[Floats, Floats]:
        if kind not in self.transforms:
            if self.evidence is None:
                raise HTKError(
                    5020, f"this representation needs {kind} transforms, or models to estimate them"
                )
            segments = self.evidence.by_kind[kind]
            streams = to_numpy(segments.estimate(segments.statistics, self.prior_frames).transforms)
            count, width = streams.shape[1:3]
            matrices = np.einsum("nsij,st->nsitj", streams[..., :-1], np.eye(count))
            offsets = streams[..., -1].reshape(-1, count * width, 1)
            self.transforms[kind] = np.concatenate(
                [matrices.reshape(len(offsets), count * width, -1), offsets], axis=2
            )
        return self.transforms[kind][:, :, :-1], self.transforms[kind][:, :, -1]

    def _columns(self, coefficients: str) -> NDArray[np.intp]:
        starts, orders = starts_of(self.order_sizes), "sdat"[: len(self.order_sizes)]
        if coefficients == "all":
            return np.arange(starts[-1])
        if not coefficients or not set(coefficients) <= set(orders):
            raise HTKError(
                5020, f"these features have the coefficients {orders}, so not {coefficients}"
            )
        return np.concatenate(
            [
                np.arange(starts[n], starts[n + 1])
                for n, order in enumerate(orders)
                if order in coefficients
            ]
        )

    def _gaussians(self, name: str) -> tuple[Floats, Floats]:
        if self.moments is None:
            raise HTKError(5020, f"the {name} representation needs features or covariance files")
        _, means, covariances = self.moments
        if name == "correlation":
            return covariances + means[:, :, None] * means[:, None], means
        if name == "covariance":
            return covariances, means
        a, b = self._transforms("CMLLR")
        if name == "inverse-transformed":
            a = np.linalg.inv(a)
            b = -(a @ b[:, :, None])[:, :, 0]
        return a @ covariances @ a.mT, (a @ means[:, :, None])[:, :, 0] + b

    def points(self, name: str, coefficients: str = "s") -> Points:
        """`coefficients` is `all`, or letters for statics, deltas, accelerations and thirds."""
        if name not in REPRESENTATIONS:
            raise HTKError(
                5020, f"there is no representation {name}; choose from {', '.join(REPRESENTATIONS)}"
            )
        kept, (basis, _, form) = self._columns(coefficients), name.partition("-")
        if form == "supervector":
            if self.evidence is None:
                raise HTKError(5020, f"the {name} representation needs features, labels and models")
            rows = supervectors(self.evidence.by_kind[KINDS[basis]])
            matrices: Floats = rows.reshape(len(rows), 1, -1, rows.shape[3])[:, :, kept].reshape(
                len(rows), -1, 1
            )
            vectors: Floats = matrices[:, :, 0]
        else:
            matrices, vectors = (
                self._transforms(KINDS[basis]) if basis in KINDS else self._gaussians(name)
            )
            matrices, vectors = matrices[:, kept[:, None], kept], vectors[:, kept]
            if basis in KINDS:
                matrices = _FORMS[form](matrices, vectors)
        return Points(np.ascontiguousarray(matrices), vectors, self.frames, np.array(self.names))
