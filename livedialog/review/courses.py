"""Sessions as a series: their order, who is who, and how the goals and main measures ran."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from livedialog.engine.summary import Part, Summary
from livedialog.errors import InputError
from livedialog.review import change_detection
from livedialog.review.change_detection import Change, Estimate, estimate, is_amount
from livedialog.review.session import Review
from livedialog.text import folded, matched
from livedialog.turns.activity import letters
from livedialog.turns.measures import MEASURES
from livedialog.turns.tally import Tally

MOST_SESSIONS = 200
MAIN = (  # the measures that a reader looks at first, after the goals
    "talk_share",
    "turns.median_s",
    "responses.median_s",
    "interruptions.count",
    "backchannels.count",
    "per_5_min.conversational_turns",
)
_IDENTIFYING_TAGS = {"client", "family", "child", "patient", "participant", "subject", "dyad"}
_OF_A_PHASE = 6  # topics


class Likeness(NamedTuple):
    """Sessions must agree in all of this for a change to be judged between them."""

    speakers: int
    people: tuple[object, ...]
    one_microphone: bool


class Topic(NamedTuple):
    """A measure of one of the series' people, or of everyone, with its goal if it has one."""

    title: str
    measure: str
    person: int | None = None
    toward: int | None = None
    at_least: float | None = None
    at_most: float | None = None
    phase: str = ""  # none is the whole session

    @property
    def has_band(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    def meets(self, value: float) -> bool:
        low, high = self.at_least, self.at_most
        return self.has_band and (low is None or value >= low) and (high is None or value <= high)


class Course(NamedTuple):
    """One topic through the sessions. A text in place of an estimate says why there is none."""

    topic: Topic
    points: tuple[Estimate | str, ...]
    judged: list[Estimate | None]
    change: Change | None

    @property
    def is_clear(self) -> bool:
        return self.change is not None and self.change.verdict == "clear"


class Series:
    """`sessions` are in order. Changes are judged among those of the `usual` kind (`alike`)."""

    def __init__(self, folders: Sequence[Path], for_client: bool = False) -> None:
        if len(folders) > MOST_SESSIONS:
            raise InputError(
                f"a report holds at most {MOST_SESSIONS} sessions, not {len(folders)}; "
                "for more, use the sessions.csv that analyze writes"
            )
        self.for_client = for_client
        self.sessions = sessions = _in_order([Review.of(each, for_client) for each in folders])
        self.phases = [_phases_by_name(each.summary) for each in sessions]
        self.kinds = [
            Likeness(len(each.names), people, each.has_one_microphone)
            for each, people in zip(sessions, _identities(sessions), strict=True)
        ]
        self.usual = max(reversed(self.kinds), key=self.kinds.count)
        self.alike = [place for place, kind in enumerate(self.kinds) if kind == self.usual]
        self.has_days = len(self.alike) >= change_detection.FEWEST_FOR_DAYS
        names = [sessions[place].names for place in self.alike]
        self.names = next((own for own in names if own != letters(len(own))), names[0])
        self.names_in = [self._match(each.names) for each in sessions]
        self.courses = self._courses()

    def _match(self, names: tuple[str, ...]) -> tuple[str | None, ...]:
        """What each of the series' people is called in a session, if they took part."""
        if len(names) == len(self.names):
            return matched(names, self.names)
        own = {folded(name): name for name in names}  # places mean nothing in another group
        return tuple(own.get(folded(name)) for name in self.names)

    def _courses(self) -> list[Course]:
        """One for each topic; then the first few again, for each phase that sessions share."""
        topics = self._topics()
        of_phases = [topic for topic in topics if topic.measure in MEASURES][:_OF_A_PHASE]
        for key, name in {k: p.name for own in self.phases[::-1] for k, p in own.items()}.items():
            if sum(key in own for own in self.phases) > 1:
                topics += [topic._replace(phase=name) for topic in of_phases]
        rows = [*zip(*(self._points(n, topics) for n in range(len(self.sessions))), strict=True)]
        judged = [
            [p if n in self.alike and isinstance(p, Estimate) else None for n, p in enumerate(row)]
            for row in rows
        ]
        return [*map(Course, topics, rows, judged, change_detection.judged(judged))]

    def _topics(self) -> list[Topic]:
        """The latest goals, those with a band first, then the other main measures."""
        latest = max(self.alike, key=lambda n: (bool(self.sessions[n].summary.goals), n))
        places = {name: place for place, name in enumerate(self.names_in[latest])}
        topics, people = [], len(self.names)
        for goal in sorted(self.sessions[latest].summary.goals, key=lambda goal: not goal.has_band):
            whose = places.get(goal.speaker), places.get(goal.toward)
            band = (None, None) if self.for_client else (goal.at_least, goal.at_most)
            topics.append(Topic(goal.title, goal.measure, *whose, *band))
        topics += [Topic(MEASURES[m].label, m) for m in MAIN if not MEASURES[m].of_person]
        topics += [
            Topic(f"{name}: {MEASURES[measure].label.lower()}", measure, person)
            for measure in MAIN
            for person, name in enumerate(self.names)
            # With two people, one's share is the rest of the other's.
            if MEASURES[measure].of_person and (measure, person, people) != ("talk_share", 1, 2)
        ]
        unique: dict[object, Topic] = {}
        for topic in topics:
            if is_amount(topic.measure):  # a band for one session says nothing of a rate
                topic = Topic(f"{topic.title} in 5\u00a0min", *topic[1:4])
            unique.setdefault((topic.measure, topic.person, people > 2 and topic.toward), topic)
        return [*unique.values()]

    def _points(self, place: int, topics: Sequence[Topic]) -> Iterator[Estimate | str]:
        session, stored = self.sessions[place], self.sessions[place].stored
        parts: dict[str, Part] = {"": session.summary, **self.phases[place]}
        tally = Tally(session.settings.thresholds, len(session.names), session.start)
        totals = {key: change_detection.totals_of(tally, *part.span) for key, part in parts.items()}
        tally.push(stored.timings().activity(stored.start), stored.levels(stored.speakers))
        for topic in topics:
            people, key = (topic.person, topic.toward), folded(topic.phase)
            names = [None if each is None else self.names_in[place][each] for each in people]
            if names.count(None) > people.count(None):
                yield "This person did not take part"
            elif key not in parts:
                yield "The session had no such phase"
            elif topic.measure not in MEASURES:
                yield _logged_goal(parts[key], topic.measure, names[0])
            else:
                own, other = (session.names.index(name) if name else None for name in names)
                found = estimate(totals[key], topic.measure, own, other, stored.findings)
                yield found or parts[key].why_absent(topic.measure, names[0])


def _in_order(sessions: Sequence[Review]) -> list[Review]:
    """By date. Sessions without one keep their places, once week10 is put after week9."""
    pieces = {each: re.split(r"(\d+)", str(each.stored.path).casefold()) for each in sessions}
    if len({tuple(each[::2]) for each in pieces.values()}) == 1:
        sessions = sorted(sessions, key=lambda each: [*map(int, pieces[each][1::2])])
    dates = {each: each.stored.date.timestamp() for each in sessions if each.stored.date}
    by_date = iter(sorted(dates, key=dates.__getitem__))
    return [next(by_date) if each in dates else each for each in sessions]


def _phases_by_name(summary: Summary) -> dict[str, Part]:
    """A name that comes again is numbered, so that a second round is set beside a second round."""
    seen: Counter[str] = Counter()
    phases = []
    for phase in summary.phases:
        seen[name := folded(phase.name)] += 1
        phases.append(replace(phase, name=phase.name + f" ({seen[name]})" * (seen[name] > 1)))
    return {folded(phase.name): phase for phase in phases}


def _identities(sessions: Sequence[Review]) -> list[tuple[object, ...]]:
    """Equal for sessions of the same people, going by their names and tags such as `family`.

    What a session leaves unsaid is taken from the others, if those all agree on it.
    """
    said: list[dict[str, object]] = []
    for each in sessions:
        tags = {folded(key): folded(tag) for key, tag in each.stored.details.tags.items()}
        said.append({key: tags[key] for key in tags.keys() & _IDENTIFYING_TAGS})
        if each.names != letters(len(each.names)):
            said[-1]["names"] = frozenset(map(folded, each.names))
    given = {key: {each[key] for each in said if key in each} for own in said for key in own}
    return [tuple(each.get(key) for key in given if len(given[key]) > 1) for each in said]


def _logged_goal(part: Part, measure: str, name: str | None) -> Estimate | str:
    """A goal on a model, as the session logged it."""
    for goal in part.goals:
        if (goal.measure, goal.speaker) == (measure, name):
            return goal.cue if goal.value is None else Estimate(goal.value)
    return "The session did not have this goal"
