"""A classifier's log-likelihoods and pattern statistics over a rolling window."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models import patterns
from livedialog.models.changes import ChangeFinder
from livedialog.models.influence import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.seconds import PeriodBlock, PeriodStream, RollingSum
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.smoothing import TimingRules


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
class WindowStatistics:
    """What is known about a window of conversation, at some moments."""

    statistics: Floats  # (moments, patterns.WIDTH)
    log_likelihood: Floats  # (moments, orderings, classes)
    enough: Flags  # (moments,)

    def last(self) -> "WindowStatistics":
        return WindowStatistics(
            self.statistics[-1:].copy(), self.log_likelihood[-1:], self.enough[-1:]
        )


class RollingLikelihood:
    """Log-likelihoods of shape (moments, orderings, classes), from a `step_table`."""

    def __init__(self, quantizer: Quantizer, steps: Floats, window_s: int) -> None:
        self._quantizer, self._steps = quantizer, steps
        self._last_label = np.zeros(1, np.int64)
        self._sums = RollingSum(window_s, steps[0, 0].size)

    @property
    def total(self) -> Floats:
        return self._sums.total.reshape(1, 2, -1)

    def push(self, block: PeriodBlock, state: Activity) -> Floats:
        """`state` has the two chains' joint state for each of `block.which`."""
        labels = joint_labels(self._quantizer, block.length, state)
        before = np.concatenate((self._last_label, labels[: block.closed]))
        self._last_label = before[-1:]
        steps = self._steps[before[block.which], labels].reshape(-1, self._steps[0, 0].size)
        return block.window_sums(steps, self._sums).reshape(-1, *self._steps.shape[2:])


class RollingStatistics:
    def __init__(
        self, rules: TimingRules, quantizer: Quantizer, steps: Floats, window_s: int
    ) -> None:
        self._stream, self._changes = PeriodStream(rules), ChangeFinder()
        self._window = RollingSum(window_s, patterns.WIDTH)
        self._recent = RollingSum(patterns.recent_s(window_s), patterns.WIDTH)
        self._likelihood = RollingLikelihood(quantizer, steps, window_s)

    def push(self, activity: Activity) -> WindowStatistics:
        """The rolling window after each second that this block completes."""
        block = self._stream.push(activity)
        state, closed = block.periods.state[block.which], block.closed
        scores = self._likelihood.push(block, state)
        changes = self._changes.push(block.begun)
        fresh = patterns.count_patterns(changes, block.periods[:-1], block.second_of, block.seconds)
        window, recent = self._window.push(fresh), self._recent.push(fresh)
        cell, talk_s = patterns.talk_time(state[closed:], block.length[closed:])
        for statistics in (window, recent):
            statistics[np.arange(block.seconds), cell] += talk_s
        enough = patterns.is_enough(window, recent)
        return WindowStatistics(patterns.by_recency(window, recent), scores, enough)

    def overall(self) -> WindowStatistics:
        ended = deepcopy(self)
        ended.push(self._stream.closing)
        total, scores = ended._window.total[None], ended._likelihood.total
        return WindowStatistics(total, scores, patterns.is_enough(total, total))
