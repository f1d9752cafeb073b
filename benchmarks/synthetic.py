"""Models, and speech drawn from them, for benchmarks that need no corpus."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import htkio
from gmm import Utterance
from htkio.models.building import build_models

KIND, WIDTH, STATES, COMPONENTS = htkio.Kind.parse("MFCC_0_D_A"), 39, 3, 8
_STAY = 0.65


def make_models(hmms: int = 600) -> htkio.ModelSet:
    """By default, as large as a small tied-state system."""
    rng, shape = np.random.default_rng(0), (hmms, STATES, COMPONENTS, WIDTH)
    means = rng.normal(0, 0.7, (hmms, STATES, 1, WIDTH)) + rng.normal(0, 0.3, shape)
    weights = rng.dirichlet([5] * COMPONENTS, shape[:2])
    names = [f"p{number}" for number in range(hmms)]
    return build_models(KIND, names, means, rng.uniform(0.6, 1.4, shape), weights, _STAY)


def speak(models: htkio.ModelSet, labels: list[int], speakers: int) -> Iterator[Utterance]:
    """An utterance of so many labels for each entry, of about 8.6 frames a label.

    Each speaker is a linear map of the features.
    """
    rng, names, spreads = np.random.default_rng(1), list(models.logical), models.variances**0.5
    blocks = np.kron(np.eye(3), np.ones((13, 13)))
    matrices = (np.eye(WIDTH) + rng.normal(0, 0.05, (speakers, WIDTH, WIDTH)) * blocks).astype("f4")
    offsets = rng.normal(0, 0.2, (speakers, WIDTH)).astype("f4")
    for number, count in enumerate(labels):
        hmms, speaker = rng.integers(len(names), size=count), rng.integers(speakers)
        states = (STATES * hmms[:, None] + np.arange(STATES)).ravel()
        path = np.repeat(states, rng.geometric(1 - _STAY, len(states)))
        g = COMPONENTS * path + rng.integers(COMPONENTS, size=len(path))
        frames = models.means[g] + spreads[g] * rng.standard_normal((len(g), WIDTH), np.float32)
        features = frames @ matrices[speaker].T + offsets[speaker]
        yield Utterance(f"s{speaker:04}_{number}", features, [names[hmm] for hmm in hmms])


def lengths(count: int) -> list[int]:
    """The labels of utterances from 5 to 15 seconds long."""
    return np.random.default_rng(2).integers(58, 175, count).tolist()


def write_corpus(folder: Path, labels: list[int], speakers: int) -> None:
    """Writes models.mmf, hmms, labels.mlf, all.scp, and the features."""
    models, transcriptions, entries = make_models(), {}, []
    stored = KIND._replace(qualifiers=KIND.qualifiers | {"C"})
    for name, features, names, *_ in speak(models, labels, speakers):
        htkio.write_parameters(folder / f"{name}.mfc", htkio.Parameters(features, stored))
        transcriptions[f"*/{name}.lab"] = [list(map(htkio.Label, names))]
        entries.append(htkio.ScriptEntry.parse(f"./{name}.mfc"))
    htkio.write_models(folder / "models.mmf", models, binary=True)
    htkio.write_hmm_list(folder / "hmms", {name: name for name in models.logical})
    htkio.write_mlf(folder / "labels.mlf", transcriptions)
    htkio.write_script(folder / "all.scp", entries)
