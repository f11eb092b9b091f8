"""Figures in plain words, shared by the dashboard, the plain lines and the closing summary."""

from collections.abc import Mapping, Sequence
from typing import Any

from livedialog.engine.alerts import describe

NOT_MEASURED = "-"
NO_SCORE = {
    "too_little": "too little talk to tell",
    "unfamiliar": "unlike its training data",
    "not_applicable": "does not apply to a group",
    "not_measurable": "cannot be measured from this input",
}


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def percent(share: float | None) -> str:
    return NOT_MEASURED if share is None else f"{share:.0%}"


def probability(value: float) -> str:
    """No model is certain, whatever rounding says."""
    return ">99%" if value > 0.99 else "<1%" if value < 0.01 else f"{value:.0%}"


def duration(seconds: float | None) -> str:
    return NOT_MEASURED if seconds is None else f"{seconds:.1f} s"


def offset(seconds: float | None) -> str:
    return NOT_MEASURED if seconds is None else f"{seconds:+.2f} s"


def whole(count: float | None) -> str:
    return NOT_MEASURED if count is None else f"{count:.0f}"


def verdict(probabilities: Mapping[str, float | None], status: str) -> str:
    if status != "ok":
        return NO_SCORE[status]
    value, label = max((value or 0, label) for label, value in probabilities.items())
    return f"resembles {label} ({probability(value)})"


def influence(directions: Sequence[Mapping[str, Any]]) -> str:
    """A direction is named only where it beats time-shifted partners."""
    clear = [direction for direction in directions if direction["beats_chance"]]
    if len(clear) == len(directions):
        return "each one's timing responds to the other" + "s" * (len(clear) > 2)
    named = (f"{each['target']}'s timing responds to {each['source']}" for each in clear)
    return "; ".join(named) or "no clear influence"


def summary_lines(summary: Mapping[str, Any]) -> list[str]:
    people, transfers = summary["speakers"], summary["transfers"]
    missing = f", {duration(summary['missing_s'])} missing" if summary["missing_s"] else ""
    lines = [
        f"{clock(summary['duration_s'])} of conversation{missing}: "
        f"{percent(summary['silence_share'])} silence, "
        f"{percent(summary['overlap_share'])} overlap, "
        f"{whole(transfers['count'])} changes of speaker"
    ]
    width = max(map(len, people))
    lines += [
        f"  {name:{width}}  talk {duration(person['talk_s'])} ({percent(person['talk_share'])}), "
        f"turns {whole(person['turns']['count'])}, "
        f"median response {offset(person['transfers']['median_offset_s'])}"
        for name, person in people.items()
    ]
    for name, owner in ((None, summary), *people.items()):
        lines += [
            f"  {describe(model, name)}: {verdict(classes, owner['class_status'][model])}"
            for model, classes in owner.get("classes", {}).items()
        ]
    lines.append(f"  influence: {influence(summary['influence'])}")
    lines += [f"  warning: {warning}" for warning in summary["warnings"]]
    return lines + [f"  {line}" for line in alert_lines(summary)]


def alert_lines(summary: Mapping[str, Any]) -> list[str]:
    return [
        f"alert: {describe(alert['alert'], alert['speaker'])}: "
        + ("could not be measured" if alert["value"] is None else f"was {alert['value']:g}")
        for alert in summary["alerts"]
        if alert["raised"]
    ]
