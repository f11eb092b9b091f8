"""Alerts: goals that speak up when they are missed, on a rolling window or at the end."""

from dataclasses import dataclass

import msgspec

from livedialog.engine.goals import BoundGoal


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
