"""Fits `setting` by maximum likelihood, and calibrates it on corpora that were left out.

Fitting the classes against each other does worse here: it learns how each corpus was marked.
"""

from functools import cache

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize

from livedialog.arrays import Floats, Ints
from livedialog.models.base import Calibration, Status, normalised
from livedialog.models.classifier import Classifier, Variety
from livedialog.models.oim import HEARD
from livedialog.models.quantizer import DurationEdges
from livedialog.training.calibration import balanced
from livedialog.training.oim_fitting import classifier, clip_sums, least_fit, maximum_likelihood
from livedialog.training.study import Example, Recipe, Study
from livedialog.turns.smoothing import TimingRules
from recipes.setting.corpora import INSTRUCTION, REAL

# Pauses under 0.8 s are bridged, because transcribers differ most in those.
RECIPE = Recipe(rules=TimingRules(min_pause=80, min_speech=8), most_clips=8000)
_EDGES = (50, 100, 200, 400)  # frames
_LONGEST_SILENCE = 80
# Slow task talk between adults is a variety of its own, or it would be taken for adult-child.
_SLOW_WEIGHT = -1.5


class Fitter:
    def __init__(self, examples: list[Example]) -> None:
        study = self.study = Study(examples, RECIPE).in_pieces(_EDGES[-1], _LONGEST_SILENCE)
        self._counts = study.symbol_steps(DurationEdges(_EDGES, _EDGES))
        self.classes = study.classes[:-1]
        self._group = np.array([example.group for example in examples])
        self._real = np.array([each.timings.name == REAL for each in examples])
        self._uncalibrated = cache(self._fit)

    def model(self, left_out: str = "") -> Classifier:
        """Fitted without one source, and calibrated on each of the others, left out in turn."""
        study, parts = self.study, []
        for source in sorted(set(self._group[self._real]) - {left_out}):
            clips = (self._real & (self._group == source))[study.clip_example]
            model = self._uncalibrated(source)
            sums = clip_sums(model, [self._counts[clips]] * len(model.varieties))
            scores = model.scores(sums)
            found = scores.log_likelihood[:, 0], sums[:, HEARD, 0], study.clip_label[clips]
            parts.append(
                [x[scores.status[:, 0] == Status.OK] for x in (*found, study.clip_seconds[clips])]
            )
        scores, periods, label, seconds = map(np.concatenate, zip(*parts, strict=True))
        return replace(
            self._uncalibrated(left_out),
            calibration=_calibration(scores, label, balanced(label, seconds)),
            least_fit=least_fit(scores, periods, label, seconds),
        )

    def _fit(self, left_out: str) -> Classifier:
        durations, count = DurationEdges(_EDGES, _EDGES), len(self.classes)
        training = self._group != left_out
        totals = self.study.members(training) @ self._counts
        *models, slow = maximum_likelihood(totals, durations, shared=True)
        varieties = [Variety(label, durations, model) for label, model in enumerate(models)]
        task = self.classes.index(INSTRUCTION)
        varieties.insert(task + 1, Variety(task, durations, slow, _SLOW_WEIGHT, "slow adults"))
        model = classifier(self.study, training, varieties)
        return replace(
            model, name="setting", classes=self.classes, priors=normalised(np.ones(count))
        )


def _calibration(scores: Floats, label: Ints, weight: Floats) -> Calibration:
    """By the Brier score. Log loss would let a corpus that is sure and wrong flatten all others."""
    truth = np.eye(scores.shape[1])[label]

    def brier(logs: Floats) -> float:
        probability = Calibration(*np.exp(logs)).probability(scores, np.ones(scores.shape[1]))
        return weight @ ((probability - truth) ** 2).sum(axis=1)

    return Calibration(*np.exp(minimize(brier, np.log([3, 0.02])).x).tolist())
