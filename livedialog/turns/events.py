"""What happens between speakers, and the thresholds that name it. Drawn in docs/measures.md."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal[
    "pause",
    "gap",
    "overlap_between",
    "overlap_within",
    "dead_air",
    "exchange",
    "turn",
    "backchannel",
    "interruption_won",
    "interruption_lost",
    "yield",
    "talkspurt",
    "response",  # from the end of the turn before; its length is negative in overlap
    "initiation",
    "initiation_answered",
    "initiation_unanswered",
    "response_answered",
    "response_unanswered",
    "greeting",
    "wait",
    "wait_unanswered",
    "prompt_unanswered",
    "barge_in_stopped",
    "barge_in_ignored",
    "false_start",
]


class TurnEvent(NamedTuple):
    """A span in frames, and whose it is: the one who pauses, responds, comes in or yields."""

    kind: Kind
    start: int
    end: int
    speaker: int
    counterpart: int | None = None  # who is answered, talked over or yielded to

    @property
    def length(self) -> int:
        return self.end - self.start


class Level(NamedTuple):
    """How loud a person's speech was in the second that starts at `frame`, in dBFS."""

    frame: int
    speaker: int
    db: float


class Marker(NamedTuple):
    """A moment that the user marked."""

    frame: int
    label: str = ""


@dataclass(frozen=True)
class Thresholds:
    """In frames."""

    backchannel_max: int = 100
    backchannel_pause: int = 150
    interruption_min: int = 50
    dead_air: int = 300
    reply_within: int = 500
    wait_enough: int = 300
    unanswered_after: int = 200
