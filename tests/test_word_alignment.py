"""Forced alignment: against brute force on toys, and against HVite on the demo show."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import gmm
import htkio
from gmm.viterbi import Expansion, Lexicon, WordAligner
from htkio.transcripts.dictionaries import Dictionary, Pronunciation
from tests.oracles import Viterbi, random_toy

HVITE = "HVite -T 1 -C plp.cfg -S show.scp -a -I words.mlf -H models.mmf"


def best_score(toy, phones, features):
    viterbi = Viterbi(toy, features)
    return viterbi.through(phones, viterbi.start)[-1]


@pytest.mark.filterwarnings("ignore::htkio.HTKWarning")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("beam", [np.inf, 4.0])
def test_the_best_path_is_the_best_of_every_pronunciation(seed, beam, tmp_path):
    rng = np.random.default_rng(seed)
    toy, features = random_toy(rng), rng.normal(size=(37, 3)).astype("f4")
    model = gmm.AcousticModel.of(toy.load(tmp_path))
    variants = {"X": ["abt", "c", "ba"], "Y": ["t"], "Z": ["", "tca"]}
    dictionary = {
        word: [Pronunciation(tuple(phones), word, -rng.random()) for phones in own]
        for word, own in variants.items()
    }
    aligner = WordAligner(Lexicon(dictionary, model.source.logical), beam, 2.0, states=True)
    aligned = aligner.align(model, features, "YXYZXY", "toy")
    scores = {
        choice: best_score(toy, [p for entry in choice for p in entry.phones], features)
        + 2 * sum(entry.log_probability for entry in choice)
        for choice in product(*(dictionary[word] for word in "YXYZXY"))
    }
    slack = 1e-3
    assert sum(aligned.word_spans.scores) == pytest.approx(max(scores.values()), abs=slack)
    assert scores[tuple(aligned.pronunciations)] == pytest.approx(max(scores.values()), abs=slack)
    assert aligned.word_spans.ends[-1] == aligned.state_spans.ends[-1] == 37
    assert aligner.align(model, features[:1], "XX", "toy") is None


@pytest.mark.parametrize(
    ("expansion", "expected"),
    [
        (Expansion(), ["sil a b sp c sp sil", "sil a b sp a c sp sil"]),
        (Expansion(forcecxtexp=True), ["sil a+b a-b sp c sp sil", "sil a+b a-b sp a+c a-c sp sil"]),
        (
            Expansion(forcecxtexp=True, allowxwrdexp=True),
            ["sil sil-a+b a-b+c sp b-c+sil sp sil", "sil sil-a+b a-b+a sp b-a+c a-c+sil sp sil"],
        ),
        (
            Expansion(forcecxtexp=True, allowxwrdexp=True, forceleftbi=True),
            ["sil sil-a a-b sp b-c sp sil", "sil sil-a a-b sp b-a a-c sp sil"],
        ),
    ],
)
def test_contexts(expansion, expected):
    sides = ["", "a", "b", "c", "sil"]
    names = ["sil", "sp", *(f"{x}-{p}+{y}".strip("-+") for x, p, y in product(sides, "abc", sides))]
    variants = {"S": ["sil"], "AB": ["a b"], "P": ["sp"], "C": ["c sp", "a c sp"]}
    dictionary = {
        w: [Pronunciation(tuple(v.split()), w) for v in own] for w, own in variants.items()
    }
    lexicon = Lexicon(dictionary, {name: at for at, name in enumerate(names)}, expansion)
    strings = {0: [[]]}
    for start, end, hmms, *_ in lexicon.network(["S", "AB", "P", "C", "S"], "x"):
        strings.setdefault(end, []).extend(s + [names[h] for h in hmms] for s in strings[start])
    assert sorted(map(" ".join, strings[end])) == sorted(expected)


def test_dictionary_lines(tmp_path):
    (tmp_path / "dict").write_bytes(
        b'\xef\xbb\xbfA [] 0.5 3: 9\r\n\r\n\'EM\te m\r\nA [a] 9 a\r\n"B C" 1 b'
    )
    assert {
        word: [entry[:3] for entry in own] for word, own in Dictionary(tmp_path / "dict").items()
    } == {
        "A": [(("3:", "9"), "", np.log(0.5)), (("9", "a"), "a", 0)],
        "'EM": [(("e", "m"), "'EM", 0)],
        "B C": [(("b",), "B C", 0)],
    }


@pytest.mark.parametrize(
    "switches", ["", "-m", "-m -o NC -p -3.0 -r 2.0", "-m -f -o S", "-f -o SW", "-m -f -o SMT"]
)
def test_agrees_with_hvite(cli, htk, words, switches):
    printed = [
        re.sub(r"\(Act=.*|(?<=\.\d)\d+", "", text)
        for text in (
            cli(f"{HVITE} {switches} -i ours.mlf dict phones").out,
            htk(f"{HVITE} {switches} -i theirs.mlf dict phones"),
        )
    ]
    texts = [
        printed[n] + Path(f"{name}.mlf").read_text() for n, name in enumerate(["ours", "theirs"])
    ]
    number = re.compile(r"-?\d+\.\d+")
    assert number.sub("", texts[0]) == number.sub("", texts[1])
    np.testing.assert_allclose(*(np.array(number.findall(t), float) for t in texts), atol=0.11)


def test_textgrid_and_ctm_hold_the_same_times(cli, words):
    for switches in "-l out", "-l out -P TEXTGRID", "-i all.ctm -P CTM":
        assert cli(f"{HVITE} {switches} dict phones").status == 0
    [labels] = htkio.read_labels(f"out/{words[0].name}.rec")
    expected = [(label.start / 1e7, label.end / 1e7, label.name) for label in labels]
    grid = Path(f"out/{words[0].name}.TextGrid").read_text().partition('"phones"')[0]
    intervals = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.*)"', grid)
    assert [(float(a), float(b), text) for a, b, text in intervals] == expected
    rows = [line.split() for line in Path("all.ctm").read_text().splitlines()]
    assert rows == sorted(rows, key=lambda row: (row[0], float(row[2])))
    rows = [row for row in rows if row[0] == words[0].name]
    assert [(float(r[2]), round(float(r[2]) + float(r[3]), 3), r[4]) for r in rows] == expected


def test_a_skipped_tee_word_takes_no_time(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_toy(np.random.default_rng(0), most_states=1).load(tmp_path)
    Path("dict").write_text("A a\nsp t\n")
    Path("list").write_text("a\nt\n")
    Path("x.lab").write_text("A\nsp\nA\n")
    htkio.write_parameters("x.usr", htkio.Parameters(np.zeros((2, 3), "f4"), htkio.Kind("USER")))
    assert cli("HVite -a -m -o S -H toy.mmf dict list x.usr").status == 0
    assert Path("x.rec").read_text() == "0 100000 a A\n100000 100000 t sp\n100000 200000 a A\n"


def test_failures_are_named(cli, words):
    htkio.write_script("show.scp", [words[0]._replace(frames=(0, 9)), words[1]])
    done = cli(f"{HVITE} -i a.mlf dict phones")
    assert done.status == 0 and words[0].logical in done.err and len(htkio.read_mlf("a.mlf")) == 1
    assert "not in the dictionary: NO" in cli(f"{HVITE} -b NO dict phones").err
    Path("dict").write_text("NO zz\n" + Path("dict").read_text())
    assert "no zz, which the phone zz of NO needs (line 1" in cli(f"{HVITE} -b NO dict phones").err


def test_fom_takes_words(cli, words):
    line = "fom -S show.scp -C plp.cfg -H models.mmf --json"
    phones, spoken = (
        json.loads(cli(f"{line} {t}").out) for t in ("-I phones.mlf", "-I words.mlf --dict dict")
    )
    assert spoken["lower"] == pytest.approx(phones["lower"], rel=0.01)


def test_a_word_with_no_phones_is_named(cli, words):
    Path("dict").write_text("LOST\nGAP []\n" + Path("dict").read_text())
    assert "LOST has no phones (line 1" in cli(f"{HVITE} -b LOST -i a.mlf dict phones").err
    assert cli(f"{HVITE} -b GAP -i a.mlf dict phones")[::2] == (0, "")
