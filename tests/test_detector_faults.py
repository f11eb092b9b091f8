"""Warnings about the signal: there when something is wrong, and only then."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from livedialog.speech.detector import Detector
from livedialog.turns.activity import speaks
from simulation.voices import FRAME, RATE
from tests.detector_scenes import ROOM, acted, listen, scene

NAMES = ["Left", "Right"]


def session_warnings(audio):
    return [finding.sentence(NAMES) for finding in listen([audio])[1].findings()]


def warnings_each_second(audio):
    detector, seen = Detector(RATE), []
    for block in audio.reshape(-1, RATE, 2):
        detector.push(block)
        seen.append(" | ".join(f.sentence(NAMES) for f in detector.findings() if f.ongoing))
    return seen


@pytest.mark.parametrize("changes", [{}, {"leak_db": -6}, {"gains_db": (6, -6)}], ids=str)
def test_a_good_room_has_no_warnings(changes):
    audio, _ = scene(replace(ROOM, **changes))
    assert not any(warnings_each_second(audio) + session_warnings(audio))


def test_the_separation_is_measured():
    assert listen([scene()[0]])[1].details()["separation_db"] == pytest.approx(12, abs=3)


@pytest.mark.parametrize(("platform", "advice"), [("linux", "muted"), ("darwin", "Privacy")])
def test_a_dead_microphone(monkeypatch, platform, advice):
    monkeypatch.setattr(sys, "platform", platform)
    (warning,) = session_warnings(scene()[0][: 5 * RATE] * np.float32([1, 0]))
    assert "Right" in warning
    assert advice in warning


def test_a_muted_microphone_is_named_until_it_returns():
    audio = scene()[0].copy()
    audio[15 * RATE : 25 * RATE, 0] = 0
    seen = warnings_each_second(audio)
    assert [second for second, text in enumerate(seen, 1) if "Left" in text] == list(range(18, 26))
    assert "No signal from Left for 10 s" in session_warnings(audio)[0]


def test_digital_silence_between_turns_is_no_fault():
    lanes = (
        "####" + "." * 30 + "##" + "." * 24,
        "....##.###.###.####.###.####.####....###.###" + "." * 16,
    )
    audio, truth = acted(*lanes, room=replace(ROOM, leak_db=None))
    audio[:, 0] *= speaks(truth, 0).repeat(FRAME)
    assert not any(warnings_each_second(audio))
    assert (listen([audio])[0] != truth).mean() < 0.03


def test_clipping_is_named_while_it_lasts():
    audio = scene()[0].copy()
    audio[: 20 * RATE, 1] = np.clip(audio[: 20 * RATE, 1] * 20, -1, 1)
    seen = warnings_each_second(audio)
    assert any("Right clipped" in text for text in seen)
    assert not any("Left" in text for text in seen)
    assert not any(seen[26:])
    assert "Right clipped" in session_warnings(audio)[0]


def test_too_little_separation():
    audio, _ = scene(replace(ROOM, leak_db=-1))
    assert "hard to tell apart" in warnings_each_second(audio)[-1]
    assert "hard to tell apart" in session_warnings(audio)[0]


@pytest.mark.parametrize(("gain", "hiss"), [(1, 0), (0.6, 0), (-1, 0), (1, 0.0005)])
def test_the_same_mix_is_never_overlap(gain, hiss):
    mix = scene()[0].sum(axis=1, keepdims=True) * [1, gain]
    mix += np.random.default_rng(0).normal(0, hiss, mix.shape)
    activity, detector = listen([mix.astype(np.float32)])
    assert [finding.kind for finding in detector.findings()] == ["same_mix"]
    assert (activity == 3).mean() < 0.015


def test_the_same_noise_is_not_the_same_mix():
    hiss = np.random.default_rng(0).normal(0, 0.001, (60 * RATE, 1)).astype(np.float32)
    _, detector = listen([hiss.repeat(2, axis=1), scene(seconds=15)[0]])
    assert not detector.findings()
