"""`train --method patterns`: a calibrated logistic regression on counts of timing patterns."""

from functools import cache, cached_property
from typing import Annotated

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import base, patterns
from livedialog.models.base import (
    AT_LEAST_0,
    DIVISOR,
    SUM_TO_1,
    Scores,
    normalised,
    softmax,
)
from livedialog.models.classifier import PairModel
from livedialog.models.oim import ORDERINGS, ForwardScore, InfluenceModel, StepTable
from livedialog.models.patterns import BINS, PATTERNS, SIDE, WIDTH, feature_count
from livedialog.models.quantizer import Quantizer
from livedialog.models.scorer import PeriodScorer, RollingWindow, RunningSum, for_speakers
from livedialog.models.segmenter import PeriodBlock, ScpSegmenter
from livedialog.turns.periods import Periods

# Calibration and limits are known at these seconds of evidence, and blended in between.
EVIDENCE_S = np.array([5.0, 15.0, 45.0, 135.0])
# A conversation is unfamiliar from this probability of the background. With less evidence the
# limit falls in proportion: a class is not shown plainly until the background is ruled out.
_BACKGROUND_LIMIT = 0.3
_FULL_EVIDENCE_S = 40


def margins(log_likelihood: Floats, evidence_s: Floats) -> Floats:
    """How much better each class's influence model fits than the average, in 10 s."""
    centred = log_likelihood - log_likelihood.mean(axis=1, keepdims=True)
    return np.asarray(centred * (10 / (evidence_s[:, None] + 2)))


class Backend(base.Parameters, frozen=True):
    """Inputs are the features, then the margins. Outputs are varieties of the classes."""

    centre: Annotated[Floats, "inputs"]
    scale: Annotated[Floats, "inputs", DIVISOR]
    weights: Annotated[Floats, "inputs outputs"]
    bias: Annotated[Floats, "outputs"]
    # 1 for each output's class; the last column is for a background of other talk.
    members: Annotated[Floats, "outputs with_background", AT_LEAST_0, SUM_TO_1]
    inverse_temperature: Annotated[Floats, "4", AT_LEAST_0]  # at each of EVIDENCE_S
    label_smoothing: base.Share  # of conversations whose timing says nothing about their class
    class_centres: Annotated[Floats, "classes inputs"]  # standardised
    axes: Annotated[Floats, "inputs axes"]  # the directions in which training data varies most
    spreads: Annotated[Floats, "axes", DIVISOR]
    limits: Annotated[Floats, "4 3", DIVISOR]  # of `distances`; beyond, a window is unfamiliar

    def standardise(self, inputs: Floats) -> Floats:
        return (inputs - self.centre) / self.scale

    def logits(self, standard: Floats, evidence_s: Floats) -> Floats:
        """The log-probability of each class and of the background, before calibration."""
        return np.log(self._varieties(standard, evidence_s) @ self.members + 1e-100)

    def class_weights(self, standard: Floats, evidence_s: Floats) -> Floats:
        """(inputs, classes): the weights in force for one conversation."""
        within = normalised(self._varieties(standard, evidence_s) * self.members.T[:-1])
        return self.weights @ within.T

    def _varieties(self, standard: Floats, evidence_s: Floats) -> Floats:
        return softmax(standard @ self.weights * patterns.shrinkage(evidence_s) + self.bias)

    def distances(self, standard: Floats) -> Floats:
        """How far out a conversation lies along the usual axes, off them, and in one feature."""
        along = (standard @ self.axes) ** 2
        off = np.vecdot(standard, standard) - np.add.reduce(along, 1)
        return np.array((along @ self.spreads**-2, off, np.maximum.reduce(standard, 1) ** 2)).T

    def predict(
        self, logits: Floats, distances: Floats, evidence_s: Floats
    ) -> tuple[Floats, Flags]:
        """Each class's probability, and whether the conversation is unfamiliar."""
        weights = base.knot_weights(evidence_s, EVIDENCE_S)
        limit = np.minimum(evidence_s * (_BACKGROUND_LIMIT / _FULL_EVIDENCE_S), _BACKGROUND_LIMIT)
        far = np.logical_or.reduce(distances > weights @ self.limits, 1)
        factor = weights @ self.inverse_temperature
        probability = base.calibrated(logits[:, :-1], factor[:, None], self.label_smoothing)
        return probability, far | (np.exp(logits[:, -1]) > limit)


class PatternClassifier(PairModel, frozen=True, kw_only=True):
    """Its sums have the shape (moments, the window and its recent part, columns).

    The columns are the statistics of `patterns`, then the log-likelihoods by ordering and class.
    """

    quantizer: Quantizer
    influence: tuple[InfluenceModel, ...]
    backend: Backend | None  # none in a file from `train --method oim` of formats 1 and 2

    @property
    def ordered(self) -> bool:
        return self.order is not base.SpeakerOrder.UNORDERED

    @property
    def highest_probability(self) -> float:
        smoothing = self.backend.label_smoothing if self.backend else 0
        return round(1 - smoothing + smoothing / len(self.classes), 4)

    @cached_property
    def steps(self) -> StepTable:
        return StepTable([(self.quantizer, model) for model in self.influence])

    def scorer(self, window_s: int, speakers: int = 2) -> base.Scorer:
        return for_speakers(PatternScorer, self, window_s, speakers)

    def scores(self, sums: Floats) -> Scores:
        log_likelihood, inputs, evidence_s = self.inputs(sums)
        shape = log_likelihood.shape
        probability, unfamiliar = softmax(log_likelihood), np.zeros(shape[:2], bool)
        if backend := self.backend:
            standard = backend.standardise(inputs)
            evidence = backend.logits(standard, evidence_s), backend.distances(standard), evidence_s
            probability, unfamiliar = backend.predict(*evidence)
        probability = normalised(probability.reshape(shape) * self.priors)
        enough = patterns.is_enough(sums[:, 0], sums[:, -1])
        return Scores.of(probability, log_likelihood, unfamiliar.reshape(shape[:2]), enough)

    def inputs(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """The log-likelihoods; for each moment and subject, the inputs and seconds of evidence."""
        count = len(self.classes)
        log_likelihood = self.order.log_likelihood(sums[:, 0, WIDTH:].reshape(-1, 2, count))
        statistics = patterns.by_recency(sums[:, 0, :WIDTH], sums[:, -1, :WIDTH])
        if self.per_person:
            statistics = np.hstack((statistics, patterns.swapped(statistics))).reshape(-1, WIDTH)
        evidence_s = patterns.evidence_s(statistics)
        lead = margins(log_likelihood.reshape(-1, count), evidence_s)
        inputs = np.hstack((patterns.features(statistics, self.ordered), lead))
        return log_likelihood, inputs, evidence_s

    def matrices(self) -> list[base.Matrix]:
        people = self.order.chains if self.ordered else ("talks more", "talks less")
        states, pairs = self.quantizer.state_names, zip(self.classes, self.influence, strict=True)
        return [each for label, model in pairs for each in model.matrices(label, people, states)]

    def sizes(self) -> dict[str, int]:
        count, states = len(self.classes), self.quantizer.states
        inputs = feature_count(self.ordered) + count
        return {"chains": 2, "states": states, "inputs": inputs, "with_background": count + 1}

    def check(self) -> None:
        super().check()
        base.require(
            len(self.influence) == len(self.classes), "each class needs one influence model"
        )


class PatternScorer(PeriodScorer):
    def __init__(self, model: PatternClassifier, window_s: int) -> None:
        super().__init__(ScpSegmenter(model.rules), window_s, model.scores)
        self._model, self._recent = model, RollingWindow(patterns.recent_s(window_s))
        self._changes, self._counts = patterns.ChangeFinder(), RunningSum(WIDTH)
        self._forward = ForwardScore(model.steps)

    def _totals(self, block: PeriodBlock) -> tuple[Floats, Floats]:
        now, seconds, closed = self._window.now, len(block.open), block.closed
        start = block.start + now * FRAMES_PER_SECOND
        changes = self._changes.push(start[1:], block.state[1:])
        ended = Periods(start[:-1], block.length[:closed], block.state[:-1])
        fresh = patterns.count_patterns(
            changes, ended, lambda f: f // FRAMES_PER_SECOND - now, seconds
        )
        talk = np.zeros((WIDTH, seconds))
        cell, talk_s = patterns.talk_time(block.state[block.open], block.length[closed:])
        talk[cell, np.arange(seconds)] = talk_s
        statistics = self._counts.push(fresh.T)[:, 1:], talk
        totals, provisional = (
            np.vstack((own, *scores[:, ORDERINGS].swapaxes(0, 1)))[:, None]
            for own, scores in zip(statistics, self._forward.push(block), strict=True)
        )
        return totals, provisional

    def _in_window(self, totals: Floats) -> Floats:
        return np.hstack((self._window.sums(totals), self._recent.sums(totals)))

    def explain(self, subject: int = 0) -> list[str]:
        model, backend = self._model, self._model.backend
        if backend is None or self._latest is None:
            return []
        probability = model.scores(self._latest).probability[0, subject]
        if not np.ptp(probability) >= base.CLEAR_LEAD:
            return []
        leader, (_, inputs, evidence_s) = probability.argmax(), model.inputs(self._latest)
        standard = backend.standardise(inputs[subject])
        weights = backend.class_weights(standard, evidence_s[[subject]])
        support, found = standard * (weights[:, leader] - weights.mean(axis=1)), []
        for (topic, less, more), cells in _phrases(model.ordered, model.per_person).items():
            # Weights can offset each other, so a pattern must also be typical of the class.
            unusual, typical = standard[cells].sum(), backend.class_centres[leader, cells].sum()
            if unusual * typical > 0:
                found.append((support[cells].sum(), topic, more if unusual > 0 else less))
        found.sort(reverse=True)
        said: dict[str, str] = {}  # one phrase a topic, or they could seem to contradict each other
        for amount, topic, words in found:
            if amount > base.WORTH_SAYING * max(found[0][0], 0):
                said.setdefault(topic, words)
        return list(said.values())[: base.MOST_REASONS]


@cache
def _phrases(ordered: bool, per_person: bool) -> dict[tuple[str, str, str], list[int]]:
    """A topic, its words for less and for more than usual, and the features that they describe."""
    last = feature_count(ordered) - 1
    phrases = {
        ("silence", "little silence", "much silence"): [last],
        ("overlap", "little overlap", "much overlap"): [last - 1],
        ("regularity", "irregular timing", "regular timing"): [last - 2],
        ("share", "evenly shared talk", "one main talker"): [2 * SIDE - 1],
    }
    whose = "than the partner" if per_person else "from the first speaker"
    if ordered:
        phrases["share", f"less talk {whose}", f"more talk {whose}"] = [3 * SIDE - 1]
    for index, pattern in enumerate(PATTERNS):
        for position in range(BINS if pattern.topic else 0):
            noun = pattern.short if position < pattern.first_long_bin else pattern.long
            cell = index * BINS + position
            phrases.setdefault((pattern.topic, f"few {noun}", f"many {noun}"), []).append(cell)
            if ordered:
                words = (pattern.topic, f"fewer {noun} {whose}", f"more {noun} {whose}")
                phrases.setdefault(words, []).append(2 * SIDE + cell)
    return phrases
