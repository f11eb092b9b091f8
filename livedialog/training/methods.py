"""Trains a classifier, and cross-validates it or another method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.errors import InputError
from livedialog.findings import Aspect
from livedialog.models.card import Card
from livedialog.models.classifier import Classifier
from livedialog.models.numerics import normalised, softmax
from livedialog.training.backend_fitting import HeldOut, calibrate, fit_backends, hold_out
from livedialog.training.baselines import acoustic, timing
from livedialog.training.clips import FoldScores
from livedialog.training.evaluation import Evaluation, evaluate_predictions
from livedialog.training.measuring import ClipStatistics, measure
from livedialog.training.study import Example, Progress, Recipe, Study, no_progress


def _oim(measured: ClipStatistics) -> FoldScores:
    return lambda train, clips: measured.log_likelihood(measured.fit_influence(train))[clips]


# The methods beside the default one. Each prepares what all the folds share.
METHODS: dict[str, Callable[[ClipStatistics], FoldScores]] = {
    "oim": _oim,
    "paper": timing.as_written,
    "brady": timing.brady,
    "joint": timing.joint,
    "scp": timing.scp_histograms,
    "ttim": timing.turn_taking_influence,
    "mog1": acoustic.prosody,
    "mog2": acoustic.prosody_and_voice,
}
TRAINABLE = ("default", "oim")


@dataclass(frozen=True)
class Trained:
    model: Classifier
    evaluation: Evaluation


def evaluate_examples(
    examples: Sequence[Example], recipe: Recipe, progress: Progress = no_progress
) -> Evaluation:
    return cross_validate(prepare(examples, recipe, progress), progress)[0]


def train_examples(
    examples: Sequence[Example], recipe: Recipe, name: str, progress: Progress = no_progress
) -> Trained:
    measured = prepare(examples, recipe, progress)
    evaluation, held_out = cross_validate(measured, progress)
    study = measured.study
    everything = np.ones(len(study.examples), bool)
    influence, backend = measured.fit_influence(everything), None
    if held_out:
        backends = fit_backends(measured, measured.log_likelihood(influence), everything)
        backend = calibrate(backends, measured, held_out, everything)[0]
    model = Classifier(
        name,
        study.classes,
        recipe.order,
        recipe.rules,
        _priors(study, everything),
        measured.quantizer,
        influence,
        backend,
        _card(evaluation, recipe),
        recipe.needs,
    )
    return Trained(model, evaluation)


def prepare(examples: Sequence[Example], recipe: Recipe, progress: Progress) -> ClipStatistics:
    study = Study.of(examples, recipe)
    measured = measure(study, progress)
    usable = study.clip_example[measured.enough & (study.clip_seconds == recipe.window_s)]
    for index, name in enumerate(study.classes):
        if len(set(study.fold[usable[study.label[usable] == index]])) < 2:
            raise InputError(
                f"'{name}' has too little conversation: it needs two or more recordings in which "
                "both people speak, for at least 5 s in all"
            )
    return measured


def cross_validate(
    measured: ClipStatistics, progress: Progress
) -> tuple[Evaluation, HeldOut | None]:
    study = measured.study
    probability = np.zeros((len(study.clip_example), len(study.classes)))
    unfamiliar = np.zeros(len(probability), bool)
    held_out = None
    if study.recipe.method == "default":
        held_out, backends = hold_out(measured, progress)
    else:
        scores = METHODS[study.recipe.method](measured)
    for fold in range(study.folds):
        training, clips = study.fold != fold, study.clip_fold == fold
        if held_out:
            # A fold's calibration, too, comes from the other folds alone.
            backend, logits = calibrate(backends, measured, held_out, training)
            probability[clips], unfamiliar[clips] = backend.predict(
                logits[clips], held_out.distances[clips], measured.evidence_s[clips]
            )
        else:
            probability[clips] = softmax(scores(training, clips))
            progress("Cross-validating", fold + 1, study.folds)
        probability[clips] = normalised(probability[clips] * _priors(study, training))
    return evaluate_predictions(study, measured.enough, probability, unfamiliar), held_out


def _priors(study: Study, examples: Flags) -> Floats:
    if not study.recipe.class_priors:
        return normalised(np.ones(len(study.classes)))
    frames = np.array([example.timings.frames for example in study.examples])
    return normalised(np.bincount(study.label[examples], frames[examples]).astype(float))


def _card(evaluation: Evaluation, recipe: Recipe) -> Card:
    sizes = zip(evaluation.classes, evaluation.recordings, strict=True)
    limits = ["It knows conversations like its training data, recorded and marked in the same way."]
    if Aspect.OVERLAP not in recipe.needs:
        limits.append("It was trained on recordings from one microphone; use it only on such.")
    if evaluation.method == "oim":
        limits.append("Its probabilities are not calibrated, and it flags nothing as unfamiliar.")
    return Card(
        f"Tells apart {', '.join(evaluation.classes)}, from timing alone.",
        tuple(f"{label}: {count} recordings" for label, count in sizes),
        "Those of its training data.",
        (
            evaluation.headline,
            f"Expected calibration error: {evaluation.calibration_error:.3f}.",
            evaluation.verdict,
        ),
        tuple(limits),
    )
