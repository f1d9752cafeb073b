"""The thesis's speaker identification experiment (2.3): each test takes its nearest reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError
from htkio.errors import some_of
from htkio.files import StrPath
from tracking.distances import ELEMENTWISE, Pairs
from tracking.representations import Floats, Points
from tracking.tables import choose_column, column, read_table
from tracking.timeline import BroadcastName
from tracking.vocabulary import THESIS_DISTANCES


class Truth(NamedTuple):
    speakers: Sequence[str]
    conditions: Sequence[str] | None = None


class Matches(NamedTuple):
    """Per cent of the tests that could have been right; None if none could."""

    speaker: float | None
    condition: float | None = None
    total: float | None = None


def truth_from_names(names: Sequence[str], recordings: Sequence[str] = ()) -> Truth:
    """Each segment's recording, if given, shows where the show's name ends."""
    parsed = list(map(BroadcastName.parse, names, recordings or [""] * len(names)))
    if odd := [name for name, parts in zip(names, parsed, strict=True) if parts is None]:
        raise HTKError(
            5050,
            f"names must be SHOW_SPEAKER_START_END_CONDITION "
            f"if there is no table of speakers: {some_of(odd, 3)}",
        )
    return Truth(
        [parts.speaker for parts in parsed if parts], [parts.condition for parts in parsed if parts]
    )


def truth_from_table(path: StrPath, names: Sequence[str]) -> Truth:
    """The columns headed `speaker` and `condition`, or with no header the second and third."""
    header, rows = read_table(path, names, ignored=None)
    titles = [title.lower() for title in header] or ["speaker", "condition"][: max(map(len, rows))]
    speakers = column(path, names, rows, choose_column(path, titles, rows, "speaker"))
    return Truth(
        speakers,
        column(path, names, rows, titles.index("condition")) if "condition" in titles else None,
    )


def every_third(count: int) -> NDArray[np.bool_]:
    """[segment]: which are tests."""
    return np.arange(count) % 3 == 2


def match_rates(distances: Floats, is_test: NDArray[np.bool_], truth: Truth) -> Matches:
    """From [reference, test] distances."""
    nearest, tests = distances.argmin(axis=0), np.arange(distances.shape[1])

    def same(values: Sequence[str]) -> NDArray[np.bool_]:
        return np.array(values)[~is_test, None] == np.array(values)[is_test]

    def rate(right: NDArray[np.bool_]) -> float | None:
        possible = np.count_nonzero(right.any(axis=0))
        return float(100 * right[nearest, tests].sum() / possible) if possible else None

    speaker = same(truth.speakers)
    if truth.conditions is None:
        return Matches(rate(speaker))
    condition = same(truth.conditions)
    return Matches(rate(speaker), rate(condition), rate(speaker & condition))


def identify(
    points: Points,
    is_test: NDArray[np.bool_],
    truth: Truth,
    distances: Sequence[str] = (),
    symmetrise: str = "none",
) -> dict[str, Matches]:
    """The matches under those of the distances that apply; by default, of all the thesis's."""
    pairs = Pairs(points[~is_test], points[is_test])
    names = [d for d in distances or THESIS_DISTANCES if points.is_square or d in ELEMENTWISE]
    return {name: match_rates(pairs.distances(name, symmetrise), is_test, truth) for name in names}
