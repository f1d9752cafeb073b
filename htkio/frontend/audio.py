"""Reading and writing waveforms. Samples keep the scale of 16-bit integers, as in HTK."""

import io
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.config import Config
from htkio.errors import HTKError, UnsupportedError, warn
from htkio.features.kinds import Kind
from htkio.features.parameters import ForeignFileError, Parameters, read_header, read_parameters
from htkio.files import StrPath
from htkio.filters import filtered
from htkio.frontend import sounds
from htkio.frontend.sounds import SECOND, Sound

WAVEFORM = Kind("WAVEFORM")

FORMATS = "HTK", "WAV", "WAVE", "FLAC", "NIST", "TIMIT", "AIFF", "SUNAU8", "NOHEAD"
_ONLY_IN_HTK = "ALIEN", "ESIG", "ESPS", "HAUDIO", "OGI", "SCRIBE", "SDES1"
_SAME_RATE = 0.005  # configurations round their periods
_CANCELLED = 0.1  # of the channels' power; unrelated channels keep a half


class Extent(NamedTuple):
    count: int  # type: ignore[assignment]
    """Frames, or samples if the file is audio."""
    period: float
    kind: Kind
    channels: int = 1

    @property
    def is_audio(self) -> bool:
        return self.kind.base == "WAVEFORM"


def _mix(samples: NDArray[Any], path: StrPath) -> NDArray[np.float32]:
    """The mean of [sample, channel], with any channel that would cancel the others inverted."""
    some = samples[:: len(samples) // 100_000 + 1].astype(np.float64)
    centred = some - some.sum(axis=0) / max(len(some), 1)
    products = centred.T @ centred
    if products.mean() >= _CANCELLED * 2 / len(products) * products.diagonal().mean():
        return samples.mean(axis=1, keepdims=True, dtype=np.float32)
    warn(
        f"{path}: its channels have opposite polarity and would cancel, so one is inverted",
        "polarity",
    )
    signs = np.where(products[products.diagonal().argmax()] < 0, -1, 1) / len(products)
    return samples @ signs[:, None].astype(np.float32)


def _rate(period: float) -> int:
    """Periods get rounded, and every usual rate is a multiple of 25 Hz."""
    return 25 * max(round(SECOND / period / 25), 1)


def _resample(sound: Parameters, period: float, path: StrPath) -> NDArray[np.float32]:
    import soxr

    old, new = _rate(sound.period), _rate(period)
    warn(f"{path} is resampled from {old} Hz to {new} Hz, which SOURCERATE asks for", f"{old} Hz")
    return np.asarray(soxr.resample(sound.values.astype(np.float32), old, new))


class Reader:
    """Reads a file of frames or of samples, whichever its header says, under a configuration."""

    def __init__(self, config: Config) -> None:
        settings = config.module("HWAVE", "HPARM")
        self.order, self.period = config.read_order, settings.number("SOURCERATE", 0, least=0)
        if (named := settings.text("SOURCEFORMAT").upper()) in _ONLY_IN_HTK:
            raise UnsupportedError(6270, f"reading the {named} format is not supported")
        self.format = settings.choice("SOURCEFORMAT", *FORMATS)
        self.raw_type = "<i2" if settings.text("BYTEORDER", "VAX").upper() == "VAX" else ">i2"
        mode = settings.choice("STEREOMODE", "SUM", "LEFT", "RIGHT")
        self.channel = {"LEFT": 1, "RIGHT": 2}.get(mode)
        self.mixing_is_asked_for = "STEREOMODE" in settings
        is_audio = settings.text("SOURCEKIND").upper() == "WAVEFORM" or self.format != "HTK"
        self.filter = config.module("HSHELL").text("HWAVEFILTER" if is_audio else "HPARMFILTER")
        if self.format == "NOHEAD" and not self.period:
            raise HTKError(6230, "SOURCEFORMAT = NOHEAD needs a SOURCERATE")

    def _sound(self, path: StrPath) -> Sound:
        if sound := sounds.seekable_sound(path):
            return sound
        if self.format == "NOHEAD":
            return sounds.headless_sound(path, self.raw_type, self.period)
        return (self.format == "TIMIT" and sounds.timit_sound(path)) or sounds.decoded_sound(path)

    def extent(self, path: StrPath) -> Extent:
        with filtered(self.filter, path) as file:
            if self.format != "NOHEAD":
                with suppress(ForeignFileError):
                    header = read_header(file, self.order)
                    return Extent(header.frames, header.period, header.kind)
            count, period, channels, _ = self._sound(file)
        return Extent(count, period, WAVEFORM, channels)

    def read(
        self, path: StrPath, span: tuple[int, int] | None = None, channel: int | None = None
    ) -> Parameters:
        """A waveform is [sample, 1], at SOURCERATE if that is set.

        `span` counts the file's rows, and `channel` counts from 1.
        """
        with filtered(self.filter, path) as file:
            found = self._read(file, span)
        is_audio = found.kind.base == "WAVEFORM"
        if channel is not None and not 1 <= channel <= (found.values.shape[1] if is_audio else 1):
            raise HTKError(6313, f"{path} has no channel {channel}")
        return self._as_configured(found, path, channel or self.channel) if is_audio else found

    def _read(self, path: StrPath, span: tuple[int, int] | None) -> Parameters:
        if self.format != "NOHEAD":
            with suppress(ForeignFileError):
                return read_parameters(path, span, self.order)
        count, period, _, read = self._sound(path)
        first, last = span or (0, count - 1)
        if span and not 0 <= first <= last < count:
            raise HTKError(
                6313, f"{path} has samples 0 to {count - 1}, so no segment [{first},{last}]"
            )
        return Parameters(read(first, last + 1), WAVEFORM, period)

    def _as_configured(self, sound: Parameters, path: StrPath, channel: int | None) -> Parameters:
        if (channels := sound.values.shape[1]) > 1 and channel:
            sound = sound._replace(values=sound.values[:, channel - 1, None])
        elif channels > 1:
            if not self.mixing_is_asked_for:
                warn(
                    f"{path}: its {channels} channels are mixed; STEREOMODE can choose one",
                    "mixing",
                )
            sound = sound._replace(values=_mix(sound.values, path))
        if self.period and abs(sound.period / self.period - 1) > _SAME_RATE:
            sound = sound._replace(values=_resample(sound, self.period, path))
        return sound._replace(period=self.period or sound.period)

    def sample_period(self, extent: Extent) -> float:
        """The true time between the samples that `read` gives, which SOURCERATE may have rounded."""
        if self.period and abs(extent.period / self.period - 1) > _SAME_RATE:
            return SECOND / _rate(self.period)
        return extent.period


def format_audio(sound: Parameters, container: str) -> bytes:
    """16-bit WAV, FLAC, NIST or AIFF."""
    import soundfile

    samples = np.clip(np.rint(sound.values), -32768, 32767).astype(np.int16)
    soundfile.write(
        out := io.BytesIO(), samples, round(SECOND / sound.period), "PCM_16", format=container
    )
    return out.getvalue()
