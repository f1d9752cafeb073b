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
from tracking.evidence.merit import Labels, number_clusters
from tracking.speakers.cues import Voices
from tracking.speakers.traits import Traits

_LEAST, _SURE = -0.85, 3.0  # log odds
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


def name_speakers(
    traits: Traits, labels: Labels, known: Known | None
) -> tuple[Labels, dict[int, str]]:
    """The labels with each known person's clusters made one, and those labels' names."""
    if known is None:
        return labels, {}
    count, names = labels.max() + 1, list(dict.fromkeys(known.names))
    everyone = np.append(labels, count + number_clusters(known.names))
    voices = Voices.of(traits.followed_by(known.traits)).pooled(everyone)
    odds = voices.against(voices, slice(count))
    # Whoever is surely a known person is a further sample of them, perhaps from another channel.
    to_people, to_clusters = odds[:, count:].copy(), odds[:, :count]
    for cluster, person in enumerate(odds[:, count:].argmax(axis=1).tolist()):
        if odds[cluster, count + person] > _SURE:
            others = np.arange(count) != cluster
            to_people[others, person] = np.maximum(to_people[:, person], to_clusters[cluster])[
                others
            ]
    least = _LEAST + _WARINESS / np.maximum(voices.seconds[:count], 1)
    is_known = to_people.max(axis=1) > np.minimum(least, _SURE)
    owners = np.where(is_known, count + to_people.argmax(axis=1), np.arange(count))
    joined = number_clusters(owners[labels])
    pairs = zip(joined.tolist(), owners[labels].tolist(), strict=True)
    return joined, {label: names[owner - count] for label, owner in pairs if owner >= count}
