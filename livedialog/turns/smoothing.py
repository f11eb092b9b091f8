"""Timing rules: bridge a speaker's short pauses, then drop what is too short to be speech.

raw       ###.####.....#.....###
smoothed  ########...........###
"""

import numpy as np
from msgspec import Struct

from livedialog.turns.activity import NO_ACTIVITY, Activity, unknowns
from livedialog.turns.periods import runs_of


class TimingRules(Struct, frozen=True):
    """The shortest pause and the shortest speech that are kept, in frames."""

    min_pause: int = 20
    min_speech: int = 1

    @property
    def delay(self) -> int:
        """How many later frames can change the label of a frame."""
        return max(self.min_pause - 1, 0) + max(self.min_speech - 1, 0)

    def apply(self, activity: Activity, speakers: int) -> Activity:
        """Smooth a whole stretch. Speech is never lengthened, and no unknown span is bridged."""
        runs, smoothed = runs_of(activity), activity.astype(np.int16)
        for speaker in range(speakers):
            spurts: list[list[int]] = []
            bit, pause, reach = 1 << speaker, max(self.min_pause, 1), 0
            for start, end, state in runs:  # on a live block, a loop is quicker than NumPy
                if state < 0 and speaker in unknowns(state, speakers):
                    reach = 0
                elif state & bit:
                    if start >= reach:
                        spurts.append([start, end])
                    elif start > spurts[-1][1]:
                        smoothed[spurts[-1][1] : start] |= bit
                    spurts[-1][1], reach = end, end + pause
            for start, end in spurts:
                if end - start < self.min_speech:
                    smoothed[start:end] &= ~bit
        return smoothed


class Smoother:
    """Applies timing rules to a stream, `rules.delay` frames behind it."""

    def __init__(self, rules: TimingRules, speakers: int) -> None:
        self._rules = rules
        self._speakers = speakers
        self._raw = NO_ACTIVITY
        self._given = 0  # leading frames of _raw that are only context

    def push(self, activity: Activity, last: bool = False) -> Activity:
        self._raw = np.concatenate((self._raw, activity))
        return self._release(len(self._raw) - (0 if last else self._rules.delay))

    def finish(self) -> Activity:
        return self._release(len(self._raw))

    def _release(self, stop: int) -> Activity:
        if stop <= self._given:
            return NO_ACTIVITY
        final = self._rules.apply(self._raw, self._speakers)[self._given : stop]
        self._given = min(stop, self._rules.delay)
        self._raw = self._raw[stop - self._given :].copy()
        return final
