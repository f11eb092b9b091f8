"""Corrections: every figure follows them, and none is ever lost."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import livedialog
from livedialog.findings import Finding
from livedialog.formats.rttm import write_rttm
from livedialog.session.edit_history import edits_of
from livedialog.store.layout import RESULTS
from livedialog.store.reader import read_session
from livedialog.turns.activity import EXCLUDED, MISSING, mark_unknown
from livedialog.turns.timings import Timings
from tests.formats import dialog
from tests.helpers import conversation, drawn, read_json, read_rows, write_conversation

NAMES = ("Coach", "Client")
SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("session-v*"))


@pytest.fixture(autouse=True, scope="module")
def no_waiting_for_the_disk():
    """Only a power cut needs it, and it is most of these tests' time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: None)
        yield


def stored_session(folder, activity, names=NAMES, **more):
    source = write_conversation(folder.with_suffix(".rttm"), activity, names)
    livedialog.analyze(source, out=folder, preset="coaching", **more)
    return folder


@pytest.fixture
def session(tmp_path):
    """The coach talks 0-20 and 30-41 s, the client 21-29 and 42-53 s."""
    coach, client = "#" * 20 + "." * 10 + "#" * 11 + "." * 19, "." * 21 + "#" * 8 + "." * 13
    lanes = drawn(coach, client + "#" * 11 + "." * 7, frames_per_mark=100)
    return stored_session(tmp_path / "o", lanes, date="2027-03-14", tags={"family": "12"})


def contents(folder):
    return {name: (folder / name).read_bytes() for name in RESULTS if (folder / name).exists()}


def talk(folder):
    return {n: own["talk_s"] for n, own in read_json(folder / "summary.json")["speakers"].items()}


def test_assigned_speech_moves_and_the_details_stay(run, session):
    assert run("edit", session, "--assign", "client=0:29.5-41.5")[0] == 0
    summary, metadata = (read_json(session / name) for name in ("summary.json", "session.json"))
    assert talk(session) == {"Coach": 20, "Client": 30}
    assert (summary["goals"][0]["value"], summary["goals"][0]["verdict"]) == (0.4, "met")
    assert [each["text"] for each in summary["corrections"]] == ["speech given to Client"]
    assert (metadata["date"], metadata["tags"]) == ("2027-03-14", {"family": "12"})
    assert talk(session / "machine") == {"Coach": 31, "Client": 19}


def test_excluded_time_counts_in_no_figure_and_costs_no_verdict(run, session):
    assert run("edit", session, "--exclude", "0-20", "--exclude", "55-1:30")[0] == 0
    summary = read_json(session / "summary.json")
    assert talk(session) == {"Coach": 11, "Client": 19}
    assert [summary[key] for key in ("duration_s", "excluded_s", "missing_s")] == [35, 25, 0]
    assert (summary["goals"][0]["verdict"], summary["bounds"]) == ("met", {})


def test_roles_follow_swapped_names(run, session):
    change = ("--rename", "Coach=Client", "--rename", "Client=Coach")
    assert run("edit", session, *change)[0] == 0
    goal = read_json(session / "summary.json")["goals"][0]
    assert (goal["goal"], goal["value"], goal["verdict"]) == ("Coach talks", 0.38, "met")


def test_a_presets_role_goes_to_whoever_is_given_its_name(run, tmp_path):
    folder = stored_session(tmp_path / "o", conversation(40), "AB")
    before = talk(folder)
    assert run("edit", folder, "--names", "Client,Coach")[0] == 0
    assert talk(folder) == {"Coach": before["B"], "Client": before["A"]}
    assert read_json(folder / "summary.json")["goals"][0]["speaker"] == "Coach"


@pytest.mark.parametrize("ending", ["rttm", "TextGrid", "eaf", "txt"])
def test_exported_labels_come_back_corrected(run, session, tmp_path, ending):
    other = Path(shutil.copytree(session, tmp_path / "other"))
    livedialog.edit(other, assign=[("Client", 0, 10)], exclude=[(45, 50)])
    assert run("export", other, "--out", f"labels.{ending}")[0] == 0
    assert run("edit", session, "--labels", f"labels.{ending}")[0] == 0
    ours, theirs = (read_json(each / "summary.json") for each in (session, other))
    assert ours.pop("corrections") != theirs.pop("corrections")
    assert ours == theirs


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("--assign", "Nobody=0-5"), "no speaker 'Nobody'"),
        (("--assign", "Coach=55-58"), "no speech"),
        (("--assign", "Coach=5"), "NAME=START-END"),
        (("--exclude", "9-3"), "end after"),
        (("--exclude", "100-200"), "outside the session"),
        (("--labels", "strangers.rttm"), "no speaker 'X'"),
        (("--labels", "longer.rttm"), "this session's"),
        (("--undo",), "no edit"),
        (("--undo", "--tag", "a=1"), "no other change"),
    ],
)
def test_a_wrong_edit_is_refused_and_changes_nothing(run, session, change, words):
    write_conversation(Path("strangers.rttm"), conversation(30), "XY")
    write_conversation(Path("longer.rttm"), conversation(90), NAMES)
    before = contents(session)
    status, _, error = run("edit", session, *change)
    assert (status, contents(session)) == (2, before)
    assert words in error


SPANS = st.tuples(st.integers(0, 5800), st.integers(30, 1500)).map(
    lambda span: (span[0] / 100, sum(span) / 100)
)
STEPS = st.one_of(
    st.tuples(st.sampled_from("XYZ"), SPANS).map(lambda step: {"assign": [(step[0], *step[1])]}),
    SPANS.map(lambda span: {"exclude": [span]}),
    st.permutations("XYZ").map(lambda new: {"rename": dict(zip("XYZ", new, strict=True))}),
    st.integers(0, 9).map(lambda seed: {"labels": seed}),
    st.just({"tags": {"week": "2"}}),
)


@settings(max_examples=10)
@given(st.lists(STEPS, min_size=1, max_size=5))
def test_any_corrections_equal_a_fresh_replay_and_can_all_be_undone(tmp_path_factory, steps):
    here, activity = tmp_path_factory.mktemp("edits"), conversation(60, speakers=3)
    activity[1000:1200] = MISSING
    mark_unknown(activity, 2, slice(3000, 3400), 3)
    folder = stored_session(here / "o", activity, "XYZ")
    original = contents(folder)
    for step in steps:
        if "labels" in step:
            labels = conversation(60, step["labels"], speakers=3)
            step = {"labels": write_conversation(here / "labels.rttm", labels, "ZXY")}
        try:
            livedialog.edit(folder, **step)
        except livedialog.InputError as error:
            assert "no speech" in str(error)
    (here / "corrected.rttm").write_text(write_rttm(read_session(folder).timings()))
    fresh = livedialog.analyze(here / "corrected.rttm", out=here / "fresh", preset="coaching")
    assert read_json(folder / "summary.json") | {"corrections": []} == fresh.summary
    for name in ("scores.csv", "influence.csv", "turns.csv", "alerts.csv"):
        assert read_rows(folder / name) == read_rows(here / "fresh" / name)
    for _ in edits_of(folder):
        livedialog.undo(folder)
    assert contents(folder) == original
    assert not (folder / "machine").exists()


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_folder_of_any_format_is_corrected_and_restored(run, sample, tmp_path):
    folder = Path(shutil.copytree(sample, tmp_path / "o"))
    before, scores = talk(folder), read_rows(folder / "scores.csv")
    assert run("edit", folder, "--tag", "week=2")[0] == 0
    assert talk(folder) == before
    assert edits_of(sample) or read_rows(folder / "scores.csv") == scores
    assert run("edit", folder, "--assign", "Coach=0-50")[0] == 0
    assert talk(folder)["Client one"] == 0
    assert "mood" in read_json(folder / "summary.json")["classes"]
    assert run("report", folder)[0] == 0
    assert "Removed report.html" in run("edit", folder, "--undo")[1]
    for _ in edits_of(folder):
        assert run("edit", folder, "--undo")[0] == 0
    assert contents(folder) == contents(sample / "machine" if edits_of(sample) else sample)


def test_a_replay_of_a_corrected_folder_with_audio_keeps_the_corrections(demo_audio, tmp_path):
    livedialog.analyze(demo_audio, rate=16000, out=tmp_path / "o", record=True)
    edited = livedialog.edit(tmp_path / "o", assign=[("A", 0, 20)], rename={"A": "B", "B": "A"})
    again = livedialog.analyze(tmp_path / "o").summary
    assert again["corrections"] == edited.summary.as_json()["corrections"]
    assert again["speakers"]["A"]["talk_s"] == edited.summary.value("talk_s", "A")


def test_analyze_with_another_preset_keeps_the_edits(run):
    write_conversation(Path("in/talk.rttm"), conversation(60))
    assert run("analyze", "in", "--out", "out")[0] == 0
    folder = next(Path("out").glob("*/session.json")).parent
    assert run("edit", folder, "--names", "Ann,Bob", "--assign", "Bob=0-30", "--tag", "a=1")[0] == 0
    edited = talk(folder)
    assert run("analyze", "in", "--out", "out", "--preset", "coaching")[0] == 0
    assert (talk(folder), read_json(folder / "session.json")["tags"]) == (edited, {"a": "1"})
    assert read_json(folder / "summary.json")["goals"][0]["speaker"] == "Ann"
    assert run("edit", folder, "--undo")[0] == 0
    assert read_json(folder / "summary.json")["goals"][0]["speaker"] == "A"


def test_edits_side_by_side_all_hold(session):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda at: livedialog.edit(session, exclude=[(at, at + 1)]), range(0, 12, 2)))
    assert (len(edits_of(session)), talk(session)["Coach"]) == (6, 25)
    assert read_session(session).summary().value("excluded_s") == 6


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("undoing", [False, True])
def test_a_kill_at_any_write_leaves_the_old_session_or_the_new(tmp_path, undoing):
    session = stored_session(tmp_path / "o", conversation(12), models=[])

    def change(folder):
        (livedialog.undo if undoing else lambda f: livedialog.edit(f, exclude=[(0, 9)]))(folder)

    if undoing:
        livedialog.edit(session, exclude=[(0, 9)])
    change(done := Path(shutil.copytree(session, tmp_path / "done")))
    seen = []
    for write in count():
        folder = Path(shutil.copytree(session, tmp_path / f"killed-{write}"))
        if not (child := os.fork()):
            _kill_at(write)
            try:
                change(folder)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        read_session(folder).record()
        seen.append([contents(session), contents(done)].index(contents(folder)))
        assert len(edits_of(folder)) == (seen[-1] != undoing)
        if not status:
            break
    assert seen == sorted(seen) and seen.count(0) > 5 and seen.count(1) > 5


def _kill_at(write):
    """Before this process's write of that number."""
    writes = count()

    def hook(event, arguments):
        is_opening = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_write = is_opening or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
        if is_write and next(writes) == write:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def test_a_live_session_is_edited_only_once_it_no_longer_runs(demo_audio, tmp_path):
    monitor = livedialog.Monitor(16000, out=tmp_path / "o")
    monitor.feed(demo_audio)
    with pytest.raises(livedialog.InputError, match="still running"):
        livedialog.edit(tmp_path / "o", tags={"a": "1"})
    monitor.finish()
    (tmp_path / "o" / "summary.json").unlink()  # as a crash leaves it
    edited = livedialog.edit(tmp_path / "o", tags={"a": "1"})
    assert edited.summary.as_json()["speakers"] == monitor.summary()["speakers"]


def test_labels_that_were_exported_earlier_undo_no_exclusion_and_no_phases(run, tmp_path):
    folder = stored_session(tmp_path / "o", conversation(60), phases=[("first", 0, 30)])
    assert run("export", folder, "--out", "early.eaf")[0] == 0
    before = livedialog.edit(folder, exclude=[(0, 20)], phases=[("second", 30, 50)]).summary
    after = livedialog.edit(folder, labels="early.eaf").summary
    assert (after.value("excluded_s"), after.figures) == (20, before.figures)
    assert [(each.name, each.start_s, each.end_s) for each in after.phases] == [("second", 30, 50)]


def test_one_edit_knows_people_by_their_old_names_and_their_new(session, tmp_path):
    labels = write_conversation(tmp_path / "new.rttm", drawn("#.", ".#", frames_per_mark=900), "YX")
    livedialog.edit(session, names=["X", "Y"], labels=labels, assign=[("Client", 9, 12)])
    assert talk(session) == {"X": 6, "Y": 12}


@pytest.mark.parametrize(
    "change", [{"exclude": (1, 5)}, {"exclude": [(1, 1.001)]}, {"names": "XY"}, {"assign": ["X"]}]
)
def test_arguments_of_another_shape_are_refused(session, change):
    with pytest.raises(livedialog.InputError):
        livedialog.edit(session, **change)


def test_a_replay_holds_no_earlier_name_even_where_roles_were_guessed(run, tmp_path):
    Path("talk.rttm").write_text(dialog.rttm(("Quentin", "Zebedee")))
    livedialog.analyze("talk.rttm", out="o", preset="coaching")
    assert "took X for" in livedialog.edit("o", names=["X", "Y"]).summary.warnings[0]
    livedialog.analyze("o", out="clean")
    assert not [file for file in Path("clean").iterdir() if b"Quentin" in file.read_bytes()]


def test_numpys_numbers_are_times(session):
    assert livedialog.edit(session, exclude=np.array([[0, 9]])).summary.value("excluded_s") == 9


def test_a_model_learns_from_corrected_sessions_with_unknown_time(tmp_path):
    for seed in range(6):
        mark_unknown(activity := conversation(60, seed), 1, slice(100, 300), 2)
        folder = stored_session(tmp_path / f"{seed}", activity, models=[])
        livedialog.edit(folder, exclude=[(10, 20)])
    rows = [f"{seed},{'ab'[seed % 2]}" for seed in range(6)]
    (tmp_path / "all.csv").write_text("\n".join(["path,label", *rows]))
    assert livedialog.train(tmp_path / "all.csv", "mood").model.classes == ("a", "b")


def test_an_alerts_title_follows_a_new_name(tmp_path):
    alert = {"name": "{speaker} goes on", "measure": "monologue_s", "above": 3}
    folder = stored_session(tmp_path / "o", conversation(40), alerts=[alert])
    edited = livedialog.edit(folder, names=["X", "Y"])
    titles = {row["alert"] for row in read_rows(folder / "alerts.csv")}
    assert titles == {each.alert for each in edited.summary.alerts} == {"X goes on", "Y goes on"}


def test_a_voice_that_was_left_out_can_be_given_to_somebody(tmp_path):
    activity = drawn("##......##", "...##.....", frames_per_mark=100)
    activity[600:700] = EXCLUDED
    labels = Timings.from_activity("talk", NAMES, activity)
    labels = replace(labels, findings=(Finding("other_voice", "Somebody else spoke"),))
    livedialog.analyze(labels, out=tmp_path / "o")
    livedialog.edit(tmp_path / "o", exclude=[(8, 9)])
    summary = livedialog.edit(tmp_path / "o", assign=[("Client", 5.5, 9)]).summary
    assert (summary.value("talk_s", "Client"), summary.value("excluded_s")) == (3, 1)
