"""Classifies a conversation by the forward scores of observed influence models.

    activity - SCP segmenter - duration states - an OIM's forward score - calibration - probability

A class has one influence model, or several varieties of which the likeliest counts. Its running
score is what scores.csv logs, and with the priors and the calibration it gives the probability.
"""

from collections import defaultdict, deque
from functools import cache, cached_property
from typing import Annotated

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import base, oim
from livedialog.models.base import Comparison, Matrix, Scorer, Scores, SpeakerOrder, require
from livedialog.models.oim import HEARD, LOST, ORDERINGS, InfluenceModel, StepTable
from livedialog.models.quantizer import DurationEdges
from livedialog.models.scorer import PeriodScorer, for_speakers
from livedialog.models.segmenter import PeriodBlock, ScpSegmenter
from livedialog.turns.activity import MISSING, SILENCE, Activity
from livedialog.turns.smoothing import TimingRules
from livedialog.validation import between

SPARE_PERIODS = 10  # allowed for in `least_fit`, as a few odd ones mean little
_FEWEST_EVENTS = np.array([[1], [1], [4]]) - 0.5  # periods of each speaker's talk, and changes
_MOST_VARIETIES = 100
_OVERLAP = 3

Frames = Annotated[int, between(0, 60 * FRAMES_PER_SECOND)]


class PairModel(base.Model, frozen=True, kw_only=True):
    """What the models that `train` makes have in common."""

    order: SpeakerOrder
    rules: TimingRules
    priors: Annotated[Floats, "classes", base.ABOVE_0, base.SUM_TO_1]

    @property
    def per_person(self) -> bool:
        return self.order is SpeakerOrder.PER_PERSON

    def check(self) -> None:
        lengths, most = (self.rules.min_pause, self.rules.min_speech), base.LONGEST_RULE
        require(0 <= min(lengths) <= max(lengths) <= most, f"rules are 0 to {most}")


class Variety(base.Parameters, frozen=True):
    """One way in which a class can sound."""

    label: int  # the class's index
    durations: DurationEdges
    influence: InfluenceModel
    log_weight: Annotated[float, between(-1e6, 0)] = 0.0  # added to its log-likelihood
    name: str = ""

    def sizes(self) -> dict[str, int]:
        return {"chains": 2, "states": self.durations.states}


class Classifier(PairModel, frozen=True, kw_only=True):
    varieties: tuple[Variety, ...]  # in the order of their classes, each one's main one first
    longest_period: Frames = 0  # see ScpSegmenter
    longest_silence: Frames = 0
    skips_silence: bool = False  # see StepTable
    calibration: base.Calibration = base.Calibration()
    # With a lower log-likelihood a period, under every class, a conversation is unfamiliar.
    least_fit: Annotated[float, between(-1e6, 0)] = -1e6
    of_groups: bool = False  # whether any number of speakers share its chains, or it needs a pair

    @property
    def highest_probability(self) -> float:
        return self.calibration.ceiling(self.priors)

    @cached_property
    def steps(self) -> StepTable:
        models = [(variety.durations, variety.influence) for variety in self.varieties]
        return StepTable(models, self.skips_silence)

    @cached_property
    def log_weights(self) -> Floats:
        return np.array([variety.log_weight for variety in self.varieties])

    @cached_property
    def labels(self) -> Ints:
        return np.array([variety.label for variety in self.varieties])

    @cached_property
    def first_varieties(self) -> Ints:
        return self.labels.searchsorted(range(len(self.classes)))

    def scorer(self, window_s: int, speakers: int = 2) -> Scorer:
        if self.of_groups:
            return ClassScorer(self, self.window_s or window_s, speakers)
        return for_speakers(ClassScorer, self, window_s, speakers)

    def scores(self, sums: Floats) -> Scores:
        """From the sums of a `ForwardScore`: (moments, ORDERINGS and counts, varieties)."""
        varieties = self.order.log_likelihood(sums[:, ORDERINGS]) + self.log_weights
        scores = np.maximum.reduceat(varieties, self.first_varieties, axis=2)
        floor = self.least_fit * (sums[:, HEARD, :1] + SPARE_PERIODS)
        unfamiliar = np.maximum.reduce(scores, 2) < floor
        probability = self.calibration.probability(scores, self.priors)
        return Scores.of(probability, scores, unfamiliar, is_enough(sums, self.of_groups))

    def matrices(self) -> list[Matrix]:
        return [matrix for variety in self.varieties for matrix in self.matrices_of(variety)]

    def matrices_of(self, variety: Variety) -> list[Matrix]:
        label = self.classes[variety.label] + f" ({variety.name})" * bool(variety.name)
        return variety.influence.matrices(label, self.order.chains, variety.durations.state_names)

    def check(self) -> None:
        super().check()
        count, labels = len(self.classes), [variety.label for variety in self.varieties]
        complete = set(labels) == set(range(count)) and labels == sorted(labels)
        require(complete, "each class needs its varieties, in the order of the classes")
        require(len(labels) <= _MOST_VARIETIES, f"over {_MOST_VARIETIES} varieties")
        require(not self.of_groups or self.order == "unordered", "a group has no order")


def is_enough(sums: Floats, of_groups: bool = False) -> Flags:
    """Of a pair: both spoke and the state changed a few times. Of a group: most was heard."""
    if of_groups:
        return np.asarray(sums[:, HEARD, 0] > sums[:, LOST, 0] + 0.5)
    events = sums[:, oim.FIRST_TALKS : oim.CHANGES + 1, :1]
    return np.asarray(np.logical_and.reduce(events > _FEWEST_EVENTS, 1)[:, 0])


class ClassScorer(PeriodScorer):
    def __init__(self, model: Classifier, window_s: int, speakers: int = 2) -> None:
        longest = model.longest_period, model.longest_silence
        segmenter = ScpSegmenter(model.rules, speakers, *longest, two_chains=True)
        super().__init__(segmenter, window_s, model.scores)
        self._model, self._forward = model, oim.ForwardScore(model.steps)
        # For the reasons: the latest blocks' steps, with the frame at which each was taken.
        self._recent: deque[tuple[Ints, Ints]] = deque(maxlen=window_s)
        self._counts = np.zeros(model.steps.amounts.shape[1])  # of each step, in the whole session

    def push(self, activity: Activity) -> Scores:
        first, scores = self._window.now * FRAMES_PER_SECOND, super().push(activity)
        if len(self._forward.frames):
            self._recent.append((self._forward.frames + first, self._forward.steps))
            np.add.at(self._counts, self._forward.steps, 1.0)
        return scores

    def _totals(self, block: PeriodBlock) -> tuple[Floats, Floats | float]:
        totals, provisional = self._forward.push(block)
        # Where periods are cut short, no score needs to wait for the open one.
        return totals, 0 if self._model.longest_period else provisional

    def overall(self) -> Scores:
        """A model with a window of its own scores a longer session as its mean window."""
        sums, window = self.overall_sums(), self._window
        heard, lost = sums[0, HEARD, 0], self._forward.sum.total[0, LOST, 0]
        heard_s, sums[:, LOST] = window.now * heard / max(heard + lost, 1), lost
        if self._model.window_s and heard_s > window.seconds:
            sums[:, ORDERINGS] *= window.seconds / heard_s
            sums[:, LOST] = 0  # so much is worth a score, however much more was lost
        return self._model.scores(sums)

    def explain(self, subject: int = 0) -> list[str]:
        """The kinds of transition that add most to the leader's lead over the runner-up."""
        if not (ranked := self._ranked(subject, base.CLEAR_LEAD)) or not self._recent:
            return []
        model, table, window = self._model, self._model.steps, self._window
        frames, steps = map(np.hstack, zip(*self._recent, strict=True))
        steps = steps[:, frames >= (window.now - window.seconds) * FRAMES_PER_SECOND]
        (order, leader), (rival_order, rival) = ranked[:2]
        rival = model.first_varieties[model.labels[rival]]  # the one that is typical of its class
        gains = table.amounts[order, steps[leader]] - table.amounts[rival_order, steps[rival]]
        names = _transition_names(model.varieties[leader].durations, model.order, subject)
        lead: dict[str, float] = defaultdict(float)
        for step, gain in zip(steps[leader] - table.first_steps[leader], gains, strict=True):
            lead[names[step]] += gain
        lead[""] = 0
        strongest = sorted(lead.items(), key=lambda item: -item[1])[: base.MOST_REASONS]
        return [name for name, gain in strongest if gain > base.WORTH_SAYING * strongest[0][1]]

    def compare(self, subject: int = 0) -> Comparison | None:
        if not (ranked := self._ranked(subject, 0)):
            return None
        model, table, (order, index) = self._model, self._model.steps, ranked[0]
        variety = model.varieties[index]
        counts = np.split(self._counts * (table.amounts[0] != 0), table.first_steps[1:, 0])[index]
        labels = variety.durations.symbol_labels[:, :: -1 if order else 1]
        own = InfluenceModel.of_counts(counts, labels)
        session = own.matrices("this session", model.order.chains, variety.durations.state_names)
        return Comparison(model.classes[variety.label], session, model.matrices_of(variety))

    def _ranked(self, subject: int, least_lead: float) -> list[tuple[int, int]]:
        """The ordering and the variety behind each class's latest score, the leader first."""
        model = self._model
        if self._latest is None:
            return []
        probability = model.scores(self._latest).probability[0, subject]
        if not np.ptp(probability) >= least_lead:
            return []
        scores = self._latest[0, ORDERINGS] + model.log_weights
        if model.order is not SpeakerOrder.UNORDERED:
            scores[1 - subject] = -np.inf
        own = (np.where(model.labels == each, scores, -np.inf) for each in (-probability).argsort())
        return [divmod(int(each.argmax()), len(model.labels)) for each in own]


@cache
def _transition_names(durations: DurationEdges, order: SpeakerOrder, subject: int) -> list[str]:
    """Plain words for each step between symbols; none for a step to or from a missing span."""
    # The later half of the durations count as long.
    long = durations.symbol_labels[:, 0] % durations.components >= durations.components / 2
    whose = ["", ""]
    if order is not SpeakerOrder.UNORDERED:
        whose = [f" by the {chain}" for chain in order.chains][:: -1 if subject else 1]
    steps = zip(*oim.step_states(durations), np.tile(long, len(long)), strict=True)
    return [_transition_name(*step, whose) for step in steps]


def _transition_name(before: int, after: int, long: bool, whose: list[str]) -> str:
    size = "long" if long else "short"
    if MISSING in (before, after):
        return ""
    if after == SILENCE:
        return "long silences" if long or before == SILENCE else "short silences"
    if after == _OVERLAP:
        if before == SILENCE:
            return "starts at the same time"
        return "overlap that goes on" if before == _OVERLAP else f"{size} overlaps"
    if before == after:
        return f"unbroken talk{whose[after - 1]}"
    if before == SILENCE:
        return f"{size} phrases{whose[after - 1]}"
    what = "talking on after overlap" if before == _OVERLAP else "replies with no gap"
    return what + whose[after - 1]
