"""How a batch fared: why a call fails the gate, as lines for the terminal and as JUnit XML.

A gate does not pass for want of a measurement.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from livedialog.batch.out_folder import SESSIONS
from livedialog.batch.pooling import Estimate, Pooled, Series
from livedialog.batch.tidy import Batch, Result
from livedialog.engine.goals import GoalResult
from livedialog.frames import to_frames, to_seconds
from livedialog.settings import Goal
from livedialog.text import place_of, printable
from livedialog.turns.measures import MEASURES
from livedialog.views import presenter, wording

# More missing time than either could hide a wait that fails.
_MOST_MISSING_S, _MOST_MISSING_SHARE = 5, 0.05
_MOST_MOMENTS, _MOST_OF_ONE_RECORDING = 8, 2
_SHOWN = 10
_TITLES = {"responses": "Response time", "waits": "Wait", "barge_ins": "Stop at barge-in"}
_FAULTS = {"waits": ", unanswered", "barge_ins": ", ignored"}


def can_fail(rules: Iterable[Goal]) -> bool:
    return any((rule.above, rule.below) != (None, None) and not rule.advisory for rule in rules)


def failures(result: Result, gating: bool = True) -> list[str]:
    """Empty for a call that passes. Outside a gate, just the missed goals and the alerts."""
    summary = result.summary
    if gating and not can_fail(result.rules):
        return ["no goal or alert applies to it"]
    missed = [goal for goal in summary.goals if goal.fails]
    lines = [f"goal: {presenter.goal_card(goal).line()}{_advice(result, goal)}" for goal in missed]
    lines += presenter.alert_lines([e for e in summary.alerts if not (gating and e.advisory)])
    missing_s, duration_s = (summary.value(name) or 0 for name in ("missing_s", "duration_s"))
    if gating and missing_s > min(_MOST_MISSING_S, _MOST_MISSING_SHARE * duration_s):
        lines.append(f"{wording.length(missing_s)} of it could not be heard")
    return lines


def _advice(result: Result, goal: GoalResult) -> str:
    """The moment to listen to, and the limit to change where timing may be wrong about it."""
    if goal.at_s is None:
        return ""
    doubts = "".join(f". If {doubt}" for doubt in _doubts(result, goal, to_frames(goal.at_s)))
    return f", at {wording.clock(goal.at_s)}{doubts}"


def _doubts(result: Result, goal: GoalResult, start: int) -> Iterator[str]:
    kinds, own_limit = MEASURES[goal.measure].kinds, f"raise at_most in the goal '{goal.title}'"
    hang_up = "the call was over by then, raise hang_up_s"
    if "lull" in kinds:
        is_last = all(end <= start for _, end, _, _ in result.turns)
        yield hang_up if is_last else f"the caller was only slow, {own_limit}"
    elif "false_stop" in kinds:
        yield f"the caller's brief words did ask for a stop, {own_limit}"
    elif "wait" in kinds or "first_sound" in kinds:
        owing = result.names.index(goal.speaker or "")
        waits = result.spans["waits"][owing]
        for _, length, is_unanswered in waits[waits[:, 0] == start]:
            heard = {who for a, b, who, _ in result.turns if a < start + length and b > start}
            if is_unanswered:
                yield hang_up
            elif heard - {owing}:
                yield "the caller only paused there, raise unanswered_after_s"
            if owing in heard and "wait" in kinds:
                yield "the agent's first words were its answer, lower filler_max_s"


class Moment(NamedTuple):
    recording: str
    time_s: float
    words: str


def worst_moments(results: Mapping[str, Result], series: Series) -> list[Moment]:
    """The longest first, and so few of each recording that one bad call does not fill the list."""
    found, fault = list[Any](), _FAULTS.get(series.group, "")
    for name, result in results.items():
        if (place := place_of(series.speaker, result.names)) is not None:
            spans = sorted(result.spans[series.group][place].tolist(), key=lambda span: -span[1])
            found += [(name, *span) for span in spans[:_MOST_OF_ONE_RECORDING] if span[1] > 0]
    return [
        Moment(name, to_seconds(start), f"{to_seconds(length):.1f} s" + fault * is_fault)
        for name, start, length, is_fault in sorted(found, key=lambda row: -row[2])[:_MOST_MOMENTS]
    ]


def skipped_lines(skipped: Mapping[Path, str]) -> list[str]:
    """A line for each reason."""
    files = defaultdict(list)
    for path, reason in skipped.items():
        files[reason].append(path.name)
    return [f"Skipped {wording.some(names, _SHOWN)}: {reason}" for reason, names in files.items()]


def kept_lines(batch: Batch) -> Iterator[str]:
    """What is in the folder that the inputs and options alone would not give."""
    if edited := [name for name, result in batch.results.items() if result.is_edited]:
        names = wording.some(edited, _SHOWN)
        yield f"The tables include the edits of {names}; edit --undo takes one back"
    if batch.left_over:
        names = wording.some([*map(str, batch.left_over)], _SHOWN)
        rest = f" (the folders that {SESSIONS} does not name)" * (len(batch.left_over) > _SHOWN)
        yield (
            "Results remain for recordings that are no longer among the inputs, and are in no "
            f"table. To remove them, delete {names}{rest}"
        )


class Verdict:
    """On a batch. With `gating`, a broken rule fails the run."""

    def __init__(self, batch: Batch, gating: bool) -> None:
        self._batch, self._gating = batch, gating
        self._errors = {name: each.error for name, each in batch.outcomes.items() if each.error}
        self._regressed = any(figure.verdict == "regression" for figure in batch.record.watched)
        failed = ((name, failures(result, gating)) for name, result in batch.results.items())
        self.broken = {name: lines for name, lines in failed if lines}
        self.passed = not (self._errors or self._regressed or (gating and self.broken))

    def problem_lines(self) -> list[str]:
        """Findings, errors and broken rules. A gate names every call that fails."""
        warned = defaultdict(list)
        for name, result in self._batch.results.items():
            for warning in result.summary.warnings:
                warned[warning].append(name)
        warnings = [
            f"{names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: warning: {warning}"
            for warning, names in warned.items()
        ]
        errors = [f"{name}: {error}" for name, error in self._errors.items()]
        broken = [f"{name}: {line}" for name, lines in self.broken.items() for line in lines]
        if not self._gating:
            errors = _first(errors, f"errors; see {SESSIONS}")
            broken = _first(broken, "missed goals and alerts; --fail-on-alert lists them all")
        return [*_first(warnings, f"warnings; see {SESSIONS}"), *errors, *broken]

    def closing_lines(self, out: Path) -> Iterator[str]:
        total, errors, broken = len(self._batch.outcomes), len(self._errors), len(self.broken)
        for figure in self._batch.record.watched:
            if total > 1 and (figure.estimate or figure.verdict == "regression"):
                yield pooled_line(figure)
        reused = sum(outcome.reused for outcome in self._batch.outcomes.values())
        missed = f"; {broken} missed a goal or raised an alert" * bool(broken)
        counts = f"{total - errors - reused} analysed, {reused} unchanged"
        counts += "" if self._gating else f", {errors} failed{missed}"
        yield f"{counts}. Results: {out / SESSIONS}"
        if self._gating:
            yield (
                f"Gate {'passed' if self.passed else 'FAILED'}: of {total} call{'s' * (total > 1)},"
                f" {total - broken - errors} passed and {broken + errors} failed"
                + f" ({errors} could not be analysed)" * bool(errors)
                + "; a clear regression from the baseline" * self._regressed
            )


def _first(lines: Sequence[str], what: str) -> list[str]:
    rest = len(lines) - _SHOWN
    return [*lines[:_SHOWN], *[f"... and {rest} more {what}"] * (rest > 0)]


def pooled_line(figure: Pooled) -> str:
    line = f"{figure_title(figure)}: {value(figure.estimate)}"
    if figure.estimate:
        bounds = f"95% interval {each}; " if (each := interval(figure.estimate)) else ""
        line += f" ({bounds}n = {figure.count})"
    if figure.verdict and figure.earlier:
        chance = f" (p = {figure.p_value:.2g})" if figure.p_value else ""
        change = f"REGRESSION{chance}" if figure.verdict == "regression" else "no clear regression"
        line += f", was {value(figure.earlier)}: {change}"
    return line


def series_title(series: Series) -> str:
    return f"{_TITLES[series.group]} ({'speaker ' * series.speaker.isdecimal()}{series.speaker})"


def figure_title(figure: Pooled) -> str:
    return f"{series_title(figure.series)}, {figure.statistic}"


def value(estimate: Estimate | None) -> str:
    return f"{estimate.value:.2f} s" if estimate else "none measured"


def interval(estimate: Estimate | None) -> str:
    _, low, high = estimate or (None, None, None)
    if low is None:
        return "" if high is None else f"up to {high:.2f}"
    return f"{low:.2f} or more" if high is None else f"{low:.2f} to {high:.2f}"


def junit_text(batch: Batch, gating: bool) -> str:
    """A test for each recording, and one for each figure that was compared with a baseline."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("testsuites", name="livedialog")

    def add(suite: str, name: str, tag: str, problems: list[str], output: list[str]) -> None:
        if not len(root) or root[-1].get("name") != suite:
            SubElement(root, "testsuite", name=suite)
        case = SubElement(root[-1], "testcase", classname=suite, name=_legal(name))
        if problems:
            fault = SubElement(case, tag, message=_legal("; ".join(problems)))
            fault.text = "\n".join(map(_legal, problems))
        if output:
            SubElement(case, "system-out").text = "\n".join(map(_legal, output))

    for name, outcome in batch.outcomes.items():
        if result := outcome.result:
            goals = (presenter.goal_card(goal).line() for goal in result.summary.goals)
            problems = failures(result) if gating or can_fail(result.rules) else []
            add("livedialog.calls", name, "failure", problems, [*goals, *result.summary.warnings])
        else:
            add("livedialog.calls", name, "error", [outcome.error], [])
    for figure in (figure for figure in batch.record.watched if figure.verdict):
        line, is_worse = [pooled_line(figure)], figure.verdict == "regression"
        add("livedialog.baseline", figure_title(figure), "failure", line * is_worse, line)
    for element in (root, *root):
        for counted, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(counted, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _legal(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "?", printable(text))
