"""Windows and macOS, on mocks of their audio systems and a clock that the tests move."""

import ast
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from livedialog.audio.capture import device_capture, drivers, microphones
from livedialog.audio.capture.device_capture import StreamConfig
from livedialog.audio.capture.device_choice import LOOPBACK, SYSTEM, Device
from livedialog.errors import InputError
from tests.audio import fakes

RATE, PACKET = drivers.OUTPUT_RATE, 480
CONFIG = StreamConfig(Device(0, SYSTEM, LOOPBACK, 1, RATE), [], 1, 2048, 1)


class Clock:
    """Each sleep lasts a little too long, and one that spans a stall lasts until its end."""

    def __init__(self, monkeypatch):
        self.now, self.stalls, self._rng = 0.0, [], np.random.default_rng(0)
        monkeypatch.setattr(drivers, "time", self)
        monkeypatch.setattr(drivers, "host_time", lambda: self.now)
        monkeypatch.setattr(drivers, "_exit_if_hung", lambda *_: None)

    def sleep(self, seconds):
        self.now += seconds + self._rng.uniform(0, 0.002)
        for start, length in self.stalls:
            self.now = start + length if start <= self.now < start + length else self.now

    def perf_counter_ns(self):
        return round(1e9 * self.now)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def ramp(times_s):
    """A sound that tells the time at which it was played."""
    return np.float32(0.1 + times_s / 100)


def recorded(blocks, seconds):
    """NaN where the stamps show a loss."""
    sound = np.full(round((seconds + 3) * RATE), np.nan)
    for ((stamp, pcm),) in blocks:
        sound[stamp.position :][: len(pcm) // 2] = np.frombuffer(pcm, "<i2") / 32767
        assert stamp.arrived == pytest.approx((stamp.position + len(pcm) // 2) / RATE, abs=1e-4)
        if stamp.arrived > seconds:
            break
    return sound[: round(seconds * RATE)]


def assert_heard(sound, start_s, stop_s, within_s=0.025):
    """All but a few packets of the ramp are there, each at its time."""
    at = np.arange(round((start_s + within_s) * RATE), round(stop_s * RATE))
    there = sound[at] > 0
    assert np.count_nonzero(~there) <= 2 * PACKET
    assert 100 * np.abs(sound[at] - ramp(at / RATE))[there].max() <= within_s


def soundcards_recorder(clock):
    """The library's own class for Windows, which elsewhere cannot be imported."""
    if not (spec := find_spec("soundcard")):
        pytest.skip("soundcard is not installed on macOS")
    source = Path(spec.origin).with_name("mediafoundation.py").read_text(encoding="utf-8")
    own = [node for node in ast.parse(source).body if getattr(node, "name", "") == "_Recorder"]
    names = {
        "_AudioClient": object,
        "numpy": np,
        "time": clock,
        "_ffi": SimpleNamespace(NULL=None, buffer=lambda data, size: data[:size]),
        "_ole32": SimpleNamespace(
            AUDCLNT_BUFFERFLAGS_SILENT=2, AUDCLNT_BUFFERFLAGS_DATA_DISCONTINUITY=1
        ),
    }
    exec(compile(ast.Module(own, []), "mediafoundation.py", "exec"), names)
    return names["_Recorder"]


def wasapi_output(clock, name, plays=(0, 0), ppm=0, plugged=(0, 999)):
    """An output whose loopback has a packet each 10 ms while it plays, and none otherwise."""
    period_s = PACKET / RATE / (1 + ppm / 1e6)

    class Recorder(soundcards_recorder(clock)):
        samplerate, channelmap, deviceperiod, _idle_start_time = RATE, (0, 1), (0.01, 0.003), None

        def __enter__(self):
            self._pending_chunk, self._is_first_frame = np.zeros(0, "f"), True
            self._due = deque(np.arange(max(plays[0], clock.now), plays[1], period_s))
            return self

        def _capture_available_frames(self):
            if clock.now > plugged[1]:
                raise RuntimeError("Error 0x88890004")
            return PACKET * bool(self._due and self._due[0] + period_s <= clock.now)

        def _capture_buffer(self):
            return ramp(self._due[0] + np.arange(PACKET) / RATE).repeat(2).tobytes(), PACKET, 0

        def _capture_release(self, frames):
            self._due.popleft()

    return SimpleNamespace(
        id=name, isloopback=True, plugged=plugged, recorder=lambda *_: Recorder()
    )


def on_windows(monkeypatch, clock, *outputs, config=CONFIG):
    def all_microphones(include_loopback):
        return [each for each in outputs if each.plugged[0] <= clock.now <= each.plugged[1]]

    monkeypatch.setattr(drivers, "sys", SimpleNamespace(platform="win32"))
    return drivers.record_output(SimpleNamespace(all_microphones=all_microphones), config)


def test_the_mock_shows_soundcards_zeros_after_a_stall(clock):
    clock.stalls = [(1.003, 0.1)]
    recorder = wasapi_output(clock, "speakers", (0, 9)).recorder().__enter__()
    sound = recorder.record(2 * RATE)[:, 0]
    assert 100 * (ramp(2) - sound[-1]) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("ppm", [-300, 0, 300])
def test_on_windows_a_stall_neither_delays_nor_loses_the_far_end(monkeypatch, clock, ppm):
    clock.stalls = [(1.003, 0.1), (3, 0.045), (5, 0.6)]
    sound = recorded(on_windows(monkeypatch, clock, wasapi_output(clock, "a", (0, 99), ppm)), 20)
    assert_heard(sound, 0, 20)


def test_on_windows_a_call_is_heard_on_any_output_even_one_plugged_in_later(monkeypatch, clock):
    speakers = wasapi_output(clock, "speakers", plays=(0.5, 2))
    headset = wasapi_output(clock, "headset", plays=(5, 7), plugged=(3, 8))
    sound = recorded(on_windows(monkeypatch, clock, speakers, headset), 10)
    assert_heard(sound, 0.5, 2)
    assert_heard(sound, 5, 7)
    assert not sound[round(2.1 * RATE) : round(4.95 * RATE)].any() and not sound[-RATE:].any()


def test_on_windows_a_chosen_output_is_heard_alone_until_it_is_unplugged(monkeypatch, clock):
    outputs = wasapi_output(clock, "speakers", (0, 9)), wasapi_output(clock, "b", plugged=(0, 2))
    config = CONFIG._replace(device=CONFIG.device._replace(port="b"))
    blocks = on_windows(monkeypatch, clock, *outputs, config=config)
    assert not recorded(blocks, 1).any()
    with pytest.raises(LookupError, match="unplugged"):
        recorded(blocks, 3)


def test_a_stall_longer_than_the_buffer_is_missing(monkeypatch, clock):
    clock.stalls = [(1, 2)]
    sound = recorded(on_windows(monkeypatch, clock, wasapi_output(clock, "a", (0, 9))), 5)
    assert np.isnan(sound[RATE : 3 * RATE]).all()
    assert_heard(sound, 3.1, 5)


class Tap:
    """catap's RecordingSession: another thread hands on buffers of 512 floats."""

    def __init__(self, clock, rate):
        self._clock, self._rate, self._position, self.capture_failed = clock, rate, 0, False

    def record_system_audio(self, output_path=None, *, mono=False, on_buffer=None):
        assert mono and not output_path
        self._on_buffer = on_buffer
        return self

    def start(self):
        self.stream_format, sleep = SimpleNamespace(sample_rate=self._rate), self._clock.sleep

        def sleep_and_deliver(seconds):
            before = self._clock.now
            sleep(seconds)
            # After a stall, its thread may wake later than ours.
            until = min(self._clock.now, before + 2 * seconds)
            while self._position + 512 <= until * self._rate:
                data = ramp((self._position + np.arange(512)) / self._rate).tobytes()
                self._on_buffer(SimpleNamespace(data=data))
                self._position += 512

        self._clock.sleep = sleep_and_deliver


@pytest.mark.parametrize("rate", [24000.0, 44100.0, 48000.0])
def test_on_macos_the_far_end_comes_from_a_tap(monkeypatch, clock, rate):
    monkeypatch.setattr(drivers, "sys", SimpleNamespace(platform="darwin"))
    clock.stalls, tap = [(2.8, 0.3)], Tap(clock, rate)
    assert [device.name for device in drivers.list_outputs(tap)] == ["system"]
    blocks = drivers.record_output(tap, CONFIG)
    assert_heard(recorded(blocks, 6), 0.5, 6)
    tap.capture_failed = True
    with pytest.raises(LookupError):
        next(blocks)


HISS = {"mic": np.random.default_rng(0).normal(0, 0.01, 16000)}


def test_a_refusal_on_windows_names_the_privacy_switch(monkeypatch, tmp_path):
    error = "Error opening RawInputStream: Unanticipated host error [PaErrorCode -9999]"
    fakes.microphones(monkeypatch, tmp_path, HISS, platform="win32", error=error)
    monkeypatch.setattr(microphones, "_WAKE_UP_S", 0)
    with pytest.raises(InputError, match=r"-9999.*Settings > Privacy & security > Microphone"):
        microphones.Microphones(["mic"]).__enter__()


def test_a_permission_prompt_is_waited_for(monkeypatch, tmp_path):
    fakes.microphones(monkeypatch, tmp_path, HISS, prompt_s=2)
    monkeypatch.setattr(microphones, "_WAKE_UP_S", 1.9)
    with microphones.Microphones(["mic"]) as live:
        assert next(filter(len, live.audio.blocks(16000))).any()


def test_an_unanswered_prompt_on_macos_names_the_setting(monkeypatch, tmp_path):
    fakes.microphones(monkeypatch, tmp_path, HISS, prompt_s=99)
    monkeypatch.setattr("livedialog.errors.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(device_capture, "SLOWEST_START_S", 0)
    monkeypatch.setattr(microphones, "_WAKE_UP_S", 0.2)
    with pytest.raises(InputError, match=r"permission.*Privacy & Security > Microphone"):
        microphones.Microphones(["mic"]).__enter__()
