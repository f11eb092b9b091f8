"""Live sessions in Chromium, on virtual microphones."""

import pytest
import soundfile

import livedialog
from livedialog.session.one_microphone import pretrained
from livedialog.store.reader import read_session
from tests import rig as virtual
from tests.app.conftest import RunningApp, press, shown
from tests.helpers import read_json, wait_for

pytestmark = pytest.mark.skipif(not virtual.installed(), reason=f"needs {virtual.PACKAGES}")
LEVEL = "() => document.querySelector('%s').style.getPropertyValue('--level') > 0.3"


@pytest.fixture
def rig():
    with virtual.Rig() as rig:
        yield rig


@pytest.fixture
def app(rig, tmp_path):
    return RunningApp(tmp_path / "library", rig.start)


def test_a_session_outlasts_a_reload_closed_tabs_a_full_disk_and_an_unplugging(rig, app, page):
    import resource

    client = app.add_client()
    page.goto(f"{app.address}clients/{client.id}/new")
    page.get_by_label("A microphone each").check()
    for person, microphone in ((1, "mic_a"), (2, "mic_a")):
        page.get_by_label(f"Microphone of person {person}").select_option(label=microphone)
    press(page, "Start")
    shown(page, "a different microphone for each")
    page.get_by_label("Microphone of person 2").select_option(label="mic_b")
    page.get_by_label("Phases").fill("play, <b>book</b>")
    rig.play(virtual.DEMO)
    page.wait_for_function(LEVEL % ".person1")
    shown(page, "The microphone is on")
    assert not page.get_by_label("Keep the sound").is_checked()
    press(page, "Start")
    page.locator(".speaker.on").first.wait_for()
    page.get_by_label("A note").fill("<i>first</i>")
    page.keyboard.press("Enter")
    shown(page, "▼1")
    page.reload()
    shown(page, "▼1")
    page.keyboard.press("n")
    shown(page, "<b>book</b>")

    context = page.context
    page.close()
    assert app.process.stdout.readline().strip() == f"{app.address}live"
    page, other = context.new_page(), context.new_page()
    page.goto(f"{app.address}clients/{client.id}/new")
    other.goto(app.address)
    shown(other, "Listening")
    assert not other.request.post(f"{app.address}clients/{client.id}/delete").ok
    other.goto(f"{app.address}glance")
    shown(other, "% Coach")
    page.bring_to_front()
    press(page, "Glance")
    on_top = "documentPictureInPicture.window?.frames[0]?.document.body?.innerText"
    page.wait_for_function(f"() => {on_top}?.includes('% Coach')")
    page.evaluate("() => { documentPictureInPicture.window.close() }")
    page.evaluate("() => Object.defineProperty(window, 'documentPictureInPicture', { value: 0 })")
    press(page, "Glance")  # as in Safari
    page.wait_for_function("() => document.pictureInPictureElement?.videoWidth")

    unlimited = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (1, -1))
    shown(page, "Cannot write")
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, unlimited)
    page.locator("#notices").get_by_text("Cannot write").wait_for(state="detached")
    rig.microphone("unplug", "mic_b")
    shown(page, "Client's microphone")
    press(page, "Stop")
    page.locator("dialog").get_by_role("button", name="Stop").click()
    page.wait_for_url("**/sessions/*")
    shown(other, "Not listening")

    (entry,) = app.library.client(client.id).sessions
    stored = read_session(entry.path)
    assert stored.finished and stored.audio is None and len(stored.unknown[1])
    assert [marker.label for marker in stored.markers()] == ["<i>first</i>"]
    assert [phase.name for phase in stored.phases] == ["play", "<b>book</b>"]


def test_a_killed_app_says_so_and_its_call_opens_again(rig, app, page):
    client = app.add_client(microphones=("mic_a:1", "system"))
    page.goto(f"{app.address}clients/{client.id}/new")
    page.get_by_label("Keep the sound").check()
    press(page, "Start")
    page.wait_for_url("**/live")
    rig.play(virtual.DEMO, "call")
    (entry,) = app.library.client(client.id).sessions
    wait_for(lambda: (entry.path / "activity.rttm").stat().st_size)
    app.process.kill()
    shown(page, "livedialog is closed")
    page.locator("#listening").wait_for(state="hidden")

    again = RunningApp(app.library.path, rig.start)
    page.goto(f"{again.address}clients/{client.id}")
    page.get_by_text("Cut short").click()
    page.locator("#timeline").get_by_role("button", name="Play").click()
    page.wait_for_function("() => document.querySelector('audio')?.played.length")
    assert read_json(entry.path / "session.json")["sources"][1]["far_end"]
    press(page, "Quit")
    assert again.process.wait(60) == 0


def test_one_microphone_learns_a_voice_and_holds_its_sound_in_memory(
    rig, app, page, demo_audio, tmp_path
):
    try:
        pretrained("")
    except livedialog.LivedialogError as error:
        pytest.skip(f"needs the pretrained model: {error}")
    soundfile.write(tmp_path / "mix.wav", demo_audio.sum(axis=1) / 65536, 16000)
    client = app.add_client(preset="parent-child", microphones=("mic_a:1",))
    page.goto(f"{app.address}clients/{client.id}/new")
    press(page, "Start")
    shown(page, "Parent, say a sentence")
    press(page, "I am ready")
    rig.play(tmp_path / "mix.wav", "mic_a")
    page.locator("#latest path.person0").wait_for(state="attached")
    app.post("live/stop")
    press(page, "Play voice 1")
    page.wait_for_function("() => document.querySelector('audio')?.played.length")
    assert not [*app.library.path.rglob("*.wav")]
    press(page, "Forget it now")
    page.get_by_text("The sound is not saved").wait_for(state="detached")
    assert page.request.get(f"{page.url}/audio").status == 404
