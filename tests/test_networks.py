"""The path for audio, on small networks made here, and where networks come from."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import torch

import tracking
from htkio import FeatureLoader, Segment, read_rttm
from tests.conftest import TURNS
from tracking.diarization.utterances import as_utterances
from tracking.diarization.windows import find_links, hear, vote
from tracking.neural import embeddings

OVERLAPPING = [
    Segment("tones", 1, 14, "a"),
    Segment("tones", 12, 25, "b"),
    Segment("tones", 28, 39, "a"),
]
PITCHES = {"a": 500, "b": 2000}


def save_network(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]>\n{text}'), path)


def tones():
    """[sample]: each speaker is a tone."""
    times = np.arange(40 * 16000) / 16000
    own = (
        ((t.start < times) & (times < t.end)) * np.sin(2 * np.pi * PITCHES[t.speaker] * times)
        for t in OVERLAPPING
    )
    return sum(own).astype("f4") / 4


def tone_segmenter(batch):
    """As pyannote's: 589 frames of 7 classes, with the voices in another order in some windows."""
    frames = np.lib.stride_tricks.sliding_window_view(batch[0, 0], 992)[::270]
    a, b = (abs(np.fft.rfft(frames)[:, [31, 124]]) > 60).T
    a, b = (b, a) if a[0] else (a, b)
    return np.log(np.eye(7)[np.select([a & b, a, b], [4, 1, 2])] + 1e-6).astype("f4")[None]


def test_windows_vote_for_turns_that_overlap():
    samples = tones()

    def pitch(stretches):
        return np.array([[np.diff(np.signbit(own)).mean()] for own in stretches])

    def read(start, end):
        return samples[round(start * 16000) : round(end * 16000)]

    heard = hear(read, 40, tone_segmenter, embeddings.Embedder("pitch", pitch))
    labels = (np.array(heard.embeddings)[:, 0] > 0.15).astype(int)
    assert all((labels[a] == labels[b]) == (odds > 0) for a, b, odds, _ in find_links(heard))
    for speaker, speaks in vote(heard, labels):
        edges = np.flatnonzero(np.diff(speaks)) / 100
        expected = [time for t in OVERLAPPING if t.speaker == "ab"[speaker] for time in t[1:3]]
        assert edges == pytest.approx(expected, abs=0.06)


def test_a_recogniser_gets_each_moment_once(in_scratch):
    soundfile.write("tones.wav", tones(), 16000)
    loader = FeatureLoader()
    turns = [turn.read_from("tones.wav", loader.extent("tones.wav")) for turn in OVERLAPPING]
    times = [time for own in as_utterances(turns, loader) for time in (own.start, own.end)]
    assert times == pytest.approx([0.7, 14, 14, 25.3, 27.7, 39.3])


def test_the_encoder_equals_pytorchs_lstm(monkeypatch):
    torch.manual_seed(0)
    modules = torch.nn.ModuleDict(
        {"lstm": torch.nn.LSTM(40, 16, 3), "linear": torch.nn.Linear(16, 8)}
    )
    samples = np.random.default_rng(0).normal(0, 10**-1.5, 159 * 160 + 400).astype("f4")
    window = torch.hann_window(400)
    spectra = torch.stft(
        torch.tensor(samples), 400, 160, window=window, center=False, return_complex=True
    )
    with torch.no_grad():
        states, _ = modules["lstm"](
            spectra.abs().T ** 2 @ torch.tensor(embeddings._slaney_filters())
        )
        expected = torch.nn.functional.normalize(modules["linear"](states[-1:]).relu())
    weights = {name: own.numpy() for name, own in modules.state_dict().items()}
    np.testing.assert_allclose(
        embeddings.resemblyzer_encoder(weights)([samples]), expected, atol=1e-3
    )


def test_kaldis_filters_peak_at_their_pitch():
    pitch = 700 * np.expm1(np.linspace(np.log1p(20 / 700), np.log1p(8000 / 700), 82)[41])
    tone = np.sin(2 * np.pi * pitch * np.arange(32000) / 16000).astype("f4")
    banks = embeddings.kaldi_filterbank(tone, 80, True)
    assert banks.shape == (198, 80) and set(banks.argmax(axis=1)) == {40}


@pytest.fixture
def networks(talk):
    """One voice wherever there is sound; and an embedding of how far each channel swings."""
    Path("networks").mkdir()
    save_network(
        "networks/segmentation.onnx",
        """g (float[b, 1, n] x) => (float[b, t, 7] y) {
            size = Abs(x)
            level = AveragePool <kernel_shape = [991], strides = [270]> (size)
            frames = Transpose <perm = [0, 2, 1]> (level)
            gains = Constant <value = float[7] {0, 20000, 0, 0, 0, 0, 0}> ()
            floors = Constant <value = float[7] {0, -8, -50, -50, -50, -50, -50}> ()
            scaled = Mul(frames, gains)
            logits = Add(scaled, floors)
            y = LogSoftmax <axis = 2> (logits)
        }""",
    )
    save_network(
        "networks/swing.onnx",
        "g (float[b, t, 80] feats) => (float[b, 80] y) { y = ReduceMax <axes = [1], keepdims = 0> (feats) }",
    )


def test_a_folder_of_networks_serves_diarize_and_track(cli, networks):
    done = cli("diarize talk.flac --models networks --embedding swing -n 2 -o out")
    assert done.status == 0 and "warning" not in done.err
    assert tracking.score(TURNS, read_rttm("out/talk.rttm")).der < 0.1
    data = tracking.Data("out/segments.scp", components=4, embedding="swing", models="networks")
    arrays = tracking.with_embeddings(data, data.observe()).arrays
    assert arrays["onnx_embeddings"].shape == (len(data.segments), 80) and "voiceprints" in arrays


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--models nowhere", "nowhere, does not exist"),
        ("--models networks --embedding other", "networks has no other"),
        ("--models networks --embedding talk.flac", "cannot load the ONNX network talk.flac"),
        ("--models networks --embedding segmentation", "not filter banks"),
    ],
)
def test_networks_that_were_asked_for_must_be_there(cli, networks, flags, cause):
    done = cli(f"diarize talk.flac {flags} -o out")
    assert done.status == 1 and cause in done.err


def test_offline_it_says_so_once_and_uses_features(talk):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": "empty",
        "HF_HUB_CACHE": "empty",
        "HTKADAPT_MODELS": "",
    }
    line = [sys.executable, "-m", "htkadapt", "diarize", "talk.flac", "-o", "out"]
    done = subprocess.run(
        line, env=os.environ | offline, capture_output=True, text=True, check=True
    )
    assert done.stderr.count("HF_HUB_OFFLINE") == 1 and "downloading" not in done.stderr
    assert tracking.score(TURNS, read_rttm("out/talk.rttm")).der < 0.05
