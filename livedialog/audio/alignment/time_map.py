"""Where a channel has each moment of the session, and the channel's audio moved accordingly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from livedialog.arrays import Samples
from livedialog.audio.alignment.samples import slip
from livedialog.audio.source import (
    AudioSource,
    absent,
    as_float,
    join_blocks,
    move_earlier,
    reblock,
)

_STEP = 1 << 14  # samples between adjustments for drift


@dataclass(frozen=True)
class ClockLine:
    """From `start_s` to `stop_s`, the channel has the session's time t at t + offset_at(t)."""

    offset_s: float = 0.0
    drift: float = 0.0  # seconds a second
    start_s: float = 0
    stop_s: float = math.inf

    def offset_at(self, time_s: float) -> float:
        return self.offset_s + self.drift * time_s


# In order of time. There are several where a recorder paused or dropped audio, and the time
# between them, in which that happened, is missing.
TimeMap = Sequence[ClockLine]


def offset_at(lines: TimeMap, time_s: float) -> float:
    return next((line for line in lines if time_s < line.stop_s), lines[-1]).offset_at(time_s)


def retimed(source: AudioSource, lines: TimeMap) -> AudioSource:
    """A mono source on the session's clock."""
    rate, last = source.rate, lines[-1]
    moved = move_earlier(source, round(lines[0].offset_s * rate))  # and its findings with it
    if len(lines) == 1 and not last.drift:
        return moved

    def pieces() -> Iterator[Samples]:
        reader, now = _Reader(source), 0
        for line in lines:
            yield from absent(round(line.start_s * rate) - now, 1)
            now = round(line.start_s * rate)
            reader.skip_to(now + round(line.offset_at(line.start_s) * rate))
            while (count := int(min(_STEP, line.stop_s * rate - now))) > 0:
                now += count
                due = now + round(line.offset_at(now / rate) * rate) - reader.position
                block = reader.read(due)
                if len(block) < due:
                    yield block
                    return
                yield slip(as_float(block[:, 0]), count - due)[:, None]

    samples = source.samples and round((source.samples - last.offset_s * rate) / (1 + last.drift))
    return replace(
        moved,
        samples=samples and max(samples, 0),
        blocks=lambda size: reblock(pieces(), size),
        excerpt=None,
    )


class _Reader:
    """Reads forwards only. What lies before its start, or has been passed, is missing."""

    def __init__(self, source: AudioSource) -> None:
        self.position = 0
        self._blocks = map(as_float, source.blocks(2 * _STEP))
        self._held = np.zeros((0, 1), np.float32)
        self._missing = 0

    def skip_to(self, position: int) -> None:
        while self.position < position and len(self.read(min(position - self.position, _STEP))):
            pass
        self._missing += max(self.position - position, 0)
        self.position = position

    def read(self, count: int) -> Samples:
        missing = min(self._missing, count)
        while len(self._held) < count - missing and (block := next(self._blocks, None)) is not None:
            self._held = np.concatenate((self._held, block))
        taken, self._held = np.split(self._held, [count - missing])
        self._missing -= missing
        self.position += missing + len(taken)
        return join_blocks([*absent(missing, 1), taken])
