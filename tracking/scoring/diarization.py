"""Diarization error, purity and coverage, defined as in pyannote.metrics."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from htkio import HTKError, Segment
from htkio.errors import some_of, warn
from tracking.evidence.merit import number_clusters

_TICKS = 1e6  # a second; whole numbers keep the matching exact


class Score(NamedTuple):
    """In seconds, so that recordings can be summed before anything is divided."""

    speech: float
    missed: float
    false_alarm: float
    confusion: float
    pure: float
    clustered: float
    covered: float
    spoken: float

    @classmethod
    def total(cls, scores: Sequence["Score"]) -> "Score":
        return cls(*np.sum(scores, axis=0).tolist())

    @property
    def der(self) -> float:
        errors = self.missed + self.false_alarm + self.confusion
        return errors / self.speech if self.speech else float(errors > 0)

    @property
    def rates(self) -> dict[str, float]:
        """Every figure, as a share."""
        parts = {
            n: getattr(self, n) / (self.speech or 1) for n in ("missed", "false_alarm", "confusion")
        }
        return {"der": self.der, **parts, "purity": self.purity, "coverage": self.coverage}

    @property
    def purity(self) -> float:
        return self.pure / self.clustered if self.clustered else 1.0

    @property
    def coverage(self) -> float:
        return self.covered / self.spoken if self.spoken else 1.0


def _places(turns: Sequence[Segment], edges: NDArray[np.float64]) -> NDArray[np.intp]:
    """[start or end, turn]"""
    return np.searchsorted(edges, [[turn.start for turn in turns], [turn.end for turn in turns]])


def _is_covered(turns: Sequence[Segment], edges: NDArray[np.float64]) -> NDArray[np.bool_]:
    """[interval]"""
    starts, ends = (np.bincount(own, minlength=len(edges)) for own in _places(turns, edges))
    return (starts - ends).cumsum()[:-1] > 0


def _activity(turns: Sequence[Segment], edges: NDArray[np.float64]) -> csr_array:
    """Sparse [speaker, interval]: how many of the speaker's turns cover it."""
    speakers = number_clusters([turn.speaker for turn in turns])
    starts, ends = _places(turns, edges)
    lengths = np.maximum(ends - starts, 0)
    intervals = np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    cells = np.repeat(speakers, lengths), intervals
    shape = speakers.max(initial=0) + 1, len(edges) - 1
    return csr_array((np.ones(len(intervals)), cells), shape)


def _best_mapping(together: csr_array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The speakers and clusters to pair. Each speaker may instead take a stand-in, worth nothing."""
    speakers, clusters = together.shape
    worths = csr_array(together)
    worths.data = np.rint(worths.data * _TICKS) + 1
    rows, columns = min_weight_full_bipartite_matching(
        hstack([worths, eye_array(speakers)], format="csr"), maximize=True
    )
    return rows[columns < clusters], columns[columns < clusters]


def score(
    reference: Sequence[Segment],
    hypothesis: Sequence[Segment],
    regions: Sequence[Segment] | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
) -> Score:
    """One recording's turns against its reference, within any `regions`.

    `collar` is the whole width left out around each reference boundary.

    Purity and coverage are always of the whole recording.
    """
    collars = [
        Segment("", time - collar / 2, time + collar / 2)
        for turn in reference
        if turn.end > turn.start
        for time in turn[1:3]
    ]
    edges = np.unique(
        [
            0,
            *(
                time
                for turn in (*reference, *hypothesis, *collars, *(regions or ()))
                for time in turn[1:3]
            ),
        ]
    )
    truth, guess = _activity(reference, edges), _activity(hypothesis, edges)
    true_count, guess_count = truth.sum(axis=0), guess.sum(axis=0)
    seconds = np.diff(edges) * ~_is_covered(collars, edges)
    if regions is not None:
        seconds *= _is_covered(regions, edges)
    if skip_overlap:
        seconds *= true_count < 2
    speakers, clusters = _best_mapping(csr_array(truth * seconds) @ guess.T)
    right = truth[speakers].minimum(guess[clusters]).sum(axis=0)
    both = np.minimum(true_count, guess_count)
    errors = seconds @ np.column_stack(
        [true_count, true_count - both, guess_count - both, both - right]
    )
    speaking, active, whole = truth > 0, guess > 0, np.diff(edges)
    overlaps = csr_array(speaking * whole) @ active.T
    pure, covered = overlaps.max(axis=0).sum(), overlaps.max(axis=1).sum()
    purities = pure, (active @ whole).sum(), covered, (speaking @ whole).sum()
    return Score(*map(float, (*errors, *purities)))


def _by_recording(turns: Iterable[Segment]) -> dict[str, list[Segment]]:
    grouped = defaultdict(list)
    for turn in turns:
        grouped[unicodedata.normalize("NFC", turn.recording)].append(turn)
    return dict(grouped)


def _channels(turns: Sequence[Segment]) -> set[str]:
    return {turn.channel for turn in turns}


def _parts(
    name: str, truth: list[Segment], guess: list[Segment], regions: list[Segment] | None
) -> Iterator[tuple[str, list[Segment], list[Segment], list[Segment] | None]]:
    """Channels are scored apart only if both sides tell the same ones apart."""
    channels = _channels(truth)
    if len(channels) < 2 or len(_channels(guess)) < 2 or not _channels(guess) <= channels:
        yield name, truth, guess, regions
        return
    for channel in sorted(channels):
        own, found, scored = (
            [t for t in side if t.channel == channel] for side in (truth, guess, regions or ())
        )
        yield f"{name} ({channel})", own, found, None if regions is None else scored


def score_recordings(
    reference: Sequence[Segment],
    hypothesis: Sequence[Segment],
    regions: Sequence[Segment] | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
    regions_name: str = "the UEM",
) -> dict[str, Score]:
    """Each recording of the reference, with its speakers mapped apart from the others'."""
    truth, guess, scored = map(_by_recording, (reference, hypothesis, regions or ()))
    wanted = some_of(list(truth), 3) or "none"
    if not truth or (guess and truth.keys().isdisjoint(guess)):
        found = some_of(list(guess), 3) or "none"
        raise HTKError(
            5050, f"the recordings do not match: the reference has {wanted}, the hypothesis {found}"
        )
    if regions is not None and truth.keys().isdisjoint(scored):
        found = some_of(list(scored), 3) or "none"
        raise HTKError(
            5050, f"nothing is left to score: the reference has {wanted}, {regions_name} {found}"
        )
    if extra := sorted(guess.keys() - truth.keys()):
        warn(f"not in the reference, so not scored: {some_of(extra)}")
    scores, unscored = {}, []
    for recording, turns in truth.items():
        own_regions = None if regions is None else scored.get(recording, [])
        for name, own, found_turns, within in _parts(
            recording, turns, guess.get(recording, []), own_regions
        ):
            result = score(own, found_turns, within, collar, skip_overlap)
            if result.speech or result.false_alarm:
                scores[name] = result
            else:
                unscored.append(name)
    if not any(result.speech for result in scores.values()):
        causes = [regions_name] * (regions is not None) + ["the collar"] * bool(collar)
        causes += ["skipping overlap"] * skip_overlap
        cause = f"{' or '.join(causes)} leaves none of its speech" if causes else "it has no speech"
        raise HTKError(5050, f"nothing is left to score in the reference: {cause}")
    if missed := sorted(truth.keys() - guess.keys() - set(unscored)):
        warn(f"not in the hypothesis, so counted as missed: {some_of(missed)}")
    if unscored:
        warn(f"nothing is left to score, so not scored: {some_of(unscored)}")
    return scores
