"""Finds a line echo: the lag at which a listener's level moves as the source's did."""

import numpy as np

from livedialog.arrays import Ints
from livedialog.speech.evidence import Evidence, fullness
from livedialog.speech.paths import Paths
from livedialog.speech.spectra import STEP_SLOTS, Array
from livedialog.speech.tracking import Average

MAX_DELAY = 16  # slots
_CERTAIN = 0.3  # the correlation that a delay needs
_EARLIER = STEP_SLOTS - np.arange(MAX_DELAY + 1)[:, None] + np.arange(STEP_SLOTS)


class Delays:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._correlation = Average((len(paths), MAX_DELAY + 1), memory=20, doubt=1)
        self._past: Array = np.zeros((1, paths.channels, STEP_SLOTS), np.float32)
        self.slots: Ints = np.zeros((1, len(paths)), np.int64)

    def advance(self, evidence: Evidence) -> None:
        paths = self._paths
        movement = np.concatenate((self._past, evidence.movement))
        self._past = movement[-1:]
        source = paths.at_source(np.concatenate((movement[:-1], movement[1:]), axis=2))
        earlier, heard = source.take(_EARLIER, 2), paths.at_listener(movement[1:])[:, :, None]
        scale = np.sqrt(np.vecdot(earlier, earlier) * np.vecdot(heard, heard)) + 1
        weight = fullness(paths.at_source(evidence.speech).sum(axis=2, keepdims=True))
        fit, _ = self._correlation.advance(np.vecdot(earlier, heard) / scale, weight)
        fit[..., 0] = np.maximum(fit[..., 0] * 1.1, _CERTAIN)
        self.slots = fit.argmax(axis=2)
