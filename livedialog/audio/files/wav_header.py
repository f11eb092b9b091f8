"""What a WAV file's header says, also where its recorder died before it wrote the true size."""

import io
import re
import struct
from dataclasses import dataclass
from datetime import datetime

from livedialog.audio.files.audio_file import stated_date
from livedialog.audio.files.parts import Part, PartReader

_ALL_ONES = 0xFFFFFFFF
_MAX_CHUNKS = 100
_MAX_PADDING = 4096  # some writers fill the last disk block
_BROADCAST_TIMES = struct.Struct("<320x18sQ")  # of a bext chunk: date and time, time reference


@dataclass(frozen=True)
class WavHeader:
    start: int  # of the samples
    block_align: int  # the bytes in one sample of all channels
    stated_bytes: int
    stored_bytes: int
    unfinished: bool  # there is more audio than it states
    time_reference: int | None  # Broadcast WAV's start, in samples since midnight
    recorded_at: datetime | None


def read_wav_header(part: Part) -> WavHeader | None:
    """None for a file that is not WAV or RF64."""
    with part.open() as file:
        header = file.read(12)
        if header[:4] not in (b"RIFF", b"RF64") or header[8:] != b"WAVE":
            return None
        chunks = _chunks(file)
        if b"data" not in chunks:
            return None
        start, size, _ = chunks[b"data"]
        if b"ds64" in chunks:
            size = int.from_bytes(chunks[b"ds64"][2][8:16], "little")
        block_align = (
            int.from_bytes(chunks[b"fmt "][2][12:14], "little") if b"fmt " in chunks else 0
        )
        stored = file.seek(0, io.SEEK_END) - start
        unfinished = _audio_follows(file, start + size, size, stored - size)
    time_reference = recorded_at = None
    if b"bext" in chunks:
        date, time_reference = _BROADCAST_TIMES.unpack(chunks[b"bext"][2])
        # The standard allows any character between the numbers.
        numbers = re.fullmatch(rb"(\d{4}).(\d\d).(\d\d) ?(\d\d).(\d\d).(\d\d)", date)
        if numbers:
            recorded_at = stated_date((b"%b-%b-%b %b:%b:%b" % numbers.groups()).decode())
    return WavHeader(start, block_align, size, stored, unfinished, time_reference, recorded_at)


def _chunks(file: PartReader) -> dict[bytes, tuple[int, int, bytes]]:
    """Where each chunk's body starts, its size, and its first bytes."""
    chunks: dict[bytes, tuple[int, int, bytes]] = {}
    for _ in range(_MAX_CHUNKS):
        if len(head := file.read(8)) < 8:
            break
        name, size = struct.unpack("<4sI", head)
        start = file.tell()
        body = file.read(min(size, _BROADCAST_TIMES.size)).ljust(_BROADCAST_TIMES.size, b"\0")
        chunks.setdefault(name, (start, size, body))
        file.seek(start + size + size % 2)
    return chunks


def _audio_follows(file: PartReader, end: int, size: int, left: int) -> bool:
    """Whether what comes after the stated end of the audio is more audio, and not tags."""
    if left <= (_MAX_PADDING if 0 < size < _ALL_ONES else 0):
        return False
    for padding in {0, size % 2}:
        file.seek(end + padding)
        name, length = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        is_chunk = name.replace(b"_", b"").strip().isalnum() and length <= left
        if is_chunk or name.startswith((b"ID3", b"TAG")):
            return False
    return True
