"""`listen`: a live session on this computer's microphones."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from threading import Event as Signal
from threading import Thread
from typing import Annotated, Any, Literal, Self

from livedialog.api import arguments
from livedialog.api.arguments import ModelChoice, PathName
from livedialog.engine.events import Event, EventStream
from livedialog.engine.updates import Update
from livedialog.errors import InputError
from livedialog.frames import MAX_FRAMES, to_seconds
from livedialog.session.config import configure
from livedialog.session.run import Session
from livedialog.session.sinks import LightChange, Lights, Sink, Snapshot
from livedialog.session.start import FOR_EVENTS, FOR_LIGHTS, monitoring
from livedialog.store.details import Details
from livedialog.validation import between, validated

_UNREAD_EVENTS = 200_000  # hours of them
_Duration = Annotated[float, between(0.01, to_seconds(MAX_FRAMES))]


class _Inbox(Sink):
    """Keeps the events until another thread asks for them."""

    def __init__(self, session: Session, light: bool) -> None:
        self.events: deque[Event | LightChange] = deque(maxlen=_UNREAD_EVENTS)
        self.arrival = Signal()
        self._stream = EventStream(session.setup)
        self._lights = Lights(session.setup.names if light else ())

    def push(self, update: Update, snapshot: Snapshot) -> None:
        self.events += [*self._lights.of(snapshot), *self._stream.of(update)]
        self.arrival.set()


class LiveSession:
    """A session that runs on a thread of its own. Iterating gives its events until it ends.

    Its methods may be called from any thread. Leaving a `with` block stops it.
    """

    def __init__(
        self, session: Session, opened: ExitStack, light: bool, sinks: Sequence[Sink]
    ) -> None:
        self.speakers, self.folder = session.setup.names, session.folder
        self.time_zero: str = session.snapshot().labeller.details()["time_zero"]
        self._session, self._inbox = session, _Inbox(session, light)
        self._outcome: Future[dict[str, Any]] = Future()
        # A daemon, so that a program which forgets to stop it can still end.
        Thread(target=self._run, args=(opened, sinks), daemon=True).start()

    @property
    def time_s(self) -> float:
        """Now, on the clock of the events."""
        return self._session.now_s()

    def mark(self, note: str = "") -> None:
        """Put a marker at this moment."""
        self._running().mark(validated(str, note, "note"))

    def next_phase(self) -> None:
        """Start the next of the `phases` that `listen` was given, or a numbered one."""
        self._running().next_phase()

    def stop(self) -> None:
        """Close the microphones and finish the folder. Unread events can still be iterated over."""
        self._session.stop()
        self._outcome.result()

    def summary(self) -> dict[str, Any]:
        """What summary.json holds, once the session has ended."""
        if not self._outcome.done():
            raise InputError("the session is still running; stop it first, or read its events")
        return self._outcome.result()

    def __iter__(self) -> Iterator[Event | LightChange]:
        inbox = self._inbox
        while not self._outcome.done() or inbox.events:
            inbox.arrival.wait(0.1)
            inbox.arrival.clear()
            while inbox.events:
                yield inbox.events.popleft()
        self._outcome.result()  # raises what ended it, if that was an error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self._session.stop("SIGINT" if kind is KeyboardInterrupt else f"error: {error!r}")
        self.stop()

    def _run(self, opened: ExitStack, sinks: Sequence[Sink]) -> None:
        try:
            with opened:
                summary = self._session.run(self._inbox, *sinks)
            self._outcome.set_result(summary.as_json())
        except BaseException as error:
            self._outcome.set_exception(error)

    def _running(self) -> Session:
        if self._outcome.done():
            raise InputError("this session has ended")
        return self._session


def listen(
    microphones: str | int | Sequence[str | int] = (),
    *,
    duration_s: float | None = None,
    light: bool = False,
    enrol: Callable[[str, float], Literal["wait", "listen", "skip"]] | None = None,
    lsl: bool = False,
    lsl_markers: str = "",
    sinks: Sequence[Sink] = (),
    out: PathName | None = None,
    models: ModelChoice = None,
    config: PathName | None = None,
    tags: Mapping[str, str] | None = None,
    **settings: Any,
) -> LiveSession:
    """Open microphones, each named as for `--mic`, and return once all of them deliver.

    `light` adds the quick `LightChange` to the events. With one microphone, `enrol(name, heard)`
    guides the enrolment. Nothing is written unless `out` names a session folder.

    >>> with listen(["USB", "Headset"], names=["Ann", "Bob"], duration_s=60) as session:
    ...     for event in session:
    ...         print(event)
    >>> session.summary()["speakers"]["Ann"]["talk_share"]
    """
    listed = [microphones] if isinstance(microphones, str | int) else microphones
    settings |= {"microphones": list(map(str, listed))} if listed else {}
    chosen = configure(arguments.as_path(config), settings, None, None)
    if not chosen.microphones:
        raise InputError("name the microphones, as in listen(['USB']); input_devices() lists them")
    if duration_s is not None:
        duration_s = validated(_Duration, duration_s, "duration_s")
    setup = arguments.as_setup(chosen, models)
    storage = arguments.as_storage(out, chosen.record, Details.checked(None, tags))
    if lsl or lsl_markers:
        from livedialog.session.lsl import LslSink

        sinks = [*sinks, LslSink(lsl_markers)]
    period_s = FOR_LIGHTS if light else FOR_EVENTS
    with ExitStack() as stack:
        session = stack.enter_context(monitoring(setup, storage, duration_s, period_s, enrol))
        return LiveSession(session, stack.pop_all(), light, sinks)


def input_devices() -> list[dict[str, object]]:
    """What `livedialog devices --json` lists."""
    from livedialog.audio.capture.device_capture import list_devices

    return [device.describe() for device in list_devices()]
