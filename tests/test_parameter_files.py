import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import htkio
from htkio import Config, FeatureLoader, HTKError, Kind, Parameters
from htkio.features.parameters import checksum

matrices = arrays(
    np.float32,
    st.tuples(st.integers(0, 9), st.integers(1, 5)),
    elements=st.floats(-100, 100, width=32),
)


def sample(path, kind="MFCC_E_0_K", frames=30, width=5):
    values = np.random.default_rng(0).normal(size=(frames, width)).astype(np.float32)
    htkio.write_parameters(path, Parameters(values, Kind.parse(kind)))
    return values


@given(matrices, st.sampled_from(["USER", "MFCC_K", "PLP_0_C", "FBANK_C_K"]), st.sampled_from("<>"))
def test_round_trip(tmp_path, values, kind, order):
    htkio.write_parameters(tmp_path / "a", Parameters(values, Kind.parse(kind), 625), order)
    read = htkio.read_parameters(tmp_path / "a", order=order)
    assert (read.kind, read.period) == (Kind.parse(kind), 625)
    np.testing.assert_allclose(read.values, values, atol=0.002 if "_C" in kind else 0)


def test_bytes_of_a_waveform(tmp_path):
    htkio.write_parameters(
        tmp_path / "a", Parameters(np.array([[1.0], [-2.0]]), Kind("WAVEFORM"), 625)
    )
    assert (tmp_path / "a").read_bytes() == struct.pack(">iihhhh", 2, 625, 2, 0, 1, -2)


@pytest.mark.parametrize("size", [0, 2, 2048, 9002, 1 << 16, 200_002])
def test_checksum_is_the_body_modulo_36897(size):
    body = np.random.default_rng(size).bytes(size)
    swapped = np.frombuffer(body, "u2").byteswap().tobytes()
    assert checksum(body) == checksum(swapped, "<") == int.from_bytes(body) % 36897
    assert checksum(b"\xff" * size) == (256**size - 1) % 36897


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-9], "truncated"),
        (lambda data: data[:5], "too few for a header"),
        (lambda data: data + data, "header accounts for"),
        (lambda data: data[:50] + b"\0\0" + data[52:], "checksum"),
        (lambda data: struct.pack(">i", 2**31 - 1) + data[4:], "truncated"),
        (
            lambda data: struct.pack("<iihH", *struct.unpack(">iihH", data[:12])) + data[12:],
            "NATURALREADORDER",
        ),
        (lambda data: struct.pack(">iihhff", 2, 1, 4, 9, 0, np.nan), "frame 1 is NaN"),
        (lambda data: b"RIFF" + data, "audio"),
    ],
)
def test_damage_is_named(tmp_path, damage, cause):
    path = tmp_path / "a.mfc"
    sample(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(HTKError, match=f"a.mfc.*{cause}"):
        htkio.read_parameters(path)


@pytest.mark.parametrize("last", [4, 5, 20])
def test_derivatives_follow_the_regression_formula_after_cutting(tmp_path, last):
    def slopes(x, window):
        at = np.arange(len(x))
        lags = range(1, window + 1)
        steps = (n * (x[np.minimum(at + n, len(x) - 1)] - x[np.maximum(at - n, 0)]) for n in lags)
        return sum(steps) / (2 * sum(n * n for n in lags))

    x = sample(tmp_path / "a")[4 : last + 1]
    loader = FeatureLoader(Config.of(targetkind="MFCC_E_D_A_N_Z", deltawindow=3))
    x = x[:, [0, 1, 2, 4]]
    expected = np.hstack([x[:, :3] - x[:, :3].mean(axis=0), slopes(x, 3), slopes(slopes(x, 3), 2)])
    np.testing.assert_allclose(loader.load(f"b={tmp_path}/a[4,{last}]").values, expected, atol=1e-6)


@pytest.mark.parametrize("target", ["PLP_0", "MFCC_A", "MFCC_D_N"])
def test_impossible_conversions_are_refused(tmp_path, target):
    sample(tmp_path / "a")
    with pytest.raises(HTKError, match="cannot give"):
        FeatureLoader(Config.of(targetkind=target)).load(str(tmp_path / "a"))


@pytest.mark.parametrize(
    ("source", "width", "settings"),
    [
        ("MFCC_E_C_K", 5, "TARGETKIND = MFCC_E_D_A_T_Z\nTHIRDWINDOW = 1"),
        ("MFCC_0_D", 8, "TARGETKIND = MFCC_0_D_A"),
        ("MFCC_0_D", 8, "TARGETKIND = MFCC_0_D_Z"),
        ("MFCC_E_D_A", 9, "TARGETKIND = MFCC_D"),
        ("PLP_E", 4, "TARGETKIND = PLP_E_D_A\nSIMPLEDIFFS = T"),
        ("PLP_E", 4, "TARGETKIND = PLP_E_D\nV1COMPAT = T"),
    ],
)
def test_conversion_agrees_with_hcopy(htk, tmp_path, source, width, settings):
    sample(tmp_path / "a", source, width=width)
    (tmp_path / "cfg").write_text(settings + "\n")
    htk(f"HCopy -C {tmp_path}/cfg {tmp_path}/a {tmp_path}/b")
    ours = FeatureLoader(htkio.read_config(tmp_path / "cfg")).load(str(tmp_path / "a"))
    np.testing.assert_allclose(ours.values, htkio.read_parameters(tmp_path / "b").values, atol=1e-5)


def test_a_header_may_count_numbers_but_is_otherwise_exact(tmp_path):
    values = np.arange(12, dtype=">f4").reshape(4, 3)
    (tmp_path / "a").write_bytes(struct.pack(">iihh", 12, 100000, 12, 9) + values.tobytes())
    assert np.array_equal(htkio.read_parameters(tmp_path / "a").values, values)
    (tmp_path / "a").write_bytes(struct.pack(">iihh", 12, 100000, 12, 9) + values[:3].tobytes())
    with pytest.raises(HTKError, match="truncated"):
        htkio.read_parameters(tmp_path / "a")
