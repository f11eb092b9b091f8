"""Streams the sound of M4A and video files, and of any file with a timeline to mend, by FFmpeg.

Decoded audio is put where its timestamps say, and unsent silence is told from lost audio.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from livedialog.arrays import Samples, join_blocks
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
from livedialog.audio.source import Audio, absent, side_by_side
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import MAX_FRAMES, to_seconds

_SHORTEST_GAP_S = 0.1  # a shorter hole is a clock that slips, and is filled with silence
_JITTER_S = 0.04
_DAMAGE_JITTER_S = 0.01
_RESTART_S = 1.0
_QUIET = 0.05  # of the highest peak: -26 dB
_DTX_CODECS = ("opus", "amr", "speex", "g729")  # made to leave silence out
_DTX_SHARE = 0.1
# Playlists are left out: they would make FFmpeg open other files and addresses.
_FORMATS = (
    "mov,matroska,avi,asf,aac,ogg,mpegts,mpeg,flv,mxf,amr,wav,caf,ac3,wv,ape,nistsphere,mp3,flac"
)
# Before version 19, a tag that is not UTF-8 is an error unless PyAV is told otherwise.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
_FAILURES = (av.FFmpegError, OSError, ValueError)
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # found between the frames where MP3 files were joined
_SHORTEST_CUT_S = 0.5  # stated lengths count codecs' padding
_PREROLL_S = 0.2
# Frame types for silence (3GPP TS 26.101 and 26.201), which FFmpeg's decoders refuse.
_AMR_SILENCE = {"amrnb": (8, 9, 10, 11, 15), "amrwb": (9, 15)}
_AMR_FRAME_S = 0.02


class Frame(NamedTuple):
    """What one packet decodes to."""

    time_s: float | None
    samples: Audio
    position: int | None  # of its packet or Ogg page, in bytes
    follows_damage: bool


def _placed(frames: Iterable[Frame], rate: int, origin_s: float) -> Iterator[Audio | Gap]:
    """The audio from `origin_s` on, with a gap wherever the timestamps jump ahead."""
    position = 0
    for frame in frames:
        late_s = 0.0 if frame.time_s is None else frame.time_s - origin_s - position / rate
        if not -_RESTART_S < late_s < to_seconds(MAX_FRAMES):
            origin_s += late_s  # the clock started anew, as it does where streams were joined
        elif not position and late_s > 0:
            position += round(late_s * rate)
            yield Gap(position, Loss.DAMAGED if frame.follows_damage else None)
        elif late_s > (_DAMAGE_JITTER_S if frame.follows_damage else _JITTER_S):
            gap = round(late_s * rate)
            position += gap
            yield Gap(gap, Loss.DAMAGED if frame.follows_damage else Loss.NOT_RECEIVED)
        position += len(frame.samples)
        yield frame.samples


def _timed_by_page(frames: Iterable[Frame], rate: int, end_s: float | None) -> Iterator[Frame]:
    """Ogg states only where each page ends, so FFmpeg shows a hole one page too late."""
    pages = (list(page) for _, page in groupby(frames, lambda frame: frame.position))
    end = [Frame(end_s, np.zeros((0, 1), np.float32), None, False)]
    before = end[0]
    for page, following in pairwise(chain(pages, [end])):
        start_s, stop_s = page[0].time_s, following[0].time_s
        times: dict[int, float | None] = {0: start_s}
        if start_s is not None and stop_s is not None:
            lengths = [len(frame.samples) / rate for frame in page]
            if page[0].follows_damage:
                times[0] = stop_s - sum(lengths)
            elif stop_s - start_s - sum(lengths) > _JITTER_S:
                # Silence is left out after a quiet packet; in doubt, before the page.
                peaks = [_peak(before.samples) / 4, *(_peak(frame.samples) for frame in page)]
                after = int(np.argmin(peaks))
                times[after] = stop_s - sum(lengths[after:])
        for index, frame in enumerate(page):
            yield frame._replace(time_s=times.get(index))
        before = page[-1]


def _peak(samples: Audio) -> float:
    return float(np.abs(samples).max(initial=0))


@contextmanager
def _opened(part: Part) -> Iterator[InputContainer]:
    options = {"container_options": {"format_whitelist": _FORMATS}, **_LENIENT}
    with part.for_decoder() as file, av.open(file, "r", **options) as container:
        yield container


class _Track:
    """One sound track. Times are the container's timestamps."""

    def __init__(self, part: Part, container: InputContainer, stream: AudioStream) -> None:
        context = stream.codec_context
        self.rate, self.channels, self.codec = context.rate, context.channels, context.name
        self.part, self._index, self._is_ogg = part, stream.index, container.format.name == "ogg"
        self.origin_s = float((stream.start_time or 0) * (stream.time_base or 0))
        self.end_s = part.end_s if self._is_ogg else self._stated_end(container, stream)

    def _stated_end(self, container: InputContainer, stream: AudioStream) -> float | None:
        """None where that cannot be trusted."""
        if container.format.name.startswith("matroska"):
            clock = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
            if clock:
                return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
            is_alone = len(container.streams) == 1 and stream.duration is None
            return container.duration / av.time_base if is_alone and container.duration else None
        is_trusted = self.part.states_length or container.format.name.startswith("mov")
        if is_trusted and stream.duration and stream.time_base:
            return self.origin_s + float(stream.duration * stream.time_base)
        return None

    def read(self, size: int = 0) -> Iterator[Samples | Gap]:
        position = 0
        for piece in self._pieces():
            position += len(piece)
            if isinstance(piece, Gap) and self._is_silence(piece):
                yield from map(np.zeros_like, absent(piece.samples, self.channels))
            else:
                yield piece
        short_s = (self.end_s or 0) - self.origin_s - position / self.rate
        if self.part.lost_end_s is not None:
            yield Gap(round(self.part.lost_end_s * self.rate), Loss.CUT_SHORT)
        elif self.end_s and short_s > _SHORTEST_CUT_S:
            yield Gap(round(short_s * self.rate), Loss.CUT_SHORT)

    def excerpt(self, first: int, count: int) -> Samples:
        start_s = self.origin_s + first / self.rate
        pieces: list[Samples] = [np.zeros((0, self.channels), np.float32)]
        begins_s, length = None, 0
        for frame in self.frames(start_s - _PREROLL_S):
            begins_s = frame.time_s if begins_s is None else begins_s
            if begins_s is None or abs((frame.time_s or 0) - begins_s - length / self.rate) > 1e-3:
                raise InputError(f"{self.part.path} has gaps in its timestamps")
            pieces.append(frame.samples)
            length += len(frame.samples)
            if begins_s + length / self.rate >= start_s + count / self.rate:
                break
        skip = 0 if begins_s is None else round((start_s - begins_s) * self.rate)
        if skip < 0:
            raise InputError(f"{self.part.path} starts later than {start_s:g} s")
        return join_blocks(pieces)[skip : skip + count]

    def _is_silence(self, gap: Gap) -> bool:
        is_slip = gap.samples < _SHORTEST_GAP_S * self.rate
        return gap.loss is Loss.NOT_RECEIVED and (is_slip or self._leaves_out_silence)

    @cached_property
    def _leaves_out_silence(self) -> bool:
        """Whether its holes are silence that was not sent, going by the whole track.

        A sender that leaves out silence does so again and again, and only when it is quiet. With a
        codec that is made for it, a large share of holes is proof enough.
        """
        peaks_before_holes = []
        highest = last = 0.0
        heard = unsent = 0
        for piece in self._pieces():
            if not isinstance(piece, Gap):
                last = _peak(piece)
                highest, heard = max(highest, last), heard + len(piece)
            elif piece.loss is Loss.NOT_RECEIVED and len(piece) >= _SHORTEST_GAP_S * self.rate:
                peaks_before_holes.append(last)
                unsent += len(piece)
        is_dtx = any(name in self.codec for name in _DTX_CODECS)
        is_dtx &= unsent > _DTX_SHARE * (heard + unsent)
        is_quiet = max(peaks_before_holes, default=0) <= _QUIET * highest
        return len(peaks_before_holes) > 1 and (is_dtx or is_quiet)

    def _pieces(self) -> Iterator[Any]:
        frames = self.frames()
        if self._is_ogg:
            frames = _timed_by_page(frames, self.rate, self.end_s)
        return _placed(frames, self.rate, self.origin_s)

    def frames(self, seek_s: float = 0) -> Iterator[Frame]:
        """All that can be decoded; what cannot shows in the timestamps, or as an early end."""
        try:
            with _opened(self.part) as container:
                if seek_s > 0:
                    container.seek(int(seek_s * av.time_base))
                yield from self._decoded(container, container.streams[self._index])
        except (*_FAILURES, IndexError):
            return

    def _decoded(self, container: InputContainer, stream: Any) -> Iterator[Frame]:
        stream.codec_context.options = (
            {"err_detect": "crccheck+explode"} if self.codec == "flac" else {}
        )
        layout, form, converter = stream.codec_context.layout, None, av.AudioResampler()
        damaged, skipped_s, position = False, 0.0, None
        for packet in container.demux(stream):
            if packet.pos is not None and packet.pos != position:
                position = packet.pos
                damaged |= position in self.part.after_damage
            try:
                decoded = stream.decode(packet)
            except av.FFmpegError:
                if bytes(packet).startswith(_TAGS):
                    skipped_s += float((packet.duration or 0) * (stream.time_base or 0))
                elif packet.size and bytes(packet)[0] >> 3 & 15 in _AMR_SILENCE.get(self.codec, ()):
                    silence = np.zeros((round(_AMR_FRAME_S * self.rate), self.channels), np.float32)
                    yield Frame(None, silence, position, False)
                else:
                    damaged = True
                continue
            for frame in decoded:
                if form != (form := (frame.rate, frame.format.name, frame.layout.name)):
                    converter = av.AudioResampler(format="flt", layout=layout, rate=self.rate)
                time_s = None if frame.time is None else frame.time - skipped_s
                for converted in converter.resample(frame):
                    samples = np.asarray(converted.to_ndarray(), np.float32)
                    yield Frame(time_s, samples.reshape(-1, self.channels), position, damaged)
                    time_s, damaged = None, False


def open_container(part: Part) -> AudioFile:
    """All sound tracks side by side."""
    path = part.path
    try:
        with _opened(part) as container:
            form, streams = container.format.name.split(",")[0], container.streams.audio
            known = [each for each in streams if each.codec_context and each.codec_context.rate]
            tracks = [_Track(part, container, stream) for stream in known]
            tags = {key.lower(): value for key, value in container.metadata.items()}
            has_video, duration = bool(container.streams.video), container.duration or 0
            unreadable = len(streams) - len(tracks)
    except _FAILURES:
        raise UnknownFormatError(path) from None
    if unreadable and not tracks and form not in ("mov", "matroska"):
        raise UnknownFormatError(path)  # FFmpeg has only guessed at the format
    if unreadable and not tracks:
        raise InputError(f"{path} has sound in a codec that cannot be read; export it as WAV")
    if not tracks:
        raise InputError(f"{path} has no sound track; give a recording with sound")
    starts = [first.time_s or 0 for track in tracks if (first := next(track.frames(), None))]
    if not starts:
        raise InputError(f"{path} holds no audio; give a recording of a conversation")
    sources = []
    for track in tracks:
        track.origin_s = min(starts)
        # Other containers round their timestamps, or cannot be searched by them.
        excerpt = track.excerpt if form == "mov" else None
        sources.append(with_gaps(track.rate, track.channels, None, track.read, excerpt))
    lengths_s = (track.end_s - track.origin_s for track in tracks if track.end_s)
    source = replace(side_by_side(sources), stated_s=max([duration / av.time_base, *lengths_s]))
    # Beside stereo, it is another coding of the same sound, such as an iPhone's spatial audio.
    if unreadable and all(track.channels == 1 for track in tracks):
        text = "A sound track is in a codec that cannot be read, and is left out"
        left_out, found = Finding("track_left_out", text, "export it as WAV"), source.findings
        source = replace(source, findings=lambda: [*found(), left_out])
    dates = map(tags.get, ("com.apple.quicktime.creationdate", "creation_time", "date"))
    return AudioFile(
        path,
        source,
        tuple(track.channels for track in tracks),
        # Elsewhere, a first timestamp is only the codec's delay.
        min(starts) if form in ("mov", "matroska", "ogg", "flv", "mpeg", "mpegts") else 0,
        Clock.BROADCAST if form in ("mpeg", "mpegts") else Clock.RECORDING,
        next((date for text in dates if text and (date := stated_date(text))), None),
        has_video and any(track.channels == 6 for track in tracks),
    )


def salvage(part: Part, first: int) -> Iterator[Samples | Gap]:
    """What FFmpeg can decode from sample `first` on, where another decoder gave up."""
    try:
        with _opened(part) as container:
            track = _Track(part, container, container.streams.audio[0])
    except (*_FAILURES, IndexError, AttributeError):
        return
    position = 0
    for piece in _placed(track.frames(), track.rate, track.origin_s):
        position += len(piece)
        if (wanted := min(position - first, len(piece))) > 0:
            yield Gap(wanted, Loss.DAMAGED) if isinstance(piece, Gap) else piece[-wanted:]
