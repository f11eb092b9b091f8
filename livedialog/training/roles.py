"""Trains a model of roles, and measures and calibrates each method on held-out groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.models.card import Card
from livedialog.models.roles.meetings import Casting, Meeting
from livedialog.models.roles.model import METHODS, Assignment, Method, RoleModel
from livedialog.models.roles.paper import AgainstRest, Permutations
from livedialog.models.roles.script import Script
from livedialog.training.evaluation import accuracy_interval

FEWEST_GROUPS = 5
_FOLDS = 5
FITTERS: dict[str, Callable[[Sequence[Meeting], Casting], Method]] = dict(
    zip(METHODS, (Script.fit, Permutations.fit, AgainstRest.fit), strict=True)
)


@dataclass(frozen=True)
class Share:
    """A share of right answers, with its 95% interval over groups."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, right: Sequence[float], groups: Sequence[str]) -> "Share":
        group = np.unique(groups, return_inverse=True)[1]
        credit = np.array(right, float)
        each = len(credit) / (group.max() + 1)
        interval = accuracy_interval(credit, np.zeros_like(group), group, 0, each)
        return cls(float(credit.mean()), *interval)

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True, eq=False)
class Tested:
    """A method's scores of each cast of some meetings that it was not trained on."""

    meetings: Sequence[Meeting]
    casting: Casting
    scores: Sequence[Floats]

    def assignments(self, sharpness: float) -> list[Assignment]:
        roles = len(self.casting.roles)
        return [
            Assignment.from_scores(sharpness * scores, self.casting.casts(meeting.size), roles)
            for meeting, scores in zip(self.meetings, self.scores, strict=True)
        ]

    def accuracy(self, sharpness: float) -> Share:
        """The mean share of a meeting's speakers that get their own role."""
        found = zip(self.meetings, self.assignments(sharpness), strict=True)
        right = [np.mean(each.cast == self.casting.cast_of(meeting)) for meeting, each in found]
        return Share.of(right, [meeting.group for meeting in self.meetings])

    def sharpness(self) -> float:
        """The factor on the scores that makes the true casts most probable."""
        factors = np.geomspace(1e-4, 3, 200)
        # Platt's targets: n meetings that were all told right show only errors under 1 in n.
        doubt = 1 / (len(self.meetings) + 2)
        fit = np.zeros(len(factors))
        for meeting, scores in zip(self.meetings, self.scores, strict=True):
            true = (1 - doubt) * scores[self.casting.index_of(meeting)] + doubt * scores.mean()
            fit += factors * true - np.logaddexp.reduce(factors[:, None] * scores, axis=1)
        return float(factors[fit.argmax()])


def deal_folds(meetings: Sequence[Meeting], seed: int = 0) -> Ints:
    names, group = np.unique([meeting.group for meeting in meetings], return_inverse=True)
    return np.asarray((np.random.default_rng(seed).permutation(len(names)) % _FOLDS)[group])


def cross_validate(
    meetings: Sequence[Meeting], casting: Casting, method: str, seed: int = 0
) -> Tested:
    fold = deal_folds(meetings, seed)
    fitted = [
        FITTERS[method]([m for m, f in zip(meetings, fold, strict=True) if f != left_out], casting)
        for left_out in range(_FOLDS)
    ]
    scores = [
        fitted[f].scores(m, casting.casts(m.size)) for m, f in zip(meetings, fold, strict=True)
    ]
    return Tested(meetings, casting, scores)


def train_roles(name: str, meetings: Sequence[Meeting], seed: int = 0) -> RoleModel:
    _check_enough(meetings, deal_folds(meetings, seed))
    casting = Casting.seen_in(meetings)
    chance = np.mean([np.mean(casting.casts(m.size) == casting.cast_of(m)) for m in meetings])
    groups = len({meeting.group for meeting in meetings})
    sharpness = np.ones(len(METHODS))
    accuracy = [f"Roles right in held-out groups (95% interval), where chance is {chance:.0%}:"]
    for index, method in enumerate(METHODS):
        if method != "permutations" or casting.is_one_each:
            tested = cross_validate(meetings, casting, method, seed)
            sharpness[index] = tested.sharpness()
            share = tested.accuracy(sharpness[index])
            verdict = "" if share.low > chance else ", which is no better than chance"
            accuracy.append(f"{method}: {share}{verdict}.")
    lengths_s = [meeting.length_s for meeting in meetings]
    return RoleModel(
        name,
        casting,
        Script.fit(meetings, casting),
        Permutations.fit(meetings, casting) if casting.is_one_each else None,
        AgainstRest.fit(meetings, casting),
        sharpness,
        np.array([min(lengths_s), max(lengths_s)]),
        Card(
            f"Tells who is {', '.join(casting.roles)} in a meeting, from timing alone.",
            (f"{len(meetings)} meetings in {groups} groups",),
            "Those of its training data.",
            tuple(accuracy),
            ("It needs whole meetings that follow the same course as those in training.",),
        ),
    )


def _check_enough(meetings: Sequence[Meeting], fold: Ints) -> None:
    groups = len({meeting.group for meeting in meetings})
    if groups < FEWEST_GROUPS:
        raise InputError(
            f"training needs meetings of at least {FEWEST_GROUPS} groups in which every speaker "
            f"has a role, and there are {groups}; see the role column of speakers.csv"
        )
    roles = Casting.seen_in(meetings).roles
    if len(roles) < 2:
        raise InputError(f"every speaker is '{roles[0]}'; give at least two roles")
    for role in roles:
        if len({f for m, f in zip(meetings, fold, strict=True) if role in m.roles}) < 2:
            raise InputError(
                f"too few groups have the role '{role}'; add some, or check its spelling"
            )
