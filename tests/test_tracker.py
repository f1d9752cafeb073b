from itertools import combinations, product

import numpy as np
import pytest

import gmm
import mllr
import tracking
from gmm.runtime.arrays import to_numpy
from tracking import Limits, Recipe
from tracking.clustering.held_out import held_out_curve, held_out_gains
from tracking.clustering.merging import merge_by_merit
from tracking.clustering.search import Search
from tracking.evidence.merit import number_clusters
from tracking.evidence.supervectors import supervectors


@pytest.fixture(scope="module")
def few(demo_model, demo_utterances):
    return tracking.observe(demo_model, demo_utterances[7:15])


def voices(evidence):
    return number_clusters([name.split("_")[1] for name in evidence.main.names])


@pytest.mark.parametrize("count", [2, 3])
def test_track_finds_the_best_of_all_clusterings(few, count):
    everything = [(0, *rest) for rest in product(range(count), repeat=len(few) - 1)]
    assert tracking.track(few, count).fom == pytest.approx(
        max(few.merit.of_clusterings(everything))
    )


def test_each_merge_loses_least(few):
    tree = merge_by_merit(few.merit, supervectors(few.main))
    for count in range(len(few), 1, -1):
        labels = tree.cut(count)
        joined = [np.where(labels == a, b, labels) for a, b in combinations(range(count), 2)]
        assert few.merit(tree.cut(count - 1)) == pytest.approx(
            max(few.merit.of_clusterings(joined))
        )


def test_reassignment_never_falls_and_ends_where_nothing_moves(evidence):
    search = Search(evidence.merit, supervectors(evidence.main))
    labels, history = search.climb(np.arange(30) % 4, search.reassign)
    assert len(history) > 1 and (np.diff(history) > 0).all()
    assert len(set(labels)) == 4
    np.testing.assert_array_equal(search.costs(labels).argmin(axis=1), labels)


def test_splitting_and_merging_escapes_a_bad_start(evidence):
    search, truth = (
        Search(evidence.merit, supervectors(evidence.main, bias=True)),
        voices(evidence),
    )
    start = np.where(truth == 4, 3, np.where((truth == 0) & (np.arange(30) > 14), 4, truth))
    labels, _ = search.climb(start, search.split_and_merge)
    np.testing.assert_array_equal(number_clusters(labels), truth)


@pytest.mark.parametrize("goal", ["adaptation", "speakers"])
def test_limits_are_kept(evidence, goal):
    assert len(tracking.track(evidence, Limits(7, 9), goal).transforms) in (7, 8, 9)
    assert len(tracking.track(evidence, Limits(most=2), goal).transforms) <= 2
    labels = tracking.track(evidence, Limits(min_speech=6000 / 100), goal).labels
    assert labels.max() and np.bincount(labels, evidence.main.frames).min() >= 6000


def test_the_count_is_found_without_being_given(evidence):
    np.testing.assert_array_equal(tracking.track(evidence).labels, voices(evidence))


def test_a_recipe_with_and_without_reassignment(evidence):
    alone, helped = (
        tracking.track(evidence, 4, recipe=Recipe("lw8"), reassign=flag) for flag in (False, True)
    )
    assert alone.history == helped.history[:1] and helped.fom > alone.fom


def test_one_segment(demo_model, demo_utterances):
    single = tracking.observe(demo_model, demo_utterances[:1])
    for goal in "adaptation", "speakers":
        assert tracking.track(single, goal=goal).fom == single.merit.lower == single.merit.upper


def test_the_held_out_curve_scores_each_cut(few):
    tree = merge_by_merit(few.merit, supervectors(few.main))
    expected = [held_out_gains(few.merit, tree.cut(k), 100).sum() for k in range(1, len(few) + 1)]
    np.testing.assert_allclose(held_out_curve(few.merit, tree, 100), expected, rtol=1e-5)


def test_halves_split_each_segment_at_its_middle(demo_model, demo_utterances, backend):
    segments = tracking.observe(demo_model, demo_utterances[:3], backend=backend).main
    np.testing.assert_allclose(
        to_numpy(segments.second_halves.occupancy[:, 0]), (segments.frames + 1) // 2, atol=0.01
    )


@pytest.mark.parametrize("kind", ["CMLLR", "MLLRMEAN"])
def test_the_prior_alone_gives_the_identity(evidence, kind):
    prior = evidence.by_kind[kind].prior
    assert prior.occupancy == pytest.approx(1)
    np.testing.assert_allclose(mllr.solve(prior).transforms[0], prior.layout.identity, atol=1e-6)


def test_the_prior_turns_a_loss_on_little_data_into_a_gain(demo_model, demo_utterances):
    openings = [
        gmm.Utterance(u.name, u.features().values[:90], u.labels[:9]) for u in demo_utterances
    ]
    merit = tracking.observe(demo_model, openings).merit
    without, with_prior = (
        held_out_gains(merit, np.arange(30), frames).sum() for frames in (0, 100)
    )
    assert without < 0 < with_prior
