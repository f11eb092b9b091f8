"""Raw blocks for a labeller: from microphones, or from a recording at some speed."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread
from typing import Generic, TypeVar

import numpy as np

from livedialog.arrays import Samples, join_blocks
from livedialog.engine.summary import Json
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.inputs.recording import Recording, Source
from livedialog.session.controls import Controls

_TICK_S = 0.04
_PIPE_BLOCKS = 32
_DECODING_S = 5  # more than any block of a file takes
_PATIENCE_S = 0.2  # the longest that a read waits, so that a request to stop is soon seen

Item = TypeVar("Item")


class ReadAhead(Generic[Item]):
    """Runs an iterator on a thread, up to `count` items ahead. An error comes after the items."""

    def __init__(self, items: Iterator[Item], count: int) -> None:
        self._queue: Queue[Item | None] = Queue(count)
        self._closed = self._ended = False
        self._error: Exception | None = None
        # A daemon, as a read from an idle pipe cannot be interrupted.
        self._thread = Thread(target=self._run, args=(items,), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        while items := self.take(1):
            yield from items

    def take(self, most: int, patience_s: float | None = None) -> list[Item] | None:
        """What is ready, or else what comes first in that time; None at the end."""
        items: list[Item] = []
        with suppress(Empty):
            while len(items) < most and not self._ended:
                item = self._queue.get(not items, patience_s)
                self._ended = item is None
                items += [] if item is None else [item]
        if self._ended and not items and self._error:
            raise self._error
        return None if self._ended and not items else items

    def close(self, patience_s: float) -> None:
        self._closed = True
        with suppress(Empty):
            self._queue.get_nowait()  # the thread may be waiting for room
        self._thread.join(patience_s)  # Python aborts if it ends while a thread is resampling

    def _run(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                self._queue.put(item)
                if self._closed:
                    return
        except Exception as error:
            self._error = error
        self._queue.put(None)


class Feed:
    """`stop` makes the blocks end soon. Callers who hand the labeller their audio give none."""

    def __init__(
        self,
        source: Source,
        findings: Callable[[], list[Finding]] = list,
        details: Callable[[], Json] = dict,
        blocks: Iterable[Samples] = (),
        stop: Callable[[], object] = tuple,
    ) -> None:
        self.source, self.findings, self.details = source, findings, details
        self._blocks, self._stop = iter(blocks), stop

    def read(self) -> Samples | None:
        """The next samples or activity, empty if nothing came in time; None at the end."""
        return next(self._blocks, None)

    def finish(self) -> Samples:
        """What has been captured but not yet read, when the session is stopped early."""
        self._stop()
        return join_blocks([np.zeros((0, self.source.channels), np.int16), *self._blocks])


class RecordingFeed(Feed):
    """Reads ahead on a thread, and hands out as much as the replay speed allows."""

    def __init__(self, recording: Recording, controls: Controls, start: int) -> None:
        super().__init__(recording.source, recording.findings, recording.details)
        self._controls, self._piped = controls, not recording.has_file
        self._per_second = recording.rate or FRAMES_PER_SECOND
        self._held: Samples = np.zeros((0, recording.channels) if recording.rate else 0, np.int16)
        # How much may be given out. What comes before the start is not waited for.
        self._due = start * self._per_second / FRAMES_PER_SECOND
        self._ticked = time.monotonic()
        self._at_once = _PIPE_BLOCKS if self._piped else 1
        self._ahead = ReadAhead(recording.blocks(), self._at_once)

    def read(self) -> Samples | None:
        if not len(self._held):
            if (blocks := self._ahead.take(self._at_once, _PATIENCE_S)) is None:
                return None
            self._held = join_blocks(blocks or [self._held])
        count = self._allowance()
        block, self._held = self._held[:count], self._held[count:]
        self._due -= len(block)
        return block

    def finish(self) -> Samples:
        if not self._piped:
            return self._held[:0]
        return join_blocks([self._held, *(self._ahead.take(self._at_once, 0) or ())])

    def close(self) -> None:
        self._ahead.close(0 if self._piped else _DECODING_S)

    def _allowance(self) -> int:
        speed = 0 if self._controls.paused else self._controls.speed
        if speed == math.inf:
            self._due, self._ticked = len(self._held), time.monotonic()
        elif self._due < 1:
            time.sleep(_TICK_S)
            before, self._ticked = self._ticked, time.monotonic()
            # The cap keeps a suspended process from racing to catch up.
            self._due += min(self._ticked - before, 1) * speed * self._per_second
        return int(self._due)
