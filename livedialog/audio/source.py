"""A stream of recorded audio, and the ways to pick from, resample, shift and join such streams."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Samples
from livedialog.errors import InputError
from livedialog.findings import Finding

MIN_RATE = 8000
MAX_RATE = 96000
_READ_SIZE = 1 << 15


@dataclass(frozen=True)
class AudioSource:
    """`blocks(size)` streams at most `size` samples at a time, all of one dtype.

    `samples` is None where the length is known only at the end.
    """

    rate: int
    channels: int
    samples: int | None
    blocks: Callable[[int], Iterator[Samples]]
    findings: Callable[[], list[Finding]] = list  # so far: damage may show only on reading
    details: Callable[[], dict[str, Any]] = dict  # what was done to it, for session.json


def as_float(block: Samples) -> NDArray[np.float32]:
    scale = np.float32(1 / 32768 if block.dtype == np.int16 else 1)
    return np.multiply(block, scale, dtype=np.float32)


def absent(samples: int, channels: int) -> Iterator[NDArray[np.float32]]:
    """Missing audio, in pieces so that a long stretch takes no memory."""
    for done in range(0, samples, _READ_SIZE):
        yield np.full((min(_READ_SIZE, samples - done), channels), np.nan, np.float32)


def reblock(pieces: Iterator[Samples], size: int) -> Iterator[Samples]:
    """The same audio in blocks of exactly `size` samples, but for the last."""
    held: list[NDArray[Any]] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= size:
            joined = np.concatenate(held)
            whole = count - count % size
            yield from (joined[start : start + size] for start in range(0, whole, size))
            held, count = [joined[whole:]], count - whole
    if count:
        yield np.concatenate(held)


def pick_channels(source: AudioSource, channels: Sequence[int], name: str) -> AudioSource:
    """These channels alone, counted from 1."""
    for channel in channels:
        if not 1 <= channel <= source.channels:
            raise InputError(
                f"{name} has no channel {channel}; choose from 1 to {source.channels} "
                "with --channels"
            )
    columns = [channel - 1 for channel in channels]
    if columns == list(range(source.channels)):
        return source

    def blocks(size: int) -> Iterator[Samples]:
        return (block.take(columns, axis=1) for block in source.blocks(size))

    return replace(source, channels=len(columns), blocks=blocks)


def resample(source: AudioSource, rate: int) -> AudioSource:
    if rate == source.rate:
        return source

    def pieces() -> Iterator[Samples]:
        import soxr

        stream = soxr.ResampleStream(source.rate, rate, source.channels, dtype="float32")
        for block in source.blocks(_READ_SIZE):
            yield stream.resample_chunk(as_float(block))
        yield stream.resample_chunk(np.zeros((0, source.channels), np.float32), last=True)

    samples = None if source.samples is None else int(source.samples * rate / source.rate + 0.5)
    return AudioSource(rate, source.channels, samples, lambda size: reblock(pieces(), size))


def move_earlier(source: AudioSource, samples: int) -> AudioSource:
    """Drop the first samples; a negative number puts missing audio in front instead."""
    if not samples:
        return source

    def pieces() -> Iterator[Samples]:
        yield from absent(-samples, source.channels)
        skip = max(samples, 0)
        for block in source.blocks(_READ_SIZE):
            yield as_float(block[skip:])
            skip = max(skip - len(block), 0)

    length = None if source.samples is None else max(source.samples - samples, 0)
    return replace(source, samples=length, blocks=lambda size: reblock(pieces(), size))


def side_by_side(sources: Sequence[AudioSource]) -> AudioSource:
    """All their channels at the lowest of their rates. One that ends early is missing after."""
    if len(sources) == 1:
        return sources[0]
    rate = min(source.rate for source in sources)
    sources = [resample(source, rate) for source in sources]
    columns = np.cumsum([0, *(source.channels for source in sources)]).tolist()

    def blocks(size: int) -> Iterator[Samples]:
        for parts in zip_longest(*(source.blocks(size) for source in sources)):
            length = max(len(part) for part in parts if part is not None)
            block = np.full((length, columns[-1]), np.nan, np.float32)
            for part, first, stop in zip(parts, columns, columns[1:], strict=False):
                if part is not None:
                    block[: len(part), first:stop] = as_float(part)
            yield block

    lengths = [source.samples for source in sources if source.samples is not None]
    samples = max(lengths) if len(lengths) == len(sources) else None
    return AudioSource(rate, columns[-1], samples, blocks)
