"""Unknown time is one person's, and bounds what it could move."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import livedialog
from livedialog.findings import Finding
from livedialog.turns.activity import (
    MISSING,
    known_speech,
    mark_unknown,
    reorder,
    speaks,
    talkers,
    unknown,
)
from livedialog.turns.events import Thresholds
from livedialog.turns.measures import MEASURES, figure
from livedialog.turns.periods import runs_of
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.tally import Tally, Totals
from livedialog.turns.timings import Timings
from tests.helpers import conversation, drawn, random_blocks, write_conversation

LOSSES = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 5900), st.integers(1, 900)), min_size=1, max_size=5
)


def with_losses(truth, losses, speakers=3):
    heard = truth.copy()
    for speaker, start, length in losses:
        mark_unknown(heard, speaker, slice(start, start + length), speakers)
    return heard


def totals_of(blocks, speakers):
    totals = Totals(Tally(Thresholds(), speakers))
    for block in blocks:
        totals.tally.push(block)
    return totals


@given(LOSSES, st.permutations(range(3)))
def test_unknown_time_survives_timings_reordering_and_bridging(losses, order):
    truth = conversation(60, speakers=3)
    heard = with_losses(truth, losses)
    assert np.array_equal(Timings.from_activity("", "ABC", heard).activity(), heard)
    moved, bridged = reorder(heard, tuple(order)), TimingRules().apply(heard, 3)
    for place, speaker in enumerate(order):
        lost = unknown(heard, speaker)
        assert np.array_equal(speaks(heard, speaker), speaks(truth, speaker) & ~lost)
        assert np.array_equal(unknown(moved, place), lost)
        assert np.array_equal(speaks(moved, place), speaks(heard, speaker))
        assert np.array_equal(unknown(bridged, speaker), lost)
    assert all(
        talkers(a) == talkers(b)
        for a, b in zip(heard[::97].tolist(), known_speech(heard)[::97].tolist(), strict=True)
    )


@given(st.integers(0, 99), LOSSES)
def test_the_true_time_and_shares_lie_within_the_bounds(seed, losses):
    truth = conversation(60, seed, speakers=3)
    true, heard = (totals_of([each], 3) for each in (truth, with_losses(truth, losses)))
    asked = [(name, None) for name in ("silence_s", "overlap_s", "silence_share", "overlap_share")]
    for name, speaker in asked + [(n, s) for n in ("talk_s", "talk_share") for s in range(3)]:
        value, bounds = figure(heard, name, speaker)
        low, high = bounds or (value, value)
        assert low <= figure(true, name, speaker).value <= high, name


@given(st.integers(0, 99), LOSSES)
def test_bounds_do_not_depend_on_the_blocks(seed, losses):
    heard = with_losses(conversation(60, seed, speakers=3), losses)
    whole, cut = (totals_of(blocks, 3) for blocks in ([heard], random_blocks(heard, seed)))
    for name, defined in MEASURES.items():
        speaker = 0 if defined.of_person else None
        assert figure(whole, name, speaker) == figure(cut, name, speaker), name


def test_a_dead_microphone_of_six_costs_the_other_five_no_figure(tmp_path):
    truth = conversation(200, speakers=6)
    true, heard = (
        livedialog.analyze(write_conversation(tmp_path / f"{n}.rttm", each, "ABCDEF")).summary
        for n, each in enumerate((truth, with_losses(truth, [(5, 2000, 18000)], 6)))
    )
    assert [own["missing_s"] for own in heard["speakers"].values()] == [0] * 5 + [180]
    assert (heard["missing_s"], heard["speakers"]["F"]["talk_s"]) == (180, None)
    for name in "ABCDE":
        own, right = heard["speakers"][name], true["speakers"][name]
        assert own["talk_s"] == right["talk_s"] and "talk_s" not in own["bounds"]
        assert own["turns"]["count"] == pytest.approx(right["turns"]["count"], abs=3)
        low, high = own["bounds"]["talk_share"]
        assert own["talk_share"] is None and low <= right["talk_share"] <= high


@pytest.mark.parametrize(
    ("lost", "verdicts"),
    [
        (slice(0, 0), ["met", "met"]),
        (slice(3000, 3050), ["met", "met"]),  # too short to matter
        (slice(12000, 30000), ["not_measured", "not_measured"]),  # the coach may have gone on
    ],
)
def test_a_verdict_is_given_only_if_it_holds_between_the_bounds(tmp_path, lost, verdicts):
    activity = drawn("###......." * 30, "....#####." * 30, frames_per_mark=100)
    activity[lost] = MISSING
    path = write_conversation(tmp_path / "talk.rttm", activity)
    goals = [
        {"measure": "talk_share", "speaker": 1, "at_most": 0.4},
        {"measure": "longest_monologue_s", "speaker": 1, "at_most": 60},
    ]
    summary = livedialog.analyze(path, goals=goals).summary
    assert [goal["verdict"] for goal in summary["goals"]] == verdicts


def test_doubt_about_whose_speech_it_is_bounds_the_share():
    totals = totals_of([drawn("######....", "......####", frames_per_mark=100)], 2)
    doubt = [Finding("one_microphone", "", share_error=0.05)]
    assert figure(totals, "talk_share", 0, doubt) == (0.6, (0.55, 0.65))
    assert figure(totals, "talk_s", 1, doubt) == (4, (3.5, 4.5))
    assert figure(totals, "turns.count", 1, doubt) == (1, None)


def test_a_dropout_too_short_to_end_a_turn_does_not_halve_it():
    truth = drawn("#" * 60 + "." * 11, "." * 61 + "#" * 10, frames_per_mark=100)
    heard = totals_of([with_losses(truth, [(0, 3000, 3)], 2)], 2)
    assert figure(heard, "longest_monologue_s", 0).value == 60


def test_many_dropouts_leave_the_true_count_within_its_bounds():
    truth = conversation(120, 1)
    heard = with_losses(truth, [(1, at, 5) for at in range(700, 12000, 700)], 2)
    low, high = figure(totals_of([heard], 2), "talkspurts.count", 1).bounds
    assert low <= figure(totals_of([truth], 2), "talkspurts.count", 1).value <= high


@pytest.mark.parametrize(("lost", "verdict"), [(3, "no_occasion"), (150, "not_measured")])
def test_what_only_may_have_happened_misses_no_goal(lost, verdict):
    truth = drawn("#####......." * 5, "......#####." * 5, frames_per_mark=50)
    heard = Timings.from_activity("", "AB", with_losses(truth, [(1, 630, lost)], 2))
    goal = {"measure": "barge_ins.longest_stop_s", "speaker": 1, "at_most": 1}
    assert livedialog.analyze(heard, goals=[goal]).summary["goals"][0]["verdict"] == verdict


@given(st.integers(0, 99), LOSSES)
def test_scenarios_that_rejoin_give_the_figures_of_their_filled_labels(seed, losses):
    heard = with_losses(conversation(150, seed, speakers=3), losses)
    totals = totals_of([heard], 3)
    for scenario, own in zip(totals.tally.scenarios, totals.scenarios, strict=True):
        filled = [(0, 0, 0)]
        for run in runs_of(heard):
            filled += scenario.fill(run, 3, filled[-1][2])
        starts, ends, states = np.array(filled).T
        alone = totals_of([states.astype(np.int16).repeat(ends - starts)], 3)
        for name in ("talk_s", "turns.count", "longest_monologue_s", "responses.p95_s"):
            assert figure(own, name, 0) == figure(alone, name, 0), name
