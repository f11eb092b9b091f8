"""What the engine is set up with, and what it gives out."""

from dataclasses import dataclass, field

import msgspec

from livedialog.engine.goals import AlertChange
from livedialog.errors import InputError
from livedialog.models.base import Model, Scores
from livedialog.models.influence_tracker import Influence
from livedialog.settings import Settings
from livedialog.turns.activity import Activity
from livedialog.turns.events import Level, Marker, TurnEvent
from livedialog.turns.record import Corrected
from livedialog.turns.timings import Phase


class Scope(msgspec.Struct, frozen=True):
    """The frames to analyse, on the recording's clock."""

    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class Setup:
    """All that decides a session's results, besides who spoke when."""

    settings: Settings
    models: tuple[Model, ...]
    scope: Scope = field(default_factory=Scope)
    phases: tuple[Phase, ...] = ()
    corrections: tuple[Corrected, ...] = ()  # that the labels hold, for the summary to name

    def __post_init__(self) -> None:
        if len({model.name for model in self.models}) < len(self.models):
            raise InputError("Two models have the same name, so their scores would be mixed up.")

    @property
    def names(self) -> tuple[str, ...]:
        return self.settings.names

    def name(self, speaker: int | None) -> str | None:
        return None if speaker is None else self.names[speaker]

    def subjects(self, model: Model) -> tuple[str | None, ...]:
        """Whom each of a model's scores is about; None is the conversation."""
        return self.names if model.per_person else (None,)


class Update(msgspec.Struct):
    """What one block made final. Scores and influence have a moment for each of `seconds`."""

    start: int
    activity: Activity
    events: list[TurnEvent] = []
    seconds: range = range(0)
    scores: dict[str, Scores] = {}
    influence: Influence | None = None
    alerts: list[AlertChange] = []
    levels: list[Level] = []
    markers: list[Marker] = []

    @property
    def end(self) -> int:
        return self.start + len(self.activity)
