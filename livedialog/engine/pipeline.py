"""The engine: blocks of audio or activity in, whatever became final out. It does no I/O.

samples - detector -+                   +- tally ------------------+
                    +- activity - scope +                          +- Update
activity - smoother +                   +- models, a second a step +
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from livedialog.arrays import Samples
from livedialog.engine.alerts import AlertChange, Alerts
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.influence_tracker import Influence, InfluenceTracker
from livedialog.models.interface import Model, Scores
from livedialog.models.stretches import StretchFinder
from livedialog.settings import Settings
from livedialog.speech.detector import Detector
from livedialog.speech.spectra import Spectra
from livedialog.turns.activity import MISSING, NO_ACTIVITY, Activity
from livedialog.turns.events import TurnEvent
from livedialog.turns.smoothing import Smoother, TimingRules
from livedialog.turns.tally import Tally


@dataclass(frozen=True)
class Scope:
    """The frames to analyse, on the recording's clock."""

    start: int = 0
    end: int | None = None


WHOLE = Scope()
# Samples; activity; or samples that have been through the detector's front end already.
Block = Samples | Activity | list[Spectra]


@dataclass
class Update:
    """What one block made final. Scores and influence have a moment for each of `seconds`."""

    start: int
    activity: Activity
    events: list[TurnEvent] = field(default_factory=list)
    seconds: range = range(0)
    scores: dict[str, Scores] = field(default_factory=dict)
    influence: Influence | None = None
    alerts: list[AlertChange] = field(default_factory=list)
    markers: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.activity)


class Pipeline:
    """Takes samples if it is given their rate, and activity otherwise."""

    def __init__(
        self,
        names: Sequence[str],
        models: Sequence[Model],
        settings: Settings,
        rate: int | None,
        scope: Scope = WHOLE,
        markers: Sequence[int] = (),
    ) -> None:
        if len({model.name for model in models}) < len(models):
            raise InputError("Two models have the same name, so their scores would be mixed up.")
        self.names = tuple(names)
        self.models = tuple(models)
        self.settings = settings
        self.rate = rate
        self.scope = scope
        self.detector = Detector(rate, 2, settings.min_pause) if rate else None
        self.tally = Tally(settings.thresholds, scope.start)
        self.scorers = {model.name: model.scorer(settings.window_s) for model in models}
        self.influence = InfluenceTracker(settings.window_s)
        self.alerts = Alerts(settings, models, self.names, scope.start)
        self.stretches = {
            model.name: [
                StretchFinder(model.classes, settings.window_s) for _ in self.subjects(model)
            ]
            for model in models
        }
        self._smoother = Smoother(TimingRules(settings.min_pause), 2)
        self._markers = sorted(frame for frame in markers if frame >= scope.start)
        self._taken = 0  # frames of activity
        self._labelled = 0
        # Models keep to the recording's whole seconds, even if the scope starts inside one.
        self._second, lead_in = divmod(scope.start, FRAMES_PER_SECOND)
        self._unscored: Activity = np.full(lead_in, MISSING, np.int16)

    def subjects(self, model: Model) -> tuple[str | None, ...]:
        """Whom each of a model's scores is about; None is the pair."""
        return self.names if model.per_person else (None,)

    @property
    def now(self) -> int:
        """Frames of input so far; labels follow a little behind."""
        return self.detector.front_end.frames if self.detector else self._taken

    @property
    def done(self) -> bool:
        return self.scope.end is not None and self._labelled >= self.scope.end

    def mark(self) -> None:
        self._markers = sorted([*self._markers, max(self.now, self.scope.start)])

    def push(self, block: Block) -> Update:
        if self.detector is None:
            self._taken += len(block)
            return self._analyse(self._smoother.push(cast(Activity, block)))
        if isinstance(block, list):
            return self._analyse(
                np.concatenate([NO_ACTIVITY, *map(self.detector.push_spectra, block)])
            )
        return self._analyse(self.detector.push(block))

    def finish(self) -> Update:
        update = self._analyse((self.detector or self._smoother).finish())
        update.events += self.tally.open_events()
        self.influence.push(self._unscored)
        for scorer in self.scorers.values():
            scorer.push(self._unscored)
        if any(rule.whole_session for rule in self.settings.alerts):
            overall = {name: scorer.overall() for name, scorer in self.scorers.items()}
            update.alerts += self.alerts.finish(self.tally, overall)
        return update

    def _analyse(self, activity: Activity) -> Update:
        first = self._labelled
        self._labelled += len(activity)
        stop = None if self.scope.end is None else max(self.scope.end - first, 0)
        update = Update(self.tally.now, activity[max(self.scope.start - first, 0) : stop])
        if len(update.activity):
            update.events = self.tally.push(update.activity)
            self._unscored = np.concatenate((self._unscored, update.activity))
        if len(self._unscored) >= FRAMES_PER_SECOND:
            self._score(update)
        while self._markers and self._markers[0] <= min(update.end, self.now):
            update.markers.append(self._markers.pop(0))
        return update

    def _score(self, update: Update) -> None:
        whole = len(self._unscored) // FRAMES_PER_SECOND
        activity = self._unscored[: whole * FRAMES_PER_SECOND]
        self._unscored = self._unscored[len(activity) :]
        lead_in = max(self.scope.start - self._second * FRAMES_PER_SECOND, 0)
        update.seconds = range(self._second + 1, self._second + whole + 1)
        self._second += whole
        update.scores = {name: scorer.push(activity) for name, scorer in self.scorers.items()}
        update.influence = self.influence.push(activity)
        update.alerts = self.alerts.push(activity[lead_in:], update.seconds, update.scores)
        for name, scores in update.scores.items():
            for subject, finder in enumerate(self.stretches[name]):
                finder.push(scores.probability[:, subject], scores.status[:, subject])
