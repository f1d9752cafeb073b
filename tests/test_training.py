"""Re-estimation against closed forms, and the conduct of HERest and HCompV around it."""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import gmm
import htkio
from gmm.training import Rules, accumulate, update
from tests.conftest import scores

HEREST = "HERest -T 1 -C plp.cfg -I phones.mlf -H models.mmf"
DATA = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf"
DIAGONAL, FULL = "<VARIANCE> 2 1 2", "<INVCOVAR> 2 1 0 0.5"


def one_state(path, covariance):
    path.write_text(
        '~o <VECSIZE> 2 <USER> ~h "a" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 <MEAN> 2 1 -1 '
        f"{covariance} <TRANSP> 3 0 1 0 0 .5 .5 0 0 0 <ENDHMM>"
    )
    return gmm.AcousticModel.of(htkio.read_models(path))


@pytest.fixture
def frames():
    return (np.random.default_rng(0).normal(size=(90, 2)) @ [[1, 0.5], [0, 2]] + 3).astype("f4")


def trained(model, frames, backend, rules):
    utterances = [gmm.Utterance(str(n), part, ["a"]) for n, part in enumerate(np.split(frames, 3))]
    sums = accumulate(model, utterances, rules.updates, backend=backend)
    return update(model.source, sums, rules).models


@pytest.mark.parametrize("covariance", [DIAGONAL, FULL])
def test_one_state_gets_the_sample_moments(tmp_path, frames, backend, covariance):
    new = trained(one_state(tmp_path / "a", covariance), frames, backend, Rules())
    np.testing.assert_allclose(new.means[0], frames.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(new.transitions[0][1], [0, 29 / 30, 1 / 30], atol=1e-6)
    expected = np.cov(frames.T, bias=True)
    if covariance == FULL:
        np.testing.assert_allclose(np.linalg.inv(new.inverse_covariances[0]), expected, rtol=1e-4)
    else:
        np.testing.assert_allclose(new.variances[0], np.diag(expected), rtol=1e-4)


def test_map_weighs_the_prior_against_the_data(tmp_path, frames, backend):
    new = trained(
        one_state(tmp_path / "a", DIAGONAL), frames, backend, Rules("mv", prior_frames=10)
    )
    mean = (10 * np.array([1, -1]) + frames.sum(axis=0)) / 100
    np.testing.assert_allclose(new.means[0], mean, rtol=1e-5)
    variance = (10 * np.array([1, 2]) + ((frames - mean) ** 2).sum(axis=0)) / 100
    np.testing.assert_allclose(new.variances[0], variance, rtol=1e-4)


def test_a_constant_dimension_keeps_a_variance(tmp_path, frames, backend):
    frames[:, 0] = 7
    model = one_state(tmp_path / "a", DIAGONAL)
    assert trained(model, frames, backend, Rules()).variances[0, 0] == 1
    assert trained(model, frames, backend, Rules(min_variance=0.25)).variances[0, 0] == 0.25


def test_likelihood_rises_as_models_replace_themselves(cli, show):
    totals = [scores(cli(f"{HEREST} -S show.scp phones").out)[-1] for _ in range(3)]
    assert all(later > earlier for earlier, later in pairwise(totals))


def test_parts_add_up_to_the_whole(cli, show):
    entries = htkio.read_script("show.scp")
    for part in 1, 2:
        htkio.write_script("part.scp", entries[part - 1 :: 2])
        assert cli(f"{HEREST} -S part.scp -p {part} phones").status == 0
    assert cli(f"{HEREST} -p 0 -M out phones HER1.acc HER2.acc").status == 0
    assert "same models and the same -u" in cli(f"{HEREST} -u m -p 0 -M out phones HER1.acc").err
    cli(f"{HEREST} -S show.scp phones")
    parts, whole = htkio.read_models("out/models.mmf"), htkio.read_models("models.mmf")
    np.testing.assert_allclose(parts.means, whole.means, atol=1e-4)
    np.testing.assert_allclose(parts.variances, whole.variances, rtol=1e-3)


def test_a_failed_run_leaves_the_models_it_would_replace(cli, show):
    before = Path("models.mmf").read_bytes()
    assert cli(f"{HEREST} -S show.scp -s missing/stats phones").status
    assert Path("models.mmf").read_bytes() == before
    assert not list(show.glob(".*"))


@pytest.mark.parametrize("nuisance", [1, 2])
def test_hlda_finds_the_directions_that_tell_classes_apart(tmp_path, monkeypatch, cli, nuisance):
    """Two classes differ only in the first hidden dimensions, which a random matrix mixes up."""
    monkeypatch.chdir(tmp_path)
    rng, useful = np.random.default_rng(3), 3 - nuisance
    mixing, labels = rng.normal(size=(3, 3)), {}
    state = "<BEGINHMM> <NUMSTATES> 3 <STATE> 2 <MEAN> 3 0 0 0 <VARIANCE> 3 1 1 1"
    arcs = "<TRANSP> 3 0 1 0 0 0.9 0.1 0 0 0 <ENDHMM>"
    models = "".join(f'~h "{name}" {state} {arcs}\n' for name in "ab")
    Path("models").write_text(f"~o <VECSIZE> 3 <USER>\n{models}")
    for name, shift, scale in ("a", 0, 1), ("b", 3, 4):
        hidden = rng.normal(size=(20_000, 3))
        hidden[:, 0] += shift
        hidden[:, 1:useful] *= scale
        values = (hidden @ mixing.T).astype("f4")
        htkio.write_parameters(f"{name}.usr", htkio.Parameters(values, htkio.Kind("USER")))
        labels[f"{name}.lab"] = [[htkio.Label(name)]]
    htkio.write_mlf("labels", labels)
    htkio.write_record("global", htkio.BaseClasses(["{*.state[2].mix[1]}"]))
    Path("list").write_text("a\nb\n")
    Path("x.cfg").write_text(
        "TRANSKIND = SEMIT\nUSEBIAS = F\nBASECLASS = global\nMAXSEMITIEDITER = 50\n"
        f"SEMITIEDFLOOR = 0.01\nSEMITIED2INPUTXFORM = T\nNUMNUISANCEDIM = {nuisance}\n"
    )
    line = "HERest -T 1 -m 0 -H models -I labels -J . {} list a.usr b.usr"
    done = cli(line.format("-C x.cfg -u stw -K . -M ."))
    history = [float(value) for value in re.findall(r"LogLikelihood = (\S+)", done.out)]
    assert all(later > earlier - 1e-5 for earlier, later in pairwise(history))

    new = htkio.read_models("models")
    seen = np.abs(new.input_transform.transform.matrix @ mixing)  # [output, hidden]
    assert new.width == useful and sorted(seen.argmax(axis=1)) == list(range(useful))
    np.testing.assert_allclose(np.sort(seen / seen.max(axis=1, keepdims=True))[:, :2], 0, atol=0.05)
    assert cli(line.format("-M .")).status == 0
    np.testing.assert_allclose(htkio.read_models("models").means, new.means, atol=1e-3)


def test_hcompv_is_exact_under_a_large_mean(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one_state(tmp_path / "a", DIAGONAL)
    values = (np.random.default_rng(1).normal(size=(200_000, 2)) + 500).astype("f4")
    htkio.write_parameters("x.usr", htkio.Parameters(values, htkio.Kind("USER")))
    assert cli("HCompV -m -f 0.5 -o b a x.usr").status == 0
    models = htkio.read_models(["b", "vFloors"])
    expected = values.var(axis=0, dtype=np.float64)
    np.testing.assert_allclose(models.variances, [expected / 2, expected], rtol=1e-5)


def test_fom_and_track_take_trees_and_input_transforms(cli, show):
    cli(f"{HEREST} -S show.scp -s stats -M out phones")
    assert cli("regtree -H models.mmf -s stats -n 4 -o out/four").status == 0

    def lower(more):
        return json.loads(cli(f"fom {DATA} --json -J out {more}").out)["lower"]

    plain, tree = lower(""), lower("--regtree four.tree")
    assert tree > plain
    assert lower("--classes four.base") == pytest.approx(tree, rel=1e-7)
    Path("x.cfg").write_text("ADAPTKIND = TREE\nREGTREE = four.tree\nSPLITTHRESH = 27000\n")
    assert lower("-C x.cfg") == pytest.approx(plain, rel=1e-6)  # only the root has enough

    assert cli(f"track {DATA} -J out --regtree four.tree -n 2 -o out").status == 0
    adapted = cli(f"{HEREST} -S out/clusters.scp -a -J out cmllr -h %%%%/* -M out phones")
    unadapted = cli(f"{HEREST} -S show.scp -M out phones")
    assert scores(adapted.out)[-1] > scores(unadapted.out)[-1] + 1
    under = f"fom {DATA} --json -J out -a cmllr --mask %%%%/*".replace("show.", "out/clusters.")
    assert json.loads(cli(under).out)["lower"] != pytest.approx(plain, rel=1e-3)


def test_the_example_recipe_gives_htks_scores(htk, show):
    recipe = Path(__file__).parents[1] / "examples" / "recipe.sh"
    htkio.write_script("show.scp", sorted(htkio.read_script("show.scp")))
    folders = os.environ["HTK_BIN"], str(Path(sys.executable).parent)
    results = []
    for number, order in enumerate([folders, folders[::-1]]):
        done = subprocess.run(
            [recipe, "show.scp", "phones.mlf", "plp.cfg", "*/demo_%%*", f"work{number}"],
            env={**os.environ, "PATH": os.pathsep.join([*order, os.environ["PATH"]])},
            capture_output=True,
            text=True,
            check=True,
        )
        results.append([float(line.split("\t")[1]) for line in done.stdout.splitlines()])
    assert len(results[0]) == 17
    np.testing.assert_allclose(results[0], results[1], atol=0.02)
