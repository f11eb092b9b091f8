"""How every view writes a figure, a time and a count. The units come from the catalogue."""

import re
from collections.abc import Sequence
from datetime import datetime

from livedialog.engine.summary import Part
from livedialog.text import listed, printable
from livedialog.turns.measures import MEASURES, Figure, Pooling, Unit, unit_of

NOT_MEASURED = "-"


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def span(start_s: float, end_s: float) -> str:
    return f"{clock(start_s)} to {clock(end_s)}"


def length(seconds: float) -> str:
    """Seconds while they are few, then minutes and hours."""
    if seconds < 60:
        decimals = 0 if isinstance(seconds, int) else 2 if abs(seconds) < 10 else 1
        return f"{seconds:.{decimals}f} s"
    minutes, second = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min" + f" {second} s" * bool(second)
    return f"{minutes // 60} h" + f" {minutes % 60} min" * bool(minutes % 60)


def day(date: datetime) -> str:
    return f"{date.day} {date:%B %Y}"


def percent(share: float | None) -> str:
    return NOT_MEASURED if share is None else f"{share:.0%}"


def probability(value: float) -> str:
    """No model is certain, whatever rounding says."""
    return ">99%" if value > 0.99 else "<1%" if value < 0.01 else f"{value:.0%}"


def counted(count: float, noun: str) -> str:
    return f"{count:.0f} {noun}{'' if count == 1 else 's'}"


def some(words: Sequence[str], most: int) -> str:
    """As in a sentence: A, B and 5 more."""
    rest = len(words) - most
    return listed([*words[:most], *[f"{rest} more"] * (rest > 0)])


def sentence(words: str) -> str:
    """With a capital and a full stop. Findings and cues come without."""
    return f"{words[:1].upper()}{words[1:].rstrip('.')}."


def without_options(words: str) -> str:
    """A message without the last clauses of its advice, if they take the command line."""
    clause, command = "(; |(?<!try): |, or )", r"(--\w|replay |livedialog (?!or)\w|give a number)"
    return re.sub(rf"{clause}((?!{clause}).)*{command}.*?(?=\. When: |\.?$)", "", words)


def written(measure: str, value: float | None, digits: int = 0) -> str:
    """A measure's value or a class's probability, with `digits` more decimals than usual.

    >>> written("responses.median_s", -0.4), written("talk_share", 0.404, digits=1)
    ('0.40 s early', '40.4%')
    """
    if value is None:
        return NOT_MEASURED
    unit, size = unit_of(measure), abs(value)

    def number(shown: float, decimals: int = 0, sign: str = "") -> str:
        return f"{shown:{sign}z.{max(decimals + digits, 0)}f}"

    if unit is Unit.SHARE:
        return f"{number(100 * value)}%"
    if unit in (Unit.COUNT, Unit.PER_5_MIN):  # a rate's label says per what
        return number(value, size < 10 and (unit is Unit.PER_5_MIN or size % 1 > 0))
    if unit in (Unit.RISE, Unit.DECIBELS):
        return f"{number(value, sign='+')} {unit.symbol}"
    if unit is Unit.SECONDS_PER_MIN:
        return f"{number(value, size < 10)} {unit.symbol}"
    is_total = measure in MEASURES and MEASURES[measure].pooling is Pooling.AMOUNT
    if is_total and size >= 60 and digits <= 0:
        return length(value)
    shown = number(size, (size < 10) + (size < 60) if size else -digits)
    return f"{shown} s" + " early" * (value < 0 < float(shown))


def limit(measure: str, value: float) -> str:
    """A round figure, such as the end of a band, with no more decimals than it has."""
    unit = unit_of(measure)
    if unit is Unit.SHARE:
        return f"{100 * value:g}%"
    return f"{value:g}" if unit is Unit.PER_5_MIN else f"{value:g} {unit.symbol}".strip()


def band(measure: str, at_least: float | None, at_most: float | None) -> str:
    if at_least is None:
        return "" if at_most is None else f"at most {limit(measure, at_most)}"
    low = limit(measure, at_least)
    return f"at least {low}" if at_most is None else f"{low} to {limit(measure, at_most)}"


def bounds(measure: str, figure: Figure, digits: int = 0) -> str:
    """Between what a figure lies; nothing if that reads the same as its value."""
    low, high = (written(measure, end, digits) for end in figure.bounds or (figure.value,) * 2)
    if low != high:
        return f"{low} to {high}"
    return low if figure.value is None and figure.bounds else ""


def bounded(measure: str, figure: Figure, digits: int = 0) -> str:
    """A value with its bounds, or whichever of the two is known: "58% (51% to 64%)"."""
    value, between = written(measure, figure.value, digits), bounds(measure, figure, digits)
    if figure.value is None:
        return between or value
    return f"{value} ({between})" if between else value


def figure_of(part: Part, measure: str, speaker: str | None = None) -> str:
    return bounded(measure, part.figure(measure, speaker))


def columns(rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """The first `labels` columns are aligned to the left, and the figures to the right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(index: int, cell: str) -> str:
        space = " " * (widths[index] - cell_len(cell))
        return cell + space if index < labels else space + cell

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells)
