"""The running forward score and pattern statistics, at a fixed cost for each period."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import patterns
from livedialog.models.changes import ChangeFinder
from livedialog.models.influence import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.rolling import RollingSum, WholeSeconds, closing_frames
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Segmenter
from livedialog.turns.smoothing import Smoother, TimingRules


def joint_labels(quantizer: Quantizer, length: Ints, state: Activity) -> Ints:
    """One number for both speakers' states in each period; 0 where it is missing."""
    labels = quantizer.label(length, state)
    return np.maximum(labels[:, 0] * quantizer.states + labels[:, 1] + 1, 0)


def step_table(models: Sequence[InfluenceModel]) -> Floats:
    """Log-probabilities by (joint label before, joint label after, ordering, model)."""
    pairs = np.array([(MISSING, MISSING), *product(range(models[0].states), repeat=2)])
    table = [
        [model.log_steps(labels[:, None], labels[None]) for model in models]
        for labels in (pairs, pairs[:, ::-1])
    ]
    return np.array(table).transpose(2, 3, 0, 1).copy()


@dataclass(frozen=True)
class Sums:
    """What is known about a window of conversation, at some moments."""

    statistics: Floats  # (moments, patterns.WIDTH)
    log_likelihood: Floats  # (moments, orderings, classes)
    enough: Flags  # (moments,)

    def last(self) -> "Sums":
        return Sums(self.statistics[-1:].copy(), self.log_likelihood[-1:], self.enough[-1:])


class RunningSums:
    """A window holds the periods that closed in it, and the open one as if it closed now."""

    def __init__(
        self, rules: TimingRules, quantizer: Quantizer, steps: Floats, window_s: int
    ) -> None:
        self._quantizer, self._steps, self._window_s = quantizer, steps, window_s
        self._smoother = Smoother(rules, 2)
        self._delay = rules.delay
        self._seconds = WholeSeconds()
        self._heard = 0
        self._segmenter = Segmenter()
        self._changes = ChangeFinder()
        self._last_label = np.zeros(1, np.int64)
        self._statistics = RollingSum(window_s, patterns.WIDTH)
        self._scores = RollingSum(window_s, steps[0, 0].size)

    def push(self, activity: Activity) -> Sums:
        """The rolling window after each second that this block completes."""
        # Missing frames stand in for those that the rules hold back, to keep to the clock.
        held = max(min(self._delay - self._heard, len(activity)), 0)
        self._heard += len(activity)
        smoothed = (np.full(held, MISSING, np.int16), self._smoother.push(activity))
        activity = self._seconds.push(np.concatenate(smoothed))
        seconds = len(activity) // FRAMES_PER_SECOND
        if not seconds:
            nothing = np.zeros((0, *self._steps.shape[2:]))
            return Sums(np.zeros((0, patterns.WIDTH)), nothing, np.zeros(0, bool))

        first_frame = self._segmenter.now
        periods = self._segmenter.push(activity) + self._segmenter.open
        closed, second = len(periods) - 1, np.arange(seconds)
        now = first_frame + (second + 1) * FRAMES_PER_SECOND
        ends = periods.end
        open_now = ends.searchsorted(now)
        # The closed periods, then the one that is open at the end of each second.
        which = np.concatenate((np.arange(closed), open_now))
        length = np.concatenate((periods.length[:-1], now - periods.start[open_now]))
        state = periods.state[which]
        closed_in = (ends[:-1] - first_frame) // FRAMES_PER_SECOND

        labels = joint_labels(self._quantizer, length, state)
        before = np.concatenate((self._last_label, labels[:closed]))
        self._last_label = before[-1:]
        steps = self._steps[before[which], labels].reshape(len(which), -1)
        scores = np.zeros((seconds, steps.shape[1]))
        np.add.at(scores, closed_in, steps[:closed])
        scores = self._scores.push(scores, self._window_s)[1] + steps[closed:]

        changes = self._changes.push(periods[int(periods.start[0] < first_frame) :])
        row = (changes.frame - first_frame) // FRAMES_PER_SECOND
        fresh = patterns.count_changes(changes, row, seconds)
        cell, talk_s = patterns.talk_time(state, length)
        np.add.at(fresh, (closed_in, cell[:closed]), talk_s[:closed])
        _, window, recent = self._statistics.push(
            fresh, self._window_s, patterns.recent_s(self._window_s)
        )
        for statistics in (window, recent):
            statistics[second, cell[closed:]] += talk_s[closed:]
        weighted = patterns.OLDER_WEIGHT * window + (1 - patterns.OLDER_WEIGHT) * recent
        return Sums(weighted, scores.reshape(seconds, 2, -1), patterns.is_enough(window, recent))

    def overall(self) -> Sums:
        ended = deepcopy(self, {id(self._quantizer): self._quantizer})
        ended.push(closing_frames(self._delay + 1))
        statistics = ended._statistics.total[None]
        return Sums(
            statistics,
            ended._scores.total.reshape(1, 2, -1),
            patterns.is_enough(statistics, statistics),
        )
