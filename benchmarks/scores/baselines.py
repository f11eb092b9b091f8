"""The paper's methods that need only timings, trained and tested on chosen examples."""

from collections.abc import Iterable, Sequence

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.training.comparison import METHODS
from livedialog.training.study import Example, Recipe, Study
from livedialog.turns.smoothing import TimingRules

BASELINES = ("brady", "scp", "ttim", "joint", "paper", "oim")


def held_out_scores(
    examples: Sequence[Example], splits: Iterable[tuple[Flags, Flags]], ours: TimingRules
) -> dict[str, Floats]:
    """Each method's log-scores, (examples, classes), given pairs of training and tested examples.

    Every method runs twice: on the usual labels, and with the pauses bridged that `ours` bridges.
    """
    found, splits = {}, list(splits)
    for suffix, rules in (("", TimingRules()), (", bridged", ours)):
        study = Study(examples, Recipe(rules=rules, most_clips=0))  # a clip is a whole example
        for method in BASELINES:
            score = METHODS[method](study)
            scores = found[f"`{method}`{suffix}"] = np.zeros((len(examples), len(study.classes)))
            for training, tested in splits:
                scores[tested] = score(training, tested)
    return found
