"""Runs a session in a terminal: with the dashboard, as plain lines, or as JSON Lines."""

import errno
import json
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from livedialog.engine import events
from livedialog.engine.goals import AlertChange, describe
from livedialog.engine.summary import Summary
from livedialog.engine.updates import Update
from livedialog.errors import LivedialogError
from livedialog.findings import Finding
from livedialog.frames import to_seconds
from livedialog.models.base import Status
from livedialog.session.controls import stopping_on_signals
from livedialog.session.run import Session
from livedialog.session.sinks import LightChange, Lights, Sink, Snapshot, Worker
from livedialog.text import listed, printable, shell_command
from livedialog.views import presenter, wording

_EVERY_S = 5
_REMINDER_S = 15
_REMINDER = Finding("reminder", "This call is being analysed: make sure that the others know.")
_OVERALL = {
    "missing_s": "{} missing",
    "silence_share": "{} silence",
    "overlap_share": "{} overlap",
    "responses.count": "{} changes of speaker",
}
_OWN = {
    "talk_share": "{} of the talk",
    "responses.median_s": "typical response time {}",
    "missing_s": "{} not heard",
}
_TYPES = {
    events.SpeechChange: "speech",
    events.SignalChange: "signal",
    events.Span: "span",
    events.ClassScore: "score",
    events.InfluenceScore: "influence",
    AlertChange: "alert",
    LightChange: "light",
}


def own_stdout() -> TextIO:
    """Past sys.stdout, whose lock, held by a thread that is blocked, would hang the exit."""
    return open(sys.stdout.fileno(), "w", 2**16, sys.stdout.encoding, "replace", closefd=False)


class _Lines(Sink):
    """Writes from a worker, so that a blocked pipe costs no audio."""

    essential = True

    def __init__(self, session: Session) -> None:
        self._session, self._output = session, own_stdout()
        self._worker = Worker(session)
        self._warned: set[tuple[str, int | None, bool]] = set()

    def _print(self, lines: Iterable[str], last: bool = False) -> None:
        if text := "".join(f"{line}\n" for line in lines):
            self._worker.do(self._write, text, always=last)
        if last:
            self._worker.close()

    def _write(self, text: str) -> None:
        try:
            if not self._output.closed:
                print(text, end="", file=self._output, flush=True)
        except OSError as error:
            with suppress(OSError):
                self._output.close()  # or what it still holds would fail again at exit
            # A reader may leave, and the session goes on. Windows calls that EINVAL.
            if error.errno not in (errno.EPIPE, errno.EINVAL, errno.EIO):
                words = f"the output could not be written ({error.strerror})"
                raise LivedialogError(words) from None

    def _new_warnings(self, snapshot: Snapshot) -> list[str]:
        """A finding's figures grow, so it is told once for each time that it comes up."""
        current = {(f.kind, f.speaker, f.ongoing): f for f in snapshot.notices()}
        fresh = [f for key, f in current.items() if key not in self._warned]
        self._warned = {*current, *((kind, who, False) for kind, who, _ in current)}
        return [finding.sentence(self._session.setup.names) for finding in fresh]


class JsonLines(_Lines):
    def __init__(self, session: Session, light: bool) -> None:
        super().__init__(session)
        self._events = events.EventStream(session.setup)
        self._lights = Lights(session.setup.names if light else ())
        first = {
            "type": "start",
            "time_zero": session.snapshot().labeller.details().get("time_zero"),
            "start_s": to_seconds(session.setup.scope.start),
            "speakers": session.setup.names,
            "sample_rate": session.source.rate,
            "folder": str(session.folder),
        }
        self._print([json.dumps(first)])

    def push(self, update: Update, snapshot: Snapshot) -> None:
        news = *self._lights.of(snapshot), *self._events.of(update)
        rows = [{"type": _TYPES[type(event)], **vars(event)} for event in news]
        warning = {"type": "warning", "time_s": to_seconds(update.end)}
        rows += [warning | {"text": text} for text in self._new_warnings(snapshot)]
        self._print(map(json.dumps, rows))

    def conclude(self, summary: Summary) -> None:
        row = {"type": "summary", "folder": str(self._session.folder), **summary.as_json()}
        self._print([json.dumps(row)], last=True)


class PlainLines(_Lines):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._models = presenter.shown_models(session.setup)
        engine = session.snapshot().engine
        engine.goals_now()  # a goal's window fills from when it is first asked for

    def push(self, update: Update, snapshot: Snapshot) -> None:
        lines = [
            f"{wording.clock(change.time_s)}  alert {'raised' if change.raised else 'cleared'}: "
            + describe(change.alert, change.speaker)
            for change in update.alerts
        ]
        now = wording.clock(to_seconds(update.end))
        lines += [f"{now}  warning: {warning}" for warning in self._new_warnings(snapshot)]
        if any(second % _EVERY_S == 0 for second in update.seconds):
            lines.append(f"{now}  {' | '.join(filter(None, self._state(update, snapshot)))}")
        self._print(map(printable, lines))

    def conclude(self, summary: Summary) -> None:
        lines, folder = _closing_lines(summary, self._models), str(self._session.folder)
        command = shell_command(["livedialog", "report", folder])
        lines += [f"Session folder: {folder}", f"Next, for a page to read: {command}"]
        self._print(map(printable, lines), last=True)

    def _state(self, update: Update, snapshot: Snapshot) -> Iterable[str]:
        setup = self._session.setup
        yield "talk " + ", ".join(
            f"{name} {wording.bounded('talk_share', snapshot.engine.figure('talk_share', speaker))}"
            for speaker, name in enumerate(setup.names)
        )
        cards = (presenter.goal_card(goal, -1) for goal in snapshot.engine.goals_now())
        yield from (f"{card.title}: {card.figure}" for card in cards if card.is_known)
        for model in (each for each in setup.models if each.name in self._models):
            scores = update.scores[model.name]
            for subject, name in enumerate(setup.subjects(model)):
                by_class = dict(zip(model.classes, scores.probability[-1, subject], strict=True))
                status = Status(scores.status[-1, subject]).name.lower()
                if status in presenter.SCORED:
                    yield f"{describe(model.name, name)}: {presenter.resemblance(by_class, status)}"
        yield presenter.influence_words(snapshot.engine.overall_influence())


def _closing_lines(summary: Summary, models: set[str]) -> list[str]:
    """Short, and nothing twice: a goal stands for its measure, and a warning for what it voids."""
    as_goals = {(goal.measure, goal.speaker) for goal in summary.goals}
    episodes = {f"{each.model}.episode_s" for each in summary.classes if each.episodes}

    def phrases(name: str | None, wanted: dict[str, str]) -> str:
        figures = {measure: summary.figure(measure, name) for measure in wanted}
        return ", ".join(
            wanted[measure].format(wording.bounded(measure, figure))
            for measure, figure in figures.items()
            if presenter.says_something(measure, figure) and (measure, name) not in as_goals
        )

    lines = [f"{name}: {own}" for name in summary.names if (own := phrases(name, _OWN))]
    lines += [
        f"{describe(result.model, result.speaker)}: {presenter.overall(result)}"
        for result in summary.classes
        if result.model in models
        and (result.episodes or (result.status in presenter.SCORED and not summary.goals))
    ]
    if not summary.goals and (words := presenter.influence_words(summary.influence)):
        lines.append(f"influence: {words}")
    cards = [*map(presenter.goal_card, summary.goals)]
    lines += [f"goal: {card.line()}" for card in cards if card.cue not in summary.warnings]
    if voided := [card.title for card in cards if card.cue in summary.warnings]:
        lines.append(f"goals not measured: {listed(voided)}")
    for phase in summary.phases:
        shares = (f"{n} {wording.percent(phase.value('talk_share', n))}" for n in phase.names)
        span = wording.span(phase.start_s, phase.end_s)
        lines.append(f"{phase.name}, {span}: talk {', '.join(shares)}")
    lines += [f"warning: {warning}" for warning in summary.warnings]
    lines += presenter.alert_lines([e for e in summary.alerts if e.measure not in episodes])
    length = wording.clock(summary.value("duration_s") or 0)
    overview = f"{length} of conversation: {phrases(None, _OVERALL)}"
    return [overview.rstrip(": "), *(f"  {line}" for line in lines)]


class Terminal(Sink):
    """Shows a session. With `light`, JSON Lines have the speaking light too."""

    def __init__(self, as_json: bool, light: bool, stores_audio: bool) -> None:
        self.as_json, self._light, self._stores_audio = as_json, light, stores_audio
        self._draws = not as_json and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.is_watched = light or self._draws
        self.sinks: list[Sink] = []  # further ones

    def findings(self) -> list[Finding]:
        """A reminder at first, if the session hears people who cannot see that it runs."""
        return [_REMINDER] * (time.monotonic() < self._reminds_until)

    def present(self, session: Session) -> None:
        is_call = any(part.get("far_end") for part in session.source.parts)
        self._reminds_until = time.monotonic() + _REMINDER_S * is_call
        session.attach(*self.sinks, self)
        with stopping_on_signals(session.controls):
            lines = JsonLines(session, self._light) if self.as_json else PlainLines(session)
            if self._draws:
                from livedialog.views.dashboard import dashboard

                with dashboard(session, self._stores_audio):
                    summary = session.run()
            else:
                summary = session.run(lines)
            lines.conclude(summary)
