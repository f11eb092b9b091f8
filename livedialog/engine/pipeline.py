"""The engine: activity and findings in, whatever became final out. It does no I/O.

                   +- models, a second a step +
activity - scope --+                          +- alerts - Update
                   +- tally ------------------+

Every figure comes from here: live, block by block, and afterwards from a record, by `derive`.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import asdict

from livedialog.arrays import Flags, Floats
from livedialog.engine.goals import Alert, BoundGoal, GoalResult, bind, titled_by_band
from livedialog.engine.summary import (
    ClassResult,
    Direction,
    FiveMinutes,
    Part,
    Stretch,
    Summary,
    directions,
    measured,
    number,
)
from livedialog.engine.updates import Scope, Setup, Update
from livedialog.findings import Aspect, Finding, voided
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, to_seconds
from livedialog.models.base import Model, Scores, Status
from livedialog.models.episodes import stretch_finder
from livedialog.models.influence_tracker import Influence, InfluenceTracker
from livedialog.turns.activity import MISSING, Activity, jointly
from livedialog.turns.events import Level, Marker
from livedialog.turns.measures import Figure, figure
from livedialog.turns.record import Record
from livedialog.turns.tally import RollingTotals, Tally, Totals
from livedialog.turns.timings import Phase

FIVE_MINUTES = 300 * FRAMES_PER_SECOND
_BLOCK = 900 * FRAMES_PER_SECOND  # of a record, which bounds the memory
_INFLUENCE_NEEDS = (Aspect.SPEAKERS, Aspect.GAPS, Aspect.OVERLAP)
Spans = Sequence[tuple[int, int]]  # for each moment, the frames that its score is about


class Pipeline:
    """Takes the activity of a whole recording, from its first frame, in blocks of any size.

    Set `findings` to all that are known before each `push` and before `finish`.
    """

    def __init__(self, setup: Setup) -> None:
        settings, start, speakers = setup.settings, setup.scope.start, len(setup.names)
        self.setup = setup
        self.findings: Sequence[Finding] = ()
        self.tally = Tally(settings.thresholds, speakers, start)
        self.totals = Totals(self.tally, start)
        self.phases = Phases(self.totals, setup.phases, settings.phases)
        self.goals = bind([*map(titled_by_band, settings.goals)], setup.models, setup.names)
        self.alerts = [*map(Alert, bind(settings.alerts, setup.models, setup.names))]
        self.models = {model.name: RunningModel(model, setup) for model in setup.models}
        self.influence = InfluenceTracker(settings.window_s, speakers)
        self._windows: dict[int, RollingTotals] = {}
        self._rolling_alerts = [
            (alert, self.window(None if alert.rule.model else goal.window_s or settings.window_s))
            for alert in self.alerts
            if not (goal := alert.rule.goal).whole_session
        ]
        self._exchanges: Counter[int] = Counter()  # conversational turns in each five minutes
        self._latest_scores: dict[str, Scores] = {}
        self._markers: list[Marker] = []
        self._taken, self._end = 0, setup.scope.end or MAX_FRAMES
        # Models keep to the recording's whole seconds, even if the scope starts inside one.
        self._unscored = [np.full(start % FRAMES_PER_SECOND, MISSING, np.int16)]

    @property
    def done(self) -> bool:
        return self._taken >= self._end

    def mark(self, marker: Marker) -> None:
        """It comes out in the update that reaches its frame."""
        if marker.frame >= self.setup.scope.start:
            insort(self._markers, marker)

    def push(self, activity: Activity, levels: Sequence[Level] = (), last: bool = False) -> Update:
        """`levels` are those of the whole seconds that this block completes."""
        first, start = self._taken, self.setup.scope.start
        self._taken += len(activity)
        if first < start or self._taken > self._end:
            activity = activity[max(start - first, 0) : max(self._end - first, 0)]
        update = Update(self.tally.now, activity)
        end = update.end
        if len(activity):
            self._unscored.append(activity)
            update.levels = [e for e in levels if start <= e.frame <= end - FRAMES_PER_SECOND]
        if last or end // FRAMES_PER_SECOND > update.start // FRAMES_PER_SECOND:
            self._score(update, last)
            self._check_alerts(update)
        if self.tally.now < end:
            self._count(update, end)
        while self._markers and self._markers[0].frame <= min(end, self._taken):
            update.markers.append(self._markers.pop(0))
        return update

    def finish(self, activity: Activity, levels: Sequence[Level] = ()) -> Update:
        """Take the last block, and close what is still open."""
        update = self.push(activity, levels, last=True)
        update.events += self.tally.open_events()
        final = [alert for alert in self.alerts if alert.rule.goal.whole_session]
        _, scores = self._classes() if any(alert.rule.model for alert in final) else ((), {})
        for alert in final:
            result = alert.rule.judge(self.totals, scores, self.findings)
            update.alerts += alert.check(to_seconds(update.end), result.fails, result.value)
        return update

    def window(self, seconds: int | None) -> Totals:
        """The totals of the last so many seconds since it was first asked for, or of the whole."""
        if seconds and seconds not in self._windows:
            self._windows[seconds] = RollingTotals(self.tally, seconds * FRAMES_PER_SECOND)
        return self._windows[seconds] if seconds else self.totals

    def figure(self, name: str, speaker: int | None = None, window_s: int | None = None) -> Figure:
        return figure(self.window(window_s), name, speaker, self.findings)

    def goals_now(self, window_s: int | None = None) -> list[GoalResult]:
        """Each one over its own window, or else over this one, or else over the session so far."""
        windows = ((each, self.window(each.goal.window_s or window_s)) for each in self.goals)
        return [goal.judge(totals, self._latest_scores, self.findings) for goal, totals in windows]

    def overall_influence(self) -> tuple[Direction, ...]:
        influence = self._vouched(self.influence.overall(), [self.totals.span])
        return directions(influence, 0, self.setup.names)

    def summary(self) -> Summary:
        """The session so far."""
        (start, end), (classes, scores) = self.totals.span, self._classes()
        whole = self._part("", self.totals, self.goals, scores)
        is_counted = whole.value("conversational_turns") is not None
        on_measures = [goal for goal in self.goals if not goal.model]
        return Summary(
            **asdict(whole),
            phases=tuple(self._part(*phase, on_measures, {}) for phase in self.phases.heard()),
            five_minutes=tuple(
                FiveMinutes(
                    to_seconds(first),
                    to_seconds(min(first + FIVE_MINUTES, end)),
                    self._exchanges[index] if is_counted else None,
                )
                for index, first in enumerate(range(start, end, FIVE_MINUTES))
            ),
            classes=classes,
            influence=self.overall_influence(),
            alerts=tuple(alert.result for alert in self.alerts),
            corrections=self.setup.corrections,
        )

    def _part(
        self, name: str, totals: Totals, goals: Sequence[BoundGoal], scores: Mapping[str, Scores]
    ) -> Part:
        judged = (each for goal in goals if (each := goal.overall()))
        results = tuple(goal.judge(totals, scores, self.findings) for goal in judged)
        return measured(totals, self.setup.names, self.findings, name, results)

    def _classes(self) -> tuple[tuple[ClassResult, ...], dict[str, Scores]]:
        """Over the whole session: each model's results, and the scores that goals go by."""
        missing_s = self.figure("missing_s").value or 0
        results, scores = list[ClassResult](), {}
        for name, running in self.models.items():
            void = self._void(running.model.needs, [self.totals.span])
            own, scores[name] = running.overall(void, missing_s)
            results += own
        return tuple(results), scores

    def _score(self, update: Update, last: bool) -> None:
        """Models get whole seconds, so that the summary so far does not depend on the blocks."""
        activity = np.concatenate(self._unscored)
        cut = len(activity) - (0 if last else len(activity) % FRAMES_PER_SECOND)
        activity, self._unscored = jointly(activity[:cut]), [activity[cut:]]
        if not cut:
            return
        seconds = range(update.start // FRAMES_PER_SECOND + 1, update.end // FRAMES_PER_SECOND + 1)
        window = self.setup.settings.window_s * FRAMES_PER_SECOND
        ends = [second * FRAMES_PER_SECOND for second in seconds if self.findings]
        spans = [(end - window, end) for end in ends]
        scores = {
            name: running.push(activity, self._void(running.model.needs, spans))
            for name, running in self.models.items()
        }
        influence = self._vouched(self.influence.push(activity), spans)
        if seconds:
            update.seconds, update.influence = seconds, influence
            update.scores = self._latest_scores = scores

    def _check_alerts(self, update: Update) -> None:
        """The tally stops at each second for them, whatever the size of the block."""
        for moment, second in enumerate(update.seconds if self._rolling_alerts else ()):
            if self._windows:
                self._count(update, second * FRAMES_PER_SECOND)
            for alert, window in self._rolling_alerts:
                found = alert.rule.figure(window, update.scores, self.findings, moment)
                update.alerts += alert.check(second, alert.rule.is_missed(found), found.value)

    def _count(self, update: Update, until: int) -> None:
        """Bring the tally up to a frame of this update."""
        now, levels = self.tally.now, update.levels
        first = bisect_left(levels, (now,)) if now > update.start else 0
        activity = update.activity[now - update.start : until - update.start]
        events = self.tally.push(activity, levels[first : bisect_left(levels, (until,))])
        update.events += events
        for event in events:
            if event.kind == "exchange":
                self._exchanges[(event.start - self.totals.start) // FIVE_MINUTES] += 1

    def _void(self, needs: Sequence[Aspect], spans: Spans) -> Flags | None:
        """Which of these spans a finding voids; None if it is none of them."""
        if not (relevant := [each for each in self.findings if {*each.voids} & {*needs}]):
            return None
        void = np.array([voided(relevant, needs, *span) is not None for span in spans])
        return void if void.any() else None

    def _vouched(self, influence: Influence, spans: Spans) -> Influence:
        void = self._void(_INFLUENCE_NEEDS, spans)
        return influence if void is None else influence.without(void)


class RunningModel:
    """One model's scorer, with the stretches and episodes of each of its subjects."""

    def __init__(self, model: Model, setup: Setup) -> None:
        window_s, self.model = setup.settings.window_s, model
        self.scorer = model.scorer(window_s, len(setup.names))
        self._finders = {name: stretch_finder(model, window_s) for name in setup.subjects(model)}
        self._origin_s = setup.scope.start // FRAMES_PER_SECOND
        self._peak: Floats = np.full(len(self._finders), np.nan)  # of the last class, in episodes

    def push(self, activity: Activity, void: Flags | None) -> Scores:
        """Its rolling scores, with how long an episode has lasted."""
        scores = _without(self.scorer.push(activity), void)
        lasted = [
            finder.push(scores.probability[:, subject], scores.status[:, subject])
            for subject, finder in enumerate(self._finders.values())
        ]
        if not self.model.episodes:
            return scores
        if (is_on := (episode_s := np.array(lasted).T) > 0).any():
            self._peak = np.fmax.reduce([self._peak, *scores.probability[..., -1] * is_on])
        return Scores(scores.probability, scores.log_likelihood, scores.status, episode_s)

    def overall(self, void: Flags | None, missing_s: float) -> tuple[list[ClassResult], Scores]:
        """Its results, and what goals go by: the episodes' length, and the peak in them."""
        model, origin_s, scores = self.model, self._origin_s, _without(self.scorer.overall(), void)
        results = [
            ClassResult(
                model.name,
                name,
                dict(zip(model.classes, map(number, scores.probability[0, place]), strict=True)),
                Status(scores.status[0, place]).name.lower(),
                tuple(Stretch(a + origin_s, b + origin_s, c) for a, b, c in finder.stretches()),
                model.classes[-1] if model.episodes else None,
            )
            for place, (name, finder) in enumerate(self._finders.items())
        ]
        if not model.episodes:
            return results, scores
        lasted = np.array([[sum(e.end_s - e.start_s for e in r.episodes) for r in results]], float)
        is_blind = missing_s >= model.episodes.threshold_s  # an episode could hide in so much
        lasted[(lasted == 0) & (is_blind | (scores.status != Status.OK))] = np.nan
        scores.probability[0, :, -1] = np.fmax(scores.probability[0, :, -1], self._peak)
        return results, Scores(scores.probability, scores.log_likelihood, scores.status, lasted)


def _without(scores: Scores, void: Flags | None) -> Scores:
    if void is None:
        return scores
    known = np.where(void, np.nan, 1)[:, None, None]
    status = np.where(void[:, None], np.int8(Status.NOT_MEASURABLE), scores.status)
    return Scores(scores.probability * known, scores.log_likelihood * known, status)


class Phases:
    """`names` are for stepping; with them, and no `given` phases, the first starts at once."""

    def __init__(self, whole: Totals, given: Sequence[Phase], names: Sequence[str]) -> None:
        self._whole, self._is_fixed = whole, bool(given)
        self._names = [phase.name for phase in given] or names
        self._totals = [Totals(whole.tally, max(p.start, whole.start), p.end) for p in given]
        if names:
            self.step(whole.start)

    def step(self, frame: int) -> None:
        """Start the next phase at a frame that has not been labelled yet."""
        if self._is_fixed:
            return
        self._totals = self._totals or [self._whole.twin()]
        if frame > self._totals[-1].start:
            self._totals[-1].close(frame)
            self._totals.append(Totals(self._whole.tally, frame))

    def spans(self) -> tuple[Phase, ...]:
        return tuple(Phase(self._name(n), t.start, t.end) for n, t in enumerate(self._totals))

    def heard(self) -> list[tuple[str, Totals]]:
        """Those that the session has reached."""
        return [(self._name(n), each) for n, each in enumerate(self._totals) if each.frames]

    def _name(self, index: int) -> str:
        return self._names[index] if index < len(self._names) else f"Phase {index + 1}"


def derive(
    record: Record, setup: Setup, on_update: Callable[[Update], object] = lambda update: None
) -> Summary:
    """Every figure of a record. Of `setup` it takes the settings and models."""
    labels, levels = record.labels, record.levels
    settings, scope = replace(setup.settings, names=labels.speakers), Scope(record.start)
    pipeline = Pipeline(Setup(settings, setup.models, scope, labels.phases, record.corrections))
    pipeline.findings = labels.findings
    for marker in record.markers:
        pipeline.mark(marker)
    for start in range(0, max(labels.frames, 1), _BLOCK):
        end = start + _BLOCK
        step = pipeline.push if end < labels.frames else pipeline.finish
        own = levels[bisect_left(levels, (start,)) : bisect_left(levels, (end,))]
        on_update(step(labels.activity(start, end), own))
    return pipeline.summary()
