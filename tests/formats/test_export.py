"""Export and replay gives the same session, in every format."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from livedialog.formats.timing_files import ENDINGS, exported_text, read_timings
from livedialog.turns.activity import EXCLUDED, MISSING, mark_unknown
from livedialog.turns.timings import Timings
from tests.helpers import activities, conversation, read_json, write_conversation

ODD_NAMES = [
    "<NA>",
    "[missing]",
    "[end]",
    "[excluded]",
    "UNK",
    "who?",
    "EE1",
    "default",
    "a",
    "A",
    "A.",
    "a: b",
    '"x"',
    "50%20",
    "1",
]
ODD_NAMES += ["Dr. Zoë Ng", "x - words", "<b>&amp;", "a,b;c", ";;", "item [1]:", "\\", "a\xa0b"]
any_name = st.text(min_size=1, max_size=8).filter(lambda name: "\0" not in name)
one_name = st.sampled_from(ODD_NAMES) | any_name
two_names = st.lists(one_name, min_size=2, max_size=2, unique=True)
ONE_UNKNOWN = np.array([0, 2, 0, 1], np.int16)
mark_unknown(ONE_UNKNOWN, 0, slice(0, 2), 2)
mark_unknown(ONE_UNKNOWN, 1, slice(2, 4), 2)
STATES = (0, 1, 2, 3, MISSING, EXCLUDED, *ONE_UNKNOWN.tolist())


def test_the_unknown_time_of_somebody_renamed_is_everybodys(tmp_path):
    timings = Timings.from_activity("talk", ("Ann", "Bob"), np.array([1, 2, ONE_UNKNOWN[0]]))
    path = tmp_path / "talk.TextGrid"
    path.write_text(exported_text(timings, "textgrid").replace('"Ann"', '"Anna"'))
    assert read_timings(path)[0].activity().tolist() == [1, 2, MISSING]


@pytest.mark.parametrize("form", ENDINGS)
@given(activity=activities(max_periods=12, states=STATES), names=two_names)
def test_any_activity_and_any_names_come_back(tmp_path_factory, form, activity, names):
    path = tmp_path_factory.getbasetemp() / f"exported{ENDINGS[form]}"
    path.write_text(exported_text(Timings.from_activity("my talk", names, activity), form), "utf-8")
    (back,) = read_timings(path)
    assert back.speakers == tuple(names)
    assert back.activity().tolist() == activity.tolist()


@pytest.mark.parametrize("form", ENDINGS)
def test_six_speakers_come_back(tmp_path, form):
    activity = np.arange(64, dtype=np.int16).repeat(30)
    path = tmp_path / f"six{ENDINGS[form]}"
    path.write_text(exported_text(Timings.from_activity("six", "FEDCBA", activity), form), "utf-8")
    (back,) = read_timings(path)
    assert (back.speakers, back.activity().tolist()) == (tuple("FEDCBA"), activity.tolist())


@pytest.fixture
def session(run, tmp_path):
    """Zoë comes first though her name sorts last; a part is missing, and the end is silent."""
    activity = conversation(40)
    activity[1000:1300], activity[-400:] = MISSING, 0
    source = write_conversation(tmp_path / "talk.rttm", activity, ("Zoë Ng", "<Al>"))
    assert run("replay", source, "--speed", "max", "--out", "first")[0] == 0
    return tmp_path / "first"


@pytest.mark.parametrize("form", ENDINGS)
def test_replaying_an_export_gives_the_same_summary(run, session, form):
    assert run("export", session, "--format", form)[0] == 0
    path = session / f"first{ENDINGS[form]}"
    assert run("replay", path, "--speed", "max", "--out", "second")[0] == 0
    summary = read_json(session / "summary.json")
    assert summary["missing_s"] == 3 and summary["duration_s"] == 40
    assert read_json(session.parent / "second" / "summary.json") == summary


def test_a_part_of_a_recording_keeps_its_clock(run, session, demo_wav):
    part = ("--start", "10.5", "--end", "30")
    assert run("replay", demo_wav, "--speed", "max", "--out", "part", *part)[0] == 0
    advice = run("export", "part", "--out", "part.eaf")[1]
    first = read_json(session.parent / "part" / "summary.json")
    assert run(*advice.partition("it: livedialog ")[2].split())[0] == 0
    assert read_json(session.parent / "part" / "summary.json")["speakers"] == first["speakers"]
    assert run("replay", "part.eaf", "--start", "10.5", "--speed", "max", "--out", "again")[0] == 0
    again = read_json(session.parent / "again" / "summary.json")
    assert first["duration_s"] == again["duration_s"] == 19.5
    for name, measures in first["speakers"].items():
        differing = {key for key in measures if measures[key] != again["speakers"][name][key]}
        assert all("level" in key for key in differing)  # which needs the audio


def test_corrections_are_never_overwritten(run, session):
    path = session.parent / "mine.TextGrid"
    path.write_text("hours of work")
    status, _, message = run("export", session, "--out", path)
    assert (status, path.read_text()) == (2, "hours of work")
    assert "exists" in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [((), "say which format"), (("--format", "eaf", "--out", "a.rttm"), "must end in .eaf")],
)
def test_the_format_must_be_clear(run, session, options, cause):
    status, _, message = run("export", session, *options)
    assert status == 2 and cause in message


def test_the_elan_export_links_the_sound(run, tmp_path, demo_audio):
    source = tmp_path / "my talk.wav"
    soundfile.write(source, demo_audio[:160000], 16000)
    for out, flags, linked in (("a", (), "../my talk.wav"), ("b", ("--record",), "./audio.wav")):
        run("replay", source, "--speed", "max", "--out", out, *flags)
        assert run("export", out, "--format", "eaf")[0] == 0
        link = ElementTree.parse(f"{out}/{out}.eaf").find("HEADER/MEDIA_DESCRIPTOR")
        assert (link.get("RELATIVE_MEDIA_URL"), link.get("MIME_TYPE")) == (linked, "audio/x-wav")


def test_elans_links_keep_their_times(run, tmp_path, demo_audio):
    def links(*arguments):
        shutil.rmtree("s", ignore_errors=True)
        run("replay", *arguments, "--speed", "max", "--out", "s")
        if "--record" in arguments:
            (tmp_path / "a.wav").unlink()
        assert run("export", "s", "--format", "eaf")[0] == 0
        found = ElementTree.parse("s/s.eaf").iter("MEDIA_DESCRIPTOR")
        return [(link.get("RELATIVE_MEDIA_URL"), link.get("TIME_ORIGIN")) for link in found]

    soundfile.write("a.wav", demo_audio[:160000, 0], 16000)
    soundfile.write("b.wav", demo_audio[:160000, 1], 16000)
    assert links("a.wav", "b.wav", "--offset-ms", 250) == [("../a.wav", None), ("../b.wav", "250")]
    assert links("a.wav", "b.wav", "--record", "--start", 4) == [("./audio.wav", "-4000")]


def test_a_batch_is_exported_whole_and_corrections_are_kept(run, tmp_path):
    for seed, name in enumerate("ab"):
        write_conversation(tmp_path / "in" / f"{name}.rttm", conversation(20, seed))
    assert run("analyze", "in", "--out", "batch", "--jobs", 1)[0] == 0
    assert run("export", "batch", "--format", "textgrid", "--out", "grids")[0] == 0
    (back,) = read_timings(tmp_path / "grids" / "b.TextGrid")
    assert back.activity().tolist() == conversation(20, 1).tolist()
    (tmp_path / "grids" / "a.TextGrid").write_text("hours of work")
    (tmp_path / "grids" / "b.TextGrid").unlink()
    status, _, message = run("export", "batch", "--format", "textgrid", "--out", "grids")
    assert status == 2 and "kept" in message and (tmp_path / "grids" / "b.TextGrid").exists()
    assert (tmp_path / "grids" / "a.TextGrid").read_text() == "hours of work"


def test_other_readers_open_the_exports(run, session):
    for name in ("a.TextGrid", "a.eaf"):
        run("export", session, "--out", name)
    grid = textgrid.openTextgrid("a.TextGrid", includeEmptyIntervals=False)
    assert (grid.tierNames, grid.maxTimestamp) == (("Zoë Ng", "<Al>", "[missing]"), 40)
    root = ElementTree.parse("a.eaf").getroot()
    times = [int(slot.get("TIME_VALUE")) for slot in root.iter("TIME_SLOT")]
    assert times == sorted(times)
    assert len(times) == 2 * sum(len(tier.entries) for tier in grid.tiers)


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat on the PATH")
@pytest.mark.parametrize("saving", ["text", "short text"])
def test_a_textgrid_corrected_in_praat(run, session, saving):
    run("export", session, "--out", "a.TextGrid")
    script = session.parent / "correct.praat"
    script.write_text(
        'Read from file: "a.TextGrid"\n'
        'Set interval text: 1, 2, ""\n'
        "Insert boundary: 2, 37.123456\nInsert boundary: 2, 39\n"
        'added = Get interval at time: 2, 38\nSet interval text: 2, added, "say ""hi"""\n'
        'Insert point tier: 1, "notes"\nInsert point: 1, 0.00001, "check"\n'
        f'Save as {saving} file: "b.TextGrid"\n'
    )
    subprocess.run(["praat", "--no-pref-files", "--run", script], check=True, timeout=60)
    (before,), (after,) = (read_timings(session.parent / f"{name}.TextGrid") for name in "ab")
    assert (after.speakers, after.frames) == (before.speakers, before.frames)
    assert after.spurts[0].tolist() == before.spurts[0][1:].tolist()
    assert after.spurts[1].tolist() == [*before.spurts[1].tolist(), [3712, 3900]]
    assert after.missing.tolist() == [[1000, 1300]]
