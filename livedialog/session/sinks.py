"""Sinks take a session's results as they come. None can hold it up, or end it by failing."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Full, Queue
from threading import Thread
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import replace

from livedialog.arrays import Samples
from livedialog.engine.pipeline import Pipeline
from livedialog.engine.summary import Json, Summary
from livedialog.engine.updates import Update
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.inputs.recording import Medium
from livedialog.session.labellers import Labeller
from livedialog.turns.activity import Activity

if TYPE_CHECKING:
    from livedialog.engine.events import Event
    from livedialog.session.run import Session

Job = Callable[[], object]
# How many jobs may wait for a worker. For the folder's log that is an hour's worth, if live.
_BACKLOG = {Medium.FILE: 2, Medium.PIPE: 200, Medium.MICROPHONES: 7200}
_DROPPED_AFTER = 10_000
_GRACE_S = 0.5


def may_have_news(before: int, now: int) -> bool:
    """Input that has stalled, or is a second further, may have findings although no labels came."""
    return now == before or now // FRAMES_PER_SECOND > before // FRAMES_PER_SECOND


class Snapshot(msgspec.Struct):
    """A session at one moment. Sinks may ask its engine and its labeller, but push nothing."""

    engine: Pipeline
    labeller: Labeller
    now: int  # frames of input; the labels follow a little behind
    samples: Samples | None  # that came with this block
    troubles: Callable[[], list[Finding]]  # of the sinks

    def notices(self) -> list[Finding]:
        """The findings, with the troubles of sinks and alerts, which are no part of the results."""
        useless = [
            Finding(f"alert {rule.title}", f"The alert '{rule.title}' cannot work", reason)
            for rule in (alert.rule for alert in self.engine.alerts)
            if (reason := rule.futility(self.engine.findings)) is not None
        ]
        return [*self.troubles(), *self.engine.findings, *useless]


@dataclass(frozen=True)
class LightChange:
    """Somebody seems to start or stop: quicker than a `SpeechChange`, and not final."""

    time_s: float
    speaker: str
    speaking: bool


class Lights:
    """Turns the speaking lights into events. With no names, there are none."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._lit = names, (False,) * len(names)

    def of(self, snapshot: Snapshot) -> list[LightChange]:
        before = self._lit
        self._lit = (before and snapshot.labeller.speaking()) or before
        return [
            LightChange(to_seconds(snapshot.now), name, bool(lit))
            for name, was_lit, lit in zip(self._names, before, self._lit, strict=True)
            if lit != was_lit
        ]


class Sink:
    """Is called on the session's thread, so anything slow belongs in a `Worker`.

    A snapshot holds only until the call returns. A sink that raises is left out from then on.
    """

    essential = False  # if so, its failure is raised once the session has ended

    def start(self, session: "Session") -> None:
        """It has been attached, before the first block."""

    def push(self, update: Update, snapshot: Snapshot) -> None:
        """Called for each block, the last one included."""

    def finish(self, summary: Summary, snapshot: Snapshot) -> None:
        """The session is over."""

    def fail(self, error: BaseException, snapshot: Snapshot) -> None:
        """The session broke off, or this sink failed; called in place of `finish`."""

    def findings(self) -> list[Finding]:
        """What keeps this sink from its job right now."""
        return []


class Worker:
    """A thread that does the jobs that it is given, in order.

    When it is far behind, a file waits for it. Live input cannot, so jobs are dropped, unless
    the worker is `lossless`. If a job raises, the next `do` or `close` does.
    """

    def __init__(self, session: "Session", lossless: bool = False) -> None:
        medium, self._controls, self._lossless = session.source.medium, session.controls, lossless
        self._waits = lossless or medium is Medium.FILE
        self.jobs: Queue[Job | None] = Queue(_BACKLOG[medium] if self._waits else _DROPPED_AFTER)
        self._errors: list[Exception] = []
        self._thread = Thread(target=self._run, daemon=True)  # it may be stuck in a write

    def do(self, work: Callable[..., object], *arguments: object, always: bool = False) -> None:
        if not self._thread.ident:
            self._thread.start()
        self._offer(partial(work, *arguments), self._waits or always)
        if self._errors:
            raise self._errors.pop()

    def close(self) -> None:
        """Wait for the work, but only briefly once someone has asked to stop."""
        if self._thread.is_alive():
            self._offer(None, True)
            while self._thread.is_alive() and self._is_patient():
                self._thread.join(0.05)
            self._thread.join(_GRACE_S)
        if self._errors:
            raise self._errors.pop()

    def _is_patient(self) -> bool:
        return self._lossless or not self._controls.stop

    def _offer(self, job: Job | None, waits: bool) -> None:
        while True:
            with suppress(Full):
                return self.jobs.put(job, waits, 0.1)
            if not (waits and self._is_patient()):
                return None

    def _run(self) -> None:
        jobs = iter(self.jobs.get, None)
        try:
            for job in jobs:
                job()
        except Exception as error:
            self._errors.append(error)
            deque(jobs, 0)  # the rest are dropped, so that nobody waits for room


class EventSink(Sink):
    """The easy way to add an output: its two methods run on a thread of its own.

    >>> class Onsets(EventSink):
    ...     def on_event(self, event):
    ...         if isinstance(event, SpeechChange) and event.speaking:
    ...             print(event.time_s, event.speaker)
    """

    def on_event(self, event: "Event") -> None:
        """Each event, in order."""

    def on_summary(self, summary: Json) -> None:
        """At the end, what summary.json holds."""

    def start(self, session: "Session") -> None:
        from livedialog.engine.events import EventStream  # its classes take long to load

        self._events = EventStream(session.setup)
        self._worker = Worker(session)

    def push(self, update: Update, snapshot: Snapshot) -> None:
        if events := self._events.of(update):
            self._worker.do(self._deliver, events)

    def finish(self, summary: Summary, snapshot: Snapshot) -> None:
        self._worker.do(self.on_summary, summary.as_json(), always=True)
        self._worker.close()

    def fail(self, error: BaseException, snapshot: Snapshot) -> None:
        self._worker.close()

    def _deliver(self, events: Sequence["Event"]) -> None:
        for event in events:
            self.on_event(event)


class Progress(Sink):
    """Reports what part of a file of so many frames has been read, from 0 to 1."""

    def __init__(self, report: Callable[[float], None], frames: int) -> None:
        self._report, self._frames = report, frames

    def push(self, update: Update, snapshot: Snapshot) -> None:
        self._report(min(snapshot.now / self._frames, 1))


class Collector(Sink):
    """Keeps every update, for those who want a session's results all at once.

    The counts behind the influence of six people take 360 MB an hour, so keep those only if needed.
    """

    def __init__(self, with_influence: bool = True) -> None:
        self.updates: list[Update] = []
        self._with_influence = with_influence

    def push(self, update: Update, snapshot: Snapshot) -> None:
        self.updates.append(update if self._with_influence else replace(update, influence=None))

    def activity(self) -> Activity:
        return np.concatenate([update.activity for update in self.updates])
