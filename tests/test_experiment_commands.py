import csv
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import htkio
from htkadapt import progress
from htkio.corpus.segments import BroadcastName
from htkio.corpus.tables import read_distances
from tracking.papers.identification import Truth, match_rates

FEATURES = "-S show.scp -C plp.cfg"
DATA = f"{FEATURES} -H models.mmf -I phones.mlf"

pytestmark = pytest.mark.usefixtures("show")


def test_only_tests_that_could_match_are_counted():
    truth = Truth(["a", "b", "a", "b", "z"], ["F0", "F2", "F2", "F2", "F0"])
    distances = np.array([[1, 1, 1], [2, 2, 2.0]])
    assert match_rates(distances, np.arange(5) > 1, truth) == pytest.approx((50, 100 / 3, 0))
    assert BroadcastName.parse("a960610_Chris_Beary_22783_23378_F0")[1::3] == ("Chris_Beary", "F0")


def test_identify_from_names_and_from_a_table(cli):
    rows = json.loads(cli(f"identify {DATA} --json").out)
    assert len(rows) == 5 * 23 + 2 * 5
    assert {
        r["speaker"]
        for r in rows
        if (r["representation"], r["distance"]) == ("data-supervector", "d21")
    } == {100}
    entries = htkio.read_script("show.scp")
    Path("truth.csv").write_text(
        "file,speaker\n" + "".join(f"{e.logical},{at // 20}\n" for at, e in enumerate(entries))
    )
    htkio.write_script("show.scp", entries[:20])
    htkio.write_script("tests.scp", entries[20:])
    [row] = json.loads(
        cli(f"identify {FEATURES} --tests tests.scp --truth truth.csv --distance city --json").out
    )
    assert (row["distance"], row["speaker"]) == ("d20", None)


def test_distances_then_cluster_equals_cluster_alone(cli):
    assert cli(f"distances {FEATURES} --distance d3 --symmetrise linb -o d.tsv").status == 0
    staged = cli("cluster --distances d.tsv --method lw2 -n 3 --tree tree.tsv")
    assert (
        staged.out
        == cli(f"cluster {FEATURES} --distance d3 --symmetrise linb --method lw2 -n 3").out
    )
    assert len({line.split()[1] for line in staged.out.splitlines()}) == 3
    assert len(Path("tree.tsv").read_text().splitlines()) == 30
    assert "needs the number of clusters" in cli(f"cluster {FEATURES}").err


def test_distances_from_htks_files(cli, htk):
    entries = htkio.read_script("show.scp")[:3]
    htkio.write_script(
        "show.scp", [e._replace(logical=f"{at}/{e.logical}") for at, e in enumerate(entries)]
    )
    Path("x.cfg").write_text(
        'TRANSKIND = CMLLR\nSPLITTHRESH = 1.0\nMAXXFORMITER = 500\nBLOCKSIZE = "IntVec 3 13 13 13"\n'
    )
    htk(f"HERest {DATA} -C x.cfg -u a -J . -K out x -h %/* phones")
    identity = " ".join(map(str, np.eye(39)[np.triu_indices(39)]))
    state = (
        f"<STATE> 2 <MEAN> 39 {'0 ' * 39} <INVCOVAR> 39 {identity} <TRANSP> 3 0 1 0 0 .5 .5 0 0 0"
    )
    Path("proto").write_text(
        f"~o <VECSIZE> 39 <PLP_0_D_A> <BEGINHMM> <NUMSTATES> 3 {state} <ENDHMM>\n"
    )
    for at, entry in enumerate(entries):
        htkio.write_script("one.scp", [entry])
        htk(f"HCompV -C plp.cfg -S one.scp -m -M out -o c{at} proto")
    Path("x.scp").write_text("out/0.x out/1.x out/2.x")
    Path("c.scp").write_text("out/c0 out/c1 out/c2")
    for source, representation in (
        ("--transforms x.scp", "data-matrix"),
        ("--covariances c.scp", "covariance"),
    ):
        assert cli(f"distances {source} -o stored").status == 0
        cli(f"distances {DATA} --representation {representation} -o direct")
        np.testing.assert_allclose(
            read_distances("stored")[1], read_distances("direct")[1], rtol=0.02, atol=1e-6
        )


def test_sweep_rows_are_what_their_recipes_give_and_track_beats_them(cli):
    assert cli(f"sweep {DATA} -o out").status == 0
    rows = list(csv.DictReader(Path("out/sweep.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 1116
    assert len(ElementTree.parse("out/sweep.svg").findall("{*}circle")) == 1116

    def tracked(options):
        cli(f"track {DATA} -o out {options}")
        return json.loads(Path("out/summary.json").read_text())["fom"]

    for row in rows[::377]:
        settings = " ".join(f"--{name} {row[name]}" for name in list(row)[:5])
        assert tracked(f"{settings} -n {row['clusters']} --no-reassign") == pytest.approx(
            float(row["fom"])
        )
    assert tracked("-n 3") >= max(float(row["fom"]) for row in rows if row["clusters"] == "3")


def test_rttm_and_report(cli):
    entries = htkio.read_script("show.scp")
    lines = (
        f"SPEAKER demo 1 {e.frames[0] / 100} {(e.frames[1] + 1 - e.frames[0]) / 100} "
        f"<NA> <NA> {e.name.split('_')[1]} <NA> <NA>\n"
        for e in entries
    )
    Path("truth.rttm").write_text("".join(lines))
    for name in "show.scp", "phones.mlf":
        Path(name).write_text(Path(name).read_text().replace("Andy", "<script>&"))
    assert cli(f"track {DATA} -o out").err == ""
    assert json.loads(cli("score truth.rttm out/clusters.rttm --json").out)["der"] == pytest.approx(
        0, abs=1e-9
    )
    page = Path("out/report.html").read_text()
    assert "&lt;script&gt;&amp;" in page and "<script" not in page
    iterations = json.loads(Path("out/summary.json").read_text())["iterations"]
    assert page.count("<svg") == 3 + (len(iterations) > 1)
    assert "http" not in page.replace("http://www.w3.org/2000/svg", "")


def test_progress_shows_on_a_terminal(cli, monkeypatch):
    monkeypatch.setattr(progress, "_PAUSE", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "30/30" in cli(f"fom {DATA}").err
