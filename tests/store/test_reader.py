"""Session folders of every format version open, whole."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import read_json, read_rows

# Written live from the synthetic demo on virtual microphones, with a marker, an alert, an
# unplugging and a model of the user's; from version 2, with goals and phases; in 3, corrected.
# Never write one again: users keep such folders.
SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("session-v*"))
BY_MODELS = ("classes", "class_status", "stretches")  # the built-in ones may be retrained


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "stored"))


def measures(summary):
    kept = {key: value for key, value in summary.items() if key not in (*BY_MODELS, "influence")}
    if "speakers" in kept:
        kept["speakers"] = {name: measures(own) for name, own in kept["speakers"].items()}
    return kept


def within(earlier, later):
    """Later releases add measures. A person's conversational turns count either side.

    A backchannel now neither ends a wait nor is a barge-in.
    """
    if isinstance(earlier, list):
        return len(earlier) == len(later) and all(map(within, earlier, later))
    if not isinstance(earlier, dict):
        return earlier == later
    redefined = {"conversational_turns", "waits", "barge_ins"} if "talk_s" in earlier else set()
    if later.get("cue") == "too uncertain to judge":  # a verdict must now hold between the bounds
        redefined = {"verdict", "cue"}
    return all(within(earlier[key], later[key]) for key in earlier.keys() - redefined)


def own_scores(folder):
    rows = [row for row in read_rows(folder / "scores.csv") if row["model"] == "mood"]
    return [float(row[key] or -1) for row in rows for key in ("probability", "log_likelihood")]


def test_a_replay_gives_its_measures_marker_alerts_and_own_scores(run, stored, tmp_path):
    assert run("replay", stored, "--speed", "max", "--out", "again")[0] == 0
    again = tmp_path / "again"
    before, after = (measures(read_json(folder / "summary.json")) for folder in (stored, again))
    assert before["missing_s"] > 0 and within(before, after)
    for name in ("turns.csv", "alerts.csv"):
        columns = read_rows(stored / name)[0]
        tables = (read_rows(folder / name) for folder in (stored, again))
        rows = [sorted([row[column] for column in columns] for row in table) for table in tables]
        kinds = {row[0] for row in rows[0]} - {"wait", "barge_in"}
        earlier, later = ([row for row in table if row[0] in kinds] for table in rows)
        assert earlier and earlier == later
    assert len(own_scores(stored)) > 100
    assert own_scores(again) == pytest.approx(own_scores(stored), abs=1e-5)


def test_it_can_be_reported_and_exported(run, stored, tmp_path):
    assert run("report", stored, "--out", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(words in page for words in ("Client one", "mood", "mic_b", "monologue_s above 8"))
    assert run("export", stored, "--out", "labels.TextGrid")[0] == 0
    assert "[missing]" in (tmp_path / "labels.TextGrid").read_text("utf-8")
