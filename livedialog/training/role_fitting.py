"""Trains a model of roles, and measures and calibrates each method on held-out groups."""

from collections.abc import Sequence
from itertools import compress, zip_longest
from typing import Any, NamedTuple

import numpy as np

from livedialog.arrays import Ints
from livedialog.errors import InputError
from livedialog.models.base import Card, calibrated
from livedialog.models.model_files import check_label
from livedialog.models.role_features import Casting, Meeting
from livedialog.models.role_model import METHODS, Assignment, RoleModel
from livedialog.training.calibration import fit_at_knots
from livedialog.training.evaluation import accuracy_interval
from livedialog.training.study import FOLDS, deal_folds

FEWEST_GROUPS = 5


class HeldOut(NamedTuple):
    """How a method does on groups that it was not trained on."""

    inverse_temperature: float = 1
    label_smoothing: float = 0
    accuracy: float = 0  # the mean share of a meeting's speakers that get their own role
    interval: tuple[float, float] = 0, 0  # 95%, over groups


def groups_of(meetings: Sequence[Meeting]) -> Ints:
    return np.unique([meeting.group for meeting in meetings], return_inverse=True)[1]


def cross_validate(meetings: Sequence[Meeting], casting: Casting, method: str) -> HeldOut:
    group, count = groups_of(meetings), len(meetings)
    fold, casts = deal_folds(group, 0), [casting.casts(meeting.size) for meeting in meetings]
    fits = [METHODS[method].fit([*compress(meetings, fold != n)], casting) for n in range(FOLDS)]
    scores = [fits[n].scores(m, own) for n, m, own in zip(fold, meetings, casts, strict=True)]
    logits = np.array(list(zip_longest(*scores, fillvalue=np.nan))).T
    true, even = np.array([*map(casting.index_of, meetings)]), np.ones(count)
    _, (factor,), smoothing = fit_at_knots(logits, true, even, even[:, None], count)
    right = np.zeros(count)
    for index, own in enumerate(casts):
        found = Assignment.of(calibrated(scores[index], factor, smoothing), own, len(casting.roles))
        right[index] = np.mean(found.cast == own[true[index]])
    interval = accuracy_interval(right, 0 * group, group, 0, count / (group.max() + 1))
    return HeldOut(factor, smoothing, right.mean(), interval)


def train_roles(name: str, meetings: Sequence[Meeting]) -> RoleModel:
    _check_enough(meetings)
    casting = Casting.seen_in(meetings)
    check_label(name, *casting.roles)
    chance = np.mean([np.mean(casting.casts(m.size) == casting.cast_of(m)) for m in meetings])
    accuracy = [f"Roles right in held-out groups (95% interval), where chance is {chance:.0%}:"]
    tests, fits = dict.fromkeys(METHODS, HeldOut()), dict[str, Any]()
    for method, kind in METHODS.items():
        if method != "permutations" or casting.is_one_each:
            fits[method] = kind.fit(meetings, casting)
            *_, share, (low, high) = tests[method] = cross_validate(meetings, casting, method)
            verdict = "" if low > chance else ", which is no better than chance"
            accuracy.append(f"{method}: {share:.1%} ({low:.0%} to {high:.0%}){verdict}.")
    card = Card(
        f"Tells who is {', '.join(casting.roles)} in a meeting, from timing alone.",
        (f"{len(meetings)} meetings in {groups_of(meetings).max() + 1} groups",),
        accuracy=tuple(accuracy),
        limits=("It needs whole meetings that follow the same course as those in training.",),
    )
    factors, smoothing, *_ = zip(*tests.values(), strict=True)
    lengths_s = np.quantile([meeting.length_s for meeting in meetings], (0, 1))
    methods = fits["default"], fits.get("permutations"), fits["against-rest"]
    return RoleModel(name, casting, *methods, np.array(factors), lengths_s, card, smoothing)


def _check_enough(meetings: Sequence[Meeting]) -> None:
    groups = len({meeting.group for meeting in meetings})
    if groups < FEWEST_GROUPS:
        raise InputError(
            f"training needs meetings of at least {FEWEST_GROUPS} groups in which every speaker "
            f"has a role, and there are {groups}; see the role column of speakers.csv"
        )
    roles, fold = Casting.seen_in(meetings).roles, deal_folds(groups_of(meetings), 0)
    if len(roles) < 2:
        raise InputError(f"every speaker is '{roles[0]}'; give at least two roles")
    for role in roles:
        if len({f for m, f in zip(meetings, fold, strict=True) if role in m.roles}) < 2:
            raise InputError(
                f"too few groups have the role '{role}'; add some, or check its spelling"
            )
