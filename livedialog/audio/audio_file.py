"""What the decoders share: the part of a file that they are given, and the file that they give."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from livedialog.arrays import Samples
from livedialog.audio.source import THE_RECORDING, AudioSource, absent, reblock
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, merge_spans, to_seconds

_PIECES, _PIECE_BYTES = 16, 16384  # in a fingerprint
_EARLIEST_YEAR = 1990  # clocks that were never set say 1904, 1970 or 1980


class UnknownFormatError(InputError):
    """The file is in no audio format that can be read."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is not audio that can be read; give WAV, FLAC, MP3, M4A or video")


class Part(Struct):
    """A file, or one of several that were joined in it, and what is known of it before decoding."""

    path: Path
    start: int = 0  # in bytes
    stop: int | None = None
    is_plain: bool = True  # one whole stream from time zero, which needs no timestamps
    states_length: bool = False  # its duration is no estimate
    # Of an Ogg file's streams that play together:
    after_damage: set[int] = field(default_factory=set)  # pages, in bytes from `start`
    end_s: float | None = None  # of the shortest, if all are whole
    lost_end_s: float | None = None  # where it is cut short; 0 if by an unknown amount

    @contextmanager
    def open(self) -> Iterator["PartReader"]:
        with self.path.open("rb") as file:
            yield PartReader(file, self.start, self.stop)

    def for_decoder(self) -> AbstractContextManager[Any]:
        """A whole file goes by name, which is quicker. A bare "-" would be standard input."""
        is_whole = not self.start and self.stop is None
        return nullcontext(str(self.path.absolute())) if is_whole else self.open()


class PartReader(io.RawIOBase):
    """Lets a decoder read some of a file's bytes as if they were all."""

    def __init__(self, file: io.BufferedReader, start: int, stop: int | None) -> None:
        self._file, self._start, self._stop = file, start, stop or file.seek(0, io.SEEK_END)
        file.seek(start)

    def readable(self) -> bool:
        return True

    seekable = readable

    def readinto(self, buffer: Any, /) -> int:
        return self._file.readinto(memoryview(buffer)[: max(self._stop - self._file.tell(), 0)])

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        offset += (self._start, self._file.tell(), self._stop)[whence]
        return self._file.seek(max(offset, self._start)) - self._start


class Clock(Enum):
    """What a file's stated start counts from."""

    RECORDING = "the start of the recording, which files without timestamps share"
    BROADCAST = "an arbitrary moment, as in MPEG streams"
    TIME_OF_DAY = "midnight, as in Broadcast WAV"


class AudioFile(NamedTuple):
    """All channels of a file, numbered on through its tracks."""

    path: Path
    source: AudioSource
    tracks: tuple[int, ...]  # the channels in each
    start_s: float = 0  # of the first sample, on `clock`
    clock: Clock = Clock.RECORDING
    recorded_at: datetime | None = None  # without a zone where the file gives local time
    is_surround: bool = False


class Loss(Enum):
    """Why audio is absent, with the finding's kind, its words and its advice."""

    DAMAGED = ("damaged", "is damaged", "copy it again from the recorder")
    CUT_SHORT = ("cut_short", "is cut short", "copy it again, once it has been saved whole")
    NOT_RECEIVED = ("audio_gap", "has gaps in its timestamps", "")


class Gap(Struct):
    """Samples that a decoder cannot give. A late start is a gap, but no loss."""

    samples: int  # 0 where it is not known how many
    loss: Loss | None

    def __len__(self) -> int:
        return self.samples


def with_gaps(
    rate: int,
    channels: int,
    samples: int | None,
    read: Callable[[int], Iterator[Samples | Gap]],
    excerpt: Callable[[int, int], Samples] | None,
) -> AudioSource:
    """A decoder's output as a source: each gap is missing audio, and each loss a finding."""
    losses: dict[Loss, dict[int, int]] = {}  # by first sample, so that a second reading adds none

    def pieces(size: int) -> Iterator[Samples]:
        position = 0
        for piece in read(size):
            if isinstance(piece, Gap) and piece.loss:
                losses.setdefault(piece.loss, {})[position] = position + len(piece)
            position += len(piece)
            yield from absent(len(piece), channels) if isinstance(piece, Gap) else [piece]

    def findings() -> list[Finding]:
        return [_finding(loss, spans.copy(), rate) for loss, spans in losses.copy().items()]

    return AudioSource(
        rate, channels, samples, lambda size: reblock(pieces(size), size), findings, dict, excerpt
    )


def _finding(loss: Loss, lost: dict[int, int], rate: int) -> Finding:
    kind, words, advice = loss.value
    edges = np.array(list(lost.items()), np.int64).reshape(-1, 2)
    spans = merge_spans((edges * FRAMES_PER_SECOND + rate // 2) // rate)
    amount = f"{to_seconds(np.diff(spans).sum()):g} s are missing"
    text = f"{THE_RECORDING} {words}, and {amount if len(spans) else 'some of it may be lost'}"
    return Finding(kind, text, advice, spans=tuple(map(tuple, spans.tolist())))


def stated_date(text: str) -> datetime | None:
    """A header's date in ISO 8601 form, unless it is none or a clock's factory setting."""
    try:
        date = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return date if date.year >= _EARLIEST_YEAR else None


def fingerprint(path: Path) -> str:
    """Its size, and a hash of pieces from all along it. The report's player.js does the same."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for piece in range(_PIECES):
            file.seek(size * piece // _PIECES)
            digest.update(file.read(_PIECE_BYTES))
    return f"{size}-{digest.hexdigest()[:32]}"
