"""Loading features as an HTK tool sees them under a given configuration."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from htkio.config import Config, Setting
from htkio.corpus.scripts import ScriptEntry
from htkio.errors import HTKError, UnsupportedError
from htkio.features.conversion import Derivatives, convert, stream_order
from htkio.features.kinds import STORAGE, Kind
from htkio.features.normalisation import Normaliser
from htkio.features.parameters import Parameters, require_finite
from htkio.frontend.audio import Extent, Reader
from htkio.frontend.coding import Coder, FrontEnd
from htkio.frontend.sounds import SECOND
from htkio.models.sets import ModelSet
from htkio.models.transforms import InputTransform

_USUAL_CODING = """TARGETKIND=PLP_0_D_A TARGETRATE=100000 WINDOWSIZE=250000 ZMEANSOURCE=T USEPOWER=T
NUMCHANS=24"""
_HIGHEST_HERTZ = 8000
_LINEAR_PREDICTION = "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC"
_FROM_FILTERBANKS = ("MELSPEC", "FBANK"), ("MELSPEC", "MFCC"), ("FBANK", "MFCC")


def configured_transform(config: Config) -> InputTransform | None:
    """The one that MATTRANFN names."""
    if not (path := config.module("HPARM").text("MATTRANFN")):
        return None
    from htkio.models.mmf import read_records  # coding should not wait for the models' grammar

    found = [
        r for r in read_records(path, config.read_order).values() if isinstance(r, InputTransform)
    ]
    if len(found) != 1:
        raise HTKError(7035, f"{path}, which MATTRANFN names, must hold one ~j transform")
    return found[0]


def with_usual_coding(config: Config, paths: Sequence[str]) -> Config:
    """Audio with no TARGETKIND becomes PLP, over a band that all the files have."""
    reader = Reader(config)
    if "TARGETKIND" in config.module("HPARM") or not reader.extent(paths[0]).is_audio:
        return config
    period = reader.period or max(reader.extent(path).period for path in dict.fromkeys(paths))
    usual = f"{_USUAL_CODING} HIFREQ={min(SECOND / period / 2, _HIGHEST_HERTZ):.0f}"
    settings = (Setting("", *word.partition("=")[::2]) for word in usual.split())
    return Config([*settings, *config.settings])


def _refuse_unsupported(source: Kind, target: Kind, name: str) -> None:
    """Files of these kinds can be used, but not made."""
    if target.base != source.base and target.base in _LINEAR_PREDICTION:
        work = "LPC coding"
    elif target.base == "DISCRETE" != source.base or target.has("V") > source.has("V"):
        work = "vector quantisation"
    else:
        return
    raise UnsupportedError(6322, f"{name}: {work}, which {target} needs, is not supported")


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

    def target_for(self, stored: Kind) -> Kind:
        """The kind that a file of the stored kind loads as."""
        target = self.target.without(STORAGE)
        if target.base != "ANON":
            return target
        return Kind(stored.base, target.qualifiers or stored.qualifiers - STORAGE)

    def extent(self, path: str) -> Extent:
        """What the file's header says."""
        return self.reader.extent(os.path.join(self.folder, path))

    def seconds_per_frame(self, extent: Extent) -> float:
        """Audio's frames are a whole number of samples apart, which need not be TARGETRATE."""
        if not extent.is_audio or not self.coder.front.targetrate:
            return extent.period / SECOND
        try:
            _, step = self.coder.front.framing(self.reader.period or extent.period)
        except ValueError as problem:
            raise HTKError(6322, f"cannot code audio: {problem}") from None
        return step * self.reader.sample_period(extent) / SECOND

    def _statics(self, stored: Parameters, target: Kind, name: str) -> Parameters:
        """Change the base kind, if that is needed and can be done."""
        source = stored.kind
        _refuse_unsupported(source, target, name)
        if source.base == "WAVEFORM" != target.base:
            require_finite((coded := self.coder.code(stored, target)).values, name)
            return coded
        if (source.base, target.base) not in _FROM_FILTERBANKS or source.qualifiers & {"N", "Z"}:
            return stored
        by_coefficient = stored.values.T[: source.order_sizes(stored.values.shape[1])[0]]
        banks, energy = np.split(by_coefficient, [len(by_coefficient) - source.has("E")])
        statics = np.vstack(
            [self.coder.from_filterbank(banks, source.base, target), energy], dtype=np.float32
        )
        zeroth = target.qualifiers & {"0"} if target.base == "MFCC" else frozenset()
        return Parameters(
            statics.T, Kind(target.base, source.qualifiers & {"E"} | zeroth), stored.period
        )

    def load(self, entry: ScriptEntry | str, models: ModelSet | None = None) -> Parameters:
        """[frame, coefficient] values, with their kind and period.

        With `models`, the features pass through their input transform and into their streams."""
        if isinstance(entry, str):
            entry = ScriptEntry.parse(entry)
        stored = self.reader.read(
            os.path.join(self.folder, entry.path), entry.frames, entry.channel
        )
        source, target = stored.kind, self.target_for(stored.kind)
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
