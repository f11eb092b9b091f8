"""Says in plain words which patterns favour a class."""

from functools import cache

import numpy as np

from livedialog.arrays import Floats
from livedialog.models.backend import Backend
from livedialog.models.patterns import BINS, PATTERNS, SIDE, feature_count

_MOST = 3
_WORTH_SAYING = 0.15  # of the strongest pattern's support


def explain(
    backend: Backend, inputs: Floats, evidence_s: float, leader: int, ordered: bool, first: str
) -> list[str]:
    """`first` names the first of two ordered speakers; it is empty if the score is about them."""
    standard = backend.standardise(inputs)
    weights = backend.class_weights(standard, np.array([evidence_s]))
    support = standard * (weights[:, leader] - weights.mean(axis=1))
    found = []
    for (topic, less, more), cells in _phrases(ordered, first).items():
        # Regression weights can offset each other, so a pattern must also be typical of the class.
        unusual, typical = standard[cells].sum(), backend.class_centres[leader, cells].sum()
        if unusual * typical > 0:
            found.append((support[cells].sum(), topic, more if unusual > 0 else less))
    found.sort(reverse=True)
    said: dict[str, str] = {}  # one phrase a topic, or they could seem to contradict each other
    for amount, topic, words in found:
        if amount > _WORTH_SAYING * max(found[0][0], 0):
            said.setdefault(topic, words)
    return list(said.values())[:_MOST]


@cache
def _phrases(ordered: bool, first: str) -> dict[tuple[str, str, str], list[int]]:
    """A topic, its words for less and for more than usual, and the features that they describe."""
    last = feature_count(ordered) - 1
    phrases = {
        ("silence", "little silence", "much silence"): [last],
        ("overlap", "little overlap", "much overlap"): [last - 1],
        ("regularity", "irregular timing", "regular timing"): [last - 2],
        ("share", "evenly shared talk", "one main talker"): [2 * SIDE - 1],
    }
    whose = f"from {first}" if first else "than the partner"
    if ordered:
        phrases["share", f"less talk {whose}", f"more talk {whose}"] = [3 * SIDE - 1]
    for index, pattern in enumerate(PATTERNS):
        for position in range(BINS if pattern.topic else 0):
            noun = pattern.short if position < pattern.first_long_bin else pattern.long
            cell = index * BINS + position
            phrases.setdefault((pattern.topic, f"few {noun}", f"many {noun}"), []).append(cell)
            if ordered:
                words = (pattern.topic, f"fewer {noun} {whose}", f"more {noun} {whose}")
                phrases.setdefault(words, []).append(2 * SIDE + cell)
    return phrases
