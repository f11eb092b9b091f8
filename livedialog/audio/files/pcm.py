"""Raw samples from a pipe, handed on as soon as they arrive."""

import io
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import soundfile

from livedialog.arrays import Samples
from livedialog.audio.files.opening import people_channels
from livedialog.audio.files.reading import at_usable_rate
from livedialog.audio.files.sound_file import sample_dtype
from livedialog.audio.source import AudioSource
from livedialog.errors import InputError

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
    subtype, endian, width = SAMPLE_FORMATS[sample_format]
    stride = width * channels
    form = {"samplerate": rate, "channels": channels, "subtype": subtype, "endian": endian}
    read_arrived = getattr(stream, "read1", stream.read)
    pending = bytearray()

    def blocks(size: int) -> Iterator[Samples]:
        while True:
            while whole := min(len(pending) // stride, size) * stride:
                raw = io.BytesIO(pending[:whole])
                del pending[:whole]
                yield soundfile.read(raw, dtype=sample_dtype(subtype), format="RAW", **form)[0]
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
