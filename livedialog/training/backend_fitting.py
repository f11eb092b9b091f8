"""Fits a classifier's back end, and calibrates it on clips that it did not see."""

from dataclasses import dataclass, replace

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models.backend import (
    DISTANCES,
    EVIDENCE_S,
    Backend,
    knot_weights,
    margins,
    shrinkage,
)
from livedialog.models.classifier import SpeakerOrder
from livedialog.models.patterns import feature_emphasis
from livedialog.training.measuring import ClipStatistics
from livedialog.training.regression import fit_calibration, fit_logistic
from livedialog.training.study import WHOLE, Progress

_PENALTIES = (1.0, 0.06, 0.003)  # on the weights; held-out clips choose one
_AXES = 12
_FAMILIAR_SHARE = 0.99
_LIMIT_MARGIN = 1.05


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the back ends of the other folds made of each clip."""

    logits: Floats  # (penalties, clips, classes and the background)
    distances: Floats


def balanced(label: Ints, seconds: Ints) -> Floats:
    """Weights that sum to 1, with an equal share for each class at each length of clip."""
    _, kind, counts = np.unique(
        seconds * (label.max() + 1) + label, return_inverse=True, return_counts=True
    )
    return np.asarray(1 / (counts[kind] * len(counts)))


def backend_inputs(measured: ClipStatistics, log_likelihood: Floats, clips: Flags) -> Floats:
    scores = margins(log_likelihood[clips], measured.evidence_s[clips])
    return np.concatenate((measured.features[clips], scores), axis=1, dtype=np.float32)


def fit_backends(
    measured: ClipStatistics, log_likelihood: Floats, examples: Flags
) -> list[Backend]:
    """A back end for each penalty, not calibrated yet."""
    study = measured.study
    clips = examples[study.clip_example] & measured.enough & (study.clip_seconds != WHOLE)
    label, evidence_s = study.clip_label[clips], measured.evidence_s[clips]
    variety = study.variety[study.clip_example[clips]]
    synthetic = study.synthetic[study.clip_example[clips]]
    weight = balanced(variety * 2 + synthetic, study.clip_seconds[clips])
    weight *= np.array([example.weight for example in study.examples])[study.clip_example[clips]]
    weight = (weight / weight.sum()).astype(np.float32)
    inputs = backend_inputs(measured, log_likelihood, clips)
    known = weight * (label < len(study.classes)) * shrinkage(evidence_s)[:, 0] ** 2
    known = (known / known.sum()).astype(np.float32)
    centre = known @ inputs
    inputs -= centre
    scale = np.sqrt(known @ inputs**2)
    scale += 0.3 * scale.mean() + 0.01  # a pattern that hardly occurs must not be magnified
    scale[: -len(study.classes)] /= feature_emphasis(
        study.recipe.order is not SpeakerOrder.UNORDERED
    )
    inputs /= scale
    class_centres = [
        (known * (label == each)) @ inputs / max(known[label == each].sum(), 1e-9)
        for each in range(len(study.classes))
    ]
    variances, axes = np.linalg.eigh((inputs.T * known @ inputs).astype(float))
    variances = np.maximum(variances, 1e-4)
    inputs *= shrinkage(evidence_s).astype(np.float32)
    outputs = study.variety.max() + 1
    members = np.zeros((outputs, len(study.classes) + 1))
    members[study.variety, study.label] = 1
    backend = Backend(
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
    fits = (fit_logistic(inputs, variety, weight / penalty) for penalty in _PENALTIES)
    return [replace(backend, weights=weights, bias=bias) for weights, bias in fits]


def hold_out(measured: ClipStatistics, progress: Progress) -> tuple[HeldOut, list[Backend]]:
    """Fit back ends without each fold and apply them to that fold. Also returns the last ones."""
    study, count = measured.study, len(measured.enough)
    held_out = HeldOut(
        np.zeros((len(_PENALTIES), count, len(study.classes) + 1)), np.zeros((count, DISTANCES))
    )
    for fold in range(study.folds):
        training, clips = study.fold != fold, study.clip_fold == fold
        log_likelihood = measured.log_likelihood(measured.fit_influence(training))
        backends = fit_backends(measured, log_likelihood, training)
        standard = backends[0].standardise(backend_inputs(measured, log_likelihood, clips))
        held_out.distances[clips] = backends[0].distances(standard)
        for logits, backend in zip(held_out.logits, backends, strict=True):
            logits[clips] = backend.logits(standard, measured.evidence_s[clips])
        progress("Cross-validating", fold + 1, study.folds)
    return held_out, backends


def calibrate(
    backends: list[Backend], measured: ClipStatistics, held_out: HeldOut, examples: Flags
) -> tuple[Backend, Floats]:
    """Choose and calibrate a back end by these examples' held-out results; also its logits."""
    study, classes = measured.study, len(measured.study.classes)
    clips = (examples & (study.label < classes))[study.clip_example] & measured.enough
    limits = _limits(held_out.distances[clips], measured.evidence_s[clips], study.clip_label[clips])
    clips &= ~study.synthetic[study.clip_example]
    label, knots = study.clip_label[clips], knot_weights(measured.evidence_s[clips])
    weight, recordings = balanced(label, study.clip_seconds[clips]), examples & ~study.synthetic
    fits = [
        fit_calibration(logits[clips, :classes], label, weight, knots, recordings.sum())
        for logits in held_out.logits
    ]
    best = int(np.argmin([fit.loss for fit in fits]))
    _, factor, smoothing = fits[best]
    backend = replace(backends[best], inverse_temperature=factor, label_smoothing=smoothing)
    return replace(backend, limits=limits), held_out.logits[best]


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
