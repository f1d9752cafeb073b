"""Joining stretches of speech into speakers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from tracking.clustering.limits import Limits, nearest_count
from tracking.clustering.trees import Merge, Tree, enforce_occupancy, move_to_cheapest
from tracking.evidence.merit import Labels, number_clusters
from tracking.speakers.cues import Voices, scarcity, totals

SAME_SPEAKER = 0.5
"""The least probability, or similarity, at which two clusters are taken for one speaker."""

_ROWS_AT_ONCE = 256
_REASSIGNMENTS = 2
_SEED_ODDS = 1.0
_DOUBT, _CLASH = 2.0, 0.05
_EVEN_SECONDS, _BREVITY, _LEAST_PRIOR = 3.0, 2.5, -0.5
_FEWEST_SECONDS, _CERTAIN = 1.5, np.float32(20)
_USUAL_COUNT, _CROWDING = 4, 0.5


class Link(NamedTuple):
    """What is known of two stretches, apart from how they sound."""

    first: int
    second: int
    log_odds: float
    """Of one speaker"""
    clash: float = 0.0
    """Seconds for which both are heard at once, which counts against joining their clusters too"""


def least_log_odds(same_speaker: float) -> float:
    if not 0 <= same_speaker <= 1:
        raise HTKError(5020, f"--same-speaker is a probability, so it cannot be {same_speaker:g}")
    with np.errstate(divide="ignore"):
        return float(np.log(same_speaker) - np.log1p(-same_speaker))


def _all_odds(voices: Voices) -> NDArray[np.float32]:
    odds = np.empty((len(voices),) * 2, np.float32)
    for first in range(0, len(voices), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        odds[rows] = voices.against(voices, rows)
    return odds


def _prior(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.floating]:
    """The log odds of one speaker, from two clusters' seconds: a scrap is seldom a new person."""
    odds = np.maximum(_BREVITY * np.log(_EVEN_SECONDS * scarcity(first, second)), _LEAST_PRIOR)
    return odds + _CERTAIN * (np.minimum(first, second) < _FEWEST_SECONDS)


def _merges(voices: Voices, clashes: NDArray[np.floating]) -> Iterator[Merge]:
    """The likeliest pair each time. Their sums are joined, so the odds are never averages.

    `clashes` are [cluster, cluster] sums of the links'. Each counts for less than the last."""
    voices = voices.combined(np.copy)
    odds = _all_odds(voices) + _prior(voices.seconds[:, None], voices.seconds)
    odds -= _DOUBT * np.log1p(clashes / _CLASH)
    np.fill_diagonal(odds, -np.inf)
    partners, everyone = odds.argmax(axis=1), np.arange(len(voices))
    is_gone = np.zeros(len(voices), bool)
    for _ in range(len(voices) - 1):
        best = odds[everyone, partners]
        kept = int(best.argmax())
        gone = int(partners[kept])
        yield Merge(kept, gone, -float(best[kept]))
        voices.absorb(kept, gone)
        clashes[kept] = clashes[:, kept] = clashes[kept] + clashes[gone]
        is_gone[gone] = True
        row = voices.against(voices, slice(kept, kept + 1))[0]
        row += _prior(voices.seconds[kept], voices.seconds) - _DOUBT * np.log1p(
            clashes[kept] / _CLASH
        )
        row[is_gone] = row[kept] = -np.inf
        odds[kept] = odds[:, kept] = row
        odds[gone] = odds[:, gone] = -np.inf
        is_stale = np.isin(partners, (kept, gone)) & (row < best) & ~is_gone
        partners[row >= best] = kept
        is_stale[kept] = True
        partners[is_stale] = odds[is_stale].argmax(axis=1)


def _seeds(
    voices: Voices, known: NDArray[np.float32], fewest: int, least: float
) -> tuple[Labels, Tree]:
    """Too many clusters, by group average: pooling so soon would let a mixed one attract all."""
    from tracking.clustering.linkage import neighbours  # SciPy's clustering is slow to load

    tree = neighbours(-known - _all_odds(voices), "average")
    count = 1 + int(np.count_nonzero(-tree.values < _SEED_ODDS + max(least, 0)))
    return tree.cut(max(count, fewest)), tree


def _reassign(voices: Voices, known: NDArray[np.float32], labels: Labels, fewest: int) -> Labels:
    """Each stretch goes to its likeliest cluster. Its own is judged without it, and may empty."""
    odds = voices.against(voices.pooled(labels))
    rest = voices.combined(lambda rows: totals(rows, labels)[labels] - rows)
    odds[np.arange(len(labels)), labels] = voices.beside(rest) * (np.bincount(labels)[labels] > 1)
    odds += totals(known, labels).T
    moved = number_clusters(odds.argmax(axis=1))
    return moved if moved.max() + 1 >= fewest else move_to_cheapest(-odds, labels)


def _joined(
    voices: Voices, links: Sequence[Link], labels: Labels, counts: range, least: float
) -> Labels:
    clashes = np.zeros((labels.max() + 1,) * 2)
    for link in links:
        clashes[labels[link.first], labels[link.second]] += link.clash
    tree = Tree.of(_merges(voices.pooled(labels), clashes + clashes.T))
    # The more clusters there are, the likelier that some two are alike by chance.
    needed = least + _CROWDING * np.log(np.arange(tree.segments, 1, -1) / _USUAL_COUNT)
    count = tree.segments - int(np.append(-tree.values < needed, True).argmax())
    return tree.cut(min(nearest_count(count, counts), tree.segments))[labels]


def join_voices(
    voices: Voices,
    limits: Limits,
    same_speaker: float = SAME_SPEAKER,
    links: Sequence[Link] = (),
    reassign: bool = True,
) -> tuple[Labels, Tree]:
    """Each stretch's speaker, and the tree from which the first clusters were cut."""
    counts, least = limits.counts(len(voices)), least_log_odds(same_speaker)
    known = np.zeros((len(voices),) * 2, np.float32)
    for first, second, odds, _ in links:
        known[first, second] = known[second, first] = odds
    labels, tree = _seeds(voices, known, counts[0], least)

    def settled(labels: Labels) -> Labels:
        for _ in range(_REASSIGNMENTS * reassign):
            labels = _reassign(voices, known, labels, counts[0])
        return labels

    labels = settled(_joined(voices, links, settled(labels), counts, least))

    def unlikeness(own: NDArray[np.bool_], others: NDArray[np.bool_]) -> NDArray[np.floating]:
        members = np.vstack([own, others])
        clusters = voices.combined(lambda rows: np.tensordot(members, rows, 1))
        return -clusters.against(clusters, slice(1))[0, 1:]

    return enforce_occupancy(
        number_clusters(labels), voices.seconds, limits.min_speech, unlikeness
    ), tree


def join_speakers(
    similarities: NDArray[np.floating],
    labels: Labels,
    counts: range,
    threshold: float = SAME_SPEAKER,
) -> Labels:
    """Join clusters by group average of their [cluster, cluster] similarities, down to a threshold."""
    from tracking.clustering.linkage import neighbours  # SciPy's clustering is slow to load

    if similarities.shape != (labels.max() + 1,) * 2:
        raise HTKError(
            5020,
            f"there are {labels.max() + 1} clusters, but similarities of shape {similarities.shape}",
        )
    tree = neighbours(1 - similarities, "average")
    count = 1 + int(np.count_nonzero(tree.values > 1 - threshold))
    return number_clusters(tree.cut(min(nearest_count(count, counts), tree.segments))[labels])
