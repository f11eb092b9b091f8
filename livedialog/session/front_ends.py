"""The front ends for audio and for timings."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np

from livedialog.arrays import Samples
from livedialog.engine.summary import Json
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.session.feeds import Feed
from livedialog.session.interface import Block, FrontEnd
from livedialog.speech.interface import SpeechDetector
from livedialog.turns.activity import NO_ACTIVITY, Activity
from livedialog.turns.smoothing import Smoother, TimingRules

_BLOCKS_AHEAD = 4


class TimingFrontEnd(FrontEnd):
    """Labels that someone else made, with short pauses bridged so that all sources compare."""

    def __init__(self, feed: Feed, speakers: int, min_pause: int) -> None:
        self.source, self._feed = feed.source, feed
        self._smoother = Smoother(TimingRules(min_pause), speakers)

    def read(self) -> Block | None:
        if (raw := self._feed.read()) is None:
            return None
        self.now += len(raw)
        return Block(self._smoother.push(cast(Activity, raw)))

    def finish(self) -> Block:
        return Block(self._smoother.finish())

    def findings(self) -> list[Finding]:
        return self._feed.findings()


class AudioFrontEnd(FrontEnd):
    """Audio, labelled by a speech detector."""

    def __init__(self, feed: Feed, detector: SpeechDetector[Any]) -> None:
        self.source, self._feed, self._detector = feed.source, feed, detector
        self._samples = 0

    def read(self) -> Block | None:
        samples = self._feed.read()
        return None if samples is None else self.label(samples)

    def label(self, samples: Samples) -> Block:
        return self._decided(samples, self._detector.extract(samples))

    def finish(self) -> Block:
        activity, samples = self.label(self._feed.finish())
        return Block(np.concatenate((activity, self._detector.finish())), samples)

    def findings(self) -> list[Finding]:
        # A replayed folder brings its findings along; those that are made again replace them.
        found = self._detector.findings()
        again = {(each.kind, each.speaker) for each in found}
        return [f for f in self._feed.findings() if (f.kind, f.speaker) not in again] + found

    def details(self) -> Json:
        return self._feed.details() | {"signal": self._detector.details()}

    def speaking(self) -> tuple[bool, ...] | None:
        return self._detector.speaking

    def _decided(self, samples: Samples, features: Any) -> Block:
        assert self.source.rate
        self._samples += len(samples)
        self.now = self._samples * FRAMES_PER_SECOND // self.source.rate
        return Block(self._detector.decide(features), samples)


class ParallelAudioFrontEnd(AudioFrontEnd):
    """For a file that nobody watches: features are extracted ahead, on another core."""

    def __init__(self, feed: Feed, detector: SpeechDetector[Any]) -> None:
        super().__init__(feed, detector)
        self._thread = ThreadPoolExecutor(1, "features")
        self._ahead = deque(self._thread.submit(self._extract) for _ in range(_BLOCKS_AHEAD))

    def read(self) -> Block | None:
        self._ahead.append(self._thread.submit(self._extract))
        extracted = self._ahead.popleft().result()
        return extracted and self._decided(*extracted)

    def finish(self) -> Block:
        self.close()
        ready = [job.result() for job in self._ahead if not job.cancelled()]
        parts = [self._decided(*extracted).activity for extracted in ready if extracted]
        return Block(np.concatenate((NO_ACTIVITY, *parts, self._detector.finish())))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def speaking(self) -> None:
        return None

    def _extract(self) -> tuple[Samples, Any] | None:
        samples = self._feed.read()
        return None if samples is None else (samples, self._detector.extract(samples))
