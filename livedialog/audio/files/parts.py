"""Finds the whole files inside one that was made by joining them, each with its own header."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

# Long enough never to occur in audio by chance.
_HEADERS = {
    b"RIFF": re.compile(rb"RIFF.{4}WAVE[\w ]{4}", re.DOTALL),
    b"FORM": re.compile(rb"FORM.{4}AIF[FC][\w ]{4}", re.DOTALL),
    b"fLaC": re.compile(rb"fLaC[\x00\x80]\x00\x00\x22"),
}
_HEADER_BYTES = 16
_SCAN_BYTES = 1 << 20


@dataclass(frozen=True)
class Part:
    """The bytes of a file from `start` up to `stop`, or to its end."""

    path: Path
    start: int = 0
    stop: int | None = None

    @property
    def is_whole(self) -> bool:
        return not self.start and self.stop is None

    def open(self) -> "PartReader":
        return PartReader(self)


class PartReader(io.RawIOBase):
    """Lets a decoder read a part as if it were a file."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._file = part.path.open("rb")
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: bytearray, /) -> int:  # type: ignore[override]
        left = None if self._part.stop is None else max(self._part.stop - self._file.tell(), 0)
        return self._file.readinto(memoryview(buffer)[:left])

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        start, stop = self._part.start, self._part.stop
        if whence == io.SEEK_END:
            offset += self._file.seek(0, io.SEEK_END) if stop is None else stop
        else:
            offset += start if whence == io.SEEK_SET else self._file.tell()
        return self._file.seek(max(offset, start)) - start

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def parts_at(path: Path, starts: list[int]) -> list[Part]:
    return [Part(path, *edges) for edges in zip(starts, [*starts[1:], None], strict=True)]


def joined_parts(path: Path) -> list[Part]:
    """The WAV, AIFF or FLAC files in a file; any other file is its one part."""
    starts = {0}
    with path.open("rb") as file:
        opening = file.read(8)
        header = _HEADERS.get(opening[:4])
        stated = 8 + int.from_bytes(opening[4:], "little" if opening[:4] == b"RIFF" else "big")
        if header and (opening[:4] == b"fLaC" or stated != path.stat().st_size):
            for offset in range(0, path.stat().st_size, _SCAN_BYTES):
                file.seek(offset)
                chunk = file.read(_SCAN_BYTES + _HEADER_BYTES)
                starts.update(offset + match.start() for match in header.finditer(chunk))
    return parts_at(path, sorted(starts))
