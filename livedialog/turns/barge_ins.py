"""Barge-ins: someone starts while another talks. Does the talker stop, and how soon?

agent   #########.......    ################    ################
caller  .....########...    ....######......    ....##..........
             |--| stopped       ignored             a backchannel
"""

from typing import NamedTuple

from livedialog.frames import to_frames
from livedialog.turns.events import Kind, TurnEvent
from livedialog.turns.tracker import Onsets, Tracker

_IN_ANSWER = to_frames(2)  # a stop this soon after even one word is taken as an answer to it
_BREATH = to_frames(0.7)  # a shorter silence is a pause between sentences, and no stop


class _Attempt(NamedTuple):
    talker: int
    newcomer: int
    start: int
    end: int | None = None  # of the newcomer's talkspurt
    stop: int | None = None  # of the talker's speech


class BargeInTracker(Tracker):
    """An event belongs to the talker, and runs from the newcomer's start to the talker's stop."""

    _attempts: tuple[_Attempt, ...] = ()

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        if not self._attempts and len(after) < 2:
            return
        going_on = [self._follow(attempt, now, after, events) for attempt in self._attempts]
        attempts = [attempt for attempt in going_on if attempt]
        earlier = [speaker for speaker in after if speaker in before]
        talker = min(earlier, key=after.__getitem__, default=None)
        for newcomer in after.keys() - before.keys():
            # Neither a second try nor a talker who goes on after a breath is a new barge-in.
            if talker is not None and all({talker, newcomer} != {*each[:2]} for each in attempts):
                attempts.append(_Attempt(talker, newcomer, now))
        self._attempts = tuple(attempts)

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        for attempt in self._attempts:
            if attempt.stop is not None or now - attempt.start > _IN_ANSWER:
                self._judge(attempt, now, events)
        self._attempts = ()

    def _follow(
        self, attempt: _Attempt, now: int, talking: Onsets, events: list[TurnEvent]
    ) -> _Attempt | None:
        """The attempt as it now stands, or None once it is over."""
        talker, newcomer, start, end, stop = attempt
        end = end or (None if newcomer in talking else now)
        if stop and (now - stop >= _BREATH or end == now):
            self._judge(attempt._replace(end=end), now, events)
            return None
        if end and end - start <= self.thresholds.backchannel_max and talking.get(newcomer) == now:
            if stop:  # the newcomer takes the floor that their word won
                self._judge(attempt._replace(end=end), now, events)
            return None
        return attempt._replace(end=end, stop=None if talker in talking else stop or now)

    def _judge(self, attempt: _Attempt, now: int, events: list[TurnEvent]) -> None:
        start, end, stop = attempt.start, attempt.end or now, attempt.stop or now
        stopped = attempt.stop is not None and stop <= max(end, start + _IN_ANSWER)
        if stopped or end - start > self.thresholds.backchannel_max:
            kind: Kind = "barge_in_stopped" if stopped else "barge_in_ignored"
            events.append(TurnEvent(kind, start, stop, attempt.talker, attempt.newcomer))
