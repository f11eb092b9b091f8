"""Finds the turn events as activity arrives, and keeps their totals up to date.

From the first unknown frame on, it also follows scenarios: tallies of their own, in which the
unknown time is filled in extreme ways. The bounds of a figure are its least and greatest in them.

    heard      A ####....????????###     B ....###.????????...
    silence    A ####............###     B ....###............
    A alone    A ####....###########     B ....###............
    by turns   A ####....##..##..###     B ....###...##..##...
"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, cast

from msgspec.structs import replace

from livedialog.frames import MAX_FRAMES, to_frames
from livedialog.turns.activity import SILENCE, Activity, is_followed, is_loss, talkers, unknowns
from livedialog.turns.events import Level, Onsets, Thresholds, Tracker, TurnEvent
from livedialog.turns.periods import Run, runs_of
from livedialog.turns.turn_taking import FloorTracker, TurnTracker
from livedialog.turns.waits import BargeInTracker, WaitTracker

if TYPE_CHECKING:
    from livedialog.turns.totals import Totals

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
        self.first_word = self.last_word = MAX_FRAMES
        self.margins: list[tuple[int, int]] = []  # silences before the first, and after the last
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
        margins = self.margins
        for start, end, state in runs:
            if talkers(state):
                self.first_word = start if start < self.first_word else self.first_word
                self.last_word = end
                while margins and margins[-1][0] > self.first_word:
                    margins.pop()
            elif state == SILENCE or is_followed(state, self.speakers):
                goes_on = margins and margins[-1][1] == start
                margins.append((margins.pop()[0] if goes_on else start, end))
        self.now, self._open = runs[-1][1], None
        for totals in self.totals:
            totals.add(runs, events, ())
