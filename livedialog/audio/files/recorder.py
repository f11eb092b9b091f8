"""A 16-bit WAV file that is whole at every moment, and grows past 4 GB."""

import os
import struct
from pathlib import Path

import numpy as np

from livedialog.arrays import Samples

LARGEST_RIFF = 0xFFFFFFFF
_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHH 4sI")


class WavRecorder:
    """Appends audio, then brings the header up to date, so it never claims more than is there.

    libsndfile writes its header on closing, which a crash skips. A spare chunk holds the place of
    the 64-bit sizes, so that passing 4 GB turns the file into RF64 by rewriting the header alone.
    """

    def __init__(self, path: str | Path, rate: int, channels: int) -> None:
        self._rate = rate
        self._channels = channels
        self._stored = self._offered = 0  # bytes of audio
        self._file = open(  # noqa: SIM115
            path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)
        )
        self._write_header()

    def write(self, samples: Samples) -> None:
        """Append a block. One that raises OSError becomes silence, so the rest keeps its time."""
        if samples.dtype != np.int16:
            scaled = np.where(np.isnan(samples), 0, samples * 32768)
            samples = scaled.round().clip(-32768, 32767).astype(np.int16)
        pcm = samples.astype("<i2", copy=False).tobytes()
        start, self._offered = self._offered, self._offered + len(pcm)
        try:
            self._write_at(_HEADER.size + start, pcm)
        except OSError:
            self._file.truncate(_HEADER.size + self._stored)
            raise
        if pcm:
            self._stored = self._offered
            self._write_header()

    def sync(self) -> None:
        """Wait until the disk has it all, so that it survives a power cut."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write_at(self, position: int, content: bytes) -> None:
        self._file.seek(position)
        while content:
            content = content[self._file.write(content) :]

    def _write_header(self) -> None:
        step = 2 * self._channels
        size = _HEADER.size - 8 + self._stored
        if size < LARGEST_RIFF:
            start = (b"RIFF", size, b"WAVE", b"JUNK", 28, 0, 0, 0, 0)
            data_size = self._stored
        else:
            sizes = (size, self._stored, self._stored // step)
            start = (b"RF64", LARGEST_RIFF, b"WAVE", b"ds64", 28, *sizes, 0)
            data_size = LARGEST_RIFF
        layout = (b"fmt ", 16, 1, self._channels, self._rate, self._rate * step, step, 16)
        self._write_at(0, _HEADER.pack(*start, *layout, b"data", data_size))
