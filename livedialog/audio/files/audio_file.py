"""An opened audio file: what its header says, and its audio with the losses kept in place."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from pathlib import Path

import numpy as np

from livedialog.arrays import Samples
from livedialog.audio.source import THE_RECORDING, AudioSource, absent, reblock
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, merge_spans, to_seconds

_EARLIEST_YEAR = 1990  # clocks that were never set say 1904, 1970 or 1980


class UnknownFormatError(InputError):
    """The file is in no audio format that can be read."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is not audio that can be read; give WAV, FLAC, MP3, M4A or video")
        self.path = path


class Clock(Enum):
    """What a file's stated start counts from."""

    RECORDING = "the start of the recording, which files without timestamps share"
    BROADCAST = "an arbitrary moment, as in MPEG streams"
    TIME_OF_DAY = "midnight, as in Broadcast WAV"


@dataclass(frozen=True)
class AudioFile:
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


@dataclass(frozen=True)
class Gap:
    """Samples that a decoder cannot give. A late start is a gap, but no loss."""

    samples: int  # 0 where it is not known how many
    loss: Loss | None


def with_gaps(
    rate: int, channels: int, samples: int | None, read: Callable[[int], Iterator[Samples | Gap]]
) -> AudioSource:
    """A decoder's output as a source: each gap is missing audio, and each loss a finding."""
    losses: dict[Loss, dict[int, int]] = {}  # by first sample, so that a second reading adds none

    def pieces(size: int) -> Iterator[Samples]:
        position = 0
        for piece in read(size):
            if isinstance(piece, Gap):
                if piece.loss:
                    losses.setdefault(piece.loss, {})[position] = position + piece.samples
                position += piece.samples
                yield from absent(piece.samples, channels)
            else:
                position += len(piece)
                yield piece

    def findings() -> list[Finding]:
        return [_finding(loss, spans.copy(), rate) for loss, spans in losses.copy().items()]

    return AudioSource(rate, channels, samples, lambda size: reblock(pieces(size), size), findings)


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
