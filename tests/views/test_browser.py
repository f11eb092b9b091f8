"""The pages in Chromium: the timeline, listening, small screens and print."""

import re
import shutil
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from livedialog.views.report import playback
from tests.helpers import conversation, drawn, read_json, wait_for
from tests.views.helpers import pdf_pages, words

MARKUP_NAMES = ("</script><script>alert(1)//", '{{7*7}} "&amp;')
LONG_NAMES = ("Alexandra Montgomery", "Maximilian")


def in_view(page):
    box = page.evaluate("document.querySelector('#timeline svg').getAttribute('viewBox')").split()
    return float(box[0]) / 100, float(box[2]) / 100


def status(page):
    return page.locator("[name=status]").inner_text()


def go_to(page, time):
    page.keyboard.press("g")
    page.keyboard.type(time)
    page.keyboard.press("Enter")


def test_the_timeline_zooms_and_steps(session, report, page):
    talk = np.tile(drawn("####.....#", ".....###..", frames_per_mark=100), 60)
    talk[[*range(10100, 10250), *range(40100, 40250), *range(20100, 20130)]] = 3
    page.goto(report(session("talk", talk)).as_uri())
    assert in_view(page) == (0, 600)
    page.keyboard.press("+")
    assert in_view(page) == (150, 300)
    track = page.locator("#timeline .track")
    track.hover(position={"x": track.bounding_box()["width"] / 4, "y": 30})
    assert re.fullmatch(r"3:4[45]\.\d", page.locator(".pointer").inner_text())
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    wait_for(
        lambda: page.evaluate(
            "() => document.querySelector('#timeline svg').viewBox.baseVal.width < 3e4"
        )
    )
    start, span = in_view(page)
    assert start + span / 4 == pytest.approx(225, abs=0.5)

    seen = [(page.keyboard.press(key), status(page))[1] for key in "iiiIo"]
    assert seen == [
        "1 of 2, at 1:41.0: Bob interrupted Ann",
        "2 of 2, at 6:41.0: Bob interrupted Ann",
        "No later interruption.",
        "1 of 2, at 1:41.0: Bob interrupted Ann",
        "2 of 3, at 3:21.0: Ann and Bob at once, for 0.30 s",
    ]
    go_to(page, "7:30")
    assert in_view(page) == (440, 30)
    page.keyboard.press("ArrowRight")
    assert track.get_attribute("aria-valuenow") == "451.50"
    page.keyboard.press("0")
    assert in_view(page) == (0, 600)
    go_to(page, "99:00")
    assert status(page) == "Type a time from 0:00 to 10:00."


def heard(page):
    """Pauses with the space bar, and gives the session's time and each file's."""
    wait_for(
        lambda: page.evaluate(
            "() => [...document.querySelectorAll('audio')].some(a => a.played.length)"
        )
    )
    page.keyboard.press(" ")
    files = page.evaluate(
        "[...document.querySelectorAll('audio')].map(a => [a.currentTime, a.paused])"
    )
    assert all(paused for _, paused in files)
    minutes, second = page.locator("#player output").inner_text().split(":")
    return 60 * int(minutes) + float(second), [time for time, _ in files]


def choose(page, *paths):
    page.locator("#files").set_input_files(paths)


def test_stored_audio_plays_only_from_its_own_folder(replay, report, page, demo_wav):
    folder = replay("Ms Smith", demo_wav, "--start", "10", "--end", "30", "--record")
    path = report(folder)
    assert not re.search(r"Smith|\.wav|base64", path.read_text("utf-8"))
    page.goto(path.as_uri())
    go_to(page, "0:15")
    now, (position,) = heard(page)
    assert 15 <= now < 19 and position == pytest.approx(now - 10, abs=0.3)

    other = replay("other", demo_wav, "--start", "5", "--end", "25", "--record")
    report(other)
    page.goto(shutil.copy(path, other / "copy.html").as_uri())
    page.locator(".moments button").first.click()
    page.get_by_text("This page holds no sound").wait_for()
    assert page.locator("audio").count() == 0


def test_a_source_plays_once_picked_and_never_its_replacement(
    run, replay, report, page, demo_audio, tmp_path
):
    source, kept = tmp_path / "Ms Smith.wav", tmp_path / "moved.wav"
    soundfile.write(source, demo_audio, 16000)
    path = report(replay("talk", source, "--start", "10"))
    assert "Smith" not in path.read_text("utf-8")
    source.rename(kept)
    soundfile.write(source, demo_audio[::-1], 16000)
    page.goto(path.as_uri())
    track = page.locator("#timeline .track")
    track.click(position={"x": track.bounding_box()["width"] / 2, "y": 30})
    choose(page, source)
    page.get_by_text("not the recording that was analysed").wait_for()
    choose(page, source, kept)
    now, (position,) = heard(page)
    assert 24.8 < now < 29 and position == pytest.approx(now, abs=0.3)

    assert "changed or replaced" in words(report("talk"))
    assert "no sound to embed" in run("report", "talk", "--embed-audio")[2]


def test_files_that_were_out_of_step_play_in_step(replay, report, page, demo_audio, tmp_path):
    files = tmp_path / "a.wav", tmp_path / "b.flac"
    soundfile.write(files[0], demo_audio[:, 0], 16000)
    soundfile.write(files[1], demo_audio[3 * 16000 :, 1], 16000)
    folder = replay("two", *files)
    assert read_json(folder / "session.json")["alignment"][1]["state"] == "corrected"
    page.goto(report(replay("again", folder)).as_uri())
    go_to(page, "20")
    page.keyboard.press(" ")
    choose(page, *files)
    now, positions = heard(page)
    assert 20 <= now < 24 and positions == pytest.approx([now, now - 3], abs=0.3)


def test_embedded_sound_travels_with_the_page(replay, report, page, demo_wav, tmp_path):
    folder = replay("talk", demo_wav, "--start", "10", "--end", "20")
    assert '"tracks":[]' in report(folder, "--no-audio").read_text("utf-8")
    path = report(folder, "--embed-audio").rename(tmp_path / "mailed.html")
    assert "This file contains the recording" in words(path)
    page.goto(path.as_uri())
    go_to(page, "13")
    now, (position,) = heard(page)
    assert 13 <= now < 17 and position == pytest.approx(now - 10, abs=0.3)
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(10, abs=0.3)


SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll('main *:not(sup)')]
    .filter(e => e.checkVisibility() && !e.children.length && e.textContent.trim())
    .map(e => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1)))"""


def test_names_stay_text_and_pages_fit_a_phone(session, report, page):
    names = (*MARKUP_NAMES, "C" * 100, "D", "E", "F")
    group = session("group", conversation(90, speakers=6), names, "--preset", "mediation")
    pair = session("pair", conversation(90), MARKUP_NAMES, "--preset", "coaching")
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    for path in (report(group), report(pair), report(pair, group, pair)):
        page.goto(path.as_uri())
        assert page.locator("h1 bdi").all_inner_texts()[:2] == [*MARKUP_NAMES]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(SMALLEST_TEXT) >= 11
        assert page.locator(".lede").count() == 1
    colour = page.evaluate("getComputedStyle(document.querySelector('main')).backgroundColor")
    assert max(map(int, re.findall(r"\d+", colour))) < 50


def test_names_and_phases_stay_legible_on_a_phone(session, report, page, tmp_path):
    phases = "name,start,end\nfree play at first,0,10\nreading a book,10,20\nsnack,20,90\n"
    (tmp_path / "phases.csv").write_text(phases)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(
        report(session("talk", conversation(90), LONG_NAMES, "--phases", "phases.csv")).as_uri()
    )
    names = page.locator("#timeline .names span")
    assert names.evaluate_all("all => all.map(e => e.scrollWidth <= e.clientWidth)") == [True] * 2
    boxes = [each.bounding_box() for each in page.locator("#timeline .phase").all()]
    assert len(boxes) == 3
    assert all(one["x"] + one["width"] <= other["x"] + 1 for one, other in pairwise(boxes))


def test_the_player_restarts_closes_and_leaves_space_to_buttons(replay, report, page, demo_wav):
    page.goto(report(replay("talk", demo_wav, "--end", "10", "--record")).as_uri())
    toggle = page.locator("#player [data-toggle]")
    page.locator("[name=time]").fill("9.5")
    page.keyboard.press("Enter")
    page.wait_for_function("() => document.querySelector('audio')?.played.length")
    toggle.filter(has_text="Play").wait_for()
    toggle.click()
    page.wait_for_function("() => document.querySelector('audio').currentTime < 9")

    page.get_by_label("Zoom in").focus()
    page.keyboard.press(" ")
    assert "zoomed" in page.locator("#timeline").get_attribute("class")
    page.keyboard.press("Escape")
    assert page.locator("#player").is_hidden()
    assert page.evaluate("document.querySelector('audio').paused")


def test_ten_weeks_print_on_two_pages(browser, session, report, tmp_path):
    (tmp_path / "phases.csv").write_text("name,start,end\nplay,0,30\nbook,30,60\nsnack,60,90\n")
    options = ("--preset", "parent-child", "--phases", "phases.csv", "--model", "style")
    weeks = [session(f"week{n}", conversation(90, n), ("Mum", "Kid"), *options) for n in range(10)]
    content = report(*weeks, "--out", "progress.pdf").read_bytes()
    assert content.startswith(b"%PDF") and 1 <= pdf_pages(content) <= 2
    assert b"/Title (livedialog: " in content[:500] and str(tmp_path).encode() not in content
    assert [path.name for path in tmp_path.glob("tmp*")] == []


def as_webkit_gives_it(value):
    """It writes a custom property's tokens out again: strings as they are, numbers to 6 digits."""
    return re.sub(r'"[^"]*"|\b\d+', lambda t: t[0] if '"' in t[0] else f"{int(t[0]):.6g}", value)


def test_the_stored_audios_fingerprint_survives_webkit():
    fingerprint = "12800044-0f3a"
    assert as_webkit_gives_it(fingerprint) != fingerprint
    css = playback.sidecar(playback.Sound([playback.Track(fingerprint, 400)]))
    assert f"{fingerprint} audio.wav" in as_webkit_gives_it(css)
