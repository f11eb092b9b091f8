"""Removes hidden latency between the channels of a stream: given by hand, or found in the leak.

in step    | first sign of an offset | proof: the leak repeats
---------##|~~~~~~~~ held back ~~~~~~|---------
         ^ a finding                 ^ what was held back comes out in step
"""

import math
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations
from typing import cast

import numpy as np
from msgspec import Struct

from livedialog.arrays import Flags, Samples, as_float, join_blocks
from livedialog.audio.alignment import NEEDS_ALIGNMENT, Alignment, Evidence, alignment_details, tdoa
from livedialog.audio.source import Audio, AudioSource
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, to_frames, to_seconds

LARGEST_OFFSET_MS = 2000
_HOPS_PER_SEGMENT = 4
_HOP = tdoa.SEGMENT // _HOPS_PER_SEGMENT  # samples at tdoa.RATE: half a second
_NEAR = 512  # samples either side of a lag that is looked for again
_LEAD = tdoa.SEGMENT + _NEAR  # before a segment: more than the largest offset
_CONTEXT = _LEAD + tdoa.SEGMENT + _NEAR
_TDOAS_KEPT = 60
_CORRECTIONS_KEPT = 100


class _Search(Struct, frozen=True):
    """How often the leak is looked for, and how long audio waits for it. Times are in hops."""

    eager: int = 24  # with sound, at first: each is looked at, so that little goes by uncorrected
    rest: int = 120  # at most, between later looks: after a proof, or where no sound is shared
    # Of each pair, the first is for a leak that may be a line's echo, which is never proven.
    hold: tuple[int, int] = (9, 17)  # after each sign of an offset
    patience: tuple[int, int] = (40, 120)  # in all
    faint_db: float = 25  # a match with more between the levels may be chance, until it repeats
    contrast_db: float = 2  # by which a leak must be the weaker, to tell that it came first
    sound_db: float = 10  # a recording whose level varies by less holds only noise


_SEARCH = _Search()


class _Pair:
    """What the leak between two channels has shown."""

    def __init__(self, first: int, second: int) -> None:
        self.first, self.second = first, second
        self.error_ms: float | None = None  # the offset that is left, once it is proven
        self.tdoas: deque[tdoa.Tdoa] = deque(maxlen=_TDOAS_KEPT)
        self.since: int | None = None  # the frame from which they have looked out of step
        self.proven_at = 0  # frame
        self.hold = 0  # hops for which audio is still held back
        self._patience, self._is_early = list(_SEARCH.patience), False

    def glance(self, context: Audio, now: int, offset_s: float) -> tdoa.Tdoa | None:
        """Look for each one's newest segment in the other's past, and hold back if it is off."""
        found = self._find(context[self.first], context[self.second], offset_s)
        if not found:
            return None
        error_s = found.lag_s - offset_s
        is_early = math.copysign(1, error_s) * found.balance_db < -_SEARCH.contrast_db
        is_first = self.since is None and abs(found.balance_db) <= _SEARCH.faint_db
        if self.error_ms is not None:
            self.since, is_first = self.proven_at, False
        elif self.since is None:
            self.since = max(now - to_frames(abs(error_s) + _HOP / tdoa.RATE), 0)
        apart_s = [abs(each.lag_s - found.lag_s) for each in self.tdoas]
        if abs(error_s) <= tdoa.SURE_LAG_S:
            self.hold = 0
        elif is_first or min(apart_s, default=1) <= 2 * tdoa.LONGEST_FLIGHT_S or self.hold:
            self._is_early |= is_early or abs(error_s) > tdoa.LONGEST_ECHO_S
            self.hold = min(_SEARCH.hold[self._is_early], self._patience[self._is_early])
        return found

    def wait(self) -> None:
        """A hop goes by. What may be an echo is waited for only once."""
        if self.hold:
            self.hold -= 1
            self._patience[self._is_early] -= 1
            self._patience[False] *= self.hold > 0

    def listen(self, context: Audio, now: int, offset_s: float) -> float | None:
        """Take a new segment as evidence, and return the offset once it is proven."""
        if not (found := self.glance(context, now, offset_s)):
            return None
        self.tdoas.append(found)
        return tdoa.leak_offset(self.tdoas, found.lag_s)

    def _find(self, first: Audio, second: Audio, offset_s: float) -> tdoa.Tdoa | None:
        # A search around the last lag is quicker, and finds a fainter leak.
        lag = round((self.tdoas[-1].lag_s if self.tdoas else offset_s) * tdoa.RATE)
        at = _LEAD - max(lag, 0)
        if (self.tdoas or offset_s) and min(at, at + lag - _NEAR) >= 0:
            near = second[at + lag - _NEAR :][: tdoa.SEGMENT + 2 * _NEAR]
            if found := tdoa.find_tdoa(first[at:][: tdoa.SEGMENT], near, _NEAR - lag):
                return found
        if found := tdoa.find_tdoa(second[_LEAD:-_NEAR], first, _LEAD):
            return found.swapped()
        return tdoa.find_tdoa(first[_LEAD:-_NEAR], second, _LEAD)

    def settle(self) -> None:
        self.tdoas.clear()
        self.since, self.hold = None, 0
        self._patience, self._is_early = list(_SEARCH.patience), False


class Realigner:
    """Moves late channels earlier. An offset given by hand is checked, but never overruled.

    A positive `offset_ms` says that the second channel is that much late. The channels in
    `far_ends` are not in the room, so what they share with the others is an echo. The result does
    not depend on the size of the blocks, and blocks that are in step come out as they went in.
    """

    def __init__(
        self, channels: int, rate: int, offset_ms: float = 0, far_ends: Collection[int] = ()
    ) -> None:
        if not abs(offset_ms) <= LARGEST_OFFSET_MS:
            raise InputError(f"give --offset-ms from -{LARGEST_OFFSET_MS} to {LARGEST_OFFSET_MS}")
        self._rate, self._by_hand = rate, offset_ms != 0
        self._skips = np.zeros(channels, np.int64)  # where each channel's output is in `_held`
        self._skips[1:2] = round(offset_ms * rate / 1000)
        self._held: Samples = np.zeros((0, channels), np.int16)
        self._taken = self._given = 0  # samples
        self._hop = -(-_HOP * rate // tdoa.RATE)
        self._unheard: list[Samples] = []
        hops, silence = _CONTEXT // _HOP + 1, np.zeros((self._hop, channels), np.int16)
        self._heard: deque[Samples] = deque([silence] * hops, hops)
        self._in_room = [channel for channel in range(channels) if channel not in far_ends]
        self._pairs = [_Pair(*pair) for pair in combinations(self._in_room, 2)]
        self._groups = np.arange(channels)  # channels with the same number are proven in step
        self.corrections: deque[dict[str, float]] = deque(maxlen=_CORRECTIONS_KEPT)
        self._found: deque[Finding] = deque(maxlen=_CORRECTIONS_KEPT)
        self._holding, self._is_moved = False, bool(self._skips.any())
        self._rest_until = self._hops_with_sound = 0
        self._lost: Flags = np.zeros(channels, bool)

    def push(self, audio: Samples) -> Samples:
        """Take audio (samples, channels), and return what is ready."""
        ready = []
        while self._pairs and len(audio) >= (due := self._hop - self._taken % self._hop):
            ready.append(self._take(audio[:due]))
            self._hear(join_blocks(self._unheard))
            audio, self._unheard = audio[due:], []
        ready.append(self._take(audio))
        return join_blocks(ready) if ready[1:] else ready[0]

    def finish(self) -> Samples:
        """What was still held back."""
        self._holding = False
        return self._release(self._held)

    @property
    def taken_s(self) -> float:
        """The end of the input so far, in whole frames. The output may be behind it."""
        return to_seconds(self._taken * FRAMES_PER_SECOND // self._rate)

    @property
    def error_ms(self) -> float | None:
        """The worst offset that the leak shows to be left, if it shows any."""
        errors = (pair.error_ms for pair in self._pairs if pair.error_ms is not None)
        return max(errors, key=abs, default=None)

    def alignment(self) -> list[Alignment]:
        channels = [Alignment(Evidence.REFERENCE)]
        for channel, skip in enumerate((self._skips[1:] - self._skips[0]).tolist(), 1):
            own = (pair for pair in self._pairs if channel in (pair.first, pair.second))
            errors = [abs(pair.error_ms) for pair in own if pair.error_ms is not None]
            if errors and min(errors) > 1000 * tdoa.LONGEST_FLIGHT_S:
                state = Evidence.MISALIGNED
            elif skip and not self._by_hand:
                state = Evidence.CORRECTED
            elif errors:
                state = Evidence.IN_STEP
            else:
                state = Evidence.STATED if skip else Evidence.UNCONFIRMED
            channels.append(Alignment(state, round(1000 * skip / self._rate, 1)))
        return channels

    def findings(self) -> list[Finding]:
        found = list(self._found)
        if self._holding:
            text = "The microphones seem out of step, and the figures wait until that is measured"
            found.append(Finding("aligning", text, "each say a few sentences", ongoing=True))
        if self._by_hand and (error_ms := abs(self.error_ms or 0)) > 1000 * tdoa.LONGEST_FLIGHT_S:
            text = f"The microphones are {error_ms:.0f} ms out of step"
            advice = "leave out --offset-ms, and it is corrected"
            found.append(Finding("misaligned", text, advice, voids=NEEDS_ALIGNMENT, ongoing=True))
        return found

    def _take(self, audio: Samples) -> Samples:
        self._taken += len(audio)
        if self._pairs:
            self._unheard.append(audio.copy())  # a caller may use its buffer again
        if not (self._holding or self._is_moved or len(self._held)):
            self._given = self._taken
            return audio
        return self._release(join_blocks([self._held, audio]))

    def _release(self, held: Samples) -> Samples:
        skips = (self._skips - self._skips.min()).tolist()
        count = 0 if self._holding else max(len(held) - max(skips), 0)
        self._held = held[count:]
        self._given += count
        lanes = [held[skip : skip + count, channel] for channel, skip in enumerate(skips)]
        return cast(Samples, np.column_stack(lanes))

    def _offset_s(self, pair: _Pair) -> float:
        return int(self._skips[pair.second] - self._skips[pair.first]) / self._rate

    @property
    def _frames(self) -> int:
        return self._given * FRAMES_PER_SECOND // self._rate

    def _hear(self, newest: Samples) -> None:
        self._heard.append(newest)
        hop = self._taken // self._hop
        if self._lost.any() or (newest.dtype != np.int16 and np.isnan(newest[0].sum())):
            self._forget(np.asarray(np.isnan(newest).all(axis=0)))
        if hop >= self._rest_until and hop % _HOPS_PER_SEGMENT == 0:
            self._rest_until = hop + self._check(self._context())
        elif hop >= self._rest_until and self._hops_with_sound < _SEARCH.eager:
            unsure = [pair for pair in self._pairs if pair.since is None and pair.error_ms is None]
            if unsure and (context := self._context()) is not None:
                for pair in unsure:
                    pair.glance(context, self._frames, self._offset_s(pair))
        self._holding = not self._by_hand and any(pair.hold for pair in self._pairs)
        for pair in self._pairs:
            pair.wait()

    def _context(self) -> Audio | None:
        """The last seconds as (channels, samples) at tdoa.RATE, unless they hold only noise."""
        sound = tdoa.resampled(as_float(join_blocks(self._heard)), self._rate)[-_CONTEXT:].T.copy()
        power = np.square(sound).reshape(len(sound), -1, _NEAR).sum(axis=2)
        if not (power.max(axis=1) > 10 ** (_SEARCH.sound_db / 10) * power.min(axis=1)).any():
            return None
        self._hops_with_sound += 1
        return sound

    def _forget(self, lost: Flags) -> None:
        """A device that reconnects may come back with another latency."""
        changed, self._lost = lost != self._lost, lost
        for pair in self._pairs:
            if changed[pair.first] or changed[pair.second]:
                pair.error_ms, self._groups = None, np.arange(len(lost))
                self._rest_until = self._hops_with_sound = 0
                pair.settle()

    def _check(self, context: Audio | None) -> int:
        """Take a segment as evidence for each pair. Returns the hops to rest for."""
        for pair in self._pairs:
            if self._groups[pair.first] == self._groups[pair.second]:
                pair.settle()
            elif context is not None:
                # After rests, a first sign says nothing of when the offset began to matter.
                now = self._frames if self._hops_with_sound <= _SEARCH.eager else pair.proven_at
                late_s = pair.listen(context, now, self._offset_s(pair))
                if late_s is not None:
                    self._join(pair, late_s - self._offset_s(pair))
        if len(set(self._groups[self._in_room])) == 1:  # all are in step: later, prove it again
            self._groups = np.arange(len(self._groups))
            for pair in self._pairs:
                pair.settle()
            return _SEARCH.rest
        is_eager = self._hops_with_sound < _SEARCH.eager or any(p.tdoas for p in self._pairs)
        return 0 if is_eager else min(self._taken // self._hop // 4, _SEARCH.rest)

    def _join(self, pair: _Pair, error_s: float) -> None:
        """Put the second channel's group, which is `error_s` late, in step with the first's."""
        since = pair.proven_at if pair.since is None else pair.since
        pair.error_ms = error_ms = round(1000 * error_s, 1)
        pair.proven_at = now = self._frames
        moved = self._groups == self._groups[pair.second]
        if abs(error_s) > tdoa.LONGEST_FLIGHT_S and not self._by_hand:
            self._skips[moved] += round(error_s * self._rate)
            self.corrections.append({"time_s": to_seconds(now), "error_ms": error_ms})
            pair.error_ms, self._is_moved = 0.0, True
            if since < now and abs(error_s) > tdoa.SURE_LAG_S:  # less moves no figure for long
                text = (
                    f"The microphones were {abs(error_ms):.0f} ms out of step "
                    f"for {to_seconds(now - since):.1f} s"
                )
                spans = ((since, now),)
                self._found.append(Finding("realigned", text, spans=spans, voids=NEEDS_ALIGNMENT))
        self._groups[moved] = self._groups[pair.first]
        pair.settle()


def realigned(source: AudioSource) -> AudioSource:
    """A stream that cannot be looked at first, put in step as it comes: offsets of up to 2 s."""
    if source.channels == 1:
        return source
    realigner = Realigner(source.channels, source.rate)

    def ready(size: int) -> Iterator[Samples]:
        yield from map(realigner.push, source.blocks(size))
        yield realigner.finish()

    def blocks(size: int) -> Iterator[Samples]:
        return (each[at : at + size] for each in ready(size) for at in range(0, len(each), size))

    return replace(
        source,
        blocks=blocks,
        findings=lambda: source.findings() + realigner.findings(),
        details=lambda: source.details() | alignment_details(realigner.alignment()),
    )
