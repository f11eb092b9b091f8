"""A batch in the terminal, and the words for its pooled figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from livedialog.session.batch.output import SESSIONS
from livedialog.session.batch.pooling import Pooled, Series
from livedialog.session.batch.quantiles import Estimate
from livedialog.session.batch.running import Outcome
from livedialog.views import wording
from livedialog.views.batch.gate import failures

_SHOWN = 10
_TITLES = {"responses": "Response time", "waits": "Wait", "barge_ins": "Stop at barge-in"}


def problem_lines(outcomes: Mapping[str, Outcome], gating: bool) -> list[str]:
    """Errors, findings and broken rules. A gate names every call that fails."""
    errors = [f"{name}: {outcome.error}" for name, outcome in outcomes.items() if outcome.error]
    results = {name: outcome.result for name, outcome in outcomes.items() if outcome.result}
    broken = [
        f"{name}: {line}"
        for name, result in results.items()
        for line in (failures(result) if gating else wording.failure_lines(result.summary))
    ]
    warned = defaultdict(list)
    for name, result in results.items():
        for warning in result.summary["warnings"]:
            warned[warning].append(name)
    warnings = [
        f"{names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: warning: {warning}"
        for warning, names in warned.items()
    ]
    if gating:
        return [*_first(warnings, "warnings"), *errors, *broken]
    return [
        *_first(warnings, "warnings"),
        *_first(errors, "errors"),
        *_first(broken, "broken rules"),
    ]


def _first(lines: Sequence[str], what: str) -> list[str]:
    rest = len(lines) - _SHOWN
    where = "livedialog report lists them" if what == "broken rules" else f"see {SESSIONS}"
    return [*lines[:_SHOWN], *[f"... and {rest} more {what}; {where}"] * (rest > 0)]


def pooled_lines(figures: Sequence[Pooled]) -> Iterator[str]:
    for figure in figures:
        if figure.estimate or figure.verdict == "regression":
            yield pooled_line(figure)


def pooled_line(figure: Pooled) -> str:
    line = f"{figure_title(figure)}: {value(figure.estimate)}"
    if figure.estimate:
        bounds = f"95% interval {each}; " if (each := interval(figure.estimate)) else ""
        line += f" ({bounds}n = {figure.count})"
    if figure.verdict and figure.earlier:
        line += f", was {value(figure.earlier)}: {change(figure)}"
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


def change(figure: Pooled) -> str:
    if figure.verdict != "regression":
        return "no clear regression"
    return "REGRESSION" + (f" (p = {figure.p_value:.2g})" if figure.p_value else "")
