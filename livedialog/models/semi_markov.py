"""The semi-Markov model of turn-taking (Grothendieck, Gorin and Borges, 2009, section 3).

A dialog is seen from one speaker's perspective, as a run of four states:

    self   ########......####....
    other  .....######.......####
    state  AI   AA IA II AI  IA

The log-likelihood is linear in three sums (count, seconds, log seconds) for each state and the
states before it, so people, corpora and rolling windows are all sums of the same statistics.
"""

from functools import cached_property
from math import lgamma
from typing import Annotated

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import AT_LEAST_0, DIVISOR, SUM_TO_1, Parameters
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Periods
from livedialog.turns.smoothing import TimingRules
from livedialog.validation import between

STATE_NAMES = ("II", "AI", "IA", "AA")  # by joint state, with self as speaker 0
SILENCE, SELF, OTHER, OVERLAP = range(4)
STATES = len(STATE_NAMES)
UNKNOWN = STATES  # in a history: before the start, or before a missing span
COUNT, SECONDS, LOG_SECONDS = range(3)
MAX_HISTORY = 3

_VOTE_FRAMES = 10
_PRIOR_COUNT = 0.5  # keeps a transition that training never saw possible
_FEWEST_DURATIONS = 5  # with fewer, a history borrows the durations of its state
_MAX_SHAPE = 100.0


class InactivityRules(TimingRules, frozen=True):
    """The paper's labels: a vote over 10 frames, then only 2 s of silence count as inactive."""

    min_pause: int = 2 * FRAMES_PER_SECOND

    @property
    def delay(self) -> int:
        return super().delay + _VOTE_FRAMES // 2

    def apply(self, activity: Activity, speakers: int) -> Activity:
        frames, before, people = (
            len(activity),
            _VOTE_FRAMES // 2,
            np.arange(speakers, dtype=np.int16),
        )
        padded = np.zeros((speakers, frames + _VOTE_FRAMES - 1), np.int16)
        own = padded[:, before : before + frames]  # it breaks a tie
        own[:] = np.maximum(activity, 0) >> people[:, None] & 1
        twos = padded[:, :-1] + padded[:, 1:]
        fours = twos[:, :-2] + twos[:, 2:]
        votes = fours[:, :frames] + fours[:, 4:-2] + twos[:, 8:] + own
        voted = np.bitwise_or.reduce((votes > before) << people[:, None])
        voted[activity < 0] = MISSING
        return super().apply(voted, speakers)


RULES = InactivityRules()


def statistics_shape(history: int) -> tuple[int, int, int]:
    """Contexts, states and sums. Even k = 0 needs the last state, to rule out a repeat of it."""
    return (STATES + 1) ** max(history, 1), STATES, 3


def contexts(states: Activity, history: int) -> Ints:
    """For each period, the states before it as one number in base 5, the latest digit lowest."""
    previous = np.concatenate(([UNKNOWN], states % (STATES + 1)))[:-1]  # MISSING becomes UNKNOWN
    context = previous
    for age in range(1, history):
        unknown = (STATES + 1) ** age - 1
        older = np.where(previous == UNKNOWN, unknown, np.concatenate(([unknown], context))[:-1])
        context = previous + (STATES + 1) * older
    return context


def period_statistics(length: Ints) -> Floats:
    """COUNT, SECONDS and LOG_SECONDS of each period."""
    seconds = length / FRAMES_PER_SECOND
    return np.array((seconds**0, seconds, np.log(seconds)))


def statistics(periods: Periods, history: int) -> Floats:
    """The sufficient statistics of a run of periods, from the first speaker's perspective."""
    shape = statistics_shape(history)
    heard = periods.state != MISSING
    cell = (contexts(periods.state, history) * STATES + periods.state)[heard]
    columns = period_statistics(periods.length[heard])
    sums = [np.bincount(cell, column, shape[0] * STATES) for column in columns]
    return np.stack(sums, axis=-1, dtype=float).reshape(shape)


class SemiMarkov(Parameters, frozen=True):
    """Transition probabilities and Gamma durations in seconds."""

    history: Annotated[int, between(0, MAX_HISTORY)]
    transition: Annotated[Floats, "contexts 4", AT_LEAST_0, SUM_TO_1]
    shape: Annotated[Floats, "contexts 4", DIVISOR]
    scale: Annotated[Floats, "contexts 4", DIVISOR]

    @classmethod
    def fit(cls, sums: Floats, history: int) -> "SemiMarkov":
        """Maximum likelihood from summed `statistics`."""
        last = np.arange(len(sums)) % (STATES + 1)
        allowed = last[:, None] != np.arange(STATES)
        counts = (sums[..., COUNT] + _PRIOR_COUNT) * allowed
        weights = counts if history else _unigram(counts, allowed) * allowed

        by_state = sums.sum(axis=0)
        enough = sums[..., COUNT, None] >= (_FEWEST_DURATIONS if history else np.inf)
        by_state = np.where(
            by_state[:, COUNT, None] >= _FEWEST_DURATIONS, by_state, by_state.sum(0)
        )
        shape, scale = fit_gamma(np.where(enough, sums, by_state))
        return cls(history, weights / weights.sum(axis=1, keepdims=True), shape, scale)

    @cached_property
    def weights(self) -> Floats:
        """What each statistic adds to the log-likelihood."""
        log_transition = np.log(np.where(self.transition > 0, self.transition, 1.0))
        log_normaliser = np.vectorize(lgamma)(self.shape) + self.shape * np.log(self.scale)
        return np.stack((log_transition - log_normaliser, -1 / self.scale, self.shape - 1), axis=-1)

    def score(self, sums: Floats) -> Floats:
        """The log-likelihood of statistics, which may have leading axes."""
        return np.tensordot(sums, self.weights, axes=3)

    def sizes(self) -> dict[str, int]:
        return {"contexts": statistics_shape(self.history)[0]}


def fit_gamma(sums: Floats) -> tuple[Floats, Floats]:
    """The likeliest shape k and scale, by Newton's method on log k - ψ(k) = log mean - mean log."""
    from scipy.special import digamma, zeta

    mean = sums[..., SECONDS] / sums[..., COUNT]
    spread = np.log(mean) - sums[..., LOG_SECONDS] / sums[..., COUNT]
    spread = np.maximum(spread, 0.5 / _MAX_SHAPE)
    shape = (3 - spread + np.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
    for _ in range(3):
        shape -= (np.log(shape) - digamma(shape) - spread) / (1 / shape - zeta(2, shape))
    return shape, mean / shape


def _unigram(counts: Floats, allowed: Flags) -> Floats:
    """The state weights that best explain the counts when a state cannot follow itself."""
    arrivals, departures = counts.sum(axis=0), counts.sum(axis=1)
    weights: Floats = arrivals / arrivals.sum()
    for _ in range(30):
        weights = arrivals / ((departures / (allowed @ weights)) @ allowed)
    return weights
