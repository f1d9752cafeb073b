"""From who speaks when to stretches that suit a recogniser."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise

from htkio import FeatureLoader, Segment
from htkio.corpus.segments import in_time_order
from htkio.frontend.sounds import SECOND

_PAUSE, _MARGIN, _SHORTEST, _LONG = 1.0, 0.3, 0.3, 30.0  # seconds


def _one_at_a_time(turns: Iterator[Segment]) -> list[Segment]:
    """Whoever began keeps the floor, or a word would be written down twice."""
    kept: list[Segment] = []
    for turn in turns:
        if not kept:
            kept.append(turn)
            continue
        last = kept[-1]
        goes_on = turn.speaker == last.speaker and turn.start - last.end < _PAUSE
        if goes_on and (last.end - last.start < _LONG or turn.start <= last.end):
            kept[-1] = last._replace(end=max(last.end, turn.end))
        elif turn.end - max(turn.start, last.end) >= _SHORTEST:
            kept.append(turn._replace(start=max(turn.start, last.end)))
    return kept


def as_utterances(turns: Sequence[Segment], loader: FeatureLoader) -> list[Segment]:
    """Turns that do not overlap, joined over short pauses, with some of the silence around them."""
    found, extent_of = [], cache(loader.extent)
    ranks = {name: at for at, name in enumerate(dict.fromkeys(own.recording for own in turns))}
    ordered = sorted(in_time_order(turns), key=lambda turn: ranks[turn.recording])
    for _, own in groupby(ordered, lambda turn: turn.recording):
        kept = _one_at_a_time(own)
        entry, extent = kept[0].entry, extent_of(kept[0].entry.path)
        middles = [(a.end + b.start) / 2 for a, b in pairwise(kept)]
        limits = [0, *middles, extent.count * extent.period / SECOND]
        for turn, earliest, latest in zip(kept, limits, limits[1:], strict=False):
            start, end = max(turn.start - _MARGIN, earliest), min(turn.end + _MARGIN, latest)
            widened = turn._replace(start=start, end=end).with_broadcast_name()
            found.append(widened.read_from(entry.path, extent, entry.channel))
    return found
