"""Turns, and the talkspurts that do not become one.

A      ##########..######..############..........
B      ...##.....##..........#######......#######
turns  AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA...BBBBBBB
          backchannels       a lost interruption
"""

from copy import copy

from livedialog.turns.activity import MISSING, talkers
from livedialog.turns.events import Kind, Thresholds, TurnEvent


class TurnTracker:
    """Judges each talkspurt when it ends or, if it is short, once it is clear who goes on."""

    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._onsets: dict[int, int] = {}  # of those who talk now
        self._turn: TurnEvent | None = None
        self._undecided: tuple[TurnEvent, ...] = ()  # backchannels, if the turn's holder goes on

    def change(self, now: int, state: int, events: list[TurnEvent]) -> None:
        """The joint state becomes `state` at frame `now`. MISSING ends the turn in progress."""
        before, cut_off = self._onsets, state == MISSING
        talking = self._onsets = {speaker: before.get(speaker, now) for speaker in talkers(state)}
        for speaker in before:
            if speaker not in talking:
                self._spurt_ended(speaker, now, before, cut_off, events)
        if self._undecided and (
            cut_off
            or any(s.speaker in talking or s.counterpart in talking for s in self._undecided)
        ):
            self._decide(events)
        if cut_off and self._turn:
            events.append(self._turn)
            self._turn = None

    def if_ended(self, now: int) -> list[TurnEvent]:
        """The events still open, were the conversation to end now. Changes no state."""
        events: list[TurnEvent] = []
        copy(self).change(now, MISSING, events)
        return events

    def _spurt_ended(
        self, speaker: int, now: int, onsets: dict[int, int], cut_off: bool, events: list[TurnEvent]
    ) -> None:
        start, turn = onsets[speaker], self._turn
        short = now - start <= self._thresholds.backchannel_max
        other_start, other = min(
            ((onset, who) for who, onset in onsets.items() if who != speaker), default=(now, None)
        )
        if other_start <= start:  # wholly inside another's speech
            if other_start < start and not cut_off:
                kind: Kind = "backchannel" if short else "interruption_lost"
                events.append(TurnEvent(kind, start, now, speaker, other))
        elif short and not cut_off and turn and turn.speaker != speaker:
            self._undecided += (TurnEvent("backchannel", start, now, speaker, turn.speaker),)
        else:
            self._decide(events)
            self._take(speaker, start, now, events)

    def _decide(self, events: list[TurnEvent]) -> None:
        spurts, self._undecided, turn = self._undecided, (), self._turn
        resumed = self._onsets.get(turn.speaker) if turn else None
        if turn and resumed and resumed - turn.end <= self._thresholds.backchannel_pause:
            events += spurts
        else:
            for spurt in spurts:
                self._take(spurt.speaker, spurt.start, spurt.end, events)

    def _take(self, speaker: int, start: int, end: int, events: list[TurnEvent]) -> None:
        """The talkspurt goes on with its speaker's turn, or starts one."""
        turn = self._turn
        if turn and turn.speaker == speaker and start - turn.end <= self._thresholds.reply_within:
            self._turn = turn._replace(end=end)
            return
        if turn:
            events.append(turn)
            if start < turn.end:
                events.append(TurnEvent("yield", start, turn.end, turn.speaker, speaker))
            if turn.end - start >= self._thresholds.interruption_min:
                events.append(TurnEvent("interruption_won", start, turn.end, speaker, turn.speaker))
        answered = turn.speaker if turn and turn.speaker != speaker else None
        self._turn = TurnEvent("turn", start, end, speaker, answered)
