"""Progress over a series of sessions, in words, charts and tables."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from livedialog.review import change_detection
from livedialog.review.change_detection import Estimate
from livedialog.review.courses import Course, Series, Topic
from livedialog.settings import ANALYSIS_SETTINGS
from livedialog.text import folded, listed, printable
from livedialog.views import wording
from livedialog.views.report import headlines
from livedialog.views.report.charts import Chart
from livedialog.views.report.tables import Cell, Table, absent

_FEWEST_CHARTS = 6
_MOST_COLUMNS = 12
_APART = "Its figures are shown, but no change is judged by them."


def about(series: Series) -> str:
    first, last = series.sessions[0].stored.date, series.sessions[-1].stored.date
    days = dict.fromkeys(map(wording.day, (first, last))) if first and last else ()
    return f"{wording.counted(len(series.sessions), 'session')}, {' to '.join(days)}".rstrip(", ")


def _places(of_each: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    """The sessions in which each of these texts comes up."""
    places: dict[str, list[int]] = {}
    for place, texts in enumerate(of_each):
        for text in texts:
            places.setdefault(text, []).append(place)
    return places


def _numbered(places: Sequence[int]) -> str:
    numbers = [str(place + 1) for place in places]
    is_run = len(places) > 2 and places[-1] - places[0] == len(places) - 1
    which = f"{numbers[0]} to {numbers[-1]}" if is_run else listed(numbers)
    return f"session{'s' * (len(places) > 1)} {which}"


def tags(series: Series, shared: bool) -> list[str]:
    """Those of all sessions, or else the others, each with its sessions."""
    found = _places(map(": ".join, each.stored.details.tags.items()) for each in series.sessions)
    return [
        tag if shared else f"{tag} ({_numbered(places)})"
        for tag, places in found.items()
        if (len(places) == len(series.sessions)) == shared and not series.for_client
    ]


def cautions(series: Series) -> Iterator[str]:
    """What makes the sessions unlike, then their findings."""
    yield from () if series.for_client else _general_differences(series)
    own = ([*_differences(series, n), *headlines.limits(s)] for n, s in enumerate(series.sessions))
    for line, places in _places(own).items():
        which = "all sessions" if len(places) == len(series.sessions) else _numbered(places)
        yield f"{which.capitalize()}: {line}"


def _differences(series: Series, place: int) -> Iterator[str]:
    session, kind, usual = series.sessions[place], series.kinds[place], series.usual
    if not (session.stored.date or series.for_client):
        yield "No date is known, so the order is by number, or as given."
    if kind.speakers != usual.speakers:
        people = f"{kind.speakers} speakers ({listed(session.names)})"
        yield f"There were {people}, unlike in the rest. {_APART}"
    elif kind.people != usual.people:
        advice = " If they are the same, name and tag them alike." * (not series.for_client)
        yield f"By its names or tags, it is of other people. {_APART}{advice}"
    elif kind.one_microphone != usual.one_microphone:
        equipment = "one microphone" if kind.one_microphone else "a microphone each"
        yield f"Measured with {equipment}, unlike the rest. {_APART}"
    elif not series.for_client:
        for own, name in zip(series.names_in[place], series.names, strict=True):
            if own and folded(own) != folded(name):
                yield f"{own} is set beside {name}. Check that this is what you mean."


def _general_differences(series: Series) -> Iterator[str]:
    for name in ANALYSIS_SETTINGS:
        values = dict.fromkeys(getattr(each.settings, name) for each in series.sessions)
        if len(values) > 1 and all(isinstance(value, int | float) for value in values):
            shown = ", ".join(f"{value:g}" for value in values)
            yield f"The setting {name} differs ({shown}), which changes some figures."
    if len({each.is_from_audio for each in series.sessions}) > 1:
        yield "Some sessions are from audio and some from timings, which mark pauses differently."
    if len({*map(frozenset, series.phases)}) > 1:
        yield "The sessions had different phases: go by the phases that they share."


def lede(series: Series) -> str:
    verdicts = [course.change.verdict for course in series.courses if course.change]
    clear, chance = verdicts.count("clear"), verdicts.count("within chance")
    measures = wording.counted(clear + chance, "measure")
    if not verdicts and len({kind.people for kind in series.kinds}) > 1:
        return "These sessions are of different people, so no change is judged."
    if not clear + chance:
        return "These sessions are too short, or too unlike, to tell a change from chance."
    if not clear:
        return f"No clear change: all {measures} stayed within chance."
    if not series.has_days:
        days = (
            f"{change_detection.FEWEST_FOR_DAYS} sessions to tell a change from a good or bad day"
        )
        return f"These sessions differ in {clear} of {measures}. It takes {days}."
    rest = " The rest stayed within chance." * bool(chance)
    return f"{clear} of {measures} changed clearly.{rest}"


def sentences(series: Series) -> Iterator[str]:
    """The clear changes, then what is new in the latest session."""
    for course in sorted(series.courses, key=lambda course: not course.is_clear):
        topic, change, last = course.topic, course.change, course.judged[-1]
        write = partial(wording.written, topic.measure)
        if change and course.is_clear:
            first, later = (f"{write(e.value)} in {_numbered(e.sessions)}" for e in change[:2])
            yield f"{_title(topic)}: a {verdict(course)}, from {first} to {later}."
        elif last and not topic.phase and change_detection.stands_out(course.judged):
            yield f"{topic.title}: the latest session stands out, at {write(last.value)}."
    if goals := headlines.goals_met(latest := series.sessions[series.alike[-1]]):
        is_last = latest is series.sessions[-1]
        yield f"In {'the latest session' if is_last else _numbered(series.alike[-1:])}: {goals}"


def note(series: Series) -> str:
    """A short note for the record, as plain text."""
    lines = [f"Progress of {listed(series.names)}: {about(series)}.", lede(series)]
    lines += [f"- {line}" for line in sentences(series)]
    lines += [f"Please note: {line}" for line in cautions(series)]
    return "\n".join(map(printable, [*lines, headlines.CREDIT]))


def _title(topic: Topic) -> str:
    return topic.title + f" in {topic.phase}" * bool(topic.phase)


def verdict(course: Course) -> str:
    if course.change is None:
        return "cannot be compared"
    if not course.is_clear:
        return course.change.verdict
    return "clear rise" if course.change.later.value > course.change.first.value else "clear fall"


def charted(series: Series) -> list[Course]:
    """Every course that changed, then those with a band, and others that are not constant."""
    clear = [course for course in series.courses if course.is_clear]
    others = [each for each in series.courses if not (each.is_clear or each.topic.phase)]
    others = [each for each in others if len({p.value for p in each.judged if p}) > 1]
    count = max(len(clear) + sum(each.topic.has_band for each in others), _FEWEST_CHARTS)
    return (clear + others)[:count]


def chart(course: Course) -> Chart:
    topic, count = course.topic, len(course.points)
    known = {n: point for n, point in enumerate(course.points, 1) if isinstance(point, Estimate)}
    values = [point.value for point in known.values()]
    limits = [each for each in (topic.at_least, topic.at_most) if each is not None]
    room = [limits[0] + 0.2 * abs(limits[0] - min(values))] if limits else []  # to see the band in
    write = partial(wording.limit, topic.measure)
    made = Chart(_title(topic), (0.5, count + 0.5), [0, *values, *limits, *room], write)
    low = made.bottom if topic.at_least is None else topic.at_least
    high = made.top if topic.at_most is None else topic.at_most
    made.boxes([(made.left, made.right, low, high)] * topic.has_band, "target")
    made.x_axis({n: str(n) for n in range(1, count + 1, math.ceil(count / 10))})
    for n, point in known.items():
        made.curve([(n, end) for end in point.interval()], "range everyone")
    for sessions, value in course.change[:2] if course.change and course.is_clear else ():
        made.curve([(sessions[0] + 0.6, value), (sessions[-1] + 1.4, value)], "trend")
    judged = [(n, point.value) for n, point in enumerate(course.judged, 1) if point]
    made.curve(judged, "everyone")
    made.dots(judged, "everyone" + " small" * (count > 30))
    made.dots([(n, p.value) for n, p in known.items() if not course.judged[n - 1]], "everyone pale")
    return made


def tables(series: Series) -> Iterator[Table]:
    """All sessions, in as few tables as fit a page; the last has the verdicts."""
    places = range(len(series.sessions))
    across = math.ceil(len(places) / math.ceil(len(places) / _MOST_COLUMNS))
    for shown in (places[first : first + across] for first in places[::across]):
        sessions, is_last = [series.sessions[n] for n in shown], shown.stop == len(places)
        numbers = [str(n + 1) + "*" * (n not in series.alike) for n in shown]
        table, blank = Table(numbers + ["Change"] * is_last), [""] * is_last
        if any(dates := [each.stored.date for each in sessions]):
            table.add("Date", [f"{on.day} {on:%b}" if on else "none" for on in dates] + blank)
        lengths = [wording.clock(each.summary.value("duration_s") or 0) for each in sessions]
        table.add("Length", lengths + blank)
        for phase, courses in groupby(series.courses, lambda course: course.topic.phase):
            if series.courses[-1].topic.phase:
                table.add(f"Phase: {phase}" if phase else "Whole session")
            for course in courses:
                cells = [_cell(course.topic, course.points[n]) for n in shown]
                called = Cell(verdict(course), "verdict" + " clear" * course.is_clear)
                table.add(course.topic.title, cells + [called] * is_last)
        yield table


def _cell(topic: Topic, point: Estimate | str) -> Cell:
    if isinstance(point, str):
        return absent(point)
    return Cell(wording.written(topic.measure, point.value), "met" * topic.meets(point.value))
