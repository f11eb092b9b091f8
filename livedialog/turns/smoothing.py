"""Timing rules: bridge a speaker's short pauses, then drop what is too short to be speech.

raw       ###.####.....#.....###
smoothed  ########...........###
"""

from dataclasses import dataclass

import numpy as np

from livedialog.frames import paint, spans_of
from livedialog.turns.activity import MISSING, NO_ACTIVITY, Activity, speaks


@dataclass(frozen=True)
class TimingRules:
    """The shortest pause and the shortest speech that are kept, in frames."""

    min_pause: int = 20
    min_speech: int = 1

    @property
    def delay(self) -> int:
        """How many later frames can change the label of a frame."""
        return max(self.min_pause - 1, 0) + max(self.min_speech - 1, 0)

    def apply(self, activity: Activity, speakers: int) -> Activity:
        """Smooth a whole stretch. Speech is never lengthened, and no missing span is bridged."""
        missing = (activity == MISSING).nonzero()[0]
        smoothed = np.zeros(len(activity), np.int16)
        for speaker in range(speakers):
            spurts = spans_of(speaks(activity, speaker))
            if not len(spurts):
                continue
            pauses = spurts.ravel()[1:-1].reshape(-1, 2)
            kept = pauses[:, 1] - pauses[:, 0] >= self.min_pause
            if len(missing):
                kept |= missing.searchsorted(pauses[:, 0]) != missing.searchsorted(pauses[:, 1])
            edges = np.concatenate((spurts[0, :1], pauses[kept].ravel(), spurts[-1, 1:]))
            spurts = edges.reshape(-1, 2)
            spurts = spurts[spurts[:, 1] - spurts[:, 0] >= self.min_speech]
            smoothed += paint(spurts, 0, len(activity)) * np.int16(1 << speaker)
        smoothed[missing] = MISSING
        return smoothed


class Smoother:
    """Applies timing rules to a stream, `rules.delay` frames behind it."""

    def __init__(self, rules: TimingRules, speakers: int) -> None:
        self._rules = rules
        self._speakers = speakers
        self._raw = NO_ACTIVITY
        self._given = 0  # leading frames of _raw that are only context

    def push(self, activity: Activity) -> Activity:
        self._raw = np.concatenate((self._raw, activity))
        return self._release(len(self._raw) - self._rules.delay)

    def finish(self) -> Activity:
        return self._release(len(self._raw))

    def _release(self, stop: int) -> Activity:
        if stop <= self._given:
            return NO_ACTIVITY
        final = self._rules.apply(self._raw, self._speakers)[self._given : stop]
        self._given = min(stop, self._rules.delay)
        self._raw = self._raw[stop - self._given :].copy()
        return final
