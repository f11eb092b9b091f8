"""The session's own influence model, re-estimated each second, and whether it beats chance."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.influence import fit_theta, step_kinds, transition_cells
from livedialog.models.numerics import normalised
from livedialog.models.quantizer import Mixture, Quantizer
from livedialog.models.responsiveness import Responsiveness, TestStatistic
from livedialog.models.seconds import PeriodBlock, PeriodStream, count_table
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.smoothing import TimingRules

# One fixed quantizer makes the matrices of different sessions comparable.
# Rounded from a fit to the corpora of `setting`: periods are long from about 0.7 s.
_QUANTIZER = Quantizer(
    silence=Mixture(np.array([0.53, 0.47]), np.array([-0.89, 0.07]), np.array([1.08, 0.94])),
    speech=Mixture(np.array([0.54, 0.46]), np.array([-1.01, 0.39]), np.array([1.20, 0.79])),
)
_STATES = _QUANTIZER.states
_SMOOTHING = 0.5
_NEWTON_STEPS_A_SPEAKER = 2
_LONGEST_BLOCK = 300 * FRAMES_PER_SECOND  # bounds the memory of one estimate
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


@dataclass(frozen=True)
class Influence:
    """Arrays of shape (moments, target, source). Only `theta` has values on the diagonal."""

    theta: Floats  # NaN where there is too little
    gain: Floats  # this and the next four are those of a `TestStatistic`
    gain_error: Floats
    z: Floats
    strength: Floats
    strength_error: Floats
    beats_chance: Flags
    verdict: NDArray[np.int8]


class InfluenceTracker:
    """Estimates Θ for each window, given the transition matrices of the session so far."""

    quantizer = _QUANTIZER
    state_names = _QUANTIZER.state_names

    def __init__(self, window_s: int, speakers: int = 2) -> None:
        self._window_s, self._speakers = window_s, speakers
        self._stream = PeriodStream(TimingRules(min_pause=1), speakers)
        self._last = np.full((1, speakers), MISSING)  # the states of the latest closed period
        self._session = np.zeros((speakers, _STATES ** (speakers + 1)))  # steps by target and kind
        self._recent = np.zeros((0, 1 + speakers), np.int64)  # a step's second, then its kinds
        self._transitions = np.zeros((speakers, speakers, _STATES, _STATES))  # counts
        self._responsiveness = Responsiveness(window_s, speakers)

    def push(self, activity: Activity) -> Influence:
        """The rolling window after each second that this block completes."""
        parts = np.split(activity, range(_LONGEST_BLOCK, len(activity), _LONGEST_BLOCK))
        blocks = [self._stream.push(part) for part in parts]
        theta = np.concatenate([self._rolling_theta(block) for block in blocks])
        heard = np.concatenate([block.activity for block in blocks])
        if not len(heard):
            return _influence(theta, [theta[:, 0, :1]] * len(TestStatistic._fields))
        return _influence(theta, self._responsiveness.push(heard))

    def overall(self) -> Influence:
        """One moment: everything pushed so far."""
        ended = self._ended()
        rows = [
            _theta_row(transitions[None], steps.nonzero()[0], steps[None, steps > 0])
            for transitions, steps in zip(ended._transitions, ended._session, strict=True)
        ]
        return _influence(np.stack(rows, axis=1), ended._responsiveness.overall())

    def matrices(self) -> Floats:
        """The whole session's transition matrices: (target, source, from, to)."""
        return normalised(self._ended()._transitions + _SMOOTHING)

    def _ended(self) -> "InfluenceTracker":
        ended = deepcopy(self)
        ended.push(self._stream.closing)
        return ended

    def _rolling_theta(self, block: PeriodBlock) -> Floats:
        first, seconds, closed = block.first // FRAMES_PER_SECOND, block.seconds, block.periods[:-1]
        states = np.concatenate((self._last, _QUANTIZER.sequence(closed, self._speakers)))
        self._last = states[-1:]
        heard = (states[:-1, 0] != MISSING) & (states[1:, 0] != MISSING)
        before, after = states[:-1][heard], states[1:][heard]
        # A step counts from the second in which its later period closed.
        second = closed.end[heard, None] // FRAMES_PER_SECOND
        cells = transition_cells(before, after, _STATES)
        fresh = count_table(second[..., None] - first, cells, (seconds, self._transitions.size))
        transitions = fresh.cumsum(axis=0).reshape(-1, *self._transitions.shape) + self._transitions
        self._transitions += fresh.sum(axis=0).reshape(self._transitions.shape)

        kinds = step_kinds(before, after, _STATES)
        np.add.at(self._session, (np.arange(self._speakers), kinds), 1)
        steps = np.concatenate((self._recent, np.hstack((second, kinds))))
        self._recent = steps[steps[:, 0] > first + seconds - self._window_s]
        enters, leaves = (
            (steps[:, 0] - first + age).clip(0, seconds) for age in (0, self._window_s)
        )
        rows = []
        for target in range(self._speakers):
            seen, kind = np.unique(steps[:, 1 + target], return_inverse=True)
            shape = (seconds + 1, len(seen))
            counts = (count_table(enters, kind, shape) - count_table(leaves, kind, shape)).cumsum(
                axis=0
            )
            rows.append(_theta_row(transitions[:, target], seen, counts[:-1]))
        return np.stack(rows, axis=1)


def _theta_row(transitions: Floats, kinds: Ints, counts: Floats) -> Floats:
    # Without a prior, the few steps of one minute would often give exactly 0 or 1.
    rounds = _NEWTON_STEPS_A_SPEAKER * transitions.shape[1]
    theta = fit_theta(normalised(transitions + _SMOOTHING), kinds, counts, 1, rounds)
    return np.where(counts.sum(axis=1, keepdims=True) >= _MIN_STEPS, theta, np.nan)


def _influence(theta: Floats, by_pair: Sequence[Floats]) -> Influence:
    speakers = theta.shape[1]
    arrays = np.full((len(by_pair), *theta.shape), np.nan)
    arrays[..., ~np.eye(speakers, dtype=bool)] = by_pair
    test = TestStatistic(*arrays)
    # With more pairs the limit rises, so that a false claim about any of them stays as rare.
    limit = np.sqrt(_Z_TO_CLAIM**2 + 2 * np.log(speakers * (speakers - 1) / 2))
    return Influence(theta, *test, test.z > limit, verdicts(test, limit))


def verdicts(test: TestStatistic, limit: float) -> NDArray[np.int8]:
    """A `Verdict` for each target and source. Only a difference beyond chance names a direction."""
    error = np.hypot(test.strength_error, test.strength_error.mT)
    beats_chance = test.z > limit
    more = beats_chance & (test.strength - test.strength.mT > limit * error)
    cases = (more, more.mT, beats_chance | beats_chance.mT, np.isfinite(test.z + test.z.mT))
    choices = (Verdict.MORE, Verdict.LESS, Verdict.LINKED, Verdict.NONE)
    return np.select(cases, choices, Verdict.UNKNOWN).astype(np.int8)
