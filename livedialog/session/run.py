"""Runs one session: from a feed, through the pipeline, to the folder and whoever watches."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass

from livedialog.engine.pipeline import Pipeline, Update
from livedialog.engine.summary import Json, summarise
from livedialog.errors import InputError
from livedialog.models.interface import Model
from livedialog.session.controls import Controls
from livedialog.session.feeds import Feed, RecordingFeed, SpectraFeed
from livedialog.session.folder.layout import Folder
from livedialog.session.folder.log import SessionLog, Urgency
from livedialog.session.recording import Recording, Selection, refuse_same_mix
from livedialog.settings import Settings

Watcher = Callable[[Update], None]


@dataclass
class Session:
    feed: Feed
    pipeline: Pipeline
    log: SessionLog | None
    controls: Controls
    recording: Recording | None = None  # None when live

    def run(self, watch: Watcher = lambda update: None) -> Json:
        """Go on until the input ends or someone stops it, and return the summary."""
        try:
            self._follow(watch)
            last = self.pipeline.finish()
            self._refuse_bad_recording()
        except BaseException as error:
            self._salvage(error)
            raise
        summary = summarise(self.pipeline)
        summary["warnings"] += _misalignments(self.feed.details().get("capture"))
        if self.log:
            self.log.close(last, self.controls.stop or "complete", summary)
        watch(last)
        return summary

    def warnings(self) -> list[str]:
        detector = self.pipeline.detector
        return [
            *(self.log.warnings() if self.log else ()),
            *self.feed.warnings(),
            *(detector.health().warnings(self.pipeline.names) if detector else ()),
        ]

    def _follow(self, watch: Watcher) -> None:
        markers, stopping = 0, False
        while not stopping:
            stopping = self.controls.stop is not None or self.pipeline.done
            block = self.feed.finish() if stopping else self.feed.read()
            if block is None:
                break
            while markers < self.controls.markers:
                markers += 1
                self.pipeline.mark()
            update = self.pipeline.push(block)
            if self.log:
                self.log.add(block, update)
            watch(update)

    def _refuse_bad_recording(self) -> None:
        if self.recording is None or self.controls.stop:
            return
        refuse_same_mix(self.recording, self.pipeline.detector)
        if self.pipeline.tally.now == self.pipeline.scope.start:
            raise InputError(f"{self.recording.name} holds nothing to analyse; check the input")

    def _salvage(self, error: BaseException) -> None:
        """Bad input leaves no folder, but whatever cannot be had again is kept."""
        if self.log is None:
            return
        has_file = self.recording is not None and self.recording.has_file
        if isinstance(error, InputError) and (has_file or not self.pipeline.now):
            self.log.discard()
        else:
            self.log.abandon(f"error: {error!r}")


def _misalignments(capture: Json | None) -> list[str]:
    if capture is None:
        return []
    lines = [
        f"Gaps before {fix['time_s']:.0f} s are off by {abs(fix['error_ms']):.0f} ms: "
        "one microphone was late until then"
        for fix in capture["corrections"]
    ]
    if capture["alignment"] == "misaligned":
        lines.append(
            f"Gaps are off by {abs(capture['measured_error_ms']):.0f} ms: check --offset-ms"
        )
    return lines


@contextmanager
def replaying(
    recording: Recording,
    selection: Selection,
    settings: Settings,
    models: Sequence[Model],
    make_folder: Callable[[], Folder] | None,
    controls: Controls,
    record: bool = False,
    watched: bool = False,
    **details: str,
) -> Iterator[Session]:
    """A session on a recording. Every check that can be made comes before the folder is."""
    if record and not recording.rate:
        raise InputError(f"--record stores audio, and {recording.name} has only timings")
    markers = recording.stored.markers() if recording.stored else ()
    scope = recording.scope(selection)
    pipeline = Pipeline(settings.names, models, settings, recording.rate, scope, markers)
    about: Json = {"selection": asdict(selection), **details}
    if recording.stored:
        earlier = recording.stored.record
        about["first_start_time"] = earlier.get("first_start_time", earlier.get("start_time"))
    with ExitStack() as stack:
        reader = stack.enter_context(
            closing(RecordingFeed(recording, controls, scope.start, about))
        )
        feed: Feed = reader
        flat_out = recording.has_file and controls.speed == math.inf
        if pipeline.detector and flat_out and not (record or watched):
            feed = stack.enter_context(closing(SpectraFeed(reader, pipeline.detector.front_end)))
        log = None
        if make_folder:
            urgency = Urgency.FILE if recording.has_file else Urgency.PIPE
            log = SessionLog(make_folder(), pipeline, recording.name, feed.details, record, urgency)
        yield Session(feed, pipeline, log, controls, recording)
