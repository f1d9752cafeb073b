"""Speaker embeddings: Resemblyzer's, or those of an ONNX network from WeSpeaker or 3D-Speaker."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gmm.runtime.arrays import starts_of
from htkio import HTKError
from tracking.neural.running import RATE, Network, Samples

Floats = NDArray[np.float32]

_WINDOW, _HOP = 400, 160
_PART = 160  # frames, as the encoder was trained
_LEVEL = 10 ** (-30 / 20)
_BATCH = 64
_LONGEST, _SHORTEST = 600, 100  # frames for an ONNX network
_PAUSE = 1e-3  # of the louder frames' power


class Embedder(NamedTuple):
    """Turns stretches of speech into [stretch, dimension] vectors of length 1."""

    name: str
    """Of the evidence's array"""
    embed: Callable[[Sequence[Samples]], Floats]


@cache
def trained(name: str) -> dict[str, Floats]:
    """Weights that come with the package."""
    with (files(__package__) / "weights" / f"{name}.npz").open("rb") as file:
        return {key: own.astype(np.float32) for key, own in np.load(file).items()}


def unit_length(rows: NDArray[np.floating]) -> Floats:
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return (rows / np.maximum(lengths, 1e-20)).astype(np.float32)


def without_pauses(samples: Samples) -> Samples:
    blocks = samples[: len(samples) // (10 * _HOP) * 10 * _HOP].reshape(-1, 10 * _HOP)
    if not len(blocks):
        return samples
    power = blocks.var(axis=1)
    return blocks[power >= _PAUSE * np.quantile(power, 0.9)].ravel()


def _frames(samples: Samples, least: int) -> Floats:
    """[frame, sample]. Speech that is too short is repeated."""
    size = max(len(samples), (least - 1) * _HOP + _WINDOW)
    return sliding_window_view(np.resize(samples, size), _WINDOW)[::_HOP]


def _power(frames: Floats, size: int) -> Floats:
    spectra = np.fft.rfft(frames, size)
    return np.asarray(spectra.real**2 + spectra.imag**2, np.float32)


def _triangles(edges: NDArray[np.floating], bins: NDArray[np.floating]) -> Floats:
    """[bin, filter]"""
    corners = sliding_window_view(edges, 3)
    return np.array([np.interp(bins, own, [0, 1, 0]) for own in corners], np.float32).T


def _slaney_filters() -> Floats:
    """Forty of equal area, evenly spaced below 1 kHz and logarithmically above."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), 42)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    heights = (2 / (edges[2:] - edges[:-2])).astype(np.float32)
    return _triangles(edges, np.fft.rfftfreq(_WINDOW, 1 / RATE)) * heights


class _Layer(NamedTuple):
    """Of an LSTM. The three sigmoids come first, and are halved, so that one tanh serves all."""

    from_input: Floats
    from_state: Floats
    bias: Floats

    @classmethod
    def of(cls, weights: Mapping[str, Floats], number: int) -> "_Layer":
        def arranged(name: str) -> Floats:
            enter, forget, cell, leave = np.split(weights[f"lstm.{name}_l{number}"], 4)
            return np.concatenate([enter / 2, forget / 2, leave / 2, cell]).T.copy()

        bias = arranged("bias_ih") + arranged("bias_hh")
        return cls(arranged("weight_ih"), arranged("weight_hh"), bias)

    def run(self, inputs: Floats) -> Floats:
        """[frame, part, coefficient] to [frame, part, unit]"""
        size = len(self.from_state)
        drives = inputs.reshape(-1, inputs.shape[2]) @ self.from_input
        states = np.empty((*inputs.shape[:2], size), np.float32)
        state, cell = np.zeros((2, *states.shape[1:]), np.float32)
        for gates, out in zip(drives.reshape(len(inputs), -1, 4 * size), states, strict=True):
            gates += self.bias
            gates += state @ self.from_state
            np.tanh(gates, out=gates)
            shares = gates[:, : 3 * size] * np.float32(0.5) + np.float32(0.5)
            cell *= shares[:, size : 2 * size]
            cell += shares[:, :size] * gates[:, 3 * size :]
            state = np.multiply(shares[:, 2 * size :], np.tanh(cell), out=out)
        return states


def resemblyzer_encoder(weights: Mapping[str, Floats]) -> Callable[[Sequence[Samples]], Floats]:
    """The GE2E encoder (Wan, Wang, Papir and Lopez Moreno, 2018), averaged over parts of 1.6 s."""
    layers, filters = [_Layer.of(weights, number) for number in range(3)], _slaney_filters()
    window = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)

    def parts(samples: Samples) -> Floats:
        frames = _frames(samples * np.float32(_LEVEL / max(samples.std(), 1e-9)), _PART)
        powers = _power(frames * window, _WINDOW) @ filters
        firsts = np.linspace(0, len(powers) - _PART, round(len(powers) / _PART)).astype(int)
        return powers[firsts[:, None] + np.arange(_PART)]

    def encode(batch: Floats) -> Floats:
        states = np.ascontiguousarray(batch.transpose(1, 0, 2))
        for layer in layers:
            states = layer.run(states)
        return unit_length(
            np.maximum(states[-1] @ weights["linear.weight"].T + weights["linear.bias"], 0)
        )

    def embed(stretches: Sequence[Samples]) -> Floats:
        cut = list(map(parts, stretches))
        everything = np.concatenate(cut)
        batches = np.array_split(everything, -(-len(everything) // _BATCH))
        vectors = np.concatenate(list(map(encode, batches)))
        return unit_length(np.add.reduceat(vectors, starts_of(list(map(len, cut)))[:-1]))

    return embed


def resemblyzer(weights: Mapping[str, Floats]) -> Embedder:
    """With a projection that plays down the channel, to which the encoder is sensitive."""
    encode, projection = resemblyzer_encoder(weights), trained("resemblyzer")

    def embed(stretches: Sequence[Samples]) -> Floats:
        return unit_length(encode(stretches) @ projection["matrix"] + projection["bias"])

    return Embedder("resemblyzer_embeddings", embed)


def kaldi_filterbank(samples: Samples, count: int, is_hamming: bool) -> Floats:
    """[frame, channel] log energies, as Kaldi's with no dither."""
    frames = _frames(samples * np.float32(32768), _SHORTEST)
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= np.float32(0.97) * np.pad(frames[:, :-1], ((0, 0), (1, 0)), "edge")
    window = np.hamming(_WINDOW) if is_hamming else np.hanning(_WINDOW) ** 0.85
    edges = np.linspace(np.log1p(20 / 700), np.log1p(RATE / 2 / 700), count + 2)
    filters = _triangles(edges, np.log1p(np.fft.rfftfreq(512, 1 / RATE) / 700))
    energies = _power(frames * window.astype(np.float32), 512) @ filters
    return np.log(np.maximum(energies, np.finfo(np.float32).eps))


def onnx_embedder(path: str, device: str | None = None) -> Embedder:
    """Of a network from [batch, frame, channel] filter banks, less their mean, to [batch, dimension]."""
    network = Network(path, device)
    if len(shape := network.input.shape) != 3 or shape[1] == 1:
        raise HTKError(5010, f"{path} takes {shape}, not filter banks as [batch, frame, channel]")
    count = shape[2] if isinstance(shape[2], int) else 80
    is_wespeaker = network.input.name in ("feats", "input_features")

    def embed_one(samples: Samples) -> Floats:
        banks = kaldi_filterbank(samples, count, is_wespeaker)
        parts = np.array_split(banks, -(-len(banks) // _LONGEST))
        vectors = np.array([network((own - own.mean(axis=0))[None]).ravel() for own in parts])
        return unit_length(unit_length(vectors).sum(axis=0))

    return Embedder("onnx_embeddings", lambda stretches: np.array(list(map(embed_one, stretches))))
