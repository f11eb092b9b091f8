"""Any stretch of a recording's channel, at the rate at which channels are compared."""

import tempfile
from contextlib import suppress
from functools import cached_property
from typing import IO

import numpy as np
import soxr

from livedialog.arrays import Samples
from livedialog.audio.alignment.tdoa import RATE, Mono
from livedialog.audio.source import AudioSource, as_float
from livedialog.errors import InputError

_READ_SIZE = 1 << 16
_LONGEST_SEEK_S = 60  # longer excerpts are read in parts, to bound memory


class Excerpts:
    """Seeks where the source can. Otherwise it is decoded once, into a nameless scratch file."""

    def __init__(self, source: AudioSource) -> None:
        self._source, self._seek = source, source.excerpt
        self._scratch: IO[bytes] | None = None
        # The next excerpt is mostly another channel of the same audio: this halves the decoding.
        self._last: tuple[int, Mono] = 0, np.zeros((0, source.channels), np.float32)

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()

    @cached_property
    def duration_s(self) -> float:
        if self._source.samples is not None:
            return self._source.samples / self._source.rate
        if self._seek:
            with suppress(InputError):
                return self._sought_duration_s()
        return self._decoded().seek(0, 2) / (2 * self._source.channels * RATE)

    def read(self, channel: int, start_s: float, samples: int) -> Mono:
        """So many samples from `start_s` on; silence where the recording has none."""
        sound, first = np.zeros(samples, np.float32), round(start_s * RATE)
        stop = min(first + samples, int(self.duration_s * RATE))
        for at in range(max(first, 0), stop, _LONGEST_SEEK_S * RATE):
            count = min(stop - at, _LONGEST_SEEK_S * RATE)
            part = self._part(channel, at, count)[:count]
            sound[at - first :][: len(part)] = part
        return sound

    def _part(self, channel: int, first: int, count: int) -> Mono:
        at, last = self._last
        if at <= first and first + count <= at + len(last):
            return last[first - at :, channel]
        if self._seek:
            try:
                scale = self._source.rate / RATE
                block = _sane(self._seek(round(first * scale), round(count * scale)))
                self._last = first, block if scale == 1 else soxr.resample(block, scale, 1, "LQ")
                return self._last[1][:, channel]
            except InputError:
                self._seek = None
        scratch, channels = self._decoded(), self._source.channels
        scratch.seek(2 * channels * first)
        stored = np.frombuffer(scratch.read(2 * channels * count), np.int16)
        return as_float(stored[channel::channels])

    def _sought_duration_s(self) -> float:
        """To a second, by doubling and halving."""
        assert self._seek
        low, high = 0, 0
        while high - low != 1:
            second = (low + high) // 2 if high else 2 * low + 60
            there = len(self._seek(second * self._source.rate, 1))
            low, high = (second, high) if there else (low, second)
        return high

    def _decoded(self) -> IO[bytes]:
        if self._scratch is None:
            self._scratch = tempfile.TemporaryFile()  # noqa: SIM115  # `close` does
            source = self._source
            resampler = soxr.ResampleStream(source.rate, RATE, source.channels, quality="LQ")
            for block in source.blocks(_READ_SIZE):
                sound = resampler.resample_chunk(_sane(block))
                self._scratch.write((16384 * sound).astype(np.int16).tobytes())
        return self._scratch


def _sane(block: Samples) -> Mono:
    """Missing and absurd samples must not spoil the rest of an excerpt."""
    sound = as_float(block)
    if block.dtype != np.int16:
        sound[~(np.abs(sound) <= 1.5)] = 0
    return sound
