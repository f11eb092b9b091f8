"""Cuts a session into stretches of one class, and finds episodes, from the logged probabilities.

The alert, the goal, the summary and the report all take their episodes from `EpisodeFinder`.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Floats, Ints
from livedialog.models.base import EpisodeRule, Model

_NO_SCORE, _NO_LEADER = -1, -2
_LEAD = 0.6
# A rolling score changes its leader about this share of a window after the conversation does.
_LAG = 0.4
# A new leader must last this share of a window, or it was one odd moment passing through.
_HOLD = 1 / 3
_END_LAG = 0.6  # of a window: an episode's last evidence comes about so long after its end


class Stretch(NamedTuple):
    start_s: int
    end_s: int
    label: str


class StretchFinder:
    """Time without a believable score belongs to no stretch, if it lasts."""

    def __init__(self, classes: Sequence[str], window_s: int = 60) -> None:
        self._classes = classes
        self._codes = np.arange(len(classes)) - _NO_LEADER  # only one class can have the lead
        self._lag = round(_LAG * window_s)
        self._hold = round(_HOLD * window_s)
        self._now, self._since, self._leader = 0, 0, _NO_SCORE  # the run of one leader in progress
        self._changes = [(0, _NO_SCORE)]

    def push(self, probability: Floats, status: NDArray[np.int8]) -> Floats | None:
        """Take the next seconds' probabilities (moments, classes) and statuses."""
        leaders = np.where(status, _NO_SCORE, self._leaders(probability))
        for leader, run in groupby(leaders.tolist()):
            if leader != self._leader:
                self._since, self._leader = self._now, leader
            self._now += len(list(run))
            since, current = self._changes[-1]
            if self._now - self._since >= self._hold and leader not in (_NO_LEADER, current):
                self._changes.append((max(self._since - self._lag, since), leader))
        return None

    def stretches(self) -> list[Stretch]:
        ends = [start for start, _ in self._changes[1:]] + [self._now]
        return [
            Stretch(start, end, self._classes[leader])
            for (start, leader), end in zip(self._changes, ends, strict=True)
            if leader != _NO_SCORE and end > start
        ]

    def _leaders(self, probability: Floats) -> Ints:
        return np.asarray((probability >= _LEAD) @ self._codes + _NO_LEADER)


class EpisodeFinder(StretchFinder):
    r"""A CUSUM on the log odds of the last class. Its stretches of that class are the episodes.

    evidence            /\/\__/\         the threshold, which it never passes
              _/\______/        \____
    alert               ^^^^^^^^^        from the threshold until the evidence is gone
    episode        ###########           dated back to when the evidence began, and last grew
    """

    def __init__(self, classes: Sequence[str], window_s: int, rule: EpisodeRule) -> None:
        super().__init__(classes, window_s)
        self._rule, self._end_lag = rule, round(_END_LAG * window_s)
        self._neutral, self._full = _log_odds(np.array((rule.neutral, rule.full)))
        self._evidence, self._second = 0.0, 0
        self._began, self._grew = 0, 0  # the evidence was last 0, and last rose, at these seconds
        self._active = False
        self._ended: list[Stretch] = []

    def push(self, probability: Floats, status: NDArray[np.int8]) -> Floats:
        """How long the episode has lasted at each second: 0 if there is none, NaN if unknown."""
        super().push(probability, status)
        rule, lasted = self._rule, np.where(status, np.nan, 0)
        log_odds = _log_odds(np.minimum(np.maximum(probability[:, -1], 1e-9), rule.full))
        gains = (log_odds - self._neutral) / (self._full - self._neutral)
        # Without a score, the evidence fades as slowly as it can come.
        gains = np.where(status, -1, np.maximum(gains, -rule.fastest_fall))
        for index, gain in enumerate(gains.tolist()):
            self._second += 1
            if gain <= 0 == self._evidence:  # as in most seconds
                self._began = self._second
                continue
            self._evidence = min(max(self._evidence + gain, 0), rule.threshold_s)
            if gain > 0:
                self._grew = self._second
            if not self._evidence:
                if self._active:
                    self._ended.append(self._present())
                self._active, self._began = False, self._second
            self._active |= self._evidence == rule.threshold_s
            if self._active:
                lasted[index] = self._length_s
        return lasted

    def episodes(self) -> list[Stretch]:
        return [*self._ended, self._present()] if self._active else list(self._ended)

    def stretches(self) -> list[Stretch]:
        """The episodes, and around them the stretches of the other classes."""
        found = episodes = self.episodes()
        edges = [0, *(edge for each in episodes for edge in (each.start_s, each.end_s)), self._now]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            for each in super().stretches():
                first, last = max(start, each.start_s), min(end, each.end_s)
                if first < last:
                    found.append(Stretch(first, last, each.label))
        return sorted(found, key=lambda each: each.start_s)

    def _leaders(self, probability: Floats) -> Ints:
        """Outside an episode, the last class leads no stretch."""
        return np.asarray(probability[:, :-1].argmax(axis=1))

    @property
    def _start(self) -> int:
        return max(self._began - self._lag, self._ended[-1].end_s if self._ended else 0)

    @property
    def _length_s(self) -> int:
        return max(self._grew - self._end_lag - self._start, 1)

    def _present(self) -> Stretch:
        end = self._second if self._grew == self._second else self._start + self._length_s
        return Stretch(self._start, end, self._classes[-1])


def _log_odds(probability: Floats) -> Floats:
    return np.log(probability / (1 - probability))


def stretch_finder(model: Model, window_s: int) -> StretchFinder:
    """For one subject of a model, in a session whose rolling window is `window_s`."""
    window_s = model.window_s or window_s
    if model.episodes:
        return EpisodeFinder(model.classes, window_s, model.episodes)
    return StretchFinder(model.classes, window_s)
