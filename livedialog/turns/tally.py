"""Finds the turn events as activity arrives, and keeps totals of them over spans and windows.

From the first unknown frame on, it also follows scenarios: tallies of their own, in which the
unknown time is filled in extreme ways. The bounds of a figure are its least and greatest in them.

    heard      A ####....????????###     B ....###.????????...
    silence    A ####............###     B ....###............
    A alone    A ####....###########     B ....###............
    by turns   A ####....##..##..###     B ....###...##..##...
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import groupby
from typing import NamedTuple, cast

from msgspec.structs import replace

from livedialog.frames import MAX_FRAMES, to_frames
from livedialog.turns.activity import (
    EXCLUDED,
    SILENCE,
    Activity,
    is_followed,
    is_loss,
    talkers,
    unknowns,
)
from livedialog.turns.events import Kind, Level, Onsets, Thresholds, Tracker, TurnEvent
from livedialog.turns.periods import Run, runs_of
from livedialog.turns.turn_taking import FloorTracker, TurnTracker
from livedialog.turns.waits import BargeInTracker, WaitTracker

Histogram = dict[int, int]  # how many events had each length in frames
People = tuple[int, ...] | range
INTERRUPTIONS: tuple[Kind, ...] = ("interruption_won", "interruption_lost")
BASELINE_S = 40  # of a person's speech, which takes them the first minute or two
_RESPONSES_TO_REJOIN = 4  # so long after a loss, every scenario finds the same events again


class Scenario(NamedTuple):
    """What may have happened in unknown time: joint states that repeat, each for `length`.

    Without states, whoever is unknown goes on as before: the likeliest course of a short loss.
    """

    states: tuple[int, ...]
    length: int = MAX_FRAMES

    def fill(self, run: Run, speakers: int, before: int) -> list[Run]:
        """`before` is the joint state of the frame before, as it was filled."""
        (start, end, state), size = run, self.length
        if not is_loss(state):
            return [run]
        known = sum(1 << each for each in talkers(state))
        hidden = sum(1 << each for each in unknowns(state, speakers))
        states = [known | guess & hidden for guess in self.states or (max(before, SILENCE),)]
        return [
            (max(at, start), min(at + size, end), states[at // size % len(states)])
            for at in range(start - start % size, end, size)
        ]


def scenarios(speakers: int) -> list[Scenario]:
    """Silence, everybody at once and each alone; quick turns, slow turns, and no change."""
    alone = tuple(1 << each for each in range(speakers))
    steady = [Scenario((state,)) for state in (SILENCE, sum(alone), *alone)]
    slow = tuple(state for each in alone for state in (each, SILENCE, SILENCE, SILENCE))
    turn = to_frames(1.2)  # just too long for a backchannel
    return [*steady, Scenario(alone, turn), Scenario(slow, turn), Scenario(())]


class Tally:
    """Runs the trackers, and feeds all `Totals` that were made on it.

    >>> tally = Tally(Thresholds(), speakers=2)
    >>> whole, second_minute = Totals(tally), Totals(tally, 6000, 12000)
    >>> events = tally.push(activity)
    """

    def __init__(self, thresholds: Thresholds, speakers: int, start: int = 0) -> None:
        self.thresholds, self.speakers, self.now = thresholds, speakers, start
        self.totals: list[Totals] = []
        self.scenarios: dict[Scenario, Tally] = {}
        self.first_levels: list[list[float]] = [[] for _ in range(speakers)]
        self._trackers: tuple[Tracker, ...] = (
            TurnTracker(thresholds),
            FloorTracker(thresholds),
            WaitTracker(thresholds, speakers, start),
            BargeInTracker(thresholds),
        )
        self._state = -MAX_FRAMES  # which no frame has
        self._unknown = tuple(range(speakers))
        self._onsets: Onsets = {}
        self._open: list[TurnEvent] | None = None
        self._lost_at = self._responses_to_rejoin = 0

    @property
    def floor(self) -> FloorTracker:
        return cast(FloorTracker, self._trackers[1])

    def push(self, activity: Activity, levels: Sequence[Level] = ()) -> list[TurnEvent]:
        """Return the events that this block decided."""
        events: list[TurnEvent] = []
        for lost, runs in groupby(runs_of(activity, self.now), lambda run: is_loss(run[2])):
            if lost and not self._responses_to_rejoin:
                self._part()
            while self._responses_to_rejoin and (run := next(runs, None)):
                events += self._take_apart(run)
            if rest := [*runs]:
                events += self._take_together(rest)
        for tally in (self, *self.scenarios.values()) if levels else ():
            for _, speaker, db in levels:
                if len(first := tally.first_levels[speaker]) < BASELINE_S:
                    first.append(db)
            for totals in tally.totals:
                totals.add([], [], levels)
        return events

    def open_events(self) -> list[TurnEvent]:
        """The events in progress, as if the conversation ended now."""
        if self._open is None:
            self._open = []
            for tracker in self._trackers:
                replace(tracker).end(self.now, self._onsets, self._open)
        return self._open

    def silence_so_far(self) -> int:
        """The length of the silence in progress, if someone has spoken before it."""
        return 0 if self._onsets or self.floor.holder is None else self.now - self.floor.since

    def _part(self) -> None:
        """Have the scenarios go their own ways, each with trackers of its own."""
        if not self.scenarios:
            own = scenarios(self.speakers)
            self.scenarios = {each: deepcopy(self, {id(self.totals): []}) for each in own}
            for totals in self.totals:
                totals.branch()
        for other in self.scenarios.values():
            other._go_on_from(self, tuple(map(replace, self._trackers)))
        self._responses_to_rejoin = _RESPONSES_TO_REJOIN

    def _take_apart(self, run: Run) -> list[TurnEvent]:
        for scenario, other in self.scenarios.items():
            other._follow(scenario.fill(run, self.speakers, other._state))
        events = self._follow([run])
        if is_loss(run[2]):
            self._lost_at, self._responses_to_rejoin = run[1], _RESPONSES_TO_REJOIN
        responses = sum(e.kind == "response" and e.start >= self._lost_at for e in events)
        self._responses_to_rejoin = max(self._responses_to_rejoin - responses, 0)
        for other in () if self._responses_to_rejoin else self.scenarios.values():
            other._go_on_from(self, self._trackers)
        return events

    def _take_together(self, runs: list[Run]) -> list[TurnEvent]:
        events = self._follow(runs)
        for other in self.scenarios.values():
            other._go_on_from(self, self._trackers)
            other._count(runs, events)
        return events

    def _go_on_from(self, other: "Tally", trackers: tuple[Tracker, ...]) -> None:
        self._state, self._unknown, self._onsets = other._state, other._unknown, other._onsets
        self._trackers = trackers

    def _follow(self, runs: list[Run]) -> list[TurnEvent]:
        """Nothing is measured across a moment at which somebody is lost or found."""
        events: list[TurnEvent] = []
        for now, _, state in runs:
            if state == self._state:
                continue
            self._state, unknown = state, unknowns(state, self.speakers) if state < 0 else ()
            if unknown != self._unknown:
                for tracker in self._trackers if len(self._unknown) <= self.speakers - 2 else ():
                    tracker.cut_off(now, self._onsets, events)
                self._onsets, self._unknown = {}, unknown
            if state >= 0 or is_followed(state, self.speakers):
                before = self._onsets
                after = self._onsets = {each: before.get(each, now) for each in talkers(state)}
                for tracker in self._trackers:
                    tracker.change(now, before, after, events)
        self._count(runs, events)
        return events

    def _count(self, runs: list[Run], events: list[TurnEvent]) -> None:
        self.now, self._open = runs[-1][1], None
        for totals in self.totals:
            totals.add(runs, events, ())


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
