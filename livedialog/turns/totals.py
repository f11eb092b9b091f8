"""Histograms of turn events and of time in each joint state, over a span or a rolling window."""

from collections import defaultdict, deque
from collections.abc import Sequence
from copy import deepcopy
from functools import partial

from livedialog.frames import MAX_FRAMES
from livedialog.turns.activity import EXCLUDED, is_followed, is_loss, talkers, unknowns
from livedialog.turns.events import Kind, Level, TurnEvent
from livedialog.turns.periods import Run
from livedialog.turns.tally import Tally

Histogram = dict[int, int]  # how many events had each length in frames
People = tuple[int, ...] | range
INTERRUPTIONS: tuple[Kind, ...] = ("interruption_won", "interruption_lost")


class Totals:
    """The frames from `start` to `end`, and the events that begin in them. So spans add up."""

    def __init__(self, tally: Tally, start: int = 0, end: int = MAX_FRAMES) -> None:
        self.tally, self.start, self.end = tally, start, end
        self.frames: dict[int, int] = defaultdict(int)  # by joint state
        self.levels = [[0.0, 0] for _ in range(tally.speakers)]  # the sum in dB, and the seconds
        self.contested_moment = 0  # the interruptions' lengths times their starts, for a trend
        self.scenarios: list[Totals] = []  # the same span in each of the tally's
        # By kind, then by speaker and counterpart.
        self._lengths: dict[Kind, dict[tuple[int, int | None], Histogram]]
        self._lengths = defaultdict(partial(defaultdict, dict))
        self._longest: dict[tuple[Kind, int], TurnEvent] = {}  # by kind and speaker
        self._answers: dict[object, Histogram] = {}  # many measures ask the same
        tally.totals.append(self)
        self.branch()

    @property
    def span(self) -> tuple[int, int]:
        """The frames that have been counted."""
        end = max(min(self.end, self.tally.now), self.start)
        return end - sum(self.frames.values()), end

    @property
    def duration(self) -> int:
        return sum(self.frames.values()) - self.frames.get(EXCLUDED, 0)

    @property
    def heard(self) -> int:
        """The frames in which turns could be followed."""
        return sum(n for state, n in self.frames.items() if is_followed(state, self.tally.speakers))

    @property
    def conversation_time(self) -> int:
        """Those of them from the session's first word to its last, which rates go by."""
        start, end = self.span
        return self.heard - sum(max(min(b, end) - max(a, start), 0) for a, b in self._margins())

    def missing(self, people: People) -> int:
        """The frames in which any of these people is unknown."""
        lost = ((state, n) for state, n in self.frames.items() if is_loss(state))
        return sum(n for state, n in lost if {*unknowns(state, self.tally.speakers)} & {*people})

    def talk(self, people: Sequence[int], with_all_known: bool = False) -> int:
        states = [each for each in self.frames.items() if each[0] > 0 or not with_all_known]
        return sum(frames for state, frames in states for each in talkers(state) if each in people)

    def lengths(self, kinds: Sequence[Kind], people: People, toward: People | None) -> Histogram:
        """Of these people's events toward these others, or anyone; open ones included."""
        if (known := self._answers.get(asked := (kinds, people, toward))) is not None:
            return known
        parts = [part for kind in kinds for part in self._lengths[kind].items()]
        for event in self.open_events(kinds):
            parts.append(((event.speaker, event.counterpart), {event.length: 1}))
        known = self._answers[asked] = {}
        for (speaker, other), part in parts:
            if speaker in people and (toward is None or other in toward):
                known.update({n: known.get(n, 0) + part[n] for n in part} if known else part)
        return known

    def open_events(self, kinds: Sequence[Kind]) -> list[TurnEvent]:
        events = self.tally.open_events()
        return [e for e in events if e.kind in kinds and self.start <= e.start < self.end]

    def longest(self, kinds: Sequence[Kind], speaker: int | None) -> TurnEvent | None:
        """Among these events of one speaker, or of all."""
        found = (*self.open_events(kinds), *self._longest.values())
        wanted = (e for e in found if e.kind in kinds and speaker in (None, e.speaker))
        return max(wanted, key=lambda event: event.length, default=None)

    def twin(self, tally: Tally | None = None) -> "Totals":
        """New totals with all that these hold, which go on by themselves, on this tally or that."""
        twin = deepcopy(self, {id(self.tally): tally or self.tally, id(self.scenarios): []})
        twin.scenarios = [each.twin() for each in self.scenarios]
        twin.tally.totals.append(twin)
        return twin

    def branch(self) -> None:
        self.scenarios = [self.twin(each) for each in self.tally.scenarios.values()]

    def close(self, end: int) -> None:
        """End the span at a frame that has not been counted yet."""
        for each in (self, *self.scenarios):
            each.end = end

    def add(
        self, runs: list[Run], events: list[TurnEvent], levels: Sequence[Level], sign: int = 1
    ) -> None:
        first, last = self.start, self.end
        self._answers.clear()
        for start, end, state in runs:
            if (inside := (end if end < last else last) - (start if start > first else first)) > 0:
                self.frames[state] += sign * inside
        for event in events:
            if first <= event.start < last:
                kind, speaker, length = event.kind, event.speaker, event.end - event.start
                counts = self._lengths[kind][speaker, event.counterpart]
                if times := counts.pop(length, 0) + sign:
                    counts[length] = times
                best = self._longest.get((kind, speaker))
                if length > (best.end - best.start if best else 0):
                    self._longest[kind, speaker] = event
                if kind in INTERRUPTIONS:
                    self.contested_moment += sign * length * event.start
        for frame, speaker, db in levels:
            if first <= frame < last:
                self.levels[speaker][0] += sign * db
                self.levels[speaker][1] += sign

    def _margins(self) -> list[tuple[int, int]]:
        return self.tally.margins


class RollingTotals(Totals):
    """What was pushed in the last `window` frames, to the nearest whole block."""

    def __init__(self, tally: Tally, window: int) -> None:
        self._window = window
        self._blocks: deque[tuple[int, list[Run], list[TurnEvent], Sequence[Level]]] = deque()
        super().__init__(tally)

    def add(
        self, runs: list[Run], events: list[TurnEvent], levels: Sequence[Level], sign: int = 1
    ) -> None:
        super().add(runs, events, levels)
        self._blocks.append((self.tally.now, runs, events, levels))
        while self._blocks[0][0] <= self.tally.now - self._window:
            super().add(*self._blocks.popleft()[1:], -1)

    def longest(self, kinds: Sequence[Kind], speaker: int | None) -> None:
        """It may have left the window."""

    def _margins(self) -> list[tuple[int, int]]:
        """A silence in progress counts: the conversation is not over."""
        return [span for span in self.tally.margins if span[0] < self.tally.first_word]
