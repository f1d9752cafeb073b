"""Each job is run by HTK and by us, on the demo show. These skip unless HTK_BIN is set."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import htkio
from tests.conftest import scores

DATA = "-T 1 -C plp.cfg -C x.cfg -I phones.mlf -S show.scp"
SPEAKER = "-J . -h */demo_%%*"
CMLLR = ["HADAPT:TRANSKIND = CMLLR", 'HADAPT:BLOCKSIZE = "IntVec 3 13 13 13"', "BASECLASS = global"]
NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]\d+)?")


def configure(*lines):
    Path("x.cfg").write_text("".join(f"{line}\n" for line in lines))


@pytest.fixture(autouse=True)
def folders(show):
    configure()
    htkio.write_models("models.mmf", htkio.read_models("models.mmf"))  # as text
    htkio.write_script("show.scp", sorted(htkio.read_script("show.scp")))
    for name in "theirs", "given":
        os.mkdir(name)


def assert_same_files(tolerance):
    assert sorted(os.listdir("out")) == sorted(os.listdir("theirs")) != []
    for name in os.listdir("out"):
        texts = [Path(folder, name).read_text() for folder in ("out", "theirs")]
        words = [NUMBER.sub(" ", text).split() for text in texts]
        assert words[0] == words[1], name
        ours, theirs = (np.array(NUMBER.findall(text), float) for text in texts)
        assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs), name


@pytest.fixture
def both(cli, htk):
    """Runs a line that writes to OUT, and compares the scores and the files."""

    def run(line, tolerance=2e-3):
        expected, done = htk(line.replace("OUT", "theirs")), cli(line.replace("OUT", "out"))
        assert done.status == 0, done.err
        np.testing.assert_allclose(scores(done.out), scores(expected), atol=2e-3)
        if tolerance:
            assert_same_files(tolerance)

    return run


def edit(htk, *commands):
    Path("edit.hed").write_text("\n".join([*commands, ""]))
    htk("HHEd -H models.mmf edit.hed phones")


def pair():
    """Two frequent phones."""
    labels = htkio.LabelStore(["phones.mlf"])
    names = [n for entry in htkio.read_script("show.scp") for n in labels.names(entry.logical)]
    return sorted(set(names) - {"sil", "sp"}, key=lambda name: (-names.count(name), name))[:2]


TYINGS = {
    "none": [],
    "states": ["TI st {(A,B).state[3]}", "TI tr {(A,B).transP}"],
    "variances": ["TI va {A.state[2-4].mix[1-4].cov}", "TI me {B.state[2].mix[1-2].mean}"],
    "Gaussians": ["TI ga {(A,B).state[2].mix[1]}"],
    "mixtures": ["JO 16 2.0", "TI pool {*.state[2-4].mix}", "HK TIEDHS"],
    "streams": ["SS 3"],
}


@pytest.mark.parametrize("tying", TYINGS)
def test_accumulators_mix_with_htks(cli, htk, both, tying):
    a, b = pair()
    edit(htk, *(re.sub(r"\bB\b", b, re.sub(r"\bA\b", a, line)) for line in TYINGS[tying]))
    gather = f"HERest {DATA} -H models.mmf -c 25.0 -M given"
    htk(f"{gather} -p 1 phones")
    assert cli(f"{gather} -p 2 phones").status == 0
    assert os.path.getsize("given/HER1.acc") == os.path.getsize("given/HER2.acc")
    merge = "HERest -T 1 -H models.mmf -p 0 -w 2 -s OUT/stats -M OUT phones given/HER{}.acc"
    for ours, theirs in (1, 2), (2, 1):
        htk(merge.replace("OUT", "theirs").format(theirs))
        assert cli(merge.replace("OUT", "out").format(ours)).status == 0
        assert_same_files(2e-2 if tying == "mixtures" else 5e-3)


def test_a_model_in_a_file_of_its_own(both):
    configure("KEEPDISTINCT = T")
    models = htkio.read_models("models.mmf")
    text = Path("models.mmf").read_text()
    head, *definitions = re.split(r'(?=~h ")', text)
    Path("macros").write_text(head)
    for definition in definitions:
        Path("given", definition.split('"')[1] + ".hmm").write_text(definition)
    assert len(os.listdir("given")) == len(models.logical)
    both(f"HERest {DATA} -H macros -d given -x hmm -o new -u m -c 25.0 -M OUT phones")
    for folder in "out", "theirs":
        shutil.rmtree(folder)
        os.mkdir(folder)
    configure()
    both(f"HERest {DATA} -H macros -d given -x hmm -u m -c 25.0 -M OUT phones")


def test_two_models(both, htk):
    shutil.copy("models.mmf", "guide.mmf")
    edit(htk, "MD 1 {*.state[2-4].mix}")
    configure("ALIGNMODELMMF = guide.mmf", "ALIGNHMMLIST = phones")
    both(f"HERest {DATA} -H models.mmf -u mv -c 25.0 -M OUT phones")


def test_single_pass_retraining(both):
    entries = htkio.read_script("show.scp")
    loader = htkio.FeatureLoader(htkio.read_config("plp.cfg"))
    words = []
    for entry in entries:
        htkio.write_parameters(f"{entry.name}.plp", loader.load(entry))
        htkio.write_parameters(
            f"{entry.name}.usr",
            htkio.Parameters(2 * loader.load(entry).values[:, ::-1], htkio.Kind("USER")),
        )
        words += f"./{entry.name}.plp", f"./{entry.name}.usr"
    Path("show.scp").write_text("\n".join(words) + "\n")
    Path("plp.cfg").write_text("HPARM1:TARGETKIND = PLP_0_D_A\nHPARM2:TARGETKIND = USER\n")
    both(f"HERest {DATA} -r -H models.mmf -c 25.0 -m 1 -M OUT phones")


def test_side_normalisation(both, htk):
    mask = "*/demo_%%*"
    both(f"HCompV -C plp.cfg -S show.scp -c OUT -k {mask} -q nmv")
    means = ["TARGETKIND = PLP_0_D_A_Z", "CMEANDIR = given", f"CMEANMASK = {mask}"]
    configure("TARGETKIND = PLP_0")
    htk(f"HCompV -C x.cfg -S show.scp -c given -k {mask} -q m")
    os.mkdir("spreads")
    configure(*means)
    htk(f"HCompV -C x.cfg -S show.scp -c spreads -k {mask} -q v")
    first = Path("theirs", os.listdir("theirs")[0]).read_text()
    Path("target").write_text("<VARSCALE>" + first.partition("<VARIANCE>")[2])
    configure(*means, "VARSCALEDIR = spreads", f"VARSCALEMASK = {mask}", "VARSCALEFN = target")
    Path("models.mmf").write_text(Path("models.mmf").read_text().replace("_A_0>", "_A_Z_0>"))
    both(f"HERest {DATA} -H models.mmf -u m -c 25.0 -M OUT phones")


def test_energies_make_the_last_stream(both, htk):
    """HTK's own likelihoods are sound only for one or three streams, so this uses HCompV."""
    edit(htk, "SS 4")
    both(f"HCompV -C plp.cfg -S show.scp -H models.mmf -m -f 0.1 -M OUT {pair()[0]}", None)
    ours, theirs = (
        np.array(NUMBER.findall(Path(f, "vFloors").read_text()), float) for f in ("out", "theirs")
    )
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


def test_hcompv_on_one_label(both):
    entries = htkio.read_script("show.scp")
    labels = [[htkio.Label("a", 0, 2_000_000), htkio.Label("b", 2_000_000, 9_050_000)]]
    htkio.write_mlf("timed.mlf", {f"*/{entry.name}.lab": labels for entry in entries})
    text = Path("models.mmf").read_text()
    states = f"<STATE> 2 <MEAN> 39 {'0.0 ' * 39} <VARIANCE> 39 {'1.0 ' * 39}"
    Path("proto").write_text(
        text[: text.index("~", 2)]
        + f"<BEGINHMM> <NUMSTATES> 3 {states} <TRANSP> 3 0 1 0 0 .5 .5 0 0 0 <ENDHMM>\n"
    )
    both("HCompV -C plp.cfg -S show.scp -I timed.mlf -l b -m -v 0.01 -o b -M OUT proto")


@pytest.mark.parametrize("as_input", ["F", "T"])
def test_semi_tied_models_are_used_alike(cli, htk, both, as_input):
    edit(htk, "MD 1 {*.state[2-4].mix}")
    semi_tied = "HADAPT:TRANSKIND = SEMIT", "USEBIAS = F", "MAXSEMITIEDITER = 2"
    configure("BASECLASS = global", *semi_tied, f"SEMITIED2INPUTXFORM = {as_input}")
    both(f"HERest {DATA} -H models.mmf -u stw -c 25.0 -J . -K OUT -M OUT phones", 2e-2)
    shutil.copytree("out", "given", dirs_exist_ok=True)
    configure(*CMLLR)
    for job in "-M OUT", "-u a -K OUT x":
        line = f"HERest {DATA} -H given/models.mmf -J given {job} {SPEAKER} -c 25.0 phones"
        both(line, 2e-2)


def test_hlda_models_score_as_htks_do(cli, htk, show):
    edit(htk, "MD 1 {*.state[2-4].mix}")
    hlda = "HADAPT:TRANSKIND = SEMIT", "USEBIAS = F", "MAXSEMITIEDITER = 3", "NUMNUISANCEDIM = 9"
    configure("BASECLASS = global", *hlda, "SEMITIED2INPUTXFORM = T")
    found = []
    for run in htk, cli:
        run(f"HERest {DATA} -H models.mmf -u stw -J . -K out -M out phones")
        assert htkio.read_models("out/models.mmf").width == 30
        found += scores(htk(f"HERest -T 1 {DATA} -H out/models.mmf -M out phones"))[-1:]
    assert found[1] == pytest.approx(found[0], abs=0.03)


@pytest.mark.parametrize("size", [13, 39])
def test_an_input_transform(both, size):
    matrix = (np.eye(size) + np.random.default_rng(0).normal(0, 0.002, (size, size))).astype("f4")
    kind = htkio.Kind.parse("PLP_0" if size == 13 else "PLP_0_D_A")
    linear = htkio.LinearTransform([matrix], log_det=0.25)
    htkio.write_record("lda", htkio.InputTransform(linear, kind, before_derivatives=size == 13))
    text = Path("models.mmf").read_text()
    at = text.index("~", 2)
    inline = "<INPUTXFORM>" + Path("lda").read_text().partition("\n")[2]
    Path("models.mmf").write_text(text[:at] + inline + text[at:])
    both(f"HERest {DATA} -H models.mmf -u m -c 25.0 -M OUT phones")


def test_speakers_models(both):
    configure(*CMLLR, "HADAPT:TRANSKIND = MLLRMEAN", "SAVESPKRMODELS = T")
    both(f"HERest {DATA} -H models.mmf -u a -K OUT x {SPEAKER} -c 10.0 phones")


def test_htk_reads_our_tree(cli, both):
    cli(f"HERest {DATA} -H models.mmf -s stats -M given phones")
    assert cli("regtree -H models.mmf -s stats -n 6 --apart sil -o ours").status == 0
    configure(*CMLLR, "HADAPT:TRANSKIND = MLLRMEAN", "ADAPTKIND = TREE", "REGTREE = ours.tree")
    both(f"HERest {DATA} -H models.mmf -u a -K OUT x {SPEAKER} -c 10.0 phones", 1e-2)


def test_training_over_tracks_clusters(cli, both):
    cli("track -S show.scp -C plp.cfg -H models.mmf -I phones.mlf -n 3 -o given")
    clusters = "-S given/clusters.scp -a -J given cmllr -E given cmllr -h %%%%/*"
    both(f"HERest -T 1 -C plp.cfg -I phones.mlf -H models.mmf {clusters} -c 25.0 -M OUT phones")


def test_voxforge(both, shared, monkeypatch, tmp_path):
    for path in (shared / "wild/set/voxforge").iterdir():
        shutil.copy(path, tmp_path)
    models = shared / "wild/mmf/voxforge-tied-tri"
    both(
        f"HERest -T 1 -C config -I wintri.mlf -S train.scp -H {models}/macros -H {models}/hmmdefs "
        f"-u tm -s OUT/stats -M OUT {models}/hmmlist"
    )
