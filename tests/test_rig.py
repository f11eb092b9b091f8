"""The real program on the real PortAudio, with virtual microphones."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests import rig as virtual
from tests.helpers import livedialog, read_json, read_rows, wait_for
from tests.rig import DEMO, PAIR, Rig, disagreement
from tests.terminal import Terminal

pytestmark = pytest.mark.skipif(
    not virtual.installed(), reason=f"needs virtual microphones: apt install {virtual.PACKAGES}"
)
SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@pytest.fixture
def rig():
    with Rig() as started:
        yield started


def assert_replays_alike(folder, source):
    again = folder.with_name(f"replay of {source.name}")
    done = livedialog("replay", source, "--speed", "max", "--out", again)
    assert done.returncode == 0, done.stderr
    live, replayed = (
        [line.split()[2:] for line in (path / "activity.rttm").read_text().splitlines()]
        for path in (folder, again)
    )
    assert live and live == replayed
    live, replayed = (read_rows(path / "scores.csv") for path in (folder, again))
    assert live and live == replayed
    live, replayed = (read_json(path / "summary.json") for path in (folder, again))
    assert live["missing_s"] == replayed["missing_s"]


def losses(record):
    return [microphone["missing_s"] for microphone in record["capture"]["microphones"]]


def missing_now(record):
    return bool(record["missing"]) and record["missing"][-1]["end_s"] >= record["end_s"]


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_devices_are_listed_and_metered(rig):
    rig.play(DEMO, "mic_a")
    rig.microphone("unplug", "mic_b")
    listing = livedialog("devices", env=rig.environment).stdout
    assert listing.splitlines()[-1].split() == ["2", "ALSA", "2", "48000", "interface"]
    done = livedialog("devices", "--test", "--duration", 1.5, "--json", env=rig.environment)
    playing, absent, silent = json.loads(done.stdout)
    assert playing["peak_db"][0] > -80 and playing["problem"] is None
    assert absent["peak_db"] is None and absent["problem"]
    assert silent["peak_db"] == [-96, -96]


def test_microphones_are_chosen_in_a_terminal(rig, tmp_path):
    with closing(Terminal(tmp_path, **rig.environment)) as terminal:
        terminal.start("monitor", "--out", "session", "--duration", 1)
        terminal.wait_for("Person 1")
        terminal.press("mic", "Enter", "1", "Enter", "Enter")
        terminal.wait_for("1 = mic_b")
        terminal.press("interface:2", "Enter", "0", "Enter", "Enter")
        terminal.wait_for("status 0")
    sources = read_json(tmp_path / "session" / "session.json")["sources"]
    assert [source["name"] for source in sources] == ["interface:2", "mic_a"]


def test_a_call_on_drifting_microphones_gives_the_activity_of_its_file(rig, shared_data, tmp_path):
    call, rate = soundfile.read(min((shared_data / "harper_valley").glob("*.flac")))
    played = tmp_path / "call.wav"
    soundfile.write(played, np.pad(call[: 14 * rate], ((0, rate // 2), (0, 0))), rate)
    monitor = rig.monitor(tmp_path / "live", *PAIR, "--record")
    monitor.run_on()
    rig.microphone("drift", "mic_b", 200)
    rig.play(played).wait(60)
    monitor.run_on(1)
    assert monitor.stop() == 0
    assert monitor.record()["missing"] == []
    assert monitor.record()["capture"]["drift_ppm"] == pytest.approx(200, abs=50)
    assert disagreement(monitor.folder, played) <= 0.02
    assert_replays_alike(monitor.folder, monitor.folder / "audio.wav")


def test_a_session_outlives_an_unplug_a_freeze_and_the_server(rig, tmp_path):
    # Both hear the same sound, which shows whether they are still in step afterwards.
    demo, rate = soundfile.read(DEMO)
    hiss = np.random.default_rng(0).normal(0, 0.003, (60 * rate, 1))
    soundfile.write(tmp_path / "played.wav", demo[: len(hiss)] + hiss, rate)
    rig.play(tmp_path / "played.wav")
    monitor = rig.monitor(tmp_path / "live", *PAIR, "--record", stderr=subprocess.PIPE)
    monitor.run_on(1)

    rig.microphone("unplug", "mic_a")
    unplugged = time.monotonic()
    # It also leaves the list, and returns at its end: its old index is now another microphone.
    config = Path(rig.environment["ALSA_CONFIG_PATH"])
    mic_a, *others = config.read_text().splitlines(keepends=True)
    config.write_text("".join(others))
    time.sleep(5)
    config.write_text("".join([*others, mic_a]))
    rig.microphone("plug", "mic_a")
    away = time.monotonic() - unplugged
    monitor.wait_until(lambda record: not missing_now(record))
    record = monitor.run_on(1)
    assert 5 <= losses(record)[0] <= away + 2 and losses(record)[1] == 0
    (gap,) = record["missing"]

    rig.signal_server(signal.SIGSTOP)
    monitor.wait_until(missing_now)
    time.sleep(1)
    rig.signal_server(signal.SIGCONT)
    monitor.wait_until(lambda record: not missing_now(record))
    monitor.run_on(1)

    rig.signal_server(signal.SIGTERM)
    monitor.wait_until(missing_now)
    monitor.run_on(0.5)
    assert monitor.stop() == 0
    assert b"Traceback" not in monitor.process.stderr.read()

    _, frozen, killed = monitor.record()["missing"]
    audio, rate = soundfile.read(monitor.folder / "audio.wav")
    during = audio[round(gap["start_s"] * rate) : round(gap["end_s"] * rate)]
    assert not during[:, 0].any() and during[:, 1].reshape(-1, 160).any(axis=1).all()
    for start, end in (gap["end_s"], frozen["start_s"]), (frozen["end_s"], killed["start_s"]):
        first, second = np.diff(audio[round(start * rate) : round(end * rate)].T)
        assert abs(virtual.lag(second, first)) <= 0.01 * rate
        assert not np.array_equal(first, second)
    assert_replays_alike(monitor.folder, monitor.folder)


@pytest.mark.parametrize("frozen", [False, True])
def test_signals_finish_the_folder_within_two_seconds(rig, tmp_path, frozen):
    monitors = [rig.monitor(tmp_path / number.name, "--mic", "interface") for number in SIGNALS]
    for monitor in monitors:
        monitor.wait_until(lambda record: record["end_s"])
    if frozen:
        rig.signal_server(signal.SIGSTOP)
        monitors[-1].wait_until(missing_now)
    for monitor, number in zip(monitors, SIGNALS, strict=True):
        # A stalled PortAudio process is replaced, and for a moment there is none.
        children, asked = wait_for(monitor.children), time.monotonic()
        assert monitor.stop(number) == 0
        assert time.monotonic() - asked < 2
        assert read_json(monitor.folder / "summary.json")["duration_s"] > 0
        assert not (monitor.folder / "audio.wav").exists()
        assert children and not any(map(is_running, children))


def test_kill_9_of_portaudio_and_then_of_the_monitor(rig, tmp_path):
    rig.play(DEMO)
    monitor = rig.monitor(tmp_path / "live", *PAIR, "--record")
    monitor.run_on()
    started = time.monotonic()
    os.kill(monitor.children()[0], signal.SIGKILL)
    record = monitor.wait_until(lambda record: record["missing"] and not missing_now(record))
    assert min(losses(record)) == 0 < max(losses(record))

    children, lived = monitor.children(), time.monotonic() - started
    monitor.stop(signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, children)), 5)
    assert soundfile.info(monitor.folder / "audio.wav").duration >= lived - 2
    done = livedialog("replay", monitor.folder, "--speed", "max", "--out", tmp_path / "again")
    assert done.returncode == 0, done.stderr
    summary = read_json(tmp_path / "again" / "summary.json")
    assert summary["duration_s"] >= lived - 2 and summary["missing_s"] > 0


def test_a_microphone_that_sends_nothing_leaves_no_folder(rig, tmp_path):
    rig.microphone("unplug", "mic_b")
    done = livedialog("monitor", *PAIR, "--out", tmp_path / "live", env=rig.environment)
    assert done.returncode == 2 and "cannot record 'mic_b'" in done.stderr
    assert len(done.stderr.splitlines()) == 1 and not (tmp_path / "live").exists()
