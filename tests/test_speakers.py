"""Telling voices apart from features, and naming them."""

import json
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from scipy.fft import dct
from scipy.stats import norm

import htkio
import tracking
from htkio import Kind, read_rttm
from htkio.corpus.rttm import format_rttm
from htkio.features.blanks import blank_frames
from tests.conftest import TURNS
from tracking.clustering.limits import Limits
from tracking.neural.embeddings import trained
from tracking.neural.voiceprints import LAYERS, voiceprints
from tracking.reports.drawing import colour
from tracking.speakers.cues import Spread, Voices
from tracking.speakers.joining import Link, join_voices
from tracking.speakers.known import find_samples
from tracking.speakers.traits import Traits


def prints(stretches, kind="PLP_0", period=0.01):
    return voiceprints(stretches, Kind.parse(kind), period).get("voiceprints")


def voices_of(speakers, seconds=8, seed=0):
    """Each speaker has a mean and a covariance of their own."""
    rng, stretches = np.random.default_rng(seed), []
    for speaker in speakers:
        own = np.random.default_rng(100 + speaker)
        mixing = np.eye(13) + own.normal(0, 0.15, (13, 13))
        stretches.append(rng.normal(size=(seconds * 100, 13)) @ mixing + own.normal(0, 0.8, 13))
    return Voices.of(Traits.of_frames(stretches, (13,), 0.01))


def test_a_spread_gives_the_ratio_of_two_log_normals():
    spread, distances = Spread(2.0, 0.1, 0.7, 4.0), np.array([0.4, 0.6, 1.5, 3])
    same, other = (norm(np.log(usual), 0.5).logpdf(np.log(distances)) for usual in (0.6, 1.3))
    np.testing.assert_allclose(spread.log_odds(distances, np.array(0.25)), same - other)


@pytest.mark.parametrize("count", [1, 2, 9, 30])
def test_the_count_holds_from_one_speaker_to_thirty(count):
    speakers = np.arange(3 * count) % count
    assert join_voices(voices_of(speakers), Limits())[0].tolist() == speakers.tolist()


def test_limits_and_links_overrule_the_sound():
    assert join_voices(voices_of([0, 0, 1, 1, 2]), Limits.exactly(2))[0].max() == 1
    assert join_voices(voices_of([0] * 5), Limits.exactly(3))[0].max() == 2
    apart = [Link(a, b, -1e4, 1e9) for a in (0, 1) for b in (2, 3)]
    assert join_voices(voices_of([0] * 4, 2), Limits(), links=apart)[0].tolist() == [0, 0, 1, 1]


def test_voiceprints_are_the_trained_convolutions():
    features = np.random.default_rng(0).normal(size=(200, 13)).astype("f4")
    weights = {name: torch.tensor(own) for name, own in trained("voiceprints").items()}
    values = torch.nn.functional.instance_norm(torch.tensor(features.T)[None])
    for number, (context, stride) in enumerate(LAYERS):
        kernel = weights[f"matrix{number}"].T.unflatten(1, (-1, context))
        values = torch.conv1d(values, kernel, weights[f"bias{number}"], stride).relu()
    pooled = torch.cat([values.mean(2), (values.square().mean(2) + 1e-5).sqrt()], 1)
    expected = torch.nn.functional.normalize(pooled @ weights["matrix"] + weights["bias"])
    np.testing.assert_allclose(prints([features]), expected, atol=1e-4)


def test_voiceprints_ignore_scales_and_take_only_features_that_suit():
    rng = np.random.default_rng(0)
    banks = rng.normal(size=(500, 24)).astype("f4")
    cepstra = np.roll(dct(banks)[:, :13], -1, axis=1) * rng.uniform(1, 9, 13) + 5
    np.testing.assert_allclose(prints([banks], "FBANK"), prints([cepstra], "MFCC_0"), atol=1e-3)
    assert np.isfinite(prints([cepstra[:1], np.zeros((50, 13))])).all()
    unfit = prints([banks], "USER"), prints([banks[:, :9]]), prints([cepstra], period=0.005)
    assert unfit == (None, None, None)


def test_digital_silence_is_in_no_statistic(demo_model, demo_utterances):
    spoken = demo_utterances[0].features(demo_model.source).values
    padded = np.concatenate([spoken, np.tile(spoken[-1], (300, 1))])
    assert np.flatnonzero(blank_frames(padded)).tolist() == [*range(len(spoken) - 8, len(padded))]
    evidence = tracking.observe(demo_model, [demo_utterances[0]._replace(features=padded)])
    np.testing.assert_allclose(evidence.moments.means[0], spoken[:-8].mean(axis=0), atol=1e-4)
    assert evidence.main.statistics.occupancy.sum() == pytest.approx(len(spoken) - 8, abs=0.5)


def test_saved_statistics_find_the_same_speakers(cli, show):
    data = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf"
    assert cli(f"accumulate {data} -o s.npz").status == 0
    for given, folder in (data, "a"), ("--stats s.npz", "b"):
        assert cli(f"track {given} --goal speakers -o {folder}").status == 0
    assert Path("a/clusters.tsv").read_text() == Path("b/clusters.tsv").read_text()
    saved = tracking.load_evidence("s.npz")
    assert list(saved.arrays) == ["voiceprints"]
    tracking.save_evidence("new.npz", saved.take(np.arange(5)))
    tracking.save_evidence("old.npz", replace(saved.take(np.arange(5, 9)), arrays={}))
    assert len(tracking.load_evidence(["new.npz", "old.npz"])) == 9


@pytest.mark.parametrize("line", ["diarize talk.flac", "track -S turns.rttm --components 8"])
def test_known_people_get_their_names_and_strangers_none(cli, talk, line):
    samples, rate = soundfile.read("talk.flac")
    Path("people").mkdir()
    soundfile.write("people/Zoë <b>.wav", samples[62 * rate : 80 * rate], rate)
    Path("turns.rttm").write_text(format_rttm(TURNS))
    assert cli(f"{line} --known people -o out").status == 0
    turns = read_rttm(next(Path("out").glob("*.rttm")))
    at = {
        time: turn.speaker
        for time in (10, 30, 50, 70)
        for turn in turns
        if turn.start < time < turn.end
    }
    assert at == {10: "c001", 30: "Zoë_<b>", 50: "c001", 70: "Zoë_<b>"}
    report = Path("out/report.html").read_text()
    assert "Zoë &lt;b&gt;" in report and "<b>" not in report
    assert re.search(r'data-sound="\./\.\./talk\.flac#t=[\d.]+,[\d.]+"', report)
    if line.startswith("track"):
        assert json.loads(Path("out/summary.json").read_text())["names"] == {"c002": "Zoë <b>"}


def test_bad_samples_are_refused(cli, talk):
    soundfile.write("hush.wav", np.zeros(40_000), 8000)
    assert "no speech in the samples of Al" in cli("diarize talk.flac --known Al=hush.wav -o o").err
    assert not Path("o/talk.rttm").exists()
    for given, cause in (
        (["x.wav"], "neither"),
        (["c001=x"], "strangers"),
        (["Al=x", "al=y"], "case"),
    ):
        with pytest.raises(htkio.HTKError, match=cause):
            find_samples(given)


def test_fourteen_colours_can_be_told_apart():
    colours = [np.frombuffer(bytes.fromhex(colour(at)[1:]), "u1").astype(int) for at in range(14)]
    assert min(np.linalg.norm(a - b) for a, b in combinations(colours, 2)) > 60
