"""Kernels trust their arguments, so each public entry checks them first."""

from dataclasses import replace

import numpy as np
import pytest

import gmm
import htkio
import mllr
from gmm import training
from gmm.mixtures import as_mixture, train_mixture
from gmm.utterances import load_features
from gmm.viterbi import best_path
from tests.test_beams import phone_aligner
from tracking.diarization import Recording, diarize

ONE = np.zeros(1, int)
MISUSES = {
    "narrow features": lambda m, u, x: phone_aligner(m).align(m, x[:, :13], u.labels, "u"),
    "transposed features": lambda m, u, x: mllr.accumulate(m, [u._replace(features=x.T)]),
    "a NaN": lambda m, u, x: best_path(m, x * np.nan, [(0, 1, (0,), 0.0, 0, 0)]),
    "an HMM out of range": lambda m, u, x: best_path(m, x, [(0, 1, (9999,), 0.0, 0, 0)]),
    "a junction out of range": lambda m, u, x: best_path(m, x, [(0, -5, (0,), 0.0, 0, 0)]),
    "a class out of range": lambda m, u, x: mllr.Classes(np.full(len(m.means), 7), ONE),
    "a negative class": lambda m, u, x: mllr.Classes(np.full(len(m.means), -1), ONE),
    "too few classes": lambda m, u, x: mllr.accumulate(m, [u], None, mllr.Classes(ONE, ONE)),
    "too few means": lambda m, u, x: replace(m, means=m.means[:5]),
    "views without owners": lambda m, u, x: replace(m, views=np.zeros((1, 39, 40))),
    "a state out of range": lambda m, u, x: gmm.AcousticModel.of(
        replace(m.source, hmms=[h._replace(states=(0, 1, 10**6)) for h in m.source.hmms])
    ),
    "another aligning model": lambda m, u, x: mllr.accumulate(
        m, [u._replace(labels=["speech"])], aligning=lambda _: as_mixture(m)
    ),
    "short statistics": lambda m, u, x: mllr.Statistics(np.ones((1, 9)), mllr.default_layout(m)),
    "a negative label": lambda m, u, x: mllr.accumulate(m, [u]).statistics.pool(ONE - 1),
    "too many labels": lambda m, u, x: mllr.accumulate(m, [u]).statistics.pool(np.arange(2)),
    "a small transform": lambda m, u, x: mllr.auxiliary(
        mllr.accumulate(m, [u]).statistics, np.eye(13, 14)[None, None]
    ),
    "other models' sums": lambda m, u, x: training.update(
        train_mixture(x, 2), training.accumulate(m, [u])
    ),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse_is_refused(demo_model, demo_utterances, misuse):
    utterance = demo_utterances[0]
    with pytest.raises(htkio.HTKError):
        MISUSES[misuse](demo_model, utterance, load_features(demo_model, utterance))


def test_wider_types_give_the_same(demo_model, demo_utterances):
    utterance = demo_utterances[0]
    x, aligner = load_features(demo_model, utterance), phone_aligner(demo_model)
    wide = replace(demo_model, means=demo_model.means.astype(float))
    assert aligner.align(wide, x.astype(float), utterance.labels, "u") == aligner.align(
        demo_model, x, utterance.labels, "u"
    )
    classes = mllr.Classes(np.zeros(len(wide.means), np.int64), ONE)
    found = mllr.accumulate(wide, [utterance._replace(features=x.astype(float))], None, classes)
    assert np.array_equal(
        found.statistics.values, mllr.accumulate(demo_model, [utterance]).statistics.values
    )
    kind = demo_model.source.options.kind
    narrow, broad = (diarize([Recording(v)], kind, components=2) for v in (x, x.astype(float)))
    assert narrow.segments == broad.segments
