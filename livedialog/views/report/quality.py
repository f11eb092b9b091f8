"""Whether the recording can be trusted: how it ended, what was lost, and the signal's health."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from livedialog.frames import spans_of
from livedialog.turns.activity import MISSING
from livedialog.views.report.figures import length
from livedialog.views.report.findings import counted
from livedialog.views.report.review import Review
from livedialog.views.wording import clock

_CORRECTIONS_LISTED = 3
_TOLERABLE_CLIPPING = 0.01  # of the time
_ALIGNMENT = {
    "one_device": "Both microphones are on one device, and so on one clock.",
    "verified": "The microphones' timing was checked against each other, and agrees.",
    "unverified": "The microphones' timing could not be checked against each other. A hidden "
    "delay in one (as with Bluetooth) would shift the response times.",
    "misaligned": "One microphone runs behind the other, which shifts the response times.",
}


@dataclass(frozen=True)
class Check:
    topic: str
    finding: str
    is_problem: bool = False


def checks(review: Review) -> list[Check]:
    record = review.stored.record
    found = [_ending(review), _losses(review)]
    if health := record.get("health"):
        found += _signal(health, review)
    else:
        found.append(
            Check("Signal", "Not measured: this session was made from timings, not audio.")
        )
    if capture := record.get("capture"):
        found += _clocks(capture)
    return found


def _ending(review: Review) -> Check:
    if review.stored.finished:
        return Check("Ending", "The session was closed properly.")
    return Check(
        "Ending",
        "The session was cut off, or is still running. This report covers what had been saved.",
        is_problem=True,
    )


def _losses(review: Review) -> Check:
    spans = spans_of(review.activity == MISSING)
    if not len(spans):
        return Check("Missing time", "None.")
    return Check(
        "Missing time",
        f"{length(review.summary['missing_s'])} is missing, in {counted(len(spans), 'part')}. "
        "It counts as neither speech nor silence.",
        is_problem=True,
    )


def _signal(health: Mapping[str, Any], review: Review) -> Iterator[Check]:
    for channel, name in enumerate(review.names):
        topic = f"{name}'s microphone"
        dead_s, clipped_s = health["dead_s"][channel], health["clipped_s"][channel]
        if not health["heard"][channel]:
            yield Check(topic, f"No sound ever came from {topic}.", is_problem=True)
        elif dead_s:
            finding = f"{topic} gave no signal for {length(dead_s)}, which counts as their silence."
            yield Check(topic, finding, is_problem=True)
        elif not clipped_s:
            yield Check(topic, "It gave a signal, and was never overloaded.")
        if clipped_s:
            is_often = clipped_s > _TOLERABLE_CLIPPING * 60 * review.heard_minutes
            yield Check(topic, f"{topic} was overloaded for {length(clipped_s)}.", is_often)
    apart_db = health["separation_db"]
    if health["same_mix"] or health["poor_separation"]:
        finding = "The microphones heard nearly the same, so speech may be put to the wrong person."
        yield Check("Separation", finding, is_problem=True)
    elif apart_db is not None:
        yield Check("Separation", f"A voice was {apart_db:.0f} dB lower in the other microphone.")


def _clocks(capture: Mapping[str, Any]) -> Iterator[Check]:
    alignment = capture["alignment"]
    yield Check("Alignment", _ALIGNMENT[alignment], alignment == "misaligned")
    for correction in capture["corrections"][:_CORRECTIONS_LISTED]:
        finding = (
            f"Until {clock(correction['time_s'])} the microphones were "
            f"{abs(correction['error_ms']):.0f} ms out of step, which shifts response times there."
        )
        yield Check("Alignment", finding)
    if abs(capture["drift_ppm"] or 0) >= 1:
        drift = f"{abs(capture['drift_ppm']):.0f} parts in a million"
        yield Check("Clocks", f"The two devices' clocks differed by {drift}; this was corrected.")
