"""What the commands do, a few lines of Python do too; and each has an answer that needs no HTK."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import gmm
import htkio
import mllr
import tracking
from gmm import training
from gmm.viterbi import Lexicon, WordAligner, align_words
from htkio.models.building import build_models
from tests.oracles import forward_backward, random_toy
from tracking.diarization import Recording, diarize

DATA = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf"
USER = htkio.Kind("USER")


@pytest.fixture
def adapter(show):
    return mllr.Adapter.load("models.mmf", "phones")


@pytest.fixture
def speech(show):
    return list(gmm.utterances_of(htkio.read_corpus("show.scp", "plp.cfg", "phones.mlf")))


def unit_model(means, names="a"):
    means = np.asarray(means, float).reshape(len(names), 1, -1, np.shape(means)[-1])
    weights = np.full(means.shape[:3], 1 / means.shape[2])
    return mllr.Adapter(
        gmm.AcousticModel.of(build_models(USER, list(names), means, means * 0 + 1, weights))
    )


def test_tracking_writes_the_same_files(cli, show):
    cli(f"track {DATA} -o out")
    evidence = tracking.Data("show.scp", "plp.cfg", "models.mmf", "phones.mlf").observe()
    summary = tracking.save_tracking("own", evidence, tracking.track(evidence), "show.scp")
    assert summary == json.loads(Path("out/summary.json").read_text())
    for path in Path("out").iterdir():
        assert path.read_bytes() == Path("own", path.name).read_bytes()


def test_speaker_adaptive_training_is_herests(cli, adapter, speech):
    found = mllr.adapt_speakers(adapter, speech)
    for speaker, own in found.items():
        htkio.write_record(f"out/{speaker[:2]}.x", own.record)
    assert cli(f"HERest {DATA} -a -J out x -E out x -h */demo_%%* -M out phones").status == 0
    expected = htkio.read_models("out/models.mmf")
    for source in (
        mllr.Transforms("out", "x", "*/demo_%%*"),
        mllr.Transforms({s: own.record for s, own in found.items()}),
    ):
        trained = mllr.train(
            adapter, speech, options=mllr.PassOptions(inputs=source, parents=source)
        )
        htkio.write_models("own.mmf", trained.models)
        np.testing.assert_allclose(htkio.read_models("own.mmf").means, expected.means, atol=2e-3)
    assert abs(trained.models.means - mllr.train(adapter, speech).models.means).max() > 0.1


def test_a_transform_whitens_one_gaussians_frames_and_says_what_it_gained():
    adapter = unit_model([[1.0, -2.0]])
    frames = np.random.default_rng(0).normal(size=(500, 2)) @ [[2, 1], [0, 0.5]] + 3
    options = mllr.TransformOptions(prior_frames=0)
    [found] = mllr.adapt_speakers(adapter, [gmm.Utterance("u", frames, "a")], options).values()
    moved = adapter.adapt(found.record).transform_features(frames)
    np.testing.assert_allclose(moved.mean(0), adapter.model.means_of("a")[0][0], atol=1e-4)
    np.testing.assert_allclose(np.cov(moved.T, bias=True), np.eye(2), atol=1e-3)
    before = -((frames - [1, -2]) ** 2).sum(1).mean() / 2
    after = -1 - np.linalg.slogdet(np.cov(frames.T, bias=True))[1] / 2
    assert (found.frames, found.gain) == pytest.approx((500, after - before), rel=1e-4)


def test_two_model_training_sums_under_the_guides_states():
    """The models being trained are flat, so only the guide can tell the halves apart."""
    frames = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat(
        [[-9], [9]], [20, 40], axis=0
    )
    guide, flat = unit_model([[-9, -9], [9, 9]], "ab"), unit_model([[0, 0], [0, 0]], "ab")
    rules, options = training.Rules("mv", 1), mllr.PassOptions(guide=guide)
    models = mllr.train(flat, [gmm.Utterance("u", frames, "ab")], rules, options).models
    np.testing.assert_allclose(models.means, [frames[:20].mean(0), frames[20:].mean(0)], atol=1e-4)
    np.testing.assert_allclose(
        models.variances, [frames[:20].var(0), frames[20:].var(0)], atol=1e-3
    )


def test_single_pass_retraining_sums_the_second_files(cli, in_scratch):
    rng = np.random.default_rng(0)
    toy = random_toy(rng)
    toy.load(Path())
    first, second = rng.normal(size=(2, 80, 3)).astype("f4")
    htkio.write_parameters("u.one", htkio.Parameters(first, USER))
    htkio.write_parameters("u.two", htkio.Parameters(second, htkio.Kind("FBANK")))
    Path("u.lab").write_text("a\nb\nc\nt\n")
    Path("list").write_text("a\nb\nc\nt\n")
    assert cli("HERest -r -u m -m 1 -c 30 -H toy.mmf list u.one u.two").status == 0
    _, posteriors = forward_backward(toy, "abct", first)
    models, seen = htkio.read_models("toy.mmf"), posteriors.sum(0) > 0.1
    found = np.concatenate(
        [own for name in "abct" for own in gmm.AcousticModel.of(models).means_of(name)]
    )
    expected = posteriors.T[seen] @ second / posteriors.sum(0)[seen, None]
    np.testing.assert_allclose(found[seen], expected, atol=2e-3)
    assert models.options.kind.base == "FBANK"


@pytest.mark.parametrize("as_input", "FT")
def test_a_semi_tied_transform_finds_a_shared_rotation(cli, in_scratch, as_input):
    """Then diagonal Gaussians reach the likelihood of full ones."""
    rng, mixing = np.random.default_rng(0), np.array([[1, 0.8], [-0.3, 1]])
    parts = [rng.normal(size=(3000, 2)) * scales @ mixing for scales in ([3, 0.5], [0.4, 2])]
    htkio.write_models("m", unit_model(np.zeros((2, 2)), "ab").model.source)
    for name, frames in zip("ab", parts, strict=True):
        htkio.write_parameters(f"{name}.usr", htkio.Parameters(frames, USER))
        Path(f"{name}.lab").write_text(f"{name}\n")
    Path("list").write_text("a\nb\n")
    Path("x.cfg").write_text(
        f"TRANSKIND = SEMIT\nSEMITIEDFLOOR = 0.001\nSEMITIED2INPUTXFORM = {as_input}\n"
    )
    assert cli("HERest -C x.cfg -u st -m 1 -H m list a.usr b.usr").status == 0
    score = float(
        cli("HERest -T 1 -u t -H m list a.usr b.usr")
        .out.split("log prob per frame =")[1]
        .split()[0]
    )
    full = np.mean([-1 - np.log(2 * np.pi) - np.linalg.slogdet(np.cov(p.T))[1] / 2 for p in parts])
    assert score == pytest.approx(full, abs=0.005)


def test_side_normalisation_gives_each_speaker_the_target_moments(cli, in_scratch):
    rng = np.random.default_rng(0)
    data = {
        f"./{s}{n}.usr": rng.normal(m + n, m, (50 + n, 2))
        for s, m in (("x", 2), ("y", 7))
        for n in range(2)
    }
    for name, values in data.items():
        htkio.write_parameters(name, htkio.Parameters(values, USER))
    for folder in "means", "variances":
        Path(folder).mkdir()
    Path("target").write_text("<VARSCALE> 2 4.0 9.0\n")
    centring = "TARGETKIND = USER_Z\nCMEANDIR = means\nCMEANMASK = */%?.usr\n"
    Path("x.cfg").write_text(centring)
    assert cli("HCompV -c means -k */%?.usr", *data).status == 0
    assert cli("HCompV -C x.cfg -c variances -k */%?.usr -q v", *data).status == 0
    Path("x.cfg").write_text(
        f"{centring}VARSCALEDIR = variances\nVARSCALEMASK = */%?.usr\nVARSCALEFN = target\n"
    )
    loader = htkio.FeatureLoader(htkio.read_config("x.cfg"))
    for name, values in data.items():
        side = np.concatenate([own for other, own in data.items() if other[2] == name[2]])
        np.testing.assert_allclose(
            loader.load(name).values, (values - side.mean(0)) / side.std(0) * [2, 3], atol=1e-4
        )


def test_words_align_alike_on_every_back_end(words, adapter, backend):
    aligner = WordAligner(Lexicon(htkio.Dictionary("dict"), adapter.model.source.logical))
    spoken = list(gmm.utterances_of(htkio.read_corpus("show.scp", "plp.cfg", "words.mlf")))
    alone = [
        aligner.align(adapter.model, gmm.load_features(adapter.model, u), u.labels, u.name)
        for u in spoken
    ]
    assert [aligned for _, aligned in align_words(aligner, adapter.model, spoken, backend)] == alone


def test_words_load_each_files_features_once(words, monkeypatch):
    loads, load = [], htkio.FeatureLoader.load
    monkeypatch.setattr(
        htkio.FeatureLoader, "load", lambda *given: loads.append(given[1]) or load(*given)
    )
    tracking.Data("show.scp", "plp.cfg", "models.mmf", "words.mlf", dictionary="dict").observe()
    assert sorted(loads) == sorted(words)


def test_other_evidence_is_saved_chosen_and_joins_speakers(adapter, speech):
    evidence = tracking.observe(adapter.model, speech)
    is_male = np.array([segment.speaker.startswith("m") for segment in evidence.segments])
    tracking.save_evidence("e.npz", evidence.with_arrays(embeddings=np.c_[is_male, ~is_male] * 1.0))
    loaded = tracking.load_evidence("e.npz")
    assert loaded.segments == evidence.segments
    assert (
        loaded.take(np.array([3, 1])).arrays["embeddings"][:, 0].tolist()
        == is_male[[3, 1]].tolist()
    )
    result = tracking.track(
        loaded, goal="speakers", similarity=tracking.array_similarity("embeddings")
    )
    assert (result.labels == result.labels[0]).tolist() == (is_male == is_male[0]).tolist()
    with pytest.raises(htkio.HTKError, match="30 rows"):
        evidence.with_arrays(short=np.zeros(3))


def test_tracking_by_mllrcov(adapter, speech):
    evidence = tracking.observe(adapter.model, speech, mllr.Layout("MLLRCOV", (13, 13, 13), False))
    result = tracking.track(evidence, 5)
    assert evidence.merit.lower < result.fom < evidence.merit.upper
    assert tracking.save_tracking("out", evidence, result)["transforms"][0] == "c001.cov"


def test_what_would_do_nothing_is_refused(cli, show):
    with pytest.raises(htkio.HTKError, match="small letters"):
        training.Rules("MV")
    assert "nothing to save" in cli("diarize show.plp -H models.mmf --save-model m -o out").err


@pytest.mark.parametrize("kind", ["PLP_0_D_A", "MFCC_0_D_A", "MFCC_E_D_A", "FBANK"])
def test_steady_noise_is_no_speech(in_scratch, kind):
    soundfile.write("x.wav", np.random.default_rng(0).normal(0, 0.1, 160_000), 16000)
    noise = htkio.FeatureLoader(htkio.Config.of(targetkind=kind, targetrate=100_000)).load("x.wav")
    with pytest.warns(htkio.HTKWarning, match="no speech"):
        assert diarize([Recording(noise.values)], noise.kind).segments == []


def test_records_print_briefly(adapter, speech):
    model, evidence = adapter.model, tracking.observe(adapter.model, speech)
    result, found = tracking.track(evidence, 5), mllr.adapt_speakers(adapter, speech)["m3"]
    frames, trained = gmm.load_features(model, speech[0]), mllr.train(adapter, speech)
    records = [
        *(
            model,
            model.source,
            speech[0],
            speech[0]._replace(features=frames),
            speech[0].features(None),
        ),
        *(
            evidence,
            evidence.main,
            evidence.main.statistics,
            evidence.main.classes,
            evidence.moments,
        ),
        *(
            result,
            result.tree,
            found,
            found.record,
            mllr.solve(found.statistics),
            trained,
            trained.sums,
        ),
        *(
            tracking.Sources.of(evidence),
            htkio.read_corpus("show.scp"),
            replace(training.Rules(), variance_floors=frames),
        ),
    ]
    assert max(map(len, map(repr, records))) < 350
    assert "× 39>" in repr(model)
