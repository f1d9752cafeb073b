"""Giving names to the speakers of whom there are samples."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from htkio import HTKError
from htkio.corpus.rttm import rttm_name
from htkio.files import stem
from htkio.reprs import brief
from tracking.clustering.limits import Limits
from tracking.evidence.merit import Labels, number_clusters
from tracking.speakers.cues import Voices
from tracking.speakers.joining import join_voices
from tracking.speakers.traits import Traits

_LEAST, _SURE = -0.85, 3.0  # log odds
_STRICT = 0.97
_WARINESS = 15.0  # seconds; the odds of a scrap are even because it says nothing
_NOT_SAMPLES = ".txt", ".md", ".rttm", ".lab", ".json", ".ini", ".db"


@brief
class Known(NamedTuple):
    """Samples of people's speech."""

    names: list[str]
    """[stretch]"""
    traits: Traits


def _files_in(folder: str) -> list[str]:
    names = (name for name in sorted(os.listdir(folder)) if not name.startswith("."))
    return [os.path.join(folder, n) for n in names if not n.lower().endswith(_NOT_SAMPLES)]


def find_samples(given: Iterable[str]) -> dict[str, list[str]]:
    """Each name's files, from NAME=FILE, or from folders that hold NAME.wav or NAME/ANY.wav."""
    samples = defaultdict[str, list[str]](list)
    for text in given:
        name, _, path = text.partition("=")
        if os.path.isdir(text):
            pairs = [
                (os.path.basename(p) if os.path.isdir(p) else stem(p), p) for p in _files_in(text)
            ]
        elif name.strip() and path:
            pairs = [(name, path)]
        else:
            raise HTKError(5020, f"--known takes NAME=FILE or a folder, and {text} is neither")
        for name, path in pairs:
            samples[name.strip()] += _files_in(path) if os.path.isdir(path) else [path]
        if not pairs or not all(samples.values()):
            raise HTKError(5020, f"{text} has a folder with no samples in it")
    spellings: dict[str, str] = {}
    for name in samples:
        if re.fullmatch(r"c\d{3,}|speaker\d+", name, re.IGNORECASE):
            raise HTKError(
                5020, f"the name {name} is like those that strangers get; choose another"
            )
        if (other := spellings.setdefault(rttm_name(name).casefold(), name)) != name:
            raise HTKError(5020, f"the names {other} and {name} differ only in case or spacing")
    return dict(samples)


def _owners(traits: Traits, labels: Labels, known: Known) -> Labels:
    """[cluster]: its person's number, or -1."""
    count = labels.max() + 1
    everyone = np.append(labels, count + number_clusters(known.names))
    voices = Voices.of(traits.followed_by(known.traits)).pooled(everyone)
    to_clusters, to_samples = np.split(voices.against(voices, slice(count)), [count], axis=1)
    np.fill_diagonal(to_clusters, -np.inf)
    # Whoever is surely a known person is a further sample of them, perhaps from another channel.
    odds = to_samples.copy()
    for cluster, person in enumerate(to_samples.argmax(axis=1).tolist()):
        if to_samples[cluster, person] > _SURE:
            odds[:, person] = np.maximum(odds[:, person], to_clusters[cluster])
    least = np.minimum(_LEAST + _WARINESS / np.maximum(voices.seconds[:count], 1), _SURE)
    return np.where(odds.max(axis=1) > least, odds.argmax(axis=1), -1)


def name_speakers(
    traits: Traits, labels: Labels, known: Known | None, limits: Limits
) -> tuple[Labels, dict[int, str]]:
    """The labels with each known person's speech made one cluster, and those labels' names."""
    if known is None:
        return labels, {}
    parts = labels
    if limits.most is None:  # a sample may tell apart two people who were taken for one
        finer, _ = join_voices(Voices.of(traits), Limits(), _STRICT)
        parts = number_clusters(labels * len(labels) + finer)
    people, names = _owners(traits, parts, known)[parts], list(dict.fromkeys(known.names))
    joined = number_clusters(np.where(people < 0, labels, -1 - people))
    pairs = zip(joined.tolist(), people.tolist(), strict=True)
    return joined, {label: names[person] for label, person in pairs if person >= 0}
