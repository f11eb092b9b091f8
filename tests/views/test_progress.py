"""Progress over sessions: their order, who is who, and whether a change is clear."""

import itertools
import json
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from livedialog.review import change_detection
from livedialog.review.change_detection import Estimate
from livedialog.turns.events import Thresholds
from livedialog.turns.tally import Tally
from tests.helpers import conversation, drawn
from tests.views.helpers import change_metadata, with_finding, words


def order(run, *folders):
    return json.loads(run("report", *folders, "--json")[1])["sessions"]


def test_sessions_go_by_date_or_else_by_number(run, session):
    for name in ("week1", "week10", "week9", "before", "after"):
        session(name, conversation(5))
    assert order(run, "week1", "week10", "week9") == ["week1", "week9", "week10"]
    assert order(run, "before", "after") == ["before", "after"]
    for name, date in (("week1", "2027-03-02T10:00+01:00"), ("week10", "2027-02-01")):
        assert run("edit", name, "--date", date)[0] == 0
    assert order(run, "week1", "week10", "week9") == ["week10", "week9", "week1"]


def test_people_are_matched_in_any_letter_case(session, report):
    before = session("before", drawn("######..", ".......#", frames_per_mark=100))
    after = session("after", drawn("###.....", "....#...", frames_per_mark=100), ("BOB", "ann"))
    text = words(report(before, after))
    assert "ann: share of the talk 86% 25% too little to tell" in text.replace("Ann", "ann")
    assert "set beside" not in text


def test_like_phases_are_compared(session, report, tmp_path):
    ann_talks = np.tile(drawn("######..", "......#.", frames_per_mark=50), 30)
    talk = np.concatenate((ann_talks, conversation(120)))
    folders = []
    for name, rows in (("s1", "play,0,120\nbook,120,240"), ("s2", "Book,0,120\nPlay,120,240")):
        (tmp_path / "phases.csv").write_text(f"name,start,end\n{rows}\n")
        folders.append(session(name, talk, ("Ann", "Bob"), "--phases", "phases.csv"))
    whole, _, phases = (
        words(report(*folders)).partition("Session by session")[2].partition("Phase:")
    )
    assert "clear" not in whole
    assert "Ann: share of the talk 86% 4" in phases and "% 86% clear rise" in phases


def test_unlike_sessions_are_remarked_and_not_judged(replay, session, report, tmp_path):
    first, second = (session(f"s{n}", conversation(100, n)) for n in range(2))
    mixed = with_finding(replay, session("s2", conversation(100) & 1), "one_microphone", "overlap")
    (tmp_path / "config.toml").write_text("min_pause_ms = 500")
    group = session("group", conversation(100, speakers=3), ("Eve", "bob", "Cy"))
    text = words(report(first, second, mixed, group))
    assert "Session 3: Measured with one microphone" in text
    assert "Session 3: It has one_microphone: fix it" in text
    assert "Session 4: There were 3 speakers" in text and "did not take part" in text
    assert "min_pause_ms differs (200, 500)" in text
    assert "No clear change" in text and "set beside" not in text


def estimates(activity, measures):
    tally = Tally(Thresholds(), 2)
    totals = change_detection.totals_of(tally, 0, len(activity))
    tally.push(activity)
    return [change_detection.estimate(totals, measure, 0) for measure in measures]


def verdict(values, error=0.05):
    return change_detection.judged([[Estimate(value, error, 9) for value in values]])[0].verdict


def test_pages_on_alike_conversations_seldom_have_a_clear_change():
    measures = ("talk_share", "responses.median_s", "turns.count", "longest_monologue_s")
    sessions = [estimates(conversation(180, seed), measures) for seed in range(60)]
    pages = [
        change_detection.judged([*zip(*pair, strict=True)]) for pair in itertools.pairwise(sessions)
    ]
    verdicts = [{change.verdict for change in page} for page in pages]
    assert not any("too little to tell" in page for page in verdicts)
    assert sum("clear" in page for page in verdicts) <= 0.05 * len(pages)


@pytest.mark.parametrize(
    ("shape", "least", "most"),
    [
        ([0] * 8, 0, 0.05),
        ([0] * 7 + [1], 0, 0.15),
        ([0] * 4 + [1] * 4, 0.9, 1),
        ([0, 0.5, 0.8] + [1] * 5, 0.9, 1),
    ],
    ids=["flat", "one odd day", "step", "plateau"],
)
def test_steps_and_plateaus_are_found_and_days_that_differ_are_not(shape, least, most):
    days = np.random.default_rng(0).normal(shape, 0.14, (300, 8))
    assert least <= np.mean([verdict(row) == "clear" for row in days]) <= most


def test_many_measures_make_no_more_pages_with_a_change():
    pages = np.random.default_rng(0).standard_normal((100, 12, 8))
    found = [
        change_detection.judged([[Estimate(v, 0.1, 9) for v in row] for row in each])
        for each in pages
    ]
    assert sum(any(change.verdict == "clear" for change in page) for page in found) <= 5


@given(st.lists(st.floats(0, 3), min_size=2, max_size=14))
def test_a_change_sets_earlier_sessions_against_later_ones(values):
    (change,) = change_detection.judged([[Estimate(value, 0.05, 9) for value in values]])
    assert change.first.sessions[0] == 0 and change.later.sessions[-1] == len(values) - 1
    assert change.first.sessions[-1] < change.later.sessions[0]
    assert change.later.value == pytest.approx(np.mean([values[n] for n in change.later.sessions]))


def test_a_hand_worked_change():
    # Errors of 3 and 4 make 5, with 16.7 degrees of freedom: at 4%, clear from 2.23 times that.
    found = [
        change_detection.judged([[Estimate(0, 3, 9), Estimate(x, 4, 9)]])[0] for x in (11, -11.3)
    ]
    assert [change.verdict for change in found] == ["within chance", "clear"]


def answering_after(seconds, seed):
    """Bob's answers come about so late."""
    rng, periods = np.random.default_rng(seed), []
    for _ in range(20):
        periods += [(1, 2), (0, seconds * rng.uniform(0.8, 1.2)), (2, 2), (0, 2.5 - seconds)]
    return np.concatenate([np.full(round(100 * s), state, np.int16) for state, s in periods])


def test_improving_and_then_holding_is_told_charted_and_tabled_in_full(session, report):
    course = (1.97, 0.91, 0.69, 0.64, 0.57, 0.6, 0.61, 0.65, 0.6, 0.62, 0.58, 0.63, 0.6)
    weeks = [session(f"week{n}", answering_after(s, n)) for n, s in enumerate(course)]
    path = report(*weeks)
    told = r"Bob: typical response time: a clear fall, from [12]\.\d\d s in session 1 to 0\.6"
    assert re.search(told, words(path))
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    charted = [each.contents[0] for each in page.select("figcaption")]
    assert "Bob: typical response time" in charted[:3]
    assert not any("interruptions" in title for title in charted)
    columns = [each.text for each in page.select("thead th")]
    assert columns == [*map(str, range(1, 14)), "Change"]


@pytest.mark.parametrize("by", ["names", "tag"])
def test_no_trend_is_drawn_through_different_families(session, report, by):
    folders = [
        session(f"s{n}", answering_after(seconds, n), ("Mum", kid if by == "names" else "Kid"))
        for n, (kid, seconds) in enumerate(zip("WXYZ", (2, 1.5, 1, 0.5), strict=True))
    ]
    for n, folder in enumerate(folders * (by == "tag")):
        change_metadata(folder, tags={"Family": str(n)})
    text = words(report(*folders))
    assert "of different people, so no change is judged" in text and "clear fall" not in text
