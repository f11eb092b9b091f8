"""Each second, what a rolling window holds of the four dialog states, from both perspectives."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.seconds import PeriodStream, RollingSum, count_table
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
from livedialog.turns.periods import NO_PERIODS

# A joint state as each speaker sees it; the last column is where MISSING points.
_PERSPECTIVES = np.array(
    [[SILENCE, SELF, OTHER, OVERLAP, MISSING], [SILENCE, OTHER, SELF, OVERLAP, MISSING]], np.int16
)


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
        self._stream = PeriodStream(RULES)
        self._recent = NO_PERIODS  # the last closed periods, as history for the next
        self._counts = RollingSum(window_s, 2 * (STATES + 1))
        self._scores = RollingSum(window_s, 2 * len(models))

    def push(self, activity: Activity) -> Windows:
        block = self._stream.push(activity)
        periods, which = self._recent + block.periods, len(self._recent) + block.which
        self._recent = periods[-MAX_HISTORY - 1 : -1]
        sums, scores = period_statistics(block.length), []
        for states in _PERSPECTIVES[:, periods.state]:
            weights = self._weights[contexts(states, self._history)[which], states[which]]
            scores.append(np.einsum("pm,pmc->pc", sums * (states[which, None] != MISSING), weights))

        shape, begun = (block.seconds, STATES + 1), block.begun
        second = np.arange(len(block.activity)) // FRAMES_PER_SECOND
        frames = count_table(second, block.activity.astype(int) - MISSING, shape)
        entries = count_table(
            block.second_of(begun.start), begun.state.astype(int) - MISSING, shape
        )
        counts = self._counts.push(np.hstack((frames, entries)))
        return _windows(counts, block.window_sums(np.hstack(scores), self._scores))

    def overall(self) -> Windows:
        """Everything so far, the frames that the timing rules hold back included."""
        ended = deepcopy(self)
        ended.push(self._stream.closing)
        return _windows(ended._counts.total[None], ended._scores.total[None])


def _windows(counts: Floats, scores: Floats) -> Windows:
    frames, entries = (
        half[:, _PERSPECTIVES[:, :STATES] - MISSING] for half in np.hsplit(counts, 2)
    )
    return Windows(frames / FRAMES_PER_SECOND, entries, np.stack(np.hsplit(scores, 2), axis=1))
