"""Removes hidden latency between the channels of a stream: given by hand, or found in the leak."""

from collections import defaultdict, deque
from itertools import combinations
from typing import Any

import numpy as np
import soxr

from livedialog.audio.alignment import tdoa
from livedialog.audio.alignment.tracks import Audio, blank_whole_frames
from livedialog.errors import InputError
from livedialog.findings import Aspect, Finding
from livedialog.frames import FRAMES_PER_SECOND, to_seconds

LARGEST_OFFSET_MS = 2000
_CONTEXT = 2 * tdoa.SEGMENT  # a segment, and the largest offset before it
_RECHECK_SEGMENTS = 15  # 30 s
_TDOAS_KEPT = 60
_CORRECTIONS_KEPT = 100
_VOIDS = (Aspect.GAPS, Aspect.OVERLAP)


class Realigner:
    """Moves late channels earlier. An offset given by hand is checked, but never overruled.

    A positive `offset_ms` says that the second channel is that much late.
    """

    def __init__(self, channels: int, rate: int, offset_ms: float = 0) -> None:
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
        self._tdoas: dict[tuple[int, int], deque[tdoa.Tdoa]] = defaultdict(
            lambda: deque(maxlen=_TDOAS_KEPT)
        )
        self._groups = np.arange(channels)  # channels with the same number are proven in step
        self._rest = 0  # segments until the next check
        self._errors_ms: dict[tuple[int, int], float] = {}
        self._corrections: deque[dict[str, float]] = deque(maxlen=_CORRECTIONS_KEPT)
        self._in_step_at = 0  # the last frame at which that was proven
        self._found: deque[Finding] = deque(maxlen=_CORRECTIONS_KEPT)

    def push(self, audio: Audio) -> Audio:
        """Take audio (samples, channels), and return the whole frames that are ready."""
        self._held = np.concatenate((self._held, audio))
        self._heard = np.concatenate((self._heard, self._resampler.resample_chunk(audio)))
        while len(self._heard) >= _CONTEXT:
            self._check(self._heard[:_CONTEXT].T.copy())
            self._heard = self._heard[tdoa.SEGMENT :]
        skips = self._skips - self._skips.min()
        count = max(len(self._held) - skips.max(), 0) // self._frame * self._frame
        ready = np.column_stack([self._held[s : s + count, c] for c, s in enumerate(skips)])
        self._held = self._held[count:]
        self._frames += count // self._frame
        return blank_whole_frames(ready, self._frame)

    def offsets_ms(self) -> list[float]:
        """How much earlier than the first each channel is moved."""
        return [round(1000 * int(s - self._skips[0]) / self._rate, 1) for s in self._skips]

    def findings(self) -> list[Finding]:
        if not self._is_misaligned():
            return list(self._found)
        error_ms = max(self._errors_ms.values(), key=abs)
        text = f"The microphones are {abs(error_ms):.0f} ms out of step"
        advice = "leave out --offset-ms"
        return [Finding("misaligned", text, advice, voids=_VOIDS, ongoing=True)]

    def details(self) -> dict[str, Any]:
        state = "verified" if 0 < len(self._errors_ms) >= len(self._skips) - 1 else "unverified"
        return {
            "alignment": "misaligned" if self._is_misaligned() else state,
            "measured_error_ms": max(self._errors_ms.values(), key=abs, default=None),
            "corrections": list(self._corrections),
        }

    def _is_misaligned(self) -> bool:
        return any(abs(ms) > 1000 * tdoa.LONGEST_FLIGHT_S for ms in self._errors_ms.values())

    def _check(self, context: Audio) -> None:
        """Look for each channel's newest segment in the others' recent past."""
        if (np.isnan(context).sum(axis=1) > tdoa.RATE / 2).any():
            self._start_over(0)  # a device that reconnects may come back with another latency
            self._errors_ms.clear()
        self._rest -= 1
        segments, lead = context[:, -tdoa.SEGMENT :], _CONTEXT - tdoa.SEGMENT
        for i, j in combinations(range(len(context)), 2):
            if self._rest >= 0 or self._groups[i] == self._groups[j]:
                continue
            found = tdoa.find_tdoa(segments[j], context[i], lead)
            if found := found.swapped() if found else tdoa.find_tdoa(segments[i], context[j], lead):
                self._tdoas[i, j].append(found)
                if (late_s := tdoa.two_way_offset(self._tdoas[i, j], found.lag_s)) is not None:
                    self._join(i, j, late_s)

    def _join(self, i: int, j: int, late_s: float) -> None:
        """Put the group of channel j, which is `late_s` behind channel i, in step with i's."""
        error = round(late_s * self._rate) - int(self._skips[j] - self._skips[i])
        error_ms, moved = round(1000 * error / self._rate, 1), self._groups == self._groups[j]
        if abs(error) > tdoa.LONGEST_FLIGHT_S * self._rate and not self._by_hand:
            self._skips[moved] += error
            self._corrections.append({"time_s": to_seconds(self._frames), "error_ms": error_ms})
            until = f"until {to_seconds(self._frames):.0f} s"
            text = f"The microphones were {abs(error_ms):.0f} ms out of step {until}"
            spans = ((self._in_step_at, self._frames),)
            self._found.append(Finding("realigned", text, spans=spans, voids=_VOIDS))
            error_ms = 0.0
        self._errors_ms[i, j] = error_ms
        self._groups[moved] = self._groups[i]
        if (self._groups == self._groups[0]).all():
            self._in_step_at = self._frames
            self._start_over(_RECHECK_SEGMENTS)

    def _start_over(self, rest: int) -> None:
        self._groups, self._rest = np.arange(len(self._groups)), rest
        self._tdoas.clear()
