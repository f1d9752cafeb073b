"""The front end: MELSPEC, FBANK, MFCC and PLP statics from a waveform, as the HTK Book has them."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from htkio.config import Config
from htkio.features.kinds import Kind
from htkio.features.parameters import Parameters
from htkio.frontend.sounds import SECOND

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""`map`, or something like it that uses threads."""

CODED_KINDS = "MELSPEC", "FBANK", "MFCC", "PLP"
_FRAMES_PER_TASK = 2048


class FrontEnd(NamedTuple):
    """The configuration variables of the same names, with HTK's defaults. Times are in 100 ns."""

    targetrate: float = 0.0
    windowsize: float = 256_000.0
    zmeansource: bool = False
    adddither: float = 0.0
    preemcoef: float = 0.97
    usehamming: bool = True
    doublefft: bool = False
    usepower: bool = False
    numchans: int = 20
    lofreq: float = -1.0
    hifreq: float = -1.0
    warpfreq: float = 1.0
    warplcutoff: float = 0.0
    warpucutoff: float = 0.0
    compressfact: float = 0.33
    lpcorder: int = 12
    numceps: int = 12
    ceplifter: int = 22
    cepscale: float = 1.0
    rawenergy: bool = True
    enormalise: bool = True
    escale: float = 0.1
    silfloor: float = 50.0

    @classmethod
    def from_config(cls, config: Config) -> "FrontEnd":
        readers: dict[type, Any] = {bool: config.flag, int: config.integer, float: config.number}
        defaults = cls._field_defaults.items()
        return cls(*(readers[type(usual)](name.upper(), usual) for name, usual in defaults))

    def framing(self, period: float) -> tuple[int, int]:
        """The samples in a window, and between windows."""
        size, step = (int(time / period + 1e-4) for time in (self.windowsize, self.targetrate))
        if step < 1 or not 4 <= size <= 1 << 16:
            raise ValueError("coding needs a TARGETRATE and a WINDOWSIZE of some samples each")
        return size, step


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


def _hertz(mel: Any) -> Any:
    return 700 * np.expm1(mel / 1127)


def _edges(front: FrontEnd, low: float, high: float) -> NDArray[np.float64]:
    """[channel + 2]: the filters' centres and the band's ends, in mel, after any warping."""
    mels = np.linspace(_mel(low), _mel(high), front.numchans + 2)
    if front.warpfreq == 1:
        return mels
    scale = 1 / front.warpfreq
    knees = np.array([front.warplcutoff, front.warpucutoff]) * 2 / (1 + scale)
    if not 0 <= knees[0] < knees[1] or max(1, scale) * knees[1] > high:
        raise ValueError("WARPFREQ needs a WARPLCUTOFF and a higher WARPUCUTOFF inside the band")
    warped = np.interp(_hertz(mels), [low, *knees, high], [low, *knees * scale, high])
    return np.array(_mel(warped))


class Tables(NamedTuple):
    window: NDArray[np.float32]
    """[sample], with zeros up to the size of the FFT"""
    filters: NDArray[np.float32]
    """[bin, channel]"""
    centres: NDArray[np.float64]
    """[channel] in Hz"""


@lru_cache(maxsize=16)
def tables(front: FrontEnd, period: float) -> Tables:
    size, _ = front.framing(period)
    if period < 1:
        raise ValueError("the sample rate is above 10 MHz")
    points, rate = 1 << (size - 1).bit_length() + front.doublefft, SECOND / int(period)
    low, high = max(front.lofreq, 0), front.hifreq if front.hifreq >= 0 else rate / 2
    if not (low < min(high, rate / 2) and 2 <= front.numchans <= 1000 and front.warpfreq > 0):
        raise ValueError("LOFREQ, HIFREQ, NUMCHANS and WARPFREQ do not make a filterbank")
    if not (
        0 < front.compressfact <= 1 and abs(front.preemcoef) <= 1 and abs(front.adddither) < 1 << 15
    ):
        raise ValueError("COMPRESSFACT, PREEMCOEF or ADDDITHER is out of range")
    window = np.pad(np.hamming(size) if front.usehamming else np.ones(size), (0, points - size))
    edges, bins = _edges(front, low, high), np.arange(points // 2 + 1)
    mels, spacing = _mel(bins * rate / points), rate / points
    filters = np.array([np.interp(mels, edges, peak) for peak in np.eye(len(edges))[1:-1]]).T
    # A bin counts only if it lies wholly within the band.
    filters *= ((bins > low / spacing + 0.5) & (bins <= min(high, rate / 2) / spacing - 0.5))[
        :, None
    ]
    return Tables(window.astype(np.float32), filters.astype(np.float32), _hertz(edges[1:-1]))


def _cosines(rows: int, angles: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.cos(np.arange(rows)[:, None] * angles)


@lru_cache(maxsize=16)
def _perceptual_matrix(front: FrontEnd, period: float) -> NDArray[np.float64]:
    """From compressed filterbank outputs to autocorrelations, after Hermansky (1990)."""
    if not 1 <= front.numceps <= front.lpcorder <= front.numchans:
        raise ValueError("PLP needs NUMCEPS ≤ LPCORDER ≤ NUMCHANS")
    squares, count = tables(front, period).centres ** 2, front.numchans
    loudness = (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
    # The inverse transform of a spectrum whose ends repeat the outer channels.
    inverse = _cosines(front.lpcorder + 1, np.pi * np.arange(count + 2) / (count + 1)) / (count + 1)
    inverse[:, [1, -2]] += inverse[:, [0, -1]] / 2
    return inverse[:, 1:-1] * loudness**front.compressfact


class Coder:
    """On NumPy alone. `gmm.coding.CompiledCoder` replaces the first two methods."""

    def __init__(self, front: FrontEnd) -> None:
        self.front = front
        self.mapper: Mapper = map
        """Codes the parts of a long recording."""

    def analyse(self, samples: NDArray[np.float32], period: float) -> NDArray[np.float32]:
        """[channel, frame] filterbank outputs, and a last row of energies."""
        front = self.front
        (size, step), (window, filters, _) = front.framing(period), tables(front, period)
        raw = sliding_window_view(samples, size)[::step]
        raw = raw - raw.mean(axis=1, keepdims=True) * front.zmeansource
        frames = (raw - front.preemcoef * np.hstack([raw[:, :1], raw[:, :-1]])) * window[:size]
        spectrum, measured = (
            abs(np.fft.rfft(frames, len(window))),
            raw if front.rawenergy else frames,
        )
        banks = (spectrum**2 if front.usepower else spectrum) @ filters
        return np.vstack([banks.T, np.vecdot(measured, measured)])

    def cepstra(self, autocorrelations: NDArray[np.float64]) -> NDArray[np.float64]:
        """[coefficient, frame] of the linear predictor, with its error in place of c0."""
        r = autocorrelations
        a, c, error = np.zeros_like(r), np.zeros_like(r), r[0].copy()
        for i in range(1, len(r)):  # Levinson and Durbin's recursion
            k = (r[i] + (a[1:i] * r[i - 1 : 0 : -1]).sum(axis=0)) / error
            error *= 1 - k * k
            a[1:i] -= k * a[i - 1 : 0 : -1]
            a[i] = -k
        for n in range(1, len(r)):
            c[n] = -a[n] - np.arange(n - 1, 0, -1) @ (a[1:n] * c[n - 1 : 0 : -1]) / n
        c[0] = error
        return c

    def from_filterbank(
        self, banks: NDArray[np.float32], source: str, target: Kind, period: float = 0
    ) -> NDArray[np.floating]:
        """[coefficient, frame] statics without energy, from MELSPEC or FBANK [channel, frame]."""
        front = self.front
        if target.base == "MELSPEC" or target.base == source:
            return banks
        if source == "MELSPEC":
            banks = np.maximum(banks, 1)
        if target.base == "PLP":
            compressed = (banks ** np.float32(front.compressfact)).astype(np.float64)
            cepstra = self.cepstra(_perceptual_matrix(front, period) @ compressed)[
                : front.numceps + 1
            ]
            cepstra[0] = np.log(cepstra[0])
        else:
            logs, count = np.log(banks) if source == "MELSPEC" else banks, len(banks)
            if target.base == "FBANK":
                return logs
            if not 1 <= front.numceps <= count:
                raise ValueError(f"NUMCEPS must be from 1 to the {count} channels")
            angles = np.pi * (np.arange(count) + 0.5) / count
            cepstra = (
                np.sqrt(2 / count) * _cosines(front.numceps + 1, angles) @ logs.astype(np.float64)
            )
        lifter, n = front.ceplifter, np.arange(len(cepstra))[:, None]
        cepstra *= front.cepscale * (1 + lifter / 2 * np.sin(np.pi * n / max(lifter, 1)))
        return np.concatenate([cepstra[1:], cepstra[: target.has("0")]])

    def code(self, sound: Parameters, target: Kind) -> Parameters:
        """The target's statics. A waveform shorter than a window gives no frames."""
        front = self.front
        if target.base not in CODED_KINDS or (target.has("0") and target.base in CODED_KINDS[:2]):
            raise ValueError(
                "audio can become MELSPEC, FBANK, MFCC or PLP; only the last two have _0"
            )
        (size, step), kind = (
            front.framing(sound.period),
            Kind(target.base, frozenset(target.energies)),
        )
        count = max((len(sound.values) - size) // step + 1, 0)
        width = (front.numchans if kind.base in CODED_KINDS[:2] else front.numceps) + len(
            kind.energies
        )
        by_coefficient, samples = np.empty((width, count), np.float32), sound.values[:, 0]
        if front.adddither:
            random = np.random.default_rng(0 if front.adddither > 0 else None)
            samples = samples + front.adddither * (2 * random.random(len(samples), np.float32) - 1)

        def fill(first: int) -> None:
            end = min(first + _FRAMES_PER_TASK, count)
            some = samples[first * step : (end - 1) * step + size].astype(np.float32)
            outputs = self.analyse(some, sound.period)
            statics = self.from_filterbank(outputs[:-1], "MELSPEC", kind, sound.period)
            by_coefficient[: len(statics), first:end] = statics
            if kind.has("E"):
                by_coefficient[-1, first:end] = np.log(np.maximum(outputs[-1], 1))

        for _ in self.mapper(fill, range(0, count, _FRAMES_PER_TASK)):
            pass
        if kind.has("E") and front.enormalise and count:
            below = np.minimum(
                by_coefficient[-1].max() - by_coefficient[-1], front.silfloor * np.log(10) / 10
            )
            by_coefficient[-1] = 1 - front.escale * below
        return Parameters(by_coefficient.T, kind, round(front.targetrate))
