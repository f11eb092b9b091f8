"""Why a call does not pass the gate. A gate does not pass for want of a measurement."""

from collections.abc import Iterable
from itertools import pairwise

from livedialog.frames import to_seconds
from livedialog.session.batch.results import Result
from livedialog.settings import Goal
from livedialog.views import wording

# More missing time than either could hide a wait that fails.
_MOST_MISSING_S, _MOST_MISSING_SHARE = 5, 0.05


def can_fail(rules: Iterable[Goal]) -> bool:
    return any(rule.above is not None or rule.below is not None for rule in rules)


def failures(result: Result) -> list[str]:
    """Empty for a call that passes."""
    summary = result.summary
    if not can_fail(result.rules):
        return ["no goal or alert applies to it"]
    lines = wording.failure_lines(summary)
    if summary["missing_s"] > min(_MOST_MISSING_S, _MOST_MISSING_SHARE * summary["duration_s"]):
        lines.append(f"{wording.duration(summary['missing_s'])} of it could not be heard")
    else:
        lines += [
            f"audio was lost in a silence of {wording.duration(silence_s)} at "
            f"{wording.clock(to_seconds(before.end))}, so that wait is unknown"
            for before, turn in pairwise(result.turns)
            if turn.previous is None
            and (silence_s := to_seconds(turn.start - before.end)) > _MOST_MISSING_S
        ]
    return lines
