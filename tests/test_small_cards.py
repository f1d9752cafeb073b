"""The PyTorch back end on a card with little memory, and `auto` on one that is faulty."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch

import gmm
import mllr
import tracking
from gmm import training
from gmm.backends.pytorch import backend as on_torch
from gmm.backends.pytorch import devices
from gmm.mixtures import SPEECH, as_mixture
from gmm.runtime import device_memory
from gmm.runtime.arrays import is_tensor, to_numpy
from htkio import HTKError, HTKWarning
from tests.card import Card


@pytest.fixture
def card(monkeypatch):
    card = Card(96)
    monkeypatch.setattr(device_memory, "free_bytes", card.free)
    monkeypatch.setattr(device_memory, "shares", defaultdict(lambda: 0.5))
    monkeypatch.setattr(torch.Tensor, "__array__", None)
    with card:
        yield card


@pytest.fixture
def no_host(monkeypatch):
    monkeypatch.setattr(on_torch, "BatchAligner", None)


@pytest.fixture(scope="module")
def unlabelled(demo_model, demo_utterances):
    speech = [own._replace(labels=[SPEECH]) for own in demo_utterances[:6]]
    model = as_mixture(demo_model)
    return model, speech, statistics(model, speech, gmm.get_backend("cpu"))


def statistics(model, utterances, backend):
    return to_numpy(mllr.accumulate(model, utterances, backend=backend).statistics.values)


def assert_close(found, expected):
    assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


def test_work_with_no_transcripts_is_sized_to_fit(card, no_host, unlabelled):
    model, speech, expected = unlabelled
    assert_close(statistics(model, speech, gmm.get_backend("torch", "cpu")), expected)
    assert card.shortages == 0


def test_a_shortage_is_learnt_from_and_then_forgotten(card, no_host, unlabelled):
    model, speech, expected = unlabelled
    backend, card.hidden = gmm.get_backend("torch", "cpu"), 76 << 20
    roomy = backend.budget.batch_bytes, backend.budget.scores_at_once()
    assert_close(statistics(model, speech, backend), expected)
    assert 1 <= card.shortages <= 6
    card.hidden = 0
    for _ in range(200):
        backend.budget.note_success()
    assert (backend.budget.batch_bytes, backend.budget.scores_at_once()) == roomy


def test_a_card_with_no_room_at_all_is_named(card, unlabelled):
    backend, card.hidden = gmm.get_backend("torch", "cpu"), card.size - 1000
    with pytest.raises(HTKError, match="out of memory"):
        statistics(*unlabelled[:2], backend)


def test_pooling_and_solving_take_bounded_memory(card, evidence):
    """A copy of every member's statistics would take 56 MB."""
    own, card.size = evidence.main.statistics, 32 << 20
    moved = mllr.Statistics(torch.as_tensor(own.values).clone(), own.layout)
    merit = tracking.Merit(replace(evidence.main, statistics=moved))
    clusterings = np.random.default_rng(0).integers(2, size=(1500 // len(merit), len(merit)))
    expected = evidence.merit.of_clusterings(clusterings)
    np.testing.assert_allclose(merit.of_clusterings(clusterings), expected, rtol=1e-7)


@pytest.fixture
def auto(monkeypatch):
    """What `auto` gives for a large job, on a machine whose GPU is the host's PyTorch."""
    for module in "choice", "local":
        monkeypatch.setattr(f"gmm.backends.{module}.has_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(on_torch, "resolve", lambda name: torch.device("cpu"))
    return lambda frames=1e9: gmm.get_backend(frames=lambda: frames)


def test_auto_takes_a_sound_gpu_but_only_for_a_large_job(auto, demo_model, demo_utterances):
    for frames, on_gpu in (1e9, True), (1e5, False):
        found = mllr.accumulate(demo_model, demo_utterances[:3], backend=auto(frames))
        assert is_tensor(found.statistics.values) == on_gpu


def wrong_scores(real):
    return lambda *given: [(members, scores * 1.01) for members, scores in real(*given)]


def failing(real):
    def fail(*given):
        raise RuntimeError("no kernel image is available")

    return fail


@pytest.mark.parametrize(
    ("part", "fault", "said"),
    [
        ("gmm.backends.pytorch.backend.component_scores", wrong_scores, "disagree"),
        ("gmm.backends.pytorch.backend.component_scores", failing, "no kernel image"),
        ("mllr.pytorch.collector.collect", lambda real: lambda *a: real(*a) * 2, "disagree"),
    ],
)
def test_auto_leaves_a_faulty_gpu(
    auto, monkeypatch, demo_model, demo_utterances, part, fault, said
):
    module, _, name = part.rpartition(".")
    monkeypatch.setattr(part, fault(getattr(pytest.importorskip(module), name)))
    some, cpu = demo_utterances[:10], gmm.get_backend("cpu")
    with pytest.warns(HTKWarning, match=said):
        found = statistics(demo_model, some, auto())
    np.testing.assert_array_equal(found, statistics(demo_model, some, cpu))
    if "mllr" not in part:
        with pytest.warns(HTKWarning, match=said):
            sums = training.accumulate(demo_model, some, backend=auto())
        assert_close(sums.mean_sums, training.accumulate(demo_model, some, backend=cpu).mean_sums)


def test_auto_leaves_a_gpu_that_cannot_start(auto, monkeypatch):
    monkeypatch.setattr(on_torch, "resolve", lambda name: devices.resolve("cuda:99"))
    with pytest.warns(HTKWarning, match="cannot be used"):
        assert type(auto()).__name__ == "CpuBackend"


def test_triton_is_tried_by_a_launch(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr("gmm.backends.pytorch.devices.import_module", failing(None))
    with pytest.warns(HTKWarning, match="plain PyTorch"):
        assert not devices.uses_triton(torch.device("meta"))


def test_a_callers_precision_is_overruled_and_restored(demo_model, demo_utterances):
    products = torch.backends.cuda.matmul
    if not hasattr(products, "fp32_precision"):
        pytest.skip("this PyTorch has only the older setting")
    before, products.fp32_precision = products.fp32_precision, "tf32"
    try:
        with devices.full_precision():
            assert products.fp32_precision == "ieee"
        statistics(demo_model, demo_utterances[:1], gmm.get_backend("torch", "cpu"))
        assert products.fp32_precision == "tf32"
    finally:
        products.fp32_precision = before
