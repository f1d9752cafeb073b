"""A setting that changes HTK's result changes ours, or is refused by name."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import gmm
import htkio
import mllr
from gmm.utterances import Batch
from gmm.viterbi import Expansion, Lexicon, best_path
from htkio.models.building import build_models
from tests.oracles import random_toy

DATA = "-C plp.cfg -C x.cfg -S show.scp -H models.mmf"
HVITE = f"HVite -a {DATA} -I words.mlf -i o.mlf dict phones"
ADAPT = f"HERest {DATA} -I phones.mlf -u a -K out x -J . -h */demo_%%* phones"


def configure(*lines):
    Path("x.cfg").write_text("\n".join([*lines, ""]))


def test_stream_weights_scale_a_best_path_but_not_a_sum_over_paths(tmp_path):
    rng = np.random.default_rng(0)
    toy, x = random_toy(rng, widths=(2, 3), most_states=1), rng.normal(size=(1, 5))
    text = re.sub(r"(<NumMixes>.*)", r"\1 <SWeights> 2 1.5 0.25", toy.text())
    (tmp_path / "weighted").write_text(text)
    model = gmm.AcousticModel.of(htkio.read_models(tmp_path / "weighted"))
    streams = [
        logsumexp(
            [np.log(w) + multivariate_normal(m, np.diag(v)).logpdf(part) for w, m, v in mixture]
        )
        for mixture, part in zip(toy.states["a"][0], np.split(x[0], [2]), strict=True)
    ]
    moves = np.log(toy.transitions["a"][0, 1] * toy.transitions["a"][1, 2])
    path = best_path(model, x, [(0, 1, (model.source.logical["a"],), 0.0, 0, 0)])
    assert path.score[-1] == pytest.approx(moves + np.dot([1.5, 0.25], streams), abs=1e-4)
    batch = Batch.load(model, [gmm.Utterance("u", x, "a")])
    [total] = gmm.get_backend("cpu").align(model, batch, gmm.Pruning()).log_likelihoods
    assert total == pytest.approx(moves + sum(streams), abs=1e-4)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("s t", ["as", "at"]), ("+t", ["ast"]), ("-s", ["a"]), ("-s + +t", ["a", "at"])],
)
def test_addsilphones(setting, expected):
    dictionary = {w: [htkio.Pronunciation(tuple(p), w)] for w, p in (("A", "as"), ("S", "s"))}
    lexicon = Lexicon(dictionary, {"a": 0, "s": 1, "t": 2}, Expansion(addsilphones=setting))
    assert ["".join("ast"[h] for h in chain[2]) for chain in lexicon.network("A", "u")] == expected
    assert setting == "+t" or [chain[2] for chain in lexicon.network("S", "u")] == [(1,)]


@pytest.mark.parametrize(
    "setting",
    [
        'ADDSILPHONES = "_s _z"',
        'ADDSILPHONES = "-_s + +_z"',
        'LABELSQUOTE = "\'"',
        "NONUMESCAPES = F",
    ],
)
def test_labels_agree_with_hvite(cli, htk, words, setting):
    configure(setting)
    Path("dict").write_text(
        Path("dict").read_text().replace("[", "[É" if "NONUM" in setting else "[")
    )
    line = HVITE.replace("-a", "-a -o S")
    htk(line)
    theirs = Path("o.mlf").read_bytes()
    assert cli(line).status == 0 and Path("o.mlf").read_bytes() == theirs


def test_how_names_are_spelt(cli, words):
    Path("dict").write_text(Path("dict").read_text().replace("[", "[É"))
    for setting, start in (
        ("", " É"),
        ("NONUMESCAPES = F", r" \303\211"),
        ('LABELSQUOTE = "\'"', " 'É"),
    ):
        configure(setting)
        assert cli(HVITE).status == 0 and start in Path("o.mlf").read_text()
        assert next(iter(htkio.read_mlf("o.mlf").values()))[0][0].name.startswith("É")


def test_an_output_filter(cli, show):
    configure('HPARMOFILTER = "gzip > $"')
    assert cli("HCopy show.plp plain").status == cli("HCopy -C x.cfg show.plp out/z").status == 0
    assert gzip.decompress(Path("out/z").read_bytes()) == Path("plain").read_bytes()
    configure('HPARMOFILTER = "head -c 9 > $; false"')
    assert "failed on out/z" in cli("HCopy -C x.cfg show.plp out/z").err
    assert gzip.decompress(Path("out/z").read_bytes()) == Path("plain").read_bytes()


def test_the_silence_detector_is_refused_where_it_would_act(cli, show):
    configure("USESILDET = T")
    assert "the silence detector is not supported" in cli("HCopy -C x.cfg show.plp out/a").err
    assert cli(f"HERest {DATA} -I phones.mlf -M out phones").status == 0


def test_unlisted_models_can_be_forbidden(cli, show):
    configure("ALLOWOTHERHMMS = F")
    first, *rest = Path("phones").read_text().split()
    Path("phones").write_text("\n".join(rest))
    assert f"the HMM list lacks {first}" in cli(ADAPT).err


def test_what_is_saved_with_a_model(cli, show):
    Path("proto").write_text(
        "~o <VECSIZE> 2 <USER> <INPUTXFORM> <MMFIDMASK> * <USER> <LINXFORM> <VECSIZE> 2 <BLOCKINFO> 1 2 "
        "<BLOCK> 1 <XFORM> 2 2 1 0 0 1 <BEGINHMM> <NUMSTATES> 3 <STATE> 2 <MEAN> 2 0 0 <VARIANCE> 2 1 1 "
        "<TRANSP> 3 0 1 0 0 .5 .5 0 0 0 <ENDHMM>"
    )
    htkio.write_parameters("a", htkio.Parameters(np.eye(9, 2), htkio.Kind("USER")))
    for setting, kept in ("", [1, 1]), ("SAVEINPUTXFORM = F", [1, 0]), ("SAVEGLOBOPTS = F", [0, 0]):
        configure(setting)
        assert cli("HCompV -C x.cfg -M out proto a").status == 0
        assert [
            Path("out/proto").read_text().count(word) for word in ("~o", "<INPUTXFORM>")
        ] == kept


def test_transforms_follow_hmodels_savebinary(cli, show):
    configure("HMODEL:SAVEBINARY = T")
    assert cli(ADAPT).status == 0 and b"<LINXFORM>" not in Path("out/m3.x").read_bytes()
    assert htkio.read_records("out/m3.x")["m3.x"].class_transforms == [1]


@pytest.fixture
def tree(cli, show):
    configure()
    cli(f"HERest {DATA} -I phones.mlf -s stats -M out phones")
    cli("regtree -H models.mmf -s stats -n 4 -o four")
    configure("HADAPT:TRACE = 56", "ADAPTKIND = TREE", "REGTREE = four.tree", "SPLITTHRESH = 1000")
    htkio.write_script("show.scp", [e for e in htkio.read_script("show.scp") if "_m3_" in e.name])


def test_the_trace_shows_each_nodes_frames(cli, tree):
    printed = cli(ADAPT).out
    frames = sum(last + 1 - first for _, _, (first, last), _ in htkio.read_script("show.scp"))
    nodes = {int(n): float(count) for n, count in re.findall(r"Node (\d+) \((\S+)\)", printed)}
    assert "Generating transform m3 (1)" in printed and len(nodes) == 7
    assert [nodes[1], nodes[2] + nodes[3]] == pytest.approx([frames] * 2, rel=1e-3)
    used = re.findall(r"Estimated XForm \d+ using (\S+) observations", printed)
    assert len(used) == len(htkio.read_records("out/m3.x")["m3.x"].transform_set.transforms)


def test_the_trace_is_herests(cli, htk, tree):
    ours, theirs = (re.sub(r"(?<=\d)\d\.\d+", "", text) for text in (cli(ADAPT).out, htk(ADAPT)))
    assert ours == theirs


def test_few_gaussians_are_solved_where_the_data_decide(backend):
    rng = np.random.default_rng(0)
    means = 20 * np.eye(2, 5)[None, None] + 3
    models = build_models(htkio.Kind("USER"), ["a"], means, means * 0 + 1, np.full((1, 1, 2), 0.5))
    parts = means[0, 0, :, None] + rng.normal(0.7, 1, (2, 200, 5))
    utterance = gmm.Utterance("u", parts.reshape(-1, 5), ["a"])
    layout = mllr.Layout("MLLRMEAN", (5,))
    segments = mllr.accumulate(gmm.AcousticModel.of(models), [utterance], layout, backend=backend)
    solution = mllr.solve(segments.statistics)
    [[transform]] = np.asarray(solution.transforms)
    np.testing.assert_allclose(
        means[0, 0] @ transform[:, :-1].T + transform[:, -1], parts.mean(1), atol=1e-3
    )
    assert abs(transform - layout.identity).max() < 0.3
    residuals = parts - parts.mean(1, keepdims=True)
    assert float(solution.auxiliary.sum()) == pytest.approx(
        -((residuals**2).sum() + 2000 * np.log(2 * np.pi)) / 2, rel=1e-5
    )
