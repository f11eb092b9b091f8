"""What a second run of analyze does to edits, and to the results of inputs that are gone."""

import json
import os
import shutil
from pathlib import Path

import pytest
import soundfile

import livedialog
from livedialog.batch import running
from tests.audio_files import bursts, write_container
from tests.formats import dialog
from tests.helpers import livedialog as command
from tests.helpers import read_json, read_rows

TALK = dialog.rttm(("MOT", "CHI"))


@pytest.fixture
def analyze(run, tmp_path):
    """Gives each speaker's row of speakers.csv, and the messages."""
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "talk.rttm").write_text(TALK)

    def analyze(*options):
        status, _, errors = run("analyze", "in", "--out", "out", "--jobs", 1, *options)
        assert status == 0, errors
        return {row["speaker"]: row for row in read_rows(Path("out/speakers.csv"))}, errors

    return analyze


def talk(rows):
    return {name: float(row["talk_s"]) for name, row in rows.items()}


@pytest.mark.parametrize("change", ["nothing", "preset", "input", "version"])
def test_edits_outlast_a_new_run(analyze, monkeypatch, change):
    analyze()
    livedialog.edit("out/talk", assign=[("CHI", 1, 3.5)], date="2027-03-14", tags={"visit": "2"})
    livedialog.edit("out/talk", rename={"MOT": "Eve"}, exclude=[(15.8, 18.5)])
    if change == "input":
        Path("in/talk.rttm").write_text(f";; checked\n{TALK}")
    if change == "version":
        monkeypatch.setattr(running, "__version__", "9.0")
    rows, errors = analyze(*["--preset", "parent-child"] * (change == "preset"))
    assert talk(rows) == {"Eve": 5, "CHI": 7.5} and "edits of talk" in errors
    assert next(iter(rows)) == ("Eve" if change == "preset" else "CHI")
    (session,) = read_rows(Path("out/sessions.csv"))
    assert (session["date"], session["visit"]) == ("2027-03-14", "2")
    assert "1.00-3.50 s: speech given to CHI" in session["corrections"]
    turns = read_rows(Path("out/turns.csv"))
    assert [row["corrected"] for row in turns] == ["True", "False", "False", "False"]


def test_who_is_who_is_not_swapped_twice(analyze):
    analyze("--names", "Eve,Tom")
    livedialog.edit("out/talk", rename={"Tom": "Eve", "Eve": "Tom"}, exclude=[(0, 3.6)])
    corrected = talk(analyze("--names", "Eve,Tom")[0])
    assert talk(analyze("--names", "Eve,Tom", "--speakers", "MOT,CHI")[0]) == corrected


def as_format_2(edited):
    """It kept no list of edits. `edit` wrote the tables last, and `analyze` session.json."""
    shutil.rmtree("out/talk/machine", ignore_errors=True)
    Path("out/talk/edits.json").unlink(missing_ok=True)
    metadata = read_json(Path("out/talk/session.json")) | {"format_version": 2, "fingerprint": ""}
    Path("out/talk/session.json").write_text(json.dumps(metadata))
    os.utime(f"out/talk/{'session.json' if edited else 'turns.csv'}", (1e9, 1e9))


@pytest.mark.parametrize("edited_again", [False, True])
def test_what_format_2_edited_in_place_is_kept(analyze, edited_again):
    analyze()
    livedialog.edit("out/talk", rename={"MOT": "Eve"}, date="2027-03-14", tags={"visit": "2"})
    as_format_2(edited=True)
    if edited_again:
        livedialog.edit("out/talk", exclude=[(0, 1)])
    row = analyze()[0]["Eve"]
    assert (row["position"], row["date"], row["visit"]) == ("2", "2027-03-14", "2")


def test_names_that_nobody_edited_give_way_to_new_ones(analyze):
    analyze()
    as_format_2(edited=False)
    assert [*analyze("--names", "Eve,Tom")[0]] == ["Eve", "Tom"]


def test_a_correction_outside_a_new_runs_part_is_kept_but_not_listed(analyze):
    analyze()
    livedialog.edit("out/talk", exclude=[(16, 18.5)])
    analyze("--end", 13)
    assert read_json(Path("out/talk/summary.json"))["corrections"] == []
    assert talk(analyze()[0])["CHI"] == 5


def test_a_recording_keeps_its_folder_when_its_audio_arrives(analyze, demo_audio):
    analyze()
    livedialog.edit("out/talk", rename={"MOT": "Eve"})
    soundfile.write("in/talk.wav", demo_audio[: 19 * 16000], 16000)
    rows, errors = analyze()
    assert rows["Eve"]["recording"] == "talk" and "remain" not in errors


def test_results_of_a_removed_input_are_named_until_they_are_deleted(analyze):
    Path("in/withdrawn.rttm").write_text(TALK)
    analyze()
    Path("in/withdrawn.rttm").unlink()
    assert f"delete {Path('out/withdrawn')}" in analyze()[1]
    shutil.rmtree("out/withdrawn")
    assert not analyze()[1]
    assert not [f for f in Path("out").glob("*.*") if b"withdrawn" in f.read_bytes()]


def test_a_file_that_was_probed_does_not_hang_the_workers(tmp_path):
    for name in ("a", "b"):
        write_container(tmp_path / f"{name}.m4a", [bursts((0.2, 0.6), seconds=1)] * 2)
    (tmp_path / "b.m4a").rename(tmp_path / "b.xyz")
    done = command("analyze", tmp_path, "--out", tmp_path.with_name("probed"), "--jobs", 2)
    assert "2 analysed" in done.stdout
