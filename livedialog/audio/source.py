"""A stream of audio, and the ways to pick from, resample, shift and join such streams."""

import atexit
import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, takewhile, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Samples, as_float, join_blocks
from livedialog.errors import InputError
from livedialog.findings import Finding, for_speakers
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES

Audio = NDArray[np.float32]
MIN_RATE = 8000
MAX_RATE = 96000
_HIGHEST_FILE_RATE = 768000
_READ_SIZE = 1 << 15
THE_RECORDING = "The recording"  # how a finding starts until it is known whose audio it is about


@dataclass(frozen=True)
class AudioSource:
    """Audio from files, an array, a pipe or microphones. The first two can be read again.

    `blocks(size)` streams arrays of (at most `size` samples, channels). They are int16 or float32,
    and turn from the one to the other where audio goes missing: join them with `join_blocks`.
    `samples` is None where the length is known only at the end. Microphones never keep their
    reader waiting for long, and give an empty block instead.
    """

    rate: int
    channels: int
    samples: int | None
    blocks: Callable[[int], Iterator[Samples]]
    findings: Callable[[], list[Finding]] = list  # so far: damage may show only on reading
    details: Callable[[], dict[str, Any]] = dict  # what was done to it, for session.json
    excerpt: Callable[[int, int], Samples] | None = None  # (first sample, count), by seeking
    stated_s: float = 0  # the length that a container claims, which may be wrong

    @property
    def rough_frames(self) -> int:
        """Its length, well enough to show progress by; 0 if nothing says it."""
        return round(
            (self.samples / self.rate if self.samples else self.stated_s) * FRAMES_PER_SECOND
        )

    def between(self, start: int, end: int | None) -> Iterator[Samples]:
        """The audio of these frames, ten seconds at a time."""
        ends = (frame * self.rate // FRAMES_PER_SECOND for frame in (start, end or MAX_FRAMES))
        return crop(self.blocks(10 * self.rate), *ends)


def from_array(audio: Samples, rate: int) -> AudioSource:
    """An array (samples, channels), which is never copied."""
    return AudioSource(
        rate,
        audio.shape[1],
        len(audio),
        lambda size: (audio[at : at + size] for at in range(0, len(audio), size)),
        excerpt=lambda first, count: audio[first : first + count],
    )


def as_int16(samples: Samples) -> NDArray[np.int16]:
    """Missing audio becomes silence."""
    if samples.dtype != np.int16:
        samples = np.rint(np.nan_to_num(samples).clip(-1, 32767 / 32768) * 32768)
    return samples.astype(np.int16, copy=False)


def absent(samples: int, channels: int) -> Iterator[Audio]:
    """Missing audio, in pieces so that a long stretch takes no memory."""
    for done in range(0, samples, _READ_SIZE):
        yield np.full((min(_READ_SIZE, samples - done), channels), np.nan, np.float32)


class Reader:
    """Reads any span of a stream, forwards only. What lies before it or is passed is missing."""

    def __init__(self, pieces: Iterator[Samples], channels: int = 1) -> None:
        self._pieces, self._start = pieces, 0
        self._held: Samples = np.zeros((0, channels), np.int16)

    def read(self, first: int, stop: int) -> Samples:
        """Fewer samples if the stream ends before `stop`."""
        parts, end = [self._held], self._start + len(self._held)
        while end < stop and (piece := next(self._pieces, None)) is not None:
            end += len(piece)
            if end <= first:
                parts, self._start = [], end
            else:
                parts.append(piece)
        held = join_blocks([part for part in parts if len(part)] or [self._held[:0]])
        passed = min(self._start, stop) - first
        cut = max(stop - self._start, 0)
        block, self._held = held[:cut], held[cut:]
        self._start += len(block)
        return join_blocks([*absent(passed, held.shape[1]), block[max(-passed, 0) :]])

    def blocks(self, size: int, first: int = 0) -> Iterator[Samples]:
        return takewhile(len, (self.read(at, at + size) for at in count(first, size)))


@cache
def _soxr() -> Any:
    import soxr

    atexit.register(gc.collect)  # it prints a complaint about any resampler that is left at exit
    return soxr


class Timeline:
    """One channel of 16-bit audio, in pieces that are placed by their first samples."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.end = 0  # the sample at which the next piece goes
        self.free = 0  # what would go before this sample is left out
        self._pieces: deque[tuple[int, Samples]] = deque()
        self._resampler: Any = None

    def append(self, samples: Samples, rate: int) -> None:
        """Floats are on the 16-bit scale too. Call `flush` before the rate changes."""
        if rate != self.rate:
            # Higher qualities hold back twice as much audio, which the speaking light would show.
            self._resampler = self._resampler or _soxr().ResampleStream(
                rate, self.rate, 1, quality="LQ"
            )
            samples = self._resampler.resample_chunk(samples.astype(np.float32, copy=False))
        self._place(samples)

    def flush(self) -> None:
        """Place what the resampler holds back."""
        if self._resampler:
            self._place(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
            self._resampler = None

    def cut_off(self, end: int) -> bool:
        """Drop the audio from this sample on, and say whether any of it held sound."""
        dropped = (piece[max(end - at, 0) :] for at, piece in self._pieces)
        kept = deque((at, piece[: end - at]) for at, piece in self._pieces if at < end)
        self._pieces, self.end = kept, end
        return any(piece.any() for piece in dropped)

    def read_into(self, out: Samples, start: int) -> None:
        """Copy what there is from `start` on, and forget it."""
        stop = start + len(out)
        while self._pieces and self._pieces[0][0] < stop:
            at, piece = self._pieces.popleft()
            used = piece[max(start - at, 0) : stop - at]
            out[max(at - start, 0) :][: len(used)] = used
            if at + len(piece) > stop:
                self._pieces.appendleft((stop, piece[stop - at :]))

    def _place(self, samples: Samples) -> None:
        if samples.dtype != np.int16:
            samples = np.maximum(np.minimum(np.rint(samples), 32767), -32768).astype(np.int16)
        if (taken := max(self.free - self.end, 0)) < len(samples):
            self._pieces.append((self.end + taken, samples[taken:]))
        self.end += len(samples)


def crop(blocks: Iterable[Samples], first: int, stop: int) -> Iterator[Samples]:
    """The samples from `first` up to `stop`. No block after those is read."""
    for block in blocks:
        if first <= len(block):
            yield block[max(first, 0) : stop]
        first, stop = first - len(block), stop - len(block)
        if stop <= 0:
            return


def reblock(pieces: Iterator[Samples], size: int) -> Iterator[Samples]:
    """The same audio in blocks of exactly `size` samples, but for the last."""
    return Reader(pieces).blocks(size)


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
    seek = source.excerpt
    return replace(
        source,
        channels=len(columns),
        blocks=lambda size: (block.take(columns, axis=1) for block in source.blocks(size)),
        findings=lambda: for_speakers(source.findings(), columns),
        excerpt=seek and (lambda first, count: seek(first, count).take(columns, axis=1)),
    )


def resample(source: AudioSource, rate: int) -> AudioSource:
    if rate == source.rate:
        return source

    def pieces() -> Iterator[Samples]:
        stream = _soxr().ResampleStream(source.rate, rate, source.channels, dtype="float32")
        for block in source.blocks(_READ_SIZE):
            yield stream.resample_chunk(as_float(block))
        yield stream.resample_chunk(np.zeros((0, source.channels), np.float32), last=True)

    samples = None if source.samples is None else int(source.samples * rate / source.rate + 0.5)
    return rebuilt(replace(source, rate=rate), samples, pieces)


def at_usable_rate(source: AudioSource, name: str) -> AudioSource:
    if not MIN_RATE <= source.rate <= _HIGHEST_FILE_RATE:
        raise InputError(
            f"{name} has a sample rate of {source.rate} Hz; "
            f"the limits are {MIN_RATE} and {_HIGHEST_FILE_RATE} Hz"
        )
    return source if source.rate <= MAX_RATE else resample(source, MAX_RATE // 2)


def move_earlier(source: AudioSource, samples: int) -> AudioSource:
    """Drop the first samples; a negative number puts missing audio in front instead."""
    if not samples:
        return source
    return replace(
        source,
        samples=None if source.samples is None else max(source.samples - samples, 0),
        blocks=lambda size: Reader(source.blocks(size), source.channels).blocks(size, samples),
        findings=lambda: _later(source.findings(), -samples / source.rate),
        excerpt=None,
    )


def side_by_side(sources: Sequence[AudioSource]) -> AudioSource:
    """All their channels at the lowest of their rates. One that ends early is missing after."""
    firsts = np.cumsum([0, *(source.channels for source in sources[:-1])]).tolist()
    return sources[0] if len(sources) == 1 else _mixed(sources, firsts, after_end=np.nan)


def summed(groups: Sequence[Sequence[AudioSource]]) -> AudioSource:
    """A channel for each group: the sum of its mono sources, which are silent after their ends."""
    firsts = [column for column, group in enumerate(groups) for _ in group]
    return _mixed([source for group in groups for source in group], firsts, after_end=0)


def _mixed(sources: Sequence[AudioSource], firsts: list[int], after_end: float) -> AudioSource:
    """Each source is added to the channels from its one of `firsts` on."""
    rate, channels = min(source.rate for source in sources), firsts[-1] + sources[-1].channels
    sources = [resample(source, rate) for source in sources]

    def blocks(size: int) -> Iterator[Samples]:
        nothing = np.zeros((0, 1), np.float32)
        for parts in zip_longest(*(source.blocks(size) for source in sources), fillvalue=nothing):
            block = np.zeros((max(map(len, parts)), channels), np.float32)
            for part, source, first in zip(parts, sources, firsts, strict=True):
                own = block[:, first : first + source.channels]
                own[: len(part)] += as_float(part)
                own[len(part) :] += after_end
            yield block

    def findings() -> list[Finding]:
        return [
            _of_channels(finding, first, source.channels)
            for source, first in zip(sources, firsts, strict=True)
            for finding in source.findings()
        ]

    return _joined(sources, max, AudioSource(rate, channels, None, blocks, findings))


def end_to_end(sources: Sequence[AudioSource]) -> AudioSource:
    """One after the other, at the first one's rate. All have the same number of channels."""
    if len(sources) == 1:
        return sources[0]
    rate = sources[0].rate
    sources = [resample(source, rate) for source in sources]
    starts: dict[int, int] = {}  # of those that were reached

    def pieces() -> Iterator[Samples]:
        position = 0
        for index, source in enumerate(sources):
            starts[index] = position
            for block in source.blocks(_READ_SIZE):
                position += len(block)
                yield block

    def findings() -> list[Finding]:
        return [
            finding
            for index, start in starts.copy().items()
            for finding in _later(sources[index].findings(), start / rate)
        ]

    return _joined(sources, sum, replace(rebuilt(sources[0], None, pieces), findings=findings))


def rebuilt(
    source: AudioSource, samples: int | None, pieces: Callable[[], Iterator[Samples]]
) -> AudioSource:
    """Other samples, with the same findings and details."""
    return replace(
        source, samples=samples, blocks=lambda size: reblock(pieces(), size), excerpt=None
    )


def _joined(
    sources: Sequence[AudioSource], total: Callable[[list[Any]], Any], audio: AudioSource
) -> AudioSource:
    """The audio that is made of these sources, with their `total` length and all their details."""
    lengths = [source.samples for source in sources]
    return replace(
        audio,
        samples=None if None in lengths else total(lengths),
        stated_s=total([source.stated_s for source in sources]),
        details=lambda: {key: value for each in sources for key, value in each.details().items()},
    )


def _later(findings: list[Finding], seconds: float) -> list[Finding]:
    """Findings whose spans are moved, without those that then lie before time zero."""
    shift = round(seconds * FRAMES_PER_SECOND)
    moved = []
    for finding in findings:
        spans = tuple((max(a + shift, 0), b + shift) for a, b in finding.spans if b + shift > 0)
        if spans or not finding.spans:
            moved.append(replace(finding, spans=spans))
    return moved


def _of_channels(finding: Finding, first: int, channels: int) -> Finding:
    """The finding of a source whose channels now start at `first`."""
    if finding.speaker is None and channels > 1:
        return finding
    text = finding.text.replace(THE_RECORDING, "{speaker}'s recording")
    return replace(finding, text=text, speaker=first + (finding.speaker or 0))


def slip(samples: Audio, extra: int) -> Audio:
    """Repeat `extra` samples, or drop them if negative, where the wave is flattest.

    This is unheard at the few parts in ten thousand by which clocks differ, and costs a tenth of
    what a variable-rate resampler does.
    """
    flattest = np.abs(samples[1:] - samples[:-1]).argpartition(abs(extra))[: abs(extra)]
    repeats = np.ones(len(samples), np.intp)
    repeats[flattest] = 2 if extra > 0 else 0
    return samples.repeat(repeats)
