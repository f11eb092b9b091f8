"""What one session's report says."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from livedialog.review.session import Review
from livedialog.store.reader import read_session
from livedialog.turns.activity import MISSING
from livedialog.turns.measures import MEASURES
from livedialog.views.report import pages
from tests.helpers import conversation, drawn, read_json
from tests.views.helpers import change_metadata, with_finding, words


def seconds(*lanes):
    return drawn(*lanes, frames_per_mark=100)


def test_hand_worked_headlines(session, report):
    talk = seconds("######...######...", "....####...##...##")
    text = words(report(session("short", talk)))
    assert "Bob interrupted Ann twice, and Ann never interrupted." in text
    assert "Ann did 60% of the talking and Bob 40%. Nobody spoke for 11% of the time" in text
    assert "Ann typically answered 1.00 s after the other had finished (from only 1" in text
    assert "and Bob 0.50 s before (from only 2 responses)" in text
    assert "0:09 Ann's longest turn" not in text and "0:00 Ann's longest turn: 6.00 s" in text


def test_goals_come_first_and_jargon_last(session, report):
    folder = session("talk", conversation(200), ("Coach", "Client"), "--preset", "coaching")
    goals, text = read_json(folder / "summary.json")["goals"], words(report(folder))
    met = sum(goal["verdict"] == "met" for goal in goals)
    top = text.partition("Who spoke when")[0]
    assert 0 < met < 4 and f"{met} of 4 goals met." in top
    assert f"Coach talks {goals[0]['value']:.0%} missed" in top
    plain, _, rest = text.partition("For researchers")
    assert not re.search("median|backchannel|Θ|offset|influence|model", plain)
    assert "A silence of under 200 ms" in rest and "Heldner, M. and Edlund, J. (2010)" in rest


def test_the_note_is_the_same_on_the_page_and_in_the_terminal(run, session, report):
    options = ("--preset", "coaching", "--date", "2027-03-05", "--tag", "week=2")
    folder = session("talk", conversation(60), ("Coach", "Client"), *options)
    status, note, _ = run("report", folder, "--note")
    assert status == 0 and not (folder / "report.html").exists()
    assert note.startswith("Session with Coach and Client. 5 March 2027; 1 min; week: 2.")
    assert " ".join(note.split()) in words(report(folder))
    assert json.loads(run("report", folder, "--note", "--json")[1]) == {"note": note.strip()}


def test_each_phase_has_every_measure(session, report, tmp_path):
    (tmp_path / "phases.csv").write_text("name,start,end\nplay,0,8\nbook,8,16\n")
    talk = seconds("######..#.......", ".......#..######")
    text = words(report(session("talk", talk, ("Ann", "Bob"), "--phases", "phases.csv")))
    assert "Ann Share of the talk 86% 14%" in text
    book = text.partition("Phase: book")[2]
    assert "Talk time 1.00 s 6.00 s" in book
    assert all(each.label in book for each in MEASURES.values() if not each.momentary)


def test_a_parents_silence_is_waiting(session, report):
    talk = seconds("##....#.#........##", "............##.....")
    text = words(report(session("play", talk, ("Mum", "Kid"), "--preset", "parent-child")))
    assert "Mum waited 3 s or more in 2 of 3 chances to wait" in text
    assert "0:09 Mum's longest wait that Kid ended: 3.00 s" in text
    assert "dead air" not in text.lower() and "Long silences" not in text


def test_a_voice_agents_worst_moments(session, report):
    talk = seconds("##...........##########.......##", "...##...#.......##........##....")
    text = words(report(session("call", talk, ("Bot", "Eve"), "--preset", "voice-agent")))
    assert "The longest waits 0:05 Eve waited 8.00 s" in text
    assert "0:16 Bot talked through it, for 7.00 s" in text


@pytest.mark.parametrize("crashed", [False, True])
def test_a_mediation_marks_where_a_dispute_began(session, report, crashed):
    talk = conversation(240)
    for start in range(9000, 16000, 450):
        talk[start : start + 350] = 3
    folder = session("talk", talk, ("Ann", "Bob"), "--preset", "mediation")
    if crashed:
        (folder / "summary.json").unlink()
    text = words(report(folder))
    assert re.search(r"Episodes 1:[123]\d Sounds like dispute", text)
    assert "listen before you judge" in text and "from start to end" in text
    assert "Not shown. It takes audio" in text


def test_a_group_has_a_table_of_interruptions(session, report):
    talk = seconds("########......####", "..##..............", "......######......")
    text = words(report(session("group", talk, ("Ann", "Bob", "Cy"))))
    assert "Bob interrupted Ann once and Cy interrupted Ann once." in text
    assert "Ann interrupted 0 0 Bob interrupted 1 0 Cy interrupted 1 0" in text


@pytest.mark.parametrize(
    ("lanes", "preset", "sentence"),
    [
        (("....", "...."), "coaching", "Nobody was heard"),
        (("????", "????"), "mediation", "is missing"),
        (("###.", "...."), "parent-child", "Only A was heard"),
        (("####", "####"), "voice-agent", "Nobody interrupted"),
        (("##..", "..##", *["...."] * 4), "mediation", "C, D, E and F did not speak"),
    ],
)
@pytest.mark.parametrize("frames", [10, 2000])
def test_sessions_with_little_in_them(session, report, lanes, preset, sentence, frames):
    activity = drawn(*lanes, frames_per_mark=frames)
    folder = session("little", activity, "ABCDEF"[: len(lanes)], "--preset", preset)
    assert sentence in words(report(folder))
    assert "clear rise" not in words(report(folder, folder))


@pytest.mark.parametrize(
    ("preset", "voids"),
    [
        ("mediation", ["overlap", "gaps", "level"]),
        ("voice-agent", ["speakers", "overlap", "gaps", "silence", "level"]),
        ("parent-child", ["speakers"]),
    ],
)
def test_a_voided_figure_is_absent_with_its_reason(replay, session, report, preset, voids):
    folder = session(
        "talk", conversation(320) | np.roll(conversation(320), 90) & 1, "AB", "--preset", preset
    )
    assert "interrupted" in words(report(folder))
    path = report(with_finding(replay, folder, "limits", *voids))
    text = words(path)
    assert "It has limits: fix it. " in text.partition("Who interrupted whom cannot be told")[0]
    assert re.search(r"Interruptions cutting in[^–]*– (\d).* \1 It has limits: fix it\.", text)
    assert "A interrupted" not in path.read_text("utf-8")
    assert ("Someone 0:00" in text) == ("speakers" in voids)
    assert "No fault was found" not in text and "Transitions" not in text


def test_a_fault_is_told_with_its_time(replay, session, report):
    clipping = {
        "kind": "clipping",
        "text": "{speaker} clipped",
        "speaker": 1,
        "spans": [[300, 900]],
    }
    folder = change_metadata(session("talk", conversation(20)), findings=[clipping])
    renamed = replay("renamed", folder, "--names", "X,Y")
    assert "Y clipped. When: 0:03 to 0:09." in words(report(renamed)).partition("Who spoke")[0]


def test_a_folder_left_by_a_crash(session, report):
    activity = conversation(60)
    activity[1000:1500] = MISSING
    folder = session("crashed", activity)
    (folder / "summary.json").unlink()
    endings = {
        "activity.rttm": "SPEAKER crashed 1 60.",
        "turns.csv": "marker,a sigh,20.0,20.0,0.0,,\npause,,5",
        "scores.csv": "61,setting,,adult-child,0.5,0,ok\n61,sett",
    }
    for name, ending in endings.items():
        with (folder / name).open("a") as file:
            file.write(ending)
    text = words(report(folder))
    assert "The session was cut off" in text and "5.00 s is missing" in text
    assert "0:20 Marker 1: a sigh" in text
    assert "Model setting, whole session: " in text


def test_an_old_folder_shows_what_it_logged(report, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "samples" / "session-v1", tmp_path / "old")
    (folder / "model-3.json").unlink()
    text = words(report(folder))
    assert "Model setting, whole session: resembles chat (>99%)" in text
    assert "Model mood, whole session: unlike its training data" in text
    assert "conflict," not in text
    assert "0:17 Alert: monologue_s above 8 (Coach)" in text
    assert "Client one responds to 6.82 ± 5.98" in text
    assert "about 12 dB louder on its own microphone" in text


def test_corrections_are_told(session, report):
    clocks = [("reference", 0, 0), ("corrected", -7000.2, 20.1)]
    entries = [{"state": s, "offset_ms": o, "drift_ppm": d, "jumps": 0} for s, o, d in clocks]
    text = words(report(change_metadata(session("talk", conversation(10)), alignment=entries)))
    assert "7.00 s earlier than the first and drifted by 72 ms an hour (+20 ppm)" in text


def test_folders_are_named_only_on_request(run, session, report, tmp_path):
    folders = [session(f"Smith {n}", conversation(10)) for n in (1, 2)]
    assert run("analyze", *tmp_path.glob("*.rttm"), "--out", "batch")[0] == 0
    for inputs in (folders[:1], folders, ["batch"]):
        assert "Smith" not in report(*inputs).read_text("utf-8")
        assert "Smith 1" in words(report(*inputs, "--show-names"))


def test_only_an_earlier_report_is_replaced(run, session, report, tmp_path):
    folder = session("talk", conversation(10))
    assert report(folder) == report(folder) == folder / "report.html"
    for name in ("mine.html", "mine.pdf"):
        (tmp_path / name).write_text("mine")
        assert run("report", folder, "--out", name)[0] == 2
        assert (tmp_path / name).read_text() == "mine"
    assert "not .docx" in run("report", folder, "--out", "note.docx")[2]


def test_without_a_browser_it_says_how_to_get_a_pdf(run, session, monkeypatch, tmp_path):
    folder = session("talk", conversation(10))
    monkeypatch.setattr(shutil, "which", lambda name: None)
    status, _, message = run("report", folder, "--out", "x.pdf")
    assert status == 2 and "Save as PDF" in message and not (tmp_path / "x.pdf").exists()


def test_bad_input_is_explained(run, session, demo_wav):
    status, _, message = run("report", demo_wav)
    assert status == 2 and "livedialog replay" in message
    folder = session("talk", conversation(10))
    (folder / "summary.json").write_text('{"speakers": 3}')
    status, _, message = run("report", folder)
    assert status == 2 and "is damaged" in message


def test_without_a_fingerprint_only_an_untouched_source_is_played(replay, report, demo_wav):
    source = shutil.copy(demo_wav, "talk.wav")
    folder = replay("talk", source)
    sources = read_json(folder / "session.json")["sources"]
    del sources[0]["fingerprints"]
    assert "A click listens" in words(report(change_metadata(folder, sources=sources)))
    earlier = change_metadata(folder, start_time="2020-01-01T10:00:00+00:00")
    assert "changed or replaced" in words(report(earlier))


def test_the_clients_form_has_no_grades_advice_or_research(replay, session, report):
    options = ("--preset", "coaching", "--tag", "diagnosis=private")
    first = session("talk", conversation(200), ("Coach", "Client"), *options)
    limited = with_finding(replay, first, "limits", "overlap")
    for folders in ([first], [limited], [first, limited]):
        own, clients = report(*folders), report(*folders, "--for-client")
        assert own != clients and "private" in words(own) and "Coach talks" in words(clients)
        assert "private" not in clients.read_text("utf-8")
        assert not re.search(r"(?i)\b(met|missed|target|fix it|researchers)\b", words(clients))
    assert "It has limits." in words(report(limited, "--for-client"))


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for a browser is a script")
@pytest.mark.parametrize("ending", ["%%EOF", "cut off"])
def test_a_browser_that_never_exits_is_not_waited_for(run, session, monkeypatch, tmp_path, ending):
    """Chrome on macOS writes the file and stays; one that crashes leaves a part."""
    browser = tmp_path / "browser"
    browser.write_text(
        "#!/bin/sh\necho $$ > pid\nfor word; do case $word in --print-to-pdf=*) "
        f'echo "%PDF {ending}" > "${{word#*=}}";; esac; done\n'
        + "exec sleep 600\n"
        * (ending == "%%EOF")
    )
    browser.chmod(0o700)
    monkeypatch.setattr(pages, "find_browser", lambda: str(browser))
    monkeypatch.setattr(pages, "_PATIENCE_S", 600)
    monkeypatch.setattr(pages, "_GRACE_S", 0.1)
    status, _, _ = run("report", session("talk", conversation(10)), "--out", "x.pdf")
    assert (status, (tmp_path / "x.pdf").exists()) == ((0, True) if "EOF" in ending else (1, False))
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_record_alone_gives_a_glance(session):
    stored = read_session(session("talk", conversation(60), ("Ann", "Bob"), "--preset", "coaching"))
    review = Review(stored.record(), stored.summary(), stored.analysis())
    html = pages.render("glance", review=review)
    assert "Ann talks" in html and "Who spoke when" in html


def test_a_goal_with_norms_shows_where_the_session_stands(session, report):
    talk = np.tile(seconds("######.....", ".......####"), 10)
    text = words(report(session("talk", talk, ("Coach", "Client"), "--preset", "coaching")))
    assert "60% missed Leave more room Target: 15% to 45% Higher than 8 in 10 consultations" in text


def test_a_miss_never_reads_as_its_limit_in_any_view(run, session, report):
    talk = np.repeat(np.array([1, 0, 2], np.int16), [4540, 100, 5460])
    folder = session("talk", talk, ("Coach", "Client"), "--preset", "coaching")
    assert "Coach talks 45.4% missed" in words(report(folder))
    assert "Coach talks: 45.4%, missed" in run("replay", folder, "--speed", "max")[1]


def test_one_persons_unknown_time_and_its_bounds_are_shown(session, report):
    folder = session("talk", np.tile(seconds("#####.....", ".....#####"), 20))
    change_metadata(folder, unknown=[[], [{"start_s": 10, "end_s": 20}]])
    (folder / "summary.json").unlink()
    text = words(report(folder))
    assert "Not heard: Bob for 10.0 s." in text
    assert re.search(r"Ann did 5\d% \(4\d% to 5\d%\) of the talking", text)


def test_what_a_person_corrected_is_listed(run, session, report):
    folder = session("talk", conversation(60))
    assert run("edit", folder, "--assign", "Bob=10-20", "--exclude", "30-40")[0] == 0
    text = words(report(folder))
    assert "2 corrections" in text and "10.0 s was left out" in text
    assert "0:10 Until 0:20, speech given to Bob. 0:30 Until 0:40, left out." in text
