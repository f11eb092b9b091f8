"""Trains and cross-validates classifiers. The commands and the Python API call these."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from livedialog.arrays import Flags, Floats
from livedialog.errors import InputError
from livedialog.findings import Aspect
from livedialog.inputs.recording import Selection
from livedialog.models.base import LONGEST_RULE, Card, Model, SpeakerOrder, softmax
from livedialog.models.model_files import check_label
from livedialog.models.quantizer import MAX_COMPONENTS
from livedialog.training import comparison
from livedialog.training.evaluation import Evaluation, cross_validate
from livedialog.training.labelled import Screening, read_examples
from livedialog.training.oim_fitting import default_method
from livedialog.training.pattern_fitting import pattern_method
from livedialog.training.study import Method, Recipe, Study, no_progress
from livedialog.validation import between, suggestion, validated

TRAINABLE = ("default", "paper", "oim", "patterns")
_CALIBRATED = {"default": default_method, "patterns": pattern_method}
_CLEARLY_BETTER = 0.05  # of balanced accuracy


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


@dataclass(frozen=True)
class Trained:
    model: Model
    evaluation: Evaluation


def train(data: str | PathLike[str], name: str = "custom", **options: Unpack[Options]) -> Trained:
    """A model of the classes in a folder or a label table, with its cross-validation.

    `data` holds a subfolder of recordings for each class, or is a CSV file with the columns
    path,label. For example: `save_model(train("sessions", "mood").model, "mood.json")`.
    """
    check_label(name)
    with _study_of(Path(data), options, TRAINABLE) as (study, warnings):
        method = prepare(study, study.recipe.method)
        evaluation = replace(cross_validate(study, method), warnings=warnings)
        assert method.fit
        model = method.fit(study.fold >= 0)
    return Trained(structs.replace(model, name=name, card=_card(evaluation, model)), evaluation)


def evaluate(data: str | PathLike[str], **options: Unpack[Options]) -> Evaluation:
    """How well a method tells apart the classes in a folder or a label table.

    With the default method, `advice` says so if `patterns` would do clearly better.
    """
    with _study_of(Path(data), options, [*_CALIBRATED, *comparison.METHODS]) as (study, warnings):
        evaluation = cross_validate(study, prepare(study, study.recipe.method))
        advice = _advice(study, evaluation) if study.recipe.method == "default" else ""
    return replace(evaluation, warnings=warnings, advice=advice)


def prepare(study: Study, method: str) -> Method:
    if method in _CALIBRATED:
        return _CALIBRATED[method](study)
    enough, scores = study.checked(), comparison.METHODS[method](study)

    def predict(training: Flags, tested: Flags) -> tuple[Floats, Flags]:
        logits = scores(training, tested) + np.log(study.priors(training))
        return softmax(logits), np.zeros(len(logits), bool)

    return Method(enough, predict, getattr(scores, "fit", None))


def _advice(study: Study, default: Evaluation) -> str:
    try:
        other = cross_validate(study, pattern_method(study))
    except InputError:  # it needs more talk than these recordings hold
        return ""
    lead = other.balanced_accuracy - default.balanced_accuracy
    if other.beats_chance and lead >= _CLEARLY_BETTER:
        return f"--method patterns does clearly better here: {other.balanced_accuracy:.1%}."
    return ""


def _card(evaluation: Evaluation, model: Model) -> Card:
    sizes = zip(evaluation.classes, evaluation.recordings, strict=True)
    limits = ["It knows conversations like its training data, recorded and marked in the same way."]
    if Aspect.OVERLAP not in model.needs:
        limits.append("It was trained on recordings from one microphone; use it only on such.")
    if evaluation.method not in _CALIBRATED:
        limits.append("Its probabilities are not calibrated, and it flags nothing as unfamiliar.")
    return Card(
        f"Tells apart {', '.join(evaluation.classes)}, from timing alone.",
        tuple(f"{label}: {count} recordings" for label, count in sizes),
        accuracy=(evaluation.headline, evaluation.calibration, evaluation.verdict),
        limits=tuple(limits),
    )


@contextmanager
def _study_of(
    data: Path, options: Options, methods: Sequence[str]
) -> Iterator[tuple[Study, tuple[str, ...]]]:
    """With the warnings about its recordings."""
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(f"Unknown option '{name}'. {suggestion(name, Options.__annotations__)}")
    given: dict[str, Any] = dict(validated(Options, options, "options"))
    selection = Selection(tuple(given.pop("channels", ())), tuple(given.pop("speakers", ())))
    progress, screening = given.pop("progress", no_progress), Screening()
    recipe = _recipe(**given)
    if recipe.method not in methods:
        raise InputError(f"There is no method '{recipe.method}' here; use {', '.join(methods)}")
    with threadpool_limits(1, "blas"):  # on matrices this small, more threads only spin
        examples = read_examples(data, selection, recipe.order, progress, screening)
        try:
            study = Study(examples, replace(recipe, needs=screening.needs), progress)
            yield study, tuple(screening.warnings())
        except InputError as error:
            raise screening.explained(error) from None


def _recipe(
    ordered: bool = False, per_person: bool = False, min_pause_ms: int = 200, **same: Any
) -> Recipe:
    order = SpeakerOrder.ORDERED if ordered else SpeakerOrder.UNORDERED
    rules = structs.replace(Recipe.rules, min_pause=min_pause_ms // 10)
    return Recipe(SpeakerOrder.PER_PERSON if per_person else order, rules=rules, **same)
