"""Passes on a real Dask cluster of local processes."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import htkio
import mllr

distributed = pytest.importorskip("distributed")
HEREST = "HERest -T 1 -C plp.cfg -S show.scp -I phones.mlf -H models.mmf -h */demo_%%*"


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("gmm.backends.dask.DaskBackend.batch_states", 900)


def test_herest_gives_the_same_files(cli, address, show, monkeypatch):
    Path("x.cfg").write_text("TRANSKIND = CMLLR\n")
    printed = []
    for folder in "alone", "spread":
        os.mkdir(folder)
        adapted = cli(f"{HEREST} -C x.cfg -K {folder} x -u a phones")
        trained = cli(f"{HEREST} -a -J {folder} x -E {folder} x -M {folder} phones")
        assert adapted.status == trained.status == 0, adapted.err + trained.err
        printed.append(adapted.out + trained.out.replace(folder, ""))
        monkeypatch.setenv("HTKADAPT_SCHEDULER", address)
    assert printed[0] == printed[1]
    alone, spread = (htkio.read_models(f"{folder}/models.mmf") for folder in ("alone", "spread"))
    np.testing.assert_allclose(alone.means, spread.means, atol=1e-5)
    np.testing.assert_allclose(alone.transitions[0], spread.transitions[0], atol=1e-6)


def test_recognise_gives_the_same_words(cli, address, show):
    line = "recognise -S show.scp -C plp.cfg -H models.mmf --dict show.dict --lm show.arpa -o"
    assert cli(f"{line} alone").status == cli(f"{line} spread --scheduler {address}").status == 0
    assert Path("alone/words.mlf").read_text() == Path("spread/words.mlf").read_text()


def test_workers_may_use_pytorch_and_their_errors_come_back(cli, address, show):
    line = "fom -S show.scp -C plp.cfg -H models.mmf -I phones.mlf --json"
    spread = json.loads(cli(f"{line} --scheduler {address} --backend torch").out)
    assert spread["upper"] == pytest.approx(json.loads(cli(line).out)["upper"], rel=1e-5)
    Path("show.plp").write_bytes(b"")
    done = cli(f"{line} --scheduler {address}")
    assert done.status == 1 and "show.plp: it has only 0 bytes" in done.err


def test_a_worker_killed_midway_changes_nothing(address, demo_model, demo_utterances, tmp_path):
    from gmm.backends.dask import DaskBackend

    def die_once(load, tomb, models):
        if not tomb.exists():
            tomb.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return load(models)

    speech, tomb = list(demo_utterances), tmp_path / "tomb"
    speech[17] = speech[17]._replace(features=partial(die_once, speech[17].features, tomb))
    spread = mllr.accumulate(demo_model, speech, backend=DaskBackend(address))
    assert int(tomb.read_text()) != os.getpid()
    alone = mllr.accumulate(demo_model, demo_utterances)
    assert spread.names == alone.names
    np.testing.assert_array_equal(spread.statistics.values, alone.statistics.values)


def test_words_are_aligned_on_the_workers(cli, address, words, monkeypatch):
    data = "-S show.scp -C plp.cfg -H models.mmf -I words.mlf"
    alone = cli(f"HVite -T 1 -a -m {data} -i alone.mlf dict phones"), cli(f"fom {data} --dict dict")
    monkeypatch.setenv("HTKADAPT_SCHEDULER", address)
    monkeypatch.setattr("gmm.viterbi.words.best_path", None)  # in this process only
    assert (
        cli(f"HVite -T 1 -a -m {data} -i far.mlf dict phones"),
        cli(f"fom {data} --dict dict"),
    ) == alone
    assert Path("far.mlf").read_text() == Path("alone.mlf").read_text()


def test_recordings_are_diarized_on_the_workers(cli, address, talk):
    os.link("talk.flac", "again.flac")
    line = "diarize talk.flac again.flac -o"
    assert cli(f"{line} alone").status == cli(f"{line} spread --scheduler {address}").status == 0
    for name in "talk.rttm", "again.rttm":
        assert Path("alone", name).read_text() == Path("spread", name).read_text()


def test_a_scheduler_that_dies_gives_one_line(show):
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        line = "fom -S show.scp -C plp.cfg -H models.mmf -I phones.mlf --scheduler"
        command = [sys.executable, "-m", "htkadapt", *line.split(), cluster.scheduler_address]
        run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while not cluster.scheduler.tasks and run.poll() is None:
            time.sleep(0.1)
    _, said = run.communicate(timeout=120)
    assert run.returncode == 1 and said.count("\n") == 1 and "has gone away" in said, said
