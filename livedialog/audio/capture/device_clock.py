"""Puts devices' samples on the host's clock. Pure: it is told the time, and waits for nothing.

A block's *lag* is its timestamp less the time that its position in the stream accounts for.
Scheduling only ever adds to it, so the floor of the lags is the device's clock:

    lag |        x                  x  x   x
        |   x    : x            .x.x.x..x.x..x     a step that stays: samples were lost
        | x.x.x..:..x.x..x.x.x..:                  the slope: drift
        +--------^------------------------------ time
                 a late callback, after which the floor is as before
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livedialog.audio.capture.device_capture import Stamp
from livedialog.audio.source import Audio, Timeline, slip
from livedialog.frames import FRAMES_PER_SECOND

SETTLE_S = 0.3  # of audio, to find a new stream's floor
CONFIRM_S = 0.75  # lateness that lasts this long is loss
LONGEST_WAIT_S = 0.2
SMALLEST_LOSS_S = 0.008  # less than this is absorbed like drift
STALL_S = 0.1  # later than usual by this much, silence is taken for a sound server's filling
OLDEST_BLOCK_S = 2.0  # a driver that claims more has no usable timestamps
YOUNGEST_BLOCK = 0.9  # of its length; nor has one by which a block came before it was recorded
FLOOR_WINDOW_S = 1.0
FLOORS_FOR_LEVEL = 5
FLOORS_FOR_SLOPE = 40


class TimedBlock(NamedTuple):
    samples: NDArray[np.int16]
    start: float  # host time of the first sample
    continues: bool  # nothing was lost since the block before


class _Held(NamedTuple):
    samples: NDArray[np.int16]
    elapsed: float  # by the device's count
    lag: float
    arrived: float
    stamped: bool


class DeviceClock:
    """Times a device's blocks. A late one is held until it proves delayed or out of place."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._next_position = 0
        self._held: list[_Held] = []
        self._continues = False
        self._level: tuple[float, float] | None = None  # a point on the floor: elapsed, lag
        self._slope = 0.0
        self._floors: deque[tuple[float, float]] = deque(maxlen=FLOORS_FOR_SLOPE)
        self._window: list[tuple[float, float]] = []  # lateness, elapsed
        self._tolerance = SMALLEST_LOSS_S
        self._waits: deque[float] = deque(maxlen=100)  # from recording to arrival
        self._slope_sum = self._slope_weight = 0.0

    @property
    def drift_ppm(self) -> float | None:
        """How fast the device has run against the host, on average."""
        weight = self._slope_weight
        return round(-1e6 * self._slope_sum / weight, 1) if weight else None

    def push(self, stamp: Stamp, samples: NDArray[np.int16]) -> list[TimedBlock]:
        if stamp.overflow or stamp.position != self._next_position:
            self._held, self._level = [], None
        self._next_position = stamp.position + len(samples)
        length_s = len(samples) / self._rate
        stamped = YOUNGEST_BLOCK * length_s < stamp.age < OLDEST_BLOCK_S
        recorded = stamp.arrived - (stamp.age if stamped else length_s)
        elapsed = stamp.position / self._rate
        return self._take(_Held(samples, elapsed, recorded - elapsed, stamp.arrived, stamped))

    def _take(self, block: _Held) -> list[TimedBlock]:
        self._held.append(block)
        if self._level and block.lag - self._floor(block.elapsed) <= self._tolerance:
            held, self._held = self._held, []
            return [timed for each in held if (timed := self._release(each))]
        # A long wait proves nothing: the blocks that queued up behind it are still to come.
        watched = sum(min(b.arrived - a.arrived, LONGEST_WAIT_S) for a, b in pairwise(self._held))
        if watched < (CONFIRM_S if self._level else SETTLE_S):
            return []
        return [timed for each in self._restart() for timed in self._take(each)]

    def _restart(self) -> list[_Held]:
        """Take the floor from the held blocks, and return those that surely follow the loss."""
        held, self._held = self._held, []
        is_start = self._level is None
        # The first ones may be late blocks from before the loss.
        lowest = min(held[len(held) // 4 :], key=lambda block: block.lag)
        self._level = (lowest.elapsed, lowest.lag)
        self._floors.clear()
        self._window.clear()
        self._continues = False
        fits = [i for i, block in enumerate(held) if abs(block.lag - lowest.lag) <= self._tolerance]
        # A loss may lie inside the first. By arrival alone, that may also be an older, late one.
        return held[fits[0] if is_start and lowest.stamped else fits[:2][-1] :]

    def _floor(self, elapsed: float) -> float:
        assert self._level
        return self._level[1] + self._slope * (elapsed - self._level[0])

    def _release(self, block: _Held) -> TimedBlock | None:
        floor = self._floor(block.elapsed)
        wait = block.arrived - block.elapsed - floor
        if block.stamped and self._is_filling(block.samples, wait):
            self._continues = False
            return None
        timed = TimedBlock(block.samples, block.elapsed + floor, self._continues)
        self._continues = True
        self._window.append((block.lag - floor, block.elapsed))
        on_time = block.lag - floor <= self._tolerance
        if on_time and block.elapsed - self._window[0][1] >= FLOOR_WINDOW_S:
            self._follow_floor()
        return timed

    def _is_filling(self, samples: NDArray[np.int16], wait: float) -> bool:
        """A stalled sound server catches up with zeros, and with timestamps that look right."""
        margin = STALL_S if self._continues else STALL_S / 5
        if len(self._waits) >= 5 and wait > min(self._waits) + margin:
            usual = sorted(self._waits)[len(self._waits) * 9 // 10]
            if wait > usual + margin and bytes(2 * (self._rate // 100)) in samples.tobytes():
                return True
        self._waits.append(wait)
        return False

    def _follow_floor(self) -> None:
        window, self._window = sorted(self._window), []
        lateness, elapsed = window[0]
        jitter = min(window[len(window) // 2][0] - lateness, 2 * SMALLEST_LOSS_S)
        self._tolerance += (SMALLEST_LOSS_S + 1.5 * jitter - self._tolerance) / 4
        self._floors.append((elapsed, self._floor(elapsed) + lateness))
        floors = list(self._floors)
        if len(floors) > FLOORS_FOR_LEVEL:
            pairs = zip(floors, floors[len(floors) // 2 :], strict=False)
            self._slope = median((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairs)
            self._slope_sum += self._slope * len(floors)  # more floors give a surer slope
            self._slope_weight += len(floors)
        recent = floors[-FLOORS_FOR_LEVEL:]
        self._level = (elapsed, median_low(lag + self._slope * (elapsed - t) for t, lag in recent))


PATIENCE_S = CONFIRM_S + 0.3  # audio that is later than this is missing
LONGEST_READ_S = 10
BATCH_S = 0.25  # of blocks, which devices send together unless they are wanted at once
_CLOSE_ENOUGH_S = 0.0005
_LONGEST_SLIDE_S = 0.05  # a greater error is mended at once, and leaves a missing frame


class Track(Timeline):
    """One microphone's audio at the session's rate, placed in samples of the host's time."""

    def __init__(self, device_rate: int, rate: int) -> None:
        super().__init__(rate)
        self.clock, self._device_rate = DeviceClock(device_rate), device_rate
        self.start: int | None = None
        self._next_time = 0.0  # where the next sample that is appended will land

    def push(self, stamp: Stamp, pcm: NDArray[np.int16]) -> None:
        for block in self.clock.push(stamp, pcm):
            samples, error = block.samples.astype(np.float32), block.start - self._next_time
            if not block.continues or abs(error) > _LONGEST_SLIDE_S:
                self._start_run(block.start)
            elif abs(error) > _CLOSE_ENOUGH_S:
                extra, most = error * self._device_rate / 8, len(samples) / 100
                samples = slip(samples, round(max(-most, min(extra, most))))
            self._next_time += len(samples) / self._device_rate
            self.append(samples, self._device_rate)

    def _start_run(self, start: float) -> None:
        self.flush()
        if self.start is None:
            self.start = round(start * self.rate)
        else:  # a sample stays missing even if the runs touch
            self.free = max(self.free, self.end + 1)
        self.end = round(start * self.rate)
        self._next_time = self.end / self.rate


class Aligner:
    """Reads tracks side by side, from the moment when all of them deliver.

    `period_s` is the longest time between reads, or 0 if they follow each block.
    """

    def __init__(self, device_rates: Sequence[int], rate: int, period_s: float = 0) -> None:
        self.tracks = [Track(device_rate, rate) for device_rate in device_rates]
        self._rate, self._frame = rate, rate // FRAMES_PER_SECOND
        self._patience_s = PATIENCE_S + min(period_s, BATCH_S)
        self._longest_nap_s = max(period_s, BATCH_S)
        self._given = 0  # samples
        self._awake_s = 0.0
        self._reads: deque[tuple[float, float]] = deque()  # time awake, host time

    @property
    def zero(self) -> int | None:
        """The session's first sample, in samples of host time."""
        starts = [track.start for track in self.tracks if track.start is not None]
        return max(starts) if len(starts) == len(self.tracks) else None

    def short_of(self, frames: int) -> list[int]:
        """The tracks that cannot fill so many frames yet."""
        stop = (self.zero or 0) + self._given + frames * self._frame
        return [channel for channel, track in enumerate(self.tracks) if track.end < stop]

    def read(self, now: float) -> Audio:
        """The frames that all tracks have delivered or are overdue with."""
        delivered = min(track.end for track in self.tracks)
        return self._read_to(max(delivered, round(self._deadline(now) * self._rate)))

    def finish(self, now: float) -> Audio:
        """The rest, with what a working microphone recorded while another was waited for."""
        for track in self.tracks:
            track.flush()
        ends = [track.end for track in self.tracks]
        due = round((now - BATCH_S) * self._rate)
        return self._read_to(max(min(ends), min(max(ends), due)))

    def _deadline(self, now: float) -> float:
        """Audio from before this time is overdue. Only time in which this program ran counts.

        While it was held up, audio may have queued where it cannot be seen yet.
        """
        reads = self._reads
        if reads:
            self._awake_s += min(now - reads[-1][1], self._longest_nap_s)
        reads.append((self._awake_s, now))
        then_s = self._awake_s - self._patience_s
        while len(reads) > 1 and reads[1][0] <= then_s:
            reads.popleft()
        return reads[0][1] + then_s - reads[0][0]

    def _read_to(self, stop: int) -> Audio:
        start = stop if (zero := self.zero) is None else zero + self._given
        length = max(min(stop - start, LONGEST_READ_S * self._rate), 0) // self._frame * self._frame
        audio = np.full((length, len(self.tracks)), np.nan, np.float32)
        for channel, track in enumerate(self.tracks if length else ()):
            track.read_into(audio[:, channel], start)
        self._given += length
        audio *= 1 / 32768
        return audio
