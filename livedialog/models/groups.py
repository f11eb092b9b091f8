"""Runs a model of two people on a conversation of three or more."""

from collections.abc import Callable, Sequence

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.interface import Scorer, Scores, Status
from livedialog.models.seconds import RollingSum, WholeSeconds
from livedialog.turns.activity import MISSING, SILENCE, Activity, speaks

_MOST_FROM_OTHERS = 0.1  # of all talk; with more, it is no conversation of two


def for_speakers(
    new_scorer: Callable[[], Scorer], per_person: bool, window_s: int, speakers: int
) -> Scorer:
    """A scorer of `speakers` people, made of scorers of two."""
    if speakers == 2:
        return new_scorer()
    if per_person:
        return AgainstRestScorer([new_scorer() for _ in range(speakers)])
    return MainPairScorer(new_scorer(), window_s, speakers)


class AgainstRestScorer:
    """Scores each person against one partner who talks whenever any of the others does."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._scorers = scorers

    def push(self, activity: Activity) -> Scores:
        sides = []
        for person, scorer in enumerate(self._scorers):
            pair = speaks(activity, person) + 2 * (activity & ~(1 << person) > 0)
            sides.append(scorer.push(np.where(activity == MISSING, MISSING, pair).astype(np.int16)))
        return _first_subjects(sides)

    def overall(self) -> Scores:
        return _first_subjects([scorer.overall() for scorer in self._scorers])

    def explain(self, subject: int = 0) -> list[str]:
        return self._scorers[subject].explain()


class MainPairScorer:
    """Scores the two who talk most in the window. Where only others talk, time is missing."""

    def __init__(self, scorer: Scorer, window_s: int, speakers: int) -> None:
        self._scorer, self._speakers = scorer, np.arange(speakers)
        self._seconds = WholeSeconds()
        self._talk = RollingSum(window_s, speakers)

    def push(self, activity: Activity) -> Scores:
        frames = self._seconds.push(activity).reshape(-1, FRAMES_PER_SECOND)
        talks = np.maximum(frames, SILENCE)[..., None] >> self._speakers & 1
        pair, crowded = _main_pair(self._talk.push(talks.sum(axis=1)))
        state = np.take_along_axis(talks, pair[:, None], axis=2) @ (1, 2)
        state[(state == SILENCE) & (frames != SILENCE)] = MISSING
        return _unless(crowded, self._scorer.push(state.ravel().astype(np.int16)))

    def overall(self) -> Scores:
        return _unless(_main_pair(self._talk.total[None])[1], self._scorer.overall())

    def explain(self, subject: int = 0) -> list[str]:
        return self._scorer.explain()


def _main_pair(talk: Floats) -> tuple[Ints, Flags]:
    """For each row of talk times: the two who talk most, and whether the others talk too much."""
    pair = np.sort(np.argsort(-talk, axis=1, kind="stable")[:, :2], axis=1)
    theirs = np.take_along_axis(talk, pair, axis=1).sum(axis=1)
    return pair, theirs < (1 - _MOST_FROM_OTHERS) * talk.sum(axis=1)


def _unless(crowded: Flags, scores: Scores) -> Scores:
    scores.probability[crowded] = scores.log_likelihood[crowded] = np.nan
    scores.status[crowded] = Status.NOT_APPLICABLE
    return scores


def _first_subjects(sides: Sequence[Scores]) -> Scores:
    return Scores(
        np.stack([side.probability[:, 0] for side in sides], axis=1),
        np.stack([side.log_likelihood[:, 0] for side in sides], axis=1),
        np.stack([side.status[:, 0] for side in sides], axis=1),
    )
