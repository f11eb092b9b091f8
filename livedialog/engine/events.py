"""Updates as events in seconds and names: what the Python API and JSON Lines give out."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import astuple

from livedialog.engine.goals import AlertChange
from livedialog.engine.summary import directions, number
from livedialog.engine.updates import Setup, Update
from livedialog.frames import to_seconds
from livedialog.models.base import Status
from livedialog.turns.activity import is_loss, talkers
from livedialog.turns.events import LOGGED
from livedialog.turns.periods import runs_of


@dataclass(frozen=True)
class SpeechChange:
    """A speaker started or stopped. This is final, and so a little behind the audio."""

    time_s: float
    speaker: str
    speaking: bool


@dataclass(frozen=True)
class SignalChange:
    """Somebody's audio went missing, or everybody's is back."""

    time_s: float
    missing: bool


@dataclass(frozen=True)
class Span:
    """A row of turns.csv: a pause, gap, overlap, turn, marker or the like."""

    kind: str
    detail: str
    start_s: float
    end_s: float
    speaker: str | None
    counterpart: str | None = None  # who was answered or talked over


@dataclass(frozen=True)
class ClassScore:
    """One model's rolling score, for everyone (no speaker) or for one person."""

    time_s: int
    model: str
    speaker: str | None
    status: str
    probabilities: dict[str, float | None]


@dataclass(frozen=True)
class InfluenceScore:
    """The rolling influence of one person on another, as in influence.csv."""

    time_s: int
    source: str
    target: str
    weight: float | None
    gain: float | None
    gain_error: float | None
    beats_chance: bool
    strength: float | None
    strength_error: float | None
    verdict: str


Event = SpeechChange | SignalChange | Span | ClassScore | InfluenceScore | AlertChange


class EventStream:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._state = 0

    def of(self, update: Update) -> list[Event]:
        events: list[Event] = []
        for start, _, state in runs_of(update.activity, update.start):
            if state != self._state:
                events += self._changes(to_seconds(start), self._state, state)
                self._state = state
        for each in update.events:
            if each.kind in LOGGED:
                people = self._setup.name(each.speaker), self._setup.name(each.counterpart)
                times = to_seconds(each.start), to_seconds(each.end)
                events.append(Span(*LOGGED[each.kind], *times, *people))
        for at, label in update.markers:
            events.append(Span("marker", label, to_seconds(at), to_seconds(at), None))
        for moment, second in enumerate(update.seconds):
            events += self._scores(update, moment, second)
        return [*events, *update.alerts]

    def _changes(self, time_s: float, before: int, after: int) -> Iterator[Event]:
        if is_loss(after) != is_loss(before):
            yield SignalChange(time_s, is_loss(after))
        for speaker in sorted({*talkers(before)} ^ {*talkers(after)}):
            yield SpeechChange(time_s, self._setup.names[speaker], speaker in talkers(after))

    def _scores(self, update: Update, moment: int, second: int) -> Iterator[Event]:
        for model in self._setup.models:
            scores = update.scores[model.name]
            for subject, name in enumerate(self._setup.subjects(model)):
                status = Status(scores.status[moment, subject]).name.lower()
                values = map(number, scores.probability[moment, subject].tolist())
                by_class = dict(zip(model.classes, values, strict=True))
                yield ClassScore(second, model.name, name, status, by_class)
        if update.influence:
            for direction in directions(update.influence, moment, self._setup.names):
                yield InfluenceScore(second, *astuple(direction))
