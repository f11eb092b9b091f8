"""Divisive clustering of people by their semi-Markov statistics (Grothendieck et al.)."""

from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.models.semi_markov import OVERLAP, SECONDS, SemiMarkov

_MAX_ROUNDS = 100
_FEWEST_PEOPLE = 3  # for each style asked for


@dataclass(frozen=True, eq=False)
class Styles:
    """A model a style, and each person's style. Style 0 has the least overlap."""

    models: tuple[SemiMarkov, ...]
    members: Ints

    def log_likelihood(self, sums: Floats) -> Floats:
        """Statistics under each style, on a new last axis."""
        return np.stack([model.score(sums) for model in self.models], axis=-1)

    def assign(self, sums: Floats) -> Ints:
        return np.asarray(self.log_likelihood(sums).argmax(axis=-1))

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.members, minlength=len(self.models))


def find_styles(
    sums: Floats, history: int = 0, count: int = 2, restarts: int = 20, seed: int = 0
) -> Styles:
    """Split the style whose halves gain most likelihood, until there are `count`.

    `sums` holds each person's statistics. Every split is the best of `restarts` random ones.
    """
    if len(sums) < _FEWEST_PEOPLE * count:
        raise InputError(
            f"{count} styles need at least {_FEWEST_PEOPLE * count} people, and there are "
            f"{len(sums)}. Speakers with one name count as one person: tell them apart in "
            "speakers.csv, with the columns dialog_id, speaker and person_id"
        )
    random = np.random.default_rng(seed)
    members = np.zeros(len(sums), np.int64)
    for new in range(1, count):
        candidates = []
        for style in np.flatnonzero(np.bincount(members) > 1):
            people = np.flatnonzero(members == style)
            halves = [random.permutation(len(people)) % 2 for _ in range(restarts)]
            split = _best(sums[people], history, halves)
            if split is not None:
                candidates.append(members.copy())
                candidates[-1][people[split == 1]] = new
        best = _best(sums, history, candidates)
        if best is None:
            raise InputError(
                f"these {len(sums)} people do not divide into {count} styles: "
                "ask for fewer styles, or add people"
            )
        members = best
    seconds = np.array([sums[members == style].sum(axis=(0, 1)) for style in range(count)])
    overlap = seconds[:, OVERLAP, SECONDS] / seconds[..., SECONDS].sum(axis=1)
    return _fit(sums, history, overlap.argsort(kind="stable").argsort()[members])


def _fit(sums: Floats, history: int, members: Ints) -> Styles:
    totals = [sums[members == style].sum(axis=0) for style in range(members.max() + 1)]
    return Styles(tuple(SemiMarkov.fit(total, history) for total in totals), members)


def _best(sums: Floats, history: int, partitions: list[Ints]) -> Ints | None:
    """The likeliest partition after refining each; None if all of them lose a style."""
    best, highest = None, -np.inf
    for members in partitions:
        count = members.max() + 1
        for _ in range(_MAX_ROUNDS):
            scores = _fit(sums, history, members).log_likelihood(sums)
            members, previous = scores.argmax(axis=1), members
            whole = len(np.unique(members)) == count
            if not whole or np.array_equal(members, previous):
                break
        if whole and scores.max(axis=1).sum() > highest:
            best, highest = members, scores.max(axis=1).sum()
    return best
