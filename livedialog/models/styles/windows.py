"""Each second, what a rolling window holds of the four dialog states, from both perspectives."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.rolling import RollingSum
from livedialog.models.semi_markov import (
    MAX_HISTORY,
    OTHER,
    OVERLAP,
    RULES,
    SELF,
    SILENCE,
    STATES,
    SemiMarkov,
    contexts,
    period_statistics,
)
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import NO_PERIODS, Periods, Segmenter
from livedialog.turns.smoothing import Smoother

# A joint state as each speaker sees it; the last column is where MISSING points.
_PERSPECTIVES = np.array(
    [[SILENCE, SELF, OTHER, OVERLAP, MISSING], [SILENCE, OTHER, SELF, OVERLAP, MISSING]], np.int16
)
_ONE_HOT = np.eye(STATES + 1, STATES)
_COUNTED = 2 * STATES


@dataclass(frozen=True)
class Windows:
    """Arrays of shape (moments, speakers, states or styles)."""

    seconds: Floats
    entries: Floats  # how often each state began
    log_likelihood: Floats

    @property
    def heard_s(self) -> Floats:
        return np.asarray(self.seconds.sum(axis=-1))

    @property
    def rates(self) -> Floats:
        """The share of time in each state, then its entries a second."""
        sums = np.concatenate((self.seconds, self.entries), axis=-1)
        return sums / np.maximum(self.heard_s, 1.0)[..., None]


class WindowTracker:
    """Windows end `RULES.delay` frames before their second, so nothing waits for the 2 s rule.

    The log-likelihood covers the periods that end in the window, the last one closed at its end.
    """

    def __init__(self, models: Sequence[SemiMarkov], window_s: int) -> None:
        self._history = models[0].history
        self._weights = np.stack([model.weights for model in models], axis=-1)
        self._smoother = Smoother(RULES, 2)
        # With this lead-in, the smoother gives back as many frames as it is given.
        self._smoother.push(np.full(RULES.delay, MISSING, np.int16))
        self._segmenter = Segmenter()
        self._recent = NO_PERIODS  # the last closed periods, as history for the next
        self._before = np.zeros(_COUNTED + 2 * len(models))  # totals before the open period
        self._window_s = window_s
        self._sums = RollingSum(window_s, len(self._before))

    def push(self, activity: Activity) -> Windows:
        first = self._segmenter.now // FRAMES_PER_SECOND + 1
        closed = self._segmenter.push(self._smoother.push(activity))
        ends = np.arange(first, self._segmenter.now // FRAMES_PER_SECOND + 1) * FRAMES_PER_SECOND
        totals, unfinished = self._advance(closed, ends)
        rows = totals - np.concatenate((self._sums.total[None], totals))[:-1]
        return _windows(self._sums.push(rows, self._window_s)[1], unfinished)

    def overall(self) -> Windows:
        """Everything so far, the frames that the smoother holds back included."""
        ended = copy(self)
        segmenter = ended._segmenter = copy(self._segmenter)
        closed = segmenter.push(copy(self._smoother).finish())
        return _windows(*ended._advance(closed, np.array([segmenter.now])))

    def _advance(self, closed: Periods, ends: Ints) -> tuple[Floats, Floats]:
        """The running totals at each end, and the log-likelihood of the period open there."""
        periods = self._recent + closed + self._segmenter.open
        states = _PERSPECTIVES[:, periods.state]
        context = np.stack([contexts(side, self._history) for side in states])
        weights = self._weights[context, states] * (states != MISSING)[..., None, None]
        weights = weights.transpose(1, 2, 0, 3).reshape(
            len(periods), 3, len(self._before) - _COUNTED
        )
        kinds = _ONE_HOT[periods.state]

        sums = np.hstack((kinds * periods.length[:, None], kinds, _scored(periods.length, weights)))
        sums[: len(self._recent)] = 0
        before = np.concatenate((self._before[None], sums)).cumsum(axis=0)
        index = periods.start.searchsorted(ends) - 1
        elapsed = ends - periods.start[index]
        totals = before[index]
        totals[:, :STATES] += kinds[index] * elapsed[:, None]
        totals[:, STATES:_COUNTED] += kinds[index]

        self._before = before[max(len(periods) - 1, 0)].copy()
        self._recent = periods[-MAX_HISTORY - 1 : -1]
        return totals, _scored(elapsed, weights[index])


def _scored(length: Ints, weights: Floats) -> Floats:
    return np.asarray(np.einsum("pm,pmc->pc", period_statistics(length), weights))


def _windows(sums: Floats, unfinished: Floats) -> Windows:
    sides = _PERSPECTIVES[:, :STATES]
    scores = (sums[:, _COUNTED:] + unfinished).reshape(len(sums), 2, unfinished.shape[1] // 2)
    return Windows(sums[:, sides] / FRAMES_PER_SECOND, sums[:, STATES + sides], scores)
