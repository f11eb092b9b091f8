"""Puts decoded audio where its timestamps say, and tells unsent silence from lost audio."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livedialog.audio.files.audio_file import Gap, Loss
from livedialog.frames import MAX_FRAMES, to_seconds

SHORTEST_GAP_S = 0.1  # a shorter hole is a clock that slips, and is filled with silence
_JITTER_S = 0.04
_DAMAGE_JITTER_S = 0.01
_RESTART_S = 1.0
_QUIET = 0.05  # of the highest peak: -26 dB
_DTX_CODECS = ("opus", "amr", "speex", "g729")  # made to leave silence out
_DTX_SHARE = 0.1


class Frame(NamedTuple):
    """What one packet decodes to."""

    time_s: float | None
    samples: NDArray[np.float32]
    position: int | None  # of its packet or Ogg page, in bytes
    follows_damage: bool


def placed(
    frames: Iterable[Frame], rate: int, origin_s: float
) -> Iterator[NDArray[np.float32] | Gap]:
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


def timed_by_page(frames: Iterable[Frame], rate: int, end_s: float | None) -> Iterator[Frame]:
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


def leaves_out_silence(pieces: Iterable[NDArray[np.float32] | Gap], rate: int, codec: str) -> bool:
    """Whether a track's holes are silence that was not sent, going by the whole track.

    A sender that leaves out silence does so again and again, and only when it is quiet. With a
    codec that is made for it, a large share of holes is proof enough.
    """
    peaks_before_holes = []
    highest = last = 0.0
    heard = unsent = 0
    for piece in pieces:
        if not isinstance(piece, Gap):
            last = _peak(piece)
            highest, heard = max(highest, last), heard + len(piece)
        elif piece.loss is Loss.NOT_RECEIVED and piece.samples >= SHORTEST_GAP_S * rate:
            peaks_before_holes.append(last)
            unsent += piece.samples
    is_dtx = any(name in codec for name in _DTX_CODECS) and unsent > _DTX_SHARE * (heard + unsent)
    return len(peaks_before_holes) > 1 and (is_dtx or max(peaks_before_holes) <= _QUIET * highest)


def _peak(samples: NDArray[np.float32]) -> float:
    return float(np.abs(samples).max(initial=0))
