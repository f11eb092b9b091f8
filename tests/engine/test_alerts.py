from pathlib import Path

import numpy as np
import pytest

import livedialog
from livedialog.engine.pipeline import Pipeline
from livedialog.engine.updates import Scope, Setup
from livedialog.settings import Goal, Settings
from livedialog.turns.activity import mark_unknown
from livedialog.turns.events import Level
from tests.helpers import conversation, drawn, random_blocks, read_rows, write_conversation


@pytest.fixture
def changes(tmp_path):
    def changes(activity, **rule):
        path = write_conversation(tmp_path / "talk.rttm", activity)
        events = livedialog.analyze(path, alerts=[rule]).events()
        return [
            (event.time_s, event.speaker, event.raised)
            for event in events
            if isinstance(event, livedialog.AlertChange)
        ]

    return changes


def seconds(*lanes):
    return drawn(*lanes, frames_per_mark=100)


def test_a_monologue_outlasts_backchannels_and_ends_with_a_reply(changes):
    activity = seconds("#####.#########.....", "...#...........#####")
    assert changes(activity, measure="monologue_s", above=10) == [(11, "A", True), (17, "A", False)]


def test_the_hold_time_delays_an_alert_and_a_brief_breach_raises_none(changes):
    activity = seconds("#...#.........#", ".............#.")
    raised = changes(activity, measure="silence_now_s", above=1, hold_s=3)
    assert raised == [(10, None, True), (14, None, False)]


@pytest.mark.parametrize("seed", range(3))
def test_alerts_levels_and_figures_of_a_part_do_not_depend_on_the_blocks(seed):
    activity, levels = conversation(60, seed), [Level(100 * n, 0, -n) for n in range(60)]
    mark_unknown(activity, 1, slice(2000, 2150), 2)
    rules = Goal("turns.count", above=3, window_s=10), Goal("monologue_s", above=3)
    setup = Setup(Settings(("A", "B"), models=(), alerts=rules), (), Scope(137, 5550))

    def results(blocks):
        pipeline, changes, end = Pipeline(setup), [], 0
        for block in blocks:
            start, end = end, end + len(block)
            changes += pipeline.push(block, levels[start // 100 : end // 100]).alerts
        return changes, pipeline.summary().figures

    changes, figures = results([activity])
    assert changes and (changes, figures) == results(random_blocks(activity, seed, 300))


def test_a_class_alert_needs_a_believable_probability(changes):
    assert changes(np.zeros(3000, np.int16), measure="setting.chat", below=1) == []


def test_a_gate_does_not_pass_because_nothing_was_measured(changes):
    rule = {"measure": "transfers.p95_offset_s", "speaker": "B", "above": 1, "whole_session": True}
    assert changes(seconds("#####", "....."), **rule) == [(5, "B", True)]
    assert changes(seconds("##...", "...##"), **rule) == []


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"measure": "monolog_s"}, "Did you mean 'monologue_s'"),
        ({"measure": "talk_s", "speaker": "agent"}, "no speaker is called 'agent'"),
        ({"measure": "overlap_s", "speaker": "A"}, "of everyone"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(changes, rule, words):
    with pytest.raises(livedialog.InputError, match=words):
        changes(conversation(9), above=1, **rule)


def test_analyze_can_fail_on_alerts_also_when_it_resumes(run, tmp_path):
    write_conversation(tmp_path / "calls" / "slow.rttm", seconds("##.....", ".....##"))
    Path("config.toml").write_text(
        '[[alerts]]\nmeasure = "transfers.p95_offset_s"\nabove = 2\nwhole_session = true'
    )
    assert run("analyze", "calls", "--out", "out")[0] == 0
    status, _, errors = run("analyze", "calls", "--out", "out", "--fail-on-alert")
    assert (status, errors) == (1, "slow: alert: transfers.p95_offset_s above 2: was 3 s\n")
    assert [row["value"] for row in read_rows(Path("out/slow/alerts.csv"))] == ["3.0"]


def test_a_limit_that_a_model_never_passes_is_named_at_the_start(run, tmp_path):
    talk = write_conversation(tmp_path / "talk.rttm", conversation(10))
    for above, is_futile in ((1, True), (0.9, False)):
        (tmp_path / "config.toml").write_text(f'[[alerts]]\nmeasure = "chat"\nabove = {above}')
        _, printed, _ = run("replay", talk, "--speed", "max")
        assert ("cannot work: setting never gives over 1" in printed) == is_futile
