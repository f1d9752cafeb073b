"""HVite -w and HResults: against alignment and counts by hand, and beside HTK's."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import htkio
from tracking.recognition import word_errors

HVITE = "HVite -T 1 -C plp.cfg -S show.scp -H models.mmf -l *"
RESULTS = "-I said.mlf list heard.mlf"


@pytest.fixture
def loop(show):
    """Any of the demo's words, between two silences."""
    Path("dict").write_text(Path("show.dict").read_text() + "SIL [] sil\n")
    words = ["SIL", "!NULL", "!NULL", "SIL", *htkio.Dictionary("show.dict")]
    links = [(0, 1, 0), (2, 1, -1), (2, 3, -2)]
    for at in range(4, len(words)):
        links += (1, at, -at / 20), (at, 2, 0)
    lines = [f"N={len(words)} L={len(links)}", *(f"I={at} W={w}" for at, w in enumerate(words))]
    lines += [f"J={at} S={a} E={b} l={score}" for at, (a, b, score) in enumerate(links)]
    Path("net").write_text("\n".join(lines) + "\n")
    htkio.write_script("show.scp", htkio.read_script("show.scp")[:4])


def assert_same_labels(ours, theirs, scores=True):
    ours, theirs = htkio.read_mlf(ours), htkio.read_mlf(theirs)
    assert list(ours) == list(theirs) != []
    for [a], [b] in zip(ours.values(), theirs.values(), strict=True):
        assert [label[:3] for label in a] == [label[:3] for label in b]
        if scores:
            np.testing.assert_allclose(*([x.score for x in own] for own in (a, b)), atol=0.1)


def test_recognised_words_have_the_times_and_scores_of_their_alignment(cli, loop):
    assert cli(f"{HVITE} -w net -s 0 -i heard.mlf dict phones").status == 0
    assert cli(f"{HVITE} -a -b SIL -X rec -I heard.mlf -i again.mlf dict phones").status == 0
    assert_same_labels("heard.mlf", "again.mlf")
    [first], *_ = htkio.read_mlf("heard.mlf").values()
    assert [label.name for label in first[:3]] == ["the", "city", "council"]


def test_each_file_may_have_its_own_network(cli, loop):
    for entry in htkio.read_script("show.scp"):
        Path(f"{entry.name}.lat").write_text(Path("net").read_text())
    assert cli(f"{HVITE} -w net -i shared.mlf dict phones").status == 0
    assert cli(f"{HVITE} -w -i own.mlf dict phones").status == 0
    assert Path("own.mlf").read_text() == Path("shared.mlf").read_text()


def test_a_file_with_no_path_is_named(cli, loop):
    first, second, *_ = htkio.read_script("show.scp")
    htkio.write_script("show.scp", [first._replace(frames=(0, 4)), second])
    done = cli(f"{HVITE} -w net -i heard.mlf dict phones")
    assert done.status == 0 and first.logical in done.err and len(htkio.read_mlf("heard.mlf")) == 1


@pytest.mark.parametrize("flags", ["", "-s 5 -p -9 -t 300", "-m -p -20", "-f -s 2", "-o N -s 3"])
def test_hvite_beside_htk(cli, htk, loop, flags):
    ours = cli(f"{HVITE} -w net {flags} -i ours.mlf dict phones").out
    theirs = htk(f"{HVITE} -w net {flags} -i theirs.mlf dict phones")
    assert_same_labels("ours.mlf", "theirs.mlf")
    trace = re.compile(r"^(.*)== +\[(\d+) frames\] (\S+) \[Ac=(\S+) LM=(\S+)\]", re.M)
    for a, b in zip(trace.findall(ours), trace.findall(theirs), strict=True):
        assert a[:2] == b[:2] and list(map(float, a[2:])) == pytest.approx(
            list(map(float, b[2:])), abs=0.6
        )


def write_sentences(said, heard):
    for path, extension, sentences in ("said.mlf", "lab", said), ("heard.mlf", "rec", heard):
        entries = {
            f"*/s{at % 3}_{at}.{extension}": [list(map(htkio.Label, words))]
            for at, words in enumerate(sentences)
        }
        htkio.write_mlf(path, entries)
    Path("list").write_text("a\nb\nc\nd\n")


def test_hresults_counts(cli, in_scratch):
    write_sentences(["abcd", "abc", "ab", "a"], ["abcd", "ad", "cabd", ""])
    printed = cli(f"HResults {RESULTS}").out
    assert "SENT: %Correct=25.00 [H=1, S=3, N=4]" in printed
    assert "WORD: %Corr=70.00, Acc=50.00 [H=7, D=2, S=1, I=2, N=10]" in printed
    assert "[H=6, D=3, S=0, I=1, N=9]" in cli(f"HResults -e ??? d {RESULTS}").out
    assert "[H=8, D=2, S=0, I=2, N=10]" in cli(f"HResults -e c d {RESULTS}").out


def test_word_errors_are_the_cheapest_edits():
    @cache
    def cheapest(a, b):
        if not (a and b):
            return 7 * len(a + b)
        gaps = cheapest(a[1:], b), cheapest(a, b[1:])
        return min(cheapest(a[1:], b[1:]) + 10 * (a[0] != b[0]), 7 + min(gaps))

    rng = np.random.default_rng(0)
    for _ in range(200):
        a, b = ("".join(rng.choice(list("abc"), rng.integers(9))) for _ in "ab")
        found = word_errors([a], [b])
        assert 10 * found.substitutions + 7 * (found.deletions + found.insertions) == cheapest(a, b)
        assert (found.words, found.words - found.deletions + found.insertions) == (len(a), len(b))


@pytest.mark.parametrize("flags", ["", "-t", "-p", "-f -n", "-h -k %%_*", "-s -e a b", "-k %%_*"])
def test_hresults_beside_htk(cli, htk, in_scratch, flags):
    rng = np.random.default_rng(1)
    write_sentences(
        *([rng.choice(list("abcd"), rng.integers(4, 12)).tolist() for _ in range(30)] for _ in "ab")
    )
    ours, theirs = cli(f"HResults {flags} {RESULTS}").out, htk(f"HResults {flags} {RESULTS}")
    date = re.compile(r".*\d\d:\d\d:\d\d.*")
    assert date.sub("", ours) == date.sub("", theirs)
