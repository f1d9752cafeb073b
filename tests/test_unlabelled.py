"""Speech with no transcript, no models or no segments, and other tools' lists of segments."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.special import logsumexp

import gmm
import htkio
import tracking
from gmm.mixtures import SPEECH, as_mixture, train_mixture
from gmm.utterances import Batch
from htkio import read_rttm
from htkio.corpus.rttm import format_rttm
from htkio.corpus.segments import BroadcastName, Segment
from tests.conftest import TURNS
from tracking.diarization.changes import find_changes
from tracking.diarization.speech import find_speech


def demo_truth():
    names = (BroadcastName.parse(entry.name) for entry in htkio.read_script("show.scp"))
    return [Segment("demo", name.start / 100, name.end / 100, name.speaker) for name in names]


def error(truth, path):
    return tracking.score(truth, read_rttm(path)).der


def test_em_finds_the_components(backend):
    rng, centres = np.random.default_rng(0), np.array([[-8, 0], [0, 6], [7, -1]])
    frames = (centres[rng.choice(3, 6000, p=[0.2, 0.3, 0.5])] + rng.normal(size=(6000, 2))).astype(
        "f4"
    )
    models = train_mixture(frames, 6, backend=backend)
    nearest = np.linalg.norm(models.means[:, None] - centres, axis=2).argmin(axis=1)
    np.testing.assert_allclose(
        np.bincount(nearest, models.mixtures.weight), [0.2, 0.3, 0.5], atol=0.03
    )


def test_a_mixture_of_all_states_scores_as_its_formula(demo_model, demo_utterances, backend):
    mixture, x = as_mixture(demo_model), demo_utterances[0].features(demo_model.source).values[:37]
    batch = Batch.load(mixture, [gmm.Utterance("x", x, [SPEECH])])
    [total] = backend.align(mixture, batch, gmm.Pruning()).log_likelihoods
    _, g, weights = mixture.source.mixtures
    distances = ((x[:, None] - demo_model.means[g]) ** 2 * demo_model.precisions[g]).sum(axis=2)
    emitted = logsumexp(np.log(weights) - (distances + demo_model.gconsts[g]) / 2, axis=1).sum()
    assert total == pytest.approx(emitted + 36 * np.log(0.99) + np.log(0.01), abs=0.01)


def test_tracking_without_transcripts_and_then_without_models(cli, show):
    line = "track -S show.scp -C plp.cfg -n 5"
    assert (
        cli(f"{line} -H models.mmf -o a").status == cli(f"{line} --save-model m -o b").status == 0
    )
    assert error(demo_truth(), "a/clusters.rttm") < 0.15 > error(demo_truth(), "b/clusters.rttm")
    assert cli(f"{line} -H m -o c").status == 0
    assert Path("b/clusters.tsv").read_text() == Path("c/clusters.tsv").read_text()
    assert Path("m").read_bytes() == Path("b/mixture.mmf").read_bytes()


def test_speech_and_changes_are_found_where_they_are():
    rng = np.random.default_rng(0)
    levels = rng.normal(0, 0.02, 1500)
    levels[300:700] += 2 + 2 * np.sin(np.arange(400) / 4)
    levels[1000:] += 5  # steady noise, louder than the speech
    assert find_speech(levels, 0.01)[0] == pytest.approx((300, 700), abs=40)
    assert all(end < 1100 for _, end in find_speech(levels, 0.01))
    frames = (rng.normal(size=(1400, 6)) * np.repeat([1, 2, 0.7], [500, 400, 500])[:, None]).astype(
        "f4"
    )
    assert find_changes(frames, 0.01) == [500, 900]


def test_diarize_audio_and_then_track_its_segments(cli, talk):
    assert cli("diarize talk.flac -o out").status == 0
    assert error(TURNS, "out/talk.rttm") < 0.05
    assert "talk_c001_" in Path("out/report.html").read_text()
    assert cli("track -S out/segments.scp -n 2 -o again").status == 0
    assert error(TURNS, "again/clusters.rttm") < 0.05


def test_diarize_features(cli, show):
    Path("show.plp").rename("demo.plp")
    assert cli("diarize demo.plp -C plp.cfg -n 5 -o out").status == 0
    assert error(demo_truth(), "out/demo.rttm") < 0.25
    assert cli("diarize demo.plp -n 5 -o plain").status == 0
    assert Path("plain/demo.rttm").read_text() == Path("out/demo.rttm").read_text()


@pytest.mark.parametrize(
    "samples", [np.zeros(80_000), np.zeros(10), np.random.default_rng(0).normal(0, 0.1, 80_000)]
)
def test_silence_and_noise_give_an_empty_answer(cli, tmp_path, samples):
    soundfile.write(tmp_path / "x.wav", np.append(samples, np.zeros(400)), 16000)
    done = cli("diarize", tmp_path / "x.wav", "-o", tmp_path / "out")
    assert done.status == 0 and "no speech in x" in done.err
    assert (tmp_path / "out" / "x.rttm").read_text() == ""


def test_kaldi_directories_and_rttm_files_are_lists(cli, talk):
    Path("data").mkdir()
    Path("data/wav.scp").write_text("talk talk.flac\n")
    Path("data/segments").write_text(
        "".join(f"u.{t.start} talk {t.start} {t.end}\n" for t in TURNS)
    )
    Path("truth.rttm").write_text(format_rttm(TURNS))
    for listing in "data", "truth.rttm":
        assert cli(f"track -S {listing} -n 2 --components 16 -o out").status == 0
        assert error(TURNS, "out/clusters.rttm") < 1e-6
    Path("data/wav.scp").write_text("talk touch ran |\n")
    assert "wav.scp, line 1: commands in data files are never run" in cli("fom -S data").err
    Path("truth.rttm").write_text(format_rttm([Segment("talk", 70, 90, "a")]))
    assert "runs from 70 to 90 s, but talk.flac lasts 81 s" in cli("fom -S truth.rttm").err
