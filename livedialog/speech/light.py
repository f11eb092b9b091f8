"""The speaking light: the network's guesses for the latest audio, and when to ask for new ones.

A pass through the detector costs much the same for one hop as for ten. So the light is renewed
every 100 ms, and at once when someone may be starting. That needs a quarter of the passes.
"""

import numpy as np

from livedialog.speech.network import LOGIT_UNITS
from livedialog.speech.pairs import Array

MAX_AGE = 10  # frames
_HOLD = 4  # hops for which the light stays on, so that it does not flicker between syllables
_NEARLY = -1.5 * LOGIT_UNITS
_ONSET = 2.5  # the rise in energy that may be a start


class SpeakingLight:
    def __init__(self, channels: int) -> None:
        self.on = (False,) * channels
        self._guesses = [[-np.inf] * channels]
        self._nearly = False
        self._energy = [0.0] * channels

    def push(self, guesses: Array) -> None:
        """The log odds of speech in the latest hops, (hops, channels)."""
        self._guesses = (self._guesses + guesses[-_HOLD:].tolist())[-_HOLD:]
        self.on = tuple([max(channel) > 0 for channel in zip(*self._guesses, strict=True)])
        latest = zip(self._guesses[-1], self.on, strict=True)
        self._nearly = any(guess > _NEARLY and not on for guess, on in latest)

    @np.errstate(invalid="ignore", over="ignore")
    def may_come_on(self, samples: Array) -> bool:
        """Whether an unlit channel has grown louder, by more than crosstalk would make it."""
        change = (samples[2::2] - samples[:-2:2]).T
        before, self._energy = self._energy, np.vecdot(change, change).tolist()
        lit = unlit = 0.0
        for now, then, on in zip(self._energy, before, self.on, strict=True):
            if on:
                lit = max(lit, now / (then + 1e-9))
            else:
                unlit = max(unlit, now / (then + 1e-9))
        return self._nearly or unlit > _ONSET * max(lit, 1)
