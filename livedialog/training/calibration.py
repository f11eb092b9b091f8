"""Calibrates held-out scores: a temperature, and a share of cases that timing says nothing of."""

import numpy as np
from scipy.optimize import minimize

from livedialog.arrays import Floats, Ints
from livedialog.models.base import Calibration, normalised

_MAX_INVERSE_TEMPERATURE = 20  # in units of the usual spread of a case's logits
_MAX_SMOOTHING = 0.99
_STIFFNESS = 1e-4


def balanced(label: Ints, seconds: Ints | int = 0) -> Floats:
    """Weights that sum to 1, with an equal share for each class at each length of clip."""
    kind = np.unique(seconds * (label.max() + 1) + label, return_inverse=True)[1]
    return normalised(1 / np.bincount(kind)[kind])


def _smoothing_range(recordings: int) -> tuple[float, float]:
    """So many recordings, all told right, show only that errors are rarer than this (Platt)."""
    return (1 / (recordings + 2), _MAX_SMOOTHING) if recordings else (0, 0)


class _LogLoss:
    """Of logits (cases, classes), which are NaN for a class that a case cannot have."""

    def __init__(self, logits: Floats, label: Ints, weight: Floats, priors: Floats | float) -> None:
        # Classes come first, as sums over few of them are several times faster so.
        self._priors = normalised(np.isfinite(logits) * priors).T.copy()
        self._behind = np.nan_to_num(logits.T - np.nanmax(logits, axis=1)).copy()
        self._truth, self._weight = (label, np.arange(len(label))), normalised(weight)
        self.spread = 1e-3 - self._weight @ self._behind.min(axis=0)

    def __call__(self, factor: Floats, smoothing: float) -> tuple[float, Floats, float]:
        """The loss; its slope in each case's inverse temperature, and in the label smoothing."""
        odds, prior = np.exp(self._behind * factor) * self._priors, self._priors[self._truth]
        odds /= odds.sum(axis=0)
        sure = odds[self._truth]
        probability = (1 - smoothing) * sure + smoothing * prior + 1e-12
        pull = self._weight / probability
        short = (odds * self._behind).sum(axis=0) - self._behind[self._truth]
        value = -self._weight @ np.log(probability)
        return value, (1 - smoothing) * pull * sure * short, pull @ (sure - prior)


def fit_temperature(
    scores: Floats, label: Ints, weight: Floats, priors: Floats | float = 1, recordings: int = 0
) -> tuple[float, Calibration]:
    """The least log loss of held-out scores, and the calibration that gives it.

    Without the number of `recordings` that they come from, it has no label smoothing.
    """
    log_loss, size = _LogLoss(scores, label, weight, priors), np.abs(scores.max(axis=1))
    units = log_loss.spread * np.array([1, 1 / (normalised(weight) @ size + 1e-3)])

    def loss(free: Floats) -> tuple[float, Floats]:
        fixed, slope = np.exp(free[:2]) * units
        factor = 1 / (fixed + slope * size)
        value, by_factor, by_smoothing = log_loss(factor, free[2])
        warmer = -by_factor * factor**2
        return value, np.array((fixed * warmer.sum(), slope * warmer @ size, by_smoothing))

    bounds = (-np.log(_MAX_INVERSE_TEMPERATURE), 6), (-9, 6), _smoothing_range(recordings)
    best = minimize(loss, np.array([-1, -1, bounds[2][0]]), jac=True, bounds=bounds, tol=1e-6)
    return best.fun, Calibration(*np.append(np.exp(best.x[:2]) * units, best.x[2]).tolist())


def fit_at_knots(
    logits: Floats, label: Ints, weight: Floats, knots: Floats, recordings: int
) -> tuple[float, Floats, float]:
    """The least log loss, and the arguments of `base.calibrated` that give it.

    There is an inverse temperature for each knot; a case blends them by its row of `knots`.
    """
    log_loss, count = _LogLoss(logits, label, weight, 1), knots.shape[1]
    knots = knots / log_loss.spread

    def loss(free: Floats) -> tuple[float, Floats]:
        value, by_factor, by_smoothing = log_loss(knots @ free[:-1], free[-1])
        rises = np.diff(free[:-1])  # a knot that the data lacks follows its neighbours
        slope = by_factor @ knots - 2 * _STIFFNESS * np.diff(rises, prepend=0, append=0)
        return value + _STIFFNESS * float(rises @ rises), np.append(slope, by_smoothing)

    bounds = [*[(0, _MAX_INVERSE_TEMPERATURE)] * count, _smoothing_range(recordings)]
    start = np.append(np.full(count, 3), max(bounds[-1][0], 0.1))
    best = minimize(loss, start, jac=True, bounds=bounds, tol=1e-6)
    return best.fun, best.x[:-1] / log_loss.spread, float(best.x[-1])
