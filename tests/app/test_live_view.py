"""What the live page and the glance say, on a conversation that is faster than real time."""

import re
from pathlib import Path

import numpy as np

import livedialog
from livedialog.app import listener
from livedialog.app.listener import Listener, LiveView, Run
from livedialog.store.library import Client, Profile
from tests.helpers import drawn, write_conversation


def coach_takes_over(tmp_path):
    """Twenty minutes in which the coach says 20%, and then seven with 90%."""
    listening = np.tile(drawn("##.........", "..########.", frames_per_mark=100), 110)
    talking = np.tile(drawn("#########..", ".........#.", frames_per_mark=100), 40)
    activity = np.concatenate((listening, talking))
    return write_conversation(tmp_path / "talk.rttm", activity, ("Coach", "Client"))


def test_a_goal_shows_the_last_minutes_and_the_glance_nudges_rarely(tmp_path, monkeypatch):
    monkeypatch.setattr("livedialog.inputs.recording._BLOCK_FRAMES", 500)
    nudger, nudged = LiveView(lambda: None), []

    class Watched(LiveView):
        def push(self, update, snapshot):
            super().push(update, snapshot)
            nudged.append((self.state.now_s, nudger.nudge(self.state)))

    view = Watched(lambda: None)
    livedialog.analyze(coach_takes_over(tmp_path), preset="coaching", models=[], sinks=[view])
    words = " ".join(re.sub("<.*?>", " ", view.news("live")["goals"]).split())
    assert re.match(r"Coach talks last 5 min 90% Leave more room .*? Whole session: 39%", words)
    assert "90%" in view.news("glance")["glance"]
    times = [time_s for time_s, nudge in nudged if nudge]
    assert "Leave more room" in {nudge for _, nudge in nudged}
    assert times[0] >= 120 and all(gap <= 5 or gap >= 285 for gap in np.diff(times))
    assert len(times) < 0.06 * len(nudged)


def test_a_session_that_no_page_shows_is_reopened_and_then_saved(monkeypatch):
    monkeypatch.setattr(listener, "_UNSEEN_S", 0)
    reopened = []

    def reopen():
        reopened.append(run.stopping.is_set())
        monkeypatch.setattr(listener, "_UNANSWERED_S", 0)

    run = Run(Client(Path(), Profile("Ann")), "session")
    Listener(None, None, None, reopen)._stay_in_sight(run)
    assert run.stopping.is_set() and reopened == [False]
