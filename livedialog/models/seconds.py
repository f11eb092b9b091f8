"""The one-second grid on which scores are kept, and sums over a rolling window of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES
from livedialog.turns.activity import MISSING, NO_ACTIVITY, Activity
from livedialog.turns.periods import Periods, Segmenter
from livedialog.turns.smoothing import Smoother, TimingRules

TICKS_PER_SECOND = 10
_TICK = FRAMES_PER_SECOND // TICKS_PER_SECOND


class WholeSeconds:
    """Holds back the frames of a second until it is complete."""

    def __init__(self) -> None:
        self._held = NO_ACTIVITY

    def push(self, activity: Activity) -> Activity:
        frames = np.concatenate((self._held, activity))
        whole = len(frames) - len(frames) % FRAMES_PER_SECOND
        self._held = frames[whole:].copy()
        return frames[:whole]


@dataclass(frozen=True)
class PeriodBlock:
    """Some whole seconds as periods. A window holds its open period as if it closed now."""

    first: int  # frame
    activity: Activity
    periods: Periods  # those that closed in the block, then the open one
    closed: int
    which: Ints  # indexes the closed periods, then the one that is open after each second
    length: Ints  # of each of those, so far

    @property
    def seconds(self) -> int:
        return len(self.activity) // FRAMES_PER_SECOND

    @property
    def begun(self) -> Periods:
        return self.periods[int(self.periods.start.searchsorted(self.first)) :]

    def second_of(self, frame: Ints) -> Ints:
        return (frame - self.first) // FRAMES_PER_SECOND

    def window_sums(self, values: Floats, sums: "RollingSum") -> Floats:
        """Add a row of values for each of `which`; return the window's sum after each second."""
        rows = np.zeros((self.seconds, values.shape[1]))
        np.add.at(rows, self.second_of(self.periods.end[: self.closed]), values[: self.closed])
        return sums.push(rows) + values[self.closed :]


class PeriodStream:
    """Applies timing rules and cuts periods, `rules.delay` frames behind each whole second."""

    def __init__(self, rules: TimingRules, speakers: int = 2) -> None:
        self._smoother = Smoother(rules, speakers)
        # With this lead-in, the smoother gives back as many frames as it is given.
        self._smoother.push(np.full(rules.delay, MISSING, np.int16))
        self._seconds, self._segmenter = WholeSeconds(), Segmenter()
        # Pushed last, these flush a part of a second and close the open period.
        self.closing = np.full(FRAMES_PER_SECOND + rules.delay + 1, MISSING, np.int16)

    def push(self, activity: Activity) -> PeriodBlock:
        activity, first = self._seconds.push(self._smoother.push(activity)), self._segmenter.now
        closed = self._segmenter.push(activity)
        periods = closed + self._segmenter.open
        now = np.arange(first, self._segmenter.now, FRAMES_PER_SECOND) + FRAMES_PER_SECOND
        open_now = periods.end.searchsorted(now)
        which = np.concatenate((np.arange(len(closed)), open_now))
        length = np.concatenate((closed.length, now - periods.start[open_now]))
        return PeriodBlock(first, activity, periods, len(closed), which, length)


class RollingSum:
    """Sums of a row a second, over the whole session and over its latest seconds."""

    def __init__(self, window_s: int, width: int) -> None:
        self._totals = np.zeros((window_s + 1, width))  # a ring: the total after each second
        self._now = 0

    @property
    def total(self) -> Floats:
        return np.asarray(self._totals[self._now % len(self._totals)])

    def push(self, rows: Floats) -> Floats:
        """The window's sum after each row."""
        count, size = len(rows), len(self._totals)
        seconds = np.arange(self._now + 1, self._now + 1 + count)
        totals = rows.cumsum(axis=0, dtype=float)
        totals += self.total
        window = totals.copy()
        window[: size - 1] -= self._totals[(seconds[: size - 1] + 1) % size]
        window[size - 1 :] -= totals[: max(count - size + 1, 0)]
        self._totals[seconds[-size:] % size] = totals[-size:]
        self._now += count
        return window


def count_table(
    row: Ints, cell: Ints, shape: tuple[int, int], weight: Floats | None = None
) -> Floats:
    """A table of how often, or with what total weight, each (row, cell) occurs."""
    index = (row * shape[1] + cell).ravel()
    counts = np.bincount(index, None if weight is None else weight.ravel(), shape[0] * shape[1])
    return np.asarray(counts, float).reshape(shape)


class TickHistory:
    """Samples activity every 0.1 s, and puts the last `length` such ticks before each block."""

    def __init__(self, length: int) -> None:
        self.length, self._past = length, np.full(length, MISSING, np.int16)

    def push(self, activity: Activity) -> Activity:
        ticks = np.concatenate((self._past, activity[_TICK - 1 :: _TICK]))
        self._past = ticks[-self.length :].copy()
        return ticks


def run_ages(values: NDArray[Any]) -> Ints:
    """Along the last axis, how many steps ago each run of equal values began.

    The first run counts as very old.

    >>> run_ages(np.array([5, 7, 7, 7, 5]))[1:]
    array([0, 1, 2, 0])
    """
    index = np.arange(values.shape[-1])
    began = np.full(values.shape, -MAX_FRAMES)
    began[..., 1:] = np.where(values[..., 1:] != values[..., :-1], index[1:], -MAX_FRAMES)
    return np.asarray(index - np.maximum.accumulate(began, axis=-1))
