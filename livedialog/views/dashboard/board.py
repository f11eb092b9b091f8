"""What the dashboard shows: frozen pictures of a session, made on the engine's thread."""

from dataclasses import dataclass, field, replace

import numpy as np

from livedialog.arrays import Floats
from livedialog.engine.pipeline import Update
from livedialog.engine.summary import Json, directions
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.interface import Model, Status
from livedialog.session.run import Session
from livedialog.turns.activity import NO_ACTIVITY, Activity
from livedialog.turns.measures import measure

HISTORY_S = 180
FRAMES_PER_CELL = 40
_MARKERS_KEPT = 50
_VERDICT_EVERY_S = 5  # the whole session's influence moves slowly, and costs more than the scores
FIGURES = (
    "talk_share",
    "turns.count",
    "last_offset_s",
    "transfers.median_offset_s",
    "longest_monologue_s",
    "backchannels.count",
    "interruptions.count",
)


@dataclass(frozen=True, eq=False)
class Reading:
    """One model's view of the pair, or of one person."""

    model: Model
    speaker: str | None
    status: Status = Status.TOO_LITTLE
    history: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # (seconds, classes)
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """The part that changes once a second."""

    readings: tuple[Reading, ...]
    figures: tuple[dict[str, float | None], ...]
    second: int = 0
    theta: Floats = field(default_factory=lambda: np.full((2, 2), np.nan))
    directions: tuple[Json, ...] = ()
    matrices: Floats | None = None
    state_names: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Timeline:
    """Recent activity, in whole cells of a fixed grid so that it scrolls without shimmering."""

    activity: Activity = field(default_factory=lambda: NO_ACTIVITY)
    end_cell: int = 0
    markers: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Snapshot:
    scoreboard: Scoreboard
    timeline: Timeline = field(default_factory=Timeline)
    now: int = 0
    speaking: tuple[bool, ...] = (False, False)
    levels_db: tuple[float, ...] | None = None


class Board:
    """Keeps `snapshot` up to date. The drawing thread only ever reads that one attribute."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._activity = NO_ACTIVITY
        self.wants_matrices = False
        pipeline = session.pipeline
        readings = tuple(
            Reading(model, name, history=np.zeros((0, len(model.classes))))
            for model in pipeline.models
            for name in pipeline.subjects(model)
        )
        self.snapshot = Snapshot(Scoreboard(readings, self._figures()))

    def apply(self, update: Update) -> None:
        pipeline, last = self._session.pipeline, self.snapshot
        if len(update.activity):
            activity = np.concatenate((self._activity, update.activity))
            self._activity = activity[-HISTORY_S * FRAMES_PER_SECOND :]
        if pipeline.detector:
            speaking, levels = pipeline.detector.speaking, pipeline.detector.levels_db
        else:
            state = max(int(self._activity[-1]), 0) if len(self._activity) else 0
            speaking, levels = (bool(state & 1), bool(state & 2)), None
        scoreboard = self._scoreboard(update) if update.seconds else last.scoreboard
        if self.wants_matrices and scoreboard.matrices is None:
            influence = pipeline.influence
            names = tuple(influence.state_names)
            scoreboard = replace(scoreboard, matrices=influence.matrices(), state_names=names)
        self.snapshot = Snapshot(scoreboard, self._timeline(update), pipeline.now, speaking, levels)

    def _timeline(self, update: Update) -> Timeline:
        end_cell, left_over = divmod(update.end, FRAMES_PER_CELL)
        last = self.snapshot.timeline
        if end_cell == last.end_cell and not update.markers:
            return last
        whole = self._activity[: max(len(self._activity) - left_over, 0)]
        return Timeline(whole, end_cell, (*last.markers, *update.markers)[-_MARKERS_KEPT:])

    def _figures(self) -> tuple[dict[str, float | None], ...]:
        tally = self._session.pipeline.tally
        return tuple({name: measure(tally, name, who) for name in FIGURES} for who in (0, 1))

    def _scoreboard(self, update: Update) -> Scoreboard:
        pipeline = self._session.pipeline
        readings = []
        for before in self.snapshot.scoreboard.readings:
            model = before.model
            subject = pipeline.subjects(model).index(before.speaker)
            scores = update.scores[model.name]
            status = Status(scores.status[-1, subject])
            believed = (scores.status[:, subject] == Status.OK)[:, None]
            recent = np.where(believed, scores.probability[:, subject], np.nan)
            history = np.concatenate((before.history, recent))[-HISTORY_S:]
            reasons = pipeline.scorers[model.name].explain(subject) if status == Status.OK else []
            readings.append(Reading(model, before.speaker, status, history, tuple(reasons)))
        verdict = self.snapshot.scoreboard.directions
        if not verdict or any(second % _VERDICT_EVERY_S == 0 for second in update.seconds):
            verdict = tuple(directions(pipeline.influence.overall(), 0, pipeline.names))
        assert update.influence
        return Scoreboard(
            tuple(readings),
            self._figures(),
            update.seconds[-1],
            update.influence.theta[-1],
            verdict,
            alerts=tuple(pipeline.alerts.active()),
            warnings=tuple(self._session.warnings()),
        )
