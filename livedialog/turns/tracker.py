"""What the state machines that find turn events have in common."""

from abc import ABC, abstractmethod
from copy import copy

from livedialog.turns.events import Thresholds, TurnEvent

Onsets = dict[int, int]  # for each person who talks, the frame at which they started


class Tracker(ABC):
    """Its attributes are never changed in place, so that a shallow copy is a tracker of its own."""

    def __init__(self, thresholds: Thresholds) -> None:
        self.thresholds = thresholds

    @abstractmethod
    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        """Someone starts or stops at frame `now`. Appends the events that this decides."""

    @abstractmethod
    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        """The audio goes missing or ends. Nothing is measured across this moment."""

    def if_ended(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        """As `cut_off`, but changes no state."""
        copy(self).cut_off(now, before, events)
