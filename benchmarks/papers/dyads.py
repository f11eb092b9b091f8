"""The two-person experiments of Cristani et al., on the corpora that we have."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.papers.examples import three_corpora
from benchmarks.papers.markdown import percent, table
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import SpeakerOrder
from livedialog.training.classifiers import prepare
from livedialog.training.evaluation import Evaluation, accuracy_interval, cross_validate
from livedialog.training.study import Example, Recipe, Study
from livedialog.turns.timings import Timings
from recipes.corpora import eye_contact, giver_or_follower
from simulation.dialogs import SCENARIOS, scenario

RECIPE = Recipe(most_clips=2400)
CHATS = 250
SIMULATED_S = 120
TRAINING_LENGTHS_S = (20, 50, 400)
_BY_LENGTH = ("paper", "oim", "default")
TRAINING_DIALOGS = 13  # of each class, as in the paper
# Each method's accuracy in the paper: Table 1 and in scenarios A to D of Table 2.
PUBLISHED = {
    "brady": ("71%", "80%", "80%", "50%", "60%"),
    "scp": ("50%", "75%", "79%", "50%", "50%"),
    "ttim": ("82%", "100%", "59%", "64%", "66%"),
    "joint": ("57%", "53%", "50%", "52%", "34%"),
    "mog1": ("75%", "", "", "", ""),
    "mog2": ("", "56%", "54%", "58%", "64%"),
    "paper": ("92.5%", "86%", "86%", "78%", "80%"),
    "oim": ("",) * 5,
    "default": ("",) * 5,
    "patterns": ("",) * 5,
}
TIMING_METHODS = [method for method in PUBLISHED if not method.startswith("mog")]


def real_tasks(data: Path) -> dict[str, tuple[list[Example], SpeakerOrder]]:
    settings = three_corpora(data)
    chats = [example for example in settings if example.label == "chat"]
    settings = chats[:: len(chats) // CHATS] + [e for e in settings if e.label != "chat"]
    return {
        "Setting": (settings, SpeakerOrder.UNORDERED),
        "Map Task: giver or follower": (giver_or_follower(data), SpeakerOrder.PER_PERSON),
        "Map Task: eye contact": (eye_contact(data), SpeakerOrder.UNORDERED),
    }


def compare(
    examples: Sequence[Example], recipe: Recipe, methods: Sequence[str]
) -> dict[str, Evaluation]:
    """As `evaluate --method` does, with the clips and folds prepared once."""
    study = Study(examples, recipe)
    return {method: cross_validate(study, prepare(study, method)) for method in methods}


def real_figures(data: Path) -> dict[str, str]:
    tasks = real_tasks(data)
    results = [
        compare(examples, replace(RECIPE, order=order), TIMING_METHODS)
        for examples, order in tasks.values()
    ]
    settings = next(iter(tasks.values()))[0]
    finer = [compare(settings, replace(RECIPE, components=count), ["oim"]) for count in (3, 4)]
    rows = [
        [f"`{m}`", PUBLISHED[m][0], _minute(results[0][m]), *(_whole(each[m]) for each in results)]
        for m in TIMING_METHODS
    ]
    return {
        "chats": str(sum(example.label == "chat" for example in settings)),
        "methods": table(["`--method`", "Paper's Table 1", "Setting, from a minute", *tasks], rows),
        "components": " and ".join(_whole(each["oim"]) for each in finer),
        "training_length": _training_length(settings),
    }


def simulated_figures() -> dict[str, str]:
    results = [
        compare(scenario(classes, SIMULATED_S), RECIPE, PUBLISHED) for classes in SCENARIOS.values()
    ]
    rows = [
        [
            f"`{m}`",
            ", ".join(filter(None, PUBLISHED[m][1:])),
            *(_whole(each[m], 0) for each in results),
        ]
        for m in PUBLISHED
    ]
    return {
        "scenarios": table(["`--method`", "Paper: A to D", *SCENARIOS], rows),
        "simulated_s": str(SIMULATED_S),
    }


def _whole(evaluation: Evaluation, digits: int = 1) -> str:
    heard = evaluation.by_seconds[-1]
    return percent(heard.balanced_accuracy, heard.interval, digits)


def _minute(evaluation: Evaluation) -> str:
    return percent(evaluation.balanced_accuracy, evaluation.interval)


def _training_length(examples: Sequence[Example]) -> str:
    """Fig. 10: train on a random piece of each of a few dialogs, and test on whole ones."""
    study = Study(examples, RECIPE)
    rows = []
    for seconds in TRAINING_LENGTHS_S:
        right = np.zeros((3, len(examples)))
        for fold in range(study.folds):
            random = np.random.default_rng(fold)
            chosen = [
                random.permutation(np.flatnonzero((study.fold != fold) & (study.label == label)))
                for label in range(len(study.classes))
            ]
            pieces = [
                [_piece(study.examples[i], seconds, random) for i in own[:TRAINING_DIALOGS]]
                for own in chosen
            ]
            recipe = replace(RECIPE, window_s=min(seconds, 60))
            small = Study([p for own in pieces for p in own], recipe)
            for own, method in zip(right, _BY_LENGTH, strict=True):
                model = prepare(small, method).fit(small.fold >= 0)
                for index in np.flatnonzero(study.fold == fold):
                    scorer = model.scorer(recipe.window_s)
                    scorer.push(study.examples[index].timings.activity())
                    own[index] = scorer.overall().log_likelihood.argmax() == study.label[index]
        cells = (
            percent(
                np.mean(np.bincount(study.label, r) / np.bincount(study.label)),
                accuracy_interval(r, study.label, study.group, 0),
            )
            for r in right
        )
        rows.append([f"{seconds} s", *cells])
    return table(["Piece of each dialog", *(f"`{m}`" for m in _BY_LENGTH)], rows)


def _piece(example: Example, seconds: int, random: np.random.Generator) -> Example:
    timings, frames = example.timings, seconds * FRAMES_PER_SECOND
    start = int(random.random() * max(timings.frames - frames, 0))
    activity = timings.activity(start, start + frames)
    piece = Timings.from_activity(timings.name, timings.speakers, activity)
    return Example(piece, example.label, timings.name)
