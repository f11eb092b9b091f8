"""How much the partner helps to predict when a person starts and stops, beyond chance.

A person's own rhythm predicts some starts and stops: each age of a silence or a talkspurt has
its rate, learnt as the session runs. The partner helps if those rates rise and fall with what
the partner was doing just before. The same is measured for the partner as they were some
seconds earlier, who has the same habits but cannot be answered.

    person          ....####......###....
    partner         ###......####.....###     the real one
    shifted         .....###......####...     one of several
"""

from typing import NamedTuple

import numpy as np

from livedialog.arrays import Floats
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.seconds import (
    TICKS_PER_SECOND,
    RollingSum,
    TickHistory,
    count_table,
    run_ages,
)
from livedialog.turns.activity import MISSING, Activity

_SHIFTS = np.array([0, 53, 79, 107, 137, 163, 191])  # ticks; the first is the real partner
_OLDEST = 64  # ticks; older runs are all alike
_OWN_AGES = np.searchsorted([2, 4, 6, 9, 14, 22, 36], np.arange(_OLDEST + 1), "right")
_OWN = 8  # classes of age for a person's own silence, and as many for speech
# The partner is long silent, has just stopped, has just started or has spoken for a while.
_JUST = 8  # ticks
_PARTNER = 4
_FREEDOM = 2 * (_PARTNER - 1)
_CELLS = len(_SHIFTS) * 2 * (_PARTNER + 1)  # shift, start or stop, partner (or unheard)
_MIN_CHANGES = 10
_MIN_HEARD_S = 20


class TestStatistic(NamedTuple):
    """Arrays of shape (moments, ordered pairs); NaN where there is too little to tell."""

    gain: Floats  # bits a minute, above that of the shifted partners
    gain_error: Floats  # standard errors
    z: Floats  # about standard normal for people who cannot hear each other
    strength: Floats  # from 0 to 1, like a correlation: the same gain, for each start or stop
    strength_error: Floats


class Responsiveness:
    def __init__(self, window_s: int, speakers: int) -> None:
        self._person, self._partner = (~np.eye(speakers, dtype=bool)).nonzero()
        self._speakers = np.arange(speakers)[:, None]
        self._ticks = TickHistory(_SHIFTS[-1] + _OLDEST + 1)
        self._rhythm = np.zeros((2, speakers * 2 * _OWN))  # changes and ticks, by person and age
        self._sums = RollingSum(window_s, 2 * len(self._person) * _CELLS + 1)

    def push(self, activity: Activity) -> TestStatistic:
        """Take whole seconds; return the rolling window's result after each."""
        seconds = len(activity) // FRAMES_PER_SECOND
        ticks = self._ticks.push(activity)
        now, heard = np.arange(self._ticks.length, len(ticks)), ticks != MISSING
        talks = np.where(heard, ticks >> self._speakers & 1, MISSING)
        age = np.minimum(run_ages(talks), _OLDEST)

        second = (now - now[0]) // TICKS_PER_SECOND
        counted = heard[now] & heard[now - 1]
        was = np.maximum(talks[:, now - 1], 0)
        changed = (talks[:, now] != was) & counted
        own = (self._speakers * 2 + was) * _OWN + _OWN_AGES[age[:, now - 1]]
        shape = (seconds, self._rhythm.shape[1])
        fresh = np.stack(
            [
                count_table(second, own, shape, flags * np.ones(own.shape))
                for flags in (changed, counted)
            ]
        )
        rhythm = fresh.cumsum(axis=1) + self._rhythm[:, None]
        self._rhythm = rhythm[:, -1].copy()
        rate = (rhythm[0] + 0.5) / (rhythm[1] + 10)
        expected = (rate[second, own] * counted)[self._person]

        doing = np.where(heard, talks * 2 + (age < _JUST), _PARTNER)[self._partner]
        partner = doing[:, now - 1 - _SHIFTS[:, None]]
        lane = (
            np.arange(partner[..., 0].size).reshape(len(doing), -1, 1) * 2 + was[self._person, None]
        )
        cell = lane * (_PARTNER + 1) + partner
        who, when = changed[self._person].nonzero()
        shape = (seconds, len(doing) * _CELLS)
        rows = (
            count_table(second[when, None], cell[who, :, when], shape),
            count_table(second, cell, shape, expected[:, None].repeat(len(_SHIFTS), axis=1)),
            counted.reshape(seconds, -1).sum(axis=1, keepdims=True) / TICKS_PER_SECOND,
        )
        return _test(self._sums.push(np.concatenate(rows, axis=1)))

    def overall(self) -> TestStatistic:
        return _test(self._sums.total[None])


def _test(sums: Floats) -> TestStatistic:
    """The likelihood-ratio statistic of the real partner, against those of the shifted ones."""
    heard_s, lanes = sums[:, -1:], (len(sums), sums.shape[1] // (2 * _CELLS), -1)
    observed, expected = (
        half.reshape(-1, _PARTNER + 1)[:, :_PARTNER].copy() for half in np.hsplit(sums[:, :-1], 2)
    )
    across = np.ones(_PARTNER)
    changes = observed @ across
    deviance = _log_ratio(observed, expected) @ across - _log_ratio(changes, expected @ across)
    statistic = np.maximum(2 * deviance.reshape(-1, 2) @ np.ones(2), 0).reshape(lanes)
    real, chance = statistic[..., 0], statistic[..., 1:].mean(axis=-1)
    # By chance the statistic is χ², widened where the shifted partners show a wider spread.
    widening = np.maximum(chance / _FREEDOM, 1)
    variance = 2 / (9 * _FREEDOM)
    z = (np.cbrt(real / (widening * _FREEDOM)) - 1 + variance) / np.sqrt(variance)
    spread = widening * (2 * widening * _FREEDOM + 4 * np.maximum(real - chance, 0))
    count = changes.reshape(lanes)[..., :2].sum(axis=-1)
    known = np.where((count >= _MIN_CHANGES) & (heard_s > _MIN_HEARD_S - 0.05), 1, np.nan)
    to_bits_a_minute = known * 60 / np.maximum(heard_s, 1) / (2 * np.log(2))
    gain, error = (real - chance) * to_bits_a_minute, np.sqrt(spread) * to_bits_a_minute

    def strength(excess: Floats) -> Floats:  # Linfoot's informational correlation
        return np.asarray(
            np.sqrt(1 - np.exp(-np.maximum(excess, 0) / np.maximum(count, 1))) * known
        )

    low, high = (
        strength(np.maximum(real - chance, 0) + side * np.sqrt(spread)) for side in (-1, 1)
    )
    return TestStatistic(gain, error, z * known, strength(real - chance), (high - low) / 2)


def _log_ratio(observed: Floats, expected: Floats) -> Floats:
    return np.asarray(observed * np.log((observed + 1e-6) / (expected + 1e-6)))
