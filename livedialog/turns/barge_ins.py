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
_AT_ONCE = to_frames(1)
_INSISTENT = 3  # short tries in a row, as in "stop, stop, stop"


class _Attempt(NamedTuple):
    talker: int
    newcomer: int
    start: int
    in_pause: bool  # the talker had only just begun, in a pause of the newcomer's
    tries: int = 1  # talkspurts of the newcomer; a long one counts as insistent
    end: int | None = None  # of the newcomer's latest talkspurt
    stop: int | None = None  # of the talker's speech


class BargeInTracker(Tracker):
    """An event belongs to the talker, and runs from the newcomer's start to the talker's stop."""

    _attempts: tuple[_Attempt, ...] = ()
    _last_stop = (-1, 0)  # who last left a silence, and when

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        if not after and len(before) == 1:
            self._last_stop = (next(iter(before)), now)
        if not self._attempts and len(after) < 2:
            return
        going_on = [self._follow(each, now, before, after, events) for each in self._attempts]
        attempts = [attempt for attempt in going_on if attempt]
        newcomers = after.keys() - before.keys() if len(after) > 1 else ()
        for newcomer in newcomers:
            talker = min(
                (each for each in after if each in before), key=after.__getitem__, default=None
            )
            # Neither a second try nor a talker who goes on after a breath is a new barge-in.
            if talker is not None and all({talker, newcomer} != {*each[:2]} for each in attempts):
                paused, since = self._last_stop
                in_pause = paused == newcomer and now - since <= self.thresholds.backchannel_pause
                attempts.append(
                    _Attempt(talker, newcomer, now, in_pause and after[talker] >= since)
                )
        self._attempts = tuple(attempts)

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        for attempt in self._attempts:
            if attempt.stop is not None or now - attempt.start > _IN_ANSWER:
                self._judge(self._heard_until(attempt, now, before), now, events)
        self._attempts, self._last_stop = (), (-1, 0)

    def _follow(
        self, attempt: _Attempt, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]
    ) -> _Attempt | None:
        """The attempt as it now stands, or None once it is over."""
        talker, newcomer, _, _, tries, end, stop = attempt
        attempt = self._heard_until(attempt, now, before)
        silent = 0 if stop is None else now - stop
        if end and newcomer in after:  # the newcomer starts again
            if not stop and (tries >= _INSISTENT or now - end <= _AT_ONCE):
                return attempt._replace(tries=tries + 1, end=None)
            if stop:
                self._judge(attempt, now, events)
            return None
        enough = _BREATH if end else self.thresholds.backchannel_pause
        if stop and (silent >= enough or not (end or newcomer in after)):
            self._judge(attempt, now, events)
            return None
        return attempt._replace(
            end=None if newcomer in after else attempt.end,
            stop=None if talker in after else stop or now,
        )

    def _heard_until(self, attempt: _Attempt, now: int, before: Onsets) -> _Attempt:
        if attempt.newcomer not in before:
            return attempt
        is_long = now - before[attempt.newcomer] > self.thresholds.backchannel_max
        return attempt._replace(end=now, tries=max(attempt.tries, _INSISTENT * is_long))

    def _judge(self, attempt: _Attempt, now: int, events: list[TurnEvent]) -> None:
        talker, newcomer, start, in_pause, tries, end, stop = attempt
        stopped = stop is not None and stop <= max(end or now, start + _IN_ANSWER)
        if stopped or tries >= _INSISTENT:
            kind: Kind = "barge_in_stopped" if stopped else "barge_in_ignored"
            events.append(TurnEvent(kind, start, stop or now, talker, newcomer))
        if in_pause and tries >= _INSISTENT:
            events.append(TurnEvent("false_start", start, stop or now, talker, newcomer))
