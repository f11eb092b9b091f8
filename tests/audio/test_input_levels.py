import json
from types import SimpleNamespace

import numpy as np
import pytest

from livedialog import errors
from livedialog.audio.capture.device_capture import Stamp
from livedialog.audio.capture.device_choice import LOOPBACK, Device
from livedialog.audio.capture.input_levels import InputLevel
from tests.audio import fakes

RATE = 48000
NOISE = np.random.default_rng(0).normal(0, 0.25, (8 * RATE, 1))
SPEECH = NOISE * np.where(np.arange(8 * RATE) // RATE % 2, 0.002, 0.2)[:, None]


def checked(audio, rate=RATE, host_api="API", lose=()):
    device, size = Device(3, "mic", host_api, audio.shape[1], rate), rate // 10
    capture = SimpleNamespace(device=device, channels=device.channels, problem="")
    capture.is_overdue = lambda patience_s: True
    level, position = InputLevel(capture), 0
    for number, block in enumerate(audio.reshape(-1, size, device.channels)):
        if number not in lose:
            pcm = (block.clip(-1, 1) * 32767).astype(np.int16).tobytes()
            arrived = [(Stamp(position, (number + 1) / 10, 0.1, False), pcm)]
            capture.blocks, position = arrived.copy, position + size
            level.update(number / 10)
    return level


@pytest.mark.parametrize(
    ("audio", "options", "verdict", "advice"),
    [
        (SPEECH, {}, "good", ""),
        (np.hstack((SPEECH, SPEECH[::-1])), {}, "good", ""),
        (np.hstack((SPEECH, 0 * SPEECH)), {}, "good", ""),
        (SPEECH * 9, {}, "too loud", "turn its gain down"),
        (SPEECH / 30, {}, "quiet", "bring it nearer"),
        (NOISE / 5, {}, "noisy", "stand out from the noise"),
        (SPEECH * 0, {}, "silent", "unmute"),
        (SPEECH, {"lose": (40, 41)}, "good", "lost audio"),
        (SPEECH, {"rate": 16000}, "good", "Bluetooth"),
        (np.hstack((SPEECH, 0.9 * SPEECH)), {}, "good", "--mic 3:1"),
        (SPEECH * 0, {"host_api": LOOPBACK}, "silent", "play any sound"),
        (SPEECH * 9, {"host_api": LOOPBACK}, "good", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_gets_its_remedy(audio, options, verdict, advice):
    level = checked(audio, **options)
    assert level.verdict(0) == verdict and advice in level.advice
    assert bool(level.advice) == bool(advice)


@pytest.mark.parametrize(
    ("platform", "host_api", "setting"),
    [
        ("darwin", "Core Audio", "Privacy & Security > Microphone"),
        ("darwin", LOOPBACK, "Screen & System Audio Recording"),
        ("win32", "Windows WASAPI", "Privacy & security > Microphone"),
    ],
)
def test_zeros_name_the_systems_permission(monkeypatch, platform, host_api, setting):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform=platform))
    assert setting in checked(SPEECH * 0, host_api=host_api).advice


def test_the_command_says_what_to_change(run, monkeypatch, tmp_path):
    devices = {"desk": NOISE[:RATE] / 5, "hot": NOISE[:RATE] * 9}
    fakes.microphones(monkeypatch, tmp_path, devices, RATE)
    status, out, _ = run("devices", "--test", "--duration", 0.2)
    assert status == 0 and "--mic 1  it clips" in out.partition("What to change")[2]
    desk, hot = json.loads(run("devices", "--test", "--duration", 0.2, "--json")[1])
    assert desk["advice"] is None and "gain down" in hot["advice"]
