"""Nothing of the user's is replaced, no earlier result passes for a new one, and no code is planted."""

import os
import shutil
import threading
import time
from pathlib import Path

import pytest

import htkio
from gmm.backends.cpu.backend import _in_rounds
from gmm.backends.interface import Work
from gmm.runtime import folder
from gmm.runtime.forking import forked_map
from tests.test_mishaps import start

DATA = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf"


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"accumulate {DATA} -o phones.mlf", "phones.mlf"),
        (f"accumulate {DATA} -o show.plp", "show.plp"),
        (f"distances {DATA} -o notes", "notes"),
        (f"cluster {DATA} -n 2 --tree notes", "notes"),
        (f"cluster {DATA} -n 2 --tree new -o ./new", "new"),
        (f"track {DATA} -o out", "clusters.rttm"),
        ("fom -S show.scp -C plp.cfg --save-model models.mmf", "models.mmf"),
        ("diarize show.plp -o out", "show.rttm"),
        (f"sweep {DATA} -o out", "sweep.tsv"),
        ("regtree -H models.mmf -s notes -o out/my", "my.tree"),
    ],
)
def test_files_that_we_did_not_write_survive(cli, show, line, name):
    for own in "notes", "out/clusters.rttm", "out/show.rttm", "out/sweep.tsv", "out/my.tree":
        Path(own).write_text("mine\n")
    before, done = snapshot(), cli(line)
    assert done.status == 1 and name in done.err and snapshot() == before


def test_our_own_file_is_replaced_until_it_is_edited_or_is_an_input(cli, show):
    Path("d.tsv").touch()  # as from mktemp
    assert cli(f"distances {DATA} -o d.tsv").status == 0
    first = Path("d.tsv").read_text()
    assert cli(f"distances {DATA} --distance d3 -o d.tsv").status == 0
    assert Path("d.tsv").read_text() != first
    assert "d.tsv is an input" in cli("cluster --distances d.tsv -n 2 -o d.tsv").err
    Path("d.tsv").write_text(first + "# checked\n")
    assert "it has been edited" in cli(f"distances {DATA} -o d.tsv").err
    assert cli(f"distances {DATA} -o {os.devnull}").status == 0


def test_an_earlier_mixture_stays_only_while_it_is_the_model(cli, show):
    line = "track -S show.scp -C plp.cfg -n 2 -o out"
    assert cli(f"{line} --components 4").status == cli(f"{line} -H out/mixture.mmf").status == 0
    assert Path("out/mixture.mmf").exists()
    assert cli(f"{line} -H models.mmf -I phones.mlf").status == 0
    assert not Path("out/mixture.mmf").exists()


@pytest.mark.parametrize("switches", ["-K out", "-K out x", "-K out x -T 1", "-M out -K out"])
def test_k_without_adaptation_never_retrains_in_place(cli, show, switches):
    before, done = snapshot(), cli(f"HERest {DATA} {switches} phones")
    assert done.status and "-K" in done.err and snapshot() == before


def test_files_of_one_name_keep_their_own_labels(cli, words):
    first, second = (e._replace(logical=f"{d}/rec.plp") for e, d in zip(words, "ab", strict=False))
    htkio.write_script("show.scp", [first, second])
    spoken = htkio.read_mlf("words.mlf").values()
    htkio.write_mlf("words.mlf", dict(zip(["*/a/rec.lab", "*/b/rec.lab"], spoken, strict=False)))
    line = "HVite -a -S show.scp -C plp.cfg -H models.mmf -I words.mlf"
    cli(f"{line} -l * -i o.mlf dict phones")
    assert list(htkio.read_mlf("o.mlf")) == ["*/a/rec.rec", "*/b/rec.rec"]
    cli(f"{line} -P CTM -i o.ctm dict phones")
    assert {row.split()[0] for row in Path("o.ctm").read_text().splitlines()} == {"a/rec", "b/rec"}


def test_a_process_with_threads_is_never_forked():
    stop = threading.Event()
    threading.Thread(target=stop.wait).start()
    try:
        assert set(forked_map(lambda _: os.getpid(), range(12), 2)) == {os.getpid()}
    finally:
        stop.set()


def test_forked_workers_align_and_report_as_one_thread_does(words):
    entries = [*words * 4, words[0]._replace(frames=(0, 9)), *words]
    htkio.write_script("show.scp", entries)
    line = "HVite -T 1 -a -m -S show.scp -C plp.cfg -H models.mmf -I words.mlf -i o.mlf dict phones"
    results = []
    for threads in "1", "3":
        process = start(line, env=os.environ | {"HTKADAPT_THREADS": threads})
        _, warnings = process.communicate()
        assert process.returncode == 0 and f"left out 1 of {len(entries)}" in str(warnings)
        results.append(Path("o.mlf").read_text())
    assert results[0] == results[1] and results[0].count(".rec") == len(entries) - 1


def test_a_round_of_forked_work_holds_few_models():
    work = [Work([], model=n // 3) for n in range(300)]
    rounds = list(_in_rounds(work))
    assert [item for some in rounds for item in some] == work
    assert max(len({item.model for item in some}) for some in rounds) == 32


def test_termination_ends_the_workers_too(show):
    Path("slow.cfg").write_text(
        'HPARMFILTER = "case $ in *slow) touch began; exec sleep 600;; *) cat $;; esac"\n'
    )
    shutil.copy("show.plp", "slow")
    jobs = " ".join(f"{'slow' if n else 'show.plp'} out/{n}" for n in range(8))
    process = start(f"HCopy -C slow.cfg {jobs}", env=os.environ | {"HTKADAPT_THREADS": "2"})
    while not Path("began").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.terminate()
    process.communicate()
    assert process.returncode == 143 and os.listdir("out") == ["0"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HTKADAPT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "cache").mkdir(0o700)
    folder.path.cache_clear()
    yield tmp_path / "cache"
    folder.path.cache_clear()


def test_kernels_that_others_could_have_written_are_not_opened(cache, capsys):
    name = "gmm.a-00000001-00000001.so"
    assert folder.keep({name: b"code"})
    os.close(folder.open_private(name))
    (cache / name).chmod(0o666)
    assert folder.open_private(name) is None
    (cache / name).chmod(0o644)
    cache.chmod(0o777)
    assert folder.open_private(name) is None
    folder.path.cache_clear()
    assert "home" in folder.path() and "other users can write" in capsys.readouterr().err


def test_the_cache_drops_only_what_is_out_of_date(cache):
    kept = ["gmm.a-00000002-00000001.so", "gmm.b-00000001-00000001.so", "mine.so"]
    idle = "gmm.a-00000003-00000001.so"
    for name in *kept, idle, "gmm.a-00000001-00000001.so", "gmm.a-0000000100000001.so":
        (cache / name).write_bytes(b"code")
    os.utime(cache / idle, (0, 0))
    folder.keep({"gmm.a-00000001-00000002.so": b"code"})
    assert sorted(os.listdir(cache)) == ["gmm.a-00000001-00000002.so", *kept]
