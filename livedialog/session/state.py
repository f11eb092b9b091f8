"""The state of a running session, as plain values: what the terminal and the browser render."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from livedialog.arrays import Samples, as_float
from livedialog.engine.goals import GoalResult, describe
from livedialog.engine.summary import Direction
from livedialog.engine.updates import Update
from livedialog.frames import to_frames, to_seconds
from livedialog.models.base import Status
from livedialog.session.sinks import Sink, Snapshot, may_have_news
from livedialog.turns.activity import Activity, talkers
from livedialog.turns.measures import Figure

if TYPE_CHECKING:
    from livedialog.session.run import Session

HISTORY_S, RECENT_S = 180, 300
_HISTORY_BYTES = to_frames(HISTORY_S) * np.dtype(np.int16).itemsize
_STATE_FRAMES = 25  # often enough for a timer to run
_METER_FRAMES = 10  # no view is redrawn more often
_METER_S, _ABSURD = 0.04, 100  # the second is in multiples of full scale
_SLOW_S = 5  # influence and reasons change slowly, and cost more than the scores


class Reading(Struct, frozen=True, eq=False):
    """One model's view of the conversation, or of one person. Views cache by its identity."""

    model: str
    speaker: str | None
    classes: tuple[str, ...]
    has_episodes: bool = False  # of its last class
    status: str = "too_little"
    # The probabilities at each of the last seconds, the latest last; none where not believed.
    history: tuple[tuple[float, ...], ...] = ((),)
    reasons: tuple[str, ...] = ()  # for the leading class; they read after "because of"

    @property
    def leader(self) -> int | None:
        latest = self.history[-1]
        return latest.index(max(latest)) if latest else None


class Notice(Struct, frozen=True):
    kind: str
    text: str
    urgent: bool


class State(Struct, frozen=True, eq=False):
    names: tuple[str, ...]
    readings: tuple[Reading, ...]
    now_s: float = 0
    labels: bytes = b""  # of `activity`
    labelled: int = 0  # the frame at which they end
    has_levels: bool = False
    phase: str = ""
    goals: tuple[GoalResult, ...] = ()
    recent_goals: tuple[GoalResult, ...] = ()  # the same, over the last five minutes
    figures: tuple[dict[str, Figure], ...] = ()  # each person's, by measure
    recent_shares: tuple[Figure, ...] = ()  # of the talk, over the last five minutes
    influence: tuple[Direction, ...] = ()
    notices: tuple[Notice, ...] = ()  # raised alerts first
    markers: tuple[tuple[float, str], ...] = ()
    phases: tuple[tuple[str, float], ...] = ()  # each one's name and start

    @property
    def activity(self) -> Activity:
        """Who spoke in the last minutes."""
        return np.frombuffer(self.labels, np.int16)


class StateKeeper(Sink):
    """Keeps three attributes up to date for other threads, which need only read them.

    `state` is replaced whole, a few times a second, with `measures` for each person. `speaking`,
    which is ahead of the labels and not final, and each channel's `levels_db` change more often.
    """

    def __init__(
        self, measures: Sequence[str] = (), on_light: Callable[[], None] = lambda: None
    ) -> None:
        self._measures, self._on_light = measures, on_light
        self.speaking: tuple[bool, ...] = ()
        self.levels_db: tuple[float, ...] = ()
        self._labels, self._now = b"", 0

    def start(self, session: "Session") -> None:
        self._setup = setup = session.setup
        self._speakers, snapshot = range(len(setup.names)), session.snapshot()
        readings = tuple(
            Reading(model.name, name, model.classes, bool(model.episodes))
            for model in setup.models
            for name in setup.subjects(model)
        )
        state = State(setup.names, readings, goals=tuple(snapshot.engine.goals_now()))
        self.state, self.speaking = self._with_figures(state, snapshot), (False,) * len(setup.names)

    def push(self, update: Update, snapshot: Snapshot) -> None:
        before, now, self._now = self._now, snapshot.now, snapshot.now
        self._labels += update.activity.tobytes()
        speaking = snapshot.labeller.speaking() or self._labelled_speaking(update)
        if speaking != self.speaking:
            self.speaking = speaking
            self._on_light()
        if now // _METER_FRAMES != before // _METER_FRAMES:
            self._meter(snapshot.samples, snapshot.labeller.source.rate)
        is_due = may_have_news(before, now)
        if is_due or update.markers or update.end // _STATE_FRAMES > update.start // _STATE_FRAMES:
            state = self._moved_on(self.state, update, snapshot)
            if update.seconds:
                state = self._with_scores(self._with_figures(state, snapshot), update, snapshot)
            elif is_due:
                state = replace(state, notices=self._notices(snapshot))
            self.state = state

    def _meter(self, samples: Samples | None, rate: int | None) -> None:
        if samples is not None and len(samples) and rate:
            recent = as_float(samples[-round(_METER_S * rate) :]).T.copy()
            power = np.where(np.abs(recent) < _ABSURD, recent, 0).var(axis=1)
            self.levels_db = tuple(10 * math.log10(each + 1e-10) for each in power.tolist())

    def _labelled_speaking(self, update: Update) -> tuple[bool, ...]:
        if not len(update.activity):
            return self.speaking
        return tuple(each in talkers(int(update.activity[-1])) for each in self._speakers)

    def _notices(self, snapshot: Snapshot) -> tuple[Notice, ...]:
        names, raised = self._setup.names, (a.rule for a in snapshot.engine.alerts if a.raised)
        alerts = (Notice("alert", f"Alert: {describe(r.title, r.name)}", True) for r in raised)
        return *alerts, *(Notice(f.kind, f.sentence(names), f.ongoing) for f in snapshot.notices())

    def _moved_on(self, state: State, update: Update, snapshot: Snapshot) -> State:
        begun = [phase for phase in snapshot.engine.phases.spans() if phase.start <= snapshot.now]
        labels, self._labels = state.labels + self._labels, b""
        return replace(
            state,
            now_s=to_seconds(snapshot.now),
            labels=labels[-_HISTORY_BYTES:],
            labelled=update.end,
            has_levels=bool(self.levels_db),
            goals=tuple(snapshot.engine.goals_now()),
            markers=(*state.markers, *((to_seconds(at), note) for at, note in update.markers)),
            phases=tuple((phase.name, to_seconds(phase.start)) for phase in begun),
            phase=next((phase.name for phase in begun if snapshot.now < phase.end), ""),
        )

    def _with_figures(self, state: State, snapshot: Snapshot) -> State:
        speakers, engine = self._speakers, snapshot.engine
        return replace(
            state,
            figures=tuple({m: engine.figure(m, own) for m in self._measures} for own in speakers),
            recent_shares=tuple(engine.figure("talk_share", own, RECENT_S) for own in speakers),
            recent_goals=tuple(engine.goals_now(RECENT_S)),
            notices=self._notices(snapshot),
        )

    def _with_scores(self, state: State, update: Update, snapshot: Snapshot) -> State:
        is_due = not state.influence or any(second % _SLOW_S == 0 for second in update.seconds)
        return replace(
            state,
            readings=tuple(self._read(each, update, snapshot, is_due) for each in state.readings),
            influence=snapshot.engine.overall_influence() if is_due else state.influence,
        )

    def _read(self, before: Reading, update: Update, snapshot: Snapshot, is_due: bool) -> Reading:
        subject = 0 if before.speaker is None else self._setup.names.index(before.speaker)
        scores = update.scores[before.model]
        statuses = scores.status[-HISTORY_S:, subject].tolist()
        rows = zip(scores.probability[-HISTORY_S:, subject].tolist(), statuses, strict=True)
        history = (*before.history, *(tuple(row) * (own == Status.OK) for row, own in rows))
        after = replace(
            before, status=Status(statuses[-1]).name.lower(), history=history[-HISTORY_S:]
        )
        if after.leader is not None and (is_due or after.leader != before.leader):
            scorer = snapshot.engine.models[before.model].scorer
            return replace(after, reasons=tuple(scorer.explain(subject)))
        return after
