"""The thesis's speaker identification experiment (2.3): each test takes its nearest reference."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError, Segment, read_script
from htkio.corpus.tables import choose_column, column, read_table
from htkio.errors import some_of
from htkio.files import StrPath
from tracking.data import Data, Progress
from tracking.papers.distances import ELEMENTWISE, Pairs, canonical
from tracking.papers.names import THESIS_DISTANCES
from tracking.papers.recipes import Recipe
from tracking.papers.representations import Floats, Points, Sources

_USUAL = """covariance data-matrix model-matrix transformed inverse-transformed data-supervector
model-supervector""".split()


class Truth(NamedTuple):
    speakers: Sequence[str]
    conditions: Sequence[str] | None = None


class Matches(NamedTuple):
    """Per cent of the tests that could have been right; None if none could."""

    speaker: float | None
    condition: float | None = None
    total: float | None = None


def truth_of(segments: Sequence[Segment]) -> Truth:
    """From their lists, or from names like the thesis's."""
    if odd := [segment.name for segment in segments if not segment.speaker]:
        raise HTKError(
            5050,
            f"with no table, names must be SHOW_SPEAKER_START_END_CONDITION: {some_of(odd, 3)}",
        )
    return Truth([own.speaker for own in segments], [own.condition for own in segments])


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


class Experiment(NamedTuple):
    """What to identify, and by which measures."""

    tests: str | None = None
    """A script file; the data's lists are then the references. By default every third segment."""
    truth: str | None = None
    """A table; by default the segments' own speakers and conditions."""
    representations: Sequence[str] = ()
    distances: Sequence[str] = ()
    coefficients: str = Recipe().coefficients
    symmetrise: str = Recipe().symmetrise
    prior_frames: float = 0.0

    def run(
        self, data: Data, on_progress: Progress = lambda steps: None
    ) -> tuple[NDArray[np.bool_], list[dict[str, Any]]]:
        """Which segments were tests, and a row of matches for each representation and distance."""
        distances = list(map(canonical, self.distances))
        representations = self.representations or (_USUAL[:1] if data.trains_mixture else _USUAL)
        if not self.tests:
            tested = [segment.name for segment in data.segments[2::3]]
        elif data.scripts:
            data = replace(data, scripts=[*data.scripts, self.tests])
            tested = [own.name for own in data.segments[-len(read_script(self.tests)) :]]
        else:
            tested = [entry.name for entry in read_script(self.tests)]
            if missing := sorted(set(tested) - {segment.name for segment in data.segments}):
                raise HTKError(5051, f"the saved statistics lack {some_of(missing)}")
        needs_transforms = any(
            Recipe(representation=name).needs_transforms for name in representations
        )
        sources = replace(
            Sources.of_data(data, needs_transforms, on_progress), prior_frames=self.prior_frames
        )
        is_test = np.isin(sources.names, tested)
        if is_test.all() or not is_test.any():
            raise HTKError(
                5051,
                "there must be a reference and a test; with no list of tests, at least three segments",
            )
        truth = (
            truth_from_table(self.truth, sources.names)
            if self.truth
            else truth_of(sources.segments)
        )
        rows = []
        for name in representations:
            found = identify(
                sources.points(name, self.coefficients), is_test, truth, distances, self.symmetrise
            )
            rows += [
                {"representation": name, "distance": d, **own._asdict()} for d, own in found.items()
            ]
        if not rows:
            raise HTKError(5020, f"only d19 to d23 apply to {' and '.join(representations)}")
        return is_test, rows
