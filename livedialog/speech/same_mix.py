"""Checks whether two channels carry the same mix: in speech their level difference is fixed."""

import numpy as np

from livedialog.arrays import Flags
from livedialog.speech.pairs import ChannelPairs
from livedialog.speech.rough_vad import RoughVad, step_weight
from livedialog.speech.spectra import DB, Array
from livedialog.speech.tracking import DecayingMean

_CLEAR_DB = 12  # over the noise, which each channel may have its own of
_SCATTER_DB = 0.8  # two microphones differ by more, even side by side
_BALANCE_DB = 6.5  # a steady difference beyond this is one voice and its leak


class SameMixCheck:
    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._moments = DecayingMean((len(pairs), 2), memory=10, prior=1e-6)
        self.same: Flags = np.zeros(1, bool)  # a row a step
        self._spoken_steps = 0
        self._same_steps = 0

    @property
    def throughout(self) -> bool:
        """Whether that held for nearly all the speech so far."""
        return self._same_steps >= max(4, 0.9 * self._spoken_steps)

    def advance(self, power: Array, vad: RoughVad) -> None:
        """`power` is (steps, channels, hops)."""
        pairs = self._pairs
        speech = pairs.at_either(vad.speech * (vad.snr_db > _CLEAR_DB))
        level = DB * np.log(power)
        difference = pairs.at_source(level) - pairs.at_target(level)
        count = speech.sum(axis=2, keepdims=True)
        sums = np.vecdot(speech, np.array((difference, difference**2))).transpose(1, 2, 0)
        moments, known = self._moments.advance(sums / (count + 1e-6), step_weight(count))
        mean, square = moments[..., 0], moments[..., 1]
        steady = (square - mean**2 < _SCATTER_DB**2) & (np.abs(mean) < _BALANCE_DB)
        self.same = (steady & (known[..., 0] > 0.99)).max(axis=1)
        spoken = (count > 2).any(axis=(1, 2))
        self._spoken_steps += int(spoken.sum())
        self._same_steps += int((spoken & self.same[1:]).sum())
