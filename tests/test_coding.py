import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.fft import dct
from scipy.linalg import solve_toeplitz

import htkio
from gmm.coding import CompiledCoder
from htkio.frontend.coding import Coder

BASE = "SOURCEFORMAT = WAV\nTARGETRATE = 100000.0\nWINDOWSIZE = 250000.0\n"
WARP = "WARPLCUTOFF=400 WARPUCUTOFF=3000"


def voice(rate, seconds=1.0):
    """A gliding buzz with noise and an offset, in 16 bits."""
    time = np.arange(int(rate * seconds)) / rate
    buzz = sum(np.sin(2 * np.pi * n * (120 * time + 30 * time**2)) / n for n in range(1, 20))
    noise = np.random.default_rng(0).normal(0, 40, len(time))
    return (3000 * buzz * np.sin(5 * time) ** 2 + noise + 150).astype(np.int16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", voice(16000), 16000)


def configure(settings):
    Path("x.cfg").write_text(BASE + "\n".join(settings.split()) + "\n")
    return htkio.FeatureLoader(htkio.read_config("x.cfg"))


def assert_alike(ours, theirs):
    ours, theirs = map(htkio.read_parameters, (ours, theirs))
    assert ours[1:] == theirs[1:] and ours.values.shape == theirs.values.shape
    errors = np.linalg.norm(ours.values - theirs.values, axis=0)
    assert (errors <= 1e-3 * np.linalg.norm(theirs.values, axis=0)).all()


@pytest.mark.parametrize(
    "settings",
    [
        "TARGETKIND=MELSPEC",
        "TARGETKIND=MELSPEC_E USEPOWER=T USEHAMMING=F ENORMALISE=F",
        "TARGETKIND=FBANK_E_D RAWENERGY=F ESCALE=1.0 SILFLOOR=20.0 PREEMCOEF=0.0",
        "TARGETKIND=FBANK LOFREQ=64 HIFREQ=3400 DOUBLEFFT=T",
        "TARGETKIND=MFCC_0_D_A_Z ZMEANSOURCE=T SAVECOMPRESSED=T CEPSCALE=10.0",
        "TARGETKIND=MFCC_E_0 CEPLIFTER=0 NUMCEPS=19 NUMCHANS=30 ZMEANSOURCE=T",
        f"TARGETKIND=MFCC WARPFREQ=0.88 {WARP}",
        f"TARGETKIND=PLP_0 WARPFREQ=1.12 {WARP} LOFREQ=125 HIFREQ=3800 USEPOWER=T",
        "TARGETKIND=PLP_E_0 USEPOWER=T LPCORDER=16 COMPRESSFACT=0.25 CEPSCALE=10.0",
    ],
)
@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100])
def test_agrees_with_hcopy(cli, htk, settings, rate):
    soundfile.write("a.wav", voice(rate), rate)
    configure(settings)
    htk("HCopy -C x.cfg a.wav theirs")
    assert cli("HCopy -C x.cfg a.wav ours").status == 0
    assert_alike("ours", "theirs")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("WAVEFORM", "MFCC_0"),
        ("MELSPEC", "FBANK"),
        ("MELSPEC_E", "MFCC_E"),
        ("FBANK", "MFCC_D"),
        ("MFCC_0_D", "ANON"),
    ],
)
def test_cutting_joining_and_converting_agree(cli, htk, first, second):
    for run, name in (htk, "theirs"), (cli, "ours"):
        configure(f"TARGETKIND={first}")
        run(f"HCopy -C x.cfg -s 1050000 -e -2000000 a.wav + a.wav {name}.1")
        configure(f"SOURCEFORMAT=HTK TARGETKIND={second}")
        run(f"HCopy -C x.cfg {name}.1 {name}.2")
    assert_alike("ours.1", "theirs.1")
    assert_alike("ours.2", "theirs.2")


def test_a_tone_falls_in_its_channel():
    mels = np.linspace(0, 2595 * np.log10(1 + 8000 / 700), 22)[1:-1]
    hertz = 700 * (10 ** (mels[13] / 2595) - 1)
    soundfile.write("a.wav", np.sin(2 * np.pi * hertz * np.arange(8000) / 16000) / 2, 16000)
    values = configure("TARGETKIND=FBANK_E ENORMALISE=F").load("a.wav").values
    assert len(values) == 48 and (values[:, :-1].argmax(axis=1) == 13).all()
    np.testing.assert_allclose(values[:, -1], np.log(400 * 16384**2 / 2), atol=0.01)


@pytest.mark.parametrize(
    ("container", "coding"), [("FLAC", "PCM_24"), ("NIST", "PCM_16"), ("WAV", "FLOAT")]
)
def test_every_container_gives_the_same(container, coding):
    soundfile.write("b", voice(16000) / 32768, 16000, coding, format=container)
    loader = configure("TARGETKIND=PLP_0")
    np.testing.assert_allclose(loader.load("b").values, loader.load("a.wav").values, atol=1e-4)
    part = loader.load("x=b[1600,7999]").values
    np.testing.assert_allclose(part, loader.load("a.wav").values[10:48], atol=1e-4)


def test_resampling_and_mixing_are_announced(cli):
    soundfile.write("b.wav", np.column_stack([voice(48000)] * 2), 48000)
    configure("TARGETKIND=FBANK SOURCERATE=625 HIFREQ=2000")
    done = cli("HCopy -C x.cfg b.wav b a.wav a")
    assert "2 channels are mixed" in done.err and "from 48000 Hz to 16000 Hz" in done.err
    a, b = (htkio.read_parameters(name).values for name in "ab")
    assert np.median(abs(a - b)) < 0.05


@pytest.mark.parametrize("kind", ["PLP_E_0", "MFCC_E_0_D_A_Z"])
def test_digital_silence_gives_numbers(kind):
    soundfile.write("a.wav", np.zeros(4000), 16000)
    assert abs(configure(f"TARGETKIND={kind} ENORMALISE=F").load("a.wav").values).max() < 50


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.wav", "no target file for a.wav"),
        ("short.wav out", "short.wav is too short"),
        ("cut.flac out", "cut.flac"),
        ("-x sil a.wav out", "-x: copying labels"),
        ("a.wav out short.wav out", "two different sources"),
    ],
)
def test_bad_input_is_named(cli, line, cause):
    soundfile.write("short.wav", voice(16000, 0.01), 16000)
    soundfile.write("cut.flac", voice(16000), 16000)
    os.truncate("cut.flac", 9000)
    configure("TARGETKIND=MFCC")
    done = cli(f"HCopy -C x.cfg {line}")
    assert done.status and cause in done.err and not os.path.exists("out")


@pytest.mark.parametrize(
    "settings",
    ["TARGETKIND=PLP_E_0 USEPOWER=T ZMEANSOURCE=T", "TARGETKIND=MFCC_E RAWENERGY=F LOFREQ=300"],
)
@pytest.mark.parametrize("seconds", [0.03, 21.1])
def test_the_kernels_agree_with_numpy(settings, seconds):
    soundfile.write("a.wav", voice(8000, seconds), 8000)
    plain = configure(settings)
    compiled = htkio.FeatureLoader(htkio.read_config("x.cfg"), coder=CompiledCoder)
    np.testing.assert_allclose(compiled.load("a.wav").values, plain.load("a.wav").values, atol=2e-3)


def test_many_files_keep_their_order_warnings_and_errors(cli, monkeypatch):
    monkeypatch.setenv("HTKADAPT_THREADS", "3")
    soundfile.write("two.wav", np.column_stack([voice(16000)] * 2), 16000)
    configure("TARGETKIND=MFCC")
    sources = ["a.wav"] * 8 + ["two.wav", "a.wav", "missing.wav", "a.wav"]
    done = cli("HCopy -T 1 -C x.cfg", *(w for n, s in enumerate(sources) for w in (s, f"{n}.mfc")))
    assert done.out.split()[2::3] == [f"{n}.mfc" for n in range(10)]
    assert "two.wav: its 2 channels" in done.err and "cannot read missing.wav" in done.err
    assert done.status == 6310 % 256 and Path("0.mfc").read_bytes() == Path("9.mfc").read_bytes()


def filterbank(settings):
    """One frame's 20 mel channels, from the definitions; and their centres in Hz."""
    frame = voice(16000)[4000:4400].astype(float)
    frame = (frame - 0.97 * np.r_[frame[0], frame[:-1]]) * np.hamming(400)
    spectrum = abs(np.fft.rfft(frame, 512)) ** (2 if "USEPOWER" in settings else 1)
    mels = 1127 * np.log(1 + np.arange(257) * 16000 / 512 / 700)
    centres, step = np.linspace(0, mels[-1], 22, retstep=True)
    weights = np.maximum(1 - abs(mels - centres[1:-1, None]) / step, 0)
    return weights @ spectrum, 700 * np.expm1(centres[1:-1] / 1127)


LIFTER = 1 + 11 * np.sin(np.pi * np.arange(1, 13) / 22)


@pytest.mark.parametrize("coder", [Coder, CompiledCoder])
def test_mfcc_is_the_liftered_cosine_transform_of_the_log_filterbank(coder):
    configure(settings := "TARGETKIND=MFCC_0")
    cepstrum = dct(np.log(filterbank(settings)[0])) / np.sqrt(2 * 20)
    found = htkio.FeatureLoader(htkio.read_config("x.cfg"), coder=coder).load("a.wav").values[25]
    np.testing.assert_allclose(found, [*cepstrum[1:13] * LIFTER, cepstrum[0]], atol=2e-3)


@pytest.mark.parametrize("coder", [Coder, CompiledCoder])
def test_plp_is_the_cepstrum_of_an_all_pole_fit_to_loudness(coder):
    """After Hermansky (1990), by a Toeplitz solve and FFTs where the product has recursions."""
    configure(settings := "TARGETKIND=PLP_0 USEPOWER=T")
    power, hertz = filterbank(settings)
    equal_loudness = (
        (hertz**2 + 1200**2) * hertz**4 / ((hertz**2 + 400**2) ** 2 * (hertz**2 + 3100**2))
    )
    loudness = np.pad((power * equal_loudness) ** 0.33, 1, "edge")
    lags = np.fft.irfft(loudness)[:13]
    predictor = solve_toeplitz(lags[:12], lags[1:])
    cepstrum = -2 * np.fft.irfft(np.log(abs(np.fft.rfft(np.r_[1, -predictor], 4096))))[1:13]
    found = htkio.FeatureLoader(htkio.read_config("x.cfg"), coder=coder).load("a.wav").values[25]
    np.testing.assert_allclose(
        found, [*cepstrum * LIFTER, np.log(lags[0] - predictor @ lags[1:])], atol=1e-3
    )
