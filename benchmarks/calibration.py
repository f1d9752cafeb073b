"""Fit tracking/speakers/cues.py's table: python -m benchmarks.calibration CONVERSATIONS [SPEECH]

It draws pairs of stretches from conversations that `benchmarks.conversations` made, and from shows
1 to 3, and finds the spreads under which the right answers are likeliest.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import tracking
from htkio import Segment, read_rttm
from tracking.diarization.by_ear import LocalVoices
from tracking.diarization.files import read_recordings
from tracking.diarization.windows import STEP, Hearing
from tracking.evidence.merit import number_clusters
from tracking.neural.networks import Networks
from tracking.neural.voiceprints import VOICEPRINTS
from tracking.speakers.cues import CALIBRATION, Calibration, Spread, Voices, log_odds, scarcity
from tracking.speakers.traits import Traits

PAIRS, MOST_STRETCHES, PURE, ONE_CHANNEL, PULL = 400, 30, 0.8, 0.9, 1e-3
RARITY = -1.2  # the pairs have more changes of channel than recordings do


class Pairs(NamedTuple):
    distances: dict[str, np.ndarray]
    scarcity: np.ndarray
    same: np.ndarray


def draw(
    rng: np.random.Generator, traits: Traits, speakers: np.ndarray, channels: np.ndarray, count: int
) -> Pairs:
    """Runs of a speaker's stretches, in pairs of which half are one speaker's. -1 is nobody."""
    members, same, voices = [], [], Voices.of(traits)
    prints = voices.pooled(speakers + 1).points[VOICEPRINTS][1:]
    gaps = ((prints[:, None] - prints) ** 2).sum(axis=2)
    gaps[:, np.bincount(speakers + 1)[1:] == 0] = np.inf
    np.fill_diagonal(gaps, np.inf)
    for number in range(count):
        choices = speakers[speakers >= 0] if number % 8 < 4 else np.unique(speakers[speakers >= 0])
        first, second = rng.choice(choices, 2)[[0, number % 2]]
        if number % 4 == 3:  # clustering has to tell a speaker from the nearest other
            second = gaps[first].argmin()
        pair = np.zeros((2, len(speakers)))
        for row, speaker in zip(pair, (first, second), strict=True):
            free = np.flatnonzero((speakers == speaker) & (pair[0] == 0))
            if len(free) and rng.random() < ONE_CHANNEL:
                free = free[channels[free] == rng.choice(np.unique(channels[free]))]
            size = int(min(MOST_STRETCHES, max(len(free), 1)) ** rng.random())
            row[free[rng.integers(max(len(free) - size, 0) + 1) :][:size]] = 1
        if pair.any(axis=1).all():
            members.append(pair)
            same.append(first == second)
    sides = np.array(members).transpose(1, 0, 2)
    a, b = (voices.combined(lambda rows, own=own: np.tensordot(own, rows, 1)) for own in sides)
    return Pairs(a.distances(b), scarcity(a.seconds, b.seconds), np.array(same))


def true_speakers(hearing: Hearing, turns: list[Segment]) -> np.ndarray:
    speakers = number_clusters([turn.speaker for turn in turns])
    speaks = np.zeros((speakers.max() + 1, hearing.windows[-1].start + 1000))
    for turn, speaker in zip(turns, speakers, strict=True):
        speaks[speaker, round(turn.start / STEP) : round(turn.end / STEP)] = 1
    counts = np.array([speaks[:, own.frames].sum(axis=1) for own in hearing.voices])
    return np.where(counts.max(axis=1) > PURE * counts.sum(axis=1), counts.argmax(axis=1), -1)


def conversation_pairs(
    rng: np.random.Generator, heard: LocalVoices, turns: list[Segment]
) -> Iterator[Pairs]:
    speakers = true_speakers(heard.hearings[0], turns)
    traits = heard.recordings.traits(list(heard.stretches()))
    if (speakers >= 0).sum() > 3:
        for own in traits, traits.with_embeddings(heard.embeddings()):
            yield draw(rng, own, speakers, np.zeros_like(speakers), min(PAIRS, 12 * len(speakers)))


def show_pairs(rng: np.random.Generator, speech: Path) -> Iterator[Pairs]:
    lists = [speech / f"lists/show{number}.scp" for number in (1, 2, 3)]
    files = (speech / name for name in ("config/plp.cfg", "models/tri8.bin", "labels/tri.mlf"))
    data = tracking.Data(lists, *files, str(speech / "models/tiedlist"), folder=str(speech))
    evidence = data.observe()
    speakers = number_clusters([own.speaker for own in evidence.segments])
    channels = number_clusters([own.condition for own in evidence.segments])
    traits = Traits.of(evidence)
    for own in traits, traits._replace(transforms=None):
        yield draw(rng, own, speakers, channels, 15 * PAIRS)


def fit(sets: list[Pairs], start: Calibration, free: set[str]) -> Calibration:
    """Only the spreads of the `free` cues move, and a slight pull keeps them near the start."""
    keys = [(side, name) for side in range(3) for name in start[side] if name in free]
    first = np.append(np.log([start[side][name] for side, name in keys]), start[3:])
    kinds = {tuple(own.distances) for own in sets}
    joined = [
        Pairs(
            {name: np.concatenate([own.distances[name] for own in alike]) for name in kind},
            *(np.concatenate([own[at] for own in alike]) for at in (1, 2)),
        )
        for kind in sorted(kinds)
        for alike in [[own for own in sets if tuple(own.distances) == kind]]
    ]

    def calibration(values: np.ndarray) -> Calibration:
        tables = list(map(dict, start[:3]))
        for (side, name), row in zip(keys, np.exp(values[:-2]).reshape(-1, 4), strict=True):
            tables[side][name] = Spread(*row.tolist())
        return Calibration(*tables, *(values[-2:].tolist() if len(free) > 1 else start[3:]))

    def loss(values: np.ndarray) -> float:
        total = PULL * ((values - first) ** 2).sum()
        for distances, scarce, same in joined:
            odds = log_odds(distances, scarce.astype(float), calibration(values))
            total += np.logaddexp(0, np.where(same, -odds, odds)).mean()
        return total

    return calibration(minimize(loss, first, method="L-BFGS-B", options={"maxiter": 150}).x)


def show(calibration: Calibration) -> None:
    for table in calibration[:3]:
        for name, spread in table.items():
            print(f'"{name}": Spread({", ".join(f"{value:.3g}" for value in spread)}),')
        print()
    print(f"{calibration.change + RARITY:.2f}, {calibration.session:.2f}")


def main() -> None:
    rng, networks = np.random.default_rng(0), Networks()
    sets = list(show_pairs(rng, Path(sys.argv[2] if sys.argv[2:] else "../shared/speech")))
    for path in sorted(Path(sys.argv[1]).glob("*.flac")):
        heard = LocalVoices.hear(read_recordings(tracking.Data(recordings=path)), networks)
        sets += conversation_pairs(rng, heard, read_rttm(path.with_suffix(".rttm")))
    show(fit(sets, CALIBRATION, {name for own in sets for name in own.distances}))


if __name__ == "__main__":
    main()
