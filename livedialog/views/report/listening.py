"""The sound behind click-to-listen.

Only audio that the session stored (`--record`) is ever put in the page. A replayed file, and a
recording too long to carry, is linked instead: it plays only where the file is.
"""

import base64
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import soundfile

from livedialog.arrays import Samples
from livedialog.audio.files.opening import open_audio
from livedialog.audio.source import AudioSource, as_float, resample
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.session.folder.stored import StoredSession
from livedialog.views.report.review import Review

MOST_EMBEDDED_MINUTES = 90  # about 22 MB of page, which mail still carries
_RATE = 16000
_MP3_24_KBPS = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.89}
_MOST_GAIN = 20
_BROWSERS_PLAY = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".mp4", ".webm")


@dataclass(frozen=True)
class Playback:
    """Either an MP3 in base64 or a relative address; `start_s` is where it begins on the clock."""

    embedded: str = ""
    link: str = ""
    start_s: float = 0


def sounds(reviews: Sequence[Review], page: Path) -> list[Playback | None]:
    frames = sum(len(review.activity) for review in reviews if review.stored.audio)
    fits = to_seconds(frames) <= 60 * MOST_EMBEDDED_MINUTES
    return [_sound(review, page, fits) for review in reviews]


def _sound(review: Review, page: Path, embed: bool) -> Playback | None:
    stored = review.stored
    try:
        if stored.audio and embed:
            mp3 = _mp3(
                resample(open_audio([stored.audio], range(1, len(review.names) + 1)), _RATE),
                review.start,
                review.end,
            )
            return Playback(base64.b64encode(mp3).decode(), start_s=to_seconds(review.start))
    except InputError:  # a crash or a full disk can leave the audio empty
        return None
    path = stored.audio or _replayed_file(stored)
    if path is None or path.resolve().anchor != page.resolve().anchor:
        return None
    relative = os.path.relpath(path.resolve(), page.resolve().parent)
    return Playback(link=quote(os.fsencode(Path(relative).as_posix())))


def _replayed_file(stored: StoredSession) -> Path | None:
    match stored.metadata.get("sources"):
        case [{"path": str(name)}] if Path(name).suffix.lower() in _BROWSERS_PLAY:
            return Path(name) if Path(name).is_file() else None
    return None


def _mixed(source: AudioSource, start: int, end: int) -> Iterator[Samples]:
    """All microphones as one, for the analysed frames and no others."""
    first, stop = (frame * _RATE // FRAMES_PER_SECOND for frame in (start, end))
    position = 0
    for block in source.blocks(1 << 18):
        part = as_float(block[max(first - position, 0) : max(stop - position, 0)])
        position += len(block)
        yield np.nan_to_num(part.sum(axis=1))


def _mp3(source: AudioSource, start: int, end: int) -> bytes:
    peak = max(float(np.abs(block).max(initial=0)) for block in _mixed(source, start, end))
    gain = 0.9 / max(peak, 1 / _MOST_GAIN)  # cheap microphones are often too quiet to listen to
    encoded = io.BytesIO()
    with soundfile.SoundFile(encoded, "w", _RATE, 1, **_MP3_24_KBPS) as file:
        for block in _mixed(source, start, end):
            file.write(block * gain)
    return encoded.getvalue()
