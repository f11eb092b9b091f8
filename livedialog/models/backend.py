"""The back end of a classifier: calibrated probabilities from features and log-likelihoods."""

from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.models.checks import Share, check_shapes, require, sums_to_one
from livedialog.models.numerics import calibrated, normalised, softmax

# Calibration and limits are known at these seconds of evidence, and blended in between.
EVIDENCE_S = np.array([5.0, 15.0, 45.0, 135.0])
DISTANCES = 3
_HALF_SHRINKAGE_S = 15
# A conversation is unfamiliar from this probability of the background. With less evidence the
# limit falls in proportion: a class is not shown plainly until the background is ruled out.
_BACKGROUND_LIMIT = 0.3
_FULL_EVIDENCE_S = 40


def knot_weights(evidence_s: Floats, knots: Floats = EVIDENCE_S) -> Floats:
    """The weight of each knot, on a new last axis."""
    index = np.arange(float(len(knots)))
    position = np.interp(np.log(np.maximum(evidence_s, 1)), np.log(knots), index)
    return np.asarray(np.maximum(1 - np.abs(position[..., None] - index), 0))


def shrinkage(evidence_s: Floats) -> Floats:
    """Rates over a few seconds are mostly noise, so they are shrunk towards the usual."""
    return (evidence_s / (evidence_s + _HALF_SHRINKAGE_S))[:, None]


def margins(log_likelihood: Floats, evidence_s: Floats) -> Floats:
    """How much better each class's influence model fits than the average, in 10 s."""
    centred = (
        log_likelihood - np.add.reduce(log_likelihood, 1, keepdims=True) / log_likelihood.shape[1]
    )
    return np.asarray(centred * (10 / (evidence_s[:, None] + 2)))


@dataclass(frozen=True, eq=False)
class Backend:
    """Inputs are the features, then the margins. Outputs are varieties of the classes."""

    centre: Floats  # (inputs,)
    scale: Floats  # (inputs,)
    weights: Floats  # (inputs, outputs)
    bias: Floats  # (outputs,)
    members: Floats  # (outputs, classes + 1): 1 for each output's class; the last is background
    inverse_temperature: Floats  # (EVIDENCE_S,)
    label_smoothing: Share  # of conversations whose timing says nothing about their class
    class_centres: Floats  # (classes, inputs), standardised
    axes: Floats  # (inputs, axes): the directions in which training data varies most
    spreads: Floats  # (axes,)
    limits: Floats  # (EVIDENCE_S, DISTANCES): the distances from which a conversation is unfamiliar

    def standardise(self, inputs: Floats) -> Floats:
        standard = inputs - self.centre
        standard *= 1 / self.scale
        return standard

    def logits(self, standard: Floats, evidence_s: Floats) -> Floats:
        """The log-probability of each class and of the background, before calibration."""
        return np.log(self._varieties(standard, evidence_s) @ self.members + 1e-100)

    def class_weights(self, standard: Floats, evidence_s: Floats) -> Floats:
        """(inputs, classes): the weights in force for one conversation."""
        within = normalised(self._varieties(standard, evidence_s) * self.members.T[:-1])
        return self.weights @ within.T

    def _varieties(self, standard: Floats, evidence_s: Floats) -> Floats:
        return softmax(standard @ self.weights * shrinkage(evidence_s) + self.bias)

    def distances(self, standard: Floats) -> Floats:
        """How far out a conversation lies along the usual axes, off them, and in one feature."""
        along = (standard @ self.axes) ** 2
        off = np.vecdot(standard, standard) - np.add.reduce(along, 1)
        return np.array((along @ self.spreads**-2, off, np.maximum.reduce(standard, 1) ** 2)).T

    def predict(
        self, logits: Floats, distances: Floats, evidence_s: Floats
    ) -> tuple[Floats, Flags]:
        """Each class's probability, and whether the conversation is unfamiliar."""
        weights = knot_weights(evidence_s)
        limit = np.minimum(evidence_s * (_BACKGROUND_LIMIT / _FULL_EVIDENCE_S), _BACKGROUND_LIMIT)
        far = np.logical_or.reduce(distances > weights @ self.limits, 1)
        factor = weights @ self.inverse_temperature
        probability = calibrated(logits[:, :-1], factor[:, None], self.label_smoothing)
        return probability, far | (np.exp(logits[:, -1]) > limit)

    def check(self, features: int, classes: int) -> None:
        inputs, outputs = features + classes, self.bias.size
        check_shapes((inputs,), centre=self.centre, scale=self.scale)
        check_shapes((inputs, outputs), weights=self.weights)
        check_shapes((outputs,), bias=self.bias)
        check_shapes((outputs, classes + 1), members=self.members)
        require(sums_to_one(self.members), "the rows of members must sum to 1")
        check_shapes(EVIDENCE_S.shape, inverse_temperature=self.inverse_temperature)
        check_shapes((classes, inputs), class_centres=self.class_centres)
        check_shapes((inputs, self.spreads.size), axes=self.axes)
        check_shapes((self.spreads.size,), spreads=self.spreads)
        check_shapes((len(EVIDENCE_S), DISTANCES), limits=self.limits)
        positive = np.concatenate((self.scale, self.spreads, self.limits.ravel()))
        require(positive.min() > 1e-9, "scale, spreads and limits must be above 0")
        require(self.inverse_temperature.min() >= 0, "inverse_temperature must not be negative")
