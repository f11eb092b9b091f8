"""What happens between speakers, and the thresholds that name it. Drawn in docs/measures.md."""

from typing import Literal, NamedTuple

import msgspec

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
    "greeting",  # from the start to a person's first speech
    "first_sound",
    "wait",
    "wait_unanswered",
    "prompt_unanswered",
    "lull",
    "owed",  # these two are only ever open
    "stalling",
    "barge_in_stopped",
    "barge_in_ignored",
    "false_stop",
    "false_start",
]
# The events that get a row, as its kind and detail. The rest follow from these.
LOGGED: dict[Kind, tuple[str, str]] = {
    "pause": ("pause", ""),
    "gap": ("gap", ""),
    "overlap_between": ("overlap", "between"),
    "overlap_within": ("overlap", "within"),
    "backchannel": ("backchannel", ""),
    "interruption_won": ("interruption", "won"),
    "interruption_lost": ("interruption", "lost"),
    "turn": ("turn", ""),
    "wait": ("wait", "answered"),
    "wait_unanswered": ("wait", "unanswered"),
    "barge_in_stopped": ("barge_in", "stopped"),
    "barge_in_ignored": ("barge_in", "ignored"),
    "false_stop": ("false_stop", ""),
}


class TurnEvent(msgspec.Struct, frozen=True, gc=False):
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


class Thresholds(msgspec.Struct, frozen=True):
    """In frames."""

    backchannel_max: int = 100
    backchannel_pause: int = 150
    interruption_min: int = 50
    dead_air: int = 300
    reply_within: int = 500
    wait_enough: int = 300
    unanswered_after: int = 200
    filler_max: int = 600
    hang_up: int = 500


Onsets = dict[int, int]  # for each person who talks, the frame at which they started


class Tracker(msgspec.Struct):
    """Its attributes are never changed in place, so that a shallow copy is a tracker of its own."""

    thresholds: Thresholds

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        """Someone starts or stops at frame `now`. Appends the events that this decides."""

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        """The audio goes missing. Nothing is measured across this moment."""

    def end(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        """The conversation ends."""
        self.cut_off(now, before, events)
