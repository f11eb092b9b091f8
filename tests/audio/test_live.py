"""The real program on the real PortAudio, with virtual microphones.

A busy machine may lose a block of any microphone at any time. So each test waits for what it
expects, and checks only what must hold all the same: above all, that a loss is reported.
"""

import json
import os
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests import rig as virtual
from tests.helpers import livedialog, read_json, wait_for
from tests.rig import DEMO, PAIR, Rig, lateness_ms, write_sawtooth
from tests.terminal import Terminal

pytestmark = pytest.mark.skipif(
    not virtual.installed(), reason=f"needs Linux, and: apt install {virtual.PACKAGES}"
)


@pytest.fixture
def rig():
    with Rig() as started:
        yield started


def dropouts(record, speaker):
    """The spans that a microphone has lost, in frames."""
    own = (f for f in record["findings"] if (f["kind"], f["speaker"]) == ("dropout", speaker))
    return next((finding["spans"] for finding in own), [])


def lost_now(record):
    return {f["speaker"] for f in record["findings"] if f["kind"] == "dropout" and f["ongoing"]}


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_devices_are_listed_and_metered(rig):
    rig.play(DEMO, "mic_a")
    rig.microphone("unplug", "mic_b")
    listing = livedialog("devices", env=rig.environment).stdout
    assert listing.splitlines()[3].split() == ["2", "ALSA", "2", "48000", "interface"]
    assert "system  (what this computer plays" in listing
    done = livedialog("devices", "--test", "--duration", 1, "--json", env=rig.environment)
    playing, absent, silent, _, system = json.loads(done.stdout)
    assert playing["peak_db"][0] > -80
    assert absent["peak_db"] is None and "cable" in absent["advice"]
    assert silent["peak_db"] == [-96, -96] and system["peak_db"] == [-96]


@pytest.mark.parametrize(
    ("answers", "names"),
    [
        (["mic", "interface:2", "0", "3", ""], ["interface:2", "mic_a", "mic_c"]),
        (["mic_b", "system", ""], ["mic_b", "system"]),
    ],
)
def test_microphones_are_chosen_in_a_terminal(rig, tmp_path, answers, names):
    with closing(Terminal(tmp_path, **rig.environment)) as terminal:
        terminal.start("monitor", "--out", "session", "--duration", 0.3)
        terminal.wait_for("First person")
        terminal.press(*(key for answer in answers for key in (answer, "Enter")))
        terminal.wait_for("status 0")
        assert "an online call" in terminal.screen("-S", "-")
    sources = read_json(tmp_path / "session" / "session.json")["sources"]
    assert [source["name"] for source in sources] == names


def test_the_far_end_of_a_call_is_heard_from_what_the_computer_plays(rig, tmp_path):
    monitor = rig.monitor(tmp_path / "live", "--mic", "mic_a", "--mic", "system", "--json")
    monitor.run_on()
    rig.play(DEMO, "call")

    def speakers():
        return {
            line.split()[7] for line in (monitor.folder / "activity.rttm").read_text().splitlines()
        }

    monitor.wait_until(lambda record: speakers() == {"A", "B"})
    assert monitor.stop() == 0
    findings = monitor.metadata()["findings"]
    assert [each["speaker"] for each in findings if each["kind"] == "line_delay"] == [1]


def test_a_session_stays_in_step_through_drift_an_unplug_a_freeze_and_a_crash(rig, tmp_path):
    rig.play(write_sawtooth(tmp_path / "played.wav", 150))
    monitor = rig.monitor(tmp_path / "live", *PAIR, "--record", "--json", stderr=subprocess.PIPE)
    monitor.run_on()
    rig.microphone("drift", "mic_b", 400)
    monitor.wait_until(lambda record: abs((record["capture"]["drift_ppm"] or 0) - 400) < 100)

    rig.microphone("unplug", "mic_a")
    # It also leaves the list, and returns at its end: its old index is now another microphone.
    config = Path(rig.environment["ALSA_CONFIG_PATH"])
    mic_a, *others = config.read_text().splitlines(keepends=True)
    config.write_text("".join(others))
    unplugged_s = monitor.wait_until(lambda record: lost_now(record) == {0})["end_s"] + 0.5
    plugged_s = monitor.run_on(2.5)["end_s"]
    config.write_text("".join([*others, mic_a]))
    rig.microphone("plug", "mic_a")
    back_s = [monitor.wait_until(lambda record: not lost_now(record))["end_s"]]
    monitor.run_on(1)

    rig.signal_server(signal.SIGSTOP)
    frozen_s = monitor.wait_until(lambda record: lost_now(record) == {0, 1})["end_s"]
    rig.signal_server(signal.SIGCONT)
    back_s += [monitor.wait_until(lambda record: not lost_now(record))["end_s"]]
    monitor.run_on(1)

    rig.signal_server(signal.SIGTERM)
    monitor.wait_until(lambda record: lost_now(record) == {0, 1})
    assert monitor.stop() == 0
    assert b"Traceback" not in monitor.process.stderr.read()

    record, away = monitor.metadata(), (round(100 * unplugged_s), round(100 * plugged_s))
    assert any(start <= away[0] and away[1] <= stop for start, stop in dropouts(record, 0))
    during, _ = soundfile.read(
        monitor.folder / "audio.wav", start=160 * away[0], stop=160 * away[1]
    )
    assert not during[:, 0].any() and during[:, 1].astype(bool).mean() > 0.5
    for start_s, stop_s in (0, unplugged_s), (back_s[0], frozen_s), (back_s[1], record["end_s"]):
        first, second = lateness_ms(monitor.folder / "audio.wav", start_s, stop_s).T
        assert np.median(np.abs(second - first)) <= 10


def test_signals_finish_the_folder_even_if_the_sound_server_hangs(rig, tmp_path):
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    channels = "--mic", "interface:1", "--mic", "interface:2"
    monitors = [rig.monitor(tmp_path / number.name, *channels) for number in numbers]
    for monitor in monitors:
        monitor.wait_until(lambda record: record["end_s"])
    for monitor, number in zip(monitors, numbers, strict=True):
        if number == signal.SIGTERM:
            rig.signal_server(signal.SIGSTOP)
            monitor.wait_until(lost_now)
        # A stalled PortAudio process is replaced, and for a moment there is none.
        children = wait_for(monitor.children)
        assert monitor.stop(number) == 0
        assert read_json(monitor.folder / "summary.json")["duration_s"] > 0
        assert not (monitor.folder / "audio.wav").exists()
        wait_for(lambda children=children: not any(map(is_running, children)))


def test_kill_9_of_portaudio_and_then_of_the_monitor(rig, tmp_path):
    rig.play(DEMO)
    monitor = rig.monitor(tmp_path / "live", *PAIR, "--record")
    monitor.run_on()
    first = monitor.children()
    os.kill(first[0], signal.SIGKILL)
    wait_for(lambda: set(monitor.children()) - set(first))
    monitor.wait_until(lambda record: record["missing"] and not lost_now(record))
    children, logged_s = monitor.children(), monitor.run_on(0.5)["end_s"]

    monitor.stop(signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, children)))
    assert soundfile.info(monitor.folder / "audio.wav").duration >= logged_s
    done = livedialog("replay", monitor.folder, "--speed", "max", "--out", tmp_path / "again")
    assert done.returncode == 0, done.stderr
    summary = read_json(tmp_path / "again" / "summary.json")
    assert summary["duration_s"] >= logged_s and summary["missing_s"] > 0


def test_a_microphone_that_sends_nothing_leaves_no_folder(rig, tmp_path):
    rig.microphone("unplug", "mic_b")
    done = livedialog("monitor", *PAIR, "--out", tmp_path / "live", env=rig.environment)
    assert done.returncode == 2 and "cannot record 'mic_b'" in done.stderr
    assert len(done.stderr.splitlines()) == 1 and not (tmp_path / "live").exists()
