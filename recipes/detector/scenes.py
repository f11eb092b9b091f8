"""The scenes on which the detector's network is fitted: everything about them is drawn widely."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr

from livedialog.frames import paint
from simulation import noises
from simulation.rooms import Room, amplitude, coloured, convolved, record, reverberation, rms
from simulation.scenes import Talk, converse, two_of
from simulation.voices import FRAME, RATE, Voice, load_voices, telephone_channels

SPEEDS = (0.65, 0.75, 0.83, 0.9, 0.96, 1, 1.05, 1.12, 1.2, 1.35)
SINGERS = 10


def kitchen(data, split):
    """The first half of the recording tunes, the second reports."""
    noise, _ = soundfile.read(Path(data) / "noise_rir" / "noise_dishes.flac", dtype="float32")
    return np.array_split(noise, 2)[split == "report"]


class Practice:
    def __init__(self, data):
        rng = np.random.default_rng(0)
        voices = load_voices(data, "tune")
        self._voices = [v.at_speed(speed) for v in voices for speed in SPEEDS]
        for pitch in np.geomspace(90, 450, SINGERS):
            notes = [noises.sung(0.2 + rng.exponential(1), pitch, rng) for _ in range(15)]
            self._voices.append(Voice.levelled(f"sung {pitch:.0f}", notes))
        dishes = kitchen(data, "tune")
        self._dishes = [soxr.resample(dishes, RATE * s, RATE) for s in (0.6, 0.8, 1, 1, 1.2)]
        self._lines = [_between_words(*side[1:]) for side in telephone_channels(data, "tune")]

    def scene(self, seed, seconds):
        """The audio as int16, and the talk."""
        rng = np.random.default_rng([1, seed])
        voices = two_of(self._voices, rng)
        talk = converse(
            voices, seconds, rng, rng.choice([0.2, 0.4, 0.6, 0.95]), rng.uniform(0, 0.6)
        )
        if rng.random() < 0.15:
            talk = _with_a_lull(talk, rng)
        tracks = np.array([_recoloured(track, rng) for track in talk.tracks])
        tracks[rng.integers(2)] *= amplitude(-abs(rng.normal(0, 3)))
        room = self._room(tracks.shape[1], rng)
        for track in tracks:
            self._surround(track, room.leak_db is None, rng)
        audio = record(tracks, room, rng)
        if rng.random() < 0.06 and room.leak_db is not None:
            moved = replace(
                room, leak_db=-rng.uniform(5, 20), gains_db=rng.normal(room.gains_db, 4)
            )
            when = rng.integers(len(audio))
            audio[when:] = record(tracks, moved, rng)[when:]
        _mistreat(audio, talk, room, rng)
        return np.clip(np.rint(audio * 32768), -32768, 32767).astype(np.int16), talk

    def _surround(self, track, apart, rng):
        """What comes with a voice: a room of its own, breath and line noise, people far behind."""
        if rng.random() < 0.25:
            tail = reverberation(rng.uniform(0.15, 0.7), rng) * amplitude(-rng.uniform(7, 28))
            track += convolved(track, tail)
        if rng.random() < (0.7 if apart else 0.2):
            line = self._lines[rng.integers(len(self._lines))]
            line = np.resize(np.roll(line, rng.integers(len(line))), len(track))
            line = soxr.resample(line, RATE * rng.uniform(0.8, 1), RATE)[: len(track)]
            track += coloured(line, rng, 3) * amplitude(rng.uniform(-6, 6))
        if rng.random() < 0.1:
            others = converse(two_of(self._voices[:-SINGERS], rng), len(track) / RATE, rng).tracks[
                0
            ]
            far = convolved(others, reverberation(rng.uniform(0.3, 0.8), rng))
            track += far * amplitude(-rng.uniform(27, 42))

    def _room(self, length, rng):
        kind = rng.choice(["apart", "echo", "dry", "room"], p=[0.25, 0.1, 0.07, 0.58])
        noise = None
        if rng.random() < 0.2:
            noise = self._dishes[rng.integers(len(self._dishes))]
        elif rng.random() < 0.25:
            noise = _disturbance(length, rng)
        rt60 = rng.uniform(0.15, 0.9) if kind == "room" or rng.random() < 0.2 else 0
        response = None
        if kind == "room" and rng.random() < 0.25:
            response = coloured(reverberation(rt60, rng), rng, 6, rng.uniform(-3, 3))
        floor = rng.choice([-70, -50, -40, -35, -30, -22], p=[0.1, 0.2, 0.25, 0.2, 0.15, 0.1])
        imbalance = rng.normal(0, 4) if rng.random() < 0.7 else rng.uniform(-18, 18)
        return Room(
            leak_db=None if kind == "apart" else -rng.triangular(3, 8, 26),
            rt60=rt60,
            response=response,
            echo_ms=rng.uniform(10, 300) if kind == "echo" else 0,
            gains_db=(imbalance / 2, -imbalance / 2),
            level_db=rng.triangular(-55, -26, -14),
            floor_db=(floor - 3, floor + 3),
            noise=noise,
            snr_db=rng.uniform(7, 25),
        )


def _between_words(sound, spans):
    """One side of a call without its words or other loud stretches; the words have RMS 1."""
    sound = sound[: len(sound) // FRAME * FRAME]
    words = paint(spans, 0, len(sound))
    frames = sound.reshape(-1, FRAME) / rms(sound[words])
    loud = np.convolve(frames.std(axis=1) > 0.3, np.ones(9), "same") > 6
    near = np.convolve(words[::FRAME], np.ones(11), "same") + np.convolve(loud, np.ones(41), "same")
    return frames[near == 0].ravel()


def _disturbance(length, rng):
    return rng.choice([noises.typing, noises.clatter, noises.doors, noises.rustle])(length, rng)


def _recoloured(track, rng):
    other = coloured(track, rng, rng.uniform(0, 5), rng.normal(0, 1.5))
    if rng.random() < 0.15:
        other = np.tanh(other / rng.uniform(1, 4))
    return other * (rms(track) / rms(other))


def _with_a_lull(talk, rng):
    """Nobody speaks for a long while, often from the start."""
    quiet = np.flatnonzero(talk.placed == 0)
    start, stop = np.sort(rng.choice(quiet, 2)) * (rng.integers(2), 1)
    kept = np.ones(len(talk.placed), np.int16)
    kept[start:stop] = 0
    truths = (talk.placed * kept, talk.sounding * kept, talk.faint * kept)
    return Talk(talk.tracks * kept.repeat(FRAME), *truths)


def _mistreat(audio, talk, room, rng):
    """What cheap equipment and its users do to one channel or the other."""
    for index, channel in enumerate(audio.T):
        level = amplitude(room.level_db + room.gains_db[index])
        if rng.random() < 0.12:
            mains = noises.hum(len(channel), rng, rng.choice([50, 60]))
            channel += mains * level * amplitude(rng.uniform(-35, -3))
        if rng.random() < 0.1:
            channel += _disturbance(len(channel), rng) * level * amplitude(rng.uniform(-30, -5))
        if rng.random() < 0.08:
            channel[rng.integers(len(channel)) :] *= amplitude(rng.uniform(-15, 15))
        if rng.random() < 0.05:
            channel[:] = np.roll(channel, rng.integers(-FRAME, FRAME))
        if room.leak_db is None and rng.random() < 0.4:
            opened = (talk.placed >> index & 1) + (rng.random(len(talk.placed)) < 0.003)
            gate = convolved(opened, np.ones(int(rng.lognormal(3, 1.3)) + 1)) > 0.5
            gate |= np.roll(gate, -rng.integers(10))
            channel *= np.where(gate, 1, rng.choice([0, 0, 0.05])).repeat(FRAME)
    if rng.random() < 0.15:
        start, stop = np.sort(rng.choice(np.flatnonzero(talk.placed == 0), 2))
        pause = (talk.placed == 0) & (np.arange(len(talk.placed)) < stop)
        pause[:start] = False
        audio[pause.repeat(FRAME)] = 0
