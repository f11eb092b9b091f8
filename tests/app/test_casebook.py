"""Clients, dropped files, corrections and reports, in Chromium."""

import base64
import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import soundfile

import livedialog
from livedialog.store.reader import read_session
from tests.app.conftest import press, shown
from tests.helpers import conversation, drawn, read_json, wait_for, write_conversation

MARKUP = "<img src=x onerror=alert(1)> {{7*7}}"
DROP = """([name, encoded]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(encoded), c => c.charCodeAt())], name));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


def add_session(client, activity, name="talk", **options):
    labels = write_conversation(client.path.parents[1] / "t.rttm", activity, ("Coach", "Client"))
    livedialog.analyze(labels, out=client.path / name, preset="coaching", models=[], **options)
    return client.path / name


def visit(page, app, client, tab=""):
    page.goto(f"{app.address}clients/{client.id}{tab}")


def add_file(page, path):
    page.locator("#recording").set_input_files(path)
    page.get_by_role("button", name="Add", exact=True).click()


def from_menu(page, name):
    page.get_by_label("More").click()
    press(page, name)


def playing_at(page):
    audio = "document.querySelector('audio')"
    page.wait_for_function(f"() => {audio}?.played.length")
    return page.evaluate(f"() => {audio}.played.start(0)")


def test_from_a_new_client_to_a_checked_recording_and_its_deletion(app, page, demo_wav):
    page.goto(app.address)
    press(page, "New client")
    page.get_by_label("Name").fill(MARKUP)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Goals").click()
    assert page.locator("h1").inner_text() == MARKUP
    limits = page.get_by_role("group", name="Coach talks").get_by_role("spinbutton")
    limits.last.fill("10")
    page.keyboard.press("Enter")
    shown(page, "cannot be met")
    limits.last.fill("30")
    page.keyboard.press("Enter")
    shown(page, "Saved")

    page.evaluate(DROP, ["Ms Smith.wav", base64.b64encode(demo_wav.read_bytes()).decode()])
    page.get_by_label("Name of person 2").fill(MARKUP)
    page.keyboard.press("Enter")
    shown(page, "Who is who?")
    shown(page, "15% to 30%")
    (client,) = [each for each in app.library.clients() if each.profile.name == MARKUP]
    folder = client.sessions[0].path
    share = read_session(folder).summary().value("talk_share", "Coach")
    assert not [*app.library.path.rglob("*.wav")]
    press(page, "Play voice 2")
    at = round(100 * playing_at(page))
    assert read_session(folder).timings().activity(at + 10, at + 11)[0] & 2
    page.get_by_role("group", name="Voice 2").get_by_label("Coach").check()
    press(page, "That is right")
    page.get_by_text("Who is who?").wait_for(state="detached")
    assert read_session(folder).summary().value("talk_share", MARKUP) == share

    audio = f"{page.url}/audio"
    assert page.request.get(audio).ok
    page.locator(".crumb").click()
    from_menu(page, "Delete this client")
    page.get_by_role("button", name="Delete", exact=True).click()
    page.wait_for_url(app.address)
    assert page.request.get(audio).status == 404
    left = b"".join(each.read_bytes() for each in app.library.path.rglob("*") if each.is_file())
    assert b"onerror" not in left and b"Smith" not in left


def test_corrections_by_mouse_and_keyboard_show_in_both_tabs(app, page):
    client = app.add_client()
    talk = drawn("####......##........", ".....####....######.", frames_per_mark=100)
    folder = add_session(client, talk)
    before = read_json(folder / "summary.json")
    visit(page, app, client, f"/sessions/{client.sessions[0].id}")
    other = page.context.new_page()
    other.goto(page.url)
    page.bring_to_front()  # or it draws, and takes a click, only once a second

    def share_is(percent):
        for each in (page, other):
            shown(each.locator("#figures .legend"), f"Coach {percent}%")
        page.locator("#session:not([aria-busy])").wait_for()

    page.locator("#timeline .track").scroll_into_view_if_needed()
    box = page.locator("#timeline .track").bounding_box()
    second = box["width"] / read_json(folder / "session.json")["end_s"]
    page.mouse.click(box["x"] + 7 * second, box["y"] + 90)
    shown(page, "0:05.0 to 0:09.0 is")
    page.locator("#tools").get_by_role("button", name="Coach").click()
    share_is(62)
    page.keyboard.press("s")
    share_is(38)
    page.keyboard.press("Control+z")
    share_is(62)
    page.locator("#timeline .track").focus()
    for key in ("ArrowDown", "x"):
        page.keyboard.press(key)
    share_is(57)
    box = page.locator("#timeline .track").bounding_box()
    page.mouse.move(box["x"] + 16 * second, box["y"] + 90)
    page.mouse.down()
    page.mouse.move(box["x"] + 12.5 * second, box["y"] + 90, steps=3)
    page.mouse.up()
    page.keyboard.press("1")
    share_is(79)
    for percent in (57, 62, 38):
        press(page, "Undo")
        share_is(percent)
    assert read_json(folder / "summary.json") == before

    from_menu(page, "Delete this session")
    page.get_by_role("button", name="Delete", exact=True).click()
    other.wait_for_url(app.address)
    assert not folder.exists()


def test_added_folders_show_progress_and_save_for_the_client(app, page, tmp_path):
    client, source = app.add_client(), app.add_client()
    for week in (1, 2):
        add_session(source, conversation(90, week), f"week{week}", date=f"2027-03-0{week}")
    shutil.copytree(Path(__file__).parents[1] / "samples/session-v1", source.path / "old")
    livedialog.edit(source.path / "week1", exclude=[(0, 5)])
    visit(page, app, client)
    page.locator("#folders").set_input_files(source.path)
    shown(page, "2 March 2027")
    page.wait_for_function("() => !document.querySelector('progress')")
    assert page.locator(".list a").count() == 3
    assert sum(read_session(each.path).is_edited for each in app.library.client(client.id).sessions)
    page.locator("#folders").set_input_files(source.path)
    shown(page, "in the list already")

    page.get_by_role("link", name="Progress").click()
    assert "target" in page.locator("figure").first.inner_text()
    page.set_viewport_size({"width": 360, "height": 640})
    page.locator("summary", has_text="Save").click()
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360
    with page.expect_download() as saved:
        press(page, "Web page for the client")
    html = saved.value.path().read_text("utf-8")
    assert "Progress" in html and "· target" not in html and "127.0.0.1" not in html


def test_a_bad_file_a_cancelled_one_and_a_full_disk_leave_nothing(app, page, tmp_path, demo_audio):
    resource = pytest.importorskip("resource", reason="limits a file's size as a full disk would")
    client, bad, long = app.add_client(), tmp_path / "notes.m4a", tmp_path / "long.wav"
    bad.write_text("no sound")
    soundfile.write(long, np.tile(demo_audio, (10, 1)), 16000)
    scratch = set(app.library.scratch().iterdir())
    visit(page, app, client)
    add_file(page, bad)
    words = page.locator("#uploads .notice").inner_text()
    assert words.startswith("notes.m4a") and "--" not in words
    press(page, "Close")
    page.locator("#uploads").wait_for(state="hidden")

    add_file(page, long)
    page.wait_for_function("() => document.querySelector('progress')?.value >= 0.1")
    page.locator("#uploads").get_by_role("button", name="Cancel").click()
    page.locator("#uploads").wait_for(state="hidden")

    unlimited = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (10**6, -1))
    try:
        add_file(page, long)
        shown(page, "The disk is full")
    finally:
        resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, unlimited)
    wait_for(lambda: set(app.library.scratch().iterdir()) == scratch)
    assert app.library.client(client.id).sessions == []


def test_a_damaged_session_is_explained_and_can_be_deleted(app, page):
    client = app.add_client()
    (add_session(client, conversation(20)) / "session.json").write_text("{")
    visit(page, app, client)
    page.get_by_text("Cannot be read").click()
    assert page.locator("h2").first.inner_text().startswith("session.json is damaged")
    press(page, "Delete this session")
    page.get_by_role("button", name="Delete", exact=True).click()
    shown(page, "No sessions yet")


def test_a_foreign_page_can_do_nothing_even_with_the_key(app, page, tmp_path):
    client = app.add_client()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as own:
        Thread(target=own.handle_request, daemon=True).start()
        page.goto(f"http://127.0.0.1:{own.server_port}/")
    with page.expect_response(address := f"{app.address}clients/{client.id}/delete") as answer:
        page.evaluate(
            "to => fetch(to, { method: 'POST', mode: 'no-cors' }).catch(() => {})", address
        )
    assert answer.value.status == 403 and client.path.exists()
