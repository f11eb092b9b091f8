"""Each second, what a rolling window holds of the four dialog states, from both perspectives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from livedialog.arrays import Floats
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.seconds import PeriodStream, RollingSum, count_table, forked
from livedialog.models.semi_markov import (
    MAX_HISTORY,
    OTHER,
    OVERLAP,
    RULES,
    SELF,
    SILENCE,
    STATES,
    UNKNOWN,
    SemiMarkov,
    contexts,
    period_statistics,
)
from livedialog.turns.activity import MISSING, NO_ACTIVITY, Activity

# A joint state as each speaker sees it.
_PERSPECTIVES = np.array([[SILENCE, SELF, OTHER, OVERLAP], [SILENCE, OTHER, SELF, OVERLAP]])
# A row of sums holds frames by state, MISSING first; then entries likewise; then log-likelihoods.
_FRAMES = _PERSPECTIVES - MISSING
_ENTRIES = _FRAMES + STATES + 1
_COUNTS = 2 * (STATES + 1)


@dataclass(frozen=True)
class Windows:
    """Arrays of shape (moments, speakers, states or styles)."""

    seconds: Floats
    entries: Floats  # how often each state began
    log_likelihood: Floats

    @property
    def heard_s(self) -> Floats:
        return np.asarray(np.add.reduce(self.seconds, -1))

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
        self._weights = _weights(tuple(models))
        self._stream = PeriodStream(RULES)
        self._recent = NO_ACTIVITY  # the states of the last closed periods, as history for the next
        self._sums = RollingSum(window_s, self._weights.shape[-1])

    def push(self, activity: Activity) -> Windows:
        block = self._stream.push(activity)
        states, known = np.concatenate((self._recent, block.state)), len(self._recent)
        self._recent = states[-MAX_HISTORY - 1 : -1]
        weights = self._weights[contexts(states, self._history)[known:], block.state][block.which]
        scores = (period_statistics(block.length)[:, None] @ weights)[:, 0]
        rows = block.by_second(scores)
        second, frames = np.arange(block.seconds), block.activity.reshape(-1, FRAMES_PER_SECOND)
        rows += count_table(second[:, None], frames - MISSING, rows.shape)
        if block.closed:
            rows += count_table(block.row, block.state[1:] + (STATES + 1 - MISSING), rows.shape)
        return _windows(self._sums.push(rows) + scores[block.closed :])

    def overall(self) -> Windows:
        """Everything so far, the frames that the timing rules hold back included."""
        ended = forked(self)
        ended.push(self._stream.closing)
        return _windows(ended._sums.total[None])


@lru_cache(8)
def _weights(models: tuple[SemiMarkov, ...]) -> Floats:
    """What a period's statistics add to a row, by its context and its state, MISSING last."""
    own = np.stack([model.weights for model in models], axis=-1)
    swap, digits = np.append(_PERSPECTIVES[1], UNKNOWN), max(models[0].history, 1)
    swapped = own.reshape(*[STATES + 1] * digits, *own.shape[1:])[np.ix_(*[swap] * digits)]
    both = np.concatenate((own, swapped.reshape(own.shape)[:, swap[:-1]]), axis=-1)
    return np.pad(both, ((0, 0), (0, 1), (0, 0), (_COUNTS, 0)))


def _windows(sums: Floats) -> Windows:
    scores = sums[:, _COUNTS:].reshape(len(sums), 2, (sums.shape[1] - _COUNTS) // 2)
    return Windows(sums.take(_FRAMES, 1) / FRAMES_PER_SECOND, sums.take(_ENTRIES, 1), scores)
