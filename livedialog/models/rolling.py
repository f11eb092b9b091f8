"""The one-second grid on which running scores are kept, and sums over its recent past."""

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.turns.activity import MISSING, NO_ACTIVITY, Activity


class WholeSeconds:
    """Holds back the frames of a second until it is complete."""

    def __init__(self) -> None:
        self._held = NO_ACTIVITY

    def push(self, activity: Activity) -> Activity:
        frames = np.concatenate((self._held, activity))
        whole = len(frames) - len(frames) % FRAMES_PER_SECOND
        self._held = frames[whole:].copy()
        return frames[:whole]


def closing_frames(at_least: int = 1) -> Activity:
    """Missing frames that, pushed last, flush a part of a second and close the open period."""
    return np.full(FRAMES_PER_SECOND + at_least, MISSING, np.int16)


class RollingSum:
    """Sums of a row a second, over the whole session and over its latest seconds."""

    def __init__(self, window_s: int, width: int) -> None:
        self._totals = np.zeros((window_s + 1, width))  # a ring: the total after each second
        self._now = 0

    @property
    def total(self) -> Floats:
        return np.asarray(self._totals[self._now % len(self._totals)])

    def push(self, rows: Floats, *spans: int) -> tuple[Floats, ...]:
        """After each row: the total, then the sum of the last `span` rows for each span."""
        count, size = len(rows), len(self._totals)
        seconds = np.arange(self._now + 1, self._now + 1 + count)
        totals = rows.cumsum(axis=0, dtype=float)
        totals += self.total
        sums = []
        for span in spans:
            recent = totals.copy()
            recent[:span] -= self._totals[(seconds[:span] - span) % size]
            recent[span:] -= totals[: max(count - span, 0)]
            sums.append(recent)
        self._totals[seconds[-size:] % size] = totals[-size:]
        self._now += count
        return totals, *sums


def tally(row: Ints, cell: Ints, shape: tuple[int, int], weight: Floats | None = None) -> Floats:
    """A table of how often, or with what total weight, each (row, cell) occurs."""
    index = (row * shape[1] + cell).ravel()
    counts = np.bincount(index, None if weight is None else weight.ravel(), shape[0] * shape[1])
    return np.asarray(counts, float).reshape(shape)
