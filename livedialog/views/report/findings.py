"""What a session shows, in plain sentences, and the moments that are worth a listen."""

from dataclasses import dataclass

from livedialog.engine.alerts import describe
from livedialog.frames import to_seconds
from livedialog.text import listed
from livedialog.turns.events import Kind
from livedialog.views import wording
from livedialog.views.report.figures import EXCHANGE_RATE, length
from livedialog.views.report.review import Review

FEW_RESPONSES = 10
_MOST_LISTED = 20
_MOST_STRETCHES = 8


def counted(count: float, noun: str) -> str:
    return f"{count:.0f} {noun}{'s' * (count != 1)}"


def headlines(review: Review) -> list[str]:
    summary, people = review.summary, review.summary["speakers"]
    talkers = [name for name in review.names if people[name]["talk_s"]]
    if not talkers:
        return ["Nobody was heard to speak."]
    if len(talkers) == 1:
        return [
            f"Only {talkers[0]} was heard to speak, for {length(people[talkers[0]]['talk_s'])}."
        ]
    first, *others = sorted(review.names, key=lambda name: -people[name]["talk_share"])
    shares = [f"{first} did {wording.percent(people[first]['talk_share'])} of the talking"]
    shares += [f"{name} {wording.percent(people[name]['talk_share'])}" for name in others]
    return [
        f"{listed(shares)}. Nobody spoke for {wording.percent(summary['silence_share'])} of the "
        f"time, and people overlapped for {wording.percent(summary['overlap_share'])}.",
        f"They had {counted(summary['conversational_turns'], 'conversational turn')} (one speaks, "
        f"another replies): {EXCHANGE_RATE.shown(review)} a minute.",
        " ".join(_response(review, speaker) for speaker in range(len(review.names))),
        influence_sentence(review),
    ]


def _response(review: Review, speaker: int) -> str:
    name, other = (
        review.names[speaker],
        review.names[1 - speaker] if len(review.names) == 2 else "another",
    )
    transfers = review.summary["speakers"][name]["transfers"]
    median, count = transfers["median_offset_s"], transfers["count"]
    if median is None:
        return f"{name} never took over from {other}."
    side = "after" if median >= 0 else "before"
    basis = f" (from only {counted(count, 'response')})" if count < FEW_RESPONSES else ""
    return f"{name} typically began {abs(median):.2f} s {side} {other} had finished{basis}."


def influence_sentence(review: Review) -> str:
    directions = review.summary["influence"]
    if all(direction["gain"] is None for direction in directions):
        return "There was too little talk to test whether influence between them exceeds chance."
    if any(direction["beats_chance"] for direction in directions):
        return f"The influence between them exceeds chance: {wording.influence(directions)}."
    return "The influence between them does not exceed chance: there is no clear influence."


def class_verdict(review: Review, model: str, subject: str | None) -> str:
    owner = review.about(subject)
    if model not in owner.get("classes", {}):
        return wording.NOT_MEASURED
    return wording.verdict(owner["classes"][model], owner["class_status"][model])


def class_changes(review: Review, model: str, subject: str | None) -> str:
    """The stretches of one class, where there are several and few enough to read."""
    stretches = review.about(subject)["stretches"][model]
    if len({stretch["class"] for stretch in stretches}) < 2 or len(stretches) > _MOST_STRETCHES:
        return ""
    parts = [
        f"{each['class']} {wording.clock(each['start_s'])}–{wording.clock(each['end_s'])}"
        for each in stretches
    ]
    return f"It changed along the way: {', then '.join(parts)}."


@dataclass(frozen=True)
class Moment:
    time_s: float
    what: str


def moments(review: Review) -> list[Moment]:
    """The extremes, then the first markers and alerts, in order of time."""
    found = []
    extremes: tuple[tuple[Kind, str], ...] = (
        ("turn", "longest turn"),
        ("gap", "slowest response"),
    )
    for speaker, name in enumerate(review.names):
        for kind, words in extremes:
            if events := review.of_kind(kind, speaker):
                _, start, end, *_ = max(events, key=lambda event: event.length)
                lasted = length(to_seconds(end - start))
                found.append(Moment(to_seconds(start), f"{name}'s {words}: {lasted}"))
    markers = [
        Moment(to_seconds(at), f"▼ Marker {n} {label}".strip())
        for n, (at, label) in enumerate(review.markers, 1)
    ]
    alerts = [Moment(a.time_s, f"◆ Alert: {describe(a.alert, a.speaker)}") for a in review.alerts]
    for moments, noun in ((markers, "marker"), (alerts, "alert")):
        found += moments[:_MOST_LISTED]
        if rest := moments[_MOST_LISTED:]:
            found.append(Moment(rest[0].time_s, f"From here, {counted(len(rest), f'more {noun}')}"))
    return sorted(found, key=lambda moment: moment.time_s)
