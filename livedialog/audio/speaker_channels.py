"""Opens files or a pipe as one stream with a channel a person, or one channel for all."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np

from livedialog.arrays import Samples, as_float
from livedialog.audio.alignment.recorded import aligned
from livedialog.audio.audio_file import AudioFile, Clock
from livedialog.audio.sound_file import SAMPLE_FORMATS, decode_pcm
from livedialog.audio.source import AudioSource, at_usable_rate, pick_channels, side_by_side
from livedialog.errors import InputError
from livedialog.frames import MAX_SPEAKERS

_MAX_OFFSET_MS = 3_600_000
_SAME_START_S = 0.03  # codecs' delays differ by this much
_ROUNDING_POWER = (1 / 32768) ** 2  # more than 16-bit samples are off by


def people_in(
    files: Sequence[AudioFile],
    channels: Sequence[int] = (),
    offset_ms: float | None = None,
    most: int = MAX_SPEAKERS,
    align: bool = False,
) -> AudioSource:
    """One file with a channel a person, a file a person, or one mono file; `most` people at most.

    `channels` count from 1: those of the one file, or one for each file. A positive `offset_ms`
    says that the second person's audio is that much late, and 0 that the files began together.
    With `align`, their audio is brought into step.
    """
    if not abs(offset_ms or 0) <= _MAX_OFFSET_MS:
        raise InputError(f"an offset of {offset_ms:g} ms is past the limit of one hour")
    if len(files) == 1:
        if not channels:
            _check_each_is_a_person(files[0], most)
        sources = [people_channels(files[0].source, channels, str(files[0].path), most)]
    else:
        sources = _file_a_person(files, channels, most)
    is_mono = sum(source.channels for source in sources) == 1
    if offset_ms:
        _check_offset(sources[:2][-1], is_mono, offset_ms, files[:2][-1].path)
    elif is_mono or not align:
        return side_by_side(sources)
    return aligned(*sources, starts_s=stated_starts(files), offset_ms=offset_ms)


def people_channels(
    source: AudioSource, channels: Sequence[int], name: str, most: int = MAX_SPEAKERS
) -> AudioSource:
    """The chosen channels, or all of them."""
    if not channels and source.channels > most:
        raise InputError(
            f"{name} has {source.channels} channels; choose up to {most}, as in --channels 1,2"
        )
    channels = channels or range(1, source.channels + 1)
    if not len(set(channels)) == len(channels) <= most:
        raise InputError(f"--channels takes up to {most} different channels, as in --channels 1,2")
    return pick_channels(source, channels, name)


def stated_starts(files: Sequence[AudioFile]) -> list[float | None]:
    """When each file starts, where their headers say so on one clock and not all the same."""
    clocks = {file.clock for file in files}
    starts = [
        file.start_s if len(clocks) == 1 or file.clock is Clock.RECORDING else 0 for file in files
    ]
    if clocks == {Clock.TIME_OF_DAY}:  # midnight may lie between them
        starts = [starts[0] + (start - starts[0] + 43200) % 86400 - 43200 for start in starts]
    # Files that would not even overlap, or lie hours apart, had clocks that nobody set.
    ends = [
        start + min((file.source.samples or np.inf) / file.source.rate, _MAX_OFFSET_MS / 1000)
        for start, file in zip(starts, files, strict=True)
    ]
    is_stated = len(files) > 1 and max(map(abs, starts)) > _SAME_START_S and max(starts) < min(ends)
    return [start if is_stated else None for start in starts]


def _check_offset(second: AudioSource, is_mono: bool, offset_ms: float, path: Path) -> None:
    if is_mono:
        raise InputError(f"--offset-ms moves the second person's channel, and {path} has only one")
    if second.samples is not None and offset_ms * second.rate / 1000 >= second.samples:
        raise InputError(f"an offset of {offset_ms:g} ms is longer than {path}; check it")


def _check_each_is_a_person(file: AudioFile, most: int) -> None:
    """More than two channels are as many people, unless the file shows otherwise."""
    count = file.source.channels
    if len(file.tracks) > 1 and max(file.tracks) > 1:
        firsts = ",".join(map(str, accumulate(file.tracks[:-1], initial=1)))
        number = {2: "two", 3: "three"}.get(len(file.tracks), len(file.tracks))
        raise InputError(
            f"{file.path} has {number} tracks with {count} channels in all; for a track a person, "
            f"give --channels {firsts}, or choose other channels"
        )
    if file.is_surround:
        raise InputError(
            f"{file.path} has surround sound; choose the people's channels, as in --channels 1,2, "
            "or one that holds everybody, as in --channels 3"
        )
    if 2 < count <= most and len(own := _independent_channels(file.source)) < count:
        raise InputError(
            f"{file.path} has {count} channels, and some are silent, or copies or mixes of others; "
            f"choose the people's, as in --channels {','.join(str(c + 1) for c in own or [0])}"
        )


def _independent_channels(source: AudioSource) -> list[int]:
    """Those that are no weighted sum of earlier ones. Real microphones show it in a second."""
    products, samples = np.zeros((source.channels, source.channels)), 0
    own: list[int] = []
    for block in source.blocks(source.rate):
        known = np.nan_to_num(as_float(block)).clip(-1, 1).astype(np.float64)
        products, samples = products + known.T @ known, samples + len(known)
        own = []
        for channel in range(source.channels):
            trial = [*own, channel]
            if np.linalg.eigvalsh(products[np.ix_(trial, trial)])[0] > _ROUNDING_POWER * samples:
                own = trial
        if len(own) == source.channels:
            break
    return own


def _file_a_person(
    files: Sequence[AudioFile], channels: Sequence[int], most: int
) -> list[AudioSource]:
    if not 2 <= len(files) <= most:
        raise InputError(f"got {len(files)} files; give one, or one for each of 2 to {most} people")
    example = ",".join("1" * len(files))
    if channels and len(channels) != len(files):
        raise InputError(f"with a file a person, --channels needs one for each file: {example}")
    people, seen = [], set()
    for file, channel in zip(files, channels or [1] * len(files), strict=True):
        if file.source.channels > 1 and not channels:
            raise InputError(
                f"{file.path} has {file.source.channels} channels; give it alone, or choose one "
                f"of each file, as in --channels {example}"
            )
        if (file.path.resolve(), channel) in seen:
            raise InputError(f"{file.path} is given twice; each person needs their own recording")
        seen.add((file.path.resolve(), channel))
        people.append(pick_channels(file.source, [channel], str(file.path)))
    return people


_MAX_CHANNELS = 256
_NAME = "standard input"
_FILE_HEADERS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"NIST", b"ID3\3", b"ID3\4")


def open_pcm(
    stream: BinaryIO, rate: int, channels: int, sample_format: str, picked: Sequence[int] = ()
) -> AudioSource:
    """Interleaved samples; `picked` chooses channels, counted from 1. Waits for the first bytes."""
    if sample_format not in SAMPLE_FORMATS:
        raise InputError(f"no sample format {sample_format!r}; use {', '.join(SAMPLE_FORMATS)}")
    if not 1 <= channels <= _MAX_CHANNELS:
        raise InputError(f"PCM cannot have {channels} channels; the limit is {_MAX_CHANNELS}")
    stride = SAMPLE_FORMATS[sample_format][2] * channels
    read_arrived = getattr(stream, "read1", stream.read)
    pending = bytearray()

    def blocks(size: int) -> Iterator[Samples]:
        while True:
            while whole := min(len(pending) // stride, size) * stride:
                yield decode_pcm(pending[:whole], sample_format, channels)
                del pending[:whole]
            if not (arrived := read_arrived(size * stride - len(pending))):
                return
            pending.extend(arrived)

    source = people_channels(AudioSource(rate, channels, None, blocks), picked, _NAME)
    source = at_usable_rate(source, _NAME)
    if stream.isatty():
        raise InputError("- reads raw PCM from a pipe, and nothing is piped in; give a file")
    pending.extend(stream.read(4))
    if len(pending) < 4:
        raise InputError(f"{_NAME} is empty; pipe raw PCM into it, or give a file")
    if bytes(pending) in _FILE_HEADERS:
        raise InputError(
            f"{_NAME} starts with a file header; give the file by name, or pipe raw samples "
            "(sox -t raw, arecord -t raw, ffmpeg -f s16le)"
        )
    return source
