"""Trains and evaluates on a user's labelled data. The commands and the Python API call these."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack

from threadpoolctl import threadpool_limits

from livedialog.errors import InputError
from livedialog.models.classifier import LONGEST_RULE, Roles
from livedialog.models.files import check_label
from livedialog.models.quantizer import MAX_COMPONENTS
from livedialog.session.recording import Selection
from livedialog.training.corpora.labelled import read_examples
from livedialog.training.evaluation import Evaluation
from livedialog.training.methods import (
    METHODS,
    TRAINABLE,
    Trained,
    evaluate_examples,
    train_examples,
)
from livedialog.training.study import Example, Progress, Recipe, no_progress
from livedialog.turns.smoothing import TimingRules


class Options(TypedDict, total=False):
    """The options of `livedialog train`, and a function to report progress to."""

    method: str
    ordered: bool
    per_person: bool
    class_priors: bool
    window_s: int
    min_pause_ms: int
    components: int
    seed: int
    channels: Sequence[int]
    speakers: Sequence[str]
    progress: Progress


_RANGES = {
    "window_s": (5, 3600),
    "min_pause_ms": (200, LONGEST_RULE * 10),
    "components": (1, MAX_COMPONENTS),
    "seed": (0, 2**63),
}


def train(data: str | PathLike[str], name: str = "custom", **options: Unpack[Options]) -> Trained:
    """A model of the classes in a folder or a label table, with its cross-validation."""
    check_label(name)
    with threadpool_limits(1, "blas"):  # on matrices this small, more threads only spin
        examples, recipe, progress = _prepare(Path(data), options, TRAINABLE)
        return train_examples(examples, recipe, name, progress)


def evaluate(data: str | PathLike[str], **options: Unpack[Options]) -> Evaluation:
    """How well a method tells apart the classes in a folder or a label table."""
    with threadpool_limits(1, "blas"):
        return evaluate_examples(*_prepare(Path(data), options, ("default", *METHODS)))


def _prepare(
    data: Path, options: Options, methods: Sequence[str]
) -> tuple[list[Example], Recipe, Progress]:
    recipe, progress = _recipe(options), options.get("progress", no_progress)
    if recipe.method not in methods:
        raise InputError(f"There is no method '{recipe.method}' here; use {', '.join(methods)}")
    selection = Selection(tuple(options.get("channels", ())), tuple(options.get("speakers", ())))
    return read_examples(data, selection, recipe.roles, progress), recipe, progress


def _recipe(options: Options) -> Recipe:
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise InputError(f"Unknown option '{name}'; use {', '.join(Options.__annotations__)}")
        if name in _RANGES:
            low, high = _RANGES[name]
            if not isinstance(value, int) or not low <= value <= high:
                raise InputError(f"{name} must be a whole number from {low} to {high}, not {value}")
    usual = Recipe()
    roles = Roles.ORDERED if options.get("ordered") else Roles.UNORDERED
    min_pause = options.get("min_pause_ms", usual.rules.min_pause * 10) // 10
    return Recipe(
        roles=Roles.PER_PERSON if options.get("per_person") else roles,
        method=options.get("method", usual.method),
        window_s=options.get("window_s", usual.window_s),
        rules=TimingRules(min_pause, usual.rules.min_speech),
        components=options.get("components", usual.components),
        class_priors=options.get("class_priors", usual.class_priors),
        seed=options.get("seed", usual.seed),
    )
