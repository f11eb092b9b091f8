"""Stretches of one class, and episodes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from livedialog.models.base import EpisodeRule
from livedialog.models.episodes import EpisodeFinder, Stretch, StretchFinder

RULE = EpisodeRule(neutral=0.2, full=0.5, threshold_s=30, fastest_fall=3)


def followed(*runs, block=1):
    """The finder, and its answer each second, after runs of (probability, seconds)."""
    second = np.repeat(*zip(*runs, strict=True))
    probability, status = np.column_stack((1 - second, second)), np.isnan(second).astype(np.int8)
    finder, lasted = EpisodeFinder(("calm", "quarrel"), 30, RULE), []
    for at in range(0, len(second), block):
        lasted.extend(finder.push(probability[at : at + block], status[at : at + block]))
    return finder, np.array(lasted)


def test_an_episode_worked_by_hand():
    finder, lasted = followed((0.001, 100), (0.9, 60), (0.001, 100))
    # 30 s of evidence raise it, and it falls by 3 a second.
    assert np.flatnonzero(lasted).tolist() == list(range(129, 169))
    assert lasted.max() == 142 - 88
    assert finder.stretches() == [
        Stretch(0, 88, "calm"),
        Stretch(88, 142, "quarrel"),
        Stretch(142, 260, "calm"),
    ]


def test_a_burst_however_sure_is_no_episode_and_leads_no_stretch():
    finder, lasted = followed((0.01, 50), (1.0, 29), (0.01, 50))
    assert not lasted.any()
    assert finder.stretches() == [Stretch(0, 129, "calm")]


def test_a_lull_does_not_end_an_episode():
    finder, lasted = followed((0.9, 40), (0.001, 8), (0.9, 20))
    assert lasted[29:].all()
    assert finder.episodes() == [Stretch(0, 68, "quarrel")]


def test_lost_time_is_neither_calm_nor_a_quarrel():
    finder, lasted = followed((0.9, 40), (np.nan, 100))
    assert (lasted[40:69] > 0).all() and np.isnan(lasted[70:]).all()
    assert finder.episodes()[0].end_s <= 40


@given(
    st.lists(st.tuples(st.sampled_from([0, 0.1, 0.3, 1, np.nan]), st.integers(1, 60)), min_size=1)
)
def test_each_alert_is_one_episode_whatever_the_blocks(runs):
    (finder, lasted), (other, same) = followed(*runs), followed(*runs, block=37)
    np.testing.assert_array_equal(lasted, same)
    assert finder.stretches() == other.stretches()
    assert len(finder.episodes()) == (np.diff(lasted > 0, prepend=0) > 0).sum()
    edges = [edge for each in finder.stretches() for edge in (each.start_s, each.end_s)]
    assert edges == sorted(edges) and max(edges, default=0) <= len(lasted)


def test_a_brief_flip_is_no_stretch_and_a_long_silence_ends_one():
    first = np.repeat([0.9, 0.1, 0.9, np.nan], [100, 10, 100, 100])
    finder = StretchFinder(("a", "b"))
    finder.push(np.column_stack((first, 1 - first)), np.isnan(first).astype(np.int8))
    (stretch,) = finder.stretches()
    assert stretch == Stretch(0, stretch.end_s, "a")
    assert 150 <= stretch.end_s <= 210
