"""A beam never changes an answer, turns away what does not fit, and has a bounded cost."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gmm
import htkio
import mllr
import tracking
from gmm import training
from gmm.backends.cpu import beams
from gmm.failures import UnalignableError
from gmm.utterances import Batch, load_features
from gmm.viterbi import Lexicon, WordAligner
from htkio.models.building import build_models
from tests.conftest import scores
from tests.oracles import forward_backward, random_toy
from tests.test_forward_backward import align

HEREST = "HERest -T 1 -C plp.cfg -S show.scp -I phones.mlf -H models.mmf -M out"
DATA = "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf"
USUAL = gmm.Pruning.of([250, 150, 1000])


def totals(model, utterances, pruning=gmm.Pruning(), backend="cpu"):
    batch = Batch.load(model, utterances)
    return gmm.get_backend(backend).align(model, batch, pruning).log_likelihoods


def edited(utterances):
    """Each transcription with labels put in, left out, or moved."""
    rng = np.random.default_rng(0)
    for at, utterance in enumerate(utterances * 2):
        labels, other = list(utterance.labels), utterances[at % len(utterances) - 1].labels
        if at % 3:
            start = rng.integers(len(labels) - 8)
            del labels[start : start + 8]
        if at % 3 != 1:
            start = rng.integers(len(labels))
            labels[start:start] = other[3:11]
        yield utterance._replace(labels=labels)


def phone_aligner(model, **settings):
    dictionary = {name: [htkio.Pronunciation((name,), name)] for name in model.source.logical}
    return WordAligner(Lexicon(dictionary, model.source.logical), **settings)


def swap_transcripts(*positions):
    entries = htkio.read_script("show.scp")
    labels = htkio.read_mlf("phones.mlf")
    keys = [f"*/{entries[at].name}.lab" for at in positions]
    htkio.write_mlf(
        "phones.mlf", labels | {a: labels[b] for a, b in zip(keys, keys[::-1], strict=True)}
    )
    return {entries[at].name for at in positions}


def named(text):
    return set(re.findall(r"demo_\w+(?=\.plp: its)", text))


@pytest.mark.parametrize(
    ("thresholds", "expected"),
    [([], np.inf), ([0], np.inf), ([250], 250), ([250, 150, 1000], 1000), ([250, 0, 1000], 250)],
)
def test_the_limit_is_the_widest_beam_that_htk_would_try(thresholds, expected):
    assert gmm.Pruning.of(thresholds).limit == expected


def test_every_pass_of_a_flat_start_is_unpruned(demo_model, demo_utterances):
    frames = np.concatenate([load_features(demo_model, u) for u in demo_utterances])
    names = list(demo_model.source.logical)
    shape = len(names), 3, 1, frames.shape[1]
    means, variances = (np.broadcast_to(v, shape) for v in (frames.mean(0), frames.var(0)))
    models = build_models(
        demo_model.source.options.kind, names, means, variances, np.ones(shape[:3])
    )
    for _ in range(4):
        model = gmm.AcousticModel.of(models)
        exact = totals(model, demo_utterances)
        np.testing.assert_allclose(totals(model, demo_utterances, USUAL), exact, atol=0.05)
        sums = training.accumulate(model, demo_utterances, pruning=USUAL)
        models = training.update(models, sums, training.Rules(min_variance=1e-4)).models


def test_sums_over_paths_past_wrong_labels_are_unpruned(demo_model, demo_utterances):
    utterances = list(edited(demo_utterances))
    pruned = totals(demo_model, utterances, gmm.Pruning(250))
    np.testing.assert_allclose(pruned, totals(demo_model, utterances), atol=0.05)


def test_best_paths_past_wrong_words_are_unpruned(demo_model, demo_utterances):
    exact, pruned = phone_aligner(demo_model), phone_aligner(demo_model, beam=250)
    for utterance in edited(demo_utterances):
        features = load_features(demo_model, utterance)
        a, b = (own.align(demo_model, features, utterance.labels, "u") for own in (exact, pruned))
        assert a.word_spans.ends == b.word_spans.ends


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_over_any_topology(tmp_path, seed):
    rng = np.random.default_rng(seed)
    toy = random_toy(rng, most_states=4)
    case = ["a", *rng.choice(list("abct"), 40)], 6 * rng.normal(size=(200, 3))
    model = gmm.AcousticModel.of(toy.load(tmp_path))
    [(total, posteriors)] = align(gmm.get_backend("cpu"), model, [case], beam=1)
    expected, dense = forward_backward(toy, *case)
    assert total == pytest.approx(expected, rel=2e-6)
    np.testing.assert_allclose(posteriors, dense, atol=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_band_that_must_stay_narrow_follows_any_topology(tmp_path, monkeypatch, seed):
    """With no room for the whole trellis, the answer can only have come from pruned searches."""
    rng = np.random.default_rng(seed)
    models = random_toy(rng, widths=(12,), most_states=4, most_components=1).load(tmp_path)
    model = gmm.AcousticModel.of(replace(models, means=4 * models.means))
    labels = ["a", *rng.choice(list("abct"), 300), "b"]
    means = np.concatenate([own for label in labels for own in model.means_of(label)])
    features = np.repeat(means, rng.integers(1, 4, len(means)), axis=0)
    case = labels, features + rng.normal(size=features.shape)
    [(expected, dense)] = align(gmm.get_backend("cpu"), model, [case])
    monkeypatch.setattr(beams, "_CELLS", 0)
    monkeypatch.setattr(beams, "_CELLS_A_FRAME", len(means) // 3)
    [(total, posteriors)] = align(gmm.get_backend("cpu"), model, [case], beam=300)
    assert total == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(posteriors, dense, atol=1e-3)


@pytest.mark.parametrize(
    ("cells", "depth", "room", "expected"),
    [
        (4e4, 130, 1e6, 600),
        (4e4, 250, 1e6, 1200),
        (2e5, 130, 1e6, beams.UNPRUNED),
        (2e5, 130, 9e5, 600),
        (np.inf, 0, 9e5, 0),
    ],
)
def test_the_next_beam_is_one_that_could_be_confirmed(cells, depth, room, expected):
    assert beams.wider(300, cells, depth, 1000, 10**6, room) == expected


@pytest.mark.parametrize("name", ["cpu", "torch"])
def test_herest_turns_away_swapped_transcripts_and_trains_on_the_rest(cli, show, monkeypatch, name):
    monkeypatch.setenv("HTKADAPT_BACKEND", name)
    wrong = swap_transcripts(2, 5)
    done = cli(f"{HEREST} -t 250 phones")
    assert done.status == 0 and named(done.err) == wrong and "does not fit frames" in done.err
    trained = htkio.read_models("out/models.mmf")
    htkio.write_script(
        "show.scp", [e for e in htkio.read_script("show.scp") if e.name not in wrong]
    )
    assert scores(cli(f"{HEREST} phones").out) == pytest.approx(scores(done.out), abs=1e-4)
    clean = htkio.read_models("out/models.mmf")
    np.testing.assert_allclose(trained.means, clean.means, atol=1e-3)
    np.testing.assert_allclose(trained.transitions, clean.transitions, atol=1e-4)


@pytest.mark.parametrize(("components", "is_kept"), [(1, True), (2, True), (3, False)])
def test_small_mixtures_never_judge_a_string_of_models(backend, components, is_kept):
    """The sets have the same densities, and no frame is anything like b."""
    shape = 3, 3, components, 1
    means = np.broadcast_to(np.reshape([0.0, 20.0, -10.0], (3, 1, 1, 1)), shape)
    weights = np.full(shape[:3], 1 / components)
    models = build_models(htkio.Kind("USER"), list("abc"), means, np.ones(shape), weights)
    model, features = gmm.AcousticModel.of(models), np.repeat([[0.0], [-10.0]], 50, axis=0)
    batch = Batch.load(model, [gmm.Utterance("u", features, "abbbbc")])
    found = backend.align(model, batch, gmm.Pruning.of([250]))
    assert np.isfinite(found.log_likelihoods[0]) == is_kept
    assert ("does not fit" in found.causes.get(0, "")) != is_kept


def test_hvite_turns_them_away_and_leaves_no_earlier_labels(cli, show):
    Path("dict").write_text("".join(f"{p} {p}\n" for p in htkio.read_hmm_list("phones")))
    line = f"HVite -a {DATA} -l out -t 250 dict phones"
    assert cli(line).err == "" and len(list(Path("out").iterdir())) == 30
    wrong = swap_transcripts(2, 5)
    assert named(cli(line).err) == wrong
    assert {p.stem for p in Path("out").iterdir()} == {
        e.name for e in htkio.read_script("show.scp")
    } - wrong
    Path("force.cfg").write_text("FORCEOUT = T\n")
    assert cli(line.replace("-a", "-a -C force.cfg")).err == ""


@pytest.mark.parametrize("words", ["", "--dict dict"])
def test_tracking_leaves_them_out_too(cli, show, words):
    Path("dict").write_text("".join(f"{p} {p}\n" for p in htkio.read_hmm_list("phones")))
    wrong = swap_transcripts(2, 5)
    done = cli(f"track {DATA} {words} -t 250 -n 5 -o out")
    assert done.status == 0 and named(done.err) == wrong
    rows = [line.split() for line in Path("out/clusters.tsv").read_text().splitlines()]
    assert len(rows) == 28 and len({(name.split("_")[1], cluster) for name, cluster in rows}) == 5
    figure = re.search(r"FOM (\S+):", done.out)[1]
    assert figure in cli(f"fom {DATA} {words} -t 250 out/clusters.tsv").out
    assert "20 references, 8 tests" in cli(f"identify {DATA} {words} -t 250 --distance d1").out


def test_the_api_says_which_utterances_it_left_out(demo_model, demo_utterances):
    first, second, third = demo_utterances[:3]
    short = second._replace(features=load_features(demo_model, second)[:5])
    with pytest.warns(
        htkio.HTKWarning, match="left out 2 of 4(.|\n)*needs at least(.|\n)*is empty"
    ):
        evidence = tracking.observe(demo_model, [first, short, third, third._replace(labels=[])])
    whole = tracking.observe(demo_model, [first, third])
    assert evidence.main.left_out == (1, 3)
    assert evidence.merit.upper == pytest.approx(whole.merit.upper)
    np.testing.assert_allclose(evidence.moments.means, whole.moments.means)
    with pytest.warns(htkio.HTKWarning, match="left out 1 of 3"):
        transforms, _ = mllr.adapt(demo_model, {"a": [first, short], "b": [third]})
    alone, _ = mllr.adapt(demo_model, {"b": [third]})
    np.testing.assert_allclose(
        *(t["b"].transform_set.transforms[0].matrix for t in (transforms, alone)), atol=1e-5
    )


def test_a_search_beyond_the_limit_on_work_is_named(demo_model, demo_utterances, monkeypatch):
    monkeypatch.setattr(beams, "_CELLS", 0)
    monkeypatch.setattr(beams, "_CELLS_A_FRAME", 100)
    features = np.concatenate([load_features(demo_model, u) for u in demo_utterances[:8]])
    right = [label for u in demo_utterances[:8] for label in u.labels]
    gapped = right[:100] + right[250:]
    batch = Batch.load(demo_model, [gmm.Utterance("u", features, own) for own in (gapped, right)])
    found = gmm.get_backend("cpu").align(demo_model, batch, gmm.Pruning(300))
    assert list(found.causes) == [0] and "limit on work" in found.causes[0]
    assert np.isnan(found.log_likelihoods).tolist() == [True, False]
    assert found.posteriors.starts[1] == 0 and found.posteriors.weight.sum() == pytest.approx(
        len(features), rel=1e-3
    )
    with pytest.raises(UnalignableError, match="limit on work"):
        phone_aligner(demo_model, beam=300).align_or_raise(demo_model, features, gapped, "u")


def test_a_long_run_of_tee_models_is_named_and_costs_nothing(tmp_path, backend):
    rng = np.random.default_rng(0)
    toy, features = random_toy(rng, most_states=1), rng.normal(size=(12, 3))
    model = gmm.AcousticModel.of(toy.load(tmp_path))
    utterances = [gmm.Utterance(f"u{n}", features, "a" + "t" * n + "b") for n in (2000, 30)]
    assert len(Batch.load(model, utterances).graphs.links.arcs) < 40
    with pytest.warns(htkio.HTKWarning, match="u2000: .* tee models in a row"):
        sums = training.accumulate(model, utterances, backend=backend)
    expected, _ = forward_backward(toy, utterances[1].labels, features)
    assert sums.log_likelihood == pytest.approx(expected, abs=1e-3)


def test_a_path_that_cannot_last_is_not_called_too_short(tmp_path):
    models = random_toy(np.random.default_rng(0), most_states=1).load(tmp_path)
    once = np.eye(3, k=1, dtype=np.float32)
    model = gmm.AcousticModel.of(replace(models, transitions=[once] * 4))
    with pytest.raises(UnalignableError, match="no path"):
        phone_aligner(model, beam=250).align_or_raise(model, np.zeros((9, 3)), "ab", "u")
    with pytest.raises(htkio.HTKError, match="u: no path"):
        training.accumulate(model, [gmm.Utterance("u", np.zeros((9, 3)), "ab")], pruning=USUAL)
