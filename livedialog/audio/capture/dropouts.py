"""The time for which one microphone's audio is missing."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_seconds

_SPANS_KEPT = 1000


class Dropouts:
    def __init__(self, rate: int) -> None:
        self.count = self.frames = self._now = 0
        self._frame = rate // FRAMES_PER_SECOND
        self._spans: deque[tuple[int, int]] = deque(maxlen=_SPANS_KEPT)

    def push(self, samples: NDArray[np.float32]) -> None:
        """Take whole frames, each of which is all there or all missing."""
        for start, stop in (self._now + spans_of(np.isnan(samples[:: self._frame]))).tolist():
            self.frames += stop - start
            goes_on = self.count > 0 and self._spans[-1][1] == start
            self._spans.append((self._spans.pop()[0] if goes_on else start, stop))
            self.count += not goes_on
        self._now += len(samples) // self._frame

    def finding(self, speaker: int, problem: str) -> Finding:
        """Needs a dropout. `problem` is why nothing arrives, if that is known."""
        ongoing, seconds = self._spans[-1][1] == self._now, to_seconds(self.frames)
        text = f"{{speaker}}'s microphone has lost {seconds:.2f} s of audio"
        advice = problem or "check its cable, and close other programs"
        return Finding("dropout", text, advice, speaker, tuple(self._spans), ongoing=ongoing)
