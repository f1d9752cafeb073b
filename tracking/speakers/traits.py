"""What is known of the voices in some stretches of speech."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.features.blanks import without_blanks
from htkio.features.moments import Moments
from htkio.reprs import brief
from mllr import SegmentStatistics
from tracking.evidence.records import Evidence
from tracking.neural.voiceprints import VOICEPRINTS

OF_AUDIO = "resemblyzer_embeddings", "onnx_embeddings"
EMBEDDINGS = *OF_AUDIO, VOICEPRINTS
"""The arrays of the evidence that are known to be voices'."""


@brief
class Traits(NamedTuple):
    """Everything has a row for each stretch."""

    moments: Moments
    order_sizes: tuple[int, ...]
    period: float
    embeddings: Mapping[str, NDArray[np.floating]] = {}
    transforms: SegmentStatistics | None = None
    """MLLRMEAN statistics, if the models know sounds and were trained on other voices"""

    @classmethod
    def of(cls, evidence: Evidence) -> "Traits":
        return cls(
            evidence.moments,
            evidence.order_sizes,
            evidence.period,
            {name: own for name, own in evidence.arrays.items() if name in EMBEDDINGS},
            None if evidence.coarse else evidence.voices,
        )

    @classmethod
    def of_frames(
        cls, stretches: Iterable[NDArray[np.floating]], order_sizes: Sequence[int], period: float
    ) -> "Traits":
        """From each stretch's [frame, coefficient] features."""
        size = sum(order_sizes[:2])
        return cls(
            Moments.of(without_blanks(own[:, :size]) for own in stretches),
            tuple(order_sizes[:2]),
            period,
        )

    @property
    def seconds(self) -> NDArray[np.floating]:
        return self.moments.frames * self.period

    def with_embeddings(self, more: Mapping[str, NDArray[np.floating]]) -> "Traits":
        return self._replace(embeddings={**self.embeddings, **more})

    def followed_by(self, other: "Traits") -> "Traits":
        """With the kinds of evidence that both have, other than transforms."""
        size = min(own.moments.means.shape[1] for own in (self, other))
        moments = (
            Moments(frames, means[:, :size], covariances[:, :size, :size])
            for frames, means, covariances in (self.moments, other.moments)
        )
        embeddings = {
            name: np.concatenate([own, other.embeddings[name]])
            for name, own in self.embeddings.items()
            if name in other.embeddings
        }
        return self._replace(moments=Moments.join(moments), embeddings=embeddings, transforms=None)
