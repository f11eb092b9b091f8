"""Removes hidden latency between the channels of a stream: given by hand, or found in the leak.

in step    | first sign of an offset | proof: both voices' leaks
---------##|~~~~~~~~ held back ~~~~~~|---------
         ^ a finding                 ^ what was held back comes out in step
"""

from collections import deque
from collections.abc import Collection
from itertools import combinations
from typing import Any

import numpy as np
import soxr

from livedialog.audio.alignment import tdoa
from livedialog.audio.alignment.tracks import Audio, blank_whole_frames
from livedialog.errors import InputError
from livedialog.findings import Aspect, Finding
from livedialog.frames import FRAMES_PER_SECOND, to_frames, to_seconds

LARGEST_OFFSET_MS = 2000
_CONTEXT = 2 * tdoa.SEGMENT  # a segment, and the largest offset before it
_SUSPECT_S = 0.04  # a smaller lag may be a reflection, and is not worth holding audio back for
_HOLD_SEGMENTS = (2, 15)  # for a lag that was seen once, and for one that repeats: 4 and 30 s
_TDOAS_KEPT = 60
_CORRECTIONS_KEPT = 100
_VOIDS = (Aspect.GAPS, Aspect.OVERLAP)


class _Pair:
    """What the leak between two channels has shown."""

    def __init__(self, first: int, second: int) -> None:
        self.first, self.second = first, second
        self.error_ms: float | None = None  # the offset that is left, once it is proven
        self.tdoas: deque[tdoa.Tdoa] = deque(maxlen=_TDOAS_KEPT)
        self.since: int | None = None  # the frame from which they have looked out of step
        self.hold = 0  # segments for which audio is still held back
        self._has_held = False

    def listen(self, context: Audio, now: int, offset_s: float) -> float | None:
        """Look for each one's newest segment in the other's past; return the offset once proven."""
        first, second = context[self.first], context[self.second]
        lead, self.hold = _CONTEXT - tdoa.SEGMENT, max(self.hold - 1, 0)
        found = tdoa.find_tdoa(second[lead:], first, lead)
        found = found.swapped() if found else tdoa.find_tdoa(first[lead:], second, lead)
        if not found:
            return None
        repeats = any(abs(each.lag_s - found.lag_s) <= tdoa.AGREEMENT_S for each in self.tdoas)
        self.tdoas.append(found)
        if self.since is None:
            self.since = max(now - to_frames(tdoa.SEGMENT / tdoa.RATE), 0)
        if abs(found.lag_s - offset_s) <= _SUSPECT_S:
            self.hold = 0
        elif not self._has_held:  # or an echo, which is never proven, would hold it again and again
            self.hold, self._has_held = max(self.hold, _HOLD_SEGMENTS[repeats]), repeats
        return tdoa.leak_offset(self.tdoas, found.lag_s)

    def settle(self) -> None:
        self.tdoas.clear()
        self.since, self.hold, self._has_held = None, 0, False


class Realigner:
    """Moves late channels earlier. An offset given by hand is checked, but never overruled.

    A positive `offset_ms` says that the second channel is that much late. The channels in
    `far_ends` are not in the room, so what they share with the others is an echo.
    """

    def __init__(
        self, channels: int, rate: int, offset_ms: float = 0, far_ends: Collection[int] = ()
    ) -> None:
        if not abs(offset_ms) <= LARGEST_OFFSET_MS:
            raise InputError(f"give --offset-ms from -{LARGEST_OFFSET_MS} to {LARGEST_OFFSET_MS}")
        self._rate, self._frame = rate, rate // FRAMES_PER_SECOND
        self._by_hand = offset_ms != 0
        self._skips = np.zeros(channels, np.int64)  # where each channel's output is in `_held`
        self._skips[1:2] = round(offset_ms * rate / 1000)
        self._held: Audio = np.zeros((0, channels), np.float32)
        self._frames = 0  # given out
        self._resampler = soxr.ResampleStream(rate, tdoa.RATE, channels, quality="LQ")
        self._heard: Audio = np.zeros((_CONTEXT - tdoa.SEGMENT, channels), np.float32)
        self._in_room = [channel for channel in range(channels) if channel not in far_ends]
        self._pairs = [_Pair(*pair) for pair in combinations(self._in_room, 2)]
        self._groups = np.arange(channels)  # channels with the same number are proven in step
        self._corrections: deque[dict[str, float]] = deque(maxlen=_CORRECTIONS_KEPT)
        self._found: deque[Finding] = deque(maxlen=_CORRECTIONS_KEPT)
        self._holding = False

    def push(self, audio: Audio, last: bool = False) -> Audio:
        """Take audio (samples, channels), and return the whole frames that are ready."""
        self._held = np.concatenate((self._held, audio))
        if self._pairs:
            self._heard = np.concatenate((self._heard, self._resampler.resample_chunk(audio)))
        while len(self._heard) >= _CONTEXT:
            self._check(self._heard[:_CONTEXT].T.copy())
            self._heard = self._heard[tdoa.SEGMENT :]
        self._holding = not (last or self._by_hand) and any(pair.hold for pair in self._pairs)
        skips = self._skips - self._skips.min()
        frames = 0 if self._holding else max(len(self._held) - int(skips.max()), 0) // self._frame
        count = frames * self._frame
        ready = np.column_stack([self._held[s : s + count, c] for c, s in enumerate(skips)])
        self._held = self._held[count:]
        self._frames += frames
        return blank_whole_frames(ready, self._frame)

    def offsets_ms(self) -> list[float]:
        """How much earlier than the first each channel is moved."""
        return [round(1000 * int(s - self._skips[0]) / self._rate, 1) for s in self._skips]

    def findings(self) -> list[Finding]:
        found, details = list(self._found), self.details()
        if self._holding:
            text = "The microphones seem out of step, and the figures wait until that is measured"
            found.append(Finding("aligning", text, "each say a few sentences", ongoing=True))
        if details["alignment"] == "misaligned":
            text = f"The microphones are {abs(details['measured_error_ms']):.0f} ms out of step"
            advice = "leave out --offset-ms, and it is corrected"
            found.append(Finding("misaligned", text, advice, voids=_VOIDS, ongoing=True))
        return found

    def details(self) -> dict[str, Any]:
        errors = [pair.error_ms for pair in self._pairs if pair.error_ms is not None]
        state = "verified" if 0 < len(errors) >= len(self._in_room) - 1 else "unverified"
        worst = max(errors, key=abs, default=None)
        return {
            "alignment": "misaligned" if abs(worst or 0) > 1000 * tdoa.LONGEST_FLIGHT_S else state,
            "measured_error_ms": worst,
            "corrections": list(self._corrections),
        }

    def _check(self, context: Audio) -> None:
        lost = np.isnan(context).sum(axis=1) > tdoa.RATE / 2
        for pair in self._pairs:
            i, j = pair.first, pair.second
            if lost[i] or lost[j]:  # a device that reconnects may come back with another latency
                pair.error_ms, self._groups = None, np.arange(len(context))
                pair.settle()
            elif self._groups[i] == self._groups[j]:
                pair.settle()
            else:
                offset_s = int(self._skips[j] - self._skips[i]) / self._rate
                if (late_s := pair.listen(context, self._frames, offset_s)) is not None:
                    self._join(pair, late_s - offset_s)
        if len(set(self._groups[self._in_room])) == 1:  # all are in step: prove it again
            self._groups = np.arange(len(context))
            for pair in self._pairs:
                pair.settle()

    def _join(self, pair: _Pair, error_s: float) -> None:
        """Put the second channel's group, which is `error_s` late, in step with the first's."""
        pair.error_ms = error_ms = round(1000 * error_s, 1)
        moved = self._groups == self._groups[pair.second]
        if abs(error_s) > tdoa.LONGEST_FLIGHT_S and not self._by_hand:
            self._skips[moved] += round(error_s * self._rate)
            self._corrections.append({"time_s": to_seconds(self._frames), "error_ms": error_ms})
            pair.error_ms, span = 0.0, (pair.since or 0, self._frames)
            if span[0] < span[1]:
                seconds = to_seconds(span[1] - span[0])
                text = (
                    f"The microphones were {abs(error_ms):.0f} ms out of step for {seconds:.0f} s"
                )
                self._found.append(Finding("realigned", text, spans=(span,), voids=_VOIDS))
        self._groups[moved] = self._groups[pair.first]
        pair.settle()
