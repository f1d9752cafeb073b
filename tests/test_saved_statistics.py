from pathlib import Path

import numpy as np
import pytest

import htkio
from tracking.evidence.archive import load_evidence

MODELS = "-C plp.cfg -H models.mmf -I phones.mlf"
VERSION_1 = Path(__file__).parent / "data" / "statistics-1.npz"


@pytest.fixture
def saved(cli, show):
    entries = htkio.read_script("show.scp")
    for name, some in ("a", entries[:11]), ("b", entries[11:]):
        htkio.write_script(f"{name}.scp", some)
        assert cli(f"accumulate -S {name}.scp {MODELS} -o {name}.npz").status == 0
    return "--stats a.npz --stats b.npz"


@pytest.mark.parametrize("line", ["fom --json", "fom --transform model", "identify --distance d1"])
def test_saved_statistics_print_the_same(cli, saved, line):
    assert cli(f"{line} {saved}").out == cli(f"{line} -S show.scp {MODELS}").out != ""


@pytest.mark.parametrize("line", ["track", "track --goal speakers", "sweep"])
def test_saved_statistics_write_the_same(cli, saved, line):
    cli(f"{line} -S show.scp {MODELS} -o fresh")
    Path("show.plp").unlink()
    assert cli(f"{line} {saved} -o again").status == 0
    for path in Path("fresh").glob("[!.]*[!l]"):  # the report is headed by its inputs' names
        assert path.read_bytes() == Path("again", path.name).read_bytes()


def test_a_list_chooses_among_saved_segments(cli, saved):
    assert cli(f"fom {saved} -S b.scp").out == cli("fom --stats b.npz").out
    assert "lack demo_" in cli("fom --stats a.npz -S b.scp").err
    assert "more than once" in cli("fom --stats a.npz --stats a.npz").err


def test_other_models_and_transforms_are_refused(cli, saved):
    cli(f"HERest -S a.scp {MODELS} -M out phones")
    cli(f"accumulate -S b.scp {MODELS.replace('models', 'out/models')} -o b.npz")
    assert "a.npz and b.npz are from different models" in cli(f"fom {saved}").err
    assert "other models" in cli("fom --stats b.npz -H models.mmf").err
    cli(f"accumulate -S b.scp {MODELS} --blocks full -o b.npz")
    assert "different kinds of transform" in cli(f"fom {saved}").err


def test_damaged_and_pickled_files_are_refused(cli, saved):
    data = Path("a.npz").read_bytes()
    Path("cut.npz").write_bytes(data[:-999])
    Path("flipped.npz").write_bytes(data[:99_999] + bytes([data[99_999] ^ 1]) + data[100_000:])
    np.savez("pickled.npz", **{**np.load("a.npz"), "frames": np.array([print], object)})
    for name in "cut.npz", "flipped.npz", "pickled.npz", "models.mmf":
        done = cli(f"fom --stats {name}")
        assert done.status == 1 and f"{name} is damaged, or was not written by" in done.err


def test_version_1_still_opens():
    """Three segments of 40, 50 and 60 two-dimensional frames, under one unit Gaussian."""
    evidence = load_evidence(VERSION_1)
    assert (evidence.main.names, evidence.period) == (["a", "b", "c"], 0.01)
    frames, _, covariances = evidence.moments
    assert frames.tolist() == [40, 50, 60]
    whitened = -frames @ (np.log(2 * np.pi) + 1 + np.linalg.slogdet(covariances)[1] / 2)
    assert evidence.merit.upper == pytest.approx(whitened, rel=1e-6)
