"""A sink that records what a voice agent's caller lived through as OpenTelemetry metrics."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from livedialog.engine.goals import bind
from livedialog.engine.summary import Summary
from livedialog.engine.updates import Update
from livedialog.errors import InputError
from livedialog.findings import Aspect, voided
from livedialog.frames import to_seconds
from livedialog.session.run import Session
from livedialog.session.sinks import Sink, Snapshot
from livedialog.turns.events import Kind

if TYPE_CHECKING:
    from opentelemetry.metrics import Histogram, MeterProvider

# In seconds: tenths where the usual limits lie, and then wider.
BUCKETS = (*(tenths / 10 for tenths in range(1, 21)), 2.5, 3, 4, 5, 6, 8, 10, 15, 20, 30, 60)
_HISTOGRAMS: dict[str, tuple[str, Aspect, tuple[Kind, ...]]] = {
    "wait": ("Time to the answer", Aspect.GAPS, ("wait",)),
    "first_sound": ("Time to the first sound", Aspect.GAPS, ("first_sound",)),
    "unanswered": ("Waits that never got an answer", Aspect.GAPS, ("wait_unanswered",)),
    "stop": (
        "Time to stop at a barge-in",
        Aspect.OVERLAP,
        ("barge_in_stopped", "barge_in_ignored"),
    ),
    "false_stop": ("Time to stop for a mere backchannel", Aspect.OVERLAP, ("false_stop",)),
}


class Telemetry(Sink):
    """Records the first speaker's waits and stops, and every alert. Make one for each session.

    It gives out lengths and counts with your `attributes`: no audio, no names and no times of day.

    >>> Monitor(preset="voice-agent", sinks=[Telemetry(attributes={"agent.version": "7"})])
    """

    def __init__(
        self,
        meter_provider: "MeterProvider | None" = None,
        attributes: Mapping[str, str] | None = None,
    ) -> None:
        try:
            from opentelemetry.metrics import get_meter
        except ImportError:
            raise InputError("Telemetry needs OpenTelemetry: install the extra 'otel'") from None
        meter = get_meter("livedialog", meter_provider=meter_provider)
        self._attributes = dict(attributes or {})
        self._histograms: dict[Kind, tuple[Histogram, tuple[Aspect, ...]]] = {}
        for name, (meaning, aspect, kinds) in _HISTOGRAMS.items():
            histogram = meter.create_histogram(
                f"livedialog.{name}", "s", meaning, explicit_bucket_boundaries_advisory=BUCKETS
            )
            self._histograms |= dict.fromkeys(kinds, (histogram, (Aspect.SPEAKERS, aspect)))
        self._alerts = meter.create_counter("livedialog.alerts", "{alert}", "Alerts raised")
        self._sessions = meter.create_counter("livedialog.sessions", "{session}", "Sessions ended")

    def start(self, session: Session) -> None:
        # A title as it was written, before any name was put into it.
        setup = session.setup
        rules = bind(setup.settings.alerts, setup.models, setup.names)
        self._titles = {rule.title: rule.goal.title for rule in rules}

    def push(self, update: Update, snapshot: Snapshot) -> None:
        for event in update.events:
            if event.speaker == 0 and event.kind in self._histograms:
                histogram, needs = self._histograms[event.kind]
                if not voided(snapshot.engine.findings, needs, event.start - 1, event.end + 1):
                    histogram.record(to_seconds(event.length), self._attributes)
        for change in update.alerts:
            if change.raised:
                self._alerts.add(1, self._attributes | {"alert": self._titles[change.alert]})

    def finish(self, summary: Summary, snapshot: Snapshot) -> None:
        missed = any(goal.fails for goal in summary.goals)
        self._sessions.add(1, self._attributes | {"outcome": "missed" if missed else "met"})

    def fail(self, error: BaseException, snapshot: Snapshot) -> None:
        self._sessions.add(1, self._attributes | {"outcome": "error"})
