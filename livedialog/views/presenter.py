"""The one presenter: goals, scores, influence and alerts in the words that every view uses."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from livedialog.engine.goals import AlertResult, GoalResult, describe, resolve
from livedialog.engine.summary import ClassResult, Direction
from livedialog.engine.updates import Setup
from livedialog.turns.measures import MEASURES, Figure, Unit, unit_of
from livedialog.views import wording

if TYPE_CHECKING:
    from livedialog.session.state import Reading, State

_WEAK, _STRONG = 0.3, 0.5  # influence
_METER_FLOOR_DB = -70
_MOST_EPISODES = 5
_OUTCOMES = {"met": "met", "above": "missed", "below": "missed"}
SCORED = ("ok", "unfamiliar")  # with any other status, a model has nothing to say
_NO_SCORE = {
    "too_little": "too little talk to tell",
    "unfamiliar": "unlike its training data",
    "not_applicable": "does not apply to a group",
    "not_measurable": "cannot be measured from this input",
}


class GoalCard(NamedTuple):
    title: str
    value: str  # "-" without one
    bounds: str  # between what it lies, if that is not certain
    verdict: str  # as in summary.json
    cue: str  # without a verdict, the reason
    band: str
    lately: str = ""  # the recent value, if that misses a band which the total meets

    @property
    def outcome(self) -> str:
        return _OUTCOMES.get(self.verdict, "")

    @property
    def is_known(self) -> bool:
        return self.value != wording.NOT_MEASURED

    @property
    def figure(self) -> str:
        return self.value + f" ({self.bounds})" * bool(self.bounds)

    def line(self, reason: bool = True) -> str:
        if not self.is_known:
            return f"{self.title}: {self.cue if reason else 'not measured'}"
        outcome = f", {self.outcome or self.cue} (target: {self.band})" * bool(self.band)
        return f"{self.title}: {self.figure}{outcome}"


@lru_cache(maxsize=64)
def goal_card(goal: GoalResult, digits: int = 0) -> GoalCard:
    """`digits` are more or fewer decimals than usual. A miss gets as many as show it."""
    measure, limits = goal.measure, (goal.at_least, goal.at_most)
    value = wording.written(measure, goal.value, digits)
    as_limit = value in (wording.written(measure, each, digits) for each in limits)
    if goal.missed and goal.value is not None and as_limit and digits < 3:
        return goal_card(goal, digits + 1)
    between = wording.bounds(measure, Figure(goal.value, goal.bounds), digits)
    if goal.value is None and between:
        value, between = between, ""
    band = wording.band(measure, *limits)
    return GoalCard(goal.title, value, between, goal.verdict, goal.cue, band)


def live_goal_card(total: GoalResult, recent: GoalResult) -> GoalCard:
    card, has_slipped = goal_card(total, -1), total.verdict == "met" and recent.missed
    return card._replace(lately=f"but lately {goal_card(recent, -1).value}" * has_slipped)


def gauge(goal: GoalResult) -> list[float | None]:
    """The two ends of a goal's band, and its value, from 0 to 1 on a scale that stands still."""
    limits = [each for each in (goal.at_least, goal.at_most) if each is not None]
    unit, reach = unit_of(goal.measure), (limits[-1] - limits[0] or abs(limits[0]) or 1)
    least, most = max(limits[0] - reach, unit.least), limits[-1] + reach
    least, most = (0, 1) if unit is Unit.SHARE else (min(least, most - reach), most)
    places = goal.at_least, goal.at_most, goal.value
    return [None if x is None else _clipped((x - least) / (most - least)) for x in places]


def meter(level_db: float) -> float:
    """How full a microphone's meter is, from 0 to 1."""
    return _clipped(1 - level_db / _METER_FLOOR_DB)


def _clipped(share: float) -> float:
    return round(min(max(share, 0), 1), 3)


def says_something(measure: str, figure: Figure) -> bool:
    """Missing time is worth a word only if there is some."""
    return bool(figure.value) if measure == "missing_s" else figure != Figure()


@lru_cache(maxsize=32)
def column(measure: str, figures: tuple[Figure, ...]) -> tuple[str, ...]:
    """A measure's label, then each person's figure in brief; nothing if nobody has one."""
    if not any(says_something(measure, each) for each in figures):
        return ()
    return MEASURES[measure].label, *(wording.written(measure, e.value, -1) for e in figures)


def shown_models(setup: Setup) -> set[str]:
    """With goals, only the models that a goal or an alert uses."""
    settings, models = setup.settings, setup.models
    used = (resolve(rule, models)[0] for rule in (*settings.goals, *settings.alerts))
    return {model.name for model in (used if settings.goals else models) if model}


def readings(state: "State") -> list["Reading"]:
    """Those that have something to say. A model that falls silent stays for a while."""
    return [each for each in state.readings if each.status == "unfamiliar" or any(each.history)]


def classes(reading: "Reading") -> list[tuple[str, float]]:
    """Each one's label and probability; none without a score."""
    labels = [*reading.classes]
    if reading.has_episodes and len(labels) == 2:  # the calm class's name may say little
        labels[0] += f" (no {labels[1]})"
    return [*zip(labels, reading.history[-1], strict=False)]


def resemblance(probabilities: Mapping[str, float | None], status: str) -> str:
    if status != "ok":
        return _NO_SCORE[status]
    value, label = max((value or 0, label) for label, value in probabilities.items())
    return f"resembles {label} ({wording.probability(value)})"


def overall(result: ClassResult) -> str:
    """A model's word on a whole session. One episode matters, however calm the rest was."""
    if result.episode_class is None or not (result.episodes or result.status == "ok"):
        return resemblance(result.probabilities, result.status)
    if not result.episodes:
        return f"no episode of {result.episode_class}"
    spans = [wording.span(each.start_s, each.end_s) for each in result.episodes]
    return f"{result.episode_class} from {wording.some(spans, _MOST_EPISODES)}"


def influence_words(directions: Sequence[Direction]) -> str:
    """Nothing if it is not known. A direction is named only where it beats the other clearly."""
    verdicts = {each.verdict or "linked" * bool(each.beats_chance) for each in directions}
    if "not_measurable" in verdicts or all(each.gain is None for each in directions):
        return ""
    if more := [each for each in directions if each.verdict == "more"]:
        said = (f"{each.target} responds more to {each.source}" for each in more)
        return f"{'; '.join(said)} than the reverse"
    if "linked" not in verdicts:
        return "nobody clearly responds to another's timing"
    known = [each for each in directions if each.strength is not None]
    return f"they respond to each other's timing {_degree(known) * (len(known) == 2)}".strip()


def _degree(directions: Sequence[Direction]) -> str:
    """Of their mean strength. One is named only if the estimate is clear of its limit."""
    strength = sum(each.strength or 0 for each in directions) / max(len(directions), 1)
    error = sum(each.strength_error or 0 for each in directions) / max(len(directions), 1)
    return "strongly" if strength - error >= _STRONG else "weakly" * (strength + error < _WEAK)


def links(directions: Sequence[Direction], names: Sequence[str]) -> list[list[Direction | None]]:
    """The influence matrix, in which a row responds to a column."""
    found = {(each.target, each.source): each for each in directions}
    return [[found.get((target, source)) for source in names] for target in names]


def link_words(link: Direction) -> str:
    return (_degree([link]) or "clearly") if link.beats_chance else "not clearly"


def alert_lines(alerts: Sequence[AlertResult]) -> list[str]:
    def outcome(alert: AlertResult) -> str:
        if alert.value is None:
            return "could not be measured"
        return f"was {wording.limit(alert.measure, alert.value) if alert.measure else alert.value}"

    return [f"alert: {describe(e.alert, e.speaker)}: {outcome(e)}" for e in alerts if e.raised]
