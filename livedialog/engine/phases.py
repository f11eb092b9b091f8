"""The totals of a session's phases: those that were given, and those stepped through live."""

from collections.abc import Sequence

from livedialog.frames import MAX_FRAMES
from livedialog.turns.phases import Phase
from livedialog.turns.totals import Totals


class Phases:
    """`names` are for stepping; with them, and no `given` phases, the first starts at once."""

    def __init__(self, whole: Totals, given: Sequence[Phase], names: Sequence[str]) -> None:
        self._whole, self._names, self._steppable = whole, names, not given
        self._parts = [
            (name, Totals(whole.tally, max(start, whole.start), end)) for name, start, end in given
        ]
        if names and not given:
            self._parts.append((names[0], whole.until(MAX_FRAMES)))

    def step(self, frame: int) -> None:
        """Start the next phase at a frame that has not been labelled yet."""
        if not self._steppable:
            return
        if not self._parts:
            self._parts.append((self._name(0), self._whole.until(MAX_FRAMES)))
        current = self._parts[-1][1]
        if frame > current.start:
            current.end = frame
            self._parts.append((self._name(len(self._parts)), Totals(current.tally, frame)))

    def spans(self) -> list[Phase]:
        return [Phase(name, totals.start, totals.end) for name, totals in self._parts]

    def heard(self) -> list[tuple[str, Totals]]:
        """Those that the session has reached."""
        return [(name, totals) for name, totals in self._parts if totals.frames.total()]

    def _name(self, index: int) -> str:
        return self._names[index] if index < len(self._names) else f"Phase {index + 1}"
