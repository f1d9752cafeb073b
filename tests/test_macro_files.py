import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import htkio
from htkadapt.commands.demo import SHOW
from htkio import HTKError
from htkio.models.items import select_components
from htkio.models.macros.bulk import _decode_text
from htkio.models.macros.decimals import format_decimals, parse_decimals
from htkio.models.mmf import format_models, format_records
from htkio.models.sets import htk_order
from tests.oracles import random_toy

TIED = """~o <STREAMINFO> 2 2 1 <USER>
~u "centre" <MEAN> 2 1 2
~v "wide" <VARIANCE> 2 3 4
~i "skew" <INVCOVAR> 2 2 0.5 1
~w "weights" <SWEIGHTS> 2 1 0.5
~t "t" <TRANSP> 3 0 1 0 0 0.5 0.5 0 0 0
~m "pool1" <MEAN> 1 0 <VARIANCE> 1 1
~m "pool2" <MEAN> 1 1 <VARIANCE> 1 1
~s "s" <NUMMIXES> 3 2 ~w "weights"
<STREAM> 1 <MIXTURE> 1 0.25 ~u "centre" ~v "wide" <MIXTURE> 3 0.75 ~u "centre" ~i "skew"
<STREAM> 2 <TMIX> pool 0.5*2
~h "a" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "s" ~t "t" <ENDHMM>
~h 'b\\303\\251' <beginhmm> <NumStates> 3 <STATE> 2 ~s "s" ~t "t" <ENDHMM>
"""


def read(tmp_path, content, **options):
    (tmp_path / "m").write_bytes(content.encode() if isinstance(content, str) else content)
    return htkio.read_models(tmp_path / "m", **options)


@pytest.mark.parametrize("binary", [False, True])
def test_tying_survives_a_round_trip(tmp_path, binary):
    models = read(tmp_path, format_models(read(tmp_path, TIED), binary))
    assert set(models.logical) == {"a", "bé"}
    assert (len(models.states), len(models.transitions), len(models.means)) == (1, 1, 3)
    assert models.mixtures.weight.tolist() == [0.25, 0, 0.75, 0.5, 0.5]
    assert models.inverse_covariances[0].tolist() == [[2, 0.5], [0.5, 1]]
    assert format_models(models) == format_models(read(tmp_path, TIED))


@given(
    st.integers(0, 999),
    st.booleans(),
    st.booleans(),
    st.sampled_from("<>"),
    st.sampled_from([(3,), (1, 2)]),
)
def test_random_models_round_trip(tmp_path, seed, binary, full, order, widths):
    text = format_models(random_toy(np.random.default_rng(seed), widths, full).load(tmp_path))
    stored = format_models(read(tmp_path, text), binary, order)
    assert format_models(read(tmp_path, stored, order=order)) == text


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
def test_bulk_decoding_equals_float(numbers):
    text = b"".join(b" %e" % number for number in numbers)
    np.testing.assert_allclose(_decode_text(text), list(map(float, text.split())), rtol=1e-15)


@pytest.fixture(scope="module")
def text():
    return format_models(htkio.read_models(SHOW / "models.mmf")).decode()


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r"<\w+>", lambda m: m[0].lower(), text),
        lambda text: text.replace("e-01 ", "E-1\t").rstrip(),
    ],
)
def test_other_spellings_read_alike(tmp_path, text, respell):
    assert format_models(read(tmp_path, respell(text))).decode() == text


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"(<MEAN> 39\n) \S+", r"\1", "expected 39 numbers, found 38"),
        (r"(<MEAN> 39\n)( \S+)(.*\n<VARIANCE> 39\n)", r"\1\3\2", "expected 39 numbers, found 38"),
        (r"(<MEAN> 39\n) \S+", r"\1 1.2x4567e+00", "expected a number"),
        (r"(<MEAN> 39\n) \S+", r"\1 nan", "NaN"),
        (r"(<MEAN> 39\n.*\n<VARIANCE> 39\n )", r"\1-", "not positive"),
        (r"(<TRANSP> 5\n) 0", r"\1 1", "sums to 2"),
        (r"<STATE> 2\n", '<STATE> 2\n~s "none"\n', "before it is defined"),
        (r"(?s)<ENDHMM>.*", "", "truncated"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, text, pattern, replacement, cause):
    with pytest.raises(HTKError, match=rf"m, line \d+: .*{cause}"):
        read(tmp_path, re.sub(pattern, replacement, text, count=1))


def test_a_truncated_binary_model_and_missing_models(tmp_path):
    with pytest.raises(HTKError, match=r"byte \d+: the file is truncated"):
        read(tmp_path, (SHOW / "models.mmf").read_bytes()[:5000])
    with pytest.raises(HTKError, match=r"not defined.*: x, y"):
        read(tmp_path, TIED, hmm_list={"a": "a", "p": "x", "q": "y"})


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("size", [3, 5, 34, 36])
def test_runs_of_hmms_that_are_all_references(tmp_path, size, binary):
    rng, body = np.random.default_rng(size), "<MEAN> 1 {} <VARIANCE> 1 1"
    matrix = " ".join(map(str, np.eye(size, k=1).ravel()))
    lines = [f'~o <VECSIZE> 1 <USER> ~t "t" <TRANSP> {size} {matrix}']
    lines += [f'~s "s{n}" {body.format(n)}' for n in range(9)]
    expected = {f"é{n}+x": rng.integers(9, size=size - 2).tolist() for n in range(12)}
    for name, means in expected.items():
        states = (body.format(n) if name == "é7+x" else f'~s "s{n}"' for n in means)
        inside = " ".join(f"<STATE> {at} {state}" for at, state in enumerate(states, 2))
        lines.append(f'~h "{name}" <BEGINHMM> <NUMSTATES> {size} {inside} ~t "t" <ENDHMM>')
    saved = format_models(read(tmp_path, "\n".join(lines)), binary)
    models = read(tmp_path, saved)
    means = models.means[models.gaussians.mean[models.mixtures.gaussian], 0]
    found = {
        name: means[list(models.hmms[at].states)].tolist() for name, at in models.logical.items()
    }
    assert found == expected


def test_a_list_may_repeat_a_model_but_not_contradict_itself(tmp_path):
    text = TIED + '~h "c" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "s" ~t "t" <ENDHMM>'
    (tmp_path / "list").write_text("a\nx a\nx a\n")
    assert list(read(tmp_path, text, hmm_list=tmp_path / "list").logical) == ["a", "x"]
    (tmp_path / "list").write_text("a\nx a\nx c\n")
    with pytest.raises(HTKError, match="line 3: x already names another model"):
        read(tmp_path, text, hmm_list=tmp_path / "list")


def test_names_are_ordered_by_a_polynomial_of_their_signed_bytes():
    def code(name):
        signed = np.frombuffer(name.encode(), np.int8).tolist()
        return sum(byte * 31**n for n, byte in enumerate(signed[::-1])) % 2**32 % 250007

    for names in ["sil", "a-b+c", "", "x" * 40, "a\0b", "sp"], ["é", "中文", "e", "ß-a"]:
        assert [names[at] for at in htk_order(names)] == sorted(names, key=code)


def test_item_lists(tmp_path):
    models = read(tmp_path, TIED)
    assert select_components(models, "{*.state[2-9].mix[2-16]}") == [1, 2]
    assert select_components(
        models, '{(a,"zz").state[2].stream[2].mix[1], b?.STATE[2].mix[1,3]}'
    ) == [3, 0, 2]


@pytest.mark.parametrize("binary", [False, True])
def test_transform_records_round_trip(tmp_path, binary):
    linear = htkio.LinearTransform([np.eye(2) * 2, np.array([[0.5]])], np.array([1.0, 2, 3]), 1.25)
    classes = htkio.BaseClasses(["{a.state[2].mix[1]}", "{b.state[2].mix[1]}"])
    parent = htkio.AdaptationTransform(
        htkio.TransformSet("CMLLR", [linear]), [1, 0], classes, parent="older"
    )
    records = {
        "x.mllr": htkio.AdaptationTransform(
            htkio.TransformSet("MLLRMEAN", []), [0], "global", "TREE", parent
        ),
        "base": classes,
        "tree": htkio.RegressionTree("base", {1: (2, 3)}, {2: (1,), 3: (2,)}),
        "lda": htkio.InputTransform(linear, htkio.Kind.parse("MFCC_0"), before_derivatives=True),
    }
    (tmp_path / "a").write_bytes(format_records(records, binary))
    found = htkio.read_records(tmp_path / "a")
    assert (found["base"], found["tree"]) == (classes, records["tree"])
    assert (
        found["x.mllr"].parent.transform_set.transforms[0].matrix.tolist()
        == np.diag([2, 2, 0.5]).tolist()
    )
    assert format_records({name: found[name] for name in records}) == format_records(records)


@pytest.mark.parametrize(
    "name", ["tri8.mmf", "tri8.bin", "mono-tiedmix.mmf", "mono1-full.bin", "mono2-3stream.mmf"]
)
def test_models_that_htk_saved_are_rewritten_byte_for_byte(shared, name):
    path = shared / "speech" / "models" / name
    assert format_models(htkio.read_models(path), binary=name.endswith("bin")) == path.read_bytes()


def test_decimals_are_those_of_printf():
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, dtype=np.uint32).view(np.float32)
    edges = [0, -0.0, 1e-45, 9.9999999, 0.00048828125, 1e10, 1e-5, 16777215, 3.4e38, 0.99999994]
    table = np.float32([*edges, *bits[np.isfinite(bits)][:40_000]]).reshape(-1, 10)
    lines = format_decimals(table)
    assert lines == [b" %e" * 10 % tuple(row) + b"\n" for row in table.tolist()]
    read = parse_decimals(b"".join(line[:-1] for line in lines))
    np.testing.assert_allclose(read, table.ravel().astype(float), rtol=6e-7)
