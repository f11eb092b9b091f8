"""Synthetic sounds that are not speech, and a buzz that stands in for a voice."""

import numpy as np

from simulation.rooms import amplitude, coloured, rms
from simulation.voices import RATE


def _strikes(length, rng, gap_s, decay_s, rings_hz, tilt_db):
    """Decaying bursts of noise with a few ringing modes, at random times."""
    track = np.zeros(length + 2 * RATE, np.float32)
    start = int(rng.exponential(gap_s) * RATE)
    while start < length:
        decay = rng.uniform(*decay_s)
        time = np.arange(int(min(7 * decay, 2) * RATE)) / RATE
        modes = np.sin(2 * np.pi * rng.uniform(*rings_hz, (3, 1)) * time).sum(axis=0)
        burst = rng.normal(size=len(time)) + rng.uniform(0, 1.5) * modes
        track[start : start + len(time)] += burst * np.exp(-time / decay) * rng.lognormal(0, 0.5)
        start += int((0.06 + rng.exponential(gap_s)) * RATE)
    track = coloured(track[:length], rng, 3, rng.uniform(*tilt_db))
    return track / rms(track)


def typing(length, rng):
    return _strikes(length, rng, 0.12, (0.002, 0.012), (800, 5000), (-3, 3))


def clatter(length, rng):
    return _strikes(length, rng, 0.6, (0.01, 0.1), (600, 6000), (-3, 2))


def doors(length, rng):
    return _strikes(length, rng, 2.5, (0.02, 0.15), (40, 300), (-8, -1))


def rustle(length, rng):
    """Paper, clothes and breath: noise that swells and fades."""
    knots = np.cumsum(rng.uniform(0.03, 0.4, length // 400) * RATE)
    swell = rng.lognormal(0, 0.7, len(knots)) * (rng.random(len(knots)) < 0.2)
    track = coloured(rng.normal(size=length), rng, 3, rng.uniform(-6, 2))
    track *= np.interp(np.arange(length), knots, swell)
    return track / rms(track)


def hum(length, rng, mains_hz=50):
    phase = 2 * np.pi * mains_hz * np.arange(RATE) / RATE
    fall = rng.uniform(0.7, 2.5)
    track = sum(np.sin(k * phase + rng.uniform(0, 6)) / k**fall for k in range(1, 12))
    return np.resize(track / rms(track), length).astype(np.float32)


def sung(seconds, pitch_hz, rng):
    """A held vowel: harmonics, with a drawn amount of vibrato, tremolo and colour."""
    time = np.arange(int(seconds * RATE)) / RATE
    wobble = 1 + rng.choice([0, 0.02, 0.1]) * np.sin(2 * np.pi * rng.uniform(0.5, 5) * time)
    phase = 2 * np.pi * np.cumsum(pitch_hz * wobble) / RATE
    harmonics = np.arange(1, min(rng.integers(5, 30), int(3600 / pitch_hz)))[:, None]
    sound = (np.sin(harmonics * phase) / harmonics).sum(axis=0)
    sound *= amplitude(rng.choice([0, 3, 8]) * np.sin(2 * np.pi * rng.uniform(2, 6) * time))
    return coloured(sound, rng, rng.uniform(0, 6))
