"""The manual's examples run, its links lead somewhere, and its tables are whole."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from htkadapt.main import COMMANDS, HTK_TOOLS
from htkio import variables
from htkio.corpus.rttm import format_rttm
from tests.conftest import TURNS

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL))


@pytest.mark.parametrize("name", ["commands.md", "bn96.md"])
def test_shell_examples(words, talk, name):
    Path("talk.rttm").write_text(format_rttm(TURNS))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [shutil.which("bash"), "-exc", blocks(name, "sh")]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0 and "htkadapt track" in done.stderr, done.stderr


def test_python_examples(words):
    exec(blocks("api.md", "python"), names := {})
    assert len(names["figures"]) == 100 and len({turn.speaker for turn in names["turns"]}) > 2
    assert names["found"]["m3"].gain > 0 and Path("tracked/report.html").exists()


def test_links():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^)]*)\)", path.read_text()):
            linked = path.parent / target
            assert linked.exists(), (path, target)
            if anchor:
                headings = re.findall(
                    r"^#+ (.*)", linked.read_text().lower().replace("'", ""), re.M
                )
                assert anchor in [heading.replace(" ", "-") for heading in headings], (path, anchor)


def test_every_command_flag_and_variable_is_listed():
    assert all(f"htkadapt {name} " in page("commands.md") for name in COMMANDS.keys() - {"demo"})
    text = page("herest.md")
    for tool in HTK_TOOLS:
        for letter, switch in import_module(f"htkadapt.htk.{tool.lower()}").SWITCHES.items():
            assert f"| `{f'-{letter} {switch.values}'.strip()}` | {switch.help} |" in text
    sections = re.split(r"\n### ", text.partition("## Configuration variables")[2])[1:]
    known = variables.SUPPORTED, variables.NO_EFFECT, variables.REFUSED
    for section, names in zip(sections, known, strict=True):
        plain = {re.sub(r"^(MLLRMEAN|MLLRCOV|CMLLR)(?!2)", "", name) for name in names}
        assert plain <= set(re.findall(r"`(\w+)`", section))
