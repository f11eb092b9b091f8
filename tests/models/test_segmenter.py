"""The SCP segmenter; models of two people, and the influence matrix, with three or more."""

import numpy as np
import pytest

from livedialog.models.base import Status
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.models.model_files import load_model
from livedialog.models.segmenter import ScpSegmenter
from livedialog.turns.activity import reorder
from livedialog.turns.smoothing import TimingRules
from tests.helpers import drawn
from tests.labelled import talk


def periods_of(activity, *options, **more):
    segmenter = ScpSegmenter(TimingRules(min_pause=1), *options, **more)
    block = segmenter.push(np.append(activity, segmenter.closing))
    return [(int(s), int(n)) for s, n in zip(block.state, block.length, strict=False) if s >= 0]


def test_a_long_period_is_closed_in_pieces_but_shared_silence_is_not():
    activity = drawn("#####......", "....#......", frames_per_mark=30)
    assert periods_of(activity, 2, 50) == [(1, 50), (1, 50), (1, 20), (3, 30), (0, 180)]


def test_a_new_voice_takes_the_chain_that_has_been_free_longest():
    activity = drawn("#...#.", "..###.", ".###.#", frames_per_mark=10)
    # B joins C on A's chain. A then takes over from C, which the chains do not notice.
    assert periods_of(activity, 3, two_chains=True) == [(1, 10), (2, 10), (3, 30), (1, 10)]


def in_blocks(scorer, activity):
    return [scorer.push(block) for block in np.array_split(activity, 37)]


def test_a_silent_third_person_changes_no_score():
    pair, model = talk("calm", 90, 1), load_model("setting")
    alone, among = model.scorer(60).push(pair), model.scorer(60, 3).push(reorder(pair, (0, 2, 1)))
    np.testing.assert_allclose(among.probability[30:], alone.probability[30:], atol=0.1)


def test_a_model_of_pairs_does_not_apply_where_four_talk():
    scorer = load_model("setting").scorer(60, 4)
    for scores in (scorer.push(talk("calm", 90, 1) | talk("calm", 90, 2) << 2), scorer.overall()):
        assert scores.status[-1, 0] == Status.NOT_APPLICABLE
        assert np.isnan(scores.probability[-1]).all()


def test_each_person_is_scored_against_the_rest():
    pair, model = talk("calm", 90, 1), load_model("style")
    alone, among = model.scorer(60).push(pair), model.scorer(60, 3).push(reorder(pair, (0, 2, 1)))
    np.testing.assert_array_equal(among.probability[:, [0, 2]], alone.probability)
    assert (among.status[:, 1] == Status.TOO_LITTLE).all()


@pytest.mark.parametrize("name", ["setting", "style"])
def test_scores_of_a_group_do_not_depend_on_the_blocks(name):
    activity = np.append(talk("calm", 50, 1), talk("calm", 90, 2) << 1)
    whole = load_model(name).scorer(30, 3).push(activity)
    parts = in_blocks(load_model(name).scorer(30, 3), activity)
    np.testing.assert_allclose(np.concatenate([p.probability for p in parts]), whole.probability)


def test_the_influence_matrix_finds_two_conversations_in_one_room():
    activity = talk("calm", 300, 1) | talk("calm", 300, 2) << 2
    tracker = InfluenceTracker(60, 4)
    theta = np.concatenate([part.theta for part in in_blocks(tracker, activity)])
    np.testing.assert_allclose(theta, InfluenceTracker(60, 4).push(activity).theta)
    np.testing.assert_allclose(theta[20:].sum(axis=2), 1)
    assert np.nanargmax(tracker.overall().test.gain[0], axis=1).tolist() == [1, 0, 3, 2]
    assert tracker.matrices().shape == (4, 4, 4, 4)
