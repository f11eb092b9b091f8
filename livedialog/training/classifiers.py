"""Trains and cross-validates classifiers. The commands and the Python API call these."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict, Unpack

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from livedialog.arrays import Flags, Floats
from livedialog.errors import InputError
from livedialog.findings import Aspect
from livedialog.inputs.recording import Selection
from livedialog.models.base import (
    LONGEST_RULE,
    Calibration,
    Card,
    SpeakerOrder,
    normalised,
    softmax,
)
from livedialog.models.classifier import SPARE_PERIODS, Classifier, is_enough
from livedialog.models.model_files import check_label
from livedialog.models.oim import HEARD, ORDERINGS, step_events
from livedialog.models.pattern_classifier import PatternClassifier
from livedialog.models.quantizer import MAX_COMPONENTS, DurationEdges
from livedialog.training import comparison
from livedialog.training.evaluation import Evaluation, evaluate_predictions
from livedialog.training.labelled import Screening, read_examples
from livedialog.training.oim_fitting import LIKELIHOOD_WEIGHTS, OimTrainer, least_fit
from livedialog.training.pattern_fitting import calibrate, fit_backends, hold_out, measure
from livedialog.training.regression import MAX_SMOOTHING, balanced, fit_temperature, platt_bound
from livedialog.training.study import (
    Clips,
    Example,
    FoldScores,
    Progress,
    Recipe,
    Study,
    no_progress,
)
from livedialog.turns.smoothing import TimingRules
from livedialog.validation import between, suggestion, validated

_CLEARLY_BETTER = 0.05  # of balanced accuracy

AnyClassifier = Classifier | PatternClassifier


@dataclass(frozen=True)
class Trained:
    model: AnyClassifier
    evaluation: Evaluation


class Method(NamedTuple):
    """A method, prepared for one study."""

    enough: Flags  # which clips it scores
    # From the examples to train on and the clips to test: probabilities, and which are unfamiliar.
    predict: Callable[[Flags, Flags], tuple[Floats, Flags]]
    fit: Callable[[Flags], AnyClassifier] | None = None  # if it makes a model that can run


def _default(clips: Clips, progress: Progress) -> Method:
    """Influence models, fitted and calibrated as the held-out clips of other folds advise."""
    study, trainer, enough = clips.study, OimTrainer.default(clips), _checked(clips)
    durations, even = trainer.halving_edges(), normalised(np.ones(len(study.classes)))
    held_out = np.zeros((len(LIKELIHOOD_WEIGHTS), len(enough), len(even)))
    periods = np.zeros(len(enough))
    for fold in range(study.folds):
        tested = study.clip_fold == fold
        for scores, weight in zip(held_out, LIKELIHOOD_WEIGHTS, strict=True):
            model = trainer.discriminative(durations, study.fold != fold, weight)
            sums = trainer.sums(model, tested)
            scores[tested], periods[tested] = (
                model.scores(sums).log_likelihood[:, 0],
                sums[:, HEARD, 0],
            )
        progress("Cross-validating", fold + 1, study.folds)

    def choose(training: Flags) -> tuple[int, Calibration, float]:
        known = training[study.clip_example] & enough
        label, seconds = study.clip_label[known], study.clip_seconds[known]
        weight = balanced(label, seconds)
        smoothing = platt_bound(training.sum()), MAX_SMOOTHING
        fits = [fit_temperature(each[known], label, weight, even, smoothing) for each in held_out]
        best = int(np.argmin([loss for _, loss in fits]))
        return best, fits[best][0], least_fit(held_out[best, known], periods[known], label, seconds)

    def predict(training: Flags, tested: Flags) -> tuple[Floats, Flags]:
        best, calibration, least = choose(training)
        scores = held_out[best, tested]
        unfamiliar = scores.max(axis=1) < least * (periods[tested] + SPARE_PERIODS)
        return calibration.probability(scores, _priors(study, training)), unfamiliar

    def fit(training: Flags) -> Classifier:
        best, calibration, least = choose(training)
        model = trainer.discriminative(durations, training, LIKELIHOOD_WEIGHTS[best])
        return structs.replace(model, calibration=calibration, least_fit=least)

    return Method(enough, predict, fit)


def _patterns(clips: Clips, progress: Progress) -> Method:
    study, measured = clips.study, measure(clips, progress)
    _checked(clips, measured.enough)
    held_out, backends = hold_out(measured, progress)

    def predict(training: Flags, tested: Flags) -> tuple[Floats, Flags]:
        # A fold's calibration, too, comes from the other folds alone.
        backend, logits = calibrate(backends, measured, held_out, training)
        evidence = logits[tested], held_out.distances[tested], measured.evidence_s[tested]
        probability, unfamiliar = backend.predict(*evidence)
        return normalised(probability * _priors(study, training)), unfamiliar

    def fit(training: Flags) -> PatternClassifier:
        influence, recipe = measured.fit_influence(training), study.recipe
        fitted = fit_backends(measured, measured.log_likelihood(influence), training)
        backend = calibrate(fitted, measured, held_out, training)[0]
        return PatternClassifier(
            classes=study.classes,
            order=recipe.order,
            rules=recipe.rules,
            priors=_priors(study, training),
            quantizer=clips.quantizer,
            influence=influence,
            backend=backend,
            needs=recipe.needs,
        )

    return Method(measured.enough, predict, fit)


def _uncalibrated(name: str, clips: Clips, progress: Progress) -> Method:
    enough, scores, study = _checked(clips), fold_scores(name, clips), clips.study

    def predict(training: Flags, tested: Flags) -> tuple[Floats, Flags]:
        progress("Cross-validating", int(study.clip_fold[tested][0]) + 1, study.folds)
        logits = scores(training, tested) + np.log(_priors(study, training))
        return softmax(logits), np.zeros(len(logits), bool)

    fit = _GENERATIVE.get(name)
    return Method(enough, predict, partial(fit, OimTrainer(clips)) if fit else None)


def fold_scores(name: str, clips: Clips) -> FoldScores:
    """The log-scores of one of the paper's methods."""
    if name not in _GENERATIVE:
        return comparison.METHODS[name](clips)
    trainer = OimTrainer(clips)

    def scores(training: Flags, tested: Flags) -> Floats:
        model = _GENERATIVE[name](trainer, training)
        return model.scores(trainer.sums(model, tested)).log_likelihood[:, 0]

    return scores


_GENERATIVE: dict[str, Callable[[OimTrainer, Flags], Classifier]] = {
    "paper": OimTrainer.as_written,
    "oim": OimTrainer.one_quantizer,
    "ttim": partial(OimTrainer.as_written, components=1),  # speech and silence, without durations
}
METHODS: dict[str, Callable[[Clips, Progress], Method]] = {
    "default": _default,
    "patterns": _patterns,
    **{name: partial(_uncalibrated, name) for name in (*_GENERATIVE, *comparison.METHODS)},
}
TRAINABLE = ("default", "paper", "oim", "patterns")


def evaluate_examples(
    examples: Sequence[Example], recipe: Recipe, progress: Progress = no_progress
) -> Evaluation:
    return cross_validate(Clips.of(Study.of(examples, recipe)), recipe.method, progress)[0]


def train_examples(
    examples: Sequence[Example], recipe: Recipe, name: str, progress: Progress = no_progress
) -> Trained:
    study = Study.of(examples, recipe)
    evaluation, method = cross_validate(Clips.of(study), recipe.method, progress)
    assert method.fit
    everything = np.ones(len(examples), bool)
    priors, card = _priors(study, everything), _card(evaluation, recipe)
    return Trained(
        structs.replace(method.fit(everything), name=name, priors=priors, card=card), evaluation
    )


def cross_validate(clips: Clips, name: str, progress: Progress) -> tuple[Evaluation, Method]:
    study, method = clips.study, METHODS[name](clips, progress)
    probability = np.zeros((len(study.clip_example), len(study.classes)))
    unfamiliar = np.zeros(len(probability), bool)
    for fold in range(study.folds):
        tested = study.clip_fold == fold
        probability[tested], unfamiliar[tested] = method.predict(study.fold != fold, tested)
    evaluation = evaluate_predictions(study, method.enough, probability, unfamiliar)
    return replace(evaluation, method=name), method


def _checked(clips: Clips, enough: Flags | None = None) -> Flags:
    """Which clips hold enough to score. Each class needs such windows in two folds."""
    study, plain = clips.study, DurationEdges((), ())
    if enough is None:
        events = np.pad(step_events(plain).T, ((0, 0), (ORDERINGS.stop, 0)))
        enough = is_enough((clips.symbol_steps(plain)[0] @ events)[..., None])
    usable = study.clip_example[enough & (study.clip_seconds == study.recipe.window_s)]
    for index, name in enumerate(study.classes):
        if len(set(study.fold[usable[study.label[usable] == index]])) < 2:
            raise InputError(
                f"'{name}' has too little conversation: it needs two or more recordings in which "
                "both people speak, for at least 5 s in all"
            )
    return enough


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
    if evaluation.method in ("paper", "oim"):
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


class Options(TypedDict, total=False):
    """The options of `livedialog train`, and a function to report progress to."""

    method: str
    ordered: bool
    per_person: bool
    class_priors: bool
    window_s: Annotated[int, between(5, 3600)]
    min_pause_ms: Annotated[int, between(200, LONGEST_RULE * 10)]
    components: Annotated[int, between(1, MAX_COMPONENTS)]
    seed: Annotated[int, between(0, 2**63 - 1)]
    channels: Sequence[int]
    speakers: Sequence[str]
    progress: Any  # a `Progress`


def train(data: str | PathLike[str], name: str = "custom", **options: Unpack[Options]) -> Trained:
    """A model of the classes in a folder or a label table, with its cross-validation.

    `data` holds a subfolder of recordings for each class, or is a CSV file with the columns
    path,label. For example: `save_model(train("sessions", "mood").model, "mood.json")`.
    """
    check_label(name)
    with _prepared(Path(data), options, TRAINABLE) as (examples, recipe, progress, warnings):
        trained = train_examples(examples, recipe, name, progress)
    return replace(trained, evaluation=replace(trained.evaluation, warnings=warnings))


def evaluate(data: str | PathLike[str], **options: Unpack[Options]) -> Evaluation:
    """How well a method tells apart the classes in a folder or a label table.

    With the default method, `advice` says so if `patterns` would do clearly better.
    """
    with _prepared(Path(data), options, [*METHODS]) as (examples, recipe, progress, warnings):
        clips = Clips.of(Study.of(examples, recipe))
        evaluation = cross_validate(clips, recipe.method, progress)[0]
        advice = _advice(clips, evaluation, progress) if recipe.method == "default" else ""
    return replace(evaluation, warnings=warnings, advice=advice)


def _advice(clips: Clips, default: Evaluation, progress: Progress) -> str:
    try:
        other = cross_validate(clips, "patterns", progress)[0]
    except InputError:  # it needs more talk than these recordings hold
        return ""
    lead = other.balanced_accuracy - default.balanced_accuracy
    if other.beats_chance and lead >= _CLEARLY_BETTER:
        return f"--method patterns does clearly better here: {other.balanced_accuracy:.1%}."
    return ""


@contextmanager
def _prepared(
    data: Path, options: Options, methods: Sequence[str]
) -> Iterator[tuple[list[Example], Recipe, Progress, tuple[str, ...]]]:
    recipe, progress = _recipe(options), options.get("progress", no_progress)
    if recipe.method not in methods:
        raise InputError(f"There is no method '{recipe.method}' here; use {', '.join(methods)}")
    selection = Selection(tuple(options.get("channels", ())), tuple(options.get("speakers", ())))
    screening = Screening()
    with threadpool_limits(1, "blas"):  # on matrices this small, more threads only spin
        examples = read_examples(data, selection, recipe.order, progress, screening)
        try:
            yield (
                examples,
                replace(recipe, needs=screening.needs),
                progress,
                tuple(screening.warnings()),
            )
        except InputError as error:
            raise screening.explained(error) from None


def _recipe(options: Options) -> Recipe:
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(f"Unknown option '{name}'. {suggestion(name, Options.__annotations__)}")
    options = validated(Options, options, "options")
    usual = Recipe()
    order = SpeakerOrder.ORDERED if options.get("ordered") else SpeakerOrder.UNORDERED
    min_pause = options.get("min_pause_ms", usual.rules.min_pause * 10) // 10
    return Recipe(
        order=SpeakerOrder.PER_PERSON if options.get("per_person") else order,
        method=options.get("method", usual.method),
        window_s=options.get("window_s", usual.window_s),
        rules=TimingRules(min_pause, usual.rules.min_speech),
        components=options.get("components"),
        class_priors=options.get("class_priors", usual.class_priors),
        seed=options.get("seed", usual.seed),
    )
