"""Virtual microphones that the real PortAudio can open, and `livedialog monitor` on them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import correlate, fftconvolve

from livedialog.inputs.opening import open_recording
from livedialog.inputs.recording import Selection
from livedialog.session.whole_recording import label_recording
from livedialog.store.reader import read_session
from tests.helpers import read_json, wait_for

SCRIPT = Path(__file__).with_name("virtual-mics")
PACKAGES = "pipewire-bin pipewire-alsa pipewire-pulse wireplumber libportaudio2 libpulse0"
PROGRAMS = ("pw-play", "pipewire-pulse", "wireplumber")
DEMO = Path(__file__).parents[1] / "recordings" / "demo.ogg"
PAIR = ("--mic", "mic_a", "--mic", "mic_b")
FIRST = ("nice", "-n", -10) if sys.platform == "linux" and os.geteuid() == 0 else ()
# Runs beside the sound server: prints its environment, and keeps it up until its input ends.
KEEPER = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
_TOOTH = 0.03, 0.73  # the sawtooth's lowest and highest values


def installed():
    plugin = any(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pipewire.so"))
    return all((plugin, find_library("portaudio"), *map(shutil.which, PROGRAMS)))


class Rig(ExitStack):
    """A private sound server with the devices of `virtual-mics`, until the block ends."""

    def __enter__(self):
        command = [SCRIPT, sys.executable, "-c", KEEPER]
        keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.environment = json.loads(self.enter_context(keeper).stdout.readline())
        return self

    def start(self, *command, **options):
        """Live audio goes before the other tests' work, where this user may ask for that."""
        process = subprocess.Popen(
            list(map(str, (*FIRST, *command))), env=self.environment, **options
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def microphone(self, *arguments):
        """plug NAME, unplug NAME or drift NAME PPM."""
        assert self.start("virtual-mic", *arguments).wait(20) == 0

    def play(self, path, target="both_mics"):
        layout = ("--channel-map", "FL,FR,FC") if target == "three_mics" else ()
        player = ("pw-play", "--latency", "500ms", "--target", target, *layout, path)
        return self.start(*player)

    def signal_server(self, number):
        with suppress(ProcessLookupError):
            os.kill(int(self.environment["VIRTUAL_MICS_PID"]), number)

    def monitor(self, folder, *arguments, **options):
        command = (sys.executable, "-m", "livedialog", "monitor", "--out", folder, *arguments)
        return Monitor(folder, self.start(*command, **{"stdout": subprocess.DEVNULL} | options))


class Monitor:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process

    def metadata(self):
        return read_json(self.folder / "session.json")

    def wait_until(self, condition):
        """Wait for something to be true of session.json, and return that."""

        def met():
            assert self.process.poll() is None, "the monitor has ended"
            exists = (self.folder / "session.json").exists()
            return exists and condition(record := self.metadata()) and record

        return wait_for(met)

    def run_on(self, seconds=0.0):
        """Wait until the logs have grown by this much."""
        target = self.wait_until(lambda record: True)["end_s"] + seconds
        return self.wait_until(lambda record: record["end_s"] >= target)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(20)

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for task in tasks for pid in task.read_text().split()]


def lag(heard, played):
    """The samples by which one channel of audio trails another."""
    return int(correlate(heard, played, method="fft").argmax()) - len(played) + 1


def write_sawtooth(path, seconds):
    """Two channels whose value tells the time within each second."""
    with soundfile.SoundFile(path, "w", 48000, 2) as file:
        for _ in range(seconds):
            file.write(np.linspace(*_TOOTH, 48000, endpoint=False)[:, None].repeat(2, axis=1))
    return path


def lateness_ms(recording, start_s=0, stop_s=None):
    """How late a recorded sawtooth is, within a second: a row for each 50 ms that both have."""
    audio, rate = soundfile.read(recording, dtype="float32")
    audio, size = audio[round(start_s * rate) : stop_s and round(stop_s * rate)], rate // 20
    phases = (audio[: len(audio) // size * size] - _TOOTH[0]) / np.ptp(_TOOTH)
    late_s = (np.arange(len(phases))[:, None] / rate - phases).reshape(-1, size, 2)
    whole = (np.ptp(late_s, axis=1) < 0.005).all(axis=1)  # no loss, and no edge of a tooth
    late_s = late_s[whole].mean(axis=1)
    return 1000 * ((late_s - late_s[0, 0] + 0.5) % 1 - 0.5)


def file_activity(path):
    return label_recording(open_recording([path], Selection())).activity()


def live_activity(folder, played):
    """A recorded session's activity, for the time in which a file was played into it."""
    heard, rate = soundfile.read(folder / "audio.wav", dtype="float32")
    original, original_rate = soundfile.read(played, dtype="float32")
    start = round(100 * lag(heard[:: rate // original_rate, 0], original[:, 0]) / original_rate)
    frames = 100 * len(original) // original_rate
    return read_session(folder).timings().activity(start, start + frames)


def write_call(path, call, seconds=None, echo_db=None):
    """A call's file, to be played to `call`: with headphones, or with a loudspeaker's echo."""
    audio, rate = soundfile.read(call, dtype="float32")
    audio = np.pad(audio[: seconds and seconds * rate], ((0, rate // 2), (0, 0)))
    if echo_db is not None:
        rng = np.random.default_rng(0)
        tail = rng.normal(0, 1, rate // 4) * np.exp(-np.arange(rate // 4) / (0.045 * rate))
        response = np.r_[np.zeros(round(0.06 * rate)), 1, 0.5 * tail / np.linalg.norm(tail)]
        echo = fftconvolve(audio[:, 1], response)[: len(audio)]
        audio[:, 0] += echo * 10 ** (echo_db / 20) * audio[:, 1].std() / echo.std()
    soundfile.write(path, audio.clip(-1, 1), rate)
    return path
