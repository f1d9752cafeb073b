import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import htkio
import mllr
from htkio import Segment
from htkio.corpus.segments import with_distinct_names
from htkio.corpus.tables import read_clustering
from tracking import Merit
from tracking.evidence.merit import number_clusters

DATA = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf --hmm-list phones"


def speakers(names):
    return [name.split("_")[1] for name in names]


def test_figures_equal_solving_each_cluster_alone(evidence):
    merit, truth = Merit(evidence.main), np.array(speakers(evidence.main.names))
    values = evidence.main.statistics.values
    parts = (
        mllr.Statistics(values[truth == name].sum(axis=0), evidence.main.statistics.layout)
        for name in set(truth)
    )
    assert merit(truth) == pytest.approx(sum(mllr.solve(part).auxiliary.sum() for part in parts))
    assert merit.lower < merit(np.arange(30) % 5) < merit(truth) < merit.upper


@pytest.mark.parametrize(
    ("transform", "backend"), list(product(["data", "model"], ["cpu", "torch"]))
)
def test_track_finds_the_voices_and_fom_confirms_its_figure(cli, show, transform, backend):
    htkio.write_script("show.scp", htkio.read_script("show.scp")[:9])
    options = f"{DATA} --transform {transform} --backend {backend}"
    assert cli(f"track {options} -n 3 -o new/folder").status == 0
    names, clusters = zip(
        *map(str.split, Path("new/folder/clusters.tsv").read_text().splitlines()), strict=True
    )
    np.testing.assert_array_equal(number_clusters(clusters), number_clusters(speakers(names)))
    summary = json.loads(Path("new/folder/summary.json").read_text())
    scored = json.loads(cli(f"fom {options} --json new/folder/clusters.tsv").out)
    assert scored["clusterings"] == [
        {"name": "new/folder/clusters.tsv", "clusters": 3, "fom": pytest.approx(summary["fom"])}
    ]
    assert (
        scored["lower"] == summary["lower"] < summary["fom"] < summary["upper"] == scored["upper"]
    )


def test_a_second_run_leaves_none_of_the_first_runs_transforms(cli, show):
    cli(f"track {DATA} -n 4 -o out")
    cli(f"track {DATA} -n 2 -o out")
    assert sorted(path.name for path in Path("out").glob("*.cmllr")) == ["c001.cmllr", "c002.cmllr"]


def test_htk_loads_the_transforms_and_gains_by_them(cli, htk, show):
    cli(f"track {DATA} -n 5 -o out")
    Path("dict").write_text(
        "".join(f"{name} {name}\n" for name in Path("phones").read_text().split())
    )
    common = (
        "-T 1 -C plp.cfg -S out/clusters.scp -I phones.mlf -H models.mmf -h %%%%/* -J out cmllr"
    )
    for line, switch in (
        (f"HERest {common} -u t -M out {{}} phones", "-a"),
        (f"HVite {common} -a -i a.mlf {{}} dict phones", "-k"),
    ):
        before, after = (
            re.findall(r"(?:frame =|frames\]) (\S+)", htk(line.format(s)))[-1] for s in ("", switch)
        )
        assert float(after) > float(before) + 1


def test_demo(cli, tmp_path):
    done = cli("demo -o", tmp_path)
    assert done.status == 0 and "synthetic" in done.out and done.out.count("% word errors") > 1
    assert json.loads((tmp_path / "summary.json").read_text())["share"] > 0.8


@pytest.mark.parametrize(
    "text",
    [
        "a\tx y\nb\t2\n",
        '\ufeffSegment,Cluster\r\nd/a.plp,"x y"\r\n\r\n,\r\nb.plp,2',
        "name;notes;cluster\nb;;2\nC:\\d\\a.plp;n;x y\n",
        'a  "x y"\nb 2\n',
    ],
)
def test_clusterings_as_people_save_them(tmp_path, text):
    (tmp_path / "c").write_text(text)
    assert read_clustering(tmp_path / "c", ["a", "b"]) == ["x y", "2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a 1\n", "lacks the segments b"),
        ("a 1\nb 1\nz 1\n", r"not in the list: z \(line 3\)"),
        ("a 1\nb 1\na 2\n", "line 3: a is listed twice"),
        ("a 1\nb x y\n", "more than two columns"),
    ],
)
def test_faulty_clusterings(tmp_path, text, cause):
    (tmp_path / "c").write_text(text)
    with pytest.raises(htkio.HTKError, match=cause):
        read_clustering(tmp_path / "c", ["a", "b"])


def test_folders_tell_apart_segments_of_one_name():
    entries = map(htkio.ScriptEntry.parse, ["x/sa1.plp", "y/sa1.plp", "y/b.plp"])
    assert [own.name for own in with_distinct_names(list(map(Segment.of_entry, entries)))] == [
        "x/sa1",
        "y/sa1",
        "b",
    ]


def test_the_names_need_not_be_the_first_column(tmp_path):
    (tmp_path / "k.csv").write_text("row;Cluster;file\n1;x;a.plp\n2;y;b.plp\n")
    assert read_clustering(tmp_path / "k.csv", ["b", "a"]) == ["y", "x"]


def test_a_column_is_chosen_by_its_heading_or_not_at_all(tmp_path):
    path = tmp_path / "t"
    path.write_text("segment,start,speaker\na,0,x\nb,5,x\n")
    assert read_clustering(path, "ab") == ["x", "x"]
    path.write_text("segment,start,who\na,0,x\nb,5,x\n")
    with pytest.raises(htkio.HTKError, match="head one `cluster`"):
        read_clustering(path, "ab")


def test_labels_that_look_alike_never_part_in_silence(tmp_path):
    path = tmp_path / "t"
    path.write_text("a,Jos\u00e9\nb,Jose\u0301\n")
    assert read_clustering(path, "ab") == ["José"] * 2
    path.write_text("a,Anna\nb,anna\n")
    with pytest.raises(htkio.HTKError, match="Anna and anna"):
        read_clustering(path, "ab")
