"""Sinks, and the state that views render."""

import threading

import msgspec
import numpy as np
import pytest

import livedialog
from livedialog.inputs.opening import open_recording
from livedialog.inputs.recording import Selection
from livedialog.session.config import configure, set_up
from livedialog.session.sinks import Sink
from livedialog.session.start import Storage, replaying
from livedialog.session.state import State, StateKeeper
from livedialog.store.layout import Folder
from livedialog.store.reader import read_session
from tests.helpers import conversation, drawn, write_conversation


def replayed(tmp_path, activity, *sinks, **flags):
    recording = open_recording([write_conversation(tmp_path / "t.rttm", activity)], Selection())
    setup, storage = (
        set_up(configure(None, flags, recording, None)),
        Storage(lambda: Folder(tmp_path / "o")),
    )
    with replaying(recording, Selection(), setup, storage) as session:
        return session.run(*sinks)


class Kept(livedialog.EventSink):
    def __init__(self):
        self.events, self.threads = [], set()

    def on_event(self, event):
        self.events.append(event)
        self.threads.add(threading.current_thread())

    def on_summary(self, summary):
        self.summary = summary


@pytest.mark.parametrize("method", ["push", "finish", "on_event", "on_summary"])
def test_a_sink_that_fails_costs_the_folder_and_other_sinks_nothing(tmp_path, caplog, method):
    base = Sink if method in vars(Sink) else livedialog.EventSink
    broken = type("Broken", (base,), {method: lambda *arguments: 1 / 0})
    summary = replayed(tmp_path, conversation(1000), broken(), kept := Kept())
    assert "Broken failed" in caplog.text
    assert read_session(tmp_path / "o").summary() == summary
    assert kept.summary == summary.as_json()
    assert kept.events == livedialog.analyze(tmp_path / "t.rttm").events()
    assert threading.current_thread() not in kept.threads


def test_the_state_is_plain_data_and_tells_the_recent_from_the_total(tmp_path):
    early, late = drawn("##........", "...######."), drawn("#########.", ".........#")
    activity = [*early.tolist() * 180, *late.tolist() * 30]

    goals = [{"measure": "talk_share", "speaker": 1, "at_most": 0.4}]
    replayed(tmp_path, np.int16(activity).repeat(100), keeper := StateKeeper(), goals=goals)
    state = keeper.state
    assert [(goal.value, goal.verdict) for goal in (*state.goals, *state.recent_goals)] == [
        (pytest.approx(0.362, abs=1e-3), "met"),
        (0.9, "above"),
    ]
    assert state.labelled == 210_000 and state.activity[-101:].tolist() == [1] + [2] * 100
    text = msgspec.json.encode(state)
    assert msgspec.json.encode(msgspec.json.decode(text, type=State)) == text
