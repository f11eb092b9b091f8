"""Probabilities from counts and from scores."""

import numpy as np

from livedialog.arrays import Floats


def normalised(counts: Floats) -> Floats:
    """Counts as probabilities along the last axis; uniform where there are none."""
    counts = counts + 1e-300
    return np.asarray(counts / np.add.reduce(counts, -1, keepdims=True))


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - np.maximum.reduce(scores, -1, keepdims=True))
    return np.asarray(odds / np.add.reduce(odds, -1, keepdims=True))


def calibrated(
    logits: Floats, inverse_temperature: Floats | float, label_smoothing: float
) -> Floats:
    """A softmax at a temperature, mixed with a share `label_smoothing` of even odds."""
    sure = softmax(logits * inverse_temperature)
    return np.asarray((1 - label_smoothing) * sure + label_smoothing / logits.shape[-1])
