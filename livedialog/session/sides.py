"""Puts together the sides of a call, each of which arrives at its own rate and in its own time."""

from collections import deque
from collections.abc import Iterable, Iterator
from statistics import median

import numpy as np
import soxr

from livedialog.arrays import Samples
from livedialog.audio.source import as_float, join_blocks
from livedialog.findings import Aspect, Finding
from livedialog.frames import merge_spans, no_spans, to_frames

_JITTER_S = 0.1  # a time this close to the end of a side's audio goes on from it
_STAMPS = 25  # their median shows whether audio that goes on has slipped from its times
_SLIP_S = 0.004
_LONGEST_BLOCK_S = 10
_GATHER_S = 0.2  # before any work is done, as resampling and joining cost by the call


class _Side:
    """Pieces of one speaker's audio at the common rate, by their first samples."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self.pieces: deque[tuple[int, Samples]] = deque()
        self.end = 0  # of the pieces: nothing more is expected before this sample
        self.next_s = 0.0  # the end of all that has come
        self._unconverted: list[Samples] = []
        self._own_rate = 0
        self._resampler: soxr.ResampleStream | None = None
        self._is_flushed = True
        self._errors: list[float] = []

    def push(self, samples: Samples, rate: int, time_s: float) -> None:
        error = time_s - self.next_s
        if rate != self._own_rate or abs(error) > _JITTER_S or not len(samples):
            self._restart(rate, time_s if len(samples) else max(time_s, self.next_s))
        else:
            self._errors.append(error)
        if len(self._errors) == _STAMPS:
            slip, self._errors = median(self._errors), []
            self.convert()
            if abs(slip) > _SLIP_S:
                self.end += round(slip * self._rate)
                self.next_s += slip
        self.next_s += len(samples) / rate
        if len(samples):
            self._unconverted.append(samples.copy())  # a caller may use its buffer again

    def convert(self) -> None:
        """Turn what has come into pieces."""
        if not self._unconverted:
            return
        samples, self._unconverted = join_blocks(self._unconverted), []
        if samples.dtype != np.int16:
            samples = np.nan_to_num(as_float(samples))
        if self._resampler:
            samples, self._is_flushed = self._resampler.resample_chunk(as_float(samples)), False
        self._append(samples)

    def flush(self) -> None:
        self.convert()
        if self._resampler and not self._is_flushed:
            self._append(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
            self._resampler.clear()
            self._is_flushed = True

    def _restart(self, rate: int, time_s: float) -> None:
        self.flush()
        if rate != self._own_rate:
            same = rate == self._rate
            self._resampler = (
                None if same else soxr.ResampleStream(rate, self._rate, 1, quality="LQ")
            )
        self._own_rate, self.next_s, self._errors = rate, time_s, []
        self.end = round(time_s * self._rate)
        # Audio that was sent ahead and then cut off is replaced by what comes for its time.
        while self.pieces and self.pieces[-1][0] + len(self.pieces[-1][1]) > self.end:
            start, piece = self.pieces.pop()
            if start < self.end:
                self.pieces.append((start, piece[: self.end - start]))

    def _append(self, samples: Samples) -> None:
        if samples.dtype != np.int16:
            samples = np.rint(samples.clip(-1, 32767 / 32768) * 32768).astype(np.int16)
        if len(samples):
            self.pieces.append((self.end, samples))
        self.end += len(samples)


class Sides:
    """Gives out the time that all sides have passed, or that one is `max_delay_s` beyond."""

    def __init__(self, speakers: int, rate: int, max_delay_s: float) -> None:
        self._sides = [_Side(rate) for _ in range(speakers)]
        self._rate, self._patience_s = rate, max_delay_s
        self._given, self._overdue_s = 0, 0.0
        self._too_late = [no_spans() for _ in range(speakers)]

    def push(self, speaker: int, samples: Samples, rate: int, time_s: float) -> Iterable[Samples]:
        """Take mono audio whose first sample is at `time_s`; give blocks (samples, speakers)."""
        given_s = self._given / self._rate
        if given_s - time_s > _JITTER_S:
            lost_s = min(given_s - time_s, len(samples) / rate)
            if samples[: round(lost_s * rate)].any():
                span = np.array([[to_frames(time_s), to_frames(time_s + lost_s) + 1]])
                self._too_late[speaker] = merge_spans(np.vstack((self._too_late[speaker], span)))
        self._sides[speaker].push(samples, rate, time_s)
        # The start of a block counts, not its end: a whole reply may come at once, ahead of time.
        self._overdue_s = max(self._overdue_s, time_s - self._patience_s)
        reach_s = max(min([side.next_s for side in self._sides]), self._overdue_s)
        return self.ready() if reach_s - given_s >= _GATHER_S else ()

    def ready(self) -> Iterator[Samples]:
        """All that can be given out now, however little."""
        for side in self._sides:
            side.convert()
        passed = min(side.end for side in self._sides)
        return self._until(max(passed, round(self._overdue_s * self._rate)))

    def finish(self) -> Iterator[Samples]:
        for side in self._sides:
            side.flush()
        return self._until(max(side.end for side in self._sides))

    def findings(self) -> list[Finding]:
        text, advice = "Audio of {speaker} came too late to be heard", "raise max_delay_s"
        return [
            Finding(
                "late_audio", text, advice, speaker, tuple(map(tuple, spans.tolist())), (*Aspect,)
            )
            for speaker, spans in enumerate(self._too_late)
            if len(spans)
        ]

    def _until(self, stop: int) -> Iterator[Samples]:
        while self._given < stop:
            first = self._given
            last = self._given = min(stop, first + _LONGEST_BLOCK_S * self._rate)
            block = np.zeros((last - first, len(self._sides)), np.int16)
            for column, side in enumerate(self._sides):
                while side.pieces and side.pieces[0][0] < last:
                    start, piece = side.pieces.popleft()
                    used = piece[max(first - start, 0) : last - start]
                    block[max(start - first, 0) :][: len(used), column] = used
                    if start + len(piece) > last:
                        side.pieces.appendleft((last, piece[last - start :]))
            yield block
