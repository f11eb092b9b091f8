"""What `train` achieves in folds within one corpus, beside the strongest baseline."""

from pathlib import Path

import numpy as np

from benchmarks.papers.dyads import compare
from benchmarks.papers.examples import switchboard
from benchmarks.papers.markdown import percent, table
from benchmarks.scores.baselines import BASELINES
from livedialog.models.base import SpeakerOrder
from livedialog.training.study import Example, Recipe
from recipes.corpora import dialogs, eye_contact, giver_or_follower

_SHUFFLES = 20


def accuracy(data: Path) -> str:
    disagreement = [
        Example(timings, row["label"], row["series"])
        for timings, row in dialogs(data, "ami_disagreement")
        if row["label"] != "neutral"
    ]
    tasks = (
        ("Map Task: giver or follower", giver_or_follower(data), Recipe(SpeakerOrder.PER_PERSON)),
        ("Map Task: eye contact", eye_contact(data), Recipe()),
        ("AMI: disagree or agree", disagreement, Recipe()),
    )
    rows = []
    for name, examples, recipe in tasks:
        found = compare(examples, recipe, ("default", "patterns", *BASELINES))
        best = max(BASELINES, key=lambda method: found[method].balanced_accuracy)
        cells = (
            f"{percent(each.balanced_accuracy, each.interval)}; {each.calibration_error:.3f}"
            for each in (found["default"], found["patterns"], found[best])
        )
        rows.append((name, *cells, f"`{best}`"))
    return table(("A minute of", "Default", "`patterns`", "Strongest baseline", "Which"), rows)


def shuffled(data: Path) -> str:
    """Switchboard calls with labels that mean nothing."""
    calls, random, rows = switchboard(data), np.random.default_rng(0), []
    for each in (5, 20):
        results = []
        for seed in range(_SHUFFLES):
            chosen = enumerate(random.choice(len(calls), 2 * each, replace=False))
            examples = [Example(calls[call].timings, "ab"[n % 2], str(n)) for n, call in chosen]
            results.append(compare(examples, Recipe(seed=seed), ["default"])["default"])
        mean = np.mean([result.balanced_accuracy for result in results])
        fooled = sum(result.beats_chance for result in results)
        rows.append((each, f"{mean:.1%}", f"{fooled} of {_SHUFFLES}"))
    return table(("Recordings a class", "Mean accuracy", "Said to beat chance"), rows)
