"""Fits the score-space layer, and calibrates it on clips that it did not see."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models.classifier import Roles
from livedialog.models.layer import DISTANCES, EVIDENCE_S, Layer, blend, margins, trust
from livedialog.models.patterns import feature_emphasis
from livedialog.training.measuring import Measured
from livedialog.training.study import WHOLE, Progress

_PENALTIES = (1.0, 0.06, 0.003)  # on the weights; held-out clips choose one
_STEPS = 80
_CURVATURE = 0.05  # of the loss in the logits, roughly
_AXES = 12
_FAMILIAR_SHARE = 0.99
_LIMIT_MARGIN = 1.05
_MAX_SHARPNESS = 20
_MAX_DOUBT = 0.99
_STIFFNESS = 1e-4


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the layers of the other folds made of each clip."""

    logits: Floats  # (penalties, clips, classes and the background)
    distances: Floats


def balanced(label: Ints, seconds: Ints) -> Floats:
    """Weights that sum to 1, with an equal share for each class at each length of clip."""
    _, kind, counts = np.unique(
        seconds * (label.max() + 1) + label, return_inverse=True, return_counts=True
    )
    return np.asarray(1 / (counts[kind] * len(counts)))


def layer_inputs(measured: Measured, log_likelihood: Floats, clips: Flags) -> Floats:
    scores = margins(log_likelihood[clips], measured.evidence_s[clips])
    return np.concatenate((measured.features[clips], scores), axis=1, dtype=np.float32)


def fit_layers(measured: Measured, log_likelihood: Floats, examples: Flags) -> list[Layer]:
    """A layer for each penalty, not calibrated yet."""
    study = measured.study
    clips = examples[study.clip_example] & measured.enough & (study.clip_seconds != WHOLE)
    label, evidence_s = study.clip_label[clips], measured.evidence_s[clips]
    variety = study.variety[study.clip_example[clips]]
    synthetic = study.synthetic[study.clip_example[clips]]
    weight = balanced(variety * 2 + synthetic, study.clip_seconds[clips])
    weight *= np.array([example.weight for example in study.examples])[study.clip_example[clips]]
    weight = (weight / weight.sum()).astype(np.float32)
    inputs = layer_inputs(measured, log_likelihood, clips)
    known = weight * (label < len(study.classes)) * trust(evidence_s)[:, 0] ** 2
    known = (known / known.sum()).astype(np.float32)
    centre = known @ inputs
    inputs -= centre
    scale = np.sqrt(known @ inputs**2)
    scale += 0.3 * scale.mean() + 0.01  # a pattern that hardly occurs must not be magnified
    scale[: -len(study.classes)] /= feature_emphasis(study.recipe.roles is not Roles.UNORDERED)
    inputs /= scale
    class_centres = [
        (known * (label == each)) @ inputs / max(known[label == each].sum(), 1e-9)
        for each in range(len(study.classes))
    ]
    variances, axes = np.linalg.eigh((inputs.T * known @ inputs).astype(float))
    variances = np.maximum(variances, 1e-4)
    inputs *= trust(evidence_s).astype(np.float32)
    outputs = study.variety.max() + 1
    members = np.zeros((outputs, len(study.classes) + 1))
    members[study.variety, study.label] = 1
    layer = Layer(
        centre.astype(float),
        scale.astype(float),
        np.zeros((len(scale), outputs)),
        np.zeros(outputs),
        members,
        np.ones(len(EVIDENCE_S)),
        0.0,
        np.array(class_centres, float),
        axes[:, -_AXES:],
        np.sqrt(variances[-_AXES:]),
        np.ones((len(EVIDENCE_S), DISTANCES)),
    )
    layers = []
    for penalty in _PENALTIES:
        # In these units the problem is round, and L-BFGS needs few steps.
        rounding = axes / np.sqrt(_CURVATURE * variances + penalty)
        weights, bias = _regress(inputs, np.eye(outputs)[:, variety], weight, penalty, rounding)
        layers.append(replace(layer, weights=weights, bias=bias))
    return layers


def _regress(
    inputs: Floats, truth: Floats, weight: Floats, penalty: float, rounding: Floats
) -> tuple[Floats, Floats]:
    """Multinomial logistic regression with a ridge penalty; `truth` is (outputs, clips)."""
    outputs = len(truth)

    def unpack(free: Floats) -> tuple[Floats, Floats]:
        return rounding @ free[outputs:].reshape(-1, outputs), free[:outputs]

    def loss(free: Floats) -> tuple[float, Floats]:
        weights, bias = unpack(free)
        logits = (inputs @ weights.astype(np.float32)).T.astype(float, order="C") + bias[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        error = (odds / total - truth) * weight
        slope = (error.astype(np.float32) @ inputs).T + penalty * weights
        value = weight @ (np.log(total) - (logits * truth).sum(axis=0))
        gradient = np.concatenate((error.sum(axis=1), (rounding.T @ slope).ravel()))
        return value + penalty / 2 * (weights**2).sum(), gradient

    start = np.zeros((len(rounding) + 1) * outputs)
    options = {"maxiter": _STEPS, "ftol": 1e-5}
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)


def hold_out(measured: Measured, progress: Progress) -> tuple[HeldOut, list[Layer]]:
    """Fit layers without each fold and apply them to that fold. Also returns the last layers."""
    study, count = measured.study, len(measured.enough)
    held_out = HeldOut(
        np.zeros((len(_PENALTIES), count, len(study.classes) + 1)), np.zeros((count, DISTANCES))
    )
    for fold in range(study.folds):
        training, clips = study.fold != fold, study.clip_fold == fold
        log_likelihood = measured.log_likelihood(measured.fit_influence(training))
        layers = fit_layers(measured, log_likelihood, training)
        standard = layers[0].standardise(layer_inputs(measured, log_likelihood, clips))
        held_out.distances[clips] = layers[0].distances(standard)
        for logits, layer in zip(held_out.logits, layers, strict=True):
            logits[clips] = layer.logits(standard, measured.evidence_s[clips])
        progress("Cross-validating", fold + 1, study.folds)
    return held_out, layers


def calibrate(
    layers: list[Layer], measured: Measured, held_out: HeldOut, examples: Flags
) -> tuple[Layer, Floats]:
    """Choose and calibrate a layer by these examples' held-out results; also its logits."""
    study, classes = measured.study, len(measured.study.classes)
    clips = (examples & (study.label < classes))[study.clip_example] & measured.enough
    limits = _limits(held_out.distances[clips], measured.evidence_s[clips], study.clip_label[clips])
    clips &= ~study.synthetic[study.clip_example]
    label, knots = study.clip_label[clips], blend(measured.evidence_s[clips])
    # Platt's bound: n recordings that were all told right show only that errors are under 1 in n.
    least_doubt = 1 / ((examples & ~study.synthetic).sum() + 2)
    weight = balanced(label, study.clip_seconds[clips])
    fits = [
        _fit_link(logits[clips, :classes].T.copy(), label, weight, knots, least_doubt)
        for logits in held_out.logits
    ]
    best = int(np.argmin([loss for loss, _, _ in fits]))
    _, sharpness, doubt = fits[best]
    layer = replace(layers[best], sharpness=sharpness, doubt=doubt, limits=limits)
    return layer, held_out.logits[best]


def _fit_link(
    logits: Floats, label: Ints, weight: Floats, knots: Floats, least_doubt: float
) -> tuple[float, Floats, float]:
    """The least log loss of logits (classes, clips), and the sharpness and doubt that give it."""
    logits -= logits.max(axis=0)
    unit = 1 / (-weight @ logits.min(axis=0) + 1e-3)
    logits *= unit
    true_logit, even = logits[label, np.arange(len(label))], 1 / len(logits)

    def loss(free: Floats) -> tuple[float, Floats]:
        sharpness, doubt = free[:-1], free[-1]
        factor = knots @ sharpness
        odds = np.exp(logits * factor)
        total = odds.sum(axis=0)
        sure = np.exp(true_logit * factor) / total
        probability = (1 - doubt) * sure + doubt * even
        pull = weight / probability
        slope = (pull * sure * ((odds * logits).sum(axis=0) / total - true_logit)) @ knots
        # Amounts of evidence that the data lacks follow their neighbours.
        rises = np.diff(sharpness)
        slope = (1 - doubt) * slope - 2 * _STIFFNESS * np.diff(rises, prepend=0, append=0)
        value = _STIFFNESS * rises @ rises - weight @ np.log(probability)
        return value, np.append(slope, pull @ (sure - even))

    bounds = [*[(0, _MAX_SHARPNESS)] * len(EVIDENCE_S), (least_doubt, _MAX_DOUBT)]
    start = np.append(np.full(len(EVIDENCE_S), DISTANCES), max(least_doubt, 0.1))
    best = minimize(loss, start, jac=True, bounds=bounds, tol=1e-6)
    return best.fun, best.x[:-1] * unit, float(best.x[-1])


def _limits(distances: Floats, evidence_s: Floats, label: Ints) -> Floats:
    """For each amount of evidence, the distances within which nearly all of every class lies."""
    limits = []
    # The last amount borrows its limit: a long session is steady, but no more like the training.
    for seconds in np.minimum(EVIDENCE_S, EVIDENCE_S[-2]):
        remoteness = np.abs(np.log(evidence_s / seconds))
        near = remoteness <= max(np.log(1.7), np.quantile(remoteness, 0.1))
        by_class = [
            np.quantile(distances[near & (label == each)], _FAMILIAR_SHARE, axis=0)
            for each in set(label[near])
        ]
        limits.append(np.max(by_class, axis=0))
    return np.asarray(_LIMIT_MARGIN * np.array(limits) + 1e-3)
