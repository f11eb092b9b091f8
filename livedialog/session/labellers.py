"""Labellers turn an input, audio or timings, into activity."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Samples, as_float, join_blocks
from livedialog.audio.source import AudioSource, Reader
from livedialog.engine.summary import Json
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.inputs.recording import Source
from livedialog.session.feeds import Feed, ReadAhead
from livedialog.turns.activity import NO_ACTIVITY, Activity
from livedialog.turns.events import Level
from livedialog.turns.smoothing import Smoother, TimingRules
from livedialog.vad.detector import Detector, SpeechDetector
from livedialog.vad.signal_checks import Ringback

_LISTENED_S = 20  # at a time, which bounds the memory


class Block(NamedTuple):
    """The activity that became final, and the audio that came in, which is a little ahead of it."""

    activity: Activity
    samples: Samples | None = None
    levels: Sequence[Level] = ()  # of the whole seconds that the activity completes


class Labeller(ABC):
    """Turns an input into activity, and says what it cannot vouch for."""

    source: Source
    now = 0  # frames of input so far

    @abstractmethod
    def read(self) -> Block | None:
        """The next block, which is empty if nothing came in time; None at the end."""

    @abstractmethod
    def finish(self) -> Block:
        """The rest of what has been taken in, at the end or when the session is stopped."""

    def findings(self) -> list[Finding]:
        return []

    def details(self) -> Json:
        """Entries for session.json."""
        return {}

    def speaking(self) -> tuple[bool, ...] | None:
        """Who seems to speak right now, ahead of the activity, if that is known."""
        return None


class TimingLabeller(Labeller):
    """Labels that someone else made, with short pauses bridged so that all sources compare."""

    def __init__(
        self, feed: Feed, speakers: int, min_pause: int, levels: Iterable[Level] = ()
    ) -> None:
        self.source, self._feed = feed.source, feed
        self._smoother = Smoother(TimingRules(min_pause), speakers)
        self._levels, self._labelled = deque(levels), 0

    def read(self) -> Block | None:
        if (raw := self._feed.read()) is None:
            return None
        self.now += len(raw)
        # A file's end goes with its last block, which saves the models a pass.
        last = self.now == self.source.frames
        return self._with_levels(self._smoother.push(cast(Activity, raw), last))

    def finish(self) -> Block:
        return self._with_levels(self._smoother.finish())

    def _with_levels(self, activity: Activity) -> Block:
        self._labelled += len(activity)
        levels = []
        while self._levels and self._levels[0].frame + FRAMES_PER_SECOND <= self._labelled:
            levels.append(self._levels.popleft())
        return Block(activity, None, levels)

    def findings(self) -> list[Finding]:
        return self._feed.findings()

    def details(self) -> Json:
        return self._feed.details()


class AudibleTimingLabeller(TimingLabeller):
    """Such labels with their audio, which gives speech levels and can be stored."""

    def __init__(self, feed: Feed, speakers: int, min_pause: int, audio: AudioSource) -> None:
        super().__init__(feed, speakers, min_pause)
        self.source = replace(feed.source, rate=audio.rate, channels=audio.channels)
        self._rate = audio.rate
        self._reader = Reader(audio.blocks(_LISTENED_S * audio.rate), audio.channels)
        self._meter = LevelMeter(audio.rate, speakers, own_channels=False)
        self._unread, self._samples = NO_ACTIVITY, 0

    def read(self) -> Block | None:
        if not len(self._unread):
            if (raw := self._feed.read()) is None:
                return None
            self._unread = cast(Activity, raw)
        activity, self._unread = np.split(self._unread, [_LISTENED_S * FRAMES_PER_SECOND])
        self.now += len(activity)
        return self._with_levels(self._smoother.push(activity))

    def _with_levels(self, activity: Activity) -> Block:
        first, self._samples = self._samples, -(-self.now * self._rate // FRAMES_PER_SECOND)
        samples = self._reader.read(first, self._samples)
        return Block(activity, samples, self._meter.push(samples, activity))


class AudioLabeller(Labeller):
    """Audio, labelled by a speech detector."""

    def __init__(self, feed: Feed, detector: SpeechDetector, speakers: int) -> None:
        self.source, self._feed, self._detector = feed.source, feed, detector
        self._rate = self.source.rate or 0
        self._meter = LevelMeter(self._rate, speakers, self.source.channels == speakers)
        self._ringback = (
            Ringback(self._rate, speakers) if self.source.channels == speakers else None
        )
        self._samples = 0

    def read(self) -> Block | None:
        samples = self._feed.read()
        return None if samples is None else self.label(samples)

    def label(self, samples: Samples) -> Block:
        return self._block(samples, self._detector.push(samples))

    def finish(self) -> Block:
        return self._ended([self.label(self._feed.finish())])

    def findings(self) -> list[Finding]:
        # A replayed folder brings its findings along; those that are made again replace them.
        found = self._detector.findings() + (self._ringback.findings() if self._ringback else [])
        again = {(each.kind, each.speaker) for each in found}
        return [f for f in self._feed.findings() if (f.kind, f.speaker) not in again] + found

    def details(self) -> Json:
        return self._feed.details() | {"signal": self._detector.details()}

    def speaking(self) -> tuple[bool, ...] | None:
        return self._detector.speaking

    def _block(self, samples: Samples, activity: Activity) -> Block:
        self._samples += len(samples)
        self.now = self._samples * FRAMES_PER_SECOND // self._rate
        if self._ringback:
            activity = self._ringback.push(samples, activity)
        return Block(activity, samples, self._meter.push(samples, activity))

    def _ended(self, blocks: list[Block]) -> Block:
        rest, nothing = self._detector.finish(), np.zeros((0, self.source.channels), np.int16)
        return Block(
            np.concatenate((*(block.activity for block in blocks), rest)),
            blocks[-1].samples if blocks else None,
            [
                *(level for block in blocks for level in block.levels),
                *self._meter.push(nothing, rest),
            ],
        )


class ParallelAudioLabeller(AudioLabeller):
    """For a file that nobody watches: the detector's first stages run ahead, on a thread each."""

    def __init__(self, feed: Feed, detector: Detector, speakers: int) -> None:
        super().__init__(feed, detector, speakers)
        self._decide, self._stopped = detector.decide, False
        analysed = ReadAhead(((each, detector.analyse(each)) for each in self._blocks()), 1)
        self._extracted = ReadAhead(
            ((samples, spectra and detector.extract(spectra)) for samples, spectra in analysed), 1
        )

    def read(self) -> Block | None:
        for samples, features in self._extracted:
            return self._block(samples, self._decide(features) if features else NO_ACTIVITY)
        return None

    def finish(self) -> Block:
        self._stopped = True
        return self._ended(list(iter(self.read, None)))

    def close(self) -> None:
        """Let the threads run out."""
        self._stopped = True
        with suppress(Exception):
            list(self._extracted)

    def speaking(self) -> None:
        return None

    def _blocks(self) -> Iterator[Samples]:
        while not self._stopped and (samples := self._feed.read()) is not None:
            yield samples


_PROBES = 10  # samples that stand for a frame: a level needs no more
_MEAN = np.full(_PROBES, 1 / _PROBES, np.float32)
_FEWEST_FRAMES = 30
_MOST_HELD = 100  # blocks


class LevelMeter:
    """With `own_channels`, each speaker has the channel of their number; else all are heard."""

    def __init__(self, rate: int, speakers: int, own_channels: bool) -> None:
        self._rate, self._own_channels = rate, own_channels
        self._alone = (1 << np.arange(speakers, dtype=np.int16))[:, None, None]
        self._probes: list[NDArray[np.float32]] = []
        self._unprobed: list[Samples] = []
        self._samples = self._taken = self._frame = 0
        self._activity = NO_ACTIVITY

    def push(self, samples: Samples, activity: Activity) -> list[Level]:
        """Take the next audio and the next labels; return the seconds that the labels complete."""
        if len(activity):
            self._activity = np.concatenate((self._activity, activity))
        frames = len(self._activity) // FRAMES_PER_SECOND * FRAMES_PER_SECOND
        if not frames and len(self._unprobed) < _MOST_HELD:
            self._unprobed.append(samples.copy())  # probing takes 10 µs, however small a block
            return []
        self._probe(join_blocks([*self._unprobed, samples]))
        self._unprobed = []
        probes = np.concatenate(self._probes)
        frames = min(frames, len(probes) // _PROBES // FRAMES_PER_SECOND * FRAMES_PER_SECOND)
        self._probes = [probes[frames * _PROBES :]]
        if not frames:
            return []
        activity, self._activity = np.split(self._activity, [frames])
        first, self._frame = self._frame, self._frame + frames
        with np.errstate(all="ignore"):  # seconds without speech, and absurd samples
            lanes = probes[: frames * _PROBES].T.copy().reshape(-1, frames, _PROBES)
            # A variance by hand, as np.var took a tenth of a file's time.
            power = (lanes * lanes) @ _MEAN - (lanes @ _MEAN) ** 2
            power = np.where(power < np.inf, power, 0)
            power = power if self._own_channels else power.mean(axis=0, keepdims=True)
            alone = activity.reshape(-1, FRAMES_PER_SECOND) == self._alone
            counts = alone.sum(axis=2)
            summed = (power.reshape(len(power), -1, FRAMES_PER_SECOND) * alone).sum(axis=2)
            db = (10 * np.log10(summed / counts, dtype=float)).round(1).T
        seconds, speakers = ((counts.T >= _FEWEST_FRAMES) & np.isfinite(db)).nonzero()
        starts = first + seconds * FRAMES_PER_SECOND
        return list(map(Level, starts.tolist(), speakers.tolist(), db[seconds, speakers].tolist()))

    def _probe(self, samples: Samples) -> None:
        per_second, first = _PROBES * FRAMES_PER_SECOND, self._samples
        self._samples += len(samples)
        due = -(-self._samples * per_second // self._rate)
        places = np.arange(self._taken, due) * self._rate // per_second - first
        self._probes.append(as_float(samples.take(places, axis=0)))
        self._taken = due
