"""Steady conversational periods (SCPs): stretches in which nobody starts or stops.

A        #######......####
B        .....#####.......
periods  |----|-|--|--|---|
"""

from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Ints
from livedialog.turns.activity import NO_ACTIVITY, Activity


@dataclass(frozen=True)
class Periods:
    """Consecutive periods, in frames. A missing span is a period whose state is MISSING."""

    start: Ints
    length: Ints
    state: Activity

    @property
    def end(self) -> Ints:
        return self.start + self.length

    def __len__(self) -> int:
        return len(self.state)


NO_PERIODS = Periods(np.zeros(0, np.int64), np.zeros(0, np.int64), NO_ACTIVITY)


def segment(activity: Activity, start: int = 0) -> Periods:
    """All periods of a stretch of activity; the last one is closed at its end."""
    if not len(activity):
        return NO_PERIODS
    changes = (activity[1:] != activity[:-1]).nonzero()[0] + 1
    edges = np.concatenate(([0], changes, [len(activity)]))
    return Periods(edges[:-1] + start, edges[1:] - edges[:-1], activity[edges[:-1]])
