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
from scipy.signal import correlate

from livedialog.session.folder.stored import read_session
from livedialog.session.inputs import open_recording
from livedialog.session.labelling import label_recording
from livedialog.session.recording import Selection
from tests.helpers import read_json, wait_for

SCRIPT = Path(__file__).with_name("virtual-mics")
PACKAGES = "pipewire-bin pipewire-alsa wireplumber libportaudio2"
DEMO = Path(__file__).parents[1] / "recordings" / "demo.ogg"
PAIR = ("--mic", "mic_a", "--mic", "mic_b")


def installed():
    plugin = any(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pipewire.so"))
    return all((plugin, find_library("portaudio"), *map(shutil.which, ("pw-play", "wireplumber"))))


class Rig(ExitStack):
    """A private sound server with mic_a, mic_b and a stereo interface, until the block ends."""

    def __enter__(self):
        report = "import json, os; print(json.dumps(dict(os.environ)), flush=True); os.read(0, 1)"
        command = [SCRIPT, sys.executable, "-c", report]
        keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.environment = json.loads(self.enter_context(keeper).stdout.readline())
        return self

    def start(self, *command, **options):
        process = subprocess.Popen(list(map(str, command)), env=self.environment, **options)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def microphone(self, *arguments):
        """plug NAME, unplug NAME or drift NAME PPM."""
        assert self.start("virtual-mic", *arguments).wait(20) == 0

    def play(self, path, target="both_mics"):
        return self.start("pw-play", "--latency", "500ms", "--target", target, path)

    def signal_server(self, number):
        with suppress(ProcessLookupError):
            os.kill(int(self.environment["VIRTUAL_MICS_PID"]), number)

    def monitor(self, folder, *arguments, **options):
        command = (sys.executable, "-m", "livedialog", "monitor", "--out", folder, *arguments)
        return Monitor(folder, self.start(*command, **{"stdout": subprocess.DEVNULL} | options))


class Monitor:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process

    def record(self):
        return read_json(self.folder / "session.json")

    def wait_until(self, condition):
        """Wait for something to be true of session.json, and return that."""

        def met():
            assert self.process.poll() is None, "the monitor has ended"
            exists = (self.folder / "session.json").exists()
            return exists and condition(record := self.record()) and record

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


def disagreement(folder, played):
    """The share of a file's frames whose live activity differs from its replay's."""
    heard, rate = soundfile.read(folder / "audio.wav", dtype="float32")
    original, original_rate = soundfile.read(played, dtype="float32")
    late = lag(heard.sum(axis=1)[:: rate // original_rate], original.sum(axis=1))
    start = round(100 * late / original_rate)
    expected = label_recording(open_recording([played], Selection())).activity()
    live = read_session(folder).timings().activity(start, start + len(expected))
    assert len(live) == len(expected) and expected.any()
    return float(np.mean(live != expected))
