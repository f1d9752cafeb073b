import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import (
    DiarizationCoverage,
    DiarizationErrorRate,
    DiarizationPurity,
)

from htkio import HTKError, ScriptEntry
from tracking import read_rttm, score
from tracking.rttm import format_rttm
from tracking.timeline import Turn, locate


def random_turns(rng, speakers):
    turns = []
    for speaker in speakers:
        times = np.sort(rng.uniform(0, 60, 8)).round(2)
        turns += [Turn("r", start, end, speaker) for start, end in times.reshape(-1, 2).tolist()]
    return turns


def annotation(turns):
    result = Annotation()
    for at, turn in enumerate(turns):
        result[Segment(turn.start, turn.end), at] = turn.speaker
    return result


@pytest.mark.parametrize(
    ("collar", "skip_overlap", "start"), [(0, False, 0), (0.5, False, 0), (0.5, True, 9)]
)
@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_pyannote(seed, collar, skip_overlap, start):
    rng = np.random.default_rng(seed)
    reference, hypothesis = random_turns(rng, "abc"), random_turns(rng, "wxyz"[: seed + 1])
    ours = score(reference, hypothesis, [Turn("r", start, 60)], collar, skip_overlap)
    theirs = [
        metric(collar=collar, skip_overlap=skip_overlap)(
            annotation(reference), annotation(hypothesis), uem=Timeline([Segment(start, 60)])
        )
        for metric in (DiarizationErrorRate, DiarizationPurity, DiarizationCoverage)
    ]
    assert [ours.der, ours.purity, ours.coverage] == pytest.approx(theirs)


def test_rttm_round_trip_and_faults(tmp_path):
    turns = [Turn("show", 0.5, 2.25, "a"), Turn("show", 3, 4, "b")]
    (tmp_path / "a").write_text(";; comment\n" + format_rttm(turns))
    assert read_rttm(tmp_path / "a") == turns
    (tmp_path / "a").write_text(format_rttm(turns).replace("3.000", "3,000"))
    with pytest.raises(HTKError, match="line 2: expected times"):
        read_rttm(tmp_path / "a")


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("a960610_Chris_Beary_200_300_F0.plp", ("a960610", 2, 3)),
        ("x.plp=d/whole.plp[500,599]", ("whole", 5, 6)),
        ("a_b_7_2_F0.plp", ("a_b_7_2_F0", 0, 1)),
    ],
)
def test_where_a_segment_lies(word, expected):
    entry = ScriptEntry.parse(word)
    assert locate(entry, entry.name, 100, 0.01, 0.01)[:3] == expected
