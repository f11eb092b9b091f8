"""Fits `train --method patterns`, and calibrates it on clips that it did not see."""

from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import patterns
from livedialog.models.base import SpeakerOrder, knot_weights, normalised
from livedialog.models.oim import ORDERINGS, InfluenceModel, StepTable
from livedialog.models.pattern_classifier import EVIDENCE_S, Backend, PatternClassifier, margins
from livedialog.training.calibration import balanced, fit_at_knots
from livedialog.training.study import WHOLE, Method, Study

_BATCH_PERIODS = 100_000
_PENALTIES = (1.0, 0.06, 0.003)  # on the weights; held-out clips choose one
_AXES = 12
_FAMILIAR_SHARE, _LIMIT_MARGIN = 0.99, 1.05


def pattern_method(study: Study) -> Method:
    (features, evidence_s, enough), quantizer = measure(study), study.quantizer
    steps = [study.symbol_steps(quantizer, order) for order in (0, 1)]
    study.checked(enough)

    def uncalibrated(training: Flags) -> tuple[tuple[InfluenceModel, ...], Floats, list[Backend]]:
        """An influence model a class, all clips' inputs, and a back end for each penalty."""
        totals = study.class_totals(steps, training)
        influence = tuple(InfluenceModel.of_counts(row, quantizer.symbol_labels) for row in totals)
        tables = StepTable([(quantizer, model) for model in influence]).amounts[ORDERINGS]
        scores = study.best_order([steps[0] @ each.reshape(len(totals), -1).T for each in tables])
        inputs: Any = np.concatenate(
            (features, margins(scores, evidence_s)), axis=1, dtype=np.float32
        )
        clips = training[study.clip_example] & enough & (study.clip_seconds != WHOLE)
        return influence, inputs, _fit_backends(study, clips, inputs[clips], evidence_s[clips])

    logits = np.zeros((len(_PENALTIES), len(enough), len(study.classes) + 1))
    distances = np.zeros((len(enough), 3))
    for training, tested in study.splits():
        _, inputs, backends = uncalibrated(training)
        standard = backends[0].standardise(inputs[tested])
        distances[tested] = backends[0].distances(standard)
        logits[:, tested] = [backend.logits(standard, evidence_s[tested]) for backend in backends]

    def choose(backends: list[Backend], training: Flags) -> tuple[int, Backend]:
        """The best penalty by these examples' held-out results, and its back end, calibrated."""
        known = training[study.clip_example] & enough
        label, knots = study.clip_label[known], knot_weights(evidence_s[known], EVIDENCE_S)
        weight = balanced(label, study.clip_seconds[known])
        fits = [fit_at_knots(x[known, :-1], label, weight, knots, training.sum()) for x in logits]
        best = int(np.argmin([fit[0] for fit in fits]))
        backend = replace(
            backends[best], limits=_limits(distances[known], evidence_s[known], label)
        )
        return best, replace(
            backend, inverse_temperature=fits[best][1], label_smoothing=fits[best][2]
        )

    def predict(training: Flags, tested: Flags) -> tuple[Floats, Flags]:
        best, backend = choose(backends, training)  # of the last fold; their weights play no part
        evidence = logits[best, tested], distances[tested], evidence_s[tested]
        probability, unfamiliar = backend.predict(*evidence)
        return normalised(probability * study.priors(training)), unfamiliar

    def fit(training: Flags) -> PatternClassifier:
        influence, _, backends = uncalibrated(training)
        backend, fields = choose(backends, training)[1], study.model_fields(training)
        return PatternClassifier(
            quantizer=quantizer, influence=influence, backend=backend, **fields
        )

    return Method(enough, predict, fit)


def measure(study: Study) -> tuple[Floats, Floats, Flags]:
    """Each clip's features, its seconds of evidence, and whether that is enough."""
    edges, parts = [*np.unique(study.clip[::_BATCH_PERIODS]), len(study.clip_example)], []
    for first, last in pairwise(edges):
        parts.append(_measure(study, np.isin(range(edges[-1]), range(first, last))))
        study.progress("Measuring", len(parts), len(edges) - 1)
    features, evidence_s, enough = map(np.concatenate, zip(*parts, strict=True))
    return features, evidence_s, enough


def _measure(study: Study, clips: Flags) -> tuple[Floats, Floats, Flags]:
    periods, ends = (
        study.periods_of(clips),
        (study.clip_stop - study.clip_start + 1)[clips].cumsum(),
    )
    window_s, seconds = study.recipe.window_s, study.clip_seconds[clips]
    rolling = (seconds != WHOLE) & (seconds <= window_s)
    recent_from = np.where(rolling, ends - patterns.recent_s(window_s) * FRAMES_PER_SECOND, 0)

    def half_of(frame: Ints) -> Ints:
        clip = ends.searchsorted(frame)
        return np.asarray(2 * clip + (frame >= recent_from[clip]))

    changes = patterns.ChangeFinder().push(periods.start, periods.state)
    halves = patterns.count_patterns(changes, periods, half_of, 2 * len(ends))
    window, recent = halves[::2] + halves[1::2], halves[1::2]
    weighted = patterns.by_recency(window, recent)
    features = patterns.features(weighted, study.recipe.order is not SpeakerOrder.UNORDERED)
    enough = patterns.is_enough(window, recent)
    return features.astype(np.float32), patterns.evidence_s(weighted), enough


def _fit_backends(study: Study, clips: Flags, inputs: Floats, evidence_s: Floats) -> list[Backend]:
    """One for each penalty, not calibrated yet."""
    from sklearn.linear_model import LogisticRegression

    label, classes = study.clip_label[clips], len(study.classes)
    weight, shrinkage = balanced(label, study.clip_seconds[clips]), patterns.shrinkage(evidence_s)
    typical = normalised(weight * shrinkage[:, 0] ** 2).astype(np.float32)
    centre = typical @ inputs
    scale = np.sqrt(typical @ (inputs - centre) ** 2)
    scale += 0.3 * scale.mean() + 0.01  # a pattern that hardly occurs must not be magnified
    scale[:-classes] /= patterns.feature_emphasis(study.recipe.order is not SpeakerOrder.UNORDERED)
    standard = (inputs - centre) / scale
    variances, axes = np.linalg.eigh((standard.T * typical @ standard).astype(float))
    # With two classes, scikit-learn fits only the difference of their logits.
    sides = np.array([-0.5, 0.5] if classes == 2 else [1.0])
    shrunk, backends = (standard * shrinkage).astype(np.float32), []
    for penalty in _PENALTIES:
        fit = LogisticRegression(solver="newton-cg", tol=1e-3)
        fit.fit(shrunk, label, weight / penalty * len(sides))
        backend = Backend(
            centre=centre.astype(float),
            scale=scale.astype(float),
            weights=fit.coef_.T * sides,
            bias=fit.intercept_ * sides,
            members=np.eye(classes, classes + 1),
            class_centres=normalised(np.eye(classes)[label].T * typical) @ standard,
            axes=axes[:, -_AXES:],
            spreads=np.sqrt(np.maximum(variances[-_AXES:], 1e-4)),
            inverse_temperature=np.ones(len(EVIDENCE_S)),
            label_smoothing=0,
            limits=np.ones((len(EVIDENCE_S), 3)),
        )
        backends.append(backend)
    return backends


def _limits(distances: Floats, evidence_s: Floats, label: Ints) -> Floats:
    """For each amount of evidence, the distances within which nearly all of every class lies."""
    found = []
    # The last amount borrows its limit: a long session is steady, but no more like the training.
    for seconds in np.minimum(EVIDENCE_S, EVIDENCE_S[-2]):
        remoteness = np.abs(np.log(evidence_s / seconds))
        near = remoteness <= max(np.log(1.7), np.quantile(remoteness, 0.1))
        by_class = (distances[near & (label == each)] for each in set(label[near]))
        found.append(np.max([np.quantile(own, _FAMILIAR_SHARE, 0) for own in by_class], axis=0))
    return np.asarray(_LIMIT_MARGIN * np.array(found) + 1e-3)
