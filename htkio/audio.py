"""Reading and writing waveforms. Samples keep the scale of 16-bit integers, as in HTK."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.config import Config
from htkio.errors import HTKError, warn
from htkio.files import StrPath, read_bytes
from htkio.filters import filtered
from htkio.kinds import Kind
from htkio.parameters import (
    AUDIO_SIGNATURES,
    Parameters,
    read_header,
    read_parameters,
    require_finite,
)

WAVEFORM = Kind("WAVEFORM")
SECOND = 10_000_000
"""In HTK's units of time."""

FORMATS = "HTK", "WAV", "WAVE", "FLAC", "NIST", "AIFF", "SUNAU8", "NOHEAD"
_BLOCK = 1 << 24  # samples
_LOUDEST = 32768  # some programs write floats on the scale of 16 bits
_SAME_RATE = 0.005  # configurations round their periods


class Extent(NamedTuple):
    count: int  # type: ignore[assignment]
    """Frames, or samples if the file is audio."""
    period: float
    is_audio: bool


@contextmanager
def _sound(path: StrPath) -> Iterator[Any]:
    import soundfile

    try:
        with soundfile.SoundFile(os.fsencode(path)) as sound:
            yield sound
    except soundfile.LibsndfileError as problem:
        raise HTKError(6250, f"cannot read the audio in {path}: {problem.error_string}") from None


def _has_audio_header(path: StrPath) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(4) in AUDIO_SIGNATURES
    except OSError:
        return False  # the reader of parameter files will say why


def _decode(path: StrPath, first: int, count: int) -> NDArray[Any]:
    """[sample, channel], read in blocks, as only decoding shows whether a header's count is true."""
    with _sound(path) as sound:
        sound.seek(first)
        exact, blocks = sound.subtype == "PCM_16", []
        for start in range(0, count or 1, step := _BLOCK // sound.channels):
            wanted = min(step, count - start)
            blocks.append(sound.read(wanted, "int16" if exact else "float32", always_2d=True))
            if len(blocks[-1]) < wanted:
                raise HTKError(
                    6250, f"{path} is truncated: it has fewer samples than its header says"
                )
    samples = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
    if not exact:
        require_finite(samples, path, first)
        samples = np.clip(samples, -_LOUDEST, _LOUDEST) * 32768
    return samples


class Reader:
    """Reads a file of frames or of samples, whichever its header says, under a configuration."""

    def __init__(self, config: Config) -> None:
        settings = config.module("HWAVE", "HPARM")
        self.order, self.period = config.read_order, settings.number("SOURCERATE", 0, least=0)
        self.headless = settings.choice("SOURCEFORMAT", *FORMATS) == "NOHEAD"
        self.raw_type = "<i2" if settings.text("BYTEORDER", "VAX").upper() == "VAX" else ">i2"
        self.channel = {"LEFT": 0, "RIGHT": 1}.get(
            settings.choice("STEREOMODE", "SUM", "LEFT", "RIGHT")
        )
        self.mixing_is_asked_for = "STEREOMODE" in settings
        kind, container = settings.text("SOURCEKIND").upper(), settings.text("SOURCEFORMAT", "HTK")
        is_audio = kind == "WAVEFORM" or container.upper() != "HTK"
        self.filter = config.module("HSHELL").text("HWAVEFILTER" if is_audio else "HPARMFILTER")
        if self.headless and not self.period:
            raise HTKError(6230, "SOURCEFORMAT = NOHEAD needs a SOURCERATE")

    def _opened(self, path: StrPath) -> AbstractContextManager[StrPath]:
        return filtered(self.filter, path) if self.filter else nullcontext(path)

    def extent(self, path: StrPath) -> Extent:
        with self._opened(path) as file:
            return self._extent(file)

    def read(self, path: StrPath, span: tuple[int, int] | None = None) -> Parameters:
        """A waveform is [sample, 1], at SOURCERATE if that is set. `span` counts the file's rows."""
        with self._opened(path) as file:
            found = self._read(file, span)
        return self._as_configured(found, path) if found.kind.base == "WAVEFORM" else found

    def _extent(self, path: StrPath) -> Extent:
        if _has_audio_header(path):
            with _sound(path) as sound:
                return Extent(sound.frames, SECOND / sound.samplerate, True)
        if self.headless:
            return Extent(len(read_bytes(path, 6210)) // 2, self.period, True)
        header = read_header(path, self.order)
        return Extent(header.frames, header.period, header.kind.base == "WAVEFORM")

    def _read(self, path: StrPath, span: tuple[int, int] | None) -> Parameters:
        if not self.headless:
            try:
                return read_parameters(path, span, self.order)
            except HTKError:
                if not _has_audio_header(path):
                    raise
        count, period, _ = self._extent(path)
        first, last = span or (0, count - 1)
        if span and not 0 <= first <= last < count:
            raise HTKError(
                6313, f"{path} has samples 0 to {count - 1}, so no segment [{first},{last}]"
            )
        if _has_audio_header(path):
            samples = _decode(path, first, last + 1 - first)
        else:
            samples = np.frombuffer(read_bytes(path), self.raw_type, count)[first : last + 1, None]
        return Parameters(samples, WAVEFORM, period)

    def _as_configured(self, sound: Parameters, path: StrPath) -> Parameters:
        if (channels := sound.values.shape[1]) > 1 and self.channel is not None:
            sound = sound._replace(values=sound.values[:, self.channel, None])
        elif channels > 1:
            if not self.mixing_is_asked_for:
                warn(f"{path}: its {channels} channels are mixed; STEREOMODE can choose one")
            sound = sound._replace(
                values=sound.values.mean(axis=1, keepdims=True, dtype=np.float32)
            )
        if self.period and abs(sound.period / self.period - 1) > _SAME_RATE:
            try:
                import torch
                from torchaudio.functional import resample
            except (ImportError, OSError) as problem:
                cause = (
                    f"{path} is not at SOURCERATE, and torchaudio cannot be loaded to resample it"
                )
                raise HTKError(6230, f"{cause}: {problem}") from None

            # Every usual rate is a multiple of 25 Hz, and round rates keep the filter small.
            old, new = (25 * max(round(SECOND / p / 25), 1) for p in (sound.period, self.period))
            warn(f"{path} is resampled from {old} Hz to {new} Hz, which SOURCERATE asks for")
            samples = torch.from_numpy(sound.values[:, 0].astype(np.float32))
            if len(samples):
                samples = resample(samples, old, new, 64, 0.95, "sinc_interp_kaiser")
            sound = sound._replace(values=samples.numpy()[:, None])
        return sound._replace(period=self.period or sound.period)


def format_audio(sound: Parameters, container: str) -> bytes:
    """16-bit WAV, FLAC, NIST or AIFF."""
    import soundfile

    samples = np.clip(np.rint(sound.values), -32768, 32767).astype(np.int16)
    soundfile.write(
        out := io.BytesIO(), samples, round(SECOND / sound.period), "PCM_16", format=container
    )
    return out.getvalue()
