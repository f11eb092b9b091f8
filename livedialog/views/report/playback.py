"""The sound behind click-to-listen.

A page names no file. It holds the fingerprints of the session's recordings, and plays a file that
the reader picks if it has one of them. Only a page in a session's own folder finds the stored
audio unasked. Sound is put into a page only on request.
"""

import base64
import io
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from livedialog.arrays import Samples, as_float
from livedialog.audio.audio_file import AudioFile, Clock, fingerprint
from livedialog.audio.decoding import open_file
from livedialog.audio.source import AudioSource, crop, resample
from livedialog.audio.speaker_channels import people_in
from livedialog.errors import InputError
from livedialog.frames import MAX_CORPUS_SPEAKERS, to_seconds
from livedialog.inputs.opening import media_of
from livedialog.store.layout import AUDIO
from livedialog.store.reader import StoredSession, read_session

SIDECAR = "listen.css"  # a style sheet: a page on disk can read one, and it runs no code
RATE, MOST_S = 16000, 3 * 3600  # of a mix; that is 350 MB in memory, and 43 MB of a page
_MP3_24_KBPS = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.89}
_MOST_GAIN = 20
_IN_STEP_MS = 30
_SURROUND = 6  # from so many channels on, browsers leave one out of their mix


class Track(Struct, frozen=True):
    """A file that has the session's time t at t + offset_s + drift * t."""

    fingerprint: str = ""
    duration_s: float = 0
    offset_s: float = 0
    drift: float = 0
    channels: tuple[int, ...] = ()  # from 0; none is the browser's own mix of all


class Sound(Struct, frozen=True):
    """What the page's player needs for one session. Without tracks, `why` is the reason."""

    tracks: list[Track] = []
    end_s: float = 0
    embedded: str = ""  # an MP3 in base64, which is then the one track
    why: str = ""

    def __bool__(self) -> bool:
        return bool(self.tracks)


class Mix:
    """All microphones as one, for up to MOST_S. It begins with this part of a source, if any."""

    def __init__(self, source: AudioSource | None = None, *part_s: float) -> None:
        self._blocks: list[NDArray[np.float16]] = []
        self._length = 0
        first, stop = (round(each * RATE) for each in part_s or (0, MOST_S))
        for block in crop(resample(source, RATE).blocks(60 * RATE), first, stop) if source else ():
            self.add(block)

    def add(self, samples: Samples | None) -> None:
        if samples is not None and len(samples) and self._length < MOST_S * RATE:
            mix = np.nan_to_num(as_float(samples)).clip(-1, 1).sum(axis=1)
            self._blocks.append(mix.astype(np.float16))
            self._length += len(mix)

    def encoded(self, **kind: Any) -> bytes:
        """Made louder, since cheap microphones are often too quiet to listen to."""
        import soundfile

        peak = max((float(np.abs(block, dtype="f4").max()) for block in self._blocks), default=0)
        gain, content = np.float32(0.9 / max(peak, 1 / _MOST_GAIN)), io.BytesIO()
        with soundfile.SoundFile(content, "w", RATE, 1, **kind) as file:
            for block in self._blocks:
                file.write(block * gain)
        return content.getvalue() if self._length else b""


def sound_of(stored: StoredSession) -> Sound:
    try:
        return Sound(Media(stored).tracks(), to_seconds(stored.end))
    except InputError as error:
        return Sound(why=str(error))


def sidecar(sound: Sound) -> str:
    """Tells a page that the stored audio beside it is its own, and not another session's."""
    return f':root {{ --stored-audio: "{sound.tracks[0].fingerprint} {AUDIO}"; }}\n'


def embedded(stored: StoredSession, end: int) -> Sound:
    """The analysed frames, up to `end`, and no others."""
    start_s, end_s = to_seconds(stored.start), to_seconds(end)
    if end_s - start_s > MOST_S:
        raise InputError(f"--embed-audio takes a session of at most {MOST_S // 3600} hours")
    try:
        media = Media(stored)
    except InputError as error:
        raise InputError(f"there is no sound to embed: {error}") from None
    mp3 = media.mix(start_s, end_s).encoded(**_MP3_24_KBPS)
    return Sound([Track(offset_s=-start_s)], end_s, base64.b64encode(mp3).decode())


class Media:
    """The `files` of the session that first heard this one's sound. No error here names a file."""

    def __init__(self, stored: StoredSession) -> None:
        self._stored = stored = _origin(stored)
        source, selection = _source(stored), stored.metadata.get("selection", {})
        if not (stored.audio or source.get("media")):
            raise InputError("no audio was stored, and the session has no audio file of its own")
        try:
            self.files = [*map(open_file, [stored.audio] if stored.audio else media_of(stored))]
        except InputError:
            raise InputError("the recording cannot be read") from None
        if not (self.files and (stored.audio or "fingerprints" in source or self._are_untouched())):
            raise InputError("the recording has been moved, changed or replaced since the analysis")
        if "first_start_time" in stored.metadata and len(self.files) > 1:
            raise InputError("the session that this one replays is gone, and so are its offsets")
        first, *others = self.files
        every = [1] * len(self.files) if others else [*range(1, first.source.channels + 1)]
        self._channels = every if stored.audio else selection.get("channels") or every  # from 1
        self._offset_ms = float(selection.get("offset_ms", 0))

    def _are_untouched(self) -> bool:
        """For a session without fingerprints: the files are older than it, and of its length."""
        stored, states = self._stored, [file.path.stat() for file in self.files]
        analysed = datetime.fromisoformat(stored.metadata["start_time"]).timestamp() + 1
        excess_s = _duration_s(self.files[0]) - to_seconds(stored.end)
        fits = states[1:] or abs(excess_s) < 0.5 or (excess_s > 0 and stored.metadata["cropped"])
        return bool(fits) and all(max(each.st_mtime, each.st_ctime) <= analysed for each in states)

    def mix(self, start_s: float, end_s: float) -> Mix:
        if self._stored.audio:
            first_s = to_seconds(self._stored.audio_start)
            return Mix(self.files[0].source, start_s - first_s, end_s - first_s)
        aligns = "alignment" in self._stored.metadata
        source = people_in(self.files, self._channels, self._offset_ms, MAX_CORPUS_SPEAKERS, aligns)
        return Mix(source, start_s, end_s)

    def tracks(self) -> list[Track]:
        """One for each microphone, or one for a file whose channels are in step."""
        stored, files, channels = self._stored, self.files, self._channels
        if stored.audio:
            return [_track(files[0], channels, -1000 * to_seconds(stored.audio_start))]
        clocks = stored.metadata.get("alignment") or [
            {"offset_ms": self._offset_ms * (n == 1), "drift_ppm": 0, "jumps": 0}
            for n in range(len(channels))
        ]
        has_holes = any(finding.kind in ("damaged", "audio_gap") for finding in stored.findings)
        if has_holes or len(clocks) != len(channels) or any(clock["jumps"] for clock in clocks):
            raise InputError("a browser would lose its place in this recording; use --embed-audio")
        places = [*zip(files * len(channels), channels, clocks, strict=False)]
        if any(channel > file.tracks[0] for file, channel, _ in places):
            raise InputError("a browser plays only a file's first track; use --embed-audio")
        if files[1:] or any(abs(c["offset_ms"]) >= _IN_STEP_MS or c["drift_ppm"] for c in clocks):
            return [_track(file, [n], c["offset_ms"], c["drift_ppm"]) for file, n, c in places]
        return [_track(files[0], channels)]


def _source(stored: StoredSession) -> dict[str, Any]:
    return dict((stored.metadata.get("sources") or [{}])[0])


def _origin(stored: StoredSession, *seen: Path) -> StoredSession:
    """The nearest session with sound of its own, among those that this one replays."""
    path = Path(_source(stored).get("path", "")).resolve()
    if not stored.audio and "first_start_time" in stored.metadata and path not in seen:
        with suppress(InputError):  # the folder may be gone, or hold another session by now
            if (earlier := read_session(path)).first_start_time == stored.first_start_time:
                return _origin(earlier, path, *seen)
    return stored


def _duration_s(file: AudioFile) -> float:
    return (file.source.samples or 0) / file.source.rate


def _track(file: AudioFile, channels: list[int], offset_ms: float = 0, ppm: float = 0) -> Track:
    late_s = max(file.start_s, 0) * (file.clock is Clock.RECORDING)  # as sound in a video is
    is_whole = len(channels) == file.source.channels < _SURROUND
    clock, picked = (late_s + offset_ms / 1000, ppm / 1e6), tuple(n - 1 for n in channels)
    return Track(fingerprint(file.path), _duration_s(file), *clock, () if is_whole else picked)
