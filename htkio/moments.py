"""The mean and covariance of many files' frames, and flat-start models made from them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from htkio.errors import HTKError
from htkio.models import ModelSet

Doubles = NDArray[np.float64]


class RunningMoments:
    """Sums in float64 about the first frame, so that a large mean costs no accuracy."""

    def __init__(self, full: bool = False) -> None:
        self.full, self.frames = full, 0
        self._origin = self._sums = self._squares = np.zeros(1)

    def add(self, values: NDArray[np.floating]) -> None:
        """[frame, coefficient]"""
        if not len(values):
            return
        if not self.frames:
            self._origin = values[0].astype(np.float64)
        tracks = values.T.astype(np.float64)
        tracks -= self._origin[:, None]
        self.frames += len(values)
        self._sums = self._sums + tracks @ np.ones(len(values))
        self._squares = self._squares + (
            tracks @ tracks.T if self.full else np.vecdot(tracks, tracks)
        )

    def merge(self, other: "RunningMoments") -> None:
        if not self.frames:
            self._origin = other._origin
        if other.frames:
            gap = other.mean - self._origin
            self.frames += other.frames
            self._sums = self._sums + other.frames * gap
            self._squares = self._squares + other.frames * (
                other.covariance + (np.outer(gap, gap) if self.full else gap**2)
            )

    def require_frames(self, where: str) -> None:
        if self.frames < 2:
            raise HTKError(2021, f"there are only {self.frames} frames {where}")

    @property
    def mean(self) -> Doubles:
        return self._origin + self._sums / self.frames

    @property
    def covariance(self) -> Doubles:
        """Divided by the number of frames; only the diagonal unless `full`."""
        shift = self._sums / self.frames
        return self._squares / self.frames - (np.outer(shift, shift) if self.full else shift**2)


def flat_start(
    models: ModelSet, moments: RunningMoments, least_variance: float = 0.0, means: bool = True
) -> tuple[ModelSet, Doubles]:
    """Give the listed models' Gaussians the data's moments. Also returns the floored variances."""
    covariance = moments.covariance if moments.full else np.diag(moments.covariance)
    variances = np.maximum(np.diag(covariance), least_variance)
    if not variances.min() > 0:
        raise HTKError(
            2021, f"coefficient {variances.argmin() + 1} never changes; floor its variance with -v"
        )
    np.fill_diagonal(covariance, variances)
    new = replace(
        models,
        means=models.means.copy(),
        variances=models.variances.copy(),
        inverse_covariances=models.inverse_covariances.copy(),
    )
    listed, start = np.unique(models.mixtures.gaussian[models.listed_components()]), 0
    for stream, width in enumerate(models.options.stream_widths):
        own, part = listed[models.gaussian_streams[listed] == stream], slice(start, start + width)
        rows, full = models.gaussians.covariance[own], models.gaussians.full[own]
        if means:
            new.means[models.gaussians.mean[own], :width] = moments.mean[part]
        new.variances[rows[~full], :width] = variances[part]
        if full.any():
            scales = variances[part] ** -0.5
            if np.linalg.eigvalsh(covariance[part, part] * np.outer(scales, scales))[0] < 1e-6:
                raise HTKError(2021, f"the covariance of these {moments.frames} frames is singular")
            new.inverse_covariances[rows[full], :width, :width] = np.linalg.inv(
                covariance[part, part]
            )
        start += width
    return new.with_fresh_gconsts(), variances
