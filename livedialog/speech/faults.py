"""Checks for faults of the signal: dead microphones, clipping and poor separation."""

import sys
from collections.abc import Iterator

import numpy as np

from livedialog.findings import Finding
from livedialog.frames import to_frames, to_seconds
from livedialog.speech.spectra import STEP_FRAMES, TILE_FRAMES, Array

_FLAT = 2.5 / 32768  # peak to peak: digital silence, or its dither
_FULL_SCALE = 0.98
_PATIENCE = to_frames(3) // TILE_FRAMES  # tiles of silence before an open microphone is dead
_GATE_PATIENCE = to_frames(120) // TILE_FRAMES
_OPEN = to_frames(10) // TILE_FRAMES  # unbroken sound, longer than a gate passes as a rule
_GATE_CLOSINGS = 3
_CLIPPING_MEMORY = to_frames(5) // TILE_FRAMES
_CLIPPED_TILES = 3  # in that time; one knock on the table is no reason to turn a knob
_MUCH_CLIPPING_S = 3
_POOR_SEPARATION_DB = 3
_LONG_CONFUSION_S = 10


def _remedy(heard: bool) -> str:
    if sys.platform == "darwin" and not heard:
        return "allow your terminal in System Settings > Privacy & Security > Microphone"
    return "is the microphone muted or unplugged?"


class ChannelCheck:
    """Tells a dead microphone from a gate or a synthetic voice, which are silent between turns."""

    def __init__(self) -> None:
        self._flat = False
        self._run = 0  # tiles since the channel last went flat or came alive
        self._last_sound = 0  # the length of the last run of sound
        self._closings = 0
        self._dead = 0  # tiles in the dead runs that have ended
        self._clipped = 0
        self._recent_clips = np.zeros(0, bool)

    def push(self, lowest: Array, highest: Array) -> None:
        """The extreme samples of each tile; NaN where audio is missing."""
        known = ~np.isnan(lowest)
        lowest, highest = lowest[known], highest[known]
        clips = np.maximum(highest, -lowest) >= _FULL_SCALE
        self._clipped += int(clips.sum())
        self._recent_clips = np.concatenate((self._recent_clips, clips))[-_CLIPPING_MEMORY:]
        flat = highest - lowest < _FLAT
        start = 0
        for change in np.diff(flat, prepend=self._flat).nonzero()[0].tolist():
            self._run += change - start
            if self.dead and self._was_open:
                self._dead += self._run
            self._flat = not self._flat
            if self._flat:
                self._last_sound = self._run
                self._closings += self._last_sound > 0
            self._run, start = 0, change
        self._run += len(flat) - start

    @property
    def heard(self) -> bool:
        return self._closings > 0 or (not self._flat and self._run > 0)

    @property
    def dead(self) -> bool:
        gated = self.heard and not self._was_open
        return self._flat and self._run >= (_GATE_PATIENCE if gated else _PATIENCE)

    @property
    def dead_s(self) -> float:
        return to_seconds((self._dead + self.dead * self._run) * TILE_FRAMES)

    @property
    def _was_open(self) -> bool:
        return self._last_sound >= _OPEN and self._closings <= _GATE_CLOSINGS

    def findings(self, speaker: int) -> Iterator[Finding]:
        if self.dead or self._dead:
            text = "No signal from {speaker}" + (f" for {self.dead_s:.0f} s" if self.heard else "")
            yield Finding("dead_microphone", text, _remedy(self.heard), speaker, ongoing=self.dead)
        clipping = int(self._recent_clips.sum()) >= _CLIPPED_TILES
        clipped_s = to_seconds(self._clipped * TILE_FRAMES)
        if clipping or clipped_s >= _MUCH_CLIPPING_S:
            text = f"{{speaker}} clipped for {clipped_s:.0f} s"
            yield Finding("clipping", text, "turn the gain down", speaker, ongoing=clipping)


class SeparationCheck:
    def __init__(self) -> None:
        self.latest_db: float | None = None
        self.poor = False
        self.poor_s = 0.0

    def push(self, separation_db: Array) -> None:
        """For each step since everybody has spoken, the least mean attenuation of a pair."""
        if len(separation_db):
            poor = separation_db < _POOR_SEPARATION_DB
            self.latest_db, self.poor = round(float(separation_db[-1]), 1), bool(poor[-1])
            self.poor_s += to_seconds(int(poor.sum()) * STEP_FRAMES)

    def findings(self) -> Iterator[Finding]:
        if self.poor or self.poor_s >= _LONG_CONFUSION_S:
            text = f"The voices were hard to tell apart for {self.poor_s:.0f} s"
            yield Finding("poor_separation", text, "move each microphone closer", ongoing=self.poor)
