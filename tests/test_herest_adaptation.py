import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import htkio
from tests.conftest import scores

DATA = "-T 1 -C plp.cfg -C adapt.cfg -I phones.mlf -H models.mmf -u a -h */demo_%%* -J ."
HEREST = f"HERest {DATA} -K out x -S show.scp -c 10.0"


@pytest.fixture(autouse=True)
def settings(show):
    def write(*lines):
        Path("adapt.cfg").write_text(
            "\n".join(
                [
                    "HADAPT:TRANSKIND = CMLLR",
                    'BLOCKSIZE = "IntVec 3 13 13 13"',
                    "BASECLASS = global",
                    *lines,
                    "",
                ]
            )
        )

    write()
    return write


def sort_by_speaker():
    htkio.write_script("show.scp", sorted(htkio.read_script("show.scp")))


def matrices(folder):
    records = (htkio.read_records(path)[path.name] for path in sorted(Path(folder).iterdir()))
    return np.array(
        [np.c_[t.matrix, t.offset] for record in records for t in record.transform_set.transforms]
    )


@pytest.mark.parametrize(
    "variant",
    ["TRACE = 0", "HADAPT:TRANSKIND = MLLRMEAN", "USEBIAS = F", 'BLOCKSIZE = "IntVec 2 30 9"'],
)
def test_agrees_with_herest(cli, htk, settings, variant):
    settings(variant)
    sort_by_speaker()
    os.mkdir("theirs")
    ours, theirs = (
        cli(f"{HEREST} phones").out,
        htk(f"HERest {DATA} -K theirs x -S show.scp -c 10.0 phones"),
    )
    np.testing.assert_allclose(matrices("out"), matrices("theirs"), atol=5e-3)
    np.testing.assert_allclose(scores(ours), scores(theirs), atol=2e-3)
    assert re.sub(r"\d\.\d+e\S+", "", ours) == re.sub(r"\d\.\d+e\S+", "", theirs)
    again = f"HERest {DATA} -a -J out x -K theirs y -S show.scp -c 10.0 phones"
    np.testing.assert_allclose(scores(cli(again).out), scores(htk(again)), atol=2e-3)


def test_a_speaker_who_reappears_is_pooled(cli):
    assert cli(f"{HEREST} phones").status == 0
    scattered = matrices("out")
    sort_by_speaker()
    assert cli(f"{HEREST} phones").status == 0
    assert len(scattered) == 5
    np.testing.assert_allclose(scattered, matrices("out"), atol=1e-4)


def test_too_little_data_gives_the_identity_and_says_so(cli, settings):
    settings("SPLITTHRESH = 5000")
    done = cli(f"{HEREST} phones")
    assert re.search("identity for .*f4", done.err) and "m3" not in done.err
    assert htkio.read_records("out/f4.x")["f4.x"].class_transforms == [0]


def test_a_short_utterance_is_skipped_and_named(cli):
    entries = htkio.read_script("show.scp")
    htkio.write_script("show.scp", [entries[0]._replace(frames=(0, 9)), *entries[1:]])
    done = cli(f"{HEREST} phones")
    assert (done.status, len(scores(done.out))) == (0, len(entries))
    assert "WARNING [-7324]" in done.out and entries[0].logical in done.err
    htkio.write_script("show.scp", [entries[0]._replace(frames=(0, 9))])
    assert cli(f"{HEREST} phones").status == 7324 % 256


def edit(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))


@pytest.mark.parametrize(
    ("name", "change", "code", "cause"),
    [
        ("show.plp", lambda data: data[:-99], 6313, "show.plp: it is truncated"),
        ("phones.mlf", lambda data: data[:-2] + b"zz\n.\n", 7321, "labels not in the HMM list: zz"),
        ("phones.mlf", lambda data: data[: data.rindex(b'"*/')], 6510, "no labels for ./demo_m3"),
        (
            "plp.cfg",
            lambda data: data.replace(b"_A", b""),
            2350,
            "loads as PLP_D_0, but the models are for PLP_D_A_0",
        ),
        ("show.scp", lambda data: b"\n", 2319, "show.scp is empty"),
        (
            "adapt.cfg",
            lambda data: data.replace(b"13 13 13", b"13 13 12"),
            999,
            "do not add up to 39",
        ),
        (
            "global",
            lambda data: data.replace(b"1-4]}", b"1-3]}"),
            999,
            r"leave out \d+ components, such as \S+mix\[4\]",
        ),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, name, change, code, cause):
    edit(name, change)
    done = cli(f"{HEREST} phones")
    assert done.status == code % 256
    assert re.search(rf"ERROR \[\+{code}\] .*{cause}", done.err)
    assert not os.listdir("out")


def test_a_misspelt_variable_gets_the_nearest_name(cli, settings):
    settings("SPLITTRESH = 1")
    assert re.search("adapt.cfg, line 4: SPLITTRESH .* SPLITTHRESH", cli(f"{HEREST} phones").err)


def test_the_installed_command_needs_neither_pytorch_nor_numba(cli):
    cli(f"{HEREST} phones")  # so that the kernels are compiled
    script = Path(sys.executable).with_name("HERest")
    command = [sys.executable, "-X", "importtime", script, *HEREST.split()[1:], "phones"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Reestimation complete" in done.stdout
    assert not re.search(r"\| +(torch|numba|scipy)\b", done.stderr)
