"""The engine: activity and findings in, whatever became final out. It does no I/O.

                   +- tally ------------------+
activity - scope --+                          +- alerts - Update
                   +- models, a second a step +

Every figure comes from here: live, block by block, and afterwards from a record, by `derive`.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.engine.alerts import Alerts
from livedialog.engine.goals import BoundGoal, GoalResult, bind, titled_by_band
from livedialog.engine.summary import (
    ClassResult,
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
from livedialog.models.episodes import EpisodeFinder, stretch_finder
from livedialog.models.influence_tracker import Influence, InfluenceTracker
from livedialog.turns.activity import MISSING, Activity, jointly
from livedialog.turns.events import Level, Marker
from livedialog.turns.measures import measure
from livedialog.turns.record import Record
from livedialog.turns.tally import Tally
from livedialog.turns.timings import Phase
from livedialog.turns.totals import RollingTotals, Totals

FIVE_MINUTES = 300 * FRAMES_PER_SECOND
_BLOCK = 900 * FRAMES_PER_SECOND  # of a record, which bounds the memory
_INFLUENCE_NEEDS = (Aspect.SPEAKERS, Aspect.GAPS, Aspect.OVERLAP)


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
        self.exchanges: Counter[int] = Counter()  # conversational turns in each five minutes
        self.goals = bind([*map(titled_by_band, settings.goals)], setup.models, setup.names)
        self.scorers = {m.name: m.scorer(settings.window_s, speakers) for m in setup.models}
        self.influence = InfluenceTracker(settings.window_s, speakers)
        self.alerts = Alerts(settings, setup.models, start)
        self.stretches = {
            m.name: [stretch_finder(m, settings.window_s) for _ in setup.subjects(m)]
            for m in setup.models
        }
        self._windows: dict[int, RollingTotals] = {}
        self._peaks: dict[str, Floats] = {}
        self._latest_scores: dict[str, Scores] = {}
        self._unscored_levels: list[Level] = []
        self._markers: list[Marker] = []
        self._taken, self._end = 0, setup.scope.end or MAX_FRAMES
        # Models keep to the recording's whole seconds, even if the scope starts inside one.
        self._second, lead_in = divmod(start, FRAMES_PER_SECOND)
        self._unscored: Activity = np.full(lead_in, MISSING, np.int16)

    @property
    def done(self) -> bool:
        return self._taken >= self._end

    def mark(self, marker: Marker) -> None:
        """It comes out in the update that reaches its frame."""
        if marker.frame >= self.setup.scope.start:
            insort(self._markers, marker)

    def push(self, activity: Activity, levels: Sequence[Level] = ()) -> Update:
        """`levels` are those of the whole seconds that this block completes."""
        first, scope = self._taken, self.setup.scope
        self._taken += len(activity)
        wanted = activity[max(scope.start - first, 0) : max(self._end - first, 0)]
        update = Update(self.tally.now, wanted)
        if len(wanted):
            update.levels = [each for each in levels if scope.start <= each.frame < update.end]
            update.events = self.tally.push(wanted, update.levels)
            exchanges = (event.start for event in update.events if event.kind == "exchange")
            self.exchanges.update((frame - scope.start) // FIVE_MINUTES for frame in exchanges)
            if self.setup.scores:
                self._unscored = np.concatenate((self._unscored, wanted))
                self._unscored_levels += update.levels
        if len(self._unscored) >= FRAMES_PER_SECOND:
            self._score(update)
        while self._markers and self._markers[0].frame <= min(update.end, self._taken):
            update.markers.append(self._markers.pop(0))
        return update

    def finish(self, activity: Activity, levels: Sequence[Level] = ()) -> Update:
        """Take the last block, and close what is still open."""
        update = self.push(activity, levels)
        update.events += self.tally.open_events()
        self.influence.push(rest := jointly(self._unscored))
        for scorer in self.scorers.values():
            scorer.push(rest)
        if any(rule.whole_session for rule in self.setup.settings.alerts):
            overall = {m.name: self.to_judge(m, self.overall_scores(m)) for m in self.setup.models}
            update.alerts += self.alerts.finish(self.totals, overall, self.findings)
        return update

    def window(self, seconds: int | None) -> Totals:
        """The totals of the last so many seconds since it was first asked for, or of the whole."""
        if seconds and seconds not in self._windows:
            self._windows[seconds] = RollingTotals(self.tally, seconds * FRAMES_PER_SECOND)
        return self._windows[seconds] if seconds else self.totals

    def judge(self, goal: BoundGoal, window_s: int | None) -> GoalResult:
        return goal.judge(self.window(window_s), self._latest_scores, self.findings)

    def summary(self) -> Summary:
        """The session so far."""
        setup, (start, end) = self.setup, self.totals.span
        overall = {model.name: self.overall_scores(model) for model in setup.models}
        judged = {model.name: self.to_judge(model, overall[model.name]) for model in setup.models}
        counted = measure(self.totals, "conversational_turns", findings=self.findings) is not None
        on_measures = [goal for goal in self.goals if not goal.model]
        return Summary(
            **vars(self._part("", self.totals, self.goals, judged)),
            phases=tuple(self._part(*phase, on_measures, {}) for phase in self.phases.heard()),
            five_minutes=tuple(
                FiveMinutes(
                    to_seconds(first),
                    to_seconds(min(first + FIVE_MINUTES, end)),
                    self.exchanges[index] if counted else None,
                )
                for index, first in enumerate(range(start, end, FIVE_MINUTES))
            ),
            classes=tuple(
                self._class_result(model, overall[model.name], subject)
                for model in setup.models
                for subject in range(len(setup.subjects(model)))
            ),
            influence=directions(self.overall_influence(), 0, setup.names),
            alerts=self.alerts.results(),
            corrections=setup.corrections,
        )

    def _part(
        self, name: str, totals: Totals, goals: Sequence[BoundGoal], scores: Mapping[str, Scores]
    ) -> Part:
        judged = (each for goal in goals if (each := goal.overall()))
        results = tuple(goal.judge(totals, scores, self.findings) for goal in judged)
        return replace(measured(totals, self.setup.names, self.findings), name=name, goals=results)

    def _class_result(self, model: Model, overall: Scores, subject: int) -> ClassResult:
        origin_s = self.setup.scope.start // FRAMES_PER_SECOND
        return ClassResult(
            model.name,
            self.setup.subjects(model)[subject],
            dict(zip(model.classes, map(number, overall.probability[0, subject]), strict=True)),
            Status(overall.status[0, subject]).name.lower(),
            tuple(
                Stretch(each.start_s + origin_s, each.end_s + origin_s, each.label)
                for each in self.stretches[model.name][subject].stretches()
            ),
            model.classes[-1] if model.episodes else None,
        )

    def overall_scores(self, model: Model) -> Scores:
        return self._vouched(self.scorers[model.name].overall(), model, [self.totals.span])

    def to_judge(self, model: Model, overall: Scores) -> Scores:
        """What the session's goals go by: its episodes' length, and the peak that they reached."""
        finders = [each for each in self.stretches[model.name] if isinstance(each, EpisodeFinder)]
        if not model.episodes:
            return overall
        lasted = np.array(
            [[sum(e.end_s - e.start_s for e in f.episodes()) for f in finders]], float
        )
        # An episode could hide in so much lost time.
        blind = (measure(self.totals, "missing_s") or 0) >= model.episodes.threshold_s
        lasted[(lasted == 0) & (blind | (overall.status != Status.OK))] = np.nan
        peak = self._peaks.get(model.name, overall.probability)
        return Scores(
            np.fmax(peak, overall.probability), overall.log_likelihood, overall.status, lasted
        )

    def overall_influence(self) -> Influence:
        return self._vouched_influence(self.influence.overall(), [self.totals.span])

    def _score(self, update: Update) -> None:
        whole = len(self._unscored) // FRAMES_PER_SECOND
        activity, self._unscored = np.split(self._unscored, [whole * FRAMES_PER_SECOND])
        first = self._second * FRAMES_PER_SECOND
        update.seconds = range(self._second + 1, self._second + whole + 1)
        self._second += whole
        of_everybody, window = jointly(activity), self.setup.settings.window_s * FRAMES_PER_SECOND
        ends = range(first + FRAMES_PER_SECOND, first + len(activity) + 1, FRAMES_PER_SECOND)
        heard = [(end - window, end) for end in ends] if self.findings else ()
        for model in self.setup.models:
            scores = self._vouched(self.scorers[model.name].push(of_everybody), model, heard)
            update.scores[model.name] = self._followed(model, scores)
        update.influence = self._vouched_influence(self.influence.push(of_everybody), heard)
        in_scope = activity[max(self.setup.scope.start - first, 0) :]
        levels, self._unscored_levels = self._unscored_levels, []
        self._latest_scores = update.scores
        update.alerts = self.alerts.push(
            in_scope, levels, update.seconds, update.scores, self.findings
        )

    def _followed(self, model: Model, scores: Scores) -> Scores:
        """Pass new scores to the model's stretches, and add how long an episode has lasted."""
        lasted = [
            finder.push(scores.probability[:, subject], scores.status[:, subject])
            for subject, finder in enumerate(self.stretches[model.name])
        ]
        if not model.episodes:
            return scores
        episode_s = np.array(lasted).T
        if (episode_s > 0).any():
            peak = np.fmax.reduce(scores.probability * (episode_s > 0)[..., None], keepdims=True)
            peak[..., :-1] = np.nan
            self._peaks[model.name] = np.fmax(peak, self._peaks.get(model.name, peak))
        return Scores(scores.probability, scores.log_likelihood, scores.status, episode_s)

    def _void(self, needs: Sequence[Aspect], spans: Sequence[tuple[int, int]]) -> Flags | None:
        """Which of these spans a finding voids; None if it is none of them."""
        if not (relevant := [each for each in self.findings if {*each.voids} & {*needs}]):
            return None
        void = np.array([voided(relevant, needs, *span) is not None for span in spans])
        return void if void.any() else None

    def _vouched(self, scores: Scores, model: Model, spans: Sequence[tuple[int, int]]) -> Scores:
        """`spans` are what each moment's score is about."""
        if (void := self._void(model.needs, spans)) is None:
            return scores
        known = np.where(void, np.nan, 1)[:, None, None]
        status = np.where(void[:, None], np.int8(Status.NOT_MEASURABLE), scores.status)
        return Scores(scores.probability * known, scores.log_likelihood * known, status)

    def _vouched_influence(self, found: Influence, spans: Sequence[tuple[int, int]]) -> Influence:
        void = self._void(_INFLUENCE_NEEDS, spans)
        return found if void is None else found.without(void)


class Phases:
    """`names` are for stepping; with them, and no `given` phases, the first starts at once."""

    def __init__(self, whole: Totals, given: Sequence[Phase], names: Sequence[str]) -> None:
        self._whole, self._names, self._steppable = whole, names, not given
        self._parts = [
            (name, Totals(whole.tally, max(start, whole.start), end)) for name, start, end in given
        ]
        if names and not given:
            self._parts.append((names[0], whole.twin()))

    def step(self, frame: int) -> None:
        """Start the next phase at a frame that has not been labelled yet."""
        if not self._steppable:
            return
        if not self._parts:
            self._parts.append((self._name(0), self._whole.twin()))
        current = self._parts[-1][1]
        if frame > current.start:
            current.close(frame)
            self._parts.append((self._name(len(self._parts)), Totals(current.tally, frame)))

    def spans(self) -> list[Phase]:
        return [Phase(name, totals.start, totals.end) for name, totals in self._parts]

    def heard(self) -> list[tuple[str, Totals]]:
        """Those that the session has reached."""
        return [(name, totals) for name, totals in self._parts if any(totals.frames.values())]

    def _name(self, index: int) -> str:
        return self._names[index] if index < len(self._names) else f"Phase {index + 1}"


def derive(
    record: Record, setup: Setup, on_update: Callable[[Update], object] | None = None
) -> Summary:
    """Every figure of a record. Of `setup` it takes the settings and models."""
    labels, levels = record.labels, record.levels
    settings, scope = replace(setup.settings, names=labels.speakers), Scope(record.start)
    pipeline = Pipeline(
        Setup(settings, setup.models, scope, labels.phases, record.corrections, setup.scores)
    )
    pipeline.findings = labels.findings
    for marker in record.markers:
        pipeline.mark(marker)
    for start in range(0, max(labels.frames, 1), _BLOCK):
        end = start + _BLOCK
        step = pipeline.push if end < labels.frames else pipeline.finish
        own = levels[bisect_left(levels, (start,)) : bisect_left(levels, (end,))]
        update = step(labels.activity(start, end), own)
        if on_update:
            on_update(update)
    return pipeline.summary()
