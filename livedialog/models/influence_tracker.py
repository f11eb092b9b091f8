"""The session's own influence model, re-estimated each second, and whether it beats chance."""

from enum import IntEnum
from functools import cache, cached_property
from math import log, sqrt

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.oim import SMOOTHING, fit_theta
from livedialog.models.quantizer import DurationEdges
from livedialog.models.responsiveness import Responsiveness, TestStatistic, against_chance
from livedialog.models.scorer import RollingWindow, RunningSum, count_table, forked
from livedialog.models.segmenter import ScpSegmenter
from livedialog.turns.activity import Activity
from livedialog.turns.smoothing import TimingRules

# One fixed quantizer makes the matrices of different sessions comparable.
# From mixtures fitted to the corpora of `setting`: periods are long from about 0.7 s.
_QUANTIZER = DurationEdges(silence=(68,), speech=(72,))
_STATES = _QUANTIZER.states
_NEWTON_STEPS_A_SPEAKER = 2
_MOST_MOMENTS = 200  # in one estimate: its arrays stay small, and hold only the steps that occur
_MIN_STEPS = 10
# For one pair, a direction passes by chance about once in 100, and a difference once in 50.
_Z_TO_CLAIM = 2.3


class Verdict(IntEnum):
    """What can be said of a target and a source; logs hold the name in lower case."""

    UNKNOWN = 0  # there is too little to tell
    NONE = 1  # neither one's timing responds to the other beyond chance
    LINKED = 2  # their timing is linked, and neither responds more than the other beyond chance
    MORE = 3  # the target responds more to the source than the source does to the target
    LESS = 4
    NOT_MEASURABLE = 5  # a finding voids it


@cache
def _kinds(speakers: int) -> tuple[Ints, Ints]:
    """Each speaker's state in each kind of period, and each source's cell in each kind of step.

    A kind of period is who talks, with a range of lengths within which no state changes. A kind of
    step is that, with the target's next state; a cell is a place in the target's flat matrices.
    """
    state, length = np.meshgrid(np.arange(1 << speakers), [1, *_QUANTIZER.limits], indexing="ij")
    states = _QUANTIZER.label(length.ravel(), state.ravel(), speakers).T
    before = np.arange(speakers)[:, None] * _STATES + states
    return states, (before[..., None] * _STATES + np.arange(_STATES)).reshape(speakers, -1)


class Influence(Struct, frozen=True, eq=False, dict=True):
    """Counts at some moments, and estimates that are made only if somebody reads them.

    Each estimate has the shape (moments, target, source). Only `theta` has values on the diagonal.
    """

    window: Ints  # (target, kinds of step, moments)
    session: Ints  # the same, for everything up to each moment
    responses: Ints  # (the sums of a `Responsiveness`, moments)
    void: Flags | None = None  # (moments,): a finding voids them

    @cached_property
    def theta(self) -> Floats:
        """NaN where there is too little."""
        speakers, _, moments = self.window.shape
        theta = np.empty((moments, speakers, speakers))
        for first in range(0, moments, _MOST_MOMENTS):
            part = slice(first, first + _MOST_MOMENTS)
            theta[part] = _theta(self.window[..., part], self.session[..., part])
        return theta

    @cached_property
    def test(self) -> TestStatistic:
        return against_chance(self.responses, len(self.window))

    @property
    def beats_chance(self) -> Flags:
        return self.test.z > self._limit

    @cached_property
    def verdict(self) -> NDArray[np.int8]:
        """A `Verdict` each. Only a difference beyond chance names a direction."""
        test, beats_chance = self.test, self.beats_chance
        error = np.hypot(test.strength_error, test.strength_error.mT)
        more = beats_chance & (test.strength - test.strength.mT > self._limit * error)
        linked = beats_chance | beats_chance.mT
        verdict = (linked | np.isfinite(error)).astype(np.int8)
        # Each of these holds only where the one before it does, so they count up a Verdict.
        verdict = verdict + linked + (more | more.mT) + more.mT
        if self.void is not None:
            verdict[self.void] = Verdict.NOT_MEASURABLE
        return np.asarray(verdict)

    @property
    def _limit(self) -> float:
        """With more pairs it rises, so that a false claim about any of them stays as rare."""
        speakers = len(self.window)
        return sqrt(_Z_TO_CLAIM**2 + 2 * log(speakers * (speakers - 1) / 2))

    def without(self, void: Flags) -> "Influence":
        """As if nothing had been heard at these moments."""
        return Influence(self.window * ~void, self.session * ~void, self.responses * ~void, void)


class InfluenceTracker:
    """Estimates Θ for each window, given the transition matrices of the session so far."""

    quantizer = _QUANTIZER
    state_names = _QUANTIZER.state_names

    def __init__(self, window_s: int, speakers: int = 2) -> None:
        self._states, cells = _kinds(speakers)
        self._segmenter = ScpSegmenter(TimingRules(min_pause=1), speakers)
        self._last = np.array([-1])  # the kind of the latest closed period; below 0 if missing
        self._steps, self._responsiveness = RunningSum(*cells.shape), Responsiveness(speakers)
        self._step_window, self._response_window = RollingWindow(window_s), RollingWindow(window_s)

    def push(self, activity: Activity) -> Influence:
        """The rolling window after each second that this block completes."""
        steps, responses = self._totals(activity)
        return Influence(
            self._step_window.sums(steps), steps, self._response_window.sums(responses)
        )

    def overall(self) -> Influence:
        """One moment: everything pushed so far."""
        steps, responses = forked(self)._totals(self._segmenter.closing)
        return Influence(steps[..., -1:], steps[..., -1:], responses[:, -1:])

    def matrices(self) -> Floats:
        """The whole session's transition matrices: (target, source, from, to)."""
        return _transitions(self.overall().session)[..., 0]

    def _totals(self, activity: Activity) -> tuple[Ints, Ints]:
        block, (speakers, kinds, _) = self._segmenter.push(activity), self._steps.total.shape
        ranges = _QUANTIZER.limits.searchsorted(block.length[: block.closed], "right")
        kind = np.concatenate(
            (self._last, block.state[:-1] * (len(_QUANTIZER.limits) + 1) + ranges)
        )
        self._last, heard = kind[-1:], (kind[:-1] | kind[1:] >= 0).nonzero()[0]
        step = kind[heard] * _STATES + self._states.take(kind[heard + 1], 1)
        # A step counts from the second in which its later period closed.
        second, seconds = block.start[heard + 1] // FRAMES_PER_SECOND, len(block.open)
        place = (np.arange(speakers)[:, None] * kinds + step) * seconds + second
        steps = self._steps.push(count_table(place, (speakers, kinds, seconds)))[..., 1:]
        return steps, self._responsiveness.push(block.activity)


@cache
def _to_cells(speakers: int) -> Floats:
    return np.asarray(np.eye(speakers * _STATES**2)[:, _kinds(speakers)[1]].sum(axis=1))


def _transitions(session: Ints) -> Floats:
    """(target, source, from, to, moments)"""
    speakers = len(session)
    counts = _to_cells(speakers) @ (session * 1.0) + SMOOTHING
    counts = counts.reshape(speakers, speakers, _STATES, _STATES, -1)
    return np.asarray(counts / np.add.reduce(counts, 3, keepdims=True))


def _theta(window: Ints, session: Ints) -> Floats:
    speakers, _, moments = window.shape
    seen = np.add.reduce(window, (0, 2)).nonzero()[0]
    cases = moments * speakers
    transitions = _transitions(session).reshape(speakers, -1, moments).transpose(2, 0, 1)
    predictions = transitions.reshape(cases, -1).take(_kinds(speakers)[1].take(seen, 1), 1)
    counts = window.take(seen, 1).transpose(2, 0, 1).reshape(cases, len(seen))
    # Without a prior, the few steps of one minute would often give exactly 0 or 1.
    theta = fit_theta(predictions, counts, 1, _NEWTON_STEPS_A_SPEAKER * speakers)
    theta[np.add.reduce(counts, 1) < _MIN_STEPS] = np.nan
    return theta.reshape(moments, speakers, speakers)
