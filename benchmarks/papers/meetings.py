"""Cristani et al. on the AMI meetings: roles, the manager, and sex."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.papers.markdown import percent, table
from benchmarks.papers.profiles import profile, regression, step_sums
from livedialog.models.base import calibrated
from livedialog.models.role_features import Casting, Meeting
from livedialog.models.role_model import (
    AgainstRest,
    Assignment,
    ConditionalLogit,
    Permutations,
    pooled,
)
from livedialog.training.corpus import Described, meetings_of
from livedialog.training.evaluation import accuracy_interval
from livedialog.training.role_fitting import cross_validate, groups_of
from livedialog.training.study import deal_folds

DEALINGS = 3  # of the series into five folds; the figures are their mean

# From the meetings to train on and those to test, each tested speaker's label, by method.
Methods = Callable[[list[Meeting], list[Meeting]], dict[str, list[list[str]]]]


@dataclass(frozen=True)
class Results:
    """A row a tested meeting, a column a speaker."""

    groups: np.ndarray
    truth: np.ndarray
    answers: dict[str, np.ndarray]

    def accuracy(self, method: str, label: str | None = None, digits: int = 1) -> str:
        """Of all speakers, or of those who truly have the label."""
        counted = self.truth == label if label else np.ones(self.truth.shape, bool)
        groups = np.broadcast_to(self.groups[:, None], counted.shape)[counted]
        right = (self.answers[method] == self.truth)[counted] * 1.0
        group = np.unique(groups, return_inverse=True)[1]
        interval = accuracy_interval(right, 0 * group, group, 0, len(right) / (group.max() + 1))
        return percent(right.mean(), interval, digits)


def figures(recordings: list[Described]) -> dict[str, str]:
    meetings = meetings_of(recordings)
    split = np.array([recording.about["split"] for recording in recordings])
    sexes = [
        _relabelled(meeting, [row["sex"] for row in recording.speakers])
        for meeting, recording in zip(meetings, recordings, strict=True)
    ]
    profiles = {
        meeting.timings.name: profile(
            np.array([step_sums(meeting.timings.against_rest(s).activity()) for s in range(4)])
        )
        for meeting in meetings
    }
    folds = [
        (fold != left_out, fold == left_out)
        for fold in (deal_folds(groups_of(meetings), seed) for seed in range(DEALINGS))
        for left_out in range(5)
    ]
    official = [(split == "train", split == "eval")]
    with_dev = [(split != "eval", split == "eval")]

    def regressed(training, tested):
        rows = np.concatenate([profiles[meeting.timings.name] for meeting in training])
        fit = regression("balanced").fit(rows, [sex for m in training for sex in m.roles])
        return {"ours": [fit.predict(profiles[meeting.timings.name]) for meeting in tested]}

    paper = [_run(_paper_roles, meetings, parts) for parts in (official, folds)]
    ours = [_run(_our_roles, meetings, parts) for parts in (with_dev, folds)]
    paper_sex = [_run(_paper_sex, sexes, parts) for parts in (official, folds)]
    our_sex = [_run(regressed, sexes, parts) for parts in (with_dev, folds)]

    def row(title, results, method, label=None):
        return [title, *(each.accuracy(method, label) for each in results)]

    def sex_row(title, results, method):
        cells = (", ".join(each.accuracy(method, sex, 0) for sex in "MF") for each in results)
        return [title, *cells]

    rows = [
        ["All four roles: the paper", "58.75%", ""],
        row("As written (`permutations`)", paper, "permutations"),
        row("`against-rest`", paper, "against-rest"),
        row("`default`", ours, "meeting"),
        row("`default`, given all of a team's meetings", ours, "team"),
        ["The manager: the paper", "90%", ""],
        row("As written: the likelihood under the manager's model", paper, "likelihood", "PM"),
        row("Its ratio to the likelihood under a model of the others", paper, "ratio", "PM"),
        row("`default`", ours, "meeting", "PM"),
        ["Men, women: the paper", "81%, 10%", ""],
        sex_row("As written", paper_sex, "paper"),
        sex_row("A logistic regression on rates and durations", our_sex, "ours"),
    ]
    return {"meetings": table(["Told right", "`eval`", "Five folds"], rows)}


def _run(methods: Methods, meetings: list[Meeting], parts) -> Results:
    every = np.array(meetings, object)
    tested = [meeting for _, part in parts for meeting in every[part]]
    answers = [methods(list(every[training]), list(every[part])) for training, part in parts]
    return Results(
        np.array([meeting.group for meeting in tested]),
        np.array([meeting.roles for meeting in tested]),
        {name: np.concatenate([each[name] for each in answers]) for name in answers[0]},
    )


def _paper_roles(training, tested):
    casting = Casting.seen_in(training)
    casts, names = casting.casts(4), np.array(casting.roles)
    found = {}
    for name, method in (("permutations", Permutations), ("against-rest", AgainstRest)):
        fitted = method.fit(training, casting)
        found[name] = [names[casts[fitted.scores(m, casts).argmax()]] for m in tested]
    leaders = [_relabelled(m, [role if role == "PM" else "" for role in m.roles]) for m in training]
    manager = AgainstRest.fit(leaders, Casting.seen_in(leaders))
    other, leader = np.array([manager.log_likelihood(m) for m in tested]).transpose(2, 0, 1)
    for name, scores in (("likelihood", leader), ("ratio", leader - other)):
        found[name] = np.where(scores == scores.max(axis=1, keepdims=True), "PM", "")
    return found


def _our_roles(training, tested):
    """As `RoleModel.assign` does, without fitting the other methods of a model file."""
    casting = Casting.seen_in(training)
    casts, names = casting.casts(4), np.array(casting.roles)
    calibration = cross_validate(training, casting, "default")[:2]
    model = ConditionalLogit.fit(training, casting)
    scores, teams = [model.scores(meeting, casts) for meeting in tested], {}
    for meeting, own in zip(tested, scores, strict=True):
        teams.setdefault(meeting.timings.speakers, []).append(own)

    def answer(own):
        return names[Assignment.of(calibrated(own, *calibration), casts, len(names)).cast]

    return {
        "meeting": [answer(own) for own in scores],
        "team": [answer(pooled(np.array(teams[m.timings.speakers]))) for m in tested],
    }


def _paper_sex(training, tested):
    casting = Casting.seen_in(training)
    fitted = AgainstRest.fit(training, casting)
    return {"paper": [np.array(casting.roles)[fitted.log_likelihood(m).argmax(1)] for m in tested]}


def _relabelled(meeting: Meeting, labels: list[str]) -> Meeting:
    """Keeps the periods that the meeting has already worked out."""
    changed = replace(meeting, roles=tuple(labels))
    vars(changed)["against_rest"] = meeting.against_rest
    return changed
