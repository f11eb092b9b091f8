"""Checks the users' alert rules, each second and at the end of a session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.models.interface import Model, Scores, Status
from livedialog.settings import AlertRule, Settings
from livedialog.text import listed
from livedialog.turns.activity import Activity
from livedialog.turns.measures import MEASURES, measure
from livedialog.turns.tally import RollingTotals, Tally, Totals
from livedialog.validation import suggestion


@dataclass(frozen=True)
class AlertChange:
    """An alert was raised or cleared. The value is None where it could not be measured."""

    time_s: float
    alert: str
    speaker: str | None
    raised: bool
    value: float | None


def describe(alert: str, speaker: str | None) -> str:
    return f"{alert} ({speaker})" if speaker else alert


@dataclass
class _Watch:
    """One rule, for everyone or for one speaker."""

    rule: AlertRule
    speaker: int | None
    name: str | None
    class_of: tuple[str, int] | None  # model name and class index, for a probability
    broken_since: int | None = None
    raised: bool = False
    times_raised: int = 0
    raised_by: float | None = None

    def value(
        self, totals: Totals, scores: Mapping[str, Scores], moment: int, findings: Sequence[Finding]
    ) -> float | None:
        if self.class_of is None:
            return measure(totals, self.rule.measure, self.speaker, findings)
        model, index = self.class_of
        subject = self.speaker or 0
        if scores[model].status[moment, subject] != Status.OK:
            return None
        return round(float(scores[model].probability[moment, subject, index]), 4)

    def breaks(self, value: float) -> bool:
        above, below = self.rule.above, self.rule.below
        return (above is not None and value > above) or (below is not None and value < below)

    def toggle(self, time_s: float, value: float | None) -> AlertChange:
        self.raised = not self.raised
        if self.raised:
            self.times_raised += 1
            self.raised_by = value
        return AlertChange(time_s, self.rule.title, self.name, self.raised, value)


def resolve(rule: AlertRule, models: Sequence[Model]) -> tuple[tuple[str, int] | None, bool]:
    """The class that a rule watches, if any, and whether it applies to single speakers."""
    known = {name: m for name, m in MEASURES.items() if not (m.momentary and rule.whole_session)}
    classes = {
        f"{model.name}.{label}": (model, label) for model in models for label in model.classes
    }
    matches = [found for key, found in classes.items() if rule.measure in (key, found[1])]
    if defined := known.get(rule.measure):
        class_of, of_group, of_person = None, defined.of_group, defined.of_person
    elif len(matches) == 1:
        model, label = matches[0]
        class_of = (model.name, model.classes.index(label))
        of_group, of_person = not model.per_person, model.per_person
    else:
        hint = suggestion(rule.measure, [*classes, *known])
        raise InputError(f"alert '{rule.title}': '{rule.measure}' names no one measure. {hint}")
    if rule.speaker and not of_person:
        raise InputError(f"alert '{rule.title}': this measure is of everyone; remove speaker.")
    return class_of, bool(rule.speaker) or not of_group


class Alerts:
    def __init__(self, settings: Settings, models: Sequence[Model], start: int) -> None:
        names = settings.names
        self._tally = Tally(settings.thresholds, len(names), start)
        self._window = RollingTotals(self._tally, settings.window_s * FRAMES_PER_SECOND)
        self._watches: list[_Watch] = []
        for rule in settings.alerts:
            class_of, personal = resolve(rule, models)
            if rule.speaker and rule.speaker not in names:
                raise InputError(
                    f"alert '{rule.title}': no speaker is called '{rule.speaker}'. "
                    f"The speakers are {listed(names)}; --names renames them."
                )
            people = [(n, name) for n, name in enumerate(names) if rule.speaker in ("", name)]
            self._watches += [_Watch(rule, *who, class_of) for who in people if personal]
            self._watches += [] if personal else [_Watch(rule, None, None, class_of)]
        self._rolling = [watch for watch in self._watches if not watch.rule.whole_session]

    def push(
        self,
        activity: Activity,
        seconds: range,
        scores: Mapping[str, Scores],
        findings: Sequence[Finding],
    ) -> list[AlertChange]:
        """Take activity that ends on the last of `seconds`, and the scores at each of them."""
        changes = []
        for moment, second in enumerate(seconds if self._rolling else ()):
            step = second * FRAMES_PER_SECOND - self._tally.now
            self._tally.push(activity[:step])
            activity = activity[step:]
            for watch in self._rolling:
                value = watch.value(self._window, scores, moment, findings)
                if value is None or not watch.breaks(value):
                    watch.broken_since = None
                elif watch.broken_since is None:
                    watch.broken_since = second
                since = watch.broken_since
                if watch.raised != (since is not None and second - since >= watch.rule.hold_s):
                    changes.append(watch.toggle(second, value))
        return changes

    def finish(
        self, totals: Totals, overall: Mapping[str, Scores], findings: Sequence[Finding]
    ) -> list[AlertChange]:
        """Check the whole-session rules. A gate does not pass for want of a measurement."""
        changes = []
        for watch in self._watches:
            if watch.rule.whole_session:
                value = watch.value(totals, overall, 0, findings)
                if value is None or watch.breaks(value):
                    changes.append(watch.toggle(to_seconds(totals.tally.now), value))
        return changes

    def active(self) -> list[str]:
        return [describe(watch.rule.title, watch.name) for watch in self._watches if watch.raised]

    def summary(self) -> list[dict[str, Any]]:
        return [
            {
                "alert": w.rule.title,
                "speaker": w.name,
                "raised": w.times_raised,
                "value": w.raised_by,
            }
            for w in self._watches
        ]
