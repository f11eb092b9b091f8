"""How the goals and main measures moved over a series of sessions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from livedialog.engine.summary import Json
from livedialog.text import listed
from livedialog.turns.measures import MEASURES
from livedialog.turns.totals import Totals
from livedialog.views import wording
from livedialog.views.report import changes, figures, headlines
from livedialog.views.report.changes import Change, Estimate
from livedialog.views.report.charts import Chart, Scale
from livedialog.views.report.series import Series, phases_by_name
from livedialog.views.report.tables import Cell, Row, Table

_WHOLE = ""  # in place of a phase's name
_CHARTS = 6
_MOST_COLUMNS = 12
_OF_A_PHASE = 6  # topics


class Topic(NamedTuple):
    """A measure of one of the series' people, or of everyone, with its goal if it has one."""

    title: str
    measure: str
    person: int | None = None
    toward: int | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def band(self) -> str:
        """A target for a count is for one session, and says nothing about its rate."""
        is_rate = changes.is_amount(self.measure)
        return "" if is_rate else wording.band(self.measure, self.at_least, self.at_most)

    def written(self, value: float) -> str:
        if changes.is_amount(self.measure) and not self.measure.endswith("_s"):
            return f"{value:.{int(0 < value < 10)}f}"
        return figures.written(self.measure, value)

    def meets(self, value: float) -> bool:
        low, high = self.at_least, self.at_most
        return (low is None or value >= low) and (high is None or value <= high)


@dataclass(frozen=True)
class Course:
    """One topic through the sessions. A text in place of an estimate says why there is none."""

    topic: Topic
    points: list[Estimate | str]
    judged: list[Estimate | None]

    @cached_property
    def overall(self) -> Change | None:
        return changes.overall(self.judged)

    @cached_property
    def latest(self) -> Change | None:
        return changes.latest(self.judged)

    @property
    def ends(self) -> str:
        values = [self.topic.written(each.value) for each in self.judged if each]
        return f"{values[0]} at first, {values[-1]} at last"


def called(change: Change | None) -> str:
    if change is None:
        return "cannot be compared"
    if change.verdict == "clear":
        return "clear rise" if change.size > 0 else "clear fall"
    return change.verdict


class Progress:
    def __init__(self, series: Series) -> None:
        self.series, self.reviews = series, series.reviews
        self._phases = [phases_by_name(review) for review in self.reviews]
        self._totals = [self._session_totals(n) for n in range(len(self.reviews))]
        topics = self._topics()
        self.courses = [self._course(topic, _WHOLE) for topic in topics]
        titles = {key: phase["name"] for own in self._phases[::-1] for key, phase in own.items()}
        of_phases = [topic for topic in topics if topic.measure in MEASURES][:_OF_A_PHASE]
        self.by_phase = {
            title: [self._course(topic, key) for topic in of_phases]
            for key, title in titles.items()
            if sum(key in own for own in self._phases) > 1
        }

    def _session_totals(self, session: int) -> dict[str, list[Totals]]:
        """For the whole and for each phase: its totals, then those of its parts."""
        review = self.reviews[session]
        spans = {key: review.span(phase) for key, phase in self._phases[session].items()}
        cut = {k: [s, *changes.parts_of(*s)] for k, s in ({_WHOLE: review.span()} | spans).items()}
        totals = iter(review.totals([span for own in cut.values() for span in own]))
        return {key: list(islice(totals, len(own))) for key, own in cut.items()}

    def _topics(self) -> list[Topic]:
        """The latest goals, those with a target first, then the other main measures."""
        series = self.series
        session = max(
            range(len(self.reviews)),
            key=lambda n: (series.alike[n], bool(self.reviews[n].summary["goals"]), n),
        )
        review = self.reviews[session]
        topics = [
            Topic(
                goal["goal"],
                goal["measure"],
                series.person(session, goal["speaker"]),
                series.person(session, goal["toward"]),
                goal["at_least"],
                goal["at_most"],
            )
            for goal in sorted(review.summary["goals"], key=lambda g: not figures.goal_band(g))
        ]
        main = figures.main_measures(review.settings.preset)
        for measure in sorted(main, key=lambda measure: MEASURES[measure].of_person):
            words = figures.label(measure)
            if not MEASURES[measure].of_person:
                topics.append(Topic(words, measure))
                continue
            # With two people, one's share is the rest of the other's.
            people = series.names[
                : 1 if (measure, len(series.names)) == ("talk_share", 2) else None
            ]
            topics += [
                Topic(f"{name}: {words.lower()}", measure, n) for n, name in enumerate(people)
            ]
        unique: dict[object, Topic] = {}
        for topic in topics:
            title = topic.title + " in 5\u00a0min" * changes.is_amount(topic.measure)
            key = topic.measure, topic.person, topic.toward if len(series.names) > 2 else None
            unique.setdefault(key, topic._replace(title=title))
        return list(unique.values())

    def _course(self, topic: Topic, phase: str) -> Course:
        points = [self._point(topic, session, phase) for session in range(len(self.reviews))]
        judged = [
            point if is_alike and isinstance(point, Estimate) else None
            for point, is_alike in zip(points, self.series.alike, strict=True)
        ]
        return Course(topic, points, judged)

    def _point(self, topic: Topic, session: int, phase: str) -> Estimate | str:
        review, people = self.reviews[session], (topic.person, topic.toward)
        names = [None if each is None else self.series.name_in(session, each) for each in people]
        if names.count(None) > people.count(None):
            return "This person did not take part"
        if phase not in self._totals[session]:
            return "The session had no such phase"
        if topic.measure not in MEASURES:
            return _judged_score(review.summary, topic.measure, names[0])
        speaker, toward = (review.names.index(name) if name else None for name in names)
        whole, *parts = self._totals[session][phase]
        found = changes.estimate(
            whole, parts, topic.measure, speaker, toward, review.stored.findings
        )
        return found or figures.why_absent(review, topic.measure, self._phases[session].get(phase))

    def about(self) -> str:
        dates = [review.date for review in self.reviews]
        count = figures.counted(len(dates), "session")
        if dates[0] and dates[-1]:
            return f"{count}, {' to '.join(dict.fromkeys(map(figures.day, (dates[0], dates[-1]))))}"
        return count

    def clear_changes(self) -> list[str]:
        groups = {"": self.courses} | {f" in {name}": own for name, own in self.by_phase.items()}
        return [
            f"{course.topic.title}{where}: a {called(course.overall)} ({course.ends})."
            for where, courses in groups.items()
            for course in courses
            if course.overall and course.overall.verdict == "clear"
        ]

    def lede(self) -> str:
        courses = chain(self.courses, *self.by_phase.values())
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
        drawn = [course for course in self.courses if course.overall][:_CHARTS]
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
        groups = {"Whole session" * bool(self.by_phase): self.courses}
        for title, courses in (
            groups | {f"Phase: {k}": v for k, v in self.by_phase.items()}
        ).items():
            table.rows += [Row(title)] * bool(title)
            for course in courses:
                cells = [_cell(table, course.topic, course.points[n]) for n in shown]
                for change in (course.overall, course.latest)[: len(verdicts)]:
                    is_clear = change is not None and change.verdict == "clear"
                    cells.append(Cell(called(change), css="verdict" + " clear" * is_clear))
                table.rows.append(Row(course.topic.title, cells))
        return table


def _judged_score(summary: Json, measure: str, name: str | None) -> Estimate | str:
    """A goal on a model's class, as the session logged it."""
    for goal in summary["goals"]:
        if (goal["measure"], goal["speaker"]) == (measure, name):
            return goal["cue"] if goal["value"] is None else Estimate(goal["value"])
    return "The session did not have this goal"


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
