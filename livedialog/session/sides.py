"""Puts together the sides of a call, each of which arrives at its own rate and in its own time.

A side's blocks are laid end to end, as a player would. Their time stamps only say where the holes
are, so jitter and bursts cost no audio:

stamps   | |  || |        |||||              | | |     ||| | |
placed   #########........#########..........#################
         jitter           a burst: queued    a line that stalled: the hole is closed
"""

from collections import deque
from collections.abc import Iterable, Iterator
from math import floor, inf
from statistics import median
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Samples, join_blocks
from livedialog.audio.source import Timeline, as_int16
from livedialog.findings import Aspect, Finding
from livedialog.frames import merge_spans, no_spans, to_frames


class _Limits(NamedTuple):
    """In seconds."""

    hole: float = 0.1  # the shortest, when the stamps are steady
    jitter: float = 0.3  # the most that one stamp can add to the estimate
    slip: float = 0.004  # the least that is corrected
    hold: float = 0.3  # of stamps, which decide where the audio after a hole begins
    stall: float = 5  # the longest hole in a line that a burst can close
    together: float = 0.02  # bursts that begin so close were read at once
    new_reply: float = 1  # a stamp that jumps so far into audio already sent replaces it
    line_silence: float = 2  # a side that has sent so much quiet at a time is a live line
    noisy_line: float = 25  # and one that is never quiet, once it has run so long
    grace: float = 0.5  # after which a punctual side that sends nothing is silent
    punctual: float = 2
    delay: float = 30  # the longest that any other side is waited for
    gather: float = 0.2  # between looks at how far the sides have come
    # Work costs by the call, so audio is given out once a second: when the labels can reach the
    # whole second, at which alerts are checked.
    labelling: float = 0.55
    batch: float = 0.5  # of blocks, which are placed together
    block: int = 10


_LIMITS = _Limits()
_STAMPS, _FEWEST_STAMPS = 50, 5  # their median shows whether audio has slipped from its times
_QUIET = 1 / 8  # of the side's highest peak


class _Stamps:
    """What a side's time stamps say about where its audio belongs."""

    def __init__(self) -> None:
        self.first, self.last, self.last_length, self.sent = inf, 0.0, 0.0, 0.0
        self.errors: deque[float] = deque(maxlen=_STAMPS)  # each stamp, less its block's place
        self.jitter = self._change = 0.0
        self.stalls = deque([(0.0, 0.0)], 3)  # stamps that came after a lapse, with that lapse
        self.tolerance = _LIMITS.hole  # a block whose stamp is later than this follows a hole

    @property
    def is_unbroken(self) -> bool:
        return self.sent >= 0.9 * (self.last - self.first)

    def add(self, time_s: float, length_s: float, error: float) -> None:
        step = time_s - self.last
        before, self._change = self._change, step - self.last_length
        # Jitter swings back at once, which holes and bursts do not.
        swing = min(abs(before), abs(self._change), _LIMITS.jitter) * (before * self._change < 0)
        self.jitter += (swing - self.jitter) / 16
        self.tolerance = max(_LIMITS.hole, 6 * self.jitter)
        if self.errors and 0 <= step < self.last_length / 4:
            self.errors.pop()  # of a burst, only the last block came on time
        self.errors.append(error)
        if self._change > self.tolerance:
            self.stalls.append((time_s, self._change))
        if not self.sent:
            self.first = time_s
        self.last, self.last_length, self.sent = time_s, length_s, self.sent + length_s

    def replace_audio(self, time_s: float, is_silent: bool) -> bool:
        """Whether a block with this stamp cuts off earlier ones, and does not queue behind them."""
        step = time_s - self.last
        inside_last = 0 < step < self.last_length - self.tolerance
        goes_back = step < -_LIMITS.new_reply - self.tolerance
        return goes_back or (inside_last and (is_silent or step > _LIMITS.new_reply))

    def move(self, seconds: float) -> None:
        self.errors = deque([error - seconds for error in self.errors], _STAMPS)


class _Side:
    """One speaker's blocks, on their way to a timeline."""

    def __init__(self, rate: int) -> None:
        self.stamps, self.timeline, self._rate = _Stamps(), Timeline(rate), rate
        self.others: list[_Side] = []
        self.given = 0  # samples that have been given out
        self.next_s = self.silent_until_s = 0.0  # the end of the audio, and of empty blocks
        self.lateness_s = self.checked_s = 0.0  # behind the clock at most; where last looked at
        self.held_until_s = 0.0  # while the audio after a hole waits for more stamps
        self.may_have_stalled = self._sends_silence = False
        self.lost = {"late_audio": no_spans(), "replaced_audio": no_spans()}
        self._blocks: list[Samples] = []  # not yet placed
        self.placed_s = self._hole_s = self._quiet_s = self._peak = 0.0
        self._own_rate = 0

    @property
    def is_line(self) -> bool:
        """It sends its silences too, so its audio is live and cannot come before its time."""
        is_long = self.stamps.last - self.stamps.first > _LIMITS.noisy_line
        return (self._sends_silence or is_long) and self.stamps.is_unbroken

    def patience_s(self) -> float:
        """A side that sends only its speech, and on time, is silent once a live line passes it."""
        lines = (each.stamps for each in self.others if each.is_line)
        timed = any(line.first + _LIMITS.grace < self.next_s for line in lines)
        if timed and not self.is_line and self.lateness_s <= _LIMITS.punctual:
            return _LIMITS.grace + 2 * self.lateness_s
        return _LIMITS.delay

    def push(self, samples: Samples, rate: int, time_s: float) -> None:
        stamps = self.stamps
        if self.held_until_s:
            if time_s >= self.held_until_s:
                self.place()
        elif self.next_s - self.placed_s > _LIMITS.batch:
            self.place()
        if not len(samples):
            self.silent_until_s = max(self.silent_until_s, time_s)
            return
        if rate != self._own_rate:
            self.flush()
            self._own_rate = rate
        error = time_s - self.next_s
        if error > stamps.tolerance or not stamps.sent:
            self.flush()
            self._hole_s, self.next_s, error = time_s - self.next_s, time_s, 0
            self.held_until_s = time_s + _LIMITS.hold
            self.may_have_stalled = stamps.is_unbroken and self._hole_s <= _LIMITS.stall
            stamps.errors.clear()
        elif error < -_LIMITS.hole and stamps.replace_audio(time_s, not samples.any()):
            cut_until_s, error = self.next_s, 0
            if self.cut_off(time_s) and samples.any():
                self._lose("replaced_audio", time_s, cut_until_s)
        stamps.add(time_s, len(samples) / rate, error)
        self.next_s += len(samples) / rate
        self._blocks.append(samples.copy())  # a caller may use its buffer again
        if stamps.last_length >= _LIMITS.hold:  # further stamps would say little about it
            self.place()

    def cut_off(self, time_s: float) -> bool:
        """Drop the audio from this time on, and say whether any of it held sound."""
        self.flush()
        self.stamps.errors.clear()
        self.next_s = self.placed_s = min(time_s, self.next_s)
        return self.timeline.cut_off(round(self.next_s * self._rate))

    def place(self) -> None:
        """Put the blocks that have come on the timeline, where their stamps together say."""
        if not self._blocks:
            return
        samples, self._blocks = as_int16(join_blocks(self._blocks)), []
        rate, is_quiet = self._own_rate, self._is_quiet(samples)
        start_s, move_s = self.next_s - len(samples) / rate, self._correction()
        late_s = self.given / self._rate - start_s
        if late_s > self.stamps.tolerance:
            move_s = 0
            if samples[: round(late_s * rate)].any():
                self._lose("late_audio", start_s, min(start_s + late_s, self.next_s))
        elif (ahead_s := max(late_s, -self._hole_s) - move_s) > 0:
            # There is no room to move it so far back. A line catches up in its silences.
            skipped = min(round(ahead_s * rate), len(samples)) * is_quiet
            start_s += skipped / rate
            samples, move_s = samples[skipped:], move_s + ahead_s - skipped / rate
        start_s += move_s
        if move_s:
            self.stamps.move(move_s)
        self.timeline.end += round((start_s - self.placed_s) * self._rate)
        self.placed_s = self.next_s = self.next_s + move_s
        self.held_until_s = self._hole_s = 0.0
        self.timeline.append(samples, rate)

    def flush(self) -> None:
        self.place()
        self.timeline.flush()

    def _correction(self) -> float:
        """How much later than their provisional place the blocks belong."""
        stamps = self.stamps
        slip, least = median(stamps.errors), max(_LIMITS.slip, stamps.jitter)
        enough = len(stamps.errors) >= _FEWEST_STAMPS
        if not self.held_until_s:  # no hole came before them, so this is drift
            return slip if enough and (slip > least or (slip < -least and self.is_line)) else 0
        left_s = self._hole_s + slip
        if self.may_have_stalled and slip < 0 and abs(left_s) <= stamps.tolerance:
            return -self._hole_s  # a burst has made up for the hole
        if self.may_have_stalled and self.is_line and left_s < 0:
            return slip
        # A burst is played from its first stamp, unless it was held up along with a line's.
        lines, began = [s.stamps for s in self.others if s.stamps.is_unbroken], stamps.stalls[-1][0]
        stalls = (stall for line in lines for stall in line.stalls)
        lapse_s = max((s for at, s in stalls if abs(at - began) < _LIMITS.together), default=0)
        slip = max(slip, -max(3 * stamps.jitter * enough, lapse_s))
        is_hole = self._hole_s + slip > least and self._hole_s > lapse_s + _LIMITS.together
        return slip if is_hole else -self._hole_s

    def _is_quiet(self, samples: Samples) -> bool:
        peak = float(samples.max())
        self._peak = max(self._peak, peak)
        is_quiet = peak <= _QUIET * self._peak
        self._quiet_s = (self._quiet_s + len(samples) / self._own_rate) * is_quiet
        self._sends_silence |= self._quiet_s >= _LIMITS.line_silence
        return is_quiet

    def _lose(self, kind: str, start_s: float, end_s: float) -> None:
        span = [[to_frames(start_s), to_frames(end_s) + 1]]
        self.lost[kind] = merge_spans(np.vstack((self.lost[kind], span)))


_LOSSES = {
    "late_audio": ("Audio of {speaker} came too late to be heard", "raise max_delay_s", (*Aspect,)),
    "replaced_audio": (
        "Audio of {speaker} was replaced by a later block for the same time",
        "stamp each block with the time at which it is played, and call cut_off at a barge-in",
        (),
    ),
}


class Sides:
    """Gives out the time that every side has passed, or has been waited for long enough."""

    def __init__(self, speakers: int, rate: int, max_delay_s: float | None) -> None:
        self._sides = [_Side(rate) for _ in range(speakers)]
        for side in self._sides:
            side.others = [each for each in self._sides if each is not side]
        self._rate, self._max_delay_s = rate, max_delay_s
        self._given = 0
        # The latest start of a block, not its end: a whole reply may come at once, ahead of time.
        self._clock_s = self._due_s = 0.0

    def push(self, speaker: int, samples: Samples, rate: int, time_s: float) -> Iterable[Samples]:
        """Take mono audio whose first sample is at `time_s`; give blocks (samples, speakers)."""
        side = self._sides[speaker]
        side.push(samples, rate, time_s)
        self._clock_s = max(self._clock_s, time_s)
        side.lateness_s = max(side.lateness_s, self._clock_s - time_s)
        progress_s = time_s + len(samples) / rate
        if abs(progress_s - side.checked_s) < _LIMITS.gather:
            return ()
        side.checked_s = progress_s
        reach_s = min(
            max(each.placed_s if each.held_until_s else each.next_s, self._silent_until(each))
            for each in self._sides
        )
        if reach_s < self._due_s:
            return ()
        self._due_s = floor(reach_s - _LIMITS.labelling) + 1 + _LIMITS.labelling
        return self.ready()

    def cut_off(self, speaker: int, time_s: float) -> None:
        self._sides[speaker].cut_off(time_s)

    def ready(self) -> Iterator[Samples]:
        """All that can be given out now, however little."""
        reaches = []
        for side in self._sides:
            if silent_until_s := self._silent_until(side):
                side.flush()
            elif not side.held_until_s:
                side.place()
            reaches.append(max(side.timeline.end, round(silent_until_s * self._rate)))
        return self._until(min(reaches))

    def finish(self) -> Iterator[Samples]:
        for side in self._sides:
            side.flush()
        ends = (max(s.timeline.end, round(s.silent_until_s * self._rate)) for s in self._sides)
        return self._until(max(ends))

    def findings(self) -> list[Finding]:
        return [
            Finding(kind, text, advice, speaker, tuple(map(tuple, spans.tolist())), voids)
            for speaker, side in enumerate(self._sides)
            for kind, (text, advice, voids) in _LOSSES.items()
            if len(spans := side.lost[kind])
        ]

    def _silent_until(self, side: _Side) -> float:
        """The time up to which it is taken to be silent, or 0 if its audio goes further."""
        if 0 < side.held_until_s <= self._clock_s and not side.may_have_stalled:
            side.place()
        patience_s = side.patience_s() if self._max_delay_s is None else self._max_delay_s
        until_s = max(self._clock_s - patience_s, side.silent_until_s)
        return until_s if until_s > side.next_s + side.stamps.tolerance else 0

    def _until(self, stop: int) -> Iterator[Samples]:
        while self._given < stop:
            first = self._given
            last = self._given = min(stop, first + _LIMITS.block * self._rate)
            block = np.zeros((last - first, len(self._sides)), np.int16)
            for column, side in enumerate(self._sides):
                side.given = last
                side.timeline.read_into(block[:, column], first)
            yield block
