"""Steady conversational periods (SCPs): stretches in which nobody starts or stops.

A        #######......####
B        .....#####.......
periods  |----|-|--|--|---|
"""

from itertools import groupby

import msgspec
import numpy as np

from livedialog.arrays import Ints
from livedialog.turns.activity import NO_ACTIVITY, Activity

Run = tuple[int, int, int]  # one period: its first frame, the frame after its last, its state
_FEW_FRAMES = 120  # for so few, a loop is quicker than NumPy


class Periods(msgspec.Struct, frozen=True):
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


def runs_of(activity: Activity, start: int = 0) -> list[Run]:
    """The same periods as plain numbers, for code that takes them one by one."""
    if len(activity) > _FEW_FRAMES:
        found = segment(activity, start)
        return [*zip(found.start.tolist(), found.end.tolist(), found.state.tolist(), strict=True)]
    return [(start, start := start + len([*run]), s) for s, run in groupby(activity.tolist())]
