"""The scorer under every model: periods add to sums, and a rolling window of the sums is scored.

Running sums have time on their last axis, where NumPy adds and compares them fastest.
"""

from collections.abc import Callable
from copy import copy
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import Comparison, Model, Scorer, Scores, Status
from livedialog.models.segmenter import PeriodBlock, ScpSegmenter, WholeSeconds
from livedialog.turns.activity import MISSING, SILENCE, Activity, speaks

Running = TypeVar("Running")
Sums = NDArray[Any]

_MOST_FROM_OTHERS = 0.1  # of all talk; with more, it is no conversation of two


class RunningSum:
    def __init__(self, *shape: int) -> None:
        self.total: Sums = np.zeros((*shape, 1), int)

    def push(self, amounts: Sums) -> Sums:
        """The total before the first of these amounts, and after each."""
        totals = np.concatenate((self.total, amounts), axis=-1)
        self.total = np.add.accumulate(totals, -1, out=totals)[..., -1:].copy()
        return totals


class RollingWindow:
    """Turns the total after each second into the sum over the latest seconds."""

    def __init__(self, seconds: int) -> None:
        self.seconds, self.now = seconds, 0
        self._ring: Sums | None = None  # the totals of those seconds

    def sums(self, totals: Sums) -> Sums:
        size, count = self.seconds, totals.shape[-1]
        if self._ring is None:
            self._ring = np.zeros((*totals.shape[:-1], size), totals.dtype)
        self.now += count
        if count == 1:  # as in a live session
            oldest = self._ring[..., (self.now - 1) % size, None]
            sums, oldest[:] = totals - oldest, totals
            return np.asarray(sums)
        slots, sums = np.arange(self.now - count, self.now) % size, np.empty_like(totals)
        np.subtract(totals[..., :size], self._ring.take(slots[:size], -1), out=sums[..., :size])
        np.subtract(totals[..., size:], totals[..., :-size], out=sums[..., size:])
        self._ring[..., slots[-size:]] = totals[..., -size:]
        return sums


def count_table(place: Ints, shape: tuple[int, ...], weight: Sums | None = None) -> Sums:
    """How often, or with what total weight, each place in the flattened table occurs."""
    weights = None if weight is None else weight.ravel()
    return np.bincount(place.ravel(), weights, prod(shape)).reshape(shape)


def forked(running: Running) -> Running:
    """A copy to push on. It shares arrays and rolling windows, so leave those as they are."""
    twin = copy(running)
    for name, part in vars(running).items():
        if hasattr(part, "push"):
            setattr(twin, name, forked(part))
    return twin


class PeriodScorer(Scorer):
    """Each kind of model says what periods add to the sums, and how the sums are scored."""

    def __init__(
        self, segmenter: ScpSegmenter, window_s: int, score: Callable[[Floats], Scores]
    ) -> None:
        self._segmenter, self._window, self._score = segmenter, RollingWindow(window_s), score
        self._latest: Floats | None = None  # the sums of the last second

    def push(self, activity: Activity) -> Scores:
        return self._score(self.rolling_sums(activity))

    def overall(self) -> Scores:
        return self._score(self.overall_sums())

    def rolling_sums(self, activity: Activity) -> Floats:
        """The window after each second that this block completes; moments come first."""
        totals, provisional = self._totals(self._segmenter.push(activity))
        sums = (self._in_window(totals) + provisional).T
        if len(sums):
            self._latest = sums[-1:].copy()
        return sums

    def overall_sums(self) -> Floats:
        """Everything so far, the frames that the timing rules hold back included."""
        ended = forked(self)
        return ended._totals(ended._segmenter.push(self._segmenter.closing))[0][..., -1:].T

    def _totals(self, block: PeriodBlock) -> tuple[Floats, Floats | float]:
        """The totals after each second, and what its open period would add if it closed then."""
        raise NotImplementedError

    def _in_window(self, totals: Floats) -> Floats:
        return self._window.sums(totals)


def for_speakers(
    of_two: Callable[[Any, int], Scorer], model: Model, window_s: int, speakers: int
) -> Scorer:
    """A scorer of `speakers` people, made of the model's scorers of two."""
    window_s = model.window_s or window_s
    if speakers == 2:
        return of_two(model, window_s)
    if model.per_person:
        return AgainstRestScorer(*(of_two(model, window_s) for _ in range(speakers)))
    return MainPairScorer(of_two(model, window_s), window_s, speakers)


class GroupScorer(Scorer):
    def __init__(self, *of_subjects: Scorer) -> None:
        self._scorers = of_subjects

    def explain(self, subject: int = 0) -> list[str]:
        return self._scorers[subject].explain()

    def compare(self, subject: int = 0) -> Comparison | None:
        return self._scorers[subject].compare()


class AgainstRestScorer(GroupScorer):
    """Scores each person against one partner who talks whenever any of the others does."""

    def push(self, activity: Activity) -> Scores:
        sides = []
        for person, scorer in enumerate(self._scorers):
            pair = speaks(activity, person) + 2 * (activity & ~(1 << person) > 0)
            sides.append(scorer.push(np.where(activity == MISSING, MISSING, pair).astype(np.int16)))
        return _first_subjects(sides)

    def overall(self) -> Scores:
        return _first_subjects([scorer.overall() for scorer in self._scorers])


class MainPairScorer(GroupScorer):
    """Scores the two who talk most in the window. Where only others talk, time is missing."""

    def __init__(self, scorer: Scorer, window_s: int, speakers: int) -> None:
        super().__init__(scorer)
        self._speakers, self._seconds = np.arange(speakers), WholeSeconds()
        self._talk, self._window = RunningSum(speakers), RollingWindow(window_s)

    def push(self, activity: Activity) -> Scores:
        frames = self._seconds.push(activity).reshape(-1, FRAMES_PER_SECOND)
        talks = np.maximum(frames, SILENCE) >> self._speakers[:, None, None] & 1
        pair, crowded = _main_pair(self._window.sums(self._talk.push(talks.sum(axis=2))[:, 1:]))
        first, second = np.take_along_axis(talks, pair[..., None], axis=0)
        state = np.where(first | second | (frames == SILENCE), first + 2 * second, MISSING)
        return _unless(crowded, self._scorers[0].push(state.ravel().astype(np.int16)))

    def overall(self) -> Scores:
        return _unless(_main_pair(self._talk.total)[1], self._scorers[0].overall())


def _main_pair(talk: Ints) -> tuple[Ints, Flags]:
    """At each moment: the two who talk most, and whether the others talk too much."""
    pair = np.sort(np.argsort(-talk, axis=0, kind="stable")[:2], axis=0)
    theirs = np.take_along_axis(talk, pair, axis=0).sum(axis=0)
    return pair, theirs < (1 - _MOST_FROM_OTHERS) * talk.sum(axis=0)


def _unless(crowded: Flags, scores: Scores) -> Scores:
    scores.probability[crowded] = scores.log_likelihood[crowded] = np.nan
    scores.status[crowded] = Status.NOT_APPLICABLE
    return scores


def _first_subjects(sides: list[Scores]) -> Scores:
    return Scores(
        np.stack([side.probability[:, 0] for side in sides], axis=1),
        np.stack([side.log_likelihood[:, 0] for side in sides], axis=1),
        np.stack([side.status[:, 0] for side in sides], axis=1),
    )
