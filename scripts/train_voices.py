"""Train the weights in tracking/neural/weights: python -m scripts.train_voices READERS [NAME...]

READERS holds a 16 kHz FLAC file for each reader. Played faster or slower, each gives several
voices, and each voice is heard through many made-up channels.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly, sosfilt
from torch import nn

from benchmarks.conversations import RATE, TELEPHONE, at_level, coloured, in_room, music
from gmm.coding import CompiledCoder
from htkio import Kind, Parameters
from htkio.frontend.coding import FrontEnd
from htkio.frontend.sounds import SECOND
from tracking.neural import embeddings, sources, voiceprints

SPEEDS = 86, 93, 100, 107, 115  # per cent
CHANNELS, UNITS, DIMENSIONS = 8, 192, 96
STEPS, BATCH, SCALE, MARGIN = 2400, 128, 24.0, 0.2
KEPT, CHANNEL_WEIGHT, SOUND_WEIGHT, RIDGE = 100, 3.0, 0.5, 0.3


def through_channel(rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    if rng.random() < 0.35:
        samples = in_room(rng, samples, rng.uniform(0.15, 0.6))
    samples = coloured(rng, samples, rng.uniform(1, 5))
    if rng.random() < 0.25:
        samples = sosfilt(TELEPHONE, samples)
    behind = music(rng, len(samples)) if rng.random() < 0.2 else rng.normal(size=len(samples))
    below = rng.uniform(10, 25) if rng.random() < 0.5 else rng.uniform(25, 55)
    return at_level(samples, -26) + at_level(coloured(rng, behind, rng.uniform(0, 6)), -26 - below)


def coded(rng: np.random.Generator, samples: np.ndarray, rate: int) -> np.ndarray:
    """The network's inputs, by one of the front ends that people use."""
    kind = Kind.parse(rng.choice(["PLP_0", "PLP_0", "PLP_E", "MFCC_0", "MFCC_E"]))
    front = FrontEnd(
        1e5, 2.5e5, usepower=rng.random() < 0.7, numchans=int(rng.choice([20, 24, 26]))
    )
    values = 32768 * resample_poly(samples, rate, RATE).astype(np.float32)[:, None]
    sound = Parameters(values, Kind("WAVEFORM"), SECOND // rate)
    return voiceprints.inputs(CompiledCoder(front).code(sound, kind).values, kind)


def coded_voices(rng: np.random.Generator, paths: list[Path]) -> Iterator[list[np.ndarray]]:
    """A voice at 8 kHz counts as another, since its cepstra are of another band."""
    for path in paths:
        samples = soundfile.read(path)[0]
        for speed, rate in [*((speed, RATE) for speed in SPEEDS), (100, RATE // 2)]:
            voice = resample_poly(samples, 100, speed)
            yield [coded(rng, through_channel(rng, voice), rate) for _ in range(CHANNELS)]


def draw_batch(
    rng: np.random.Generator, voices: list[list[np.ndarray]]
) -> tuple[torch.Tensor, ...]:
    size, answers = rng.integers(100, voiceprints.PART + 50), rng.integers(len(voices), size=BATCH)
    heard = (voices[answer][rng.integers(CHANNELS)] for answer in answers)
    parts = [own.take(rng.integers(len(own)) + np.arange(size), 0, mode="wrap") for own in heard]
    values = torch.from_numpy(np.array(parts)).mT
    values = (values - values.mean(2, True)) / (values.std(2, keepdim=True) + 1e-5)
    count = values.shape[1]
    values = (torch.eye(count) + 0.06 * torch.randn(BATCH, count, count)) @ values
    values += 0.3 * torch.rand(BATCH, 1, 1) * torch.randn_like(values)
    values[torch.rand(BATCH) < 0.15, -1] = 0  # some features have no loudness
    return values, torch.from_numpy(answers)


def folded(layer: nn.Module, norm: nn.BatchNorm1d, suffix: object) -> dict[str, np.ndarray]:
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    matrix, bias = layer.weight.flatten(1).T * scale, norm.bias - norm.running_mean * scale
    return {f"matrix{suffix}": matrix.detach().numpy(), f"bias{suffix}": bias.detach().numpy()}


def train_voiceprints(rng: np.random.Generator, paths: list[Path]) -> dict[str, np.ndarray]:
    """By a softmax over the voices, with an additive margin."""
    voices, sizes = (
        list(coded_voices(rng, paths)),
        [voiceprints.CEPSTRA + 1, UNITS, UNITS, 2 * UNITS],
    )
    layers = nn.Sequential()
    for before, after, shape in zip(sizes, sizes[1:], voiceprints.LAYERS, strict=False):
        convolution = nn.Conv1d(before, after, *shape, bias=False)
        layers.append(nn.Sequential(convolution, nn.BatchNorm1d(after), nn.ReLU()))
    last = nn.Sequential(nn.Linear(4 * UNITS, DIMENSIONS, False), nn.BatchNorm1d(DIMENSIONS))
    centres = nn.Parameter(0.1 * torch.randn(len(voices), DIMENSIONS))
    everything = [*layers.parameters(), *last.parameters(), centres]
    optimiser = torch.optim.AdamW(everything, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, STEPS, pct_start=0.1)
    for step in range(STEPS):
        values, answers = draw_batch(rng, voices)
        hidden = layers(values)
        pooled = torch.cat([hidden.mean(2), torch.sqrt(hidden.square().mean(2) + 1e-5)], 1)
        cosines = nn.functional.normalize(last(pooled)) @ nn.functional.normalize(centres).T
        margins = MARGIN * min(3 * step / STEPS, 1) * nn.functional.one_hot(answers, len(voices))
        optimiser.zero_grad()
        nn.functional.cross_entropy(SCALE * (cosines - margins), answers).backward()
        optimiser.step()
        schedule.step()
    weights = folded(*last, "")
    for number, layer in enumerate(layers):
        weights |= folded(*layer[:2], number)
    return weights


def train_projection(rng: np.random.Generator, paths: list[Path]) -> dict[str, np.ndarray]:
    """Of Resemblyzer's embeddings, so that channels and words move them little (WCCN)."""
    encode, found = embeddings.resemblyzer_encoder(sources.encoder_weights(None)), []
    for path in paths:
        samples = embeddings.without_pauses(soundfile.read(path)[0])
        heard = [samples, *(through_channel(rng, samples) for _ in range(CHANNELS - 1))]
        parts = [part for own in heard for part in np.array_split(own.astype(np.float32), 4)]
        found.append(encode(parts).reshape(CHANNELS, 4, -1))
    vectors = np.array(found, np.float64)  # [reader, channel, part, dimension]

    def scatter(rows: np.ndarray) -> np.ndarray:
        return np.cov(rows.reshape(-1, rows.shape[-1]).T)

    by_channel = vectors.mean(axis=2, keepdims=True)
    within = CHANNEL_WEIGHT * scatter(by_channel - by_channel.mean(axis=1, keepdims=True))
    within += SOUND_WEIGHT * scatter(vectors - by_channel)
    axes = np.linalg.eigh(scatter(vectors))[1][:, -KEPT:]
    values, rotation = np.linalg.eigh(axes.T @ within @ axes)
    matrix = axes @ rotation / np.sqrt(values / values.mean() + RIDGE)
    return {"matrix": matrix, "bias": -vectors.mean(axis=(0, 1, 2)) @ matrix}


def main() -> None:
    trainers = {voiceprints.VOICEPRINTS: train_voiceprints, "resemblyzer": train_projection}
    paths = sorted(Path(sys.argv[1]).rglob("*.flac"))
    for name in sys.argv[2:] or trainers:
        torch.manual_seed(0)
        weights = trainers[name](np.random.default_rng(0), paths)
        halved = {key: own.astype(np.float16) for key, own in weights.items()}
        np.savez(Path(embeddings.__file__).with_name("weights") / name, **halved)


if __name__ == "__main__":
    main()
