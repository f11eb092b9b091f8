"""Checks the users' alert rules, each second and at the end of a session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.models.interface import Model, Scores, Status
from livedialog.settings import AlertRule, Settings, suggestion
from livedialog.turns import measures
from livedialog.turns.activity import Activity
from livedialog.turns.tally import Tally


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
    """One rule, for the pair or one speaker."""

    rule: AlertRule
    speaker: int | None
    class_of: tuple[str, int] | None  # model name and class index, for a probability
    broken_since: int | None = None
    raised: bool = False
    times_raised: int = 0
    raised_by: float | None = None

    def value(self, tally: Tally, scores: Mapping[str, Scores], moment: int) -> float | None:
        if self.class_of is None:
            return measures.measure(tally, self.rule.measure, self.speaker)
        model, index = self.class_of
        subject = self.speaker or 0
        if scores[model].status[moment, subject] != Status.OK:
            return None
        return round(float(scores[model].probability[moment, subject, index]), 4)

    def breaks(self, value: float) -> bool:
        above, below = self.rule.above, self.rule.below
        return (above is not None and value > above) or (below is not None and value < below)


def resolve(rule: AlertRule, models: Sequence[Model]) -> tuple[tuple[str, int] | None, bool]:
    """The class that a rule watches, if any, and whether it applies to single speakers."""
    of_pair = measures.OF_PAIR | ({} if rule.whole_session else measures.NOW_OF_PAIR)
    of_person = measures.OF_PERSON | ({} if rule.whole_session else measures.NOW_OF_PERSON)
    classes = {
        f"{model.name}.{label}": (model, label) for model in models for label in model.classes
    }
    matches = [found for key, found in classes.items() if rule.measure in (key, found[1])]
    if rule.measure in of_pair | of_person:
        class_of, for_pair, for_person = None, rule.measure in of_pair, rule.measure in of_person
    elif len(matches) == 1:
        model, label = matches[0]
        class_of = (model.name, model.classes.index(label))
        for_pair, for_person = not model.per_person, model.per_person
    else:
        hint = suggestion(rule.measure, {**classes, **of_pair, **of_person})
        raise InputError(f"alert '{rule.title}': '{rule.measure}' names no one measure. {hint}")
    if rule.speaker and not for_person:
        raise InputError(f"alert '{rule.title}': this is a measure of the pair; remove speaker.")
    return class_of, bool(rule.speaker) or not for_pair


class Alerts:
    def __init__(
        self, settings: Settings, models: Sequence[Model], names: Sequence[str], start: int
    ) -> None:
        self._names = names
        self._tally = Tally(settings.thresholds, start, settings.window_s * FRAMES_PER_SECOND)
        self._watches: list[_Watch] = []
        for rule in settings.alerts:
            class_of, personal = resolve(rule, models)
            if rule.speaker and rule.speaker not in names:
                raise InputError(
                    f"alert '{rule.title}': no speaker is called '{rule.speaker}'. "
                    f"The speakers are {' and '.join(names)}; --names renames them."
                )
            chosen = [n for n, name in enumerate(names) if rule.speaker in ("", name)]
            self._watches += [_Watch(rule, who, class_of) for who in chosen if personal]
            self._watches += [] if personal else [_Watch(rule, None, class_of)]
        self._rolling = [watch for watch in self._watches if not watch.rule.whole_session]

    def push(
        self, activity: Activity, seconds: range, scores: Mapping[str, Scores]
    ) -> list[AlertChange]:
        """Take activity that ends on the last of `seconds`, and the scores at each of them."""
        changes = []
        for moment, second in enumerate(seconds if self._rolling else ()):
            step = second * FRAMES_PER_SECOND - self._tally.now
            self._tally.push(activity[:step])
            activity = activity[step:]
            for watch in self._rolling:
                value = watch.value(self._tally, scores, moment)
                if value is None or not watch.breaks(value):
                    watch.broken_since = None
                elif watch.broken_since is None:
                    watch.broken_since = second
                since = watch.broken_since
                if watch.raised != (since is not None and second - since >= watch.rule.hold_s):
                    changes.append(self._toggle(watch, second, value))
        return changes

    def finish(self, tally: Tally, overall: Mapping[str, Scores]) -> list[AlertChange]:
        """Check the whole-session rules. A gate does not pass for want of a measurement."""
        changes = []
        for watch in self._watches:
            if watch.rule.whole_session:
                value = watch.value(tally, overall, 0)
                if value is None or watch.breaks(value):
                    changes.append(self._toggle(watch, to_seconds(tally.now), value))
        return changes

    def active(self) -> list[str]:
        return [describe(w.rule.title, self._name(w)) for w in self._watches if w.raised]

    def summary(self) -> list[dict[str, Any]]:
        return [
            {
                "alert": watch.rule.title,
                "speaker": self._name(watch),
                "raised": watch.times_raised,
                "value": watch.raised_by,
            }
            for watch in self._watches
        ]

    def _name(self, watch: _Watch) -> str | None:
        return None if watch.speaker is None else self._names[watch.speaker]

    def _toggle(self, watch: _Watch, time_s: float, value: float | None) -> AlertChange:
        watch.raised = not watch.raised
        if watch.raised:
            watch.times_raised += 1
            watch.raised_by = value
        return AlertChange(time_s, watch.rule.title, self._name(watch), watch.raised, value)
