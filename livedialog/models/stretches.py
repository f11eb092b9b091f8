"""Cuts a session into stretches of one class, from its rolling probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Floats
from livedialog.models.interface import Status
from livedialog.turns.periods import Segmenter

_NO_SCORE, _NO_LEADER = -1, -2
_LEAD = 0.6
# A rolling score changes its leader about this share of a window after the conversation does.
_LAG = 0.4
# A new leader must last this share of a window, or it was one odd moment passing through.
_HOLD = 1 / 3


@dataclass(frozen=True)
class Stretch:
    start_s: int
    end_s: int
    label: str


class StretchFinder:
    """Time without a believable score belongs to no stretch, if it lasts."""

    def __init__(self, classes: Sequence[str], window_s: int = 60) -> None:
        self._classes = classes
        self._lag = round(_LAG * window_s)
        self._hold = round(_HOLD * window_s)
        self._runs = Segmenter()  # of seconds with the same leader
        self._changes = [(0, _NO_SCORE)]

    def push(self, probability: Floats, status: NDArray[np.int8]) -> None:
        """Take the next seconds' probabilities (moments, classes) and statuses."""
        leader = np.where(probability.max(axis=1) >= _LEAD, probability.argmax(axis=1), _NO_LEADER)
        leader[status != Status.OK] = _NO_SCORE
        runs = self._runs.push(leader.astype(np.int16)) + self._runs.open
        lasting = (runs.length >= self._hold) & (runs.state != _NO_LEADER)
        for start, new in np.column_stack((runs.start, runs.state))[lasting].tolist():
            since, current = self._changes[-1]
            if new != current:
                self._changes.append((max(start - self._lag, since), new))

    def stretches(self) -> list[Stretch]:
        ends = [start for start, _ in self._changes[1:]] + [self._runs.now]
        return [
            Stretch(start, end, self._classes[leader])
            for (start, leader), end in zip(self._changes, ends, strict=True)
            if leader != _NO_SCORE and end > start
        ]
