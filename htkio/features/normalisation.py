"""Side-based cepstral mean and variance normalisation, and the files that HCompV writes for it."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.config import Config
from htkio.errors import HTKError
from htkio.features.kinds import STORAGE, Kind
from htkio.files import StrPath, read_bytes
from htkio.masks import apply_mask
from htkio.models.macros.emitter import Emitter
from htkio.models.macros.scanner import Scanner

Vector = NDArray[np.float32]


class Side(NamedTuple):
    """A speaker's or a conversation side's moments."""

    kind: Kind
    frames: int | None = None
    mean: Vector | None = None
    variance: Vector | None = None


def read_side(path: StrPath) -> Side:
    scanner = Scanner(read_bytes(path, 6310), path)
    scanner.expect("CEPSNORM")
    kind = scanner.kind()
    frames = scanner.integer(0, 1 << 62) if scanner.accept("NFRAMES") else None
    mean, variance = (
        scanner.reals(scanner.integer()) if scanner.accept(name) else None
        for name in ("MEAN", "VARIANCE")
    )
    return Side(kind, frames, mean, variance)


def format_side(side: Side) -> bytes:
    out = Emitter()
    out.text(f"<CEPSNORM> <{side.kind}>\n")
    if side.frames is not None:
        out.text(f"<NFRAMES> {side.frames}\n")
    for keyword, vector in ("MEAN", side.mean), ("VARIANCE", side.variance):
        if vector is not None:
            out.vector(keyword, vector)
    return out.content()


def side_path(folder: str, mask: str, path_mask: str, file: str) -> str:
    """Where a file's side is kept, which is always inside the folder."""
    parts = [apply_mask(each, file) for each in (path_mask, mask) if each]
    if not parts[-1] or ".." in "/".join(parts).split("/"):
        raise HTKError(6376, f"the mask {mask} gives {file} the unusable name '{'/'.join(parts)}'")
    return os.path.join(folder, *(part.lstrip("/") for part in parts))


class Normaliser:
    """Follows the CMEAN and VARSCALE variables."""

    def __init__(self, config: Config) -> None:
        self._sides: dict[str, Side] = {}
        self._places = {}
        for prefix in "CMEAN", "VARSCALE":
            folder, mask, path_mask = (
                config.text(prefix + part) for part in ("DIR", "MASK", "PATHMASK")
            )
            if bool(folder) != bool(mask):
                raise HTKError(6376, f"{prefix}DIR and {prefix}MASK must be set together")
            if folder:
                self._places[prefix] = os.path.abspath(folder), mask, path_mask
        self.target_variance: Vector | None = None
        if bool(path := config.text("VARSCALEFN")) != ("VARSCALE" in self._places):
            raise HTKError(6376, "VARSCALEFN and VARSCALEDIR must be set together")
        if path:
            scanner = Scanner(read_bytes(path, 6310), path)
            scanner.expect("VARSCALE")
            self.target_variance = scanner.reals(scanner.integer())
            if self.target_variance.min() <= 0:
                raise scanner.error("a variance above is not positive")

    def _read(self, path: str) -> Side:
        if path not in self._sides:
            self._sides[path] = read_side(path)
        return self._sides[path]

    def mean(self, file: str, source: Kind, width: int, target: Kind) -> Vector | None:
        """What to subtract from the target's statics, if there is a side mean and `_Z` is added."""
        if "CMEAN" not in self._places or source.has("Z") or not target.has("Z"):
            return None
        side = self._read(path := side_path(*self._places["CMEAN"], file))
        statics = source.order_sizes(width)[0] - len(source.energies) + len(target.energies)
        if (
            side.mean is None
            or side.kind.base != target.base
            or side.kind.energies != target.energies
            or len(side.mean) < statics
        ):
            raise HTKError(
                6376, f"{path} does not hold a mean for the {statics} statics of {target}"
            )
        return side.mean[:statics]

    def scale(self, file: str, values: NDArray[np.float32], kind: Kind) -> NDArray[np.float32]:
        """[frame, coefficient] values with the side's variance made the target's."""
        if self.target_variance is None:
            return values
        side = self._read(path := side_path(*self._places["VARSCALE"], file))
        if side.variance is None or side.kind.without(STORAGE) != kind:
            raise HTKError(6376, f"{path} does not hold a variance of kind {kind}")
        if not len(side.variance) == len(self.target_variance) == values.shape[1]:
            raise HTKError(
                6376, f"{path} and VARSCALEFN must both have {values.shape[1]} variances"
            )
        if side.variance.min() <= 0:
            raise HTKError(6376, f"{path} has a variance that is not positive")
        return values * np.sqrt(self.target_variance / side.variance)
