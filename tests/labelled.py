"""Synthetic conversations of two made-up classes."""

import numpy as np
from msgspec.structs import replace

from livedialog.training.classifiers import prepare
from livedialog.training.evaluation import cross_validate
from livedialog.training.study import Example, Study
from livedialog.turns.timings import Timings

MEAN_GAP = {"calm": 90, "heated": -10}  # frames


def talk(kind, seconds, seed, lead=1.0):
    """Heated talk has overlaps where calm talk has gaps. `lead` lengthens A's phrases."""
    rng = np.random.default_rng([seed, len(kind)])
    lanes = np.zeros((2, seconds * 100), np.int16)
    now, speaker = 20, 0
    while now < lanes.shape[1]:
        length = int((50 + rng.exponential(120)) * (lead if speaker == 0 else 1))
        lanes[speaker, now : now + length] = 1
        changes = rng.random() < 0.6
        now += length + int(max(rng.normal(MEAN_GAP[kind], 30), -45) if changes else 60)
        speaker ^= changes
    return lanes[0] + 2 * lanes[1]


def quarrel(seconds, seed):
    """Turns of about nine seconds, most of which start three or four seconds early."""
    rng, activity = np.random.default_rng(seed), np.zeros(seconds * 100, np.int16)
    now, speaker = 0, 0
    while now < len(activity):
        length = rng.integers(800, 1100)
        activity[now : now + length] |= 1 << speaker
        now += length - (rng.integers(300, 450) if rng.random() < 0.9 else -20)
        speaker ^= 1
    return activity


def examples(each=5, lead=1.0):
    return [
        Example(Timings.from_activity(kind, "AB", talk(kind, 90, n, lead)), kind, f"{kind} {n}")
        for kind in MEAN_GAP
        for n in range(each)
    ]


def evaluate_examples(examples, recipe):
    study = Study(examples, recipe)
    return cross_validate(study, prepare(study, recipe.method))


def train_examples(examples, recipe):
    study = Study(examples, recipe)
    return replace(prepare(study, recipe.method).fit(study.fold >= 0), name="trained")
