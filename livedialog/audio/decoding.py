"""Opens one audio file of any format, with the decoder that keeps its timeline.

Decoders stop at the end of the first of several joined files, and pass over an Ogg file's lost
pages in silence. So a file is surveyed and cut into parts first.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import accumulate, pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

from livedialog.audio.audio_file import AudioFile, Part, UnknownFormatError
from livedialog.audio.sound_file import open_sound_file
from livedialog.audio.source import at_usable_rate, end_to_end
from livedialog.errors import InputError
from livedialog.formats.text_files import check_readable
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES

_ENDINGS = (
    "wav wave bwf rf64 w64 flac mp3 ogg oga opus aif aiff aifc au snd caf sph nist "
    "m4a m4b mp4 m4v mov mkv mka webm avi wma wmv aac 3gp amr mts mpg flv mxf wv "
    "qta m4r weba awb 3ga 3g2 3gpp m2ts mpeg ac3 ape"
)
# Endings of files that hold samples alone, with the options that FFmpeg needs for them.
_HEADERLESS = {
    **dict.fromkeys(("raw", "pcm"), "-f s16le -ar HZ -ac CHANNELS"),
    **dict.fromkeys(("sln", "slin"), "-f s16le -ar 8000"),
    **{f"sln{khz}": f"-f s16le -ar {khz}000" for khz in (12, 16, 24, 32, 48, 96, 192)},
    "sln44": "-f s16le -ar 44100",
    **dict.fromkeys(("ulaw", "mulaw", "ul", "ulw", "mu", "pcmu"), "-f mulaw -ar 8000"),
    **dict.fromkeys(("alaw", "al", "alw", "pcma"), "-f alaw -ar 8000"),
    **{codec: f"-f {codec}" for codec in ("gsm", "g722", "g726", "g729")},
}
# Zip, RAR, 7z, gzip and tar. FFmpeg would play any uncompressed members, one after the other.
_ARCHIVE = rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|\x1f\x8b\x08|.{257}ustar"
# By their first bytes; long enough never to occur in audio by chance.
_HEADERS = {
    b"RIFF": rb"RIFF.{4}WAVE[\w ]{4}",
    b"FORM": rb"FORM.{4}AIF[FC][\w ]{4}",
    b"fLaC": rb"fLaC[\x00\x80]\x00\x00\x22",
}
_HEADER_BYTES, _SCAN_BYTES = 16, 1 << 20
_MP3_TAG_BYTES = 256  # what may follow the last frame


def is_audio_file(path: Path) -> bool:
    """For searching folders; a file that the user names is tried whatever its ending."""
    return path.suffix.lower()[1:] in _ENDINGS.split()


def open_file(path: Path) -> AudioFile:
    """Every channel of the file, at a rate that the detector takes."""
    check_readable(path)
    with path.open("rb") as stream:
        opening = stream.read(1024)
    options = _HEADERLESS.get(path.suffix.lower()[1:])
    if options and not opening.startswith(b"RIFF"):
        raise InputError(
            f"{path} has no header that states its format; pipe it in (livedialog replay - --rate "
            f"HZ < FILE), or give it one: ffmpeg {options} -i FILE talk.wav"
        )
    try:
        files = [*map(_decoded, _parts(path, opening))]
    except UnknownFormatError:
        files = []
    if not files:
        raise _unreadable(path, opening)
    if len({file.source.channels for file in files}) > 1:
        raise InputError(
            f"{path} is several recordings chained together, with different numbers of channels; "
            "give each as a file of its own"
        )
    source = end_to_end([file.source for file in files])
    if source.samples is not None and source.samples * FRAMES_PER_SECOND < source.rate:
        amount = "less than 10 ms of" if source.samples else "no"
        raise InputError(f"{path} holds {amount} audio; give a recording of a conversation")
    if source.rough_frames > MAX_FRAMES:
        raise InputError(f"{path} is longer than the limit of 7 days; split it")
    return files[0]._replace(source=at_usable_rate(source, str(path)))


def _decoded(part: Part) -> AudioFile:
    """libsndfile is quicker than FFmpeg, and knows no timestamps."""
    if part.is_plain:
        with suppress(UnknownFormatError):
            return open_sound_file(part)
    from livedialog.audio.containers import open_container

    return open_container(part)


def _unreadable(path: Path, opening: bytes) -> InputError:
    """With the cause, if the file is in a known audio format."""
    coding = re.search(rb"sample_coding -s\d+ (\w+),embedded-([a-z]+)", opening)
    if opening.startswith(b"NIST") and coding:
        samples = coding[1].decode().replace("ulaw", "mu-law")
        return InputError(
            f"{path} is SPHERE with {coding[2].decode()}-packed {samples} samples; unpack it "
            "with LDC's sph2pipe: sph2pipe -p -f wav FILE talk.wav"
        )
    if opening[4:8] == b"ftyp":
        return InputError(
            f"{path} is an MP4 or M4A file that is cut short or damaged, and has no index; copy it "
            "again, or rebuild the index with a tool such as untrunc"
        )
    if opening.startswith((b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"\x1aE\xdf\xa3")):
        return InputError(
            f"{path} has a damaged header, or a codec that cannot be read; copy it again, "
            "or save it as WAV with the program that made it"
        )
    return UnknownFormatError(path)


def _parts(path: Path, opening: bytes) -> list[Part]:
    if re.match(_ARCHIVE, opening, re.DOTALL):
        return []
    if opening.startswith((b"ID3", b"\xff")):
        return [_mp3_part(path, opening)]
    parts = _ogg_parts(path) if opening.startswith(b"OggS") else _joined_parts(path, opening)
    for part, following in pairwise(parts):
        part.stop = following.start
    return parts


def _mp3_part(path: Path, opening: bytes) -> Part:
    """It is plain if it is as long as its Xing header states."""
    tag_bytes = 10 + sum(byte << 7 * place for place, byte in enumerate(opening[9:5:-1]))
    with path.open("rb") as file:
        start = file.seek(tag_bytes if opening.startswith(b"ID3") else 0)
        header = re.search(rb"(?:Xing|Info)\0\0\0[\3\7\13\17].{4}(.{4})", file.read(64), re.DOTALL)
    if not header:
        return Part(path, is_plain=False)
    excess = path.stat().st_size - start - int.from_bytes(header[1], "big")
    return Part(path, is_plain=0 <= excess <= _MP3_TAG_BYTES, states_length=excess < 0)


def _joined_parts(path: Path, opening: bytes) -> list[Part]:
    """The WAV, AIFF or FLAC files in a file; any other file is its one part."""
    starts, size, kind = {0}, path.stat().st_size, opening[:4]
    stated = 8 + int.from_bytes(opening[4:8], "little" if kind == b"RIFF" else "big")
    if kind in _HEADERS and (kind == b"fLaC" or stated != size):
        with path.open("rb") as file:
            for offset in map(file.seek, range(0, size, _SCAN_BYTES)):
                found = re.finditer(_HEADERS[kind], file.read(_SCAN_BYTES + _HEADER_BYTES), re.S)
                starts.update(offset + match.start() for match in found)
    # libsndfile would try a file of any content as MP3 for its name, and print complaints.
    is_plain = path.suffix.lower() != ".mp3" or kind == b"RIFF"
    return [Part(path, start, is_plain=is_plain) for start in sorted(starts)]


# Ogg (RFC 3533). A page's granule position counts the samples up to its end.
_HEADER = struct.Struct("<5sBqIIIB")
_CAPTURE = b"OggS\0"
_CONTINUED, _FIRST, _LAST = 1, 2, 4
_SEARCH_BYTES = 1 << 16
_LONGEST_PAGE_S = 60
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_OPUS_RATE, _LONGEST_OPUS_PACKET = 48000, 5760
# The samples in a frame, by a packet's first five bits (RFC 6716, table 2).
_OPUS_FRAMES = [480, 960, 1920, 2880] * 3 + [480, 960] * 2 + [120, 240, 480, 960] * 4


class _Page(NamedTuple):
    position: int
    flags: int
    granule: int
    serial: int
    number: int
    lacing: bytes
    body: bytes
    is_intact: bool


class _Stream:
    """Follows one stream's pages."""

    def __init__(self, first: _Page) -> None:
        self.number, self.granule, self.has_ended = first.number - 1, 0, False
        self.rate = self._pre_skip = self._longest_packet = 0
        self._is_opus = first.body.startswith(b"OpusHead")
        if self._is_opus:
            self.rate, self._longest_packet = _OPUS_RATE, _LONGEST_OPUS_PACKET
            self._pre_skip = int.from_bytes(first.body[10:12], "little")
        elif first.body.startswith(b"\1vorbis") and len(first.body) > 28:
            self.rate = int.from_bytes(first.body[12:16], "little")
            self._longest_packet = (1 << (first.body[28] >> 4)) // 2

    @property
    def end_s(self) -> float:
        """0 until it has ended."""
        return (self.granule - self._pre_skip) / self.rate if self.has_ended and self.rate else 0

    def skips_time(self, page: _Page) -> bool:
        """Takes the next page; whether its granule position lies further on than its audio."""
        self.number, self.has_ended = page.number, bool(page.flags & _LAST)
        if page.granule < 0:  # no packet ends on it
            return False
        ends = (at for at, n in zip(accumulate(page.lacing), page.lacing, strict=True) if n < 255)
        packets = [page.body[start:stop] for start, stop in pairwise([0, *ends]) if stop > start]
        is_continued = page.flags & _CONTINUED
        most = is_continued * self._longest_packet + sum(map(self._samples, packets[is_continued:]))
        before, self.granule = self.granule, page.granule
        return page.granule - before > most

    def _samples(self, packet: bytes) -> int:
        """How many samples a packet can hold at most."""
        if not self._is_opus:
            return self._longest_packet
        return _OPUS_FRAMES[packet[0] >> 3] * (1, 2, 2, packet[:2][-1] & 63)[packet[0] & 3]


def _ogg_parts(path: Path) -> list[Part]:
    """A part for each link of its chain; none if it has no intact first page."""
    parts: list[Part] = []
    streams: dict[int, _Stream] = {}
    torn_s, in_headers = 0.0, False
    with path.open("rb") as file:
        for page in _pages(file):
            stream = streams.get(page.serial)
            if not page.is_intact:
                torn_s = (page.granule - stream.granule) / (stream.rate or inf) if stream else 0
                continue
            if page.flags & _FIRST:
                if not in_headers:
                    parts.append(Part(path, page.position))
                    streams = {}
                streams[page.serial] = stream = _Stream(page)
                parts[-1].is_plain = len(streams) == 1 and stream.rate > 0
            torn_s, in_headers = 0, bool(page.flags & _FIRST)
            if stream:
                part = parts[-1]
                if page.number > stream.number + 1:
                    part.after_damage |= {page.position - part.start}
                part.is_plain &= not (stream.skips_time(page) or part.after_damage)
                part.end_s = min(each.end_s for each in streams.values()) or None
    if not all(stream.has_ended for stream in streams.values()):
        parts[-1].is_plain = False
        parts[-1].lost_end_s = torn_s if 0 < torn_s < _LONGEST_PAGE_S else 0
    return parts


def _pages(file: BufferedReader) -> Iterator[_Page]:
    position = 0
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        capture, flags, granule, serial, number, checksum, segments = _HEADER.unpack(header)
        if capture == _CAPTURE:
            lacing = file.read(segments)
            body = file.read(sum(lacing))
            is_intact = checksum == _checksum(header[:22] + bytes(4) + header[26:] + lacing + body)
            yield _Page(position, flags, granule, serial, number, lacing, body, is_intact)
            if is_intact:
                position += _HEADER.size + segments + len(body)
                continue
        file.seek(position + 1)
        found = file.read(_SEARCH_BYTES + len(_CAPTURE)).find(_CAPTURE)
        position = file.seek(position + 1 + (_SEARCH_BYTES if found < 0 else found))


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits in the other order, and nothing inverted."""
    mirrored = zlib.crc32(page.translate(_BITS_REVERSED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_BITS_REVERSED), "big")
