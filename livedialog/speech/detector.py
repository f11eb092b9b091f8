"""Who speaks in each 10 ms frame, judged from all microphones at once.

samples - spectra - cues - network - labels - activity
"""

from typing import Any

import numpy as np

from livedialog.arrays import Samples
from livedialog.findings import Finding
from livedialog.speech.health import ChannelWatch, Health
from livedialog.speech.labels import Labeller
from livedialog.speech.listener import Listener
from livedialog.speech.network import LOGIT_UNITS, LOOK_AHEAD, Network
from livedialog.speech.spectra import (
    SLOT_FRAMES,
    STEP_FRAMES,
    TILE_FRAMES,
    Array,
    FrontEnd,
    Spectra,
)
from livedialog.turns.activity import NO_ACTIVITY, Activity

MAX_DELAY_FRAMES = 35  # from the start of a frame to its final label, at the default min_pause
_LAG = LOOK_AHEAD * SLOT_FRAMES
_LIGHT_SLOTS = 5  # the light stays on this long, so that it does not flicker between syllables
_WATCH_PUSHES = 50  # the watches are brought up to date this often, and when asked


class Detector:
    """Turns blocks of audio into activity, with no calibration and no threshold to set.

    `front_end.push` and `push_spectra` are the two halves of `push`. They share no state, so a
    reader of files may run the first on another thread, and then leave `speaking` alone.
    """

    def __init__(self, rate: int, channels: int = 2, min_pause: int = 20) -> None:
        self.front_end = FrontEnd(rate, channels)
        self._listener = Listener(channels)
        self._network = Network(channels)
        self._labeller = Labeller(channels, min_pause)
        self._watches = [ChannelWatch() for _ in range(channels)]
        self._extremes: list[Array] = []
        self._missing = np.zeros(0, bool)  # of the frames that the network has yet to label
        self._guesses = np.zeros((channels, _LIGHT_SLOTS), np.float32)
        self._due = 0
        self._labelled = 0  # frames
        self._light = (0, (False,) * channels)  # the slot it was last worked out for, and its value

    def push(self, samples: Samples) -> Activity:
        """Return the activity that became final."""
        return self.decide(self.extract(samples))

    def extract(self, samples: Samples) -> list[Spectra]:
        return list(self.front_end.push(samples, self._due))

    def decide(self, features: list[Spectra]) -> Activity:
        parts = [self.push_spectra(spectra) for spectra in features]
        return np.concatenate(parts) if parts else NO_ACTIVITY

    def findings(self) -> list[Finding]:
        return self.health().findings()

    def details(self) -> dict[str, Any]:
        return {"separation_db": self.health().separation_db}

    def push_spectra(self, spectra: Spectra) -> Activity:
        self._extremes.append(spectra.extremes)
        if len(self._extremes) >= _WATCH_PUSHES:
            self._watch()
        activity = self._label(spectra)
        self._labelled += len(spectra.missing)
        # Small blocks cost by the call, so wait for as many tiles as the oldest open frame allows.
        deadline = (self._labeller.released + MAX_DELAY_FRAMES) // TILE_FRAMES * TILE_FRAMES
        self._due = min(deadline, (self._labelled // STEP_FRAMES + 1) * STEP_FRAMES)
        return activity

    def finish(self) -> Activity:
        """Return the rest. Nothing may be pushed afterwards."""
        rest = self.front_end.rest()
        owed = self.front_end.frames - self._labeller.released
        return np.concatenate((self._label(rest), self._label(rest.blanked())))[:owed]

    @property
    def speaking(self) -> tuple[bool, ...]:
        """A provisional answer for the latest audio. Asking changes no result."""
        now = self.front_end.frames // SLOT_FRAMES
        if now != self._light[0]:
            guesses = self._guesses
            if slots := now - self._labelled // SLOT_FRAMES:
                rest = self.front_end.rest()
                cues, _ = self._listener.cues(rest.power[:, :slots], rest.voicing[:, :slots], False)
                latest = self._network.logits(cues, keep=False)[:, :, -1]
                guesses = np.concatenate((guesses, latest), axis=1)[:, -_LIGHT_SLOTS:]
            self._light = (now, tuple((guesses.max(axis=1) > 0).tolist()))
        return self._light[1]

    @property
    def levels_db(self) -> tuple[float, ...]:
        return self.front_end.levels_db()

    def health(self) -> Health:
        self._watch()
        separation = self._listener.separation
        return Health(
            same_mix=self._listener.likeness.same_mix,
            poor_separation=separation.poor,
            poor_separation_s=separation.poor_s,
            separation_db=separation.latest_db,
            dead=tuple(watch.dead for watch in self._watches),
            dead_s=tuple(watch.dead_s for watch in self._watches),
            heard=tuple(watch.heard for watch in self._watches),
            clipping=tuple(watch.clipping for watch in self._watches),
            clipped_s=tuple(watch.clipped_s for watch in self._watches),
        )

    def _watch(self) -> None:
        if self._extremes:
            extremes = np.concatenate(self._extremes, axis=2)
            self._extremes.clear()
            for channel, watch in enumerate(self._watches):
                watch.push(*extremes[:, channel])

    def _label(self, spectra: Spectra) -> Activity:
        cues, alike = self._listener.cues(spectra.power, spectra.voicing)
        outputs = self._network.logits(cues)
        if alike.any():
            # One sound on two channels is not two people; whose it is cannot be known.
            outputs[alike[:, None] & ((outputs > 0).sum(axis=0) > 1) & (outputs > 0)] = -LOGIT_UNITS
        self._guesses = outputs[:, -_LIGHT_SLOTS:, -1]
        missing = np.concatenate((self._missing, spectra.missing))
        missing, self._missing = missing[:-_LAG], missing[-_LAG:]
        logits = outputs[:, :, :SLOT_FRAMES].reshape(len(outputs), -1)
        # At the very start, the first outputs are for frames before the audio began.
        return self._labeller.push(logits[:, -len(missing) :], missing)
