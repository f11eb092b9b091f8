"""Each measure against a conversation worked by hand."""

import gzip
from collections import Counter
from itertools import groupby, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livedialog.findings import Aspect, Finding
from livedialog.formats.timing_files import read_timings
from livedialog.turns.activity import reorder
from livedialog.turns.events import Level, Thresholds
from livedialog.turns.formulas import percentile
from livedialog.turns.measures import MEASURES, measure
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.tally import RollingTotals, Tally, Totals
from tests.helpers import activities, drawn, random_blocks

# Half a second a mark.
#    0 s       5         10        15        20        25        30        35
A = "........######.########...#########.........######..........####........"
B = "...........#.........######..###....######........##...................."


OF_PAIR = {name for name, m in MEASURES.items() if m.of_group and not m.momentary}
OF_PERSON = {name for name, m in MEASURES.items() if m.of_person and not m.momentary}


def new_totals(speakers=2):
    return Totals(Tally(Thresholds(), speakers))


def tally_of(*lanes):
    totals = new_totals(len(lanes))
    totals.tally.push(drawn(*lanes, frames_per_mark=50))
    return totals


def events_of(*lanes):
    tally = Tally(Thresholds(), len(lanes))
    events = tally.push(drawn(*lanes, frames_per_mark=50)) + tally.open_events()
    return [(e.kind, e.start / 100, e.end / 100, "ABCD"[e.speaker]) for e in events]


# A speaks 4-7, 7.5-11.5, 13-17.5, 22-25 and 30-32; B 5.5-6, 10.5-13.5, 14.5-16, 18-21 and 25-26.
# Offsets: B -1.0, A -0.5, B +0.5, A +1.0, B 0.0, A +4.0.
# Turns: A 4-11.5, B 10.5-13.5, A 13-17.5, B 18-21, A 22-25, B 25-26, A 30-32.
WORKED = {
    # name: (pair, A, B)
    "duration_s": (36.0,),
    "missing_s": (0.0, 0.0, 0.0),
    "excluded_s": (0.0,),
    "overlap_s": (3.5,),
    "silence_s": (14.0,),
    "overlap_share": (3.5 / 36,),
    "silence_share": (14 / 36,),
    "dead_air.count": (1,),
    "dead_air.total_s": (4.0,),
    "dead_air.longest_s": (4.0,),
    "talk_s": (None, 16.5, 9.0),
    "talk_share": (None, 16.5 / 25.5, 9 / 25.5),
    "turns.count": (7, 4, 3),
    "turns.mean_s": (24 / 7, 4.25, 7 / 3),
    "turns.median_s": (3.0, 3.75, 3.0),
    "longest_monologue_s": (7.5, 7.5, 3.0),
    "transfers.count": (6, 3, 3),
    "transfers.median_offset_s": (0.25, 1.0, 0.0),
    "transfers.p90_offset_s": (2.5, 3.4, 0.4),
    "transfers.p95_offset_s": (3.25, 3.7, 0.45),
    "transfers.negative_share": (1 / 3, 1 / 3, 1 / 3),
    "pauses.count": (1, 1, 0),
    "pauses.total_s": (0.5, 0.5, 0.0),
    "pauses.median_s": (0.5, 0.5, None),
    "gaps.count": (4, 2, 2),
    "gaps.total_s": (5.5, 5.0, 0.5),
    "gaps.median_s": (0.75, 2.5, 0.25),
    "overlaps_between.count": (2, 1, 1),
    "overlaps_between.total_s": (1.5, 0.5, 1.0),
    "overlaps_between.median_s": (0.75, 0.5, 1.0),
    "overlaps_within.count": (2, 0, 2),
    "overlaps_within.total_s": (2.0, 0.0, 2.0),
    "overlaps_within.median_s": (1.0, None, 1.0),
    "backchannels.count": (1, 0, 1),
    "interruptions.count": (3, 1, 2),
    "interruptions.won": (2, 1, 1),
    "yields.count": (2, 1, 1),
    "yields.median_s": (0.75, 1.0, 0.5),
    "yields.p95_s": (0.975, 1.0, 0.5),
    "conversational_turns": (3, 3, 3),
    # Between turns the offsets are the same here. A's last turn is still open to a reply.
    "responses.count": (6, 3, 3),
    "responses.median_s": (0.25, 1.0, 0.0),
    "responses.p90_s": (2.5, 3.4, 0.4),
    "responses.p95_s": (3.25, 3.7, 0.45),
    "turns.answered_share": (1, 1, 1),
    "talkspurts.count": (10, 5, 5),
    "initiations.count": (1, 1, 0),
    "initiations.answered_share": (1, 1, None),
    "wait_time.count": (None, 0, 1),
    "wait_time.long_enough_share": (None, None, 1),
    "per_5_min.conversational_turns": (3 * 300 / 36,),
    "per_5_min.speaker_changes": (6 * 300 / 36,),
    "contested_overlap.s_per_min": (3 * 60 / 36, 0.5 * 60 / 36, 2.5 * 60 / 36),
    "contested_overlap.rise_s_per_min": (None,),
    "level_change_db": (None, None, None),
    "greeting_s": (None, 4.0, None),
    "first_sound.median_s": (None, 1.0, 0.0),
    "first_sound.p95_s": (None, 3.7, 0.45),
    "waits.owed_at_end_s": (None, 0.0, 4.0),
    "lulls.longest_s": (None, None, 4.0),
    "false_stops.count": (None, 0, 0),
    "waits.count": (None, 3, 3),
    "waits.median_s": (None, 1.0, 0.0),
    "waits.p95_s": (None, 3.7, 0.45),
    "waits.longest_s": (None, 4.0, 0.5),
    "waits.unanswered_turns": (None, 0, 0),
    # B comes in at 10.5, and A stops after 1 s. A comes in at 13; B pauses for 1 s and stops at 16.
    "barge_ins.count": (None, 1, 1),
    "barge_ins.ignored": (None, 0, 0),
    "barge_ins.median_stop_s": (None, 1.0, 3.0),
    "barge_ins.longest_stop_s": (None, 1.0, 3.0),
    "cut_ins.count": (None, 1, 2),
}


@pytest.mark.parametrize("name", sorted(OF_PAIR | OF_PERSON))
def test_measure_equals_the_worked_example(name):
    tally = tally_of(A, B)
    for who, expected in zip((None, 0, 1), WORKED[name], strict=False):
        if who is not None or name in OF_PAIR:
            assert measure(tally, name, who) == pytest.approx(expected, abs=1e-4), who


#    0 s       5         10        15        20        25
FOUR = (
    "########...####.......................######............",
    "..#.....#.........######..........................####..",
    "....###..#............########..........................",
    "............................######.......#####..........",
)
# A speaks 0-4, 5.5-7.5 and 19-22; B 1-1.5, 4-4.5, 9-12 and 25-27; C 2-3.5, 4.5-5 and 11-15;
# D 14-17 and 20.5-23. B's 4-4.5 and C's 4.5-5 are backchannels in A's pause.
# Offsets: B 0, C 0, A +0.5, B +1.5, C -1, D -1, A +2, D -1.5, B +2.
# Turns: A 0-7.5, B 9-12, C 11-15, D 14-17, A 19-22, D 20.5-23, B 25-27.
WORKED_FOUR = {
    # name: (everyone, A, B, C, D)
    "duration_s": (28.0,),
    "missing_s": (0.0,) * 5,
    "excluded_s": (0.0,),
    "overlap_s": (5.5,),
    "silence_s": (7.0,),
    "overlap_share": (5.5 / 28,),
    "silence_share": (0.25,),
    "dead_air.count": (0,),
    "dead_air.total_s": (0.0,),
    "dead_air.longest_s": (None,),
    "talk_s": (None, 9.0, 6.0, 6.0, 5.5),
    "talk_share": (None, 9 / 26.5, 6 / 26.5, 6 / 26.5, 5.5 / 26.5),
    "turns.count": (7, 2, 2, 1, 2),
    "turns.mean_s": (25 / 7, 5.25, 2.5, 4.0, 2.75),
    "turns.median_s": (3.0, 5.25, 2.5, 4.0, 2.75),
    "longest_monologue_s": (7.5, 7.5, 3.0, 4.0, 3.0),
    "transfers.count": (9, 2, 3, 2, 2),
    "transfers.median_offset_s": (0.0, 1.25, 1.5, -0.5, -1.25),
    "transfers.p90_offset_s": (2.0, 1.85, 1.9, -0.1, -1.05),
    "transfers.p95_offset_s": (2.0, 1.925, 1.95, -0.05, -1.025),
    "transfers.negative_share": (1 / 3, 0, 0, 0.5, 1),
    "pauses.count": (0, 0, 0, 0, 0),
    "pauses.total_s": (0, 0, 0, 0, 0),
    "pauses.median_s": (None,) * 5,
    "gaps.count": (6, 2, 3, 1, 0),
    "gaps.total_s": (6.0, 2.5, 3.5, 0.0, 0.0),
    "gaps.median_s": (1.0, 1.25, 1.5, 0.0, None),
    "overlaps_between.count": (3, 0, 0, 1, 2),
    "overlaps_between.total_s": (3.5, 0, 0, 1.0, 2.5),
    "overlaps_between.median_s": (1.0, None, None, 1.0, 1.25),
    "overlaps_within.count": (2, 0, 1, 1, 0),
    "overlaps_within.total_s": (2.0, 0, 0.5, 1.5, 0),
    "overlaps_within.median_s": (1.0, None, 0.5, 1.5, None),
    "backchannels.count": (3, 0, 2, 1, 0),
    "interruptions.count": (4, 0, 0, 2, 2),
    "interruptions.won": (3, 0, 0, 1, 2),
    "yields.count": (3, 1, 1, 1, 0),
    "yields.median_s": (1.0, 1.5, 1.0, 1.0, None),
    "yields.p95_s": (1.45, 1.5, 1.0, 1.0, None),
    "conversational_turns": (5, 3, 3, 2, 2),
    # Between turns: B +1.5, C -1, D -1, A +2, D -1.5, B +2.
    "responses.count": (6, 1, 2, 1, 2),
    "responses.median_s": (0.25, 2.0, 1.75, -1.0, -1.25),
    "responses.p90_s": (2.0, 2.0, 1.95, -1.0, -1.05),
    "responses.p95_s": (2.0, 2.0, 1.975, -1.0, -1.025),
    "turns.answered_share": (1, 1, 1, 1, 1),
    "talkspurts.count": (12, 3, 4, 3, 2),
    "initiations.count": (1, 1, 0, 0, 0),
    "initiations.answered_share": (1, 1, None, None, None),
    "wait_time.count": (None, 0, 0, 0, 0),
    "wait_time.long_enough_share": (None,) * 5,
    "per_5_min.conversational_turns": (None,),  # under 30 s is too short for a rate
    "per_5_min.speaker_changes": (None,),
    "contested_overlap.s_per_min": (None,) * 5,
    "contested_overlap.rise_s_per_min": (None,),
    "level_change_db": (None,) * 5,
    "greeting_s": (None, 0.0, None, None, None),
    "first_sound.median_s": (None, 1.25, 1.5, 0.0, 0.0),
    "first_sound.p95_s": (None, 1.925, 1.95, 0.0, 0.0),
    "waits.owed_at_end_s": (None, 0, 0, 0, 1.0),
    "lulls.longest_s": (None, None, None, None, 2.0),
    "false_stops.count": (None, 0, 0, 0, 0),
    "waits.count": (None, 2, 3, 2, 2),
    "waits.median_s": (None, 1.25, 1.5, 0.0, 0.0),
    "waits.p95_s": (None, 1.925, 1.95, 0.0, 0.0),
    "waits.longest_s": (None, 2.0, 2.0, 0.0, 0.0),
    "waits.unanswered_turns": (None, 0, 0, 0, 0),
    # A stops 2 s after C comes in at 2, and 1.5 s after D does at 20.5.
    "barge_ins.count": (None, 2, 1, 1, 0),
    "barge_ins.ignored": (None, 1, 0, 0, 0),
    "barge_ins.median_stop_s": (None, 1.75, 1.0, 1.0, None),
    "barge_ins.longest_stop_s": (None, 2.0, 1.0, 1.0, None),
    "cut_ins.count": (None, 0, 0, 2, 2),
}


@pytest.mark.parametrize("name", sorted(OF_PAIR | OF_PERSON))
def test_measure_equals_the_worked_example_of_four(name):
    totals = tally_of(*FOUR)
    for who, expected in zip((None, 0, 1, 2, 3), WORKED_FOUR[name], strict=False):
        if who is not None or name in OF_PAIR:
            assert measure(totals, name, who) == pytest.approx(expected, abs=1e-4), who


def test_events_name_who_was_answered_or_interrupted():
    events = Tally(Thresholds(), 4).push(drawn(*FOUR, frames_per_mark=50))

    def pairs(*kinds):
        return ["ABCD"[e.speaker] + "ABCD"[e.counterpart] for e in events if e.kind in kinds]

    assert pairs("interruption_won", "interruption_lost") == ["CA", "CB", "DC", "DA"]
    assert pairs("backchannel") == ["BA", "BA", "CA"]
    assert pairs("gap") == ["BA", "CB", "AC", "BA", "AD", "BD"]


def test_three_at_once_are_one_overlap_and_the_earliest_newcomer_gets_the_floor():
    totals = tally_of("######......", "..########..", "....####....")
    assert measure(totals, "overlap_s") == 3
    assert [measure(totals, "transfers.count", who) for who in range(3)] == [0, 1, 0]
    assert measure(totals, "interruptions.count", 2) == 1


@given(activities(states=(-1, *range(16))), st.integers(0, 3000), st.integers(0, 99))
def test_the_totals_of_two_spans_add_up_to_the_whole(activity, cut, seed):
    tally = Tally(Thresholds(), 4)
    whole, *parts = Totals(tally), Totals(tally, 0, cut), Totals(tally, cut)
    for block in random_blocks(activity, seed):
        tally.push(block)
    for name in OF_PAIR:
        if name.endswith(("count", "total_s", "overlap_s", "silence_s", "duration_s")):
            added = sum(measure(part, name) or 0 for part in parts)
            if all(measure(part, name) is not None for part in parts):
                assert added == pytest.approx(measure(whole, name)), name


def test_a_finding_voids_what_rests_on_it_where_it_is_noticeable():
    totals = tally_of(A, B)
    lasting = Finding("close", "Too close", voids=(Aspect.OVERLAP,))
    brief = Finding("close", "Too close", spans=((0, 20),), voids=(Aspect.OVERLAP,))
    assert measure(totals, "interruptions.count", 0, [lasting]) is None
    assert measure(totals, "talk_s", 0, [lasting]) == 16.5
    assert measure(totals, "interruptions.count", 0, [brief]) == 1


def test_a_wait_is_long_enough_from_three_seconds_and_a_breath_is_no_wait():
    # A pauses for 0.5, 2, 1 and 3.5 s; B answers after 4 s, and later after 0.5 s.
    totals = tally_of(
        "##.##....##..##.......##.............###....",
        "................................###......###",
    )
    assert measure(totals, "wait_time.count", 0) == 4
    assert measure(totals, "wait_time.long_enough_share", 0) == 0.5


def test_a_turn_after_a_lapse_is_an_initiation_and_no_response():
    # B starts thrice after 5.5 s of silence, and A answers the second time.
    totals = tally_of(
        "###............................###...........................",
        "..............###...........###..............###.............",
    )
    assert measure(totals, "initiations.count", 1) == 3
    assert measure(totals, "initiations.answered_share", 1) == pytest.approx(1 / 3, abs=1e-4)
    assert measure(totals, "turns.answered_share", 0) == 0
    assert (measure(totals, "responses.count"), measure(totals, "responses.p95_s")) == (1, 0)
    assert measure(totals, "transfers.p95_offset_s") == 5.5


def test_the_trend_of_contested_overlap_is_the_rise_of_a_fitted_line():
    # One interruption of 2 s, 30 s after the middle of 120 s: 12 * 2 * 30 / 120**2 a second.
    totals = tally_of("#" * 240, "." * 180 + "####" + "." * 56)
    assert measure(totals, "contested_overlap.rise_s_per_min") == pytest.approx(3)
    assert measure(totals, "contested_overlap.s_per_min", 1) == 1


def test_one_exchange_in_a_silent_session_is_a_low_rate():
    totals = tally_of(*(lane.ljust(1200, ".") for lane in (A, B)))  # ten minutes
    assert measure(totals, "per_5_min.speaker_changes") == measure(totals, "responses.count") / 2


def test_a_level_is_against_the_persons_own_first_speech():
    tally = Tally(Thresholds(), 2)
    later = Totals(tally, 4000)
    levels = [Level(100 * second, 0, -30 if second < 40 else -23) for second in range(50)]
    tally.push(drawn("#" * 50, "." * 50, frames_per_mark=100), levels)
    assert [measure(later, "level_change_db", who) for who in (0, 1)] == [7, None]


def test_a_measure_toward_one_person_leaves_the_others_out():
    totals = tally_of(*FOUR)
    assert measure(totals, "talk_share", 0, toward=1) == 0.6
    assert [measure(totals, "interruptions.count", 3, toward=who) for who in range(3)] == [1, 0, 1]


def test_a_short_word_in_a_short_pause_is_a_backchannel_and_the_turn_goes_on():
    events = events_of("####...####", ".....#.....")
    assert ("backchannel", 2.5, 3.0, "B") in events
    assert [event for event in events if event[0] == "turn"] == [("turn", 0.0, 5.5, "A")]


def test_a_short_answer_is_a_turn():
    turns = [event[3] for event in events_of("####....####", ".....#......") if event[0] == "turn"]
    assert turns == ["A", "B", "A"]


@pytest.mark.parametrize(
    ("lanes", "expected"),
    [
        (("#.....", "..#..."), 1),
        (("#...#..", "..#...."), 1),
        (("#...#...", "..#...#."), 2),
        (("#............", "............#"), 0),
    ],
)
def test_conversational_turns_are_counted_in_pairs(lanes, expected):
    assert measure(tally_of(*lanes), "conversational_turns") == expected


def test_nothing_is_measured_across_a_missing_span():
    tally = tally_of("####....?........", "........?....####")
    assert measure(tally, "transfers.count") == 0
    assert measure(tally, "transfers.median_offset_s") is None
    assert (measure(tally, "missing_s"), measure(tally, "silence_s")) == (0.5, 4.0)
    assert measure(tally, "dead_air.count") == 0


def test_with_no_audio_at_all_counts_are_empty_not_zero():
    tally = tally_of("???", "???")
    measured = {name for name in OF_PAIR if measure(tally, name) is not None}
    assert measured == {"duration_s", "missing_s", "excluded_s"}


def all_measures(tally, speakers=(0, 1)):
    people = [measure(tally, name, who) for who in speakers for name in OF_PERSON]
    return [measure(tally, name) for name in OF_PAIR] + people


@given(activities(), st.integers(0, 99))
def test_measures_ignore_blocks_and_follow_a_swap_of_speakers(activity, seed):
    whole, pieces, swapped = (new_totals() for _ in range(3))
    events = whole.tally.push(activity)
    assert [
        e for block in random_blocks(activity, seed) for e in pieces.tally.push(block)
    ] == events
    swapped.tally.push(reorder(activity, (1, 0)))
    assert all_measures(whole) == all_measures(pieces) == all_measures(swapped, (1, 0))


def test_a_rolling_tally_forgets():
    tally = RollingTotals(Tally(Thresholds(), 2), 500)
    for second in np.split(drawn("##..##" + "." * 14, "..##.." + "." * 14, frames_per_mark=50), 10):
        tally.tally.push(second)
    assert (measure(tally, "duration_s"), measure(tally, "talk_s", 0)) == (5.0, 0.0)
    assert measure(tally, "transfers.count") == 0
    assert measure(tally, "silence_now_s") == 7.0


@given(st.lists(st.integers(-500, 500), min_size=1), st.floats(0, 1))
def test_percentiles_from_histograms_are_exact(values, fraction):
    expected = np.quantile(values, fraction) / 100
    assert percentile(fraction)(Counter(values)) == pytest.approx(expected)


def test_switchboard_has_its_known_timing(shared_data, tmp_path):
    with gzip.open(shared_data / "switchboard" / "switchboard.rttm.gz", "rt") as lines:
        calls = groupby(lines, lambda line: line.split(None, 2)[1])
        tenth = [line for _, call in islice(calls, 0, None, 10) for line in call]
    (tmp_path / "calls.rttm").write_text("".join(tenth))
    tally = new_totals()
    for timings in read_timings(tmp_path / "calls.rttm"):
        tally.tally.push(np.append(TimingRules().apply(timings.activity(), 2), np.int16(-1)))
    assert measure(tally, "silence_share") == pytest.approx(0.184, abs=0.01)
    assert measure(tally, "overlap_share") == pytest.approx(0.038, abs=0.004)
    assert measure(tally, "transfers.median_offset_s") == pytest.approx(0.13, abs=0.015)
    assert measure(tally, "transfers.negative_share") == pytest.approx(1 / 3, abs=0.02)
