"""One corpus for each class of `setting`, with each person in one group."""

from pathlib import Path

import numpy as np

from livedialog.training.study import Example
from recipes.corpora import dialogs, map_task

_CIRCLES = 5


def switchboard(data: Path) -> list[Example]:
    """Callers all link up through their calls, so only calls within a circle of them are kept."""
    calls = [timings for timings, _ in dialogs(data, "switchboard")]
    pairs = np.unique([call.speakers for call in calls], return_inverse=True)[1].reshape(-1, 2)
    circle = _circles(pairs)[pairs]
    return [
        Example(call, "chat", f"circle {first}")
        for call, (first, second) in zip(calls, circle, strict=True)
        if first == second
    ]


def _circles(pairs: np.ndarray) -> np.ndarray:
    """Sets of people, of about equal size, who mostly called each other."""
    people = pairs.max() + 1
    calls = np.zeros((people, people))
    np.add.at(calls, (pairs.ravel(), pairs[:, ::-1].ravel()), 1)
    degree = calls.sum(axis=1)
    circle = np.arange(people) % _CIRCLES
    for person in np.tile(np.arange(people), 10):
        others = degree * (np.arange(people) != person)
        load = np.bincount(circle, others, _CIRCLES) / degree.sum()
        pull = np.bincount(circle, calls[person], _CIRCLES) / degree[person] - load
        circle[person] = np.where(load < 1.1 / _CIRCLES, pull, -np.inf).argmax()
    return circle


def three_corpora(data: Path) -> list[Example]:
    return [
        *switchboard(data),
        *(Example(timings, "instruction", row["group"]) for timings, row in map_task(data)),
        *(Example(each, "adult-child", each.name) for each, _ in dialogs(data, "childes_nl")),
    ]
