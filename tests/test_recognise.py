"""The whole loop, on the demo show."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import gmm
import htkio
import mllr
import tracking
from htkio import HTKError, Label, Pronunciation, Segment
from htkio.corpus.rttm import read_stm
from tests.conftest import scores
from tracking.recognition import LoopOptions, Reference, recognise

TASK = "-C plp.cfg -H models.mmf --dict show.dict --lm show.arpa -o out"
RECOGNISE = f"recognise -S show.scp {TASK}"
UNDER = "HERest -T 1 -C plp.cfg -S out/clusters.scp -I phones.mlf -H models.mmf -M out -h %%%%/*"


def passes():
    return json.loads(Path("out/summary.json").read_text())["passes"]


def shorten(count):
    htkio.write_script("show.scp", entries := htkio.read_script("show.scp")[:count])
    return entries


def test_adaptation_removes_errors_and_every_file_agrees(cli, show):
    done = cli(f"{RECOGNISE} --reference show.stm")
    first, *_, last = passes()
    assert done.status == 0 and last["word_error_rate"] < first["word_error_rate"] / 2 < 2
    assert f"Pass 1: unadapted, {first['word_error_rate']:.1f}% word errors" in done.out

    entries, turns = htkio.read_mlf("out/words.mlf"), read_stm("show.stm")
    assert list(entries) == [f"*/{own.name}.rec" for own in htkio.read_script("show.scp")]
    expected = [
        (word.name, turn.start + word.start / 1e7)
        for turn, [words] in zip(turns, entries.values(), strict=True)
        for word in words
    ]
    rows = [line.split() for line in Path("out/words.ctm").read_text().splitlines()]
    assert [(row[4], pytest.approx(float(row[2]))) for row in rows] == expected
    assert all(row[:2] == ["demo", "1"] and 0 <= float(row[5]) <= 1 for row in rows)

    transcript = Path("out/transcript.txt").read_text()
    assert transcript.startswith("[demo 0:00:00] speaker1\nthe city council quietly measured")
    assert "[demo 0:00:12] speaker2\n" in transcript
    assert tracking.score(turns, htkio.read_rttm("out/speakers.rttm")).der < 0.2
    assert "city council quietly" in Path("out/report.html").read_text()

    fits = [
        np.mean(scores(cli(f"{UNDER} {flags} -u t phones").out))
        for flags in ("", "-a -J out cmllr", "-a -J out mllr")
    ]
    assert fits[0] + 3 < fits[1] < fits[2] - 1


def test_htk_loads_the_transforms(cli, htk, show):
    first, *rest = shorten(5)
    htkio.write_script("show.scp", [first._replace(frames=(0, 300)), *rest])  # too short for a tree
    assert cli(f"{RECOGNISE} -n 5 --passes 2").status == 0
    htkio.write_script("out/clusters.scp", htkio.read_script("out/clusters.scp")[1:])
    line = f"{UNDER} -a -J out mllr -u t phones"
    np.testing.assert_allclose(scores(cli(line).out), scores(htk(line)), atol=0.01)


def test_one_pass_leaves_nothing_of_an_earlier_run(cli, show):
    shorten(4)
    assert cli(RECOGNISE).status == 0 and Path("out/c001.mllr").exists()
    assert cli(f"{RECOGNISE} --passes 1").status == 0 and len(passes()) == 1
    expected = "report.html segments.scp summary.json transcript.txt words.ctm words.mlf"
    assert sorted(os.listdir("out"))[1:] == expected.split()
    assert "m3" not in Path("out/transcript.txt").read_text()  # a name's speaker is the answer


def test_the_api_gives_the_commands_words_on_either_back_end(cli, show, backend):
    shorten(4)
    assert cli(RECOGNISE).status == 0
    name = "cpu" if isinstance(backend.asarray(np.zeros(1)), np.ndarray) else "torch"
    data = tracking.Data("show.scp", "plp.cfg", "models.mmf", dictionary="show.dict", backend=name)
    written = [[w.name for w in words] for [words] in htkio.read_mlf("out/words.mlf").values()]
    assert [own.words for own in recognise(data, "show.arpa").segments] == written


def test_a_first_pass_may_be_under_given_transforms(cli, show):
    shorten(4)
    assert cli(f"{RECOGNISE} --passes 2").status == 0
    os.rename("out", "given")
    under = "-S given/clusters.scp -J given -a mllr --mask %%%%/* --passes 1 -s 10.8"
    assert cli(f"recognise {TASK} {under}").status == 0
    assert htkio.read_mlf("out/words.mlf") == htkio.read_mlf("given/words.mlf")


@pytest.mark.parametrize("others", [0, 1, 3])
def test_segments_with_no_words_keep_their_entries(cli, show, others):
    entries = shorten(others)
    quiet = [
        htkio.ScriptEntry(f"{n}.plp", "show.plp", (0, last)) for n, last in (("a", 0), ("b", 12))
    ]
    htkio.write_script("show.scp", [*quiet, *entries])
    done = cli(RECOGNISE)
    assert done.status == 0 and "no word was recognised in a, b" in done.err
    found = htkio.read_mlf("out/words.mlf")
    assert len(found) == others + 2 and found["*/a.rec"] == found["*/b.rec"] == [[]]
    assert (len(passes()) > 1) == (others > 0)


def test_a_whole_recording(cli, show):
    Path("show.plp").rename("demo.plp")
    done = cli(f"recognise demo.plp {TASK} --reference show.stm --speakers 5")
    assert done.status == 0 and passes()[-1]["word_error_rate"] < 10
    assert tracking.score(read_stm("show.stm"), htkio.read_rttm("out/speakers.rttm")).der < 0.2
    assert len(htkio.read_script("out/segments.scp")) == len(htkio.read_mlf("out/words.mlf"))


def test_words_stay_text(cli, show):
    shorten(2)
    for path in Path("show.dict"), Path("show.arpa"):
        path.write_text(path.read_text().replace("city", "<b>ç&y").replace("council", "3"))
    assert cli(f"{RECOGNISE} --passes 1").status == 0
    [first], _ = htkio.read_mlf("out/words.mlf").values()
    assert [word.name for word in first[1:3]] == ["<b>ç&y", "3"]
    assert "&lt;b&gt;ç&amp;y" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"recognise {TASK}", "give whole recordings, or a list"),
        (RECOGNISE.replace("-H models.mmf", ""), "needs models"),
        (f"{RECOGNISE} --lm show.dict", "not an ARPA"),
        (f"{RECOGNISE} --reference plp.cfg", "plp.cfg has no words for any segment"),
        (f"{RECOGNISE} --reference out/words.mlf", "out/words.mlf is an input"),
        (f"{RECOGNISE} -n 99", "cannot make 99 clusters"),
    ],
)
def test_faults_are_found_before_any_pass(cli, show, line, message):
    if "out/words.mlf" in line:
        Path("out/words.mlf").write_text("#!MLF!#\n")
    done = cli(line)
    assert (done.status, done.out) == (1, "") and message in done.err


def test_the_loop_stops_when_few_words_change(show):
    shorten(4)
    data = tracking.Data("show.scp", "plp.cfg", "models.mmf", dictionary="show.dict")
    counts = [len(recognise(data, "show.arpa", LoopOptions(4, least)).passes) for least in (0, 100)]
    assert counts == [4, 2]


def test_a_frame_of_no_weight_adds_nothing(demo_model, demo_utterances, backend):
    a, b = (own._replace(segment=Segment("", 0, 0, "s")) for own in demo_utterances[:2])
    ones, options = (
        np.ones(len(gmm.load_features(demo_model, b)), "f4"),
        mllr.PassOptions(backend=backend),
    )

    def sums(*speech):
        found = mllr.adapt_speakers(mllr.Adapter(demo_model), speech, options=options)
        return np.asarray(found["s"].statistics.values)

    mixed = sums(a, b._replace(weights=ones / 4))
    np.testing.assert_allclose(mixed, sums(a) + sums(b) / 4, rtol=1e-3, atol=1)


SEGMENTS = [Segment("talk", 0, 4, name="one"), Segment("talk", 4, 9, name="two")]
HEARD = [
    [Label(word, second * 10**7, (second + 1) * 10**7) for second, word in enumerate(words)]
    for words in ("abc", "dxfg")
]


@pytest.mark.filterwarnings("ignore::htkio.HTKWarning")
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("text", "one A B C\ntwo d e f\n", (5, 0, 1, 1)),
        ("text", "\ufefftwo d e f\r\n", (2, 0, 1, 1)),
        ("text", "talk a b SIL c d e f\n", (5, 0, 1, 1)),
        (
            "mlf",
            '#!MLF!#\n"*/one.lab"\nSIL\na\nb\nc\nz\n.\n"*/two.lab"\n0 5 d\n5 9 x\n.\n',
            (5, 1, 0, 2),
        ),
        ("a.stm", ";; notes\ntalk A s 0 2 <o,f0> a b\ntalk A s 2 9 c d e f\n", (5, 0, 1, 1)),
        ("a.stm", "talk 1 s 0 1 a b\ntalk 1 s 1 9 c d x f g\n", (6, 1, 0, 1)),
        (
            "a.stm",
            "talk 1 s 0 4 a (uh) (b) c\ntalk 1 s 4 9 ignore_time_segment_in_scoring",
            (4, 0, 0, 0),
        ),
        (
            "a.stm",
            "talk 1 s 0 9 a b c d\ntalk 1 t 5 8 x f g\ntalk 1 s 20 30 q\ntalk 2 s 0 9 q",
            (7, 0, 0, 0),
        ),
    ],
)
def test_references(in_scratch, name, text, expected):
    Path(name).write_text(text, newline="")
    reference = Reference(name, SEGMENTS, {"SIL": [Pronunciation(("sil",), "")]})
    assert reference.errors(HEARD)[:4] == expected


def test_speech_that_was_not_found_in_a_whole_recording_is_missed(in_scratch):
    Path("a.stm").write_text("talk 1 s 0 9 a b c d x f g\ntalk 1 s 20 30 q\nhush 1 s 0 5 q r\n")
    assert Reference("a.stm", SEGMENTS, whole=["talk", "hush"]).errors(HEARD)[:4] == (7, 3, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("talk 1 s 0", "a start and an end"),
        ("talk 1 s 5 2 a", "ends before"),
        ("t 1 s 0 2 { a / b }", "braces"),
    ],
)
def test_faults_in_stm_files_are_named(in_scratch, text, message):
    Path("a.stm").write_text(text)
    with pytest.raises(HTKError, match=f"line 1: .*{message}"):
        read_stm("a.stm")
