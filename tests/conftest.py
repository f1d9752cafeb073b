import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import gmm
import htkio
import tracking
from htkadapt.commands.demo import SHOW
from htkadapt.main import main

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def scores(printed):
    return [float(score) for score in re.findall(r"per frame = (\S+)", printed)]


@pytest.fixture
def cli(capsys):
    """Runs `htkadapt LINE` in this process."""

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def htk():
    """Runs one of HTK's own tools, and returns what it printed."""
    if not os.environ.get("HTK_BIN"):
        pytest.skip("HTK_BIN is not set")

    def run(line):
        tool, *words = line.split()
        done = subprocess.run(
            [Path(os.environ["HTK_BIN"], tool), *words], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside the repository")
    return SHARED


@pytest.fixture(params=["cpu", "torch"])
def backend(request):
    return gmm.get_backend(request.param)


@pytest.fixture
def show(tmp_path, monkeypatch):
    """A current folder that holds the demo show, its HMM list, a base class and an empty out/."""
    for path in SHOW.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)
    htkio.write_hmm_list("phones", {name: name for name in htkio.read_models("models.mmf").logical})
    htkio.write_record("global", htkio.BaseClasses(["{*.state[2-4].mix[1-4]}"]))
    entries = htkio.read_script("show.scp")
    htkio.write_script(
        "show.scp", [entry._replace(logical=f"./{entry.logical}") for entry in entries]
    )
    Path("out").mkdir()
    return tmp_path


@pytest.fixture(scope="session")
def demo_model():
    return gmm.AcousticModel.of(htkio.read_models(SHOW / "models.mmf"))


@pytest.fixture(scope="session")
def demo_utterances():
    entries = [e._replace(path=str(SHOW / e.path)) for e in htkio.read_script(SHOW / "show.scp")]
    loader = htkio.FeatureLoader(htkio.read_config(SHOW / "plp.cfg"))
    return list(gmm.read_utterances(entries, loader, htkio.LabelStore([SHOW / "phones.mlf"])))


@pytest.fixture(scope="session")
def evidence(demo_model, demo_utterances):
    return tracking.observe(demo_model, demo_utterances)
