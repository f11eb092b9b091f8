"""Whether the recording can be trusted: how it ended, what was lost, and the signal's health."""

from dataclasses import dataclass

from livedialog.frames import spans_of
from livedialog.turns.activity import MISSING
from livedialog.views.report.figures import length
from livedialog.views.report.findings import counted
from livedialog.views.report.review import Review


@dataclass(frozen=True)
class Check:
    topic: str
    finding: str
    is_problem: bool = False


def checks(review: Review) -> list[Check]:
    faults = [Check("Signal", warning, is_problem=True) for warning in review.summary["warnings"]]
    return [_ending(review), _losses(review), *(faults or [Check("Signal", "No fault was found.")])]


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
