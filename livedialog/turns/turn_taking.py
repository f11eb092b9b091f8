"""Turns, and the talkspurts that do not become one.

A      ##########..######..############..........
B      ...##.....##..........#######......#######
turns  AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA...BBBBBBB
          backchannels       a lost interruption
"""

from collections.abc import Mapping

from msgspec.structs import replace

from livedialog.turns.events import Kind, Onsets, Tracker, TurnEvent

_OUTCOMES: tuple[tuple[Kind, Kind], ...] = (
    ("response_unanswered", "response_answered"),
    ("initiation_unanswered", "initiation_answered"),
)


class TurnTracker(Tracker):
    """Judges each talkspurt when it ends or, if it is short, once it is clear who goes on."""

    _turn: TurnEvent | None = None  # without a counterpart, it is an initiation
    _undecided: tuple[TurnEvent, ...] = ()  # backchannels, if the turn's holder goes on

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        for speaker in before:
            if speaker not in after:
                self._spurt_ended(speaker, now, before, False, events)
        for spurt in self._undecided:
            if spurt.speaker in after or spurt.counterpart in after:
                self._decide(after, events)  # all of them

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        for speaker in before:
            self._spurt_ended(speaker, now, before, True, events)
        self._decide({}, events)
        if turn := self._turn:
            events.append(turn)
            if now - turn.end > self.thresholds.reply_within:
                events.append(_outcome(turn, answered=False))
        self._turn = None

    def _spurt_ended(
        self, speaker: int, now: int, onsets: Onsets, cut_off: bool, events: list[TurnEvent]
    ) -> None:
        start, turn = onsets[speaker], self._turn
        events.append(TurnEvent("talkspurt", start, now, speaker))
        short = now - start <= self.thresholds.backchannel_max
        other_start, other = now, None
        if len(onsets) > 1:
            other_start, other = min((at, who) for who, at in onsets.items() if who != speaker)
        if other_start <= start:  # wholly inside another's speech
            if other_start < start and not cut_off:
                kind: Kind = "backchannel" if short else "interruption_lost"
                events.append(TurnEvent(kind, start, now, speaker, other))
        elif short and not cut_off and turn and turn.speaker != speaker:
            self._undecided += (TurnEvent("backchannel", start, now, speaker, turn.speaker),)
        else:
            self._decide({}, events)
            self._take(speaker, start, now, events)

    def _decide(self, talking: Onsets, events: list[TurnEvent]) -> None:
        spurts, self._undecided, turn = self._undecided, (), self._turn
        resumed = talking.get(turn.speaker) if turn else None
        if turn and resumed and resumed - turn.end <= self.thresholds.backchannel_pause:
            events += spurts
        else:
            for spurt in spurts:
                self._take(spurt.speaker, spurt.start, spurt.end, events)

    def _take(self, speaker: int, start: int, end: int, events: list[TurnEvent]) -> None:
        """The talkspurt goes on with its speaker's turn, or starts one."""
        turn, answered = self._turn, None
        if turn and start - turn.end <= self.thresholds.reply_within:
            if turn.speaker == speaker:
                self._turn = TurnEvent("turn", turn.start, end, speaker, turn.counterpart)
                return
            answered = turn.speaker
        if turn:
            events += turn, _outcome(turn, answered is not None)
            if start < turn.end:
                events.append(TurnEvent("yield", start, turn.end, turn.speaker, speaker))
            if turn.end - start >= self.thresholds.interruption_min:
                events.append(TurnEvent("interruption_won", start, turn.end, speaker, turn.speaker))
        self._turn = TurnEvent("turn", start, end, speaker, answered)
        if turn and answered is not None:
            events.append(TurnEvent("response", turn.end, start, speaker, answered))
        else:
            events.append(TurnEvent("initiation", start, start, speaker))


def _outcome(turn: TurnEvent, answered: bool) -> TurnEvent:
    return replace(turn, kind=_OUTCOMES[turn.counterpart is None][answered])


class FloorTracker(Tracker):
    """Names each silence and overlap at the moment that it ends, in Heldner and Edlund's classes.

    A speaker keeps the floor until they are silent while another talks.

    A   ####.....####.........###################
    B   ................########.......###.......
            pause    gap      between  within
    """

    holder: int | None = None
    since: int = 0  # the latest change
    last_offsets: Mapping[int, int] = {}  # by responder
    _holder_replied: bool = False

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        self.holder, self._holder_replied = None, False

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        since, self.since, holder = self.since, now, self.holder
        if holder is None:
            self.holder = next(iter(after)) if len(after) == 1 else None
            return

        heir = holder if holder in after or not after else min(after, key=after.__getitem__)
        self.holder = heir
        silence = 0 if before else now - since
        for speaker, onset in before.items():
            if speaker != holder and speaker not in after:
                events.append(TurnEvent("overlap_within", onset, now, speaker, holder))
        if heir != holder:
            offset = before[heir] - now if heir in before else silence
            kind: Kind = "overlap_between" if offset < 0 else "gap"
            events.append(TurnEvent(kind, now - abs(offset), now, heir, holder))
            self.last_offsets = {**self.last_offsets, heir: offset}
        elif silence:
            events.append(TurnEvent("pause", since, now, holder))
        if silence >= self.thresholds.dead_air:
            events.append(TurnEvent("dead_air", since, now, holder))

        # LENA's pairs: speech that was counted as a reply cannot also invite one.
        if silence > self.thresholds.reply_within:
            self._holder_replied = False
        elif heir != holder:
            self._holder_replied = not self._holder_replied
            if self._holder_replied:
                events.append(TurnEvent("exchange", now, now, heir, holder))
