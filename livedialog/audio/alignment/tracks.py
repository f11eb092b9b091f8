"""Puts microphones on one clock. Pure: it is told the time, and waits for nothing."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import soxr
from numpy.typing import NDArray

from livedialog.audio.alignment.clock import CONFIRM_S, DeviceClock, TimedBlock
from livedialog.audio.alignment.samples import Audio, blank_whole_frames, slip
from livedialog.audio.capture.wire import Stamp
from livedialog.frames import FRAMES_PER_SECOND

PATIENCE_S = CONFIRM_S + 0.3  # audio that is later than this is missing
LONGEST_READ_S = 10
_LONGEST_NAP_S = 0.25
_CLOSE_ENOUGH_S = 0.0005
_LONGEST_SLIDE_S = 0.05  # a greater error is mended at once, and leaves a missing frame


class Track:
    """One microphone's audio at the session's rate, placed by the host's clock."""

    def __init__(self, device_rate: int, rate: int) -> None:
        self.clock = DeviceClock(device_rate)
        self.start: int | None = None
        self.end = 0  # like start, in samples of host time
        self._device_rate = device_rate
        self._rate = rate
        # The higher qualities hold back twice as much audio, which the speaking light would show.
        self._resampler = soxr.ResampleStream(device_rate, rate, 1, quality="LQ")
        self._next_time = 0.0  # where the next sample that goes into the resampler will land
        self._free = 0  # the first sample that the present run may fill
        self._pieces: deque[tuple[int, Audio]] = deque()

    def push(self, stamp: Stamp, samples: NDArray[np.int16]) -> None:
        for block in self.clock.push(stamp, samples):
            self._place(block)

    def _place(self, block: TimedBlock) -> None:
        samples = block.samples.astype(np.float32)
        error = block.start - self._next_time
        if not block.continues or abs(error) > _LONGEST_SLIDE_S:
            self._start_run(block.start)
        elif abs(error) > _CLOSE_ENOUGH_S:
            most = len(samples) / 100
            samples = slip(samples, round(max(-most, min(error * self._device_rate / 8, most))))
        self._next_time += len(samples) / self._device_rate
        self._append(self._resampler.resample_chunk(samples))

    def _start_run(self, start: float) -> None:
        self.flush()
        if self.start is not None:  # a sample stays missing even if the runs touch
            self._free = max(self._free, self.end + 1)
        self.end = round(start * self._rate)
        self._next_time = self.end / self._rate
        if self.start is None:
            self.start = self.end

    def flush(self) -> None:
        self._append(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        self._resampler.clear()

    def _append(self, samples: Audio) -> None:
        taken = max(self._free - self.end, 0)
        self._pieces.append((self.end + taken, samples[taken:]))
        self.end += len(samples)

    def read_into(self, out: Audio, start: int) -> None:
        """Copy what there is from `start` on, and forget it."""
        stop = start + len(out)
        for at, samples in self._pieces:
            first, last = max(at, start), min(at + len(samples), stop)
            if first < last:
                out[first - start : last - start] = samples[first - at : last - at]
        while self._pieces and self._pieces[0][0] + len(self._pieces[0][1]) <= stop:
            self._pieces.popleft()


class Aligner:
    """Reads tracks side by side, from the moment when all of them deliver."""

    def __init__(self, device_rates: Sequence[int], rate: int) -> None:
        self.tracks = [Track(device_rate, rate) for device_rate in device_rates]
        self.frames = 0  # read so far
        self._rate = rate
        self._frame = rate // FRAMES_PER_SECOND
        self._zero: int | None = None
        self._awake_s = 0.0
        self._reads: deque[tuple[float, float]] = deque()  # time awake, host time
        self._deadline = 0

    @property
    def zero(self) -> int | None:
        """The session's first sample, in samples of host time."""
        if self._zero is None:
            starts = [track.start for track in self.tracks if track.start is not None]
            self._zero = max(starts) if len(starts) == len(self.tracks) else None
        return self._zero

    def short_of(self, frames: int) -> list[int]:
        """The tracks that cannot fill so many frames yet."""
        stop = (self.zero or 0) + (self.frames + frames) * self._frame
        return [channel for channel, track in enumerate(self.tracks) if track.end < stop]

    def read(self, now: float) -> Audio:
        """The frames that all tracks have delivered or are overdue with."""
        self._move_deadline(now)
        return self._read_to(max(min(track.end for track in self.tracks), self._deadline))

    def finish(self, now: float) -> Audio:
        """The rest, with what a working microphone recorded while another was waited for."""
        for track in self.tracks:
            track.flush()
        ends = [track.end for track in self.tracks]
        due = round((now - _LONGEST_NAP_S) * self._rate)
        return self._read_to(max(min(ends), min(max(ends), due)))

    def _move_deadline(self, now: float) -> None:
        # While this program was held up, audio may have queued where it cannot be seen yet.
        if self._reads:
            self._awake_s += min(now - self._reads[-1][1], _LONGEST_NAP_S)
        self._reads.append((self._awake_s, now))
        while self._reads[0][0] <= self._awake_s - PATIENCE_S:
            self._deadline = round(self._reads.popleft()[1] * self._rate)

    def _read_to(self, stop: int) -> Audio:
        start = stop if self.zero is None else self.zero + self.frames * self._frame
        frames = min((stop - start) // self._frame, LONGEST_READ_S * FRAMES_PER_SECOND)
        if frames < 1:
            return np.zeros((0, len(self.tracks)), np.float32)
        audio = np.full((frames * self._frame, len(self.tracks)), np.nan, np.float32)
        for channel, track in enumerate(self.tracks):
            track.read_into(audio[:, channel], start)
        self.frames += frames
        # On the 16-bit grid, the recording holds exactly what the detector saw.
        np.maximum(np.minimum(np.rint(audio, out=audio), 32767, out=audio), -32768, out=audio)
        audio *= 1 / 32768
        return blank_whole_frames(audio, self._frame)
