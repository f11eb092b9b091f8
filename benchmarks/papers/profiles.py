"""A logistic regression of a trait on people's timing: our rival to both papers' methods.

It stays a benchmark. The product estimates traits for groups only.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from livedialog.arrays import Floats
from livedialog.models.semi_markov import COUNT, LOG_SECONDS, RULES, SECONDS, statistics
from livedialog.turns.activity import Activity
from livedialog.turns.periods import segment

# The steps in which one speaker starts or stops, as (states before, states after).
_STEPS = np.nonzero(np.isin(np.arange(4)[:, None] ^ np.arange(4), (1, 2)))


def step_sums(activity: Activity) -> Floats:
    """Semi-Markov statistics with short pauses kept, and under the 2 s rule."""
    scales = (activity, RULES.apply(activity, 2))
    return np.concatenate([statistics(segment(each), 1)[_STEPS] for each in scales])


def profile(sums: Floats) -> Floats:
    """Each step's rate, mean duration and mean log duration."""
    count = sums[..., COUNT] + 1
    total_s = sums[..., SECONDS].sum(axis=-1, keepdims=True)
    parts = np.log(count / total_s), np.log((sums[..., SECONDS] + 1) / count)
    return np.concatenate((*parts, sums[..., LOG_SECONDS] / count), axis=-1)


def regression(class_weight: str | None = None):
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight=class_weight))
