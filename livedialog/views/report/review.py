"""Runs a stored session's labels through the engine again, keeping what the report draws.

One path serves finished folders and those that a crash left without a summary.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Floats
from livedialog.engine.alerts import AlertChange
from livedialog.engine.summary import Json
from livedialog.engine.updates import Setup, Update
from livedialog.errors import InputError
from livedialog.models.interface import Status
from livedialog.session.assembly import replaying
from livedialog.session.collector import Collector
from livedialog.session.config import set_up
from livedialog.session.folder.layout import METADATA
from livedialog.session.folder.stored import StoredSession
from livedialog.session.recording import Recording, Selection
from livedialog.settings import Settings, updated
from livedialog.turns.activity import Activity
from livedialog.turns.events import Kind, Marker, TurnEvent


@dataclass(frozen=True, eq=False)
class ScoreTrack:
    """One model's rolling scores for the pair (`subject` is None) or for one person."""

    model: str
    subject: str | None
    classes: tuple[str, ...]
    probability: Floats  # (seconds, classes)
    status: NDArray[np.int8]

    @property
    def is_ever_unfamiliar(self) -> bool:
        return Status.UNFAMILIAR in self.status


@dataclass(frozen=True, eq=False)
class Review:
    """`activity` begins at the frame `stored.start`; other times are on the recording's clock."""

    stored: StoredSession
    title: str
    settings: Settings
    summary: Json
    matrices: Floats  # (target, source, from, to)
    activity: Activity
    events: list[TurnEvent]
    markers: list[Marker]
    alerts: list[AlertChange]
    tracks: list[ScoreTrack]

    @property
    def names(self) -> tuple[str, ...]:
        return self.stored.speakers

    @property
    def start(self) -> int:
        return self.stored.start

    @property
    def end(self) -> int:
        return self.start + len(self.activity)

    @property
    def heard_minutes(self) -> float:
        return float(self.summary["duration_s"] - self.summary["missing_s"]) / 60

    @property
    def theta(self) -> list[list[float]]:
        """The whole session's Θ by target and source; empty where there was too little talk."""
        weights = np.array([each["weight"] for each in self.summary["influence"]], float)
        theta = np.zeros((len(self.names),) * 2)
        theta.T[~np.eye(len(theta), dtype=bool)] = weights
        np.fill_diagonal(theta, 1 - theta.sum(axis=1))
        return [] if np.isnan(weights).all() else list(theta.tolist())

    def about(self, name: str | None) -> Json:
        """The summary's part on one person, or on the pair."""
        part: Json = self.summary if name is None else self.summary["speakers"][name]
        return part

    def of_kind(self, kind: Kind, speaker: int | None = None) -> list[TurnEvent]:
        return [e for e in self.events if e.kind == kind and speaker in (None, e.speaker)]

    def offsets(self, responder: int) -> Floats:
        """Floor-transfer offsets in frames: gaps, and overlaps as negative ones."""
        gaps = [event.end - event.start for event in self.of_kind("gap", responder)]
        early = [event.start - event.end for event in self.of_kind("overlap_between", responder)]
        return np.array(gaps + early, np.float64)


def review_session(stored: StoredSession, title: str) -> Review:
    timings = stored.timings()
    if timings.frames <= stored.start:
        raise InputError(f"{stored.path} ended before anything was heard; give another session")
    setup = set_up(updated(Settings(stored.speakers), stored.settings, str(stored.path / METADATA)))
    recording = Recording(title, stored.speakers, timings, [{"path": stored.path}], stored)
    collected = Collector()
    with replaying(recording, Selection(), setup) as session:
        summary = session.run(collected)
    updates = collected.updates
    return Review(
        stored,
        title,
        setup.settings,
        summary,
        session.snapshot().matrices(),
        collected.activity(),
        [event for update in updates for event in update.events],
        stored.markers(),
        [alert for update in updates for alert in update.alerts if alert.raised],
        _tracks(setup, [update for update in updates if update.scores]),
    )


def _tracks(setup: Setup, updates: list[Update]) -> list[ScoreTrack]:
    tracks = []
    for model in setup.models if updates else ():
        probability = np.concatenate([update.scores[model.name].probability for update in updates])
        status = np.concatenate([update.scores[model.name].status for update in updates])
        tracks += [
            ScoreTrack(model.name, subject, model.classes, probability[:, n], status[:, n])
            for n, subject in enumerate(setup.subjects(model))
        ]
    return tracks
