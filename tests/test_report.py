"""The HTML report: its content as text, and its behaviour in Chromium."""

import html
import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from playwright.sync_api import sync_playwright

from livedialog.turns.activity import MISSING
from livedialog.views import wording
from livedialog.views.report import listening
from livedialog.views.report.comparison import median_interval
from tests.helpers import conversation, drawn, read_json, write_conversation

MARKUP_NAMES = ("<script>alert(1)</script>", '{{7*7}} "&amp;')
QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture
def session(run, tmp_path):
    def session(name, activity, names=("Ann", "Bob"), *options):
        source = write_conversation(tmp_path / f"{name}.rttm", activity, names)
        assert run("replay", source, "--speed", "max", "--out", name, *options)[0] == 0
        return tmp_path / name

    return session


@pytest.fixture
def report(run, tmp_path):
    def report(*arguments):
        status, output, errors = run("report", *arguments, "--json")
        assert (status, errors) == (0, "")
        return tmp_path / json.loads(output)["path"]

    return report


def words(path):
    body = re.sub(r"(?s)<(style|script)\b.*?</\1>", "", path.read_text("utf-8"))
    assert not re.search(r"\b(nan|inf|None)\b(?!\.)", body)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_hand_worked_headlines(session, report):
    talk = drawn("####...####.....", ".....#.......##.", frames_per_mark=100)
    text = words(report(session("short", talk)))
    assert "Ann did 73% of the talking and Bob 27%. Nobody spoke for 31% of the time" in text
    assert "They had 2 conversational turns (one speaks, another replies): 7.5 a minute" in text
    assert "Bob typically began 1.50 s after Ann had finished (from only 2 responses)" in text
    assert "too little talk to test whether influence" in text


def test_the_figures_are_those_of_the_summary(session, report):
    folder = session("talk", conversation(200))
    summary, text = read_json(folder / "summary.json"), words(report(folder))
    people = summary["speakers"].values()
    medians = " ".join(f"{each['transfers']['median_offset_s']:+.2f} s" for each in people)
    assert f"Typical response time {medians}" in text
    verdict = wording.verdict(summary["classes"]["setting"], summary["class_status"]["setting"])
    assert f"Model setting, whole session: {verdict}" in text
    to_bob, to_ann = (direction["weight"] for direction in summary["influence"])
    assert f"on Ann {1 - to_ann:.2f} {to_ann:.2f} on Bob {to_bob:.2f} {1 - to_bob:.2f}" in text


def test_influence_is_claimed_only_beyond_chance(session, report):
    real = conversation(300)
    assert "between them exceeds chance" in words(report(session("real", real)))
    strangers = real & 1 | conversation(300, seed=1) & 2
    assert "does not exceed chance" in words(report(session("strangers", strangers)))


@pytest.mark.parametrize(
    ("lanes", "sentence"),
    [
        (("....", "...."), "Nobody was heard"),
        (("????", "????"), "is missing"),
        (("###.", "...."), "Only Ann was heard"),
        (("####", "####"), "Ann never took over from Bob"),
    ],
)
@pytest.mark.parametrize("frames", [10, 2000])
def test_sessions_with_little_in_them(session, report, lanes, sentence, frames):
    folder = session("little", drawn(*lanes, frames_per_mark=frames))
    assert sentence in words(report(folder, folder))


def test_a_folder_left_by_a_crash(session, report):
    activity = conversation(60)
    activity[1000:1500] = MISSING
    folder = session("crashed", activity)
    (folder / "summary.json").unlink()
    with (folder / "activity.rttm").open("a") as file:
        file.write("SPEAKER crashed 1 60.")
    with (folder / "turns.csv").open("a") as file:
        file.write("marker,,20.0,20.0,0.0,\npause,,5")
    text = words(report(folder))
    assert "The session was cut off" in text
    assert "5.0 s is missing, in 1 part" in text
    assert "0:20 ▼ Marker 1" in text


def test_faults_of_the_microphones_come_first(run, report, demo_audio, tmp_path):
    loud = np.clip(demo_audio * [20.0, 0.0], -32768, 32767).astype(np.int16)
    soundfile.write("faulty.wav", loud, 16000)
    assert run("replay", "faulty.wav", "--speed", "max", "--out", "faulty")[0] == 0
    assert run("replay", "faulty", "--names", "X,Y", "--speed", "max", "--out", "renamed")[0] == 0
    top = words(report("renamed")).partition("share of the talk")[0]
    assert "X clipped" in top
    assert "No signal from Y" in top


def test_a_replayed_folder_keeps_its_date(run, session, report):
    path = session("first", conversation(10)) / "session.json"
    path.write_text(json.dumps(read_json(path) | {"start_time": "2024-03-05T09:30:00+01:00"}))
    run("replay", "first", "--speed", "max", "--names", "X,Y", "--out", "named")
    assert "Session of 5 March 2024, 09:30" in words(report("named"))


def test_alerts_are_listed(session, report, tmp_path):
    (tmp_path / "config.toml").write_text(
        '[[alerts]]\nname = "long talk"\nmeasure = "monologue_s"\nabove = 5.5\n'
    )
    talk = drawn(".#########...", "...........#.", frames_per_mark=100)
    assert "0:07 ◆ Alert: long talk (Ann)" in words(report(session("talk", talk)))


def test_a_long_session_stays_small(session, report):
    path = report(session("long", np.tile(conversation(600), 12)))
    assert "A taller bar is more talk" in words(path)
    assert path.stat().st_size < 400_000


def test_comparison_matches_people_by_name(session, report):
    before = session("before", drawn("######..", ".......#", frames_per_mark=100))
    after = session("after", drawn("###.....", "....#...", frames_per_mark=100), ("Bob", "Ann"))
    text = words(report(before, after))
    assert "Bob's share of the talk went from 14% to 75%" in text
    assert "Share of the talk 86% 25% −61 points" in text
    assert "names differ" not in text


def test_comparison_says_what_makes_sessions_unlike(session, report, tmp_path):
    before = session("before", conversation(20))
    (tmp_path / "config.toml").write_text("min_pause_ms = 500")
    text = words(report(before, session("after", conversation(20), ("Eve", "Bob"))))
    assert "In after, Eve is set beside Ann" in text
    assert "min_pause_ms differs (200, 500)" in text


def test_the_median_interval_covers_the_true_median():
    samples = np.random.default_rng(0).standard_normal((1000, 30))
    covered = [low <= 0 <= high for low, high in map(median_interval, samples.tolist())]
    assert 0.94 <= np.mean(covered) <= 0.99


def test_only_an_earlier_report_is_replaced(run, session, report):
    folder = session("talk", conversation(10))
    assert report(folder) == report(folder) == folder / "report.html"
    summary = (folder / "summary.json").read_bytes()
    assert run("report", folder, "--out", folder / "summary.json")[0] == 2
    assert (folder / "summary.json").read_bytes() == summary


def test_a_file_is_no_session(run, demo_wav):
    status, _, message = run("report", demo_wav)
    assert status == 2 and "livedialog replay" in message


@pytest.fixture
def recorded(run, demo_wav, tmp_path):
    options = ("--speed", "max", "--start", "10", "--record", "--out", "recorded")
    assert run("replay", demo_wav, *options)[0] == 0
    return tmp_path / "recorded"


def test_sound_is_left_out_on_request_and_when_long(recorded, report, monkeypatch):
    assert "This file contains the recording" in words(report(recorded))
    with_sound = (recorded / "report.html").stat().st_size
    assert "audio.wav" not in report(recorded, "--no-audio").read_text("utf-8")
    assert (recorded / "report.html").stat().st_size < with_sound - 100_000
    monkeypatch.setattr(listening, "MOST_EMBEDDED_MINUTES", 0.1)
    assert 'data-link="audio.wav"' in report(recorded).read_text("utf-8")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test on any script error, dialog, or request that leaves the disk."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:", "data:")) or faults.append(r))
    yield page
    page.close()
    assert not faults


def click_and_hear(page, share):
    row = page.locator(".timeline .seek").first
    row.click(position={"x": share * row.bounding_box()["width"], "y": 10})
    page.wait_for_selector(".timeline .playhead:not([x1='-9'])", state="attached")
    return page.evaluate("[audio.currentTime, audio.duration, audio.paused]")


def test_a_copy_of_the_page_plays_the_clicked_moment(recorded, report, page, tmp_path):
    path = report(recorded).rename(tmp_path / "mailed.html")
    shutil.rmtree(recorded)
    page.goto(path.as_uri())
    position, duration, paused = click_and_hear(page, 0.5)
    assert 14.8 < position < 19 and not paused  # 25 s of the recording, from a start at 10 s
    assert duration == pytest.approx(30, abs=0.3)


def test_a_replayed_file_is_linked_and_not_copied(run, report, page, demo_wav, tmp_path):
    source = shutil.copy(demo_wav, tmp_path / "my talk #1.wav")
    run("replay", source, "--speed", "max", "--out", "replayed")
    path = report("replayed")
    assert path.stat().st_size < 100_000
    page.goto(path.as_uri())
    assert 14.8 < click_and_hear(page, 0.25)[0] < 19
    source.unlink()
    page.reload()
    page.locator(".moments button").first.click()
    page.get_by_text("cannot be played").wait_for()


def test_names_stay_text_and_the_page_fits_and_prints(session, report, page):
    folders = [session(name, conversation(90), MARKUP_NAMES) for name in ("a&b", "second")]
    page.goto(report(*folders).as_uri())
    assert page.locator("h1").first.inner_text() == " and ".join(MARKUP_NAMES)
    assert page.locator("script").count() == 0
    assert page.locator("#session-1 .transitions svg").count() == 4
    for width in (390, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert 8 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 12
