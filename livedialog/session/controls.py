"""What keys and signals can ask of a running session."""

import math
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, field

from livedialog.turns.events import Marker

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, math.inf)


class Controls(Struct):
    """Each field has one writer at a time or is a deque, so there is no lock."""

    speed: float = math.inf
    paused: bool = False
    markers: deque[Marker] = field(default_factory=deque)  # until the session takes them
    phase_steps: deque[int] = field(default_factory=deque)  # the frames at which phases begin
    stop: str | None = None  # why, for session.json

    def faster(self) -> None:
        self.speed = min((speed for speed in SPEEDS if speed > self.speed), default=self.speed)

    def slower(self) -> None:
        self.speed = max((speed for speed in SPEEDS if speed < self.speed), default=self.speed)


@contextmanager
def stopping_on_signals(controls: Controls) -> Iterator[None]:
    """Ctrl-C, Ctrl-Break, SIGTERM and SIGHUP (unless under nohup) ask for a clean end."""

    def ask_to_stop(number: int, frame: object) -> None:
        controls.stop = controls.stop or signal.Signals(number).name

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    if hasattr(signal, "SIGBREAK"):
        numbers.append(signal.SIGBREAK)
    previous = {number: signal.signal(number, ask_to_stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
