"""The session's own influence model, re-estimated each second, and whether it beats chance."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.numerics import normalised
from livedialog.models.quantizer import Mixture, Quantizer
from livedialog.models.responsiveness import Help, Responsiveness
from livedialog.models.rolling import RollingSum, WholeSeconds, closing_frames, tally
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Segmenter

# One fixed quantizer makes the matrices of different sessions comparable.
# Rounded from a fit to the corpora of `setting`: periods are long from about 0.7 s.
_QUANTIZER = Quantizer(
    silence=Mixture(np.array([0.53, 0.47]), np.array([-0.89, 0.07]), np.array([1.08, 0.94])),
    speech=Mixture(np.array([0.54, 0.46]), np.array([-1.01, 0.39]), np.array([1.20, 0.79])),
)
_STATES = _QUANTIZER.states
_STEP_KINDS = (2, _STATES, _STATES, _STATES)  # target, its state, the partner's, its next
_SMOOTHING = 0.5
_NEWTON_STEPS = 4
_MIN_STEPS = 10
# Each direction passes by chance about once in 100.
_Z_TO_CLAIM = 2.3


@dataclass(frozen=True)
class Influence:
    """Arrays of shape (moments, target, source). Only `theta` has values on the diagonal."""

    theta: Floats  # NaN where there is too little
    gain: Floats  # bits a minute by which the source beats its time-shifted self
    gain_error: Floats
    z: Floats
    beats_chance: Flags


class InfluenceTracker:
    quantizer = _QUANTIZER
    state_names = _QUANTIZER.state_names

    def __init__(self, window_s: int) -> None:
        self._window_s = window_s
        self._seconds = WholeSeconds()
        self._segmenter = Segmenter()
        self._last = np.full((1, 2), MISSING)  # the states of the latest closed period
        self._steps = RollingSum(window_s, int(np.prod(_STEP_KINDS)))
        self._responsiveness = Responsiveness(window_s)

    def push(self, activity: Activity) -> Influence:
        """The rolling window after each second that this block completes."""
        activity = self._seconds.push(activity)
        if not len(activity):
            nothing = np.zeros((0, 2))
            return _influence(nothing, Help(nothing, nothing, nothing))
        session, window = self._steps.push(self._count_steps(activity), self._window_s)
        return _influence(_own_weight(session, window), self._responsiveness.push(activity))

    def overall(self) -> Influence:
        """One moment: everything pushed so far."""
        ended = self._ended()
        session = ended._steps.total[None]
        return _influence(_own_weight(session, session), ended._responsiveness.overall())

    def matrices(self) -> Floats:
        """The whole session's transition matrices: (target, source, from, to)."""
        own, partner = _matrices(self._ended()._steps.total[None])
        return np.array([[own[0, 0], partner[0, 0]], [partner[0, 1], own[0, 1]]])

    def _ended(self) -> "InfluenceTracker":
        ended = deepcopy(self)
        ended.push(closing_frames())
        return ended

    def _count_steps(self, activity: Activity) -> Floats:
        """Each step between two periods, in the second in which the later one closed."""
        first_frame = self._segmenter.now
        closed = self._segmenter.push(activity)
        states = np.concatenate((self._last, _QUANTIZER.sequence(closed)))
        self._last = states[-1:]
        heard = (states[:-1, 0] != MISSING) & (states[1:, 0] != MISSING)
        before, after = states[:-1][heard], states[1:][heard]
        kind = ((np.arange(2) * _STATES + before) * _STATES + before[:, ::-1]) * _STATES + after
        second = (closed.end[heard, None] - first_frame) // FRAMES_PER_SECOND
        return tally(second, kind, (len(activity) // FRAMES_PER_SECOND, len(self._steps.total)))


def _matrices(steps: Floats) -> tuple[Floats, Floats]:
    """The intra-chain and inter-chain matrices: (moments, target, from, to) each."""
    steps = steps.reshape(-1, *_STEP_KINDS)
    own, partner = np.einsum("mtopn->mton", steps), np.einsum("mtopn->mtpn", steps)
    return normalised(own + _SMOOTHING), normalised(partner + _SMOOTHING)


def _own_weight(session: Floats, window: Floats) -> Floats:
    """Θ's diagonal that best explains the window's steps, given the session's matrices."""
    own, partner = _matrices(session)
    moment_and_target, kind = window.reshape(-1, _STATES**3).nonzero()
    counts = window[window != 0]
    row = moment_and_target * _STATES**2
    base = partner.ravel()[row + kind % _STATES**2]
    lead = own.ravel()[row + kind // _STATES**2 * _STATES + kind % _STATES] - base
    weight = np.full(2 * len(window), 0.5)
    for _ in range(_NEWTON_STEPS):  # the log-likelihood is concave in the one free weight
        slope = lead / (base + weight[moment_and_target] * lead)
        rest = 1 - weight
        gradient = np.bincount(moment_and_target, counts * slope, len(weight))
        curvature = np.bincount(moment_and_target, counts * slope**2, len(weight))
        # A Beta(2, 2) prior: the few steps of one minute would often give exactly 0 or 1.
        step = (gradient + 1 / weight - 1 / rest) / (curvature + weight**-2 + rest**-2)
        weight += np.minimum(np.maximum(step, -0.8 * weight), 0.8 * rest)
    enough = np.bincount(moment_and_target, counts, len(weight)) >= _MIN_STEPS
    return np.where(enough, weight, np.nan).reshape(-1, 2)


def _influence(own_weight: Floats, helped: Help) -> Influence:
    itself = np.eye(2, dtype=bool)
    gain, error, z = (
        np.where(itself, np.nan, values[..., None])
        for values in (helped.gain, helped.error, helped.z)
    )
    theta = np.where(itself, own_weight[..., None], 1 - own_weight[..., None])
    return Influence(theta, gain, error, z, z > _Z_TO_CLAIM)
