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

    def __getitem__(self, part: slice) -> "Periods":
        return Periods(self.start[part], self.length[part], self.state[part])

    def __add__(self, later: "Periods") -> "Periods":
        return Periods(
            np.concatenate((self.start, later.start)),
            np.concatenate((self.length, later.length)),
            np.concatenate((self.state, later.state)),
        )


NO_PERIODS = Periods(np.zeros(0, np.int64), np.zeros(0, np.int64), NO_ACTIVITY)


def segment(activity: Activity, start: int = 0) -> Periods:
    """All periods of a stretch of activity; the last one is closed at its end."""
    if not len(activity):
        return NO_PERIODS
    changes = (activity[1:] != activity[:-1]).nonzero()[0] + 1
    edges = np.concatenate(([0], changes, [len(activity)]))
    return Periods(edges[:-1] + start, edges[1:] - edges[:-1], activity[edges[:-1]])


class Segmenter:
    """Cuts a stream of activity into periods."""

    def __init__(self) -> None:
        self.now = 0
        self.open = NO_PERIODS  # the period in progress, as if it closed now

    def push(self, activity: Activity) -> Periods:
        """Return the periods that this block closed."""
        if not len(activity):
            return NO_PERIODS
        periods = segment(activity, self.now)
        self.now += len(activity)
        if len(self.open) and self.open.state[0] == periods.state[0]:
            periods.start[0] = self.open.start[0]
            periods.length[0] += self.open.length[0]
        else:
            periods = self.open + periods
        self.open = periods[-1:]
        return periods[:-1]

    def finish(self) -> Periods:
        last, self.open = self.open, NO_PERIODS
        return last
