"""Fits the two regressions of `conflict`, and its influence models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models import conflict
from livedialog.models.card import Card
from livedialog.models.influence import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.windows import step_table
from livedialog.training.folds import FOLDS, deal_folds
from livedialog.training.regression import fit_logistic
from livedialog.turns.periods import Periods, segment
from recipes.conflict.clips import DEBATES, FRIENDLY, Clip

_RATING_SCALE = 1.5  # a clip rated so counts as 73% a dispute
_FRIENDLY_WEIGHT = 0.2
# The weight of a clip in the second regression, by its source. Lively friends matter most.
_WEIGHTS = {DEBATES: 1 / 3, "paused": 1 / 3, "duel": 0.3, "callfriend": 0.3}
_USUAL_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Measured:
    """An entry for each clip."""

    source: np.ndarray
    debate: np.ndarray
    rating: Floats
    counts: Floats
    quantizer: Quantizer
    periods: list[Periods]
    labels: list[Ints]

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Measured":
        counts, periods = [], []
        for clip in clips:
            activity = conflict.RULES.apply(clip.timings.activity(), len(clip.timings.speakers))
            counts.append(conflict.count_events(conflict.history().push(activity), 6).sum(axis=1))
            found = segment(activity)
            periods.append(replace(found, state=conflict.floor_states(found.state)))
        quantizer = Quantizer.fit(periods)
        labels = [np.append(0, quantizer.joint_labels(p.length, p.state)) for p in periods]
        about = (
            np.array([getattr(c, name) for c in clips]) for name in ("source", "debate", "rating")
        )
        return cls(*about, np.array(counts, float), quantizer, periods, labels)

    def log_likelihood(self, influence: Sequence[InfluenceModel]) -> Floats:
        table = step_table(influence)[:, :, 0]
        return np.array([table[labels[:-1], labels[1:]].sum(axis=0) for labels in self.labels])

    def fit(self, training: Flags) -> conflict.ConflictModel:
        rated = training & np.isin(self.source, (DEBATES, "paused"))
        flat, dispute = (
            InfluenceModel.fit(
                [self.quantizer.sequence(self.periods[i]) for i in np.flatnonzero(rated & side)],
                self.quantizer.states,
            )
            for side in (self.rating < 0, self.rating >= 0)
        )
        inputs = conflict.regression_inputs(self.counts, self.log_likelihood((flat, dispute)))
        mean, spread = inputs[training].mean(axis=0), inputs[training].std(axis=0)
        standard, high = (inputs - mean) / spread, expit(self.rating / _RATING_SCALE)
        rating = fit_logistic(
            np.tile(standard[rated], (2, 1)),
            np.repeat([0, 1], rated.sum()),
            np.append(1 - high[rated], high[rated]) / 60,
        )
        weight = np.array([_WEIGHTS.get(source, _USUAL_WEIGHT) for source in self.source])
        weight *= np.where(rated, high**2, 1) / 6
        contest = fit_logistic(
            standard[training], np.isfinite(self.rating[training]).astype(int), weight[training]
        )
        weights = np.stack((rating[0], contest[0]), axis=1) / spread[:, None, None]
        bias = np.stack((rating[1], contest[1])) - np.tensordot(mean, weights, 1)
        parts = (self.quantizer, (flat, dispute), weights, bias, _FRIENDLY_WEIGHT, Card())
        return conflict.ConflictModel("conflict", ("flat", "dispute"), *parts)

    def by_debate(self) -> Iterator[tuple[Flags, conflict.ConflictModel]]:
        """For each of five folds of debates: its clips, and a model fitted without them."""
        names, debate = np.unique(self.debate, return_inverse=True)
        fold = np.append(-1, deal_folds(np.arange(len(names) - 1), seed=0))[debate]
        for left_out in range(FOLDS):
            yield fold == left_out, self.fit(fold != left_out)

    def by_corpus(self) -> Iterator[tuple[Flags, conflict.ConflictModel]]:
        """For each friendly corpus: its clips, and a model fitted without them."""
        for corpus in FRIENDLY:
            yield self.source == corpus, self.fit(self.source != corpus)
