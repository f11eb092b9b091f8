"""Logistic regression, and the calibration of held-out scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from livedialog.arrays import Floats, Ints

_MAX_INVERSE_TEMPERATURE = 20  # in units of the usual spread of a case's logits
_MAX_SMOOTHING = 0.99
_STIFFNESS = 1e-4


def fit_logistic(
    inputs: NDArray[np.floating], label: Ints, weight: Floats
) -> tuple[Floats, Floats]:
    """Weights (inputs, classes) and biases of a softmax, under a ridge penalty of 1.

    To penalise less, scale up `weight`, which has an entry for each row of `inputs`.
    """
    binary = label.max() == 1  # scikit-learn then fits only the difference of the two logits
    fit = LogisticRegression(solver="newton-cg", tol=1e-3).fit(inputs, label, weight * (1 + binary))
    sides = np.array([-0.5, 0.5] if binary else [1.0])
    return fit.coef_.T * sides, fit.intercept_ * sides


class Calibration(NamedTuple):
    loss: float
    inverse_temperature: Floats  # at each knot
    label_smoothing: float


def platt_bound(recordings: int) -> float:
    """So many recordings, all told right, show only that errors are rarer than this."""
    return 1 / (recordings + 2)


def fit_calibration(
    logits: Floats, label: Ints, weight: Floats, knots: Floats, least_smoothing: float
) -> Calibration:
    """The arguments of `numerics.calibrated` that give held-out logits the least log loss.

    `logits` is (cases, classes), NaN for a class that a case cannot have. A case's inverse
    temperature is a blend, with the weights `knots` (cases, knots). `weight` sums to 1.
    """
    logits = logits.T.copy()  # sums over few classes are several times faster this way round
    possible = np.isfinite(logits)
    logits = np.nan_to_num(logits - np.nanmax(logits, axis=0))
    unit = 1 / (-weight @ logits.min(axis=0) + 1e-3)
    logits *= unit
    true_logit, even = logits[label, np.arange(len(label))], 1 / possible.sum(axis=0)

    def loss(free: Floats) -> tuple[float, Floats]:
        factor, smoothing = knots @ free[:-1], free[-1]
        odds = np.exp(logits * factor) * possible
        total = odds.sum(axis=0)
        sure = np.exp(true_logit * factor) / total
        probability = (1 - smoothing) * sure + smoothing * even
        pull = weight / probability
        slope = (pull * sure * ((odds * logits).sum(axis=0) / total - true_logit)) @ knots
        rises = np.diff(free[:-1])  # a knot that the data lacks follows its neighbours
        slope = (1 - smoothing) * slope - 2 * _STIFFNESS * np.diff(rises, prepend=0, append=0)
        value = _STIFFNESS * rises @ rises - weight @ np.log(probability)
        return value, np.append(slope, pull @ (sure - even))

    bounds = [*[(0, _MAX_INVERSE_TEMPERATURE)] * knots.shape[1], (least_smoothing, _MAX_SMOOTHING)]
    start = np.append(np.full(knots.shape[1], 3), max(least_smoothing, 0.1))
    best = minimize(loss, start, jac=True, bounds=bounds, tol=1e-6)
    return Calibration(best.fun, best.x[:-1] * unit, float(best.x[-1]))
