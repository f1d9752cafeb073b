import os
import re
import subprocess
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, settings
from scipy.signal import lfilter

import gmm
import htkio
import tracking
from gmm.backends.local import has_driver
from htkadapt.commands.demo import SHOW
from htkadapt.main import main
from htkio.corpus.segments import Segment

os.environ["HTKADAPT_MODELS"] = "none"  # the tests of the networks say where to find them

HAS_GPU = has_driver() and import_module("torch").cuda.is_available()
SHARED = Path(__file__).parents[2] / "shared"

TURNS = [
    Segment("talk", 1, 21, "a"),
    Segment("talk", 21, 38, "b"),
    Segment("talk", 42, 60, "a"),
    Segment("talk", 60, 80, "b"),
]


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
    """PyTorch's is on the GPU, if there is one."""
    return gmm.get_backend(request.param, "cuda" if request.param == "torch" and HAS_GPU else "cpu")


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


@pytest.fixture
def talk(tmp_path, monkeypatch):
    """Two voices, each a resonance of its own over shared syllables, with pauses of faint noise."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 5, 81 * 8000)
    for _, start, end, speaker, *_ in TURNS:
        for at in range(start * 8000, end * 8000, 2000):
            sound = rng.normal(0, 100, 2000) * np.hanning(2000)
            for angle in (
                rng.uniform(0.2, 1.2),
                rng.uniform(*{"a": (1.4, 1.7), "b": (2.0, 2.9)}[speaker]),
            ):
                sound = lfilter([1], [1, -1.9 * np.cos(angle), 0.9025], sound)
            samples[at : at + 2000] += sound
    soundfile.write("talk.flac", samples / 32768, 8000)


@pytest.fixture
def words(show):
    """Every three phones make a word, which also has a wrong pronunciation."""
    labels, lines, entries = htkio.LabelStore(["phones.mlf"]), {}, {}
    script = htkio.read_script("show.scp")[:6]
    for entry in script:
        phones = labels.names(entry.logical)
        spoken = [phones[at : at + 3] for at in range(0, len(phones), 3)]
        for word in spoken:
            name = "".join(word)
            lines[name] = (
                f"{name} [{name.upper()}] 0.25 {' '.join(word)}\n{name} 0.75 _s _s _s _s\n"
            )
        entries[f"*/{entry.name}.lab"] = [[htkio.Label("".join(word)) for word in spoken]]
    Path("dict").write_text("".join(lines.values()))
    htkio.write_mlf("words.mlf", entries)
    htkio.write_script("show.scp", script)
    return script
