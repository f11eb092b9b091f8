"""Runs one session: from a labeller, through the engine, to its sinks."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from livedialog.arrays import Samples
from livedialog.engine.pipeline import Pipeline
from livedialog.engine.summary import Summary
from livedialog.engine.updates import Setup, Update
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, to_frames, to_seconds
from livedialog.inputs.recording import Medium
from livedialog.session.controls import Controls
from livedialog.session.labellers import Block, Labeller
from livedialog.session.sinks import Sink, Snapshot, may_have_news
from livedialog.turns.events import Marker


class Session:
    """Any labeller with any sinks: `Session(labeller, setup).run(sink)` gives the summary.

    `stop`, `mark` and `next_phase` may be called from any thread.
    """

    def __init__(self, labeller: Labeller, setup: Setup, controls: Controls | None = None) -> None:
        self.setup, self.source, self.controls = setup, labeller.source, controls or Controls()
        self.sinks: list[Sink] = []
        self.folder: Path | None = None  # where it is stored
        self._labeller, self._pipeline = labeller, Pipeline(setup)
        self._frames = self._now = 0  # labelled, and heard
        self._failed: list[tuple[Sink, Exception]] = []

    def attach(self, *sinks: Sink) -> None:
        for sink in sinks:
            sink.start(self)
            self.sinks.append(sink)

    def run(self, *sinks: Sink) -> Summary:
        """Go on until the input ends or someone stops it."""
        try:
            self.attach(*sinks)
            while not (self.controls.stop or self._pipeline.done):
                if (block := self._labeller.read()) is None:
                    break
                self.push(block)
            self.push(self._labeller.finish(), last=True)
            if self.source.medium is not Medium.MICROPHONES and not self.controls.stop:
                self._refuse_nothing()
            summary = self.summary()
        except BaseException as error:
            self.fail(error)
            raise
        self.finish(summary)
        return summary

    def stop(self, why: str = "quit") -> None:
        self.controls.stop = self.controls.stop or why

    def now_s(self) -> float:
        """The present moment of live input, or else the end of the input so far."""
        if self.source.clock:
            return self.source.clock()
        return to_seconds(max(self._labeller.now, self.setup.scope.start))

    def mark(self, note: str = "", frame: int | None = None) -> None:
        """Put a marker at a frame, or else now."""
        frame = to_frames(self.now_s()) if frame is None else frame
        self.controls.markers.append(Marker(frame, note))

    def next_phase(self) -> None:
        self.controls.phase_steps.append(to_frames(self.now_s()))

    def push(self, block: Block, last: bool = False) -> Update:
        """One step of `run`, for callers who drive the labeller themselves."""
        pipeline = self._pipeline
        # Live markers are ahead of the audio. Those that it never reaches go at its end.
        heard = self._labeller.now if self.source.clock else MAX_FRAMES
        markers = self.controls.markers
        while markers and (last or markers[0].frame <= heard):
            frame, note = markers.popleft()
            pipeline.mark(Marker(min(frame, heard), note))
        while self.controls.phase_steps:
            pipeline.phases.step(max(self.controls.phase_steps.popleft(), self._frames))
        second, self._frames = self._frames // FRAMES_PER_SECOND, self._frames + len(block.activity)
        before, self._now = self._now, self._labeller.now
        waiting = self.sinks and may_have_news(before, self._now) and not len(block.activity)
        if last or waiting or not second or self._frames // FRAMES_PER_SECOND > second:
            pipeline.findings = self._labeller.findings()
        update = (pipeline.finish if last else pipeline.push)(block.activity, block.levels)
        if self.sinks:
            snapshot = self.snapshot(block.samples)
            self._tell(lambda sink: sink.push(update, snapshot))
        return update

    def finish(self, summary: Summary) -> None:
        """Raises the error of an essential sink, once all the others have finished."""
        self._tell(lambda sink: sink.finish(summary, self.snapshot()), last=True)
        for sink, error in self._failed:
            if sink.essential:
                raise error

    def fail(self, error: BaseException) -> None:
        self._tell(lambda sink: sink.fail(error, self.snapshot()), last=True)

    def summary(self) -> Summary:
        return self._pipeline.summary()

    def snapshot(self, samples: Samples | None = None) -> Snapshot:
        return Snapshot(self._pipeline, self._labeller, self._labeller.now, samples, self._troubles)

    def _tell(self, call: Callable[[Sink], None], last: bool = False) -> None:
        for sink in list(self.sinks):
            try:
                call(sink)
            except Exception as error:
                self.sinks.remove(sink)
                self._failed.append((sink, error))
                if not sink.essential:
                    import logging

                    logging.getLogger("livedialog").exception("%s failed", type(sink).__name__)
                if not last:
                    with suppress(Exception):
                        sink.fail(error, self.snapshot())

    def _troubles(self) -> list[Finding]:
        failures = [
            Finding(f"sink {place}", f"{type(sink).__name__} has stopped ({error})", ongoing=True)
            for place, (sink, error) in enumerate(self._failed)
        ]
        return [*failures, *(each for sink in self.sinks for each in sink.findings())]

    def _refuse_nothing(self) -> None:
        if self._frames <= self.setup.scope.start:
            raise InputError(f"{self.source.name} holds nothing to analyse; check the input")
