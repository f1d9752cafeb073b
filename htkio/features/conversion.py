"""Turning the kind that a file holds into the TARGETKIND that a model wants."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.config import Config
from htkio.errors import HTKError
from htkio.features.kinds import STORAGE, Kind

_WIDEST_WINDOW = 1000

Tracks = NDArray[np.float32]
"""[coefficient, frame]"""


class Derivatives(NamedTuple):
    """How time derivatives are taken."""

    windows: tuple[int, ...] = (2, 2, 2)
    simple: bool = False
    differences_at_ends: bool = False

    @classmethod
    def from_config(cls, config: Config) -> "Derivatives":
        names = "DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW"
        windows = tuple(config.integer(name, 2, least=1) for name in names)
        if max(windows) > _WIDEST_WINDOW:
            raise HTKError(6371, f"{', '.join(names)} cannot exceed {_WIDEST_WINDOW} frames")
        return cls(windows, config.flag("SIMPLEDIFFS"), config.flag("V1COMPAT"))

    def extend(self, orders: list[Tracks], count: int) -> Tracks:
        """These orders, from the statics on, and then their derivatives, up to `count` in all."""
        rows, frames = orders[0].shape
        if not frames:
            return np.empty((count * rows, 0), np.float32)
        margin = max(self.windows)
        table = np.empty((count, rows, frames + 2 * margin), np.float32)
        for order, tracks in enumerate(orders):
            table[order, :, margin:-margin] = tracks
        for order in range(len(orders), count):
            self._differentiate(table[order - 1], table[order], margin, self.windows[order - 1])
        return table.reshape(count * rows, -1)[:, margin:-margin]

    def _differentiate(self, tracks: Tracks, slopes: Tracks, margin: int, window: int) -> None:
        """Rows lie end to end, each between copies of its edges, so every pass is one long run."""
        tracks[:, :margin] = tracks[:, margin, None]
        tracks[:, -margin:] = tracks[:, -margin - 1, None]
        flat, end = tracks.ravel(), tracks.size - margin
        total, lags = slopes.ravel()[margin:end], range(window, (window - 1) * self.simple, -1)
        np.subtract(
            flat[margin + window : end + window], flat[margin - window : end - window], total
        )
        for lag in lags[1:]:
            total *= (lag + 1) / lag  # so that each difference ends up weighted by its lag
            total += flat[margin + lag : end + lag] - flat[margin - lag : end - lag]
        total *= lags[-1] / (2 * sum([lag * lag for lag in lags]))
        frames = tracks.shape[1] - 2 * margin
        if self.differences_at_ends and frames > 1:
            steps, reach = np.diff(tracks[:, margin:-margin]), min(window, frames - 1)
            inside = slopes[:, margin:-margin]
            inside[:, :reach], inside[:, -reach:] = steps[:, :reach], steps[:, -reach:]


@cache
def check_convertible(source: Kind, target: Kind) -> None:
    if source.base != target.base:
        raise ValueError(f"{source.base} coefficients cannot become {target.base}")
    for qualifier, needed in ("AD", "TA", "ND"):
        if target.has(qualifier) and not target.has(needed):
            raise ValueError(f"_{qualifier} needs _{needed}")
    if target.has("N") and not target.energies:
        raise ValueError("_N needs _E or _0")
    if missing := set(target.energies) - set(source.energies):
        raise ValueError(f"the file has no _{missing.pop()}")
    if source.has("Z") and not target.has("Z"):
        raise ValueError("the file's mean has already been removed")
    if source.has("N") or "V" in source.qualifiers | target.qualifiers:
        raise ValueError("a file with _N or _V must be used as it is")


def convert(
    values: NDArray[np.float32],
    source: Kind,
    target: Kind,
    derivatives: Derivatives = Derivatives(),
    mean: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """Convert [frame, coefficient] values. `_Z` subtracts `mean`, or else the values' own."""
    source, target = source.without(STORAGE), target.without(STORAGE)
    if source == target:
        return values
    check_convertible(source, target)
    size = source.order_sizes(values.shape[1])[0]
    orders = [values.T[n * size : (n + 1) * size] for n in range(min(source.orders, target.orders))]

    if source.energies != target.energies:
        plain = size - len(source.energies)
        kept = [*range(plain), *(plain + source.energies.index(q) for q in target.energies)]
        orders = [orders[0][kept]]  # as in HTK, the derivatives are then taken afresh
    if target.has("Z") and not source.has("Z") and len(values):
        statics = orders[0].copy()
        if mean is None:
            mean = statics[: len(statics) - target.has("E")].mean(axis=1, dtype=np.float64)
        statics[: len(mean)] -= mean[: len(statics), None]
        orders[0] = statics
    by_coefficient = derivatives.extend(orders, target.orders)
    if target.has("N"):
        by_coefficient = np.delete(by_coefficient, len(orders[0]) - 1, axis=0)
    return by_coefficient.T


def stream_order(kind: Kind, widths: tuple[int, ...]) -> list[int]:
    """The columns in the order that streams take them.

    In HTK's standard splits into two, three or four, the energies make up the last stream.
    """
    columns, count = list(range(sum(widths))), len(kind.energies)
    if not count or (len(columns) + kind.has("N")) % kind.orders:
        return columns
    sizes = kind.order_sizes(len(columns))
    plain, starts = sizes[0] + kind.has("N") - count, np.cumsum([0, *sizes[:-1]]).tolist()
    coefficients = [start + n for start in starts for n in range(plain)]
    if widths[:-1] not in ((len(coefficients),), (plain,) * kind.orders):
        return columns
    return coefficients + sorted(set(columns) - set(coefficients))


def loudness(features: NDArray[np.floating], kind: Kind) -> NDArray[np.floating] | None:
    """[frame] on some logarithmic scale, if the features say anything of it."""
    statics = features[:, : kind.order_sizes(features.shape[1])[0]]
    if kind.energies and not kind.has("N"):
        return statics[:, -1]
    return statics.mean(axis=1) if kind.base == "FBANK" else None
