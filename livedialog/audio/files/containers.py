"""Streams the sound of M4A and video files through PyAV."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from livedialog.arrays import Samples
from livedialog.audio.files.sound_file import damaged
from livedialog.audio.source import AudioSource, absent, reblock, side_by_side
from livedialog.errors import InputError
from livedialog.frames import MAX_FRAMES, to_seconds

# Playlists are left out: they would make FFmpeg open other files and addresses.
_FORMATS = "mov,matroska,avi,asf,aac,ogg,mpegts,mpeg,flv,mxf,amr,wav,caf,ac3,wv,ape,nistsphere,mp3"
_CLOCK_JITTER_S = 0.1


def _open(path: Path) -> InputContainer:
    options = {"format_whitelist": _FORMATS}
    return av.open(str(path.absolute()), container_options=options)


def open_container(path: Path) -> AudioSource:
    """The channels of all sound tracks, side by side."""
    unknown = InputError(
        f"{path} is not audio that can be read; give a sound file (WAV, FLAC, MP3, ...) "
        "or a timing file (.rttm, .TextGrid, .eaf, .cha, Audacity's .txt)"
    )
    try:
        container = _open(path)
    except av.FFmpegError:
        raise unknown from None
    with container:
        streams = container.streams.audio
        if not streams:
            raise InputError(f"{path} has no sound track; give a recording with sound")
        if not all(stream.codec_context and stream.rate for stream in streams):
            raise unknown
        if container.duration and container.duration / av.time_base > to_seconds(MAX_FRAMES):
            raise InputError(f"{path} is longer than the limit of 7 days; split it")
        origin = min(float((each.start_time or 0) * (each.time_base or 0)) for each in streams)
        tracks = [
            AudioSource(stream.rate, stream.channels, None, partial(_blocks, path, track, origin))
            for track, stream in enumerate(streams)
        ]
    if next(tracks[0].blocks(1), None) is None:
        raise InputError(f"{path} holds no audio; give a recording of a conversation")
    return side_by_side(tracks)


def _blocks(path: Path, track: int, origin: float, size: int) -> Iterator[Samples]:
    try:
        yield from reblock(_decode(path, track, origin), size)
    except (av.FFmpegError, ValueError):
        raise damaged(path) from None


def _decode(path: Path, track: int, origin: float) -> Iterator[Samples]:
    with _open(path) as container:
        stream = container.streams.audio[track]
        rate, channels = stream.rate, stream.channels
        converter = av.AudioResampler(format="flt", layout=stream.layout, rate=rate)
        position = 0
        for decoded in chain(container.decode(stream), [None]):
            if decoded is not None and decoded.time is not None:
                # Recorders of calls leave out what they did not receive; the clock goes on.
                lost_s = decoded.time - origin - position / rate
                if lost_s > to_seconds(MAX_FRAMES):
                    raise damaged(path)
                if lost_s > (_CLOCK_JITTER_S if position else 0):
                    yield from absent(round(lost_s * rate), channels)
                    position += round(lost_s * rate)
            for frame in converter.resample(decoded):
                position += frame.samples
                yield np.asarray(frame.to_ndarray(), np.float32).reshape(-1, channels)
