"""Cross-validation on the corpora, beside the paper's classifier."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from recipes.setting.recipe import RECIPE, with_variations

from benchmarks.papers.markdown import percent, table
from livedialog.models.classifier import SpeakerOrder
from livedialog.training.methods import evaluate_examples
from livedialog.training.study import Example, Recipe
from recipes.corpora import dialogs, eye_contact, giver_or_follower
from recipes.setting.corpora import setting_examples, switchboard

_SHUFFLES = 40


def accuracy(data: Path) -> str:
    disagreement = [
        Example(timings, row["label"], row["series"])
        for timings, row in dialogs(data, "ami_disagreement")
        if row["label"] != "neutral"
    ]
    tasks = (
        ("`setting`", with_variations(setting_examples(data)), RECIPE, (60, 30, 15)),
        (
            "Map Task giver or follower",
            giver_or_follower(data),
            Recipe(SpeakerOrder.PER_PERSON),
            (30, 60),
        ),
        ("Map Task eye contact", eye_contact(data), Recipe(), (60,)),
        ("AMI disagree or agree", disagreement, Recipe(), (60,)),
    )
    rows = []
    for name, examples, recipe, lengths in tasks:
        ours, oim = (
            {
                heard.seconds: heard
                for heard in evaluate_examples(examples, replace(recipe, method=method)).by_seconds
            }
            for method in ("default", "oim")
        )
        rows += [
            (
                f"{name}, {seconds} s",
                f"{ours[seconds].scored:.1%}",
                percent(ours[seconds].balanced_accuracy, ours[seconds].interval),
                f"{ours[seconds].calibration_error:.3f}",
                f"{ours[seconds].unfamiliar:.1%}",
                f"{oim[seconds].balanced_accuracy:.1%}",
                f"{oim[seconds].calibration_error:.3f}",
            )
            for seconds in lengths
        ]
    return table(("Task", "Scored", "Accuracy", "ECE", "Unfamiliar", "`oim`", "`oim` ECE"), rows)


def shuffled(data: Path) -> str:
    """Switchboard calls with labels that mean nothing."""
    calls, random, rows = switchboard(data), np.random.default_rng(0), []
    for each in (5, 20):
        results = []
        for seed in range(_SHUFFLES):
            chosen = enumerate(random.choice(len(calls), 2 * each, replace=False))
            examples = [Example(calls[call].timings, "ab"[n % 2], str(n)) for n, call in chosen]
            results.append(evaluate_examples(examples, Recipe(seed=seed)))
        mean = np.mean([result.balanced_accuracy for result in results])
        fooled = sum(result.beats_chance for result in results)
        rows.append((each, f"{mean:.1%}", f"{fooled} of {_SHUFFLES}"))
    return table(("Recordings a class", "Mean accuracy", "Said to beat chance"), rows)
