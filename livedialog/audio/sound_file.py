"""Reads the files that libsndfile can, which is faster than PyAV, and writes WAV that lasts."""

import io
import math
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import soundfile

from livedialog.arrays import Samples
from livedialog.audio.audio_file import (
    AudioFile,
    Clock,
    Gap,
    Loss,
    Part,
    UnknownFormatError,
    stated_date,
    with_gaps,
)
from livedialog.audio.source import as_int16
from livedialog.errors import InputError

_ALL_ONES = 0xFFFFFFFF  # the largest size that a RIFF header can state
_MAX_CHUNKS = 100
_MAX_PADDING = 4096  # some writers fill the last disk block
_BROADCAST_TIMES = struct.Struct("<320x18sQ")  # of a bext chunk: date and time, time reference


class _Chunk(NamedTuple):
    start: int = 0  # of its body
    size: int = 0
    opening: bytes = b""


def _wav_chunks(file: io.RawIOBase) -> dict[bytes, _Chunk]:
    """The first of each name; none for a file that is not WAV or RF64."""
    chunks: dict[bytes, _Chunk] = {}
    is_wav = re.match(rb"(RIFF|RF64)....WAVE", file.read(12), re.DOTALL)
    for _ in range(_MAX_CHUNKS if is_wav else 0):
        if len(head := file.read(8)) < 8:
            break
        name, size = struct.unpack("<4sI", head)
        chunk = _Chunk(file.tell(), size, file.read(min(size, _BROADCAST_TIMES.size)))
        chunks.setdefault(name, chunk)
        file.seek(chunk.start + size + size % 2)
    if b"ds64" in chunks and b"data" in chunks:
        size = int.from_bytes(chunks[b"ds64"].opening[8:16], "little")
        chunks[b"data"] = chunks[b"data"]._replace(size=size)
    return chunks


def _audio_follows(file: io.RawIOBase, data: _Chunk) -> bool:
    """Whether what comes after the stated end of the audio is more audio, and not tags."""
    end, size = data.start + data.size, data.size
    left = file.seek(0, io.SEEK_END) - end
    if left <= (_MAX_PADDING if 0 < size < _ALL_ONES else 0):
        return False
    for padding in {0, size % 2}:
        file.seek(end + padding)
        name, length = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        is_chunk = name.replace(b"_", b"").strip().isalnum() and length <= left
        if is_chunk or name.startswith((b"ID3", b"TAG")):
            return False
    return True


_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHH 4sI")


class WavRecorder:
    """Appends audio, then brings the header up to date, so it never claims more than is there.

    libsndfile writes its header on closing, which a crash skips. A spare chunk holds the place of
    the 64-bit sizes, so that passing 4 GB turns the file into RF64 by rewriting the header alone.
    """

    def __init__(self, path: str | Path, rate: int, channels: int) -> None:
        self._rate, self._channels = rate, channels
        self._stored = self._offered = 0  # bytes of audio
        self._file = open(  # noqa: SIM115
            path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)
        )
        self._write_header()

    def write(self, samples: Samples) -> None:
        """Append a block. One that raises OSError becomes silence, so the rest keeps its time."""
        pcm = as_int16(samples).astype("<i2", copy=False).tobytes()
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
        if size < _ALL_ONES:
            start = (b"RIFF", size, b"WAVE", b"JUNK", 28, 0, 0, 0, 0)
            data_size = self._stored
        else:
            sizes = (size, self._stored, self._stored // step)
            start = (b"RF64", _ALL_ONES, b"WAVE", b"ds64", 28, *sizes, 0)
            data_size = _ALL_ONES
        layout = (b"fmt ", 16, 1, self._channels, self._rate, self._rate * step, step, 16)
        self._write_at(0, _HEADER.pack(*start, *layout, b"data", data_size))


# FFmpeg's names, with libsndfile's and the bytes in a sample.
SAMPLE_FORMATS = {
    "s16le": ("PCM_16", "LITTLE", 2),
    "s16be": ("PCM_16", "BIG", 2),
    "s24le": ("PCM_24", "LITTLE", 3),
    "s32le": ("PCM_32", "LITTLE", 4),
    "f32le": ("FLOAT", "LITTLE", 4),
    "u8": ("PCM_U8", "FILE", 1),
    "mulaw": ("ULAW", "FILE", 1),
    "alaw": ("ALAW", "FILE", 1),
}
_AT_MOST_16_BITS = {"PCM_S8", "PCM_U8", "PCM_16", "ULAW", "ALAW", "GSM610", "IMA_ADPCM", "MS_ADPCM"}
_UNKNOWN_LENGTH = 2**63 - 1
_CUT_IN_LOG = r"(?m)^ *(?:data|SSND|Data Size|riff) *: (\d+) \(should be (\d+)\)"
_SHORTEST_LOSS_S = 0.02  # writers are often wrong by a few bytes


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which puts clicks into MP3 and Opus.
        return False


def decode_pcm(content: bytes | bytearray, sample_format: str, channels: int = 1) -> Samples:
    """Interleaved samples in one of SAMPLE_FORMATS."""
    subtype, endian, _ = SAMPLE_FORMATS[sample_format]
    with _Sequential(io.BytesIO(content), "r", 1, channels, subtype, endian, "RAW") as sound:
        return _read(sound, sound.frames)


def _read(sound: soundfile.SoundFile, count: int) -> Samples:
    dtype = "int16" if sound.subtype in _AT_MOST_16_BITS else "float32"
    samples: Samples = sound.read(count, dtype, always_2d=True)
    return samples


def open_sound_file(part: Part) -> AudioFile:
    """Raises UnknownFormatError for a file that libsndfile cannot open; FFmpeg still may."""
    with part.open() as file:
        chunks = _wav_chunks(file)
        data = chunks.get(b"data")
        sizes = data and (data.size, file.seek(0, io.SEEK_END) - data.start)
        raw_from = data.start if data and _audio_follows(file, data) else 0
    try:
        with _opened(part, raw_from) as sound:
            rate, channels, subtype = sound.samplerate, sound.channels, sound.subtype
            samples, date = _stated_samples(part, sound, sizes), stated_date(sound.date)
    except (soundfile.LibsndfileError, ValueError, TypeError):
        raise UnknownFormatError(part.path) from None
    block_align = int.from_bytes(chunks.get(b"fmt ", _Chunk()).opening[12:14], "little")
    if subtype == "PCM_24" and block_align == 4 * channels:
        # libsndfile would take three bytes a sample, and give noise.
        raise InputError(
            f"{part.path} holds 24-bit samples in 4 bytes each; save it as a standard WAV"
        )

    def read(size: int) -> Iterator[Samples | Gap]:
        position = 0
        try:
            with _opened(part, raw_from) as sound:
                while len(block := _read(sound, size)):
                    position += len(block)
                    yield block
        except (soundfile.LibsndfileError, OSError):
            from livedialog.audio.containers import salvage

            for piece in salvage(part, position):
                position += len(piece)
                yield piece
        if samples is not None and samples - position > _SHORTEST_LOSS_S * rate:
            yield Gap(samples - position, Loss.CUT_SHORT)

    def excerpt(first: int, count: int) -> Samples:
        try:
            with _opened(part, raw_from) as sound:
                sound.seek(min(first, sound.frames))
                return _read(sound, count)
        except (soundfile.LibsndfileError, OSError):
            raise InputError(f"{part.path} is cut short or damaged") from None

    source = with_gaps(rate, channels, samples, read, excerpt)
    if b"bext" not in chunks:
        return AudioFile(part.path, source, (channels,), recorded_at=date)
    # Broadcast WAV, whose standard allows any character between the numbers of the date.
    text, first = _BROADCAST_TIMES.unpack(
        chunks[b"bext"].opening.ljust(_BROADCAST_TIMES.size, b"\0")
    )
    if numbers := re.fullmatch(rb"(\d{4}).(\d\d).(\d\d) ?(\d\d).(\d\d).(\d\d)", text):
        date = stated_date((b"%b-%b-%b %b:%b:%b" % numbers.groups()).decode()) or date
    return AudioFile(part.path, source, (channels,), first / rate, Clock.TIME_OF_DAY, date)


def _stated_samples(part: Part, sound: Any, sizes: tuple[int, int] | None) -> int | None:
    """The length before any cut; libsndfile gives that of what is left.

    `sizes` are the bytes of audio that a WAV header states, and those that follow it.
    """
    frames: int = sound.frames
    if frames == _UNKNOWN_LENGTH:
        return None
    if not sizes and (cut := re.search(_CUT_IN_LOG, sound.extra_info)):
        sizes = int(cut[1]), int(cut[2])
    elif sound.format == "NIST":
        with part.open() as file:
            count = re.search(rb"\nsample_count -i (\d+)", file.read(1024))
        sizes = int(count[1]) if count else 0, frames
    stated, stored = sizes or (1, 1)
    # A program that writes to a pipe cannot know the size, and states about 1, 2 or 4 GB or more.
    is_placeholder = stated > 1e9 and abs(math.log2(stated) - round(math.log2(stated))) < 0.02
    if stated <= stored or not stored or is_placeholder:
        return frames
    whole = round(frames * stated / stored)
    return whole if whole - frames > _SHORTEST_LOSS_S * sound.samplerate else frames


@contextmanager
def _opened(part: Part, raw_from: int) -> Iterator[soundfile.SoundFile]:
    """With `raw_from`, all from that byte on is audio, whatever length the header states."""
    with part.for_decoder() as file, _Sequential(file) as sound:
        if not raw_from:
            yield sound
            return
    if "ADPCM" in sound.subtype or not soundfile.check_format("RAW", sound.subtype):
        raise UnknownFormatError(part.path)
    form = (sound.samplerate, sound.channels, sound.subtype, "LITTLE", "RAW")
    samples = Part(part.path, part.start + raw_from, part.stop)
    with samples.open() as file, _Sequential(file, "r", *form) as sound:
        yield sound
