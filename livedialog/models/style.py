"""A person's turn-taking style, scored live by the likelihood ratio of semi-Markov models.

The likelihoods of one minute are far too sure of themselves, because a person varies from minute to
minute. So they are calibrated, as those of the influence models are.
"""

from functools import cached_property
from typing import Annotated

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.models import base
from livedialog.models.base import ABOVE_0, SUM_TO_1, Matrix, Scorer, Scores, Status, require
from livedialog.models.scorer import PeriodScorer, RunningSum, for_speakers
from livedialog.models.segmenter import PeriodBlock, ScpSegmenter
from livedialog.models.semi_markov import (
    COUNT,
    OTHER,
    OVERLAP,
    RULES,
    SECONDS,
    SELF,
    STATE_NAMES,
    STATES,
    SemiMarkov,
    contexts,
    period_statistics,
)
from livedialog.turns.activity import NO_ACTIVITY

# Sums have the shape (moments, speakers, states, columns). The columns are the COUNT and the
# SECONDS of a state's periods, and then what those periods add to each style's log-likelihood.
STYLES = slice(2, None)
_PERSPECTIVES = np.array([[0, 1, 2, 3, 4], [0, 2, 1, 3, 4]])  # a state as each one sees it
_FEWEST_SECONDS, _FEWEST_SECONDS_EACH, _FEWEST_ENTRIES = 10, 1, 4
_ROUNDING = 1e-6  # must not decide a figure that lies on its limit
_PERIODS = ("silences", "stretches of talk", "stretches of listening", "overlaps")


def rates(sums: Floats) -> Floats:
    """The share of time in each state, then its entries a second."""
    heard_s = np.maximum(np.add.reduce(sums[..., SECONDS], -1, keepdims=True), 1)
    return np.asarray(np.concatenate((sums[..., SECONDS], sums[..., COUNT]), axis=-1) / heard_s)


def is_dialog(sums: Floats) -> Flags:
    """Whether enough was heard, both people spoke, and the state changed a few times."""
    seconds, whole = sums[..., SECONDS], np.add.reduce(sums, -2)
    quieter = np.minimum(seconds[..., SELF], seconds[..., OTHER]) + seconds[..., OVERLAP]
    return np.asarray(
        (whole[..., SECONDS] > _FEWEST_SECONDS - _ROUNDING)
        & (quieter > _FEWEST_SECONDS_EACH - _ROUNDING)
        & (whole[..., COUNT] >= _FEWEST_ENTRIES)
    )


class StyleBackend(base.Parameters, frozen=True):
    """Only in files of formats 1 and 2: a regression on the rates, by the seconds heard."""

    seconds: Annotated[Floats, "amounts"]
    usual: Annotated[Floats, "amounts 8"]
    limits: Annotated[Floats, "amounts 2 8"]  # the range of the training windows
    weights: Annotated[Floats, "amounts 8 classes"]
    bias: Annotated[Floats, "amounts classes"]
    familiar: Annotated[Floats | None, "2 8"] = None  # a wider range of the familiar

    def predict(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """The probabilities, and the lowest and highest rates that are familiar."""
        shares = base.knot_weights(sums[..., SECONDS].sum(axis=-1), self.seconds)
        low, high = shares @ self.limits[:, 0], shares @ self.limits[:, 1]
        # The regression knows nothing beyond the limits, and must not grow surer there.
        inside = rates(sums).clip(low, high)
        logits = np.einsum("...ar,ark->...ak", inside[..., None, :] - self.usual, self.weights)
        if self.familiar is not None:
            low, high = np.minimum(low, self.familiar[0]), np.maximum(high, self.familiar[1])
        return base.softmax(np.einsum("...a,...ak->...k", shares, logits + self.bias)), low, high

    def check(self) -> None:
        require((np.diff(self.seconds, prepend=0) > 0).all(), "seconds must rise")


class StyleModel(base.Model, frozen=True, kw_only=True):
    styles: Annotated[tuple[SemiMarkov, ...], "classes"]
    priors: Annotated[Floats | None, "classes", ABOVE_0, SUM_TO_1] = None
    familiar: Annotated[Floats | None, "2 8"] = None  # outside these rates, a window is unfamiliar
    calibration: base.Calibration = base.Calibration()
    backend: StyleBackend | None = None  # in place of the three above

    @property
    def highest_probability(self) -> float:
        return 1.0 if self.priors is None else self.calibration.ceiling(self.priors)

    @cached_property
    def weights(self) -> Floats:
        """What a period adds: (statistic, column, state, speaker, its context and state)."""
        own = np.stack([style.weights for style in self.styles], axis=-1)
        own = np.concatenate((np.broadcast_to(np.eye(3, 2), (*own.shape[:3], 2)), own), axis=-1)
        digits = max(self.styles[0].history, 1)
        table = np.zeros((*own.shape[2:], STATES, 2, len(own), STATES + 1))  # MISSING adds nothing
        for speaker, seen in enumerate(_PERSPECTIVES):
            context = np.ravel_multi_index(np.ix_(*[seen] * digits), [STATES + 1] * digits).ravel()
            for joint, state in enumerate(seen[:STATES]):
                table[..., state, speaker, :, joint] = own[context, state].transpose(1, 2, 0)
        return table.reshape(*table.shape[:4], -1)

    def scores(self, sums: Floats) -> Scores:
        scores = np.add.reduce(sums[..., STYLES], -2)
        if self.backend:
            probability, low, high = self.backend.predict(sums)
        else:
            assert self.priors is not None and self.familiar is not None
            probability = self.calibration.probability(scores, self.priors)
            low, high = self.familiar
        found = rates(sums)
        outside = np.maximum.reduce(np.maximum(low - found, found - high), -1) > _ROUNDING
        return Scores.of(probability, scores, outside, is_dialog(sums))

    def scorer(self, window_s: int, speakers: int = 2) -> Scorer:
        return for_speakers(StyleScorer, self, window_s, speakers)

    def matrices(self) -> list[Matrix]:
        if self.styles[0].history > 1:
            return []  # a row for every history is too much to read
        shown = []
        for label, style in zip(self.classes, self.styles, strict=True):
            seconds = style.shape * style.scale * (style.transition > 0)
            for what, table in (("probability", style.transition), ("mean seconds", seconds)):
                title = f"{label}: {what} of each column after each row (AI: this person alone)"
                shown.append(Matrix(title, STATE_NAMES, STATE_NAMES, table[:STATES]))
        return shown

    def check(self) -> None:
        require(len({style.history for style in self.styles}) == 1, "styles must share a history")
        calibrated = self.priors is not None and self.familiar is not None
        require(self.backend or calibrated, "it needs priors and familiar")


class StyleScorer(PeriodScorer):
    """Windows end `RULES.delay` frames before their second, so nothing waits for the 2 s rule.

    The log-likelihood covers the periods that end in the window, the last one closed at its end.
    """

    def __init__(self, model: StyleModel, window_s: int) -> None:
        super().__init__(ScpSegmenter(RULES), window_s, model.scores)
        self._model, self._sum = model, RunningSum(*model.weights.shape[1:4])
        self._recent = NO_ACTIVITY  # the states of the last closed periods, as history for the next

    def _totals(self, block: PeriodBlock) -> tuple[Floats, Floats]:
        history, known = self._model.styles[0].history, len(self._recent)
        states = np.concatenate((self._recent, block.state))
        self._recent = states[-history - 2 : -1]
        cell = (contexts(states, history) * (STATES + 1) + states % (STATES + 1))[known:]
        weights = self._model.weights.take(cell[block.which], -1)
        added = np.einsum("x...n,xn->...n", weights, period_statistics(block.length))
        totals = self._sum.push(added[..., : block.closed]).take(block.open, -1)
        # Entries and seconds count as they happen, so they also leave the window as they came.
        provisional = added[..., block.closed :]
        totals[: STYLES.start] += provisional[: STYLES.start]
        provisional[: STYLES.start] = 0
        return totals, provisional

    def explain(self, subject: int = 0) -> list[str]:
        if self._latest is None:
            return []
        scores, sums = self._model.scores(self._latest), self._latest[0, subject]
        if scores.status[0, subject] == Status.TOO_LITTLE:
            return []
        leader, runner_up = (-scores.probability[0, subject]).argsort()[:2]
        lead = sums[:, STYLES.start + leader] - sums[:, STYLES.start + runner_up]
        styles = [self._model.styles[each] for each in (leader, runner_up)]
        usual_s = np.mean([(style.shape * style.scale)[-1] for style in styles], axis=0)
        long = sums[:, SECONDS] > usual_s * sums[:, COUNT]
        strongest = [state for state in (-lead).argsort()[: base.MOST_REASONS] if lead[state] > 0]
        return [f"{'long' if long[state] else 'short'} {_PERIODS[state]}" for state in strongest]
