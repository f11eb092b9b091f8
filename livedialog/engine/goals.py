"""Goals on measures, and alerts, which are goals that speak up when they are missed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Literal

import msgspec

from livedialog.errors import InputError
from livedialog.findings import Finding, voided
from livedialog.frames import to_seconds
from livedialog.models.base import Model, Scores, Status
from livedialog.settings import Goal
from livedialog.text import listed, place_of
from livedialog.turns.measures import DIRECTED, MEASURES, Figure, figure
from livedialog.turns.tally import Totals
from livedialog.validation import suggestion

EPISODE_S = "episode_s"  # a measure of each model that has episodes, beside its classes
# "shown" has no band. "no_occasion" is a pass: there was nothing to get wrong.
Verdict = Literal["met", "above", "below", "shown", "no_occasion", "not_measured"]
_CUES: dict[Verdict, str] = {
    "met": "on target",
    "above": "above the target",
    "below": "below the target",
    "no_occasion": "nothing to judge",
    "not_measured": "too little talk",
}


class GoalResult(msgspec.Struct, frozen=True):
    """How a goal stands. With `bounds`, the verdict holds for all values between them."""

    title: str = msgspec.field(name="goal")
    measure: str
    speaker: str | None
    toward: str | None
    at_least: float | None
    at_most: float | None
    value: float | None
    verdict: Verdict
    cue: str  # a few words for the user; without a verdict, the reason
    source: str = ""
    bounds: tuple[float, float] | None = None
    at_s: float | None = None  # if it is too high: where the longest of its events began

    @property
    def has_band(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def missed(self) -> bool:
        return self.verdict in ("above", "below")

    @property
    def fails(self) -> bool:
        """A gate does not pass for want of a measurement."""
        return self.has_band and (self.missed or self.verdict == "not_measured")


class BoundGoal(msgspec.Struct, frozen=True):
    """A goal or an alert, bound to everyone or to one of a session's speakers."""

    goal: Goal
    names: Sequence[str]
    speaker: int | None
    toward: int | None
    model: Model | None = None  # if it is about a class's probability, or about episodes

    @property
    def name(self) -> str | None:
        return None if self.speaker is None else self.names[self.speaker]

    @property
    def title(self) -> str:
        return self._worded(self.goal.title)

    def overall(self) -> "BoundGoal | None":
        """A goal on the present moment is judged by the measure that sums it up, if any does."""
        if self.model or (name := MEASURES[self.goal.measure].overall) is None:
            return self
        goal = replace(self.goal, measure=name)
        return BoundGoal(goal, self.names, self.speaker, self.toward) if name else None

    def futility(self, findings: Sequence[Finding]) -> str | None:
        """Why it can never speak up in this session, if that is so."""
        model, goal = self.model, self.goal
        on_class = model and goal.below is None and not goal.measure.endswith(EPISODE_S)
        if model and on_class and (goal.above or 0) >= model.highest_probability:
            return f"{model.name} never gives over {model.highest_probability:g}; lower the limit"
        obstacle = self._obstacle([each for each in findings if not each.spans], 0, 0)
        return obstacle.advice if obstacle else None

    def figure(
        self, totals: Totals, scores: Mapping[str, Scores], findings: Sequence[Finding], moment: int
    ) -> Figure:
        name, subject = self.goal.measure, self.speaker or 0
        if self.model is None:
            return figure(totals, name, self.speaker, findings, self.toward)
        own, classes = scores.get(self.model.name), self.model.classes
        if own and own.episode_s is not None and name.endswith(EPISODE_S):
            lasted = float(own.episode_s[moment, subject])
            return Figure(None if isnan(lasted) else lasted)
        if own is None or own.status[moment, subject] != Status.OK:
            return Figure()
        place = classes.index(name if name in classes else name[len(self.model.name) + 1 :])
        return Figure(round(float(own.probability[moment, subject, place]), 4))

    def is_missed(self, found: Figure) -> bool:
        return self._verdicts(found) in ({"above"}, {"below"})

    def judge(
        self, totals: Totals, scores: Mapping[str, Scores], findings: Sequence[Finding]
    ) -> GoalResult:
        goal, found = self.goal, self.figure(totals, scores, findings, -1)
        verdicts, reason = self._verdicts(found), ""
        verdict: Verdict = "not_measured"
        if len(verdicts) == 1 and (found.value is not None or verdicts != {"shown"}):
            (verdict,) = verdicts
        elif verdicts:
            reason = "too uncertain to judge"
        elif obstacle := self._obstacle(findings, *totals.span):
            reason = obstacle.sentence(self.names)
        elif goal.measure == "level_change_db" and not any(totals.tally.first_levels):
            reason = "needs audio"
        elif self._is_occasional and totals.heard:
            verdict = "no_occasion"
        own = {"met": goal.if_met, "above": goal.if_above, "below": goal.if_below}.get(verdict)
        cue = reason or self._worded(own or _CUES.get(verdict, ""))
        toward = None if self.toward is None else self.names[self.toward]
        is_placed = verdict == "above" and not (self.model or toward)
        worst = totals.longest(MEASURES[goal.measure].kinds, self.speaker) if is_placed else None
        about = self.title, goal.measure, self.name, toward, goal.below, goal.above
        at_s = to_seconds(worst.start) if worst else None
        return GoalResult(*about, found.value, verdict, cue, goal.source, found.bounds, at_s)

    @property
    def _is_occasional(self) -> bool:
        return not self.model and MEASURES[self.goal.measure].occasional

    def _obstacle(self, findings: Sequence[Finding], start: int, end: int) -> Finding | None:
        needs = (self.model or MEASURES[self.goal.measure]).needs
        return voided(findings, needs, start, end, self.speaker)

    def _verdicts(self, found: Figure) -> set[Verdict]:
        """All that a figure and its bounds allow."""
        value, bounds = found
        sides = {self._side(end) for end in bounds or (() if value is None else (value,))}
        if value is None and self._is_occasional:  # unknown time may have held no occasion either
            return set() if sides <= {"met", "shown"} else sides | {"no_occasion"}
        return sides

    def _side(self, value: float) -> Verdict:
        at_most, at_least = self.goal.above, self.goal.below
        if at_most is not None and value > at_most:
            return "above"
        if at_least is not None and value < at_least:
            return "below"
        return "shown" if at_most is None and at_least is None else "met"

    def _worded(self, words: str) -> str:
        toward = "" if self.toward is None else self.names[self.toward]
        return words.replace("{speaker}", self.name or "").replace("{toward}", toward)


def resolve(goal: Goal, models: Sequence[Model]) -> tuple[Model | None, bool]:
    """The model that a goal watches, if any, and whether it applies to single speakers."""
    known = {name: m for name, m in MEASURES.items() if not (m.momentary and goal.whole_session)}
    classes: dict[str, list[Model]] = {}  # by `model.class`, and by the bare class
    for each in models:
        for label in (*each.classes, *[EPISODE_S] * bool(each.episodes)):
            for key in (f"{each.name}.{label}", label):
                classes.setdefault(key, []).append(each)
    if defined := known.get(goal.measure):
        model, of_group, of_person = None, defined.of_group, defined.of_person
    elif len(classes.get(goal.measure, ())) == 1:
        (model,) = classes[goal.measure]
        of_group, of_person = not model.per_person, model.per_person
    else:
        hint = suggestion(goal.measure, [*(key for key in classes if key != goal.measure), *known])
        raise InputError(f"'{goal.title}': '{goal.measure}' names no one measure or class. {hint}")
    if goal.speaker and not of_person:
        raise InputError(f"'{goal.title}': this measure is of everyone; remove speaker.")
    if goal.toward and not (goal.speaker and goal.measure in DIRECTED):
        raise InputError(
            f"'{goal.title}': toward needs a speaker and one of {', '.join(DIRECTED)}."
        )
    return model, bool(goal.speaker) or not of_group


def bind(goals: Sequence[Goal], models: Sequence[Model], names: Sequence[str]) -> list[BoundGoal]:
    found = []
    for goal in goals:
        model, personal = resolve(goal, models)
        speaker, toward = (_place(goal, name, names) for name in (goal.speaker, goal.toward))
        speakers = range(len(names)) if personal and speaker is None else (speaker,)
        found += [BoundGoal(goal, names, each, toward, model) for each in speakers]
    return found


def titled_by_band(goal: Goal) -> Goal:
    """Without a name, an alert reads as its fault ("below 0.4") and a goal as its target."""
    limits = (("at least", goal.below), ("at most", goal.above))
    band = " and ".join(f"{side} {limit:g}" for side, limit in limits if limit is not None)
    return replace(goal, name=goal.name or f"{goal.measure} {band}".strip())


def _place(goal: Goal, name: str, names: Sequence[str]) -> int | None:
    if name and place_of(name, names) is None:
        raise InputError(
            f"'{goal.title}': no speaker is called '{name}'. "
            f"The speakers are {listed(names)}; --names renames them."
        )
    return place_of(name, names)


@dataclass(frozen=True)
class AlertChange:
    """An alert was raised or cleared. The value is None where it could not be measured."""

    time_s: float
    alert: str
    speaker: str | None
    raised: bool
    value: float | None


class AlertResult(msgspec.Struct, frozen=True):
    """How often an alert was raised, and the value that last raised it."""

    alert: str
    speaker: str | None
    raised: int
    value: float | None = None
    advisory: bool = False  # it does not fail a gate
    measure: str = ""  # not in formats 1 and 2


def describe(alert: str, speaker: str | None) -> str:
    return f"{alert} ({speaker})" if speaker else alert


class Alert:
    def __init__(self, rule: BoundGoal) -> None:
        self.rule, self.raised, goal = rule, False, rule.goal
        self.result = AlertResult(rule.title, rule.name, 0, None, goal.advisory, goal.measure)
        self._missed_since: float | None = None

    def check(self, time_s: float, missed: bool, value: float | None) -> list[AlertChange]:
        """It is raised once its limit has been broken for `hold_s`, and cleared at once."""
        since = self._missed_since = (self._missed_since or time_s) if missed else None
        hold_s = 0 if self.rule.goal.whole_session else self.rule.goal.hold_s
        if self.raised == (since is not None and time_s - since >= hold_s):
            return []
        self.raised, before = not self.raised, self.result
        if self.raised:
            self.result = msgspec.structs.replace(before, raised=before.raised + 1, value=value)
        return [AlertChange(time_s, before.alert, before.speaker, self.raised, value)]
