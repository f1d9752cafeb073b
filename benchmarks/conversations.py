"""Make conversations to tune diarization on: python -m benchmarks.conversations READERS OUT [SEED]

READERS holds 16 kHz FLAC files named as LibriSpeech's are. Each conversation gets an RTTM file,
whose times come from the loudness of the clean speech.
"""

import io
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import binary_closing, binary_opening
from scipy.signal import butter, fftconvolve, firwin2, resample_poly, sosfilt

from htkio import Segment
from htkio.corpus.rttm import format_rttm

RATE, HOP = 16000, 160
VOICES = 1, 1, 1, 2, 2, 2, 3, 4, 4, 6, 9, 14, 30
TELEPHONE = butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")


def spoken(samples: np.ndarray) -> np.ndarray:
    """[frame]: whether there is speech, with short pauses counted in."""
    power = (samples[: len(samples) // HOP * HOP].reshape(-1, HOP) ** 2).mean(axis=1)
    loud = np.pad(power > np.quantile(power, 0.9) / 300, 40)
    return binary_opening(binary_closing(loud, np.ones(35)), np.ones(10))[40:-40]


def coloured(rng: np.random.Generator, samples: np.ndarray, decibels: float) -> np.ndarray:
    gains = 10 ** (rng.normal(0, decibels, 7) / 20)
    taps = firwin2(129, [0, 250, 600, 1200, 2400, 4500, 8000], gains, fs=RATE)
    return fftconvolve(samples, taps, "same")


def in_room(rng: np.random.Generator, samples: np.ndarray, seconds: float) -> np.ndarray:
    times = np.arange(int(seconds * RATE)) / RATE
    echoes = rng.normal(size=len(times)) * 10 ** (-3 * times / seconds) * (times > 0.004)
    echoes *= rng.uniform(0.3, 1) / np.linalg.norm(echoes)
    echoes[0] = 1
    return fftconvolve(samples, echoes)[: len(samples)]


def at_level(samples: np.ndarray, decibels: float) -> np.ndarray:
    return samples * 10 ** (decibels / 20) / max(samples.std(), 1e-9)


def music(rng: np.random.Generator, size: int) -> np.ndarray:
    times, bars = np.arange(int(RATE * rng.uniform(0.25, 1))) / RATE, []
    decay, brightness = rng.uniform(0, 8), rng.uniform(1, 2)
    while len(bars) * len(times) < size:
        pitches = 110 * 2 ** ((rng.integers(24) + np.array([0, 4, 7, 12])) / 12)
        partials = (
            np.sin(2 * np.pi * k * f * times) / k**brightness for f in pitches for k in range(1, 9)
        )
        bars.append(sum(partials) * np.exp(-decay * times) * np.minimum(100 * times, 1))
    return np.concatenate(bars)[:size]


def voice(rng: np.random.Generator, files: list[Path], room: float | None) -> np.ndarray:
    """All that one reader says, in the meeting's room or through a channel of their own."""
    samples = np.concatenate([soundfile.read(path)[0] for path in files])
    if room is None and rng.random() < 0.15:
        return sosfilt(TELEPHONE, samples)
    return samples if room else coloured(rng, samples, 2)


def turns(
    rng: np.random.Generator, voices: dict[str, np.ndarray], usual_seconds: float
) -> Iterator[tuple[str, np.ndarray]]:
    """Each has its own pitch, colour and level, as nobody speaks twice alike."""
    last = None
    while voices:
        names = [name for name in voices if name != last] or list(voices)
        left = np.array([len(voices[name]) for name in names])
        last = str(rng.choice(names, p=left / left.sum()))
        size = int(RATE * max(usual_seconds * rng.lognormal(0, 0.8), 0.6))
        samples, voices[last] = np.split(voices[last], [size])
        if len(voices[last]) < RATE:
            del voices[last]
        yield last, coloured(rng, resample_poly(samples, 100 + rng.integers(-2, 3), 100), 1.2)


def conversation(
    rng: np.random.Generator,
    readers: dict[str, list[Path]],
    count: int,
    is_meeting: bool,
    name: str,
) -> tuple[np.ndarray, list[Segment]]:
    hosts = [reader for reader, files in readers.items() if len(files) > 1]
    chosen = rng.choice(hosts, min(count, 2 + count // 4), False).tolist()
    chosen += rng.choice(sorted(readers.keys() - hosts), count - len(chosen), False).tolist()
    room, longest = rng.uniform(0.2, 0.6) if is_meeting else None, rng.choice([12, 30, 110, 110])
    voices = {own: voice(rng, readers[own], room)[: longest * RATE] for own in chosen}
    levels = {own: rng.normal(-26, 3) for own in chosen}
    mix, labels, now = np.zeros(RATE * 1200), [], int(RATE * rng.uniform(0, 2))
    for reader, clean in turns(rng, voices, 2.5 if is_meeting else 7):
        heard = at_level(
            in_room(rng, clean, room) if room else clean, rng.normal(levels[reader], 2)
        )
        if not is_meeting and rng.random() < 0.2:
            behind = music(rng, len(heard)) if rng.random() < 0.6 else rng.normal(size=len(heard))
            heard += at_level(coloured(rng, behind, 5), levels[reader] - rng.uniform(12, 24))
        mix[now : now + len(heard)] += heard
        edges = np.flatnonzero(np.diff(spoken(clean), prepend=False, append=False)).reshape(-1, 2)
        labels += [Segment(name, a, b, reader) for a, b in (edges * HOP + now) / RATE]
        pause = rng.normal(0.2, 0.6) if is_meeting and count > 1 else rng.exponential(0.4)
        now += max(len(heard) + int(RATE * pause), len(heard) // 2)
        if not is_meeting and rng.random() < 0.06:
            jingle = at_level(music(rng, int(RATE * rng.uniform(2, 8))), -28)
            mix[now : now + len(jingle)] += jingle
            now += len(jingle)
    mix = mix[: now + 2 * RATE]
    mix += at_level(coloured(rng, rng.normal(size=len(mix)), 6), rng.uniform(-65, -45))
    mix /= max(abs(mix).max(), 1)
    if rng.random() < 0.5:
        soundfile.write(
            packed := io.BytesIO(), mix, RATE, "OPUS", format="OGG", compression_level=0.93
        )
        mix = soundfile.read(io.BytesIO(packed.getvalue()))[0]
    return mix, labels


def main() -> None:
    source, out, *seed = sys.argv[1:]
    rng, readers = np.random.default_rng(int(seed[0]) if seed else 0), defaultdict(list)
    for path in sorted(Path(source).rglob("*.flac")):
        readers[path.name.split("-")[0]].append(path)
    Path(out).mkdir(exist_ok=True)
    for number, count in enumerate(VOICES):
        for style in ["news", "meeting"][: 1 + (count < 9)]:
            name = f"{style}{number:02}x{count}"
            samples, labels = conversation(rng, readers, count, style == "meeting", name)
            soundfile.write(Path(out, f"{name}.flac"), samples.clip(-1, 1), RATE)
            Path(out, f"{name}.rttm").write_text(format_rttm(labels))


if __name__ == "__main__":
    main()
