"""The microphones: their levels before a session, the enrolment, and the session itself."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from threading import Event, Lock, Thread
from typing import Any, Literal

from livedialog.app.held_sound import HeldSounds
from livedialog.app.web import TEMPLATES, Action, Kind, Page, address, check_names, in_words
from livedialog.audio.capture.device_capture import list_devices
from livedialog.audio.capture.device_choice import SYSTEM, Device, pick_device
from livedialog.audio.capture.input_levels import InputLevel, watch_levels
from livedialog.engine.updates import Update
from livedialog.errors import InputError, LivedialogError
from livedialog.session.config import configure, set_up
from livedialog.session.run import Session
from livedialog.session.sinks import Snapshot
from livedialog.session.start import FOR_LIGHTS, Storage, monitoring
from livedialog.session.state import RECENT_S, State, StateKeeper
from livedialog.settings import Settings
from livedialog.store.layout import Folder
from livedialog.store.library import UNCHECKED, Client, Entry, Library
from livedialog.text import printable
from livedialog.turns.measures import MEASURES
from livedialog.views import presenter, wording
from livedialog.views.report.playback import Mix

Answer = Literal["wait", "listen", "skip"]
_MOST_CHANNELS = 8
_REDRAW_S = 0.5
_FIRST_NUDGE_S, _BETWEEN_NUDGES_S, _MISSED_FOR_S, _NUDGE_SHOWN_S = 120, 300, 20, 15
_TIMERS = {name for name, measure in MEASURES.items() if measure.momentary}
# With no page open: when the levels end, when one is opened again, and how long that may take.
_UNSEEN_LEVELS_S, _UNSEEN_S, _UNANSWERED_S = 2, 5, 300


class LiveView(StateKeeper):
    """Draws the live page's parts once for all tabs. It adds the sound to a `mix`, if given one."""

    def __init__(self, on_light: Callable[[], None], mix: Mix | None = None) -> None:
        super().__init__(on_light=on_light)
        self._mix, self._drawn_at = mix, -math.inf
        self._parts: dict[str, str] = {}
        self._missed_since: dict[str, float] = {}
        self._nudge, self._nudged_s = "", float(_FIRST_NUDGE_S - _BETWEEN_NUDGES_S)

    def push(self, update: Update, snapshot: Snapshot) -> None:
        super().push(update, snapshot)
        if self._mix:
            self._mix.add(snapshot.samples)

    def news(self, page: str) -> dict[str, object]:
        """For the server's thread."""
        if page not in ("live", "glance"):
            return {}
        if time.monotonic() - self._drawn_at >= _REDRAW_S:
            self._drawn_at, self._parts = time.monotonic(), self._draw(self.state)
        if page == "glance":
            return {"glance": self._parts["glance"]}
        levels = [round(presenter.meter(db), 2) for db in self.levels_db]
        return {**self._parts, "speaking": self.speaking, "levels": levels}

    def nudge(self, state: State) -> str:
        """A goal's few words once it has been missed for a while; then it keeps quiet."""
        now, since = state.now_s, self._missed_since
        # A timer that has not yet reached its goal is no miss.
        goals = (g for g in state.recent_goals if g.verdict == "above" or g.measure not in _TIMERS)
        missed = {goal.title: goal.cue for goal in goals if goal.missed}
        self._missed_since = {title: since.get(title, now) for title in missed}
        due = [cue for title, cue in missed.items() if now - since.get(title, now) >= _MISSED_FOR_S]
        if due and now - self._nudged_s >= _BETWEEN_NUDGES_S:
            self._nudge, self._nudged_s = due[0], now
        return self._nudge * (now - self._nudged_s < _NUDGE_SHOWN_S)

    def _draw(self, state: State) -> dict[str, str]:
        """Each block of the template is a part."""
        # The other goals describe the present, and have no value for the whole session.
        windowed = {goal.measure for goal in self._setup.settings.goals if goal.window_s}
        totalled = {*MEASURES} - _TIMERS - windowed if state.now_s > RECENT_S else set()
        template = TEMPLATES.get_template("live_parts.html")
        values = {"state": state, "nudge": self.nudge(state), "totalled": totalled}
        context = template.new_context(values)
        return {name: "".join(block(context)) for name, block in template.blocks.items()}


@dataclass
class Run:
    """One use of the microphones. With no `client`, it only shows their levels."""

    client: Client | None = None
    stage: Literal["", "levels", "enrolment", "session"] = "levels"
    begun: Event = field(default_factory=Event)  # or failed to
    stopping: Event = field(default_factory=Event)
    thread: Thread = field(default_factory=Thread)
    inputs: dict[str, object] = field(default_factory=dict)  # each one's level and advice
    enrolling: tuple[str, Answer] = ("", "wait")  # whose turn it is, and what was pressed
    heard: float = 0
    session: Session | None = None
    view: LiveView | None = None
    failure: str = ""
    seen: float = field(default_factory=time.monotonic)  # when a page last showed it

    @property
    def showing(self) -> str:
        """Changes whenever the live page has to be drawn anew."""
        return f"{id(self)} {self.stage} {self.enrolling}" if self.client and self.stage else ""

    def stop(self) -> None:
        """Returns once the microphones are closed and the session is saved."""
        self.stopping.set()
        if self.session:
            self.session.stop()
        if self.thread.ident:
            self.thread.join()


@dataclass
class Listener:
    """Has the microphones for one run at a time, in that run's thread."""

    library: Library
    held: HeldSounds
    on_light: Callable[[], None]  # for when somebody starts or stops speaking
    reopen: Callable[[], None]  # for when it listens with no page to show that
    run: Run = field(default_factory=lambda: Run(stage=""))
    _lock: Lock = field(default_factory=Lock)

    def actions(self) -> list[Action]:
        return [
            ("GET", "/clients/{client}/new", self._new_page),
            ("POST", "/levels", self._show_levels),
            ("POST", "/clients/{client}/start", self._start),
            ("GET", "/live", self._live_page),
            ("GET", "/glance", lambda: Page("glance", run=self.run)),
            ("POST", "/live/listen", lambda: self._answer("listen")),
            ("POST", "/live/skip", lambda: self._answer("skip")),
            ("POST", "/live/mark", self._mark),
            ("POST", "/live/phase", lambda: self._session().next_phase()),
            ("POST", "/live/stop", lambda: self.run.stop()),
        ]

    def news(self, page: str) -> dict[str, object]:
        run = self.run
        if run.client or page == "setup":
            run.seen = time.monotonic()
        own = run.view.news(page) if run.view else {"heard": run.heard, "inputs": run.inputs}
        return {"listening": run.stage, "showing": run.showing, **own}

    def is_writing(self, what: Client | Entry) -> bool:
        run = self.run
        places = (run.client and run.client.path, run.session and run.session.folder)
        return bool(run.stage) and what.path in places

    def _begin(self, run: Run, work: Callable[..., None], *arguments: object) -> None:
        with self._lock:
            if self.run.showing:
                raise InputError("A session is in progress. Stop it first.")
            self.run.stop()
            run.thread = Thread(target=work, args=(run, *arguments))
            run.thread.start()
            self.run = run
            Thread(target=self._stay_in_sight, args=[run], daemon=True).start()

    def _new_page(self, client: Client) -> Page | str:
        if self.run.showing:
            return "live"
        try:
            return Page("setup", inputs=_inputs(list_devices()), problem="")
        except LivedialogError as error:
            return Page("setup", inputs=[], problem=wording.sentence(in_words(error)))

    def _show_levels(self, microphones: list[str]) -> None:
        self._begin(Run(), self._watch, [*filter(None, microphones)])

    def _watch(self, run: Run, choices: Sequence[str]) -> None:
        try:
            devices = list_devices(choices)
            picks = {choice: pick_device(choice, devices) for choice in choices}
            chosen = sorted({device for device, _ in picks.values()})
            with closing(watch_levels(chosen, devices, math.inf)) as updates:
                for levels in updates:
                    if run.stopping.is_set() or not chosen:
                        break
                    run.inputs = {
                        choice: _input_news(levels[chosen.index(device)], channel or 0)
                        for choice, (device, channel) in picks.items()
                    }
        except LivedialogError:
            run.inputs = {each: {"advice": "Plug it in, and reload this page."} for each in choices}
        finally:
            run.stage = ""

    def _start(
        self,
        client: Client,
        preset: Kind,
        names: tuple[str, ...],
        microphones: tuple[str, ...],
        phases: str,
        keep_audio: bool,
    ) -> str:
        check_names(names)
        if len({*microphones} - {""}) < len(microphones):
            raise InputError("Choose a different microphone for each person.")
        chosen: dict[str, Any] = {"preset": preset, "names": names, "microphones": microphones}
        chosen["phases"] = tuple(filter(None, map(str.strip, phases.split(","))))
        settings = client.profile.applied(configure(None, chosen, None, None))
        client = self.library.save(client, replace(client.profile, **chosen))
        self._begin(run := Run(client), self._listen, settings, keep_audio)
        run.begun.wait()
        if run.failure:
            raise InputError(run.failure)
        return "live"

    def _listen(self, run: Run, settings: Settings, keeps: bool) -> None:
        def guide(name: str, heard: float) -> Answer:
            if run.stopping.is_set():
                raise InterruptedError
            if run.enrolling[0] != name and run.enrolling[1] != "skip":
                run.enrolling = (name, "wait")
            run.stage, run.heard = "enrolment", round(heard, 2)
            run.begun.set()
            return run.enrolling[1]

        client, mix, is_shared = run.client, Mix(), len(settings.microphones) == 1
        assert client
        storage = Storage(lambda: Folder.dated(client.path), keeps)
        try:
            with monitoring(set_up(settings), storage, None, FOR_LIGHTS, guide) as session:
                view = LiveView(self.on_light, mix if is_shared and not keeps else None)
                session.attach(view)
                if is_shared and session.folder:
                    (session.folder / UNCHECKED).touch()
                run.session, run.view, run.stage = session, view, "session"
                run.begun.set()
                if run.stopping.is_set():
                    session.stop()
                session.run()
        except InterruptedError:  # the enrolment was cancelled
            pass
        except Exception as error:
            run.failure = in_words(error, client.path)
        finally:
            if run.session and run.session.folder:
                self.held.hold(run.session.folder, mix.encoded(format="WAV"))
            run.stage, run.view = "", None
            run.begun.set()

    def _stay_in_sight(self, run: Run) -> None:
        """Levels that no page shows end. A session opens a page, and is saved if none comes."""
        reopened_after = None
        while not run.stopping.wait(1) and run.stage:
            unseen_s = time.monotonic() - run.seen
            if unseen_s > (_UNSEEN_S + _UNANSWERED_S if run.client else _UNSEEN_LEVELS_S):
                run.stop()
            elif unseen_s > _UNSEEN_S and reopened_after != run.seen:
                reopened_after = run.seen
                self.reopen()

    def _live_page(self) -> Page | str:
        run = self.run
        if run.client is None:
            return ""
        if run.stage:
            return Page("live" if run.view else "enrolment", run=run)
        folder = run.session and run.session.folder
        next_page = address(run.client, Entry(folder)) if folder else f"{address(run.client)}/new"
        return Page("sorry", words=run.failure, next_page=next_page) if run.failure else next_page

    def _answer(self, answer: Answer) -> None:
        self.run.enrolling = (self.run.enrolling[0], answer)

    def _session(self) -> Session:
        if not (self.run.stage and self.run.session):
            raise InputError("The session has ended.")
        return self.run.session

    def _mark(self, note: str) -> None:
        self._session().mark(printable(note).strip())


def _input_news(level: InputLevel, channel: int) -> dict[str, object]:
    advice = level.advice and wording.sentence(wording.without_options(level.advice))
    level_db = level.recent_db[channel % len(level.recent_db)]
    return {"level": round(presenter.meter(level_db), 2), "advice": advice}


def _inputs(devices: Sequence[Device]) -> list[tuple[str, str, bool]]:
    """For each: what --mic would say, its label, and whether it is a call's far end."""
    found = [(SYSTEM, "The call on this computer", True)]
    names = [device.name.casefold() for device in devices]
    for device in (each for each in devices if not each.is_loopback):
        twins = names[: devices.index(device) + 1].count(device.name.casefold())
        choice = device.name if names.count(device.name.casefold()) == 1 else str(device.number)
        label = "Default microphone" * (device.name == "default") or printable(device.name)
        label += f" ({twins})" * (twins > 1)
        channels = 1 if device.is_one_microphone else min(device.channels, _MOST_CHANNELS)
        found += [
            (f"{choice}:{n}", label + f", input {n}" * (channels > 1), False)
            for n in range(1, channels + 1)
        ]
    return found
