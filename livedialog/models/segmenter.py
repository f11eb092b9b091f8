"""The incremental SCP segmenter, which feeds every model.

A steady conversational period (SCP) ends whenever anybody starts or stops.

    A        #######......####
    B        .....#####.......
    periods  |----|-|--|--|---|

Scores are kept on a grid of whole seconds, so that they do not depend on the size of the blocks.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.turns.activity import MISSING, NO_ACTIVITY, Activity
from livedialog.turns.periods import segment
from livedialog.turns.smoothing import Smoother, TimingRules

_NO_LIMIT = 1 << 40


class WholeSeconds:
    """Holds back the frames of a second until it is complete."""

    def __init__(self) -> None:
        self._held = NO_ACTIVITY

    def push(self, activity: Activity) -> Activity:
        frames = np.concatenate((self._held, activity)) if len(self._held) else activity
        whole = len(frames) - len(frames) % FRAMES_PER_SECOND
        self._held = frames[whole:].copy()
        return frames[:whole]


class PeriodBlock(NamedTuple):
    """Some whole seconds as periods: the one that was open before, then each that began in them."""

    activity: Activity
    start: Ints  # frames, from the start of the block
    state: Activity
    open: Ints  # which period is open after each second
    which: Ints  # the periods that closed, which are all but the last; then those of `open`
    length: Ints  # of each of `which`, so far

    @property
    def closed(self) -> int:
        return len(self.start) - 1


class ScpSegmenter:
    """Applies timing rules and cuts SCPs, `rules.delay` frames behind each whole second.

    A period is also closed after `longest_period` frames, or `longest_silence` if nobody talks.
    A long one then counts for its length, and no score waits for it. 0 sets no limit.

    With `two_chains`, the states are those of two chains, whatever the number of speakers: a new
    voice takes the chain that has been free longest.
    """

    def __init__(
        self,
        rules: TimingRules,
        speakers: int = 2,
        longest_period: int = 0,
        longest_silence: int = 0,
        two_chains: bool = False,
    ) -> None:
        self._seconds, self._smoother = WholeSeconds(), Smoother(rules, speakers)
        # With this lead-in, the smoother gives back as many frames as it is given.
        self._smoother.push(np.full(rules.delay, MISSING, np.int16))
        self._delay, self._longest = rules.delay, (longest_period, longest_silence)
        self._seats = _Seats(0, 0, 0) if two_chains and speakers > 2 else None
        self._start, self._state = -1, np.array([MISSING], np.int16)  # of the open period
        # Pushed last, these flush a part of a second and close the open period.
        self.closing = np.full(FRAMES_PER_SECOND + rules.delay + 1, MISSING, np.int16)

    def push(self, activity: Activity) -> PeriodBlock:
        activity = self._seconds.push(activity)
        if self._delay:
            activity = self._smoother.push(activity)
        frames = np.concatenate((self._state, self._on_chains(activity)))
        begins = np.concatenate(([True], frames[1:] != frames[:-1])).nonzero()[0]
        start, state = begins - 1, frames[begins]
        start[0] = self._start
        if any(self._longest):
            start, state = cut_long(start, state, len(activity), *self._longest)
        self._start, self._state = start[-1] - len(activity), state[-1:]
        seconds = np.arange(FRAMES_PER_SECOND, len(activity) + 1, FRAMES_PER_SECOND)
        end = np.concatenate((start[1:], seconds))
        which = start[1:].searchsorted(end)
        return PeriodBlock(
            activity, start, state, which[len(start) - 1 :], which, end - start[which]
        )

    def _on_chains(self, activity: Activity) -> Activity:
        if not self._seats:
            return activity
        periods, states = segment(activity), []
        for state in periods.state.tolist():
            self._seats, on_chains = _seated(self._seats, state)
            states.append(on_chains)
        return np.array(states, np.int16).repeat(periods.length)


def cut_long(
    start: Ints, state: Activity, end: int, longest_period: int, longest_silence: int
) -> tuple[Ints, Activity]:
    """The starts and states of periods, with the long ones in pieces.

    >>> cut_long(np.array([0, 120]), np.array([1, 0]), 300, longest_period=50, longest_silence=0)
    (array([  0,  50, 100, 120]), array([1, 1, 1, 0]))
    """
    longest = np.where(state, longest_period or _NO_LIMIT, longest_silence or _NO_LIMIT)
    pieces = -((start - np.concatenate((start[1:], [end]))) // longest)
    return stepped(start, longest, pieces), state.repeat(pieces)


def stepped(first: Ints, step: Ints | int, count: Ints) -> Ints:
    """For each of `first`, `count` values that rise from it by `step`, end to end."""
    steps = np.full(len(first), step).repeat(count)
    origin = first - step * (np.add.accumulate(count) - count)
    return np.asarray(origin.repeat(count) + steps * np.arange(len(steps)))


class _Seats(NamedTuple):
    first: int  # the voice on each chain, as its bit
    second: int
    idle: int  # the chain that has been free longest


@cache
def _seated(seats: _Seats, state: int) -> tuple[_Seats, int]:
    """The seats once these voices talk, and the joint state of the two chains."""
    if state == MISSING:
        return seats, state
    voices, waiting = [seats.first, seats.second], state & ~(seats.first | seats.second)
    for chain in (seats.idle, 1 - seats.idle):
        if waiting and not state & voices[chain]:
            voices[chain] = waiting & -waiting
            waiting -= voices[chain]
    first, second = (bool(state & voice) for voice in voices)
    idle = seats.idle if first == second else int(first)
    return _Seats(voices[0], voices[1], idle), first + 2 * second
