"""Lab Streaming Layer: publishes speech, scores and markers, and takes markers from a stream."""

import time
from contextlib import suppress
from threading import Event, Thread
from typing import Any

import numpy as np

from livedialog.engine.events import EventStream, SignalChange, Span, SpeechChange
from livedialog.engine.goals import AlertChange, describe
from livedialog.engine.summary import Summary
from livedialog.engine.updates import Update
from livedialog.errors import InputError, LivedialogError
from livedialog.findings import Finding
from livedialog.frames import to_frames, to_seconds
from livedialog.inputs.recording import Medium
from livedialog.session.run import Session
from livedialog.session.sinks import Sink, Snapshot
from livedialog.turns.timings import Phase

_PREFIX = "livedialog "
_POLL_S = 0.2
_SEARCH_S = 1.0
_INLET_WAIT_S = 3.0  # a file can wait for its first inlets
_LINGER_S = 0.3  # an outlet that is closed drops what it has not sent


class LslSink(Sink):
    """Each sample bears the time at which its sound was recorded, on LSL's clock.

    `markers` names a stream whose samples become the session's markers.
    """

    def __init__(self, markers: str = "") -> None:
        if markers.startswith(_PREFIX):
            raise InputError(f"'{markers}' is this program's own stream; name another's markers")
        try:
            import pylsl
        except (ImportError, RuntimeError):
            raise LivedialogError(
                "Lab Streaming Layer needs pylsl: install the extra 'lsl', or pip install pylsl"
            ) from None
        self._lsl, self._wanted = pylsl, markers
        self._outlets: dict[str, Any] = {}
        self._problem = ""
        self._ended = Event()

    def start(self, session: Session) -> None:
        setup, is_file = session.setup, session.source.medium is Medium.FILE
        self._session, self._events, self._phases = session, EventStream(setup), 0
        self._publish("speech", "Markers", ["speech"])
        self._publish("markers", "Markers", ["marker"])
        classes = [
            f"{describe(model.name, name)}: {each}"
            for model in setup.models
            for name in setup.subjects(model)
            for each in model.classes
        ]
        if classes:
            self._publish("scores", "Scores", classes)
        if self._wanted:
            Thread(target=self._take_markers, name="LSL markers", daemon=True).start()
        deadline = time.monotonic() + _INLET_WAIT_S * is_file
        for outlet in self._outlets.values():
            outlet.wait_for_consumers(max(deadline - time.monotonic(), 0))
        self._zero = self._time_zero()

    def push(self, update: Update, snapshot: Snapshot) -> None:
        markers = [(to_seconds(at), f"phase: {name}") for name, at, _ in self._new_phases(snapshot)]
        for event in self._events.of(update):
            match event:
                case SpeechChange(time_s, speaker, speaking):
                    self._send("speech", time_s, [f"{speaker}: {'start' if speaking else 'stop'}"])
                case SignalChange(time_s, missing):
                    self._send("speech", time_s, ["missing" if missing else "restored"])
                case Span("marker", note, time_s):
                    markers.append((time_s, note or "marker"))
                case AlertChange():
                    words = f"alert {'raised' if event.raised else 'cleared'}"
                    title = describe(event.alert, event.speaker)
                    markers.append((event.time_s, f"{words}: {title}"))
        for time_s, text in sorted(markers):
            self._send("markers", time_s, [text])
        scores = [update.scores[m.name] for m in self._session.setup.models if update.seconds]
        for moment, second in enumerate(update.seconds if scores else ()):
            row = np.concatenate([each.probability[moment].ravel() for each in scores])
            self._send("scores", second, row.tolist())

    def finish(self, summary: Summary, snapshot: Snapshot) -> None:
        self._close()

    def fail(self, error: BaseException, snapshot: Snapshot) -> None:
        self._close()

    def findings(self) -> list[Finding]:
        text, advice = f"The LSL stream '{self._wanted}' {self._problem}", "no markers are taken"
        return [Finding("lsl", text, advice, ongoing=True)] * bool(self._problem)

    def _publish(self, name: str, kind: str, channels: list[str]) -> None:
        rate, form = (0, "string") if kind == "Markers" else (1, "float32")
        source_id = f"{_PREFIX}{name} {time.time_ns()}"
        info = self._lsl.StreamInfo(_PREFIX + name, kind, len(channels), rate, form, source_id)
        info.set_channel_labels(channels)
        self._outlets[name] = self._lsl.StreamOutlet(info)

    def _time_zero(self) -> float:
        """The session's, on LSL's clock. A pause between the two readings only makes it later."""
        return float(min(-self._session.now_s() + self._lsl.local_clock() for _ in range(3)))

    def _send(self, outlet: str, time_s: float, sample: list[Any]) -> None:
        self._outlets[outlet].push_sample(sample, self._zero + time_s)

    def _new_phases(self, snapshot: Snapshot) -> list[Phase]:
        begun = [phase for phase in snapshot.engine.phases.spans() if phase.start <= snapshot.now]
        new, self._phases = begun[self._phases :], len(begun)
        return new

    def _take_markers(self) -> None:
        while not self._ended.is_set():
            streams = self._lsl.resolve_streams(_SEARCH_S)
            info = next((each for each in streams if each.name() == self._wanted), None)
            if info is None or info.nominal_srate():
                self._problem = "is a regular signal" if info else "is not found"
                continue
            with suppress(RuntimeError):  # it is lost, or does not answer
                self._pull(info)

    def _pull(self, info: Any) -> None:
        inlet = self._lsl.StreamInlet(info, recover=False)
        inlet.open_stream(_INLET_WAIT_S)
        inlet.time_correction(_INLET_WAIT_S)  # only the first takes time
        self._problem = ""
        while not self._ended.is_set():
            sample, stamp = inlet.pull_sample(_POLL_S)
            if sample is not None:
                stamp += inlet.time_correction(_INLET_WAIT_S)
                words = (f"{each:.7g}" if type(each) is float else str(each) for each in sample)
                # A stamp in the future is from a wrong clock.
                time_s = min(max(stamp - self._time_zero(), 0), self._session.now_s())
                self._session.mark(" ".join(words), to_frames(time_s))

    def _close(self) -> None:
        self._ended.set()
        if any(outlet.have_consumers() for outlet in self._outlets.values()):
            time.sleep(_LINGER_S)
        self._outlets.clear()
