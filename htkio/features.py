"""Loading features as an HTK tool sees them under a given configuration."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from htkio.audio import SECOND, Reader
from htkio.coding import Coder, FrontEnd
from htkio.config import Config
from htkio.conversion import Derivatives, convert, stream_order
from htkio.errors import HTKError
from htkio.kinds import STORAGE, Kind
from htkio.lists import ScriptEntry
from htkio.mmf import read_records
from htkio.models import ModelSet
from htkio.normalisation import Normaliser
from htkio.parameters import Parameters, require_finite
from htkio.transforms import InputTransform

_FROM_FILTERBANKS = ("MELSPEC", "FBANK"), ("MELSPEC", "MFCC"), ("FBANK", "MFCC")


def configured_transform(config: Config) -> InputTransform | None:
    """The one that MATTRANFN names."""
    if not (path := config.module("HPARM").text("MATTRANFN")):
        return None
    found = [
        r for r in read_records(path, config.read_order).values() if isinstance(r, InputTransform)
    ]
    if len(found) != 1:
        raise HTKError(7035, f"{path}, which MATTRANFN names, must hold one ~j transform")
    return found[0]


def _apply(
    transform: InputTransform, values: NDArray[np.float32], kind: Kind
) -> NDArray[np.float32]:
    matrix, offset = transform.transform.matrix, transform.transform.offset
    if transform.before_derivatives:
        # It commutes with them, and an offset reaches only the statics.
        offset = np.pad(offset * (not kind.has("Z")), (0, (kind.orders - 1) * len(offset)))
        matrix = np.kron(np.eye(kind.orders), matrix).astype(np.float64)
    elif transform.kind.without(STORAGE) != kind:
        raise ValueError(f"the input transform is for {transform.kind}")
    if matrix.shape[1] != values.shape[1]:
        raise ValueError(
            f"the input transform takes {matrix.shape[1]} coefficients, not {values.shape[1]}"
        )
    return (matrix.astype(np.float32) @ values.T + offset[:, None].astype(np.float32)).T


class FeatureLoader:
    """Reads parameter files or audio, and converts them to TARGETKIND. Safe to share between threads."""

    def __init__(
        self, config: Config | None = None, module: str = "HPARM", coder: type[Coder] = Coder
    ) -> None:
        settings = (config or Config()).module(module, "HPARM")
        self.target = settings.get("TARGETKIND", Kind("ANON"), Kind.parse)
        self.derivatives = Derivatives.from_config(settings)
        self.normaliser = Normaliser(settings)
        self.transform = configured_transform(settings)
        self.reader, self.coder = Reader(settings), coder(FrontEnd.from_config(settings))
        self.folder = ""

    def __getstate__(self) -> dict[str, object]:
        """A copy in another process finds relative paths where this one does."""
        return {**vars(self), "folder": os.path.abspath(self.folder)}

    def seconds_per_frame(self, path: str) -> float:
        """Audio's frames are a whole number of samples apart, which need not be TARGETRATE."""
        extent = self.reader.extent(os.path.join(self.folder, path))
        if not extent.is_audio or not self.coder.front.targetrate:
            return extent.period / SECOND
        try:
            _, step = self.coder.front.framing(self.reader.period or extent.period)
        except ValueError as problem:
            raise HTKError(6322, f"cannot code {path}: {problem}") from None
        return step * self.reader.sample_period(extent) / SECOND

    def _statics(self, stored: Parameters, target: Kind, name: str) -> Parameters:
        """Change the base kind, if that is needed and can be done."""
        source = stored.kind
        if source.base == "WAVEFORM" != target.base:
            require_finite((coded := self.coder.code(stored, target)).values, name)
            return coded
        if (source.base, target.base) not in _FROM_FILTERBANKS or source.qualifiers & {"N", "Z"}:
            return stored
        tracks = stored.values.T[: source.order_sizes(stored.values.shape[1])[0]]
        banks, energy = np.split(tracks, [len(tracks) - source.has("E")])
        statics = np.vstack(
            [self.coder.from_filterbank(banks, source.base, target), energy], dtype=np.float32
        )
        zeroth = target.qualifiers & {"0"} if target.base == "MFCC" else frozenset()
        return Parameters(
            statics.T, Kind(target.base, source.qualifiers & {"E"} | zeroth), stored.period
        )

    def load(self, entry: ScriptEntry | str, models: ModelSet | None = None) -> Parameters:
        """With `models`, the features pass through their input transform and into their streams."""
        if isinstance(entry, str):
            entry = ScriptEntry.parse(entry)
        stored = self.reader.read(
            os.path.join(self.folder, entry.path), entry.frames, entry.channel
        )
        source = stored.kind
        target = self.target.without(STORAGE)
        if target.base == "ANON":
            target = Kind(source.base, target.qualifiers or source.qualifiers - STORAGE)
        transform = (models and models.input_transform) or self.transform
        try:
            values, statics, period = self._statics(stored, target, entry.path)
            mean = self.normaliser.mean(entry.logical, statics, values.shape[1], target)
            values = convert(values, statics, target, self.derivatives, mean)
            if transform is not None:
                values = _apply(transform, values, target)
        except HTKError:
            raise
        except ValueError as problem:
            raise HTKError(
                6322, f"{entry.path} holds {source}, which cannot give {target}: {problem}"
            ) from None
        values = self.normaliser.scale(entry.logical, values, target)
        if models is not None and models.streams > 1 and models.width == values.shape[1]:
            values = values.T[stream_order(target, models.options.stream_widths)].T
        return Parameters(values, target, period)


def load_alike(
    loader: FeatureLoader, entries: Sequence[ScriptEntry]
) -> list[Callable[[], NDArray[np.float32]]]:
    """For each entry, a function that loads its features and checks that they are like the first's."""
    first = loader.load(entries[0])
    if first.kind.base == "WAVEFORM":
        raise HTKError(6371, f"{entries[0].path} is audio: the configuration needs a TARGETKIND")

    def load(entry: ScriptEntry) -> NDArray[np.float32]:
        values, kind, _ = loader.load(entry)
        if (kind, values.shape[1]) != (first.kind, first.values.shape[1]):
            raise HTKError(6371, f"{entry.path} holds other features than {entries[0].path}")
        return values

    return [partial(load, entry) for entry in entries]
