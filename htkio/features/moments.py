"""The mean and covariance of runs of frames."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.reprs import brief


@brief
class Moments(NamedTuple):
    """Each is taken about its own mean in float64, so that a large mean costs no accuracy."""

    frames: NDArray[np.int64]
    """[segment]"""
    means: NDArray[np.floating]
    """[segment, coefficient]"""
    covariances: NDArray[np.floating]
    """[segment, coefficient, coefficient], or only the diagonals; divided by the number of frames"""

    @classmethod
    def of(cls, features: Iterable[NDArray[np.floating]], full: bool = True) -> "Moments":
        """From each segment's [frame, coefficient] features."""
        rows = []
        for values in features:
            centred, count = values.T.astype(np.float64), max(len(values), 1)
            mean = centred @ np.ones(len(values)) / count
            centred -= mean[:, None]
            squares = centred @ centred.T if full else np.vecdot(centred, centred)
            rows.append((len(values), mean, squares / count))
        return cls(*map(np.array, zip(*rows, strict=True)))

    @classmethod
    def join(cls, parts: Iterable["Moments"]) -> "Moments":
        """The parts' segments in turn."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def pool(self, labels: NDArray[np.intp]) -> "Moments":
        """Those of all the frames with each label from 0, given a label for each segment."""
        frames = np.bincount(labels, self.frames).astype(np.int64)
        shares = self.frames / np.maximum(frames, 1)[labels]

        def average(table: NDArray[np.floating]) -> NDArray[np.floating]:
            sums = np.zeros((len(frames), *table.shape[1:]))
            np.add.at(sums, labels, (table.T * shares).T)
            return sums

        means = average(self.means)
        gaps = self.means - means[labels]
        spread = gaps[:, :, None] * gaps[:, None] if self.covariances.ndim == 3 else gaps**2
        return Moments(frames, means, average(self.covariances + spread))
