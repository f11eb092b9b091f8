"""Where a session's blocks come from: microphones, or a recording at some speed."""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Thread
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from livedialog.arrays import Samples
from livedialog.engine.pipeline import Block
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.session.controls import Controls
from livedialog.session.recording import Recording
from livedialog.speech.spectra import FrontEnd, Spectra
from livedialog.turns.activity import NO_ACTIVITY

if TYPE_CHECKING:
    from livedialog.audio.capture.live import LiveInput

_TICK_S = 0.04
_BLOCKS_AHEAD = 8
_PIPE_BLOCKS = 32
_PATIENCE_S = 0.2  # the longest that a read waits, so that a request to stop is soon seen


class Feed(Protocol):
    sources: list[dict[str, Any]]

    def read(self) -> Block | None:
        """The next block, which is empty if nothing came in time; None at the end."""

    def finish(self) -> Block:
        """What has been captured but not yet read, when the session is stopped early."""

    def warnings(self) -> list[str]: ...

    def details(self) -> dict[str, Any]:
        """Entries for session.json."""


class MicrophoneFeed:
    def __init__(self, microphones: "LiveInput", duration_s: float | None) -> None:
        self._microphones = microphones
        self.sources = microphones.sources
        self._left = None if duration_s is None else round(duration_s * microphones.rate)

    def read(self) -> Samples | None:
        return None if self._left == 0 else self._within_duration(self._microphones.read())

    def finish(self) -> Samples:
        return self._within_duration(self._microphones.finish())

    def _within_duration(self, block: Samples) -> Samples:
        block = block[: self._left]
        if self._left is not None:
            self._left -= len(block)
        return block

    def warnings(self) -> list[str]:
        return self._microphones.warnings()

    def details(self) -> dict[str, Any]:
        return {"sources": self._microphones.sources, "capture": self._microphones.report()}


class RecordingFeed:
    """Reads ahead on a thread, and hands out as much as the replay speed allows."""

    def __init__(
        self, recording: Recording, controls: Controls, start: int, details: dict[str, Any]
    ) -> None:
        self._controls = controls
        self.sources = recording.sources
        self._details = {"sources": self.sources, **details}
        self._per_second = recording.rate or FRAMES_PER_SECOND
        self._held: Samples = np.zeros((0, 2), np.int16) if recording.rate else NO_ACTIVITY
        self._given = 0
        # What comes before the start is not waited for.
        self._due = start * self._per_second / FRAMES_PER_SECOND
        self._ticked = time.monotonic()
        self._piped = not recording.has_file
        self._closed = self._ended = False
        self._error: Exception | None = None
        self._ahead: Queue[Samples | Exception | None] = Queue(_PIPE_BLOCKS if self._piped else 2)
        # A daemon, as a read from an idle pipe cannot be interrupted.
        Thread(target=self._read_ahead, args=(recording.blocks(),), daemon=True).start()

    def read(self) -> Samples | None:
        if not (len(self._held) or self._ended):
            self._fetch(_PATIENCE_S)
        if self._ended and not len(self._held):
            if self._error:
                raise self._error
            return None
        count = self._allowance()
        block, self._held = self._held[:count], self._held[count:]
        self._given += len(block)
        return block

    def finish(self) -> Samples:
        if not self._piped:
            return self._held[:0]
        self._fetch(0)
        return self._held

    def close(self) -> None:
        self._closed = True

    def warnings(self) -> list[str]:
        return []

    def details(self) -> dict[str, Any]:
        return self._details

    def _fetch(self, patience_s: float) -> None:
        """Hold the next block of a file, or all that have come through a pipe."""
        blocks = [self._held] if len(self._held) else []
        with suppress(Empty):
            for _ in range(_PIPE_BLOCKS if self._piped else 1):
                arrived = self._ahead.get(timeout=0 if blocks else patience_s)
                if not isinstance(arrived, np.ndarray):
                    self._ended, self._error = True, arrived
                    break
                blocks.append(arrived)
        if blocks:
            self._held = blocks[0] if len(blocks) == 1 else cast(Samples, np.concatenate(blocks))

    def _allowance(self) -> int:
        speed = 0 if self._controls.paused else self._controls.speed
        if speed == math.inf:
            self._due = self._given + len(self._held)
        elif self._due - self._given < 1:
            time.sleep(_TICK_S)
            # The cap keeps a suspended process from racing to catch up.
            self._due += min(time.monotonic() - self._ticked, 1) * speed * self._per_second
        else:
            return int(self._due - self._given)
        self._ticked = time.monotonic()
        return int(self._due - self._given)

    def _read_ahead(self, blocks: Iterator[Samples]) -> None:
        try:
            if all(map(self._offer, blocks)):
                self._offer(None)
        except Exception as error:
            self._offer(error)

    def _offer(self, item: Samples | Exception | None) -> bool:
        while not self._closed:
            with suppress(Full):
                self._ahead.put(item, timeout=_PATIENCE_S)
                return True
        return False


class SpectraFeed:
    """Runs the detector's front end some blocks ahead on another core, for unwatched files."""

    def __init__(self, feed: RecordingFeed, front_end: FrontEnd) -> None:
        self.sources, self.warnings, self.details = feed.sources, feed.warnings, feed.details
        self._feed, self._front_end = feed, front_end
        self._thread = ThreadPoolExecutor(1, "spectra")
        self._ahead = deque(self._thread.submit(self._next) for _ in range(_BLOCKS_AHEAD))

    def read(self) -> list[Spectra] | None:
        """All that is ready, as the models cost less in long blocks."""
        ready = self._take()
        for _ in range(_BLOCKS_AHEAD):
            if ready is None or not self._ahead[0].done():
                break
            ready += self._take() or ()
        return ready

    def finish(self) -> list[Spectra]:
        self.close()
        return [part for job in self._ahead if not job.cancelled() for part in job.result() or ()]

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _take(self) -> list[Spectra] | None:
        self._ahead.append(self._thread.submit(self._next))
        return self._ahead.popleft().result()

    def _next(self) -> list[Spectra] | None:
        block = self._feed.read()
        return None if block is None else list(self._front_end.push(block))
