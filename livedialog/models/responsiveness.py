"""How much the partner helps to predict when a person starts and stops, beyond chance.

A person's own rhythm predicts some starts and stops: each age of a silence or a talkspurt has
its rate, learnt as the session runs. The partner helps if those rates rise and fall with what
the partner was doing just before. The same is measured for the partner as they were some
seconds earlier, who has the same habits but cannot be answered.

    person          ....####......###....
    partner         ###......####.....###     the real one
    shifted         .....###......####...     one of several
"""

from functools import lru_cache
from math import log, prod, sqrt
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.scorer import RunningSum, count_table
from livedialog.turns.activity import MISSING, SILENCE, Activity

TICKS_PER_SECOND = 10  # how often the test looks at who talks
_TICK = FRAMES_PER_SECOND // TICKS_PER_SECOND
_SHIFTS = np.array([0, 53, 79, 107, 137, 163, 191])  # ticks; the first is the real partner
_OLDEST = 64  # ticks; older runs are all alike
_OWN_AGES = np.searchsorted([2, 4, 6, 9, 14, 22, 36], np.arange(_OLDEST + 1), "right")
_OWN = 8  # classes of age for a person's own silence, and as many for speech
# The partner is long silent, has just stopped, has just started or has spoken for a while.
_JUST = 8  # ticks
_PARTNER = 4
_FREEDOM = 2 * (_PARTNER - 1)
_UNIT = 1 << 32  # expected changes are fixed-point numbers, as integers add up much faster
_MIN_CHANGES = 10
_MIN_HEARD_S = 20
_VARIANCE = 2 / (9 * _FREEDOM)  # of the cube root of χ² (Wilson and Hilferty)
_PAST = int(_SHIFTS[-1]) + _OLDEST + 1

# By run, which is silence, speech or unheard time of some age:
_UNHEARD = 2
_KIND, _AGE = np.divmod(np.arange(3 * (_OLDEST + 1)), _OLDEST + 1)
_OWN_CLASS = (_KIND == 1) * _OWN + _OWN_AGES[_AGE]
_DOING = np.where(_KIND == _UNHEARD, _PARTNER, _KIND * 2 + (_AGE < _JUST))


class TestStatistic(NamedTuple):
    """Arrays of shape (moments, person, partner); NaN where there is too little to tell."""

    gain: Floats  # bits a minute, above that of the shifted partners
    gain_error: Floats  # standard errors
    z: Floats  # about standard normal for people who cannot hear each other
    strength: Floats  # from 0 to 1, like a correlation: the same gain, for each start or stop
    strength_error: Floats


class Responsiveness:
    """Sums starts and stops, as observed and as expected, by what each partner was doing."""

    def __init__(self, speakers: int) -> None:
        self._person, self._partner = (~np.eye(speakers, dtype=bool)).nonzero()
        people = np.arange(speakers)[:, None]
        self._talks = np.append(np.arange(1 << speakers) >> people & 1, 0 * people + _UNHEARD, 1)
        self._own = people * 2 * _OWN
        # By pair, shift, start or stop, and what the partner does, or that the partner is unheard.
        self._cells = len(self._person), len(_SHIFTS), 2, _PARTNER + 1
        self._first_cells = np.arange(prod(self._cells)).reshape(self._cells)[..., 0, :1]
        self._past = np.full(_PAST, MISSING, np.int16)
        self._changes, self._ticks = (RunningSum(speakers * 2 * _OWN) for _ in range(2))  # by age
        self._sums = RunningSum(2 * len(self._person) * len(_SHIFTS) * 2 * _PARTNER + 1)

    def push(self, activity: Activity) -> Ints:
        """Take whole seconds. After each: the observed and the expected totals, then the ticks."""
        ticks = np.concatenate((self._past, activity[_TICK - 1 :: _TICK]))
        self._past, seconds = ticks[-_PAST:].copy(), len(activity) // FRAMES_PER_SECOND
        second, shifted = _grid(seconds)
        talks = self._talks.take(ticks, 1)
        run = talks * (_OLDEST + 1) + np.minimum(run_ages(talks), _OLDEST)
        counted = (ticks[_PAST:] | ticks[_PAST - 1 : -1]) >= SILENCE
        before = talks[:, _PAST - 1 : -1]
        changed = (talks[:, _PAST:] != before) & counted

        own = (self._own + _OWN_CLASS.take(run[:, _PAST - 1 : -1])) * seconds + second
        shape = len(talks) * 2 * _OWN, seconds
        changes = self._changes.push(count_table(own[changed], shape))[:, 1:]
        chances = self._ticks.push(count_table(own.compress(counted, 1), shape))[:, 1:]
        rate = (_UNIT * (changes + 0.5) / (chances + 10)).take(own)
        expected = (np.rint(rate) * counted).take(self._person, 0)

        # Each tick's place in a flat table by cell and second, for each pair and shift.
        place = (_DOING * seconds).take(run).take(self._partner, 0).take(shifted, 1)
        place += ((before == 1) * (_PARTNER + 1) * seconds + second).take(self._person, 0)[:, None]
        place += self._first_cells * seconds
        pair, tick = changed.take(self._person, 0).nonzero()
        table = *self._cells, seconds
        observed = count_table(place[pair, :, tick], table)
        predicted = count_table(place, table, expected[:, None].repeat(len(_SHIFTS), 1))
        fresh = np.empty((len(self._sums.total), seconds), int)
        heard = fresh[:-1].reshape(2, *table[:3], _PARTNER, seconds)
        heard[0], heard[1] = observed[..., :_PARTNER, :], predicted[..., :_PARTNER, :]
        fresh[-1] = np.add.reduce(counted.reshape(seconds, TICKS_PER_SECOND), 1)
        return self._sums.push(fresh)[:, 1:]


def run_ages(values: Ints) -> Ints:
    """Along the last axis, how many steps ago each run of equal values began.

    >>> run_ages(np.array([5, 7, 7, 7, 5]))
    array([0, 0, 1, 2, 0])
    """
    index = np.arange(values.shape[-1])
    began = np.zeros(values.shape, int)
    np.multiply(values[..., 1:] != values[..., :-1], index[1:], out=began[..., 1:])
    return np.asarray(index - np.maximum.accumulate(began, axis=-1))


@lru_cache(2)
def _grid(seconds: int) -> tuple[Ints, Ints]:
    """For each new tick: its second, and where each shifted partner's tick before it lies."""
    tick = np.arange(seconds * TICKS_PER_SECOND)
    return tick // TICKS_PER_SECOND, tick + (_PAST - 1 - _SHIFTS[:, None])


def against_chance(sums: Ints, speakers: int) -> TestStatistic:
    """The likelihood-ratio statistic of the real partner, against those of the shifted ones."""
    moments, pairs = sums.shape[1], speakers * (speakers - 1)
    cells = sums[:-1].reshape(2, pairs, len(_SHIFTS), 2, _PARTNER, moments)
    observed, expected = cells[0] * 1.0, cells[1] / _UNIT
    # Part of the fit is only that the window has more or fewer changes than the session.
    totals = np.add.reduce(observed, -2), np.add.reduce(expected, -2)
    by_kind = np.add.reduce(_log_ratio(observed, expected), -2) - _log_ratio(*totals)
    statistic = np.maximum(2 * np.add.reduce(by_kind, -2), 0)  # (pair, shift, moment)
    real, chance = statistic[:, 0], np.add.reduce(statistic[:, 1:], 1) / (len(_SHIFTS) - 1)
    count, ticks = np.add.reduce(totals[0][:, 0], 1), sums[-1]
    enough = (ticks >= _MIN_HEARD_S * TICKS_PER_SECOND) & (count >= _MIN_CHANGES)
    heard = np.where(enough, ticks, np.nan)
    real = real + 0 * heard
    # By chance the statistic is χ², widened where the shifted partners show a wider spread.
    usual, excess = np.maximum(chance, _FREEDOM), real - chance
    z = (np.cbrt(real / usual) - (1 - _VARIANCE)) / sqrt(_VARIANCE)
    above = np.maximum(excess, 0)
    error = np.sqrt(usual * (usual + 2 * above) * (2 / _FREEDOM))
    to_bits_a_minute = (60 * TICKS_PER_SECOND / (2 * log(2))) / heard
    # Linfoot's informational correlation
    amounts = np.maximum(np.array((above - error, above, above + error)), 0)
    low, strength, high = np.sqrt(1 - np.exp(amounts / -np.maximum(count, 1)))
    by_pair = (excess * to_bits_a_minute, error * to_bits_a_minute, z, strength, (high - low) / 2)
    arrays = np.full((len(by_pair), speakers, speakers, moments), np.nan)
    arrays[:, ~np.eye(speakers, dtype=bool)] = by_pair
    return TestStatistic(*arrays.transpose(0, 3, 1, 2))


def _log_ratio(observed: Floats, expected: Floats) -> Floats:
    return np.asarray(observed * np.log((observed + 1e-6) / (expected + 1e-6)))
