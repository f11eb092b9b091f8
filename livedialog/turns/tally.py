"""Turn events as activity arrives, and their totals over any span or a rolling window."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from livedialog.frames import MAX_FRAMES
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.events import Kind, Thresholds, TurnEvent
from livedialog.turns.floor import FloorTracker
from livedialog.turns.periods import segment
from livedialog.turns.turn_taking import TurnTracker

Histogram = Counter[int]  # how many events had each length in frames
Run = tuple[int, int, int]  # of one joint state: first frame, frame after the last, state


class Tally:
    """Finds the turn events, and keeps up to date all `Totals` that were made on it.

    >>> tally = Tally(Thresholds(), speakers=2)
    >>> whole, second_minute = Totals(tally), Totals(tally, 6000, 12000)
    """

    def __init__(self, thresholds: Thresholds, speakers: int, start: int = 0) -> None:
        self.thresholds, self.speakers, self.now = thresholds, speakers, start
        self.totals: list[Totals] = []
        self.last_offset: list[int | None] = [None] * speakers  # by responder
        self.floor, self._turns = FloorTracker(thresholds), TurnTracker(thresholds)
        self._state = MISSING
        self._open: list[TurnEvent] | None = None

    def push(self, activity: Activity) -> list[TurnEvent]:
        """Return the events that this block decided."""
        events: list[TurnEvent] = []
        periods = segment(activity, self.now)
        columns = (periods.start.tolist(), periods.end.tolist(), periods.state.tolist())
        runs: list[Run] = list(zip(*columns, strict=True))
        for start, _, state in runs:
            if state != self._state:
                self._state = state
                self._turns.change(start, state, events)
                self.floor.change(start, state, events)
        self.now, self._open = self.now + len(activity), None
        for event in events:
            if event.kind in ("gap", "overlap_between"):
                self.last_offset[event.speaker] = event.length * (1 if event.kind == "gap" else -1)
        for totals in self.totals:
            totals.add(runs, events)
        return events

    def open_events(self) -> list[TurnEvent]:
        """The turns in progress, as if they ended now."""
        if self._open is None:
            self._open = self._turns.if_ended(self.now)
        return self._open


class Totals:
    """The time in each joint state from `start` to `end`, and the events that begin there."""

    def __init__(self, tally: Tally, start: int = 0, end: int = MAX_FRAMES) -> None:
        self.tally, self.start, self.end = tally, start, end
        self.frames: Counter[int] = Counter()  # by joint state
        self._lengths: defaultdict[Kind, Counter[tuple[int, int | None, int]]]
        self._lengths = defaultdict(Counter)  # by speaker, counterpart and length
        tally.totals.append(self)

    @property
    def span(self) -> tuple[int, int]:
        """The frames that have been counted."""
        end = max(min(self.end, self.tally.now), self.start)
        return end - self.frames.total(), end

    def add(self, runs: list[Run], events: list[TurnEvent]) -> None:
        if runs and runs[0][0] < self.end and runs[-1][1] > self.start:
            for start, end, state in runs:
                self.frames[state] += max(min(end, self.end) - max(start, self.start), 0)
        for kind, start, end, speaker, counterpart in events:
            if self.start <= start < self.end:
                self._lengths[kind][speaker, counterpart, end - start] += 1

    def lengths(self, kind: Kind, speakers: Iterable[int], toward: int | None = None) -> Histogram:
        """Of these speakers' events, open ones included; `toward` picks one counterpart."""
        still_open = [
            ((event.speaker, event.counterpart, event.length), 1)
            for event in self.tally.open_events()
            if event.kind == kind and self.start <= event.start < self.end
        ]
        lengths: Histogram = Counter()
        for (speaker, counterpart, length), times in (*self._lengths[kind].items(), *still_open):
            if speaker in speakers and toward in (None, counterpart):
                lengths[length] += times
        return lengths


class RollingTotals(Totals):
    """What was pushed in the last `window` frames, which must be a whole number of blocks."""

    def __init__(self, tally: Tally, window: int) -> None:
        super().__init__(tally)
        self._window = window
        self._blocks: deque[tuple[int, list[Run], list[TurnEvent]]] = deque()

    def add(self, runs: list[Run], events: list[TurnEvent]) -> None:
        super().add(runs, events)
        self._blocks.append((self.tally.now, runs, events))
        while self._blocks[0][0] <= self.tally.now - self._window:
            _, runs, events = self._blocks.popleft()
            for start, end, state in runs:
                self.frames[state] -= end - start
            for event in events:
                self._lengths[event.kind] -= {(event.speaker, event.counterpart, event.length): 1}
