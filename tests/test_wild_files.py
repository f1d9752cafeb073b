"""Files as other people wrote them, and `inspect`."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import htkio
from htkio.features.normalisation import Side, format_side, read_side
from htkio.models.mmf import format_models
from htkio.transcripts.dictionaries import Dictionary, Pronunciation, write_dictionary

SET = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf"


@pytest.fixture
def wild(shared, monkeypatch):
    monkeypatch.chdir(shared / "wild")


def test_models_are_written_back(wild, tmp_path):
    for listing in sorted(Path().glob("*/*/hmmlist")):
        files = sorted(set(listing.parent.iterdir()) - {listing}, reverse=True)
        if "julius" in str(listing):
            with pytest.raises(htkio.HTKError, match="Julius binary model"):
                htkio.read_models(files, listing)
            continue
        first = htkio.read_models(files, listing)
        for binary in False, True:
            htkio.write_models(tmp_path / "copy", first, binary)
            htkio.write_hmm_list(tmp_path / "list", htkio.read_hmm_list(listing))
            second = htkio.read_models(tmp_path / "copy", tmp_path / "list")
            assert format_models(second) == format_models(first)
            assert second.logical.keys() == first.logical.keys()
            np.testing.assert_allclose(
                np.sort(second.means, None), np.sort(first.means, None), rtol=1e-6
            )


def test_everything_else_is_written_back(wild, tmp_path):
    copy = tmp_path / "copy"
    for path in [*Path("parm").glob("*/*"), *Path("set").glob("*/*.mfc")]:
        htkio.write_parameters(copy, first := htkio.read_parameters(path))
        second = htkio.read_parameters(copy)
        assert second[1:] == first[1:]
        np.testing.assert_allclose(second.values, first.values, atol=1e-4 * first.kind.has("C"))
    for path in Path().glob("*/*/*.mlf"):
        htkio.write_mlf(copy, entries := htkio.read_mlf(path))
        assert htkio.read_mlf(copy) == entries != {}
    for path in Path().glob("*/*/dict"):
        write_dictionary(copy, words := Dictionary(path))
        assert pronunciations(Dictionary(copy)) == pronunciations(words)
    for path in Path().glob("*/*/config"):
        htkio.write_config(copy, config := htkio.read_config(path))
        assert [s[:3] for s in htkio.read_config(copy).settings] == [s[:3] for s in config.settings]
    [classes] = htkio.read_records("baseclass/falabrasil-global/global").values()
    htkio.write_record(copy, classes)
    assert htkio.read_records(copy) == {"copy": classes}


def pronunciations(dictionary):
    return {
        w: [(*p[:2], round(p.log_probability, 5)) for p in own] for w, own in dictionary.items()
    }


NAMES = st.text("aN3:.<>[]'\" \\é\udce9", min_size=1, max_size=4)
VARIANTS = st.builds(
    Pronunciation, st.lists(NAMES, max_size=3).map(tuple), NAMES, st.floats(-9, 0).map(round)
)


@given(st.dictionaries(NAMES, st.lists(VARIANTS, min_size=1, max_size=2), min_size=1))
def test_dictionary_round_trip(tmp_path, words):
    write_dictionary(tmp_path / "dict", words)
    assert pronunciations(Dictionary(tmp_path / "dict")) == pronunciations(words)


@given(st.lists(st.tuples(st.sampled_from(["", "HPARM"]), st.sampled_from("AB"), NAMES)))
def test_config_round_trip(tmp_path, settings):
    htkio.write_config(tmp_path / "c", htkio.Config(htkio.config.Setting(*s) for s in settings))
    assert [setting[:3] for setting in htkio.read_config(tmp_path / "c").settings] == settings


@given(st.lists(st.floats(-(2.0**30), 2.0**30, width=32), min_size=1), st.integers(0, 10**12))
def test_side_round_trip(tmp_path, mean, frames):
    (tmp_path / "s").write_bytes(format_side(Side(htkio.Kind("PLP"), frames, np.float32(mean))))
    side = read_side(tmp_path / "s")
    assert side[:2] == (htkio.Kind("PLP"), frames) and side.variance is None
    np.testing.assert_allclose(side.mean, mean, rtol=1e-6, atol=1e-44)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("show.plp", "features\n    kind: PLP_C_K_0\n    coefficients: 13\n    frames: 27351"),
        ("models.mmf", "binary macros\n    features: PLP_D_A_0, 39 wide\n    HMMs: 55"),
        ("phones.mlf", "a master label file\n    transcriptions: 30"),
        ("phones", "an HMM list\n    logical: 55"),
        ("show.scp", "a script\n    entries: 30"),
        ("plp.cfg", "a configuration\n    TARGETKIND: PLP_0_D_A"),
        ("global", "text macros\n    global: 1 base classes"),
    ],
)
def test_inspect_says_what_a_file_holds(cli, show, name, said):
    assert cli("inspect", name).out.startswith(f"{name}: {said}")


def test_inspect_finds_every_fault_of_a_set(cli, show):
    assert "30 segments, 27351 frames, 55 logical models: all is well" in cli(f"inspect {SET}").out
    a, b, c, *_ = htkio.read_script("show.scp")
    broken = [a._replace(frames=(0, 9)), b._replace(path="gone"), c._replace(logical="new"), c, c]
    htkio.write_script("show.scp", broken)
    done = cli(f"inspect {SET}")
    assert done.status == 1
    for cause in (
        "frames, and it has 10",
        "cannot read gone",
        "no labels for new",
        "2 times",
    ):
        assert cause in done.err


def test_a_path_with_spaces_needs_no_quotes_on_a_line_of_its_own(show):
    os.rename("show.plp", "my show.plp")
    Path("x.scp").write_text("my show.plp\r\none two=my show.plp[0,5]\r\na b\r\n")
    assert [entry.path for entry in htkio.read_script("x.scp")] == ["my show.plp"] * 2 + ["a", "b"]


@pytest.mark.parametrize("command", ["gzip -dc $", "gzip -dc '$'", 'cat "$" | gzip -d'])
def test_a_filter_gets_the_file_name_as_text(show, command):
    name = "-a; touch x $(touch y) `touch z` ' \".gz"
    Path(name).write_bytes(gzip.compress(Path("show.plp").read_bytes()))
    loader = htkio.FeatureLoader(htkio.Config.of(HPARMFILTER=command))
    assert loader.load(htkio.ScriptEntry(name, name)).values.shape == (27351, 13)
    assert not any(map(os.path.exists, "xyz"))
    with pytest.raises(htkio.HTKError, match=r"failed on show\.plp: .*not in gzip format"):
        loader.load("show.plp")


@pytest.mark.parametrize(
    ("text", "read", "cause"),
    [
        ("1e999 2 a\n", htkio.read_labels, "line 1: the time inf is out of range"),
        ("~o <VECSIZE> 1 ~u a <MEAN> 1 1e30", htkio.read_models, "beyond 1e\\+18"),
        ("~o <VECSIZE> 1 ~m a <MEAN> 1 0 <VARIANCE> 1 1e-40", htkio.read_models, "below 1e-18"),
        ("~o <VECSIZE> 1 ~t a <TRANSP> 30000", htkio.read_models, "from 3 to 256"),
    ],
)
def test_limits(tmp_path, text, read, cause):
    (tmp_path / "x").write_text(text)
    with pytest.raises(htkio.HTKError, match=cause):
        read(tmp_path / "x")


def test_a_pattern_of_many_stars_ends(tmp_path):
    (tmp_path / "x").write_text(f'#!MLF!#\n"{"*a" * 40}*c"\nno\n.\n"*a*a.l?b"\nyes\n.\n')
    assert htkio.LabelStore([tmp_path / "x"]).names("a" * 200 + ".plp") == ["yes"]
