"""Who owes the next move, and for how long, as a voice agent's caller lives through it.

When one person stops, the other owes an answer. When one comes in, the other owes silence.

caller  ######........##........................######.........##.............
agent   ....................###......##################....######......#######
              |-------------|  first sound      |-----| stop   ^ false stop
              |----------------------|  wait
                     "hello?"  a filler
"""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from livedialog.frames import to_frames
from livedialog.turns.events import Kind, Onsets, Tracker, TurnEvent

_OPENING = to_frames(1)  # a silence in which the other could have begun
_CLICK = to_frames(0.2)  # no word is shorter
_LATE_AUDIO = to_frames(15)  # so much may be missing at the start, and a greeting still be timed


def _is_break(speech: int, silence: int) -> bool:
    """Whether the speaker broke off. The longer they spoke, the longer they may pause."""
    return silence >= _OPENING and 2 * silence >= speech


def _first_to_start(talking: Onsets) -> int | None:
    """Speech that ends before this person's does lies wholly inside it, and changes nothing."""
    if len(talking) < 2:
        return next(iter(talking), None)
    first, second, *_ = sorted(talking, key=talking.__getitem__)
    return first if talking[first] < talking[second] else None


class WaitTracker(Tracker):
    """A wait belongs to the one who owes the answer; its counterpart is the one who waited."""

    _speakers: int
    _start: int  # from which greetings are timed
    _greeted: frozenset[int] = frozenset()
    _speaker: int | None = None  # who spoke last
    _partner: int = 0  # who spoke before them
    _began: int = 0  # the speaker's speech since the last opening
    _stopped: int = 0
    _due: int | None = None  # the end of their first turn that got no reply
    _breaks: tuple[int, int] = (0, 0)  # where they first broke off, and for how long in all
    _patience: int = 0  # after a silence this long, they had got no reply
    _reply: TurnEvent | None = None  # the wait that their speech ended, unless it proves a filler
    _after_filler: bool = False
    _word: tuple[int, int, int] | None = None  # a listener's, which may be a backchannel

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        if len(self._greeted) < self._speakers:
            new, self._greeted = after.keys() - self._greeted, self._greeted.union(after)
            events += [TurnEvent("greeting", self._start, now, each) for each in sorted(new)]
        if before and (first := _first_to_start(before)) is not None and first not in after:
            self._talkspurt(first, before[first], now, events)

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        self._close(now, before, events)
        if self._greeted or now - self._start >= _LATE_AUDIO:
            self._greeted = frozenset(range(self._speakers))
        self._start, self._speaker = now, None

    def end(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        """Also gives what is `owed` now, and a wait in which an agent may still be `stalling`."""
        events += self._close(now, before, events)

    def _close(self, now: int, before: Onsets, events: list[TurnEvent]) -> list[TurnEvent]:
        if (first := _first_to_start(before)) is not None:
            self._talkspurt(first, before[first], now, events)
        self._take_word(events)
        if (speaker := self._speaker) is None:
            return []
        stalling = self._reply if self._after_filler else None
        self._settle(events)
        self._count_silence(now)
        owed = TurnEvent("owed", self._due or self._stopped, now, self._owing(speaker), speaker)
        if owed.length > self.thresholds.hang_up:
            events.append(replace(owed, kind="wait_unanswered"))
        if now - self._stopped > self.thresholds.hang_up:
            events.append(TurnEvent("lull", self._stopped, now, speaker))
        return [owed, replace(stalling, kind="stalling")] if stalling else [owed]

    def _talkspurt(self, speaker: int, start: int, end: int, events: list[TurnEvent]) -> None:
        if speaker == self._speaker and start - self._stopped < _OPENING:
            self._word = None
        self._take_word(events)
        if speaker == self._speaker:
            self._go_on(speaker, start, end, events)
        elif end - start <= self.thresholds.backchannel_max:
            self._word = speaker, start, end
        else:
            self._take_turn(speaker, start, end, events)

    def _take_word(self, events: list[TurnEvent]) -> None:
        if self._word:
            (speaker, start, end), self._word = self._word, None
            is_aside = start < self._stopped or end - start < _CLICK
            self._take_turn(speaker, start, end, events)
            if is_aside:  # an "mhm" over the last words asks for nothing
                self._patience = self.thresholds.reply_within

    def _take_turn(self, speaker: int, start: int, end: int, events: list[TurnEvent]) -> None:
        self._settle(events)
        if (waiting := self._speaker) is not None:
            self._note_lull(waiting, start, events)
            due = min(self._due or self._stopped, start)
            events.append(TurnEvent("first_sound", due, start, speaker, waiting))
            self._reply, self._partner = TurnEvent("wait", due, start, speaker, waiting), waiting
        self._speaker, self._began, self._stopped = speaker, start, end
        self._due, self._breaks, self._after_filler = None, (0, 0), False
        self._patience = self.thresholds.unanswered_after
        self._settle_answer(events)

    def _go_on(self, speaker: int, start: int, end: int, events: list[TurnEvent]) -> None:
        """Going on after a silence shows that they had no reply, or had not yet given theirs."""
        silence = start - self._stopped
        if silence >= _OPENING:
            if self._reply and _is_break(self._stopped - self._reply.end, silence):
                self._reply, self._after_filler = replace(self._reply, end=start), True
            if silence >= self._patience:
                owing = self._owing(speaker)
                events.append(TurnEvent("prompt_unanswered", self._stopped, start, owing, speaker))
            self._note_lull(speaker, start, events)
            self._count_silence(start)
            self._began = start
        self._stopped, self._patience = end, self.thresholds.unanswered_after
        self._settle_answer(events)

    def _count_silence(self, until: int) -> None:
        """One long silence starts the clock, and so do short breaks that add up."""
        silence, (first, broken) = until - self._stopped, self._breaks
        if _is_break(self._stopped - self._began, silence):
            first, broken = self._breaks = first or self._stopped, broken + silence
        if broken > self.thresholds.reply_within:
            self._due = min(self._due or first, first)
        elif silence >= self._patience:
            self._due = self._due or self._stopped

    def _note_lull(self, speaker: int, until: int, events: list[TurnEvent]) -> None:
        if until - self._stopped >= self.thresholds.unanswered_after:
            events.append(TurnEvent("lull", self._stopped, until, speaker))

    def _settle_answer(self, events: list[TurnEvent]) -> None:
        if self._reply and self._stopped - self._reply.end > self.thresholds.filler_max:
            self._settle(events)

    def _settle(self, events: list[TurnEvent]) -> None:
        if self._reply:
            events.append(self._reply)
        self._reply = None

    def _owing(self, waiting: int) -> int:
        return self._partner if self._partner != waiting else int(not waiting)


_REACTION = to_frames(0.15)  # a stop that comes sooner after a word was not caused by it
_IN_ANSWER = to_frames(1.5)  # nor was one that comes later
_BREATH = to_frames(0.7)  # a shorter silence is a pause between sentences, and no stop
_MARGIN = to_frames(0.05)  # nor is one that is within this of the talker's own pauses
_BETWEEN_WORDS = to_frames(0.5)
_ECHO = to_frames(1.2)  # a voice so soon after the first words may be their echo, not yet learnt
_INSISTENT = 3  # short tries in a row, as in "stop, stop, stop"


class _Attempt(msgspec.Struct, frozen=True):
    talker: int
    newcomer: int
    first: int  # the start of the newcomer's first try
    start: int  # and of the words that count
    in_pause: bool  # the talker had only just begun, in a pause of the newcomer's
    tries: int = 1
    spoken: int = 0  # frames since `start`
    end: int | None = None  # of the newcomer's speech, while they are silent
    stop: int | None = None  # of the talker's


class BargeInTracker(Tracker):
    """An event belongs to the talker, and runs from the newcomer's start to the talker's stop."""

    _attempts: tuple[_Attempt, ...] = ()
    _last_stop: tuple[int, int] = (-1, 0)  # who last left a silence, and when
    _first_words: Mapping[int, int] = {}  # who opened the call, and when
    _breaths: Mapping[int, int] = {}  # for those who pause for longer than most

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        paused, since = self._last_stop
        if not after and len(before) == 1:
            self._last_stop = (next(iter(before)), now)
        elif not (before or self._attempts) and paused in after and now - since < _OPENING:
            longer = now - since + _MARGIN
            self._breaths = {**self._breaths, paused: max(self._breath(paused), longer)}
        if not self._first_words and after:
            self._first_words = after
        attempts, self._attempts = self._attempts, ()
        for each in attempts:
            if going_on := self._follow(each, now, before, after, events):
                self._attempts += (going_on,)
        if len(after) < 2 or (talker := min(after, key=after.__getitem__)) not in before:
            return
        for newcomer in after.keys() - before.keys():
            # Neither a second try nor a talker who goes on after a breath is a new barge-in.
            is_new = all({talker, newcomer} != {a.talker, a.newcomer} for a in self._attempts)
            if is_new and now > self._first_words.get(talker, -_ECHO) + _ECHO:
                in_pause = paused == newcomer and now - since <= self.thresholds.backchannel_pause
                attempt = _Attempt(talker, newcomer, now, now, in_pause and after[talker] >= since)
                self._attempts += (attempt,)

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        for attempt in self._attempts:
            if attempt.stop is not None or now - attempt.start > _IN_ANSWER:
                self._judge(self._stopped(attempt, now, before, {}), now, False, events)
        self._attempts, self._last_stop = (), (-1, 0)

    def _follow(
        self, attempt: _Attempt, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]
    ) -> _Attempt | None:
        """The attempt as it now stands, or None once it is over."""
        attempt = self._stopped(attempt, now, before, after)
        talker, end, stop = attempt.talker, attempt.end, attempt.stop
        if stop and talker in after:
            if now - stop >= (self._breath(talker) if end else self.thresholds.backchannel_pause):
                self._judge(self._stopped(attempt, now, before, {}), now, bool(end), events)
                return None
            attempt, stop = replace(attempt, stop=None), None
        elif not stop and talker not in after:
            attempt = replace(attempt, stop=now)
        if not (end and attempt.newcomer in after):
            return attempt
        again = replace(attempt, tries=attempt.tries + 1, end=None)
        if now - end <= _BETWEEN_WORDS or (not stop and self._is_meant(attempt)):
            return again
        if stop:
            hesitated = now - max(stop, end) >= self.thresholds.unanswered_after
            self._judge(attempt, now, hesitated and stop - attempt.start <= _OPENING, events)
        elif now - end <= _OPENING:
            insists = again.tries >= _INSISTENT
            return replace(again, start=attempt.first if insists else now, spoken=0)
        return None

    def _stopped(self, attempt: _Attempt, now: int, before: Onsets, after: Onsets) -> _Attempt:
        if attempt.newcomer not in before or attempt.newcomer in after:
            return attempt
        return replace(attempt, end=now, spoken=attempt.spoken + now - before[attempt.newcomer])

    def _breath(self, speaker: int) -> int:
        return self._breaths.get(speaker, _BREATH)

    def _is_meant(self, attempt: _Attempt) -> bool:
        return attempt.spoken > self.thresholds.backchannel_max or attempt.tries >= _INSISTENT

    def _judge(self, attempt: _Attempt, now: int, unwanted: bool, events: list[TurnEvent]) -> None:
        """`unwanted` says that the newcomer did not take the turn that the talker gave up."""
        start, stop, people = attempt.start, attempt.stop, (attempt.talker, attempt.newcomer)
        kinds: list[Kind] = []
        if self._is_meant(attempt):
            stopped = stop is not None and stop <= max(attempt.end or now, start + _IN_ANSWER)
            kinds.append("barge_in_stopped" if stopped else "barge_in_ignored")
            if attempt.in_pause:
                kinds.append("false_start")
        elif unwanted and stop and _REACTION <= stop - start <= _IN_ANSWER:
            kinds.append("false_stop")
        events += [TurnEvent(kind, start, stop or now, *people) for kind in kinds]
