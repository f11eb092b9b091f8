"""Notices two channels that carry the same mix: during speech their levels move as one."""

import numpy as np

from livedialog.arrays import Flags
from livedialog.speech.evidence import Evidence, fullness
from livedialog.speech.paths import Paths
from livedialog.speech.spectra import DB, Array
from livedialog.speech.tracking import Average

_CLEAR_DB = 12  # over the noise, which each channel may have its own of
_SCATTER_DB = 0.8  # two microphones differ by more, even side by side
_BALANCE_DB = 6.5  # a steady difference beyond this is one voice and its leak


class Likeness:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._moments = Average((len(paths), 2), memory=10, doubt=1e-6)
        self.alike: Flags = np.zeros(1, bool)  # a row a step
        self._spoken_steps = 0
        self._alike_steps = 0

    @property
    def same_mix(self) -> bool:
        """Whether that held for nearly all the speech so far."""
        return self._alike_steps >= max(4, 0.9 * self._spoken_steps)

    def advance(self, power: Array, evidence: Evidence) -> None:
        """`power` is (steps, channels, slots)."""
        paths = self._paths
        speech = paths.at_either(evidence.speech * (evidence.snr_db > _CLEAR_DB))
        level = DB * np.log(power)
        difference = paths.at_source(level) - paths.at_listener(level)
        count = speech.sum(axis=2, keepdims=True)
        sums = np.vecdot(speech, np.array((difference, difference**2))).transpose(1, 2, 0)
        moments, known = self._moments.advance(sums / (count + 1e-6), fullness(count))
        mean, square = moments[..., 0], moments[..., 1]
        steady = (square - mean**2 < _SCATTER_DB**2) & (np.abs(mean) < _BALANCE_DB)
        self.alike = (steady & (known[..., 0] > 0.99)).max(axis=1)
        spoken = (count > 2).any(axis=(1, 2))
        self._spoken_steps += int(spoken.sum())
        self._alike_steps += int((spoken & self.alike[1:]).sum())
