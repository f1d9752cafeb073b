import numpy as np
import pytest
from pyannote.core import Annotation, Timeline
from pyannote.core import Segment as Span
from pyannote.metrics.diarization import (
    DiarizationCoverage,
    DiarizationErrorRate,
    DiarizationPurity,
)

from htkio import HTKError, Kind, ScriptEntry, read_rttm
from htkio.corpus.rttm import format_rttm
from htkio.corpus.segments import Segment
from htkio.frontend.audio import Extent
from tracking import score
from tracking.scoring.diarization import score_recordings


def random_turns(rng, speakers):
    turns = []
    for speaker in speakers:
        times = np.sort(rng.uniform(0, 60, 8)).round(2)
        turns += [Segment("r", start, end, speaker) for start, end in times.reshape(-1, 2).tolist()]
    return turns


def annotation(turns):
    result = Annotation()
    for at, turn in enumerate(turns):
        result[Span(turn.start, turn.end), at] = turn.speaker
    return result


@pytest.mark.parametrize(
    ("collar", "skip_overlap", "start"), [(0, False, 0), (0.5, False, 0), (0.5, True, 9)]
)
@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_pyannote(seed, collar, skip_overlap, start):
    rng = np.random.default_rng(seed)
    reference, hypothesis = random_turns(rng, "abc"), random_turns(rng, "wxyz"[: seed + 1])
    ours = score(reference, hypothesis, [Segment("r", start, 60)], collar, skip_overlap)
    theirs = [
        metric(collar=collar, skip_overlap=skip_overlap)(
            annotation(reference), annotation(hypothesis), uem=Timeline([Span(start, 60)])
        )
        for metric in (DiarizationErrorRate, DiarizationPurity, DiarizationCoverage)
    ]
    assert [ours.der, ours.purity, ours.coverage] == pytest.approx(theirs)


def test_rttm_round_trip_and_faults(tmp_path):
    turns = [Segment("show", 0.5, 2.25, "a"), Segment("show", 3, 4, "b")]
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
    assert Segment.of_entry(entry).placed(Extent(100, 100_000, Kind("USER")), 0.01)[:3] == expected


def rttm(path, *rows):
    path.write_text("".join(f"SPEAKER {row}\n" for row in rows))
    return path


def test_names_with_spaces(tmp_path):
    path = rttm(tmp_path / "a", *(f"r 1 {n} 1 <NA> <NA> Guest {n} <NA> <NA>" for n in (1, 2)))
    assert [turn.speaker for turn in read_rttm(path)] == ["Guest 1", "Guest 2"]
    with pytest.raises(HTKError, match="line 2: what follows Guest"):
        read_rttm(rttm(path, *(f"r 1 {n} 1 <NA> <NA> Guest {n} <NA>" for n in (0, 1))))
    with pytest.raises(HTKError, match="line 1: expected a recording's name with no spaces"):
        read_rttm(rttm(path, "talk 2 1 0.0 6.0 <NA> <NA> a <NA> <NA>"))


@pytest.mark.parametrize(
    ("region", "more"), [("other 1 0 9", ""), ("r 1 20 30", ""), ("r 1 0 9", "--collar 9")]
)
def test_nothing_to_score_is_no_perfect_score(cli, tmp_path, region, more):
    path = rttm(tmp_path / "a", "r 1 0 4 <NA> <NA> a <NA> <NA>")
    (tmp_path / "r.uem").write_text(region)
    done = cli(f"score {path} {path} --uem {tmp_path}/r.uem {more}")
    assert done.status == 1 and "nothing is left to score" in done.err and "r.uem" in done.err


def test_the_sides_of_a_call_are_scored_apart():
    truth = [Segment("r", 0, 4, "a", "1"), Segment("r", 4, 8, "b", "2")]
    crossed = [Segment("r", 0, 4, "a", "2"), Segment("r", 4, 8, "b", "1")]
    assert [own.missed for own in score_recordings(truth, crossed).values()] == [4, 4]
    mixed = [turn._replace(channel="1") for turn in truth]
    assert score_recordings(truth, mixed)["r"].der == 0
