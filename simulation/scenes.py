"""Seeded two-microphone conversations whose truth is known."""

from dataclasses import dataclass

import numpy as np

from livedialog.frames import FRAMES_PER_SECOND, to_frames
from livedialog.turns.smoothing import TimingRules
from simulation.rooms import Room, amplitude, record
from simulation.voices import FRAME, audible, trimmed

FAINT_DB = 40
FADE = np.linspace(0, 1, 48, dtype=np.float32)  # a cut must not click


@dataclass(frozen=True, eq=False)
class Talk:
    """Two clean tracks and what is true of them."""

    tracks: np.ndarray  # (2, samples)
    placed: np.ndarray  # activity: the talkspurts as they were cut, which for calls is word times
    sounding: np.ndarray  # activity: only their audible frames
    faint: np.ndarray  # activity: those, and the frames that fall just short of audible

    @classmethod
    def of(cls, placements, frames):
        """From (speaker, first frame, sound) triples."""
        tracks = np.zeros((2, frames * FRAME), np.float32)
        placed, sounding, faint = np.zeros((3, frames), np.int16)
        for speaker, start, sound in placements:
            heard = audible(sound)[: frames - start]
            stop = start + len(heard)
            track = tracks[speaker, start * FRAME : stop * FRAME]
            track += sound[: len(track)]
            track[: len(FADE)] *= FADE
            track[-len(FADE) :] *= FADE[::-1]
            placed[start:stop] |= 1 << speaker
            sounding[start:stop] |= heard.astype(np.int16) << speaker
            faint[start:stop] |= audible(sound, FAINT_DB)[: len(heard)].astype(np.int16) << speaker
        return cls(tracks, placed, sounding, faint)

    @property
    def truth(self):
        return TimingRules().apply(self.placed, 2)

    @property
    def acoustic_truth(self):
        return TimingRules().apply(self.sounding, 2)


def converse(voices, seconds, rng, keep_floor=0.4, backchannels=0.3):
    """Turns with gaps, early starts and quiet backchannels: about 5% of the time is overlap."""
    frames = to_frames(seconds)
    placements = []
    free = [0, 0]  # when each may start again

    def place(speaker, start, sound, gain_db):
        start = max(start, free[speaker])
        if start < frames:
            placements.append((speaker, start, sound * np.float32(amplitude(gain_db))))
        stop = start + len(sound) // FRAME
        free[speaker] = stop + 25
        return stop

    speaker, now = int(rng.integers(2)), int(rng.integers(0, 150))
    while now < frames:
        spurts = voices[speaker].spurts
        end = place(speaker, now, spurts[rng.integers(len(spurts))], rng.normal(0, 2))
        if end - now > FRAMES_PER_SECOND and rng.random() < backchannels:
            short = sorted(voices[1 - speaker].spurts, key=len)[:4]
            start = int(rng.integers(now + 30, end - 30))
            place(1 - speaker, start, short[rng.integers(len(short))], rng.uniform(-8, 0))
        if rng.random() < keep_floor:
            now = end + 25 + int(rng.exponential(40))
        else:
            speaker, now = 1 - speaker, max(end + int(rng.normal(20, 45)), now + 20)
    return Talk.of(placements, frames)


def enact(timings, voices, rng):
    """Fill each talkspurt of two-speaker timings with speech, cut to its length."""
    placements = []
    for speaker, (spans, voice) in enumerate(zip(timings.spurts, voices, strict=True)):
        sounds = [trimmed(spurt) for spurt in voice.spurts]
        for start, stop in spans:
            sound = np.zeros(0, np.float32)
            while len(sound) < (stop - start) * FRAME:
                sound = np.concatenate((sound, sounds[rng.integers(len(sounds))]))
            placements.append((speaker, start, sound[: (stop - start) * FRAME]))
    return Talk.of(placements, timings.frames)


def two_of(voices, rng):
    first = voices[rng.integers(len(voices))]
    others = [voice for voice in voices if voice.name != first.name]
    return first, others[rng.integers(len(others))]


def render(timings, voices, seed=0, room=None):
    """Any two-speaker timings as 16 kHz audio (samples, 2), spoken by two of the voices."""
    rng = np.random.default_rng(seed)
    return record(enact(timings, two_of(voices, rng), rng).tracks, room or Room(), rng)
