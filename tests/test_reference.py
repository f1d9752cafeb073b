"""Real speech, against recorded answers. These need the reference data beside the repository."""

import csv
import json
import subprocess
import sys

import pytest

DATA = "-C config/plp.cfg -H models/tri8.bin -I labels/tri.mlf --hmm-list models/tiedlist"


@pytest.fixture
def speech(shared, monkeypatch):
    monkeypatch.chdir(shared / "speech")


@pytest.mark.parametrize(
    ("backend", "cases"),
    [
        ("cpu", "adapt classes train align code"),
        ("torch", "adapt.cmllr-per-segment classes.base-classes train.three-streams"),
    ],
)
def test_conformance(shared, monkeypatch, backend, cases):
    monkeypatch.setenv("HTKADAPT_BACKEND", backend)
    command = [sys.executable, shared / "conformance" / "check", *cases.split()]
    done = subprocess.run(
        [*command, "--command", f"{sys.executable} -m htkadapt {{tool}}"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("show", ["show1", "show2"])
def test_figures_of_merit(cli, speech, show):
    with open("reference/fom.tsv") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["show"] == show]
    paths = [f"reference/clusterings/{show}.{row['clustering']}.tsv" for row in rows]
    found = json.loads(cli(f"fom -S lists/{show}.scp {DATA} --json", *paths).out)
    assert found["frames"] == int(rows[0]["frames"])
    assert [c["fom"] for c in found["clusterings"]] == pytest.approx(
        [float(row["fom_converged"]) for row in rows], rel=1e-4
    )
