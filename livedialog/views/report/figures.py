"""The measures as the report names, explains and writes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from livedialog.views import wording
from livedialog.views.report.review import Review

Writer = Callable[[float | None], str]


def _rate(value: float | None) -> str:
    return wording.NOT_MEASURED if value is None else f"{value:.1f}"


def length(seconds: float | None) -> str:
    """Seconds while they are few, then minutes and hours."""
    if seconds is None or seconds < 60:
        return wording.duration(seconds)
    minutes, second = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {second:02} s"
    return f"{minutes // 60} h {minutes % 60:02} min"


def _fine(seconds: float | None) -> str:
    return wording.NOT_MEASURED if seconds is None else f"{seconds:.2f} s"


@dataclass(frozen=True)
class Figure:
    """`key` is the measure's path in summary.json; `meaning` may name settings in braces."""

    label: str
    key: str
    write: Writer
    meaning: str = ""
    per_minute: bool = False

    def value(self, review: Review, name: str | None = None) -> float | None:
        found: Any = review.about(name)
        for part in self.key.split("."):
            found = (found or {}).get(part)
        if found is None:
            return None
        return float(found) / review.heard_minutes if self.per_minute else float(found)

    def shown(self, review: Review, name: str | None = None) -> str:
        return self.write(self.value(review, name))

    def explained(self, review: Review) -> str:
        return self.meaning.format_map(vars(review.settings))

    def change(self, before: float | None, after: float | None) -> str:
        if before is None or after is None:
            return wording.NOT_MEASURED
        # Between the figures as they are shown, so that the reader's own sum agrees.
        digits = 1 if self.write in (length, _rate) else 2
        step = round(round(after, digits) - round(before, digits), digits)
        if not step:
            return "none"
        size = self.write(abs(step)).lstrip("+")
        size = "1 point" if size == "1%" else size.replace("%", " points")
        return ("+" if step > 0 else "−") + size


def _a_minute(label: str, key: str) -> Figure:
    return Figure(f"{label} a minute", key, _rate, per_minute=True)


TALK_SHARE = Figure("Share of the talk", "talk_share", wording.percent, "of everyone's talk time")
TURN_LENGTH = Figure("Typical turn", "turns.median_s", length, "the median length")
LONGEST_TURN = Figure("Longest turn", "longest_monologue_s", length, "pauses included")
RESPONSE = Figure(
    "Typical response time",
    "transfers.median_offset_s",
    wording.offset,
    "median, from the other's end; below zero is overlap",
)
_SLOW_RESPONSE = Figure(
    "Slow response", "transfers.p90_offset_s", wording.offset, "9 in 10 were quicker"
)
_PAUSE = Figure("Typical pause", "pauses.median_s", _fine, "the median length")
_YIELD = Figure(
    "Time to yield", "yields.median_s", _fine, "median, from being talked over to stopping"
)
_SILENCE = Figure("Nobody speaking", "silence_share", wording.percent, "of the time heard")
_OVERLAP = Figure("Overlap", "overlap_share", wording.percent, "of the time heard")
EXCHANGE_RATE = _a_minute("Conversational turns", "conversational_turns")

OF_PERSON = (
    Figure("Talk time", "talk_s", length),
    TALK_SHARE,
    Figure("Turns", "turns.count", wording.whole, "times they held the floor"),
    TURN_LENGTH,
    LONGEST_TURN,
    Figure("Responses", "transfers.count", wording.whole, "times they spoke next after the other"),
    RESPONSE,
    _SLOW_RESPONSE,
    Figure("Very slow response", "transfers.p95_offset_s", wording.offset, "19 in 20 were quicker"),
    Figure("Pauses", "pauses.count", wording.whole, "silences after which they went on"),
    _PAUSE,
    Figure(
        "Backchannels",
        "backchannels.count",
        wording.whole,
        "up to {backchannel_max_s:g} s in the other's turn, like “mm-hm”",
    ),
    Figure("Interruptions", "interruptions.count", wording.whole, "talking over the other"),
    Figure("Interruptions won", "interruptions.won", wording.whole, "those that took the floor"),
    _YIELD,
)
OF_PAIR = (
    Figure(
        "Conversational turns",
        "conversational_turns",
        wording.whole,
        "speech and a reply within {reply_within_s:g} s; A-B-A is one",
    ),
    _SILENCE,
    _OVERLAP,
    Figure("Gaps", "gaps.count", wording.whole, "silences at a change of speaker"),
    Figure("Overlaps at a change", "overlaps_between.count", wording.whole, "the newcomer went on"),
    Figure("Other overlaps", "overlaps_within.count", wording.whole, "the first speaker went on"),
    Figure("Dead air", "dead_air.total_s", length, "in silences of {dead_air_s:g} s or more"),
)
# Counts grow with a session's length, so sessions are compared on rates.
COMPARED_OF_PERSON = (
    TALK_SHARE,
    _a_minute("Turns", "turns.count"),
    TURN_LENGTH,
    LONGEST_TURN,
    RESPONSE,
    _SLOW_RESPONSE,
    _PAUSE,
    _a_minute("Backchannels", "backchannels.count"),
    _a_minute("Interruptions", "interruptions.count"),
    _YIELD,
)
COMPARED_OF_PAIR = (
    Figure("Length", "duration_s", length),
    EXCHANGE_RATE,
    _SILENCE,
    _OVERLAP,
    _a_minute("Seconds of dead air", "dead_air.total_s"),
)
