"""Voice activity detection (VAD) for a microphone each, robust to crosstalk.

samples - spectra - features - network - hysteresis - activity
"""

from typing import Any

import numpy as np

from livedialog.arrays import Samples
from livedialog.findings import Aspect, Finding
from livedialog.speech.faults import ChannelCheck
from livedialog.speech.features import FeatureExtractor
from livedialog.speech.hysteresis import Hysteresis
from livedialog.speech.network import LOGIT_UNITS, LOOK_AHEAD, VadNetwork
from livedialog.speech.spectra import (
    HOP_FRAMES,
    STEP_FRAMES,
    TILE_FRAMES,
    Array,
    Spectra,
    SpectrumAnalyzer,
)
from livedialog.turns.activity import NO_ACTIVITY, Activity

MAX_DELAY_FRAMES = 35  # from the start of a frame to its final label, at the default min_pause
_LAG = LOOK_AHEAD * HOP_FRAMES
_LIGHT_HOPS = 5  # the light stays on this long, so that it does not flicker between syllables
_CHECK_PUSHES = 50  # the checks are brought up to date this often, and when asked


class Detector:
    """Turns blocks of audio into activity, with no calibration and no threshold to set.

    `rate` is in Hz, `min_pause` in frames; blocks are (samples, channels). See `SpeechDetector`.

    >>> detector = Detector(16000, channels=3)
    >>> len(detector.push(np.zeros((16000, 3), np.int16))) + len(detector.finish())
    100
    """

    def __init__(self, rate: int, channels: int = 2, min_pause: int = 20) -> None:
        self._analyzer = SpectrumAnalyzer(rate, channels)
        self._extractor = FeatureExtractor(channels)
        self._network = VadNetwork(channels)
        self._hysteresis = Hysteresis(channels, min_pause)
        self._checks = [ChannelCheck() for _ in range(channels)]
        self._extremes: list[Array] = []
        self._missing = np.zeros(0, bool)  # of the frames that the network has yet to label
        self._guesses = np.zeros((channels, _LIGHT_HOPS), np.float32)
        self._due = 0
        self._labelled = 0  # frames
        self._light = (0, (False,) * channels)  # the hop it was last worked out for, and its value

    def push(self, samples: Samples) -> Activity:
        """Return the activity that became final."""
        return self.decide(self.extract(samples))

    def extract(self, samples: Samples) -> list[Spectra]:
        return list(self._analyzer.push(samples, self._due))

    def decide(self, features: list[Spectra]) -> Activity:
        parts = [self._decide(spectra) for spectra in features]
        return np.concatenate(parts) if parts else NO_ACTIVITY

    def findings(self) -> list[Finding]:
        self._check()
        found = [f for speaker, check in enumerate(self._checks) for f in check.findings(speaker)]
        if self._extractor.same_mix_check.throughout:
            text = "The channels carry the same mix, so the voices cannot be told apart"
            return [*found, Finding("same_mix", text, voids=tuple(Aspect), ongoing=True)]
        return [*found, *self._extractor.separation.findings()]

    def details(self) -> dict[str, Any]:
        return {"separation_db": self._extractor.separation.latest_db}

    def _decide(self, spectra: Spectra) -> Activity:
        self._extremes.append(spectra.extremes)
        if len(self._extremes) >= _CHECK_PUSHES:
            self._check()
        activity = self._label(spectra)
        self._labelled += len(spectra.missing)
        # Small blocks cost by the call, so wait for as many tiles as the oldest open frame allows.
        deadline = (self._hysteresis.released + MAX_DELAY_FRAMES) // TILE_FRAMES * TILE_FRAMES
        self._due = min(deadline, (self._labelled // STEP_FRAMES + 1) * STEP_FRAMES)
        return activity

    def finish(self) -> Activity:
        """Return the rest. Nothing may be pushed afterwards."""
        rest = self._analyzer.rest()
        owed = self._analyzer.frames - self._hysteresis.released
        return np.concatenate((self._label(rest), self._label(rest.blanked())))[:owed]

    @property
    def speaking(self) -> tuple[bool, ...]:
        """A provisional answer for the latest audio. Asking changes no result."""
        now = self._analyzer.frames // HOP_FRAMES
        if now != self._light[0]:
            guesses = self._guesses
            if hops := now - self._labelled // HOP_FRAMES:
                rest = self._analyzer.rest()
                features, _ = self._extractor.features(
                    rest.power[:, :hops], rest.voicing[:, :hops], False
                )
                latest = self._network.logits(features, keep=False)[:, :, -1]
                guesses = np.concatenate((guesses, latest), axis=1)[:, -_LIGHT_HOPS:]
            self._light = (now, tuple((guesses.max(axis=1) > 0).tolist()))
        return self._light[1]

    @property
    def levels_db(self) -> tuple[float, ...]:
        return self._analyzer.levels_db()

    def _check(self) -> None:
        if self._extremes:
            extremes = np.concatenate(self._extremes, axis=2)
            self._extremes.clear()
            for channel, check in enumerate(self._checks):
                check.push(*extremes[:, channel])

    def _label(self, spectra: Spectra) -> Activity:
        features, same = self._extractor.features(spectra.power, spectra.voicing)
        outputs = self._network.logits(features)
        if same.any():
            # One sound on two channels is not two people; whose it is cannot be known.
            outputs[same[:, None] & ((outputs > 0).sum(axis=0) > 1) & (outputs > 0)] = -LOGIT_UNITS
        self._guesses = outputs[:, -_LIGHT_HOPS:, -1]
        missing = np.concatenate((self._missing, spectra.missing))
        missing, self._missing = missing[:-_LAG], missing[-_LAG:]
        logits = outputs[:, :, :HOP_FRAMES].reshape(len(outputs), -1)
        # At the very start, the first outputs are for frames before the audio began.
        return self._hysteresis.push(logits[:, -len(missing) :], missing)
