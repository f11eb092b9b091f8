"""Fits `train --method patterns`, and calibrates it on clips that it did not see."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import patterns
from livedialog.models.base import SpeakerOrder, knot_weights, normalised
from livedialog.models.oim import ORDERINGS, InfluenceModel, StepTable
from livedialog.models.pattern_classifier import (
    DISTANCES,
    EVIDENCE_S,
    Backend,
    margins,
    shrinkage,
)
from livedialog.models.patterns import ChangeFinder, feature_emphasis
from livedialog.training.regression import balanced, fit_calibration, fit_logistic, platt_bound
from livedialog.training.study import WHOLE, Clips, Progress, Study, best_order
from livedialog.turns.periods import Periods

_BATCH_PERIODS = 100_000
_PENALTIES = (1.0, 0.06, 0.003)  # on the weights; held-out clips choose one
_AXES = 12
_FAMILIAR_SHARE = 0.99
_LIMIT_MARGIN = 1.05


@dataclass(frozen=True, eq=False)
class ClipStatistics:
    study: Study
    clips: Clips
    steps: list[sparse.csr_array]  # in each order: (clips, steps between symbols)
    features: Floats  # (clips, features), in single precision
    evidence_s: Floats
    enough: Flags

    def fit_influence(self, examples: Flags) -> tuple[InfluenceModel, ...]:
        """A model for each class."""
        labels = self.clips.quantizer.symbol_labels
        totals = self.clips.class_totals(self.steps, examples)
        return tuple(InfluenceModel.of_counts(row, labels) for row in totals)

    def log_likelihood(self, influence: tuple[InfluenceModel, ...]) -> Floats:
        """(clips, classes)"""
        table = StepTable([(self.clips.quantizer, model) for model in influence])
        orders = table.amounts[ORDERINGS].reshape(2, len(influence), -1)
        return best_order(self.study, [self.steps[0] @ each.T for each in orders])


def measure(clips: Clips, progress: Progress) -> ClipStatistics:
    study = clips.study
    edges = [*np.unique(clips.clip[::_BATCH_PERIODS]), len(study.clip_example)]
    parts = []
    for first, last in pairwise(edges):
        parts.append(_patterns(clips, first, last))
        progress("Measuring", len(parts), len(edges) - 1)
    columns = map(np.concatenate, zip(*parts, strict=True))
    return ClipStatistics(study, clips, clips.symbol_steps(clips.quantizer), *columns)


def _patterns(clips: Clips, first: int, last: int) -> tuple[Floats, Floats, Flags]:
    """The features of a run of clips, their seconds of evidence, and whether that is enough."""
    study, rows = clips.study, slice(*clips.clip.searchsorted([first, last]))
    length = clips.length[rows]
    periods = Periods(length.cumsum() - length, length, clips.states[0][rows])
    ends = (study.clip_stop - study.clip_start + 1)[first:last].cumsum()
    window_s, seconds = study.recipe.window_s, study.clip_seconds[first:last]
    rolling = (seconds != WHOLE) & (seconds <= window_s)
    recent_from = np.where(rolling, ends - patterns.recent_s(window_s) * FRAMES_PER_SECOND, 0)

    def half_of(frame: Ints) -> Ints:
        clip = ends.searchsorted(frame)
        return 2 * clip + (frame >= recent_from[clip])

    changes = ChangeFinder().push(periods.start, periods.state)
    halves = patterns.count_patterns(changes, periods, half_of, 2 * len(ends))
    window, recent = halves[::2] + halves[1::2], halves[1::2]
    weighted = patterns.by_recency(window, recent)
    features = patterns.features(weighted, study.recipe.order is not SpeakerOrder.UNORDERED)
    enough = patterns.is_enough(window, recent)
    return features.astype(np.float32), patterns.evidence_s(weighted), enough


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the back ends of the other folds made of each clip."""

    logits: Floats  # (penalties, clips, classes and the background)
    distances: Floats


def backend_inputs(
    measured: ClipStatistics, log_likelihood: Floats, clips: Flags | slice
) -> Floats:
    scores = margins(log_likelihood[clips], measured.evidence_s[clips])
    return np.concatenate((measured.features[clips], scores), axis=1, dtype=np.float32)


def fit_backends(
    measured: ClipStatistics, log_likelihood: Floats, examples: Flags
) -> list[Backend]:
    """A back end for each penalty, not calibrated yet."""
    study = measured.study
    clips = examples[study.clip_example] & measured.enough & (study.clip_seconds != WHOLE)
    label, evidence_s = study.clip_label[clips], measured.evidence_s[clips]
    weight = balanced(label, study.clip_seconds[clips])
    inputs = backend_inputs(measured, log_likelihood, clips)
    backend = unfitted_backend(inputs, label, weight, evidence_s, study.recipe.order)
    standard = (backend.standardise(inputs) * shrinkage(evidence_s)).astype(np.float32)
    fits = (fit_logistic(standard, label, weight / penalty) for penalty in _PENALTIES)
    return [replace(backend, weights=weights, bias=bias) for weights, bias in fits]


def unfitted_backend(
    inputs: Floats,
    label: Ints,
    weight: Floats,
    evidence_s: Floats,
    order: SpeakerOrder = SpeakerOrder.UNORDERED,
) -> Backend:
    """A back end that knows where these clips lie, and has no weights yet."""
    classes = label.max() + 1
    weight = normalised(weight * shrinkage(evidence_s)[:, 0] ** 2).astype(np.float32)
    centre = weight @ inputs
    scale = np.sqrt(weight @ (inputs - centre) ** 2)
    scale += 0.3 * scale.mean() + 0.01  # a pattern that hardly occurs must not be magnified
    scale[:-classes] /= feature_emphasis(order is not SpeakerOrder.UNORDERED)
    standard = (inputs - centre) / scale
    variances, axes = np.linalg.eigh((standard.T * weight @ standard).astype(float))
    return Backend(
        centre.astype(float),
        scale.astype(float),
        np.zeros((len(scale), classes)),
        np.zeros(classes),
        np.eye(classes, classes + 1),
        np.ones(len(EVIDENCE_S)),
        0.0,
        normalised(np.eye(classes)[label].T * weight) @ standard,
        axes[:, -_AXES:],
        np.sqrt(np.maximum(variances[-_AXES:], 1e-4)),
        np.ones((len(EVIDENCE_S), DISTANCES)),
    )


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
    clips = examples[study.clip_example] & measured.enough
    label, evidence_s = study.clip_label[clips], measured.evidence_s[clips]
    weight, knots = balanced(label, study.clip_seconds[clips]), knot_weights(evidence_s, EVIDENCE_S)
    fits = [
        fit_calibration(logits[clips, :classes], label, weight, knots, platt_bound(examples.sum()))
        for logits in held_out.logits
    ]
    best = int(np.argmin([fit.loss for fit in fits]))
    _, factor, smoothing = fits[best]
    backend = replace(backends[best], inverse_temperature=factor, label_smoothing=smoothing)
    return replace(
        backend, limits=limits(held_out.distances[clips], evidence_s, label)
    ), held_out.logits[best]


def limits(distances: Floats, evidence_s: Floats, label: Ints) -> Floats:
    """For each amount of evidence, the distances within which nearly all of every class lies."""
    found = []
    # The last amount borrows its limit: a long session is steady, but no more like the training.
    for seconds in np.minimum(EVIDENCE_S, EVIDENCE_S[-2]):
        remoteness = np.abs(np.log(evidence_s / seconds))
        near = remoteness <= max(np.log(1.7), np.quantile(remoteness, 0.1))
        by_class = [
            np.quantile(distances[near & (label == each)], _FAMILIAR_SHARE, axis=0)
            for each in set(label[near])
        ]
        found.append(np.max(by_class, axis=0))
    return np.asarray(_LIMIT_MARGIN * np.array(found) + 1e-3)
