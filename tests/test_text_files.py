import os
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

import htkio
from htkio import HTKError, Label, LabelStore, ScriptEntry
from htkio.files import decode, write_together
from htkio.masks import PatternIndex, wildcard

names = st.binary(min_size=1, max_size=6).map(decode) | st.sampled_from(
    ["3:", "naN", "<p:>", "7", ".", "'em", "a b", "///"]
)
labels = st.builds(Label, names, st.none(), st.none(), st.none(), st.just(())) | st.builds(
    Label,
    names,
    st.integers(0, 10**12),
    st.integers(0, 10**12),
    st.none() | st.just(-2.5),
    st.lists(st.tuples(names, st.none() | st.just(1.0)), max_size=2).map(tuple),
)


@given(
    st.dictionaries(
        names, st.lists(st.lists(labels, max_size=3), min_size=1, max_size=2), max_size=3
    )
)
def test_mlf_round_trip(tmp_path, entries):
    htkio.write_mlf(tmp_path / "a", entries)
    assert htkio.read_mlf(tmp_path / "a") == entries


@given(st.dictionaries(names, names, min_size=1, max_size=4))
def test_hmm_list_round_trip(tmp_path, models):
    htkio.write_hmm_list(tmp_path / "a", models)
    assert htkio.read_hmm_list(tmp_path / "a") == models


def test_script_forms(tmp_path):
    (tmp_path / "a").write_bytes(
        b'\xef\xbb\xbfa.plp b.plp\r\n\r\n"my dir/c.plp"\nx/d.plp=e.plp[3,9]'
    )
    entries = htkio.read_script(tmp_path / "a")
    assert [entry.path for entry in entries] == ["a.plp", "b.plp", "my dir/c.plp", "e.plp"]
    assert entries[-1] == ScriptEntry("x/d.plp", "e.plp", (3, 9))
    htkio.write_script(tmp_path / "b", entries)
    assert htkio.read_script(tmp_path / "b") == entries


def test_labels_are_found_as_htk_finds_them(tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "r1.lab").write_text("redirected\n")
    (tmp_path / "disk.lab").write_text("0 10 a-b+c -1.0 WORD\n10 20 d\n")
    (tmp_path / "m").write_text(
        f'#!MLF!#\r\n"*/x/a.lab"\r\ndeep\r\n.\r\n"*/a.lab"\nshallow\n'
        f'"*/w?.lab"\nwild\n.\n"*/w1.lab"\nlate\n.\n'
        f'"*/r*.lab" -> "{tmp_path}/far"\n"*/end.lab"\nlast'
    )
    store = LabelStore([tmp_path / "m"])
    found = [
        store.names(name)
        for name in ("p/x/a.plp", "p/a.plp", "a.plp", "p/w1.plp", "p/r1.plp", "p/end.plp")
    ]
    assert found == [["deep"], ["shallow"], ["shallow"], ["wild"], ["redirected"], ["last"]]
    assert LabelStore(folder=str(tmp_path), strip_contexts=True).names("p/disk.plp") == ["b", "d"]
    assert LabelStore(folder=str(tmp_path), level=2).labels("disk.plp") == [Label("WORD", 0, 20)]
    with pytest.raises(HTKError, match="no labels for p/none"):
        store.names("p/none.plp")


def test_config_modules_includes_and_errors(tmp_path):
    (tmp_path / "inner").write_text("hparm: A = 1 # comment\r\nB='two words'\n")
    (tmp_path / "outer").write_text('#include "inner"\nA = 2\nC = 010\nC=0x10\nD = maybe')
    config = htkio.read_config(tmp_path / "outer")
    assert (config.integer("A", 0), config.module("HPARM").integer("A", 0)) == (2, 1)
    assert (config.text("B"), config.integer("C", 0)) == ("two words", 16)
    with pytest.raises(HTKError, match="outer, line 5: bad value for D"):
        config.flag("D")


def test_masks_take_the_rightmost_match():
    assert htkio.apply_mask("*_%%_*", "d/a_11_22_b.plp") == "22"
    with pytest.raises(HTKError, match="does not match"):
        htkio.apply_mask("%%_*", "d/ab_c")


def test_a_failed_write_changes_nothing(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="missing/b"):
        write_together([(tmp_path / "a", "new"), (tmp_path / "missing" / "b", "new")])
    assert os.listdir(tmp_path) == ["a"]
    assert (tmp_path / "a").read_text() == "old"


@given(st.lists(st.text("ab/*?", min_size=1, max_size=6), max_size=8), st.text("ab/", max_size=6))
def test_the_index_finds_what_trying_every_pattern_does(patterns, name):
    expected = [at for at, pattern in enumerate(patterns) if fnmatchcase(name, pattern)]
    assert sorted(PatternIndex(patterns).matches(name)) == expected


def test_a_lookup_among_many_patterns_tries_few():
    index = PatternIndex([f"*/u{number}.*" for number in range(6000)])
    wildcard.cache_clear()
    assert index.matches("x/u5900.lab") == [5900] and wildcard.cache_info().misses == 1


@pytest.mark.parametrize(
    "text",
    [
        "THE CAT SAT",
        "THE CAT",
        "0 900000 THE CAT\n900000 1900000 SAT",
        "ODD THE ODDER OTHER",
        "1 2 3",
        "THE 1",
    ],
)
def test_words_on_one_line_are_refused_unless_they_are_levels(tmp_path, text):
    (tmp_path / "a.lab").write_text(text)
    vocabulary = {"THE", "CAT", "SAT", "1", "2", "3"}
    with pytest.raises(HTKError, match=r"a\.lab, line 1 has several words"):
        LabelStore().names(f"{tmp_path}/a.plp", vocabulary)
    assert LabelStore(level=1).names(f"{tmp_path}/a.plp", vocabulary)


def test_an_aligners_levels_are_not_running_text(tmp_path):
    (tmp_path / "a.rec").write_text(
        "0 1 sil -1.0 sil\n1 2 a -2.0 a\n2 3 b -1.0 BE\n3 4 e\n4 5 b e\n5 6 e EH\n"
    )
    store = LabelStore(fallback="rec")
    assert store.names(f"{tmp_path}/a.plp", {"sil", "a", "b", "e"}) == ["sil", *"abebe"]


@pytest.mark.parametrize("word", ["TWO", "U.S.A", '"TWO"', "</s>"])
def test_a_stray_full_stop_loses_no_words(tmp_path, word):
    (tmp_path / "m").write_text(f'#!MLF!#\n"*/a.lab"\nONE\n.\n{word}\nTHREE\n.\n')
    with pytest.raises(HTKError, match=r"m, line 5: .*stray"):
        LabelStore([tmp_path / "m"])
    (tmp_path / "m").write_text('#!MLF!#\n"*/a.lab"\nONE\n.\n.\n"b.txt"\nTWO\n.\n')
    assert LabelStore([tmp_path / "m"], extension="txt").names("b.plp") == ["TWO"]


def test_dictionary_words_may_begin_with_a_bare_quote(tmp_path):
    (tmp_path / "d").write_text('"QUOTE k w\n"END-QUOTE ["END] e\n"A B" a\n')
    found = {word: own[0][:2] for word, own in htkio.Dictionary(tmp_path / "d").items()}
    assert found == {
        '"QUOTE': (("k", "w"), '"QUOTE'),
        '"END-QUOTE': (("e",), '"END'),
        "A B": (("a",), "A B"),
    }
