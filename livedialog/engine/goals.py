"""Goals on measures: whom each one is about, and whether it is met."""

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
from livedialog.turns.totals import Totals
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


@dataclass(frozen=True)
class BoundGoal:
    """A goal or an alert, bound to everyone or to one of a session's speakers."""

    goal: Goal
    names: Sequence[str]
    speaker: int | None
    toward: int | None
    model: Model | None  # if it is about a class's probability, or about episodes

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
        return replace(self, goal=replace(self.goal, measure=name)) if name else None

    def obstacle(self, findings: Sequence[Finding], start: int, end: int) -> Finding | None:
        needs = (self.model or MEASURES[self.goal.measure]).needs
        return voided(findings, needs, start, end, self.speaker)

    def futility(self, findings: Sequence[Finding], now: int) -> str | None:
        """Why it can never speak up in this session, if that is so."""
        model, goal = self.model, self.goal
        on_class = model and goal.below is None and not goal.measure.endswith(EPISODE_S)
        if model and on_class and (goal.above or 0) >= model.highest_probability:
            return f"{model.name} never gives over {model.highest_probability:g}; lower the limit"
        obstacle = self.obstacle([each for each in findings if not each.spans], 0, now)
        return obstacle.advice if obstacle else None

    def judge(
        self,
        totals: Totals,
        scores: Mapping[str, Scores],
        findings: Sequence[Finding],
        moment: int = -1,
    ) -> GoalResult:
        goal = self.goal
        value, bounds = self._figure(totals, scores, findings, moment)
        verdict, reason = self._verdict(value, bounds, totals, findings)
        own = {"met": goal.if_met, "above": goal.if_above, "below": goal.if_below}.get(verdict)
        cue = reason or self._worded(own or _CUES.get(verdict, ""))
        toward = None if self.toward is None else self.names[self.toward]
        about = self.title, goal.measure, self.name, toward, goal.below, goal.above
        at_s = self._worst_moment(totals) if verdict == "above" else None
        return GoalResult(*about, value, verdict, cue, goal.source, bounds, at_s)

    def _worst_moment(self, totals: Totals) -> float | None:
        if self.model or self.toward is not None:
            return None
        event = totals.longest(MEASURES[self.goal.measure].kinds, self.speaker)
        return to_seconds(event.start) if event else None

    def _verdict(
        self,
        value: float | None,
        bounds: tuple[float, float] | None,
        totals: Totals,
        findings: Sequence[Finding],
    ) -> tuple[Verdict, str]:
        """With the reason, where the verdict's own words would not give it."""
        ends = bounds or (() if value is None else (value,))
        sides = {self._side(end) for end in ends}
        is_occasional = not self.model and MEASURES[self.goal.measure].occasional
        if value is None and is_occasional:  # unknown time may have held no occasion either
            sides = set() if sides <= {"met", "shown"} else sides | {"no_occasion"}
        if len(sides) == 1 and (value is not None or sides != {"shown"}):
            return sides.pop(), ""
        if sides:
            return "not_measured", "too uncertain to judge"
        if obstacle := self.obstacle(findings, *totals.span):
            return "not_measured", obstacle.sentence(self.names)
        if self.goal.measure == "level_change_db" and not any(totals.tally.first_levels):
            return "not_measured", "needs audio"
        return "no_occasion" if is_occasional and totals.heard else "not_measured", ""

    def _side(self, value: float) -> Verdict:
        at_most, at_least = self.goal.above, self.goal.below
        if at_most is not None and value > at_most:
            return "above"
        if at_least is not None and value < at_least:
            return "below"
        return "shown" if at_most is None and at_least is None else "met"

    def _figure(
        self, totals: Totals, scores: Mapping[str, Scores], findings: Sequence[Finding], moment: int
    ) -> Figure:
        if self.model is None:
            return figure(totals, self.goal.measure, self.speaker, findings, self.toward)
        own, subject = scores.get(self.model.name), self.speaker or 0
        if own and own.episode_s is not None and self.goal.measure.endswith(EPISODE_S):
            return Figure(
                None if isnan(lasted := float(own.episode_s[moment, subject])) else lasted
            )
        if own is None or own.status[moment, subject] != Status.OK:
            return Figure()
        place = self.model.classes.index(_classes([self.model])[self.goal.measure][0][1])
        return Figure(round(float(own.probability[moment, subject, place]), 4))

    def _worded(self, words: str) -> str:
        toward = "" if self.toward is None else self.names[self.toward]
        return words.replace("{speaker}", self.name or "").replace("{toward}", toward)


def resolve(goal: Goal, models: Sequence[Model]) -> tuple[Model | None, bool]:
    """The model that a goal watches, if any, and whether it applies to single speakers."""
    known = {name: m for name, m in MEASURES.items() if not (m.momentary and goal.whole_session)}
    classes, model = _classes(models), None
    if defined := known.get(goal.measure):
        of_group, of_person = defined.of_group, defined.of_person
    elif len(classes.get(goal.measure, ())) == 1:
        model = classes[goal.measure][0][0]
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


def _classes(models: Sequence[Model]) -> dict[str, list[tuple[Model, str]]]:
    """What `model.class` and a bare `class` may mean."""
    classes: dict[str, list[tuple[Model, str]]] = {}
    for model in models:
        for label in (*model.classes, *[EPISODE_S] * bool(model.episodes)):
            for key in (f"{model.name}.{label}", label):
                classes.setdefault(key, []).append((model, label))
    return classes


def _place(goal: Goal, name: str, names: Sequence[str]) -> int | None:
    if not name:
        return None
    if (place := place_of(name, names)) is not None:
        return place
    raise InputError(
        f"'{goal.title}': no speaker is called '{name}'. "
        f"The speakers are {listed(names)}; --names renames them."
    )
