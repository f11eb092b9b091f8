"""Runs one session: from a front end, through the engine, to its sinks."""

from livedialog.engine.pipeline import Pipeline
from livedialog.engine.summary import Json, summarise
from livedialog.engine.updates import Setup, Update
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.session.controls import Controls
from livedialog.session.interface import Block, FrontEnd, Medium, Sink
from livedialog.session.snapshot import Snapshot
from livedialog.turns.activity import NO_ACTIVITY


class Session:
    """Any front end with any sinks: `Session(front_end, setup).run(sink)` gives the summary."""

    def __init__(self, front_end: FrontEnd, setup: Setup, controls: Controls | None = None) -> None:
        self.setup, self.source, self.controls = setup, front_end.source, controls or Controls()
        self.sinks: list[Sink] = []
        self._front_end, self._pipeline = front_end, Pipeline(setup)
        self._frames = 0
        self.mark = self._pipeline.mark

    def run(self, *sinks: Sink) -> Json:
        """Go on until the input ends or someone stops it, and return the summary."""
        self.sinks += sinks
        try:
            while not (self.controls.stop or self._pipeline.done):
                if (block := self._front_end.read()) is None:
                    break
                self.push(block)
            self.push(self._front_end.finish(), last=True)
            if self.source.medium is not Medium.MICROPHONES and not self.controls.stop:
                self._refuse_nothing()
            summary = self.summary()
        except BaseException as error:
            for sink in self.sinks:
                sink.fail(error, self.snapshot())
            raise
        self.finish(summary)
        return summary

    def push(self, block: Block, last: bool = False) -> Update:
        """One step of `run`, for callers who drive the front end themselves."""
        while self.controls.markers:
            self.mark(self.controls.markers.popleft())
        while self.controls.phase_steps:
            self.controls.phase_steps.pop()
            self.next_phase()
        second, self._frames = self._frames // FRAMES_PER_SECOND, self._frames + len(block.activity)
        waiting = self.sinks and not len(block.activity)  # a stalled input has something to say
        if last or waiting or not second or self._frames // FRAMES_PER_SECOND > second:
            self._pipeline.findings = self._front_end.findings()
        update = (self._pipeline.finish if last else self._pipeline.push)(
            block.activity, block.levels
        )
        for sink in self.sinks:
            sink.push(update, self.snapshot(block))
        return update

    def next_phase(self) -> None:
        self._pipeline.phases.step(max(self._front_end.now, self._frames))

    def finish(self, summary: Json) -> None:
        for sink in self.sinks:
            sink.finish(summary, self.snapshot())

    def summary(self) -> Json:
        return summarise(self._pipeline)

    def snapshot(self, block: Block | None = None) -> Snapshot:
        return Snapshot(self._pipeline, self._front_end, self.sinks, block or Block(NO_ACTIVITY))

    def _refuse_nothing(self) -> None:
        if self._frames <= self.setup.scope.start:
            raise InputError(f"{self.source.name} holds nothing to analyse; check the input")
