"""Finds the audio in a WAV file whose recorder died before it wrote the true size."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_ALL_ONES = 0xFFFFFFFF
_MAX_CHUNKS = 100
_MAX_PADDING = 4096  # some writers fill the last disk block


@dataclass(frozen=True)
class WavLayout:
    """Where the samples start, the bytes in one sample of all channels, and if the size lies."""

    start: int
    block_align: int
    unfinished: bool


def wav_layout(path: Path) -> WavLayout | None:
    """None for a file that is not WAV or RF64."""
    with path.open("rb") as file:
        header = file.read(12)
        if header[:4] not in (b"RIFF", b"RF64") or header[8:] != b"WAVE":
            return None
        block_align, long_size = 0, None
        for _ in range(_MAX_CHUNKS):
            start = file.tell() + 8
            name, size, body = struct.unpack("<4sI16s", file.read(24).ljust(24, b"\0"))
            if name == b"fmt ":
                block_align = int.from_bytes(body[12:14], "little")
            elif name == b"ds64":
                long_size = int.from_bytes(body[8:], "little")
            elif name == b"data":
                size = size if long_size is None else long_size
                return WavLayout(start, block_align, _audio_follows(file, start, size))
            file.seek(start + size + size % 2)
    return None


def _audio_follows(file: BinaryIO, start: int, size: int) -> bool:
    """Whether what comes after the stated end of the audio is more audio, and not tags."""
    left = file.seek(0, io.SEEK_END) - start - size
    if left <= (_MAX_PADDING if 0 < size < _ALL_ONES else 0):
        return False
    for padding in {0, size % 2}:
        file.seek(start + size + padding)
        name, length = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        is_chunk = name.replace(b"_", b"").strip().isalnum() and length <= left
        if is_chunk or name.startswith((b"ID3", b"TAG")):
            return False
    return True


class FileTail(io.FileIO):
    """A file without its first bytes: lets libsndfile read the samples as headerless audio."""

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path)
        self._start = start
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        shift = self._start if whence == io.SEEK_SET else 0
        return super().seek(offset + shift, whence) - self._start

    def tell(self) -> int:
        return self.seek(0, io.SEEK_CUR)
