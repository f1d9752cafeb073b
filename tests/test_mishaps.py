"""Degenerate data, interruptions, full disks and crowds."""

import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import htkio
from htkio.models.building import build_models

HEREST = "HERest -T 1 -C plp.cfg -S show.scp -I phones.mlf -H models.mmf -h */demo_%%*"
DATA = "-S all.scp -I all.mlf -H m"
COMMANDS = [
    f"fom {DATA} --json",
    f"fom {DATA} --transform model",
    f"track {DATA} -o out",
    f"track {DATA} --goal speakers -o out",
    f"track {DATA} --method jin -o out",
    "track -S all.scp -o out",
    f"sweep {DATA} -o out",
    "cluster -S all.scp --method bic",
    "distances -S all.scp --distance d3",
    "diarize ./0.usr -o out",
    f"HERest -T 1 {DATA} -m 1 -M out list",
    f"HERest -T 1 -C x.cfg {DATA} -h */%* -K out x -u a list",
    "HCompV -S all.scp -H m -m -f 0.1 -M out a",
]
RANDOM = np.random.default_rng(0)
DEGENERATE = {
    "silence": [np.zeros((300, 3))] * 3,
    "a constant": [RANDOM.normal(size=(300, 3)) * [1, 1, 0] + 5 for _ in range(3)],
    "single frames": [RANDOM.normal(size=(n, 3)) for n in (1, 300, 1)],
    "one segment": [RANDOM.normal(size=(300, 3))],
    "one frame": [np.ones((1, 3))],
}


def refusal(line, data):
    """Why the job cannot be done, if it cannot: it needs a covariance or a variance that is not there."""
    if re.search("jin|sweep|bic|d3", line) and data != "one segment":
        return "matrices that can be inverted"
    if line.startswith("HCompV") and data in ("silence", "a constant", "one frame"):
        return "never changes|only 1 frames"
    if "-H" not in line and line.startswith("track"):
        return None if np.concatenate(DEGENERATE[data]).var(axis=0).any() else "never change"
    return None


def start(line, **settings):
    command = [sys.executable, "-m", "htkadapt", *line.split()]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **settings
    )


@pytest.mark.parametrize("data", DEGENERATE)
@pytest.mark.parametrize("line", COMMANDS)
def test_degenerate_data_gives_numbers_or_a_refusal(cli, tmp_path, monkeypatch, data, line):
    monkeypatch.chdir(tmp_path)
    os.mkdir("out")
    means, kind = np.random.default_rng(1).normal(size=(1, 1, 8, 3)), htkio.Kind("USER")
    htkio.write_models(
        "m", build_models(kind, ["a"], means, means * 0 + 1, np.full((1, 1, 8), 1 / 8))
    )
    for number, values in enumerate(DEGENERATE[data]):
        htkio.write_parameters(f"{number}.usr", htkio.Parameters(values.astype("f4"), kind))
    Path("all.scp").write_text("".join(f"./{n}.usr\n" for n in range(len(DEGENERATE[data]))))
    Path("all.mlf").write_text('#!MLF!#\n"*"\na\n.\n')
    Path("list").write_text("a\n")
    Path("x.cfg").write_text("TRANSKIND = CMLLR\nSPLITTHRESH = 0\n")
    done = cli(line)
    written = "".join(path.read_text() for path in Path("out").iterdir())
    assert not re.search(
        r"(?<![\w+/])(nan|inf|infinity)(?![\w+/])", done.out + written, re.IGNORECASE
    )
    if cause := refusal(line, data):
        assert done.status and re.search(cause, done.err) and not written
    else:
        assert done.status == 0 and (done.out or written), done.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "pipe"])
def test_an_interrupted_run_leaves_nothing(cli, show, stop):
    cli(f"{HEREST} phones")  # so that the kernels are compiled
    Path("show.scp").write_text(Path("show.scp").read_text() * 100)
    with start(f"{HEREST} -K out x -u a phones") as process:
        while "Utterance" not in process.stdout.readline():
            assert process.poll() is None
        if stop == "pipe":
            process.stdout.close()
            said = process.stderr.read()
        else:
            process.send_signal(stop)
            said = process.communicate()[1]
    assert (process.returncode, said) == (141 if stop == "pipe" else 128 + stop, "")
    assert not os.listdir("out")


def test_a_full_disk_leaves_the_old_models(cli, show):
    cli(f"{HEREST} phones")
    before = {path.name: path.read_bytes() for path in show.glob("*.*")}
    process = start(
        f"{HEREST} -s a.stats phones",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)),
    )
    assert re.fullmatch(
        r"(?s).*ERROR \[\+5011\]  cannot write models.mmf: .*", process.communicate()[1]
    )
    assert {path.name: path.read_bytes() for path in show.glob("*.*")} == before


def test_a_crowd_on_a_cold_cache(show):
    cold = os.environ | {"HTKADAPT_CACHE": str(show / "cache")}
    crowd = [start(f"{HEREST} -p {number} -M out phones", env=cold) for number in range(1, 7)]
    said = [process.communicate()[1] for process in crowd]
    assert [process.returncode for process in crowd] == [0] * 6
    assert (
        "compiling" in said[0] and len({path.read_bytes() for path in Path("out").iterdir()}) == 1
    )


def test_a_cache_that_cannot_be_written(show):
    """Which also links the kernels as a machine with no linker does."""
    nowhere = os.environ | {"HTKADAPT_CACHE": str(show / "phones" / "cache")}
    process = start(f"{HEREST} -M out phones", env=nowhere)
    assert "set HTKADAPT_CACHE" in process.communicate()[1] and process.returncode == 0


def test_a_name_cannot_lead_out_of_its_folder(cli, show):
    entry = htkio.read_script("show.scp")[0]
    htkio.write_script("show.scp", [entry._replace(logical=f"../up/{entry.name}.plp")])
    assert cli(f"{HEREST} -h %%%%%/* -K out x -u a phones").status == 0
    assert os.listdir("out") == ["up.x"]
    assert cli("HCompV -S show.scp -c out -k %%%%%/*").status
