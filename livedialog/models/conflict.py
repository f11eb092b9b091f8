"""Tells a dispute from flat talk among two to six speakers, by their fight for the floor.

    flat     A  ##########.....########....      dispute  A  ###############...#########
             B  ....#.....#####....#...####               B  ....########..#########..##

Short pauses are bridged first, so that speech marked in turns and speech from microphones look
alike. One regression then says how high listeners would rate the conflict in a debate with this
timing, and a second whether the overlap is that of a debate or of friends.
"""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.findings import Aspect
from livedialog.models.card import Card, Matrix
from livedialog.models.checks import Share, check_shapes, require
from livedialog.models.influence import InfluenceModel
from livedialog.models.interface import Scores, Status
from livedialog.models.numerics import softmax
from livedialog.models.quantizer import Quantizer
from livedialog.models.seconds import (
    TICKS_PER_SECOND,
    PeriodStream,
    RollingSum,
    TickHistory,
    run_ages,
)
from livedialog.models.semi_markov import OVERLAP, SELF
from livedialog.models.windows import RollingLikelihood, step_table
from livedialog.turns.activity import MISSING, SILENCE, Activity, overlaps
from livedialog.turns.smoothing import TimingRules

RULES = TimingRules(min_pause=76, min_speech=16)  # their delay is a whole number of ticks
WINDOW_S = 30  # the length of the clips that listeners rated
# In ticks of 0.1 s:
_OVERLAP_AGES = np.array([0, 5, 10, 20, 40])[:, None]
_BRIEF, _PHRASE, _HELD, _LONG_HELD = 8, 40, 30, 100
# From this much overlap in a window to that, it is no longer put down to friendliness: the
# liveliest friends reach it in 2 to 5% of windows, and a quarrel at home has no moderator.
_FRIENDLY_OVERLAP = (108, 138)
_MISSING, _HEARD, _OVERLAP = range(3)  # the first counts
_COUNTS = 2 + 2 * len(_OVERLAP_AGES) + 6
INPUTS = 2 * (_COUNTS - _OVERLAP + 1) + 1


def count_events(ticks: Activity, speakers: int) -> Ints:
    """(counts, ticks): 1 where a thing is so or happens; last, each speaker's talk."""
    talks = np.maximum(ticks, SILENCE) >> np.arange(speakers)[:, None] & 1
    together = overlaps(ticks)
    alone, age = (ticks > SILENCE) & ~together, run_ages(together)
    index = np.arange(len(ticks))
    earlier = np.roll(np.maximum.accumulate(index * alone), 1)  # the last tick of talk alone
    changes = alone & alone[earlier] & (ticks != ticks[earlier]) & (index - earlier < _LONG_HELD)
    ended = np.roll(talks * (run_ages(talks) + 1), 1, axis=1) * (1 - talks) * (ticks != MISSING)
    rows = (
        [ticks == MISSING, ticks != MISSING],
        together & (age >= _OVERLAP_AGES),
        together & (age == _OVERLAP_AGES),
        [changes, alone & (run_ages(ticks) == TICKS_PER_SECOND)],
        [
            ((ended > low) & (ended <= high)).sum(0)
            for low, high in ((0, _BRIEF), (_BRIEF, _PHRASE))
        ],
        [alone & (age >= _HELD), alone & (age >= _LONG_HELD)],
        talks,
    )
    return np.concatenate(rows)


def history() -> TickHistory:
    return TickHistory(_LONG_HELD + 1)


def floor_states(state: Activity) -> Activity:
    """Any number of speakers as two chains: somebody talks, and somebody else does too."""
    return np.where(overlaps(state), OVERLAP, np.minimum(state, SELF)).astype(np.int16)


def regression_inputs(counts: Floats, log_likelihood: Floats) -> Floats:
    """(windows, INPUTS), from summed `count_events` and the log-likelihood of each class."""
    runner_up = np.sort(counts[:, _COUNTS:], axis=1)[:, -2:-1]
    amounts = np.maximum(np.hstack((counts[:, _OVERLAP:_COUNTS], runner_up)), 0)
    return np.hstack((np.sqrt(amounts), amounts, np.diff(log_likelihood)))


@dataclass(frozen=True, eq=False)
class ConflictModel:
    name: str
    classes: tuple[str, str]  # flat, then dispute
    quantizer: Quantizer
    influence: tuple[InfluenceModel, InfluenceModel]
    weights: Floats  # (INPUTS, regression, no or yes)
    bias: Floats  # (regression, no or yes)
    friendly_weight: Share  # what is left of the rating where the overlap is that of friends
    card: Card

    per_person = False
    needs = (Aspect.SPEAKERS, Aspect.OVERLAP)
    window_s = WINDOW_S

    def scorer(self, window_s: int, speakers: int = 2) -> "ConflictScorer":
        return ConflictScorer(self, speakers)

    def dispute(self, counts: Floats, log_likelihood: Floats) -> Floats:
        """The probability of a dispute in each window; the arguments are `regression_inputs`'."""
        logits = np.tensordot(regression_inputs(counts, log_likelihood), self.weights, 1)
        rating, kind = softmax(logits + self.bias).swapaxes(0, 1)
        friendly = kind[:, 0] * np.interp(counts[:, _OVERLAP], _FRIENDLY_OVERLAP, (1, 0))
        return np.asarray(rating[:, 1] * (1 - (1 - self.friendly_weight) * friendly))

    def matrices(self) -> list[Matrix]:
        chains, states = ("anybody", "a second voice"), self.quantizer.state_names
        pairs = zip(self.classes, self.influence, strict=True)
        return [each for label, model in pairs for each in model.matrices(label, chains, states)]

    def check(self) -> None:
        self.quantizer.check()
        for model in self.influence:
            model.check(2, self.quantizer.states)
        check_shapes((INPUTS, 2, 2), weights=self.weights)
        require(self.bias.shape == (2, 2), "bias needs two rows of two")


class ConflictScorer:
    def __init__(self, model: ConflictModel, speakers: int) -> None:
        self._model, self._speakers = model, speakers
        self._stream, self._ticks = PeriodStream(RULES, speakers), history()
        self._counts = RollingSum(WINDOW_S, _COUNTS + speakers)
        self._likelihood = RollingLikelihood(model.quantizer, step_table(model.influence), WINDOW_S)
        self._seconds = 0
        self._dispute_sum, self._scored = 0.0, 0  # over the full windows
        self._latest = 0.0, 0.0  # the probability, and the seconds of overlap

    def push(self, activity: Activity) -> Scores:
        block = self._stream.push(activity)
        events = count_events(self._ticks.push(block.activity), self._speakers)
        by_second = events[:, self._ticks.length :].reshape(len(events), -1, TICKS_PER_SECOND)
        counts = self._counts.push(by_second.sum(axis=2).T)
        state = floor_states(block.periods.state[block.which])
        scores = self._scores(counts, self._likelihood.push(block, state)[:, 0])
        dispute = scores.probability[:, 0, 1]
        full = dispute[max(WINDOW_S - 1 - self._seconds, 0) :]
        self._seconds += block.seconds
        self._dispute_sum += np.nansum(full)
        self._scored += np.isfinite(full).sum()
        if block.seconds:
            self._latest = dispute[-1], counts[-1, _OVERLAP] / TICKS_PER_SECOND
        return scores

    def overall(self) -> Scores:
        """The mean over all full windows; a session no longer than one is scored as a whole."""
        ended = deepcopy(self, {id(self._model): self._model})
        ended.push(self._stream.closing)
        counts = ended._counts.total[None].copy()
        counts[:, _MISSING] = self._counts.total[_MISSING]
        scores = self._scores(counts, ended._likelihood.total[:, 0])
        if self._seconds > WINDOW_S:
            mean = self._dispute_sum / self._scored if self._scored else np.nan
            scores.probability[:] = 1 - mean, mean
            scores.status[:] = Status.OK if self._scored else Status.TOO_LITTLE
        return scores

    def explain(self, subject: int = 0) -> list[str]:
        dispute, overlap_s = self._latest
        if dispute > 0.5:
            return ["a sustained fight for the floor", f"{overlap_s:.0f} s of {WINDOW_S} contested"]
        return ["no sustained fight for the floor"] if dispute <= 0.5 else []

    def _scores(self, counts: Floats, log_likelihood: Floats) -> Scores:
        dispute = self._model.dispute(counts, log_likelihood)
        # A dispute could hide in lost time. The first second is always lost, to the timing rules.
        unheard = counts[:, _HEARD] <= np.maximum(counts[:, _MISSING] - TICKS_PER_SECOND, 0)
        dispute[unheard] = np.nan
        status = np.where(unheard, Status.TOO_LITTLE, Status.OK).astype(np.int8)
        probability = np.column_stack((1 - dispute, dispute))
        return Scores(probability[:, None], log_likelihood[:, None], status[:, None])
