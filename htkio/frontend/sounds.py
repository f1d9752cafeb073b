"""Audio files, through libsndfile where it can seek to a sample, and otherwise through FFmpeg."""

import os
import re
import struct
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.errors import HTKError, warn
from htkio.features.parameters import require_finite
from htkio.files import StrPath, read_bytes

SECOND = 10_000_000
"""In HTK's units of time."""

_SEEKABLE = "WAV", "WAVEX", "RF64", "W64", "NIST", "FLAC", "AIFF", "AU", "CAF"
_STATE_A_LENGTH = "mov", "flac", "nistsphere", "caf"
_BLOCK = 1 << 24  # samples
_LOUDEST = 32768  # some programs write floats on the scale of 16 bits
_UNKNOWN_FRAMES = (1 << 63) - 1
_CODEC_PADDING = 0.25  # seconds
_SIZE_NOTE = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
_decoding = threading.Lock()


class Sound(NamedTuple):
    count: int  # type: ignore[assignment]
    period: float
    channels: int
    read: Callable[[int, int], NDArray[Any]]
    """From a first sample and the one after the last: [sample, channel] on the scale of 16 bits."""

    @classmethod
    def of(cls, samples: NDArray[Any], period: float) -> "Sound":
        return cls(len(samples), period, samples.shape[1], lambda first, end: samples[first:end])


def _truncated(path: StrPath) -> HTKError:
    return HTKError(6250, f"{path} is truncated: it has fewer samples than its header says")


def _scaled(samples: NDArray[Any], path: StrPath, first: int = 0) -> NDArray[Any]:
    if samples.dtype == np.int16:
        return samples
    require_finite(samples, path, first)
    return np.clip(samples, -_LOUDEST, _LOUDEST) * 32768


def _open_seekable(path: StrPath) -> Any:
    import soundfile

    # Given a name, the library would take the format from its extension.
    return soundfile.SoundFile(os.open(path, os.O_RDONLY))


def _read_seekable(path: StrPath, first: int, end: int) -> NDArray[Any]:
    """In blocks, as only decoding shows whether a header's count is true."""
    import soundfile

    try:
        with _open_seekable(path) as sound:
            sound.seek(first)
            dtype, blocks = "int16" if sound.subtype == "PCM_16" else "float32", []
            for start in range(first, max(end, first + 1), step := _BLOCK // sound.channels):
                wanted = min(step, end - start)
                blocks.append(sound.read(wanted, dtype, always_2d=True))
                if len(blocks[-1]) < wanted:
                    raise _truncated(path)
    except soundfile.LibsndfileError as problem:
        raise HTKError(6250, f"{path} is truncated or damaged: {problem.error_string}") from None
    return _scaled(np.concatenate(blocks) if blocks[1:] else blocks[0], path, first)


def _is_cut_short(sound: Any, path: StrPath) -> bool:
    """libsndfile takes what is there, and at most notes that the header promised more."""
    if sound.format == "NIST":
        with open(path, "rb") as file:
            count = re.search(rb"\nsample_count -i (\d+)", file.read(1024))
        return count is not None and int(count[1]) > sound.frames
    for stated, found in (map(int, note) for note in _SIZE_NOTE.findall(sound.extra_info)):
        # A program that writes to a pipe states the most that the field holds, signed or not.
        streamed = 0x7F000000 <= stated <= 0x80000100 or 0xFFFFF000 <= stated <= 0xFFFFFFFF
        counts_header = os.path.getsize(path) - stated in (0, 8)
        if stated > found + 1 and not streamed and not counts_header:
            return True
    return False


def seekable_sound(path: StrPath) -> Sound | None:
    """None unless libsndfile knows the file, and its header gives a length."""
    import soundfile

    try:
        sound = _open_seekable(path)
    except (soundfile.LibsndfileError, OSError):
        return None
    with sound:
        if "lacks an end-of-stream" in sound.extra_info:
            warn(f"{path} has no end mark, so it may be truncated")
        if sound.format not in _SEEKABLE:
            return None
        if _is_cut_short(sound, path):
            raise _truncated(path)
        if not 0 < sound.frames < _UNKNOWN_FRAMES or not sound.seekable():
            return None
        period = SECOND / sound.samplerate
        return Sound(sound.frames, period, sound.channels, partial(_read_seekable, path))


def _stated_seconds(container: Any, stream: Any) -> float:
    """0 where FFmpeg's figure is a guess from the bit rate, as for an MP3 file with no index."""
    name = container.format.name.partition(",")[0]
    if stream.duration and (name in _STATE_A_LENGTH or (name == "mp3" and stream.start_time)):
        return float(stream.duration * stream.time_base)
    alone = name == "matroska" and len(container.streams) == 1
    return (container.duration or 0) / 1e6 if alone else 0


def _decode(container: Any, path: StrPath) -> Sound:
    import av

    stream = container.streams.best("audio")
    if stream is None or stream.codec_context is None or not stream.codec_context.sample_rate:
        raise HTKError(6250, f"{path} has no sound track that can be decoded")
    codec = stream.codec_context
    codec.thread_count = 1
    exact = codec.format is not None and codec.format.name in ("s16", "s16p")
    converter = av.AudioResampler("s16" if exact else "flt")
    frames, damaged = [], 0
    for packet in container.demux(stream):
        try:
            frames += [part for frame in packet.decode() for part in converter.resample(frame)]
        except av.InvalidDataError:
            damaged += 1
    rate = frames[0].sample_rate if frames else codec.sample_rate
    channels = frames[0].layout.nb_channels if frames else codec.layout.nb_channels
    blocks = [_scaled(frame.to_ndarray(), path) for frame in frames]
    samples = np.concatenate([np.empty((1, 0), np.int16), *blocks], axis=1).reshape(-1, channels)
    if len(samples) / rate < _stated_seconds(container, stream) - _CODEC_PADDING:
        raise _truncated(path)
    if damaged and not frames:
        raise HTKError(6250, f"{path} is damaged: none of its audio can be decoded")
    if damaged:
        warn(f"{path} is damaged or truncated: {damaged} of its packets cannot be decoded")
    samples.flags.writeable = False
    return Sound.of(samples, SECOND / rate)


@lru_cache(maxsize=2)
def _decoded(path: str, version: tuple[int, int]) -> Sound:
    """Kept, since a recording's segments are read one by one."""
    import av

    # A playlist could otherwise lead FFmpeg to other files, or to the network.
    options = {"protocol_whitelist": "none"}
    try:
        with (
            open(path, "rb") as file,
            av.open(file, "r", options=options) as container,
        ):
            return _decode(container, path)
    except HTKError:
        raise
    except (av.FFmpegError, OSError, ValueError):
        cause = "it is truncated or damaged, or is neither audio nor an HTK parameter file"
        raise HTKError(6313, f"cannot read {path}: {cause}") from None


def decoded_sound(path: StrPath) -> Sound:
    """Anything that FFmpeg reads, decoded whole."""
    status = os.stat(path)
    with _decoding:
        return _decoded(os.fspath(path), (status.st_size, status.st_mtime_ns))


def headless_sound(path: StrPath, sample_type: str, period: float) -> Sound:
    data = read_bytes(path, 6210)
    return Sound.of(np.frombuffer(data, sample_type, len(data) // 2)[:, None], period)


def timit_sound(path: StrPath) -> Sound | None:
    """The 12-byte header of TIMIT's prototype disc, whose period is in units of 250 ns."""
    data = read_bytes(path, 6210)
    size, _, channels, period, count = struct.unpack("<4hi", data[:12].ljust(12, b"\0"))
    if size != 12 or not 0 <= channels <= 1 or period <= 0 or count < 0:
        return None
    if len(data) < size + 2 * count:
        raise _truncated(path)
    return Sound.of(np.frombuffer(data, "<i2", count, size)[:, None], 2.5 * period)
