"""Progress over a series of sessions, in words, charts and a table."""

import math
from collections.abc import Sequence
from itertools import chain

from livedialog.text import listed
from livedialog.turns.measures import MEASURES
from livedialog.views import wording
from livedialog.views.report import figures, headlines
from livedialog.views.report.changes import Change, Estimate
from livedialog.views.report.charts import Chart, Scale
from livedialog.views.report.courses import Course, Courses, Topic
from livedialog.views.report.series import Series
from livedialog.views.report.tables import Cell, Row, Table

_CHARTS = 6
_MOST_COLUMNS = 12


def called(change: Change | None) -> str:
    if change is None:
        return "cannot be compared"
    if change.verdict == "clear":
        return "clear rise" if change.size > 0 else "clear fall"
    return change.verdict


class Progress:
    def __init__(self, series: Series) -> None:
        self.series, self.reviews = series, series.reviews
        courses = Courses(series)
        self._whole, self._by_phase = courses.whole, courses.by_phase

    def about(self) -> str:
        dates = [review.date for review in self.reviews]
        count = figures.counted(len(dates), "session")
        if dates[0] and dates[-1]:
            return f"{count}, {' to '.join(dict.fromkeys(map(figures.day, (dates[0], dates[-1]))))}"
        return count

    def clear_changes(self) -> list[str]:
        groups = {"": self._whole} | {f" in {name}": own for name, own in self._by_phase.items()}
        return [
            f"{course.topic.title}{where}: a {called(course.overall)} ({course.ends})."
            for where, courses in groups.items()
            for course in courses
            if course.overall and course.overall.verdict == "clear"
        ]

    def lede(self) -> str:
        courses = chain(self._whole, *self._by_phase.values())
        verdicts = [course.overall.verdict for course in courses if course.overall]
        clear, chance = verdicts.count("clear"), verdicts.count("within chance")
        if not clear + chance:
            return "These sessions are too short, or too unlike, to tell a change from chance."
        if not clear:
            return (
                f"No clear change: all {figures.counted(chance, 'measure')} stayed within chance."
            )
        rest = " The rest stayed within chance." * bool(chance)
        return f"{clear} of {figures.counted(clear + chance, 'measure')} changed clearly.{rest}"

    def note(self) -> str:
        """A short note for the record, as plain text."""
        lines = [f"Progress of {listed(self.series.names)}: {self.about()}.", self.lede()]
        lines += [f"- {line}" for line in self.clear_changes()]
        if goals := headlines.goals_met(self.reviews[-1]):
            lines.append(f"In the latest session: {goals}")
        lines += [f"Please note: {line}" for line in self.series.cautions()]
        return "\n".join([*lines, headlines.CREDIT])

    def charts(self) -> list[tuple[Course, Chart]]:
        drawn = [course for course in self._whole if course.overall][:_CHARTS]
        return [(course, _chart(course)) for course in drawn]

    def table(self) -> Table:
        """Of many sessions, the first and the latest."""
        sessions = range(len(self.reviews))
        shown = [0, *sessions[1:][1 - _MOST_COLUMNS :]]
        verdicts = ["Overall", "Latest step"] if len(sessions) > 2 else ["Change"]
        table = Table([*(str(n + 1) + "*" * (not self.series.alike[n]) for n in shown), *verdicts])
        dates = [self.reviews[n].date for n in shown]
        lengths = [self.reviews[n].summary["duration_s"] for n in shown]
        blank = [Cell()] * len(verdicts)
        if any(dates):
            cells = [Cell(f"{date.day} {date:%b}" if date else "none") for date in dates]
            table.rows.append(Row("Date", cells + blank))
        table.rows.append(Row("Length", [Cell(wording.clock(each)) for each in lengths] + blank))
        groups = {"Whole session" * bool(self._by_phase): self._whole}
        for title, courses in (
            groups | {f"Phase: {k}": v for k, v in self._by_phase.items()}
        ).items():
            table.rows += [Row(title)] * bool(title)
            for course in courses:
                cells = [_cell(table, course.topic, course.points[n]) for n in shown]
                for change in (course.overall, course.latest)[: len(verdicts)]:
                    is_clear = change is not None and change.verdict == "clear"
                    cells.append(Cell(called(change), css="verdict" + " clear" * is_clear))
                table.rows.append(Row(course.topic.title, cells))
        return table


def _cell(table: Table, topic: Topic, point: Estimate | str) -> Cell:
    if isinstance(point, str):
        return table.absent(point)
    return Cell(
        topic.written(point.value), css="met" * bool(topic.band and topic.meets(point.value))
    )


def _chart(course: Course) -> Chart:
    topic, count = course.topic, len(course.points)
    known = {n: point for n, point in enumerate(course.points, 1) if isinstance(point, Estimate)}
    values = [point.value for point in known.values()]
    limits = [each for each in (topic.at_least, topic.at_most) if topic.band and each is not None]
    room = [1.1 * limits[0]] if limits and topic.at_most is None else []  # to see the target in
    y, ticks = Scale.around([0, *values, *limits, *room], 4)
    chart = Chart(topic.title, Scale(0.5, count + 0.5), y)
    if limits:
        low = y.low if topic.at_least is None else topic.at_least
        chart.boxes(
            [(0.5, count + 0.5, low, y.high if topic.at_most is None else topic.at_most)], "target"
        )
    chart.y_axis(ticks, lambda value: _tick(topic, value))
    chart.x_axis((n, str(n)) for n in range(1, count + 1, math.ceil(count / _MOST_COLUMNS)))
    for n, point in known.items():
        chart.curve(
            [(n, point.value + side * point.margin()) for side in (-1, 1)], "range everyone"
        )
    judged: Sequence[tuple[float, float]] = [
        (n, e.value) for n, e in enumerate(course.judged, 1) if e
    ]
    chart.curve(judged, "everyone")
    chart.dots(judged, "everyone")
    chart.dots(
        [(n, e.value) for n, e in known.items() if not course.judged[n - 1]], "everyone pale"
    )
    return chart


def _tick(topic: Topic, value: float) -> str:
    if topic.measure not in MEASURES:
        return wording.percent(value)
    return (
        f"{value:g} s" if topic.measure.endswith("_s") else topic.written(value).removesuffix(".0")
    )
