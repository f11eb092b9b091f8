"""From a stream of sound to how many speak in each frame, and short pieces of one voice each.

windows  [--------=====--]            each answers for the frames marked =
              [--------=====--]
count    0011111111112211110011
pieces     [--][--][]  [--]  []
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats, Ints, Samples, as_float
from livedialog.diarization import networks
from livedialog.diarization.networks import COUNTER, COUNTS, ENCODER, FRAME, RATE, SLOT, Array
from livedialog.diarization.pretrained import Segmentation
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, spans_of
from livedialog.turns.activity import MISSING
from livedialog.vad.signal_checks import NoSignalCheck

MOST_PEOPLE = 4
NOBODY = -1
LINK_LAGS = np.arange(50, 501, 50)  # frames
_LONGEST = 36  # frames in a piece
_SURE_SPEECH = 4  # log odds that speech must reach somewhere near
_AUDIBLE_DB = 40  # below the speech around it, a frame is silence
PIECE = np.dtype(
    [
        ("start", np.int64),
        ("frames", np.int64),
        ("vector", np.float32, networks.DIMENSIONS),  # the encoder's, summed over the frames
        ("youth", np.float32),  # about -1 for a man, 0 for a woman, and 1 or more for a child
        ("stay", np.float32),  # the probability that the last piece had this voice
        ("links", np.float32, len(LINK_LAGS)),  # so much earlier: 1 this voice, -1 another, 0 none
        ("peak_db", np.float32),  # of the speech around it
        ("known", np.int8),  # whose a person says it is, or NOBODY
        ("speaker", np.int8),  # to whom it was given, or NOBODY
        ("confidence", np.float32),  # the probability that this was right
    ]
)
Pieces = NDArray[np.void]
Counts = NDArray[np.int8]  # of each frame: 0, 1, 2 or MISSING
NO_PIECES: Pieces = np.zeros(0, PIECE)


class Pace(NamedTuple):
    """In frames, all even. A window answers for `hop` frames that end `look_ahead` before it."""

    length: int
    hop: int
    look_ahead: int


@dataclass(frozen=True, eq=False)
class Heard:
    """The frames that a window answers for."""

    start: int
    counts: Counts
    pieces: Pieces  # they cover the frames whose count is 1
    ahead: Pieces  # what seems to follow; the next window decides
    findings: tuple[Finding, ...] = ()  # about the sound itself


def enrolled(pieces: Pieces, speaker: int, voice: Pieces) -> Pieces:
    """With some of a speaker's voice before them, at times below zero."""
    voice = voice.copy()
    voice["known"] = speaker
    voice["start"] += pieces["start"].min(initial=0) - voice["start"].max(initial=0) - 1000
    return np.concatenate((voice, pieces))


class Listener:
    """Hears a stream in overlapping windows, the same ones for any block size."""

    def __init__(self, rate: int, pace: Pace, segment: Segmentation) -> None:
        self._rate, self._pace, self._segment = rate, pace, segment
        self._blocks: list[Array] = [np.zeros(0, np.float32)]
        self._offset = 0  # the frame at which the blocks start
        self.received = 0  # samples
        self._answered = 0  # frames
        self.signal = NoSignalCheck(rate)

    def push(self, samples: Samples) -> Iterator[Heard]:
        """Of several channels it takes the first, which will do where all hear the same."""
        pace, sound = self._pace, as_float(samples[:, 0] if samples.ndim > 1 else samples)
        self.signal.push(sound)
        self._blocks.append(sound)
        self.received += len(sound)
        while self.received >= self._sample(end := self._answered + pace.hop + pace.look_ahead):
            yield self._window(end, pace.look_ahead)

    def finish(self) -> Iterator[Heard]:
        if (end := self.received * FRAMES_PER_SECOND // self._rate) > self._answered:
            yield self._window(end, 0)

    def glance(self, frames: int, context: int) -> Heard:
        """A quick guess at the latest frames, which takes all speech to be one voice."""
        sound = np.concatenate(self._blocks)[-context * self._rate // FRAMES_PER_SECOND :]
        return _hear(sound, self._rate, None, slice(-frames, None))

    def _sample(self, frame: int) -> int:
        return -(-frame * self._rate // FRAMES_PER_SECOND)

    def _window(self, end: int, ahead: int) -> Heard:
        offset = max(end + end % 2 - self._pace.length, 0)
        sound = np.concatenate(self._blocks) if len(self._blocks) > 1 else self._blocks[0]
        sound = sound[self._sample(offset) - self._sample(self._offset) :]
        self._blocks, self._offset = [sound], offset
        answer, self._answered = slice(self._answered - offset, end - ahead - offset), end - ahead
        length = self._sample(end - offset)  # can be a sample more than there is, at 22,050 Hz
        sound = np.pad(sound[: self._sample(end) - self._sample(offset)], (0, 1), "edge")[:length]
        return _hear(sound, self._rate, self._segment, answer, offset)


def _hear(
    sound: Array, rate: int, segment: Segmentation | None, answer: slice, offset: int = 0
) -> Heard:
    """The frames `answer` of a window that starts at the frame `offset`."""
    from scipy.ndimage import maximum_filter1d

    start, stop, _ = answer.indices(len(sound) * FRAMES_PER_SECOND // rate)
    sound, missing = _resampled(sound, rate)
    power = networks.band_power(np.pad(sound, networks.MARGIN, "reflect"))
    features = networks.features(power)
    opinion, voices = np.zeros((2, len(missing), COUNTS), np.float32)
    if segment is not None:
        opinion, voices = networks.opinion(segment(sound), len(missing))
    level_db = 10 * np.log10(power.sum(axis=1) + 1e-10)
    peak_db = maximum_filter1d(level_db, 81)
    counts = _counts(features, opinion, level_db > peak_db - _AUDIBLE_DB)
    counts[missing] = MISSING
    pieces = _cut(counts == 1, voices.argmax(axis=1), (start, stop))
    _link(pieces, voices, counts)
    pieces = pieces[pieces["start"] >= start]
    _encode(pieces, features)
    pieces["peak_db"] = peak_db[pieces["start"] + pieces["frames"] // 2]
    now, ahead = np.split(pieces, [pieces["start"].searchsorted(stop)])
    pieces["start"] += offset
    return Heard(offset + start, counts[start:stop].copy(), now.copy(), ahead.copy())


def _resampled(sound: Array, rate: int) -> tuple[Array, Flags]:
    """An even number of frames at 16 kHz, and which are missing. Those hold zeros."""
    import soxr

    frames = len(sound) * FRAMES_PER_SECOND // rate
    missing = np.arange(frames + frames % 2) >= frames
    if len(bad := np.flatnonzero(~np.isfinite(sound))):
        hit = bad * FRAMES_PER_SECOND // rate
        missing[hit[hit < frames]] = True
        sound = np.nan_to_num(sound, posinf=0, neginf=0)
    if rate != RATE:
        sound = soxr.resample(sound, rate, RATE)
    return np.pad(sound, (0, 2 * FRAME))[: len(missing) * FRAME], missing


def _counts(features: Array, opinion: Array, audible: Flags) -> Counts:
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    inputs = networks.counter_inputs(features, opinion)
    odds = COUNTER(inputs, 0, len(inputs)).reshape(-1, COUNTS)
    speech_odds = np.logaddexp(odds[:, 1], odds[:, 2]) - odds[:, 0] + 0.4
    # The segmentation has heard far more real noises than the counter, so it counts again.
    speech_odds += 0.8 * np.log((opinion[:, 1:].sum(axis=1) + 1e-3) / (opinion[:, 0] + 1e-3))
    speech = audible & (speech_odds > 0) & (maximum_filter1d(speech_odds, 61) > _SURE_SPEECH)
    overlap = uniform_filter1d(odds[:, 2] - odds[:, 1], 15) > 0
    counts: Counts = np.add(speech, speech & overlap, dtype=np.int8)
    return counts


def _cut(alone: Flags, voice: Ints, cuts: tuple[int, int]) -> Pieces:
    changes = np.flatnonzero(np.diff(voice)) + 1
    edges = np.unique(np.concatenate((spans_of(alone).ravel(), changes, cuts))).tolist()
    spans: list[tuple[int, int]] = []
    for start, stop in pairwise(edges):
        if alone[start]:
            parts = -((start - stop) // _LONGEST)
            spans += pairwise(start + (stop - start) * part // parts for part in range(parts + 1))
    pieces = np.zeros(len(spans), PIECE)
    pieces["start"] = [start for start, _ in spans]
    pieces["frames"] = [stop - start for start, stop in spans]
    pieces["known"] = pieces["speaker"] = NOBODY
    return pieces


def _sums(values: Array, starts: Ints, frames: Ints) -> Floats:
    """Of the rows of `values`, over each of some disjoint spans."""
    padded = np.pad(values, ((0, 1), (0, 0)))
    sums: Floats = np.add.reduceat(padded, np.c_[starts, starts + frames].ravel())[::2]
    return sums


def _link(pieces: Pieces, voices: Array, counts: Counts) -> None:
    """Note which earlier speech the segmentation gives to each piece's voice."""
    starts, ends = pieces["start"], pieces["start"] + pieces["frames"]
    shares = _sums(voices, starts, pieces["frames"]) + 1e-6
    shares /= shares.sum(axis=1, keepdims=True)
    then = (starts + ends)[:, None] // 2 - LINK_LAGS
    earlier = voices[then.clip(0)] * (then >= 0)[..., None]
    pieces["links"] = np.einsum("pv,plv->pl", 2 * shares - 1, earlier)
    same = np.r_[0.5, (shares[1:] * shares[:-1]).sum(axis=1)].clip(0.01, 0.99)
    gaps = starts - np.r_[0, ends[:-1]]
    overlapped = np.diff(np.cumsum(counts == 2)[starts], prepend=0) > 0
    # A logistic regression, fitted on simulated conversations.
    odds = 1.85 + 0.48 * np.log(same / (1 - same)) - 0.65 * overlapped
    odds -= 0.93 * (gaps > 0) + 0.51 * np.log1p(gaps / 10).clip(0, 3)
    pieces["stay"] = 1 / (1 + np.exp(-odds))


def _encode(pieces: Pieces, features: Array) -> None:
    if len(pieces):
        starts, frames = pieces["start"], pieces["frames"]
        first, stop = starts[0] // SLOT, -(-(starts[-1] + frames[-1]) // SLOT)
        inputs = networks.encoder_inputs(features)
        outputs = np.hstack([each(inputs, first, stop) for each in (ENCODER, networks.YOUTH)])
        sums = _sums(outputs.repeat(SLOT, 0), starts - first * SLOT, frames)
        pieces["vector"], pieces["youth"] = sums[:, :-1], sums[:, -1] / frames
