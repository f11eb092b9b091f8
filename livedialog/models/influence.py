"""The observed influence model (Cristani et al., section 3.2), for any number of chains.

    P(c's next state | all states now) = sum over d of theta[c, d] * A[c, d][d's state, c's next]

A sequence has a row a period and a column a chain. A row of MISSING breaks it in two.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.card import Matrix
from livedialog.models.checks import check_probabilities, check_shapes, require, sums_to_one
from livedialog.models.numerics import normalised
from livedialog.turns.activity import MISSING

_REACH = 0.8  # of the way to 0, at most, in one step of Newton's method
_identity = cache(np.eye)


@dataclass(frozen=True, eq=False)
class InfluenceModel:
    transitions: Floats  # (target, source, from, to): intra-chain where target == source
    theta: Floats  # (target, source); rows sum to 1
    initial: Floats  # (chain, state): π

    @classmethod
    def fit(
        cls, sequences: Iterable[Ints], states: int, smoothing: float = 0.5
    ) -> "InfluenceModel":
        """Count the matrices and π, adding `smoothing` to each cell, and find the likeliest Θ.

        >>> InfluenceModel.fit([np.array([[0, 1], [1, 1], [1, 0]])], states=2).theta.shape
        (2, 2)
        """
        rows = np.concatenate([_after_break(sequence) for sequence in sequences])
        before, after = rows[:-1], rows[1:]
        heard = after[:, 0] != MISSING
        opening = heard & (before[:, 0] == MISSING)
        steps = heard & ~opening
        initial = np.array([np.bincount(chain, minlength=states) for chain in after[opening].T])
        before, after, chains = before[steps], after[steps], rows.shape[1]
        counts = np.bincount(
            transition_cells(before, after, states).ravel(), None, (chains * states) ** 2
        )
        transitions = normalised(
            counts.reshape(chains, chains, states, -1).astype(float) + smoothing
        )
        theta = np.zeros((chains, chains))
        sources, shape = np.arange(chains)[:, None], (states,) * (chains + 1)
        for target in range(chains):
            kinds = np.ravel_multi_index((*before.T, after[:, target]), shape)
            seen, times = np.unique(kinds, return_counts=True)
            *old, new = np.unravel_index(seen, shape)
            predictions = transitions[target][None, sources, old, new]
            theta[target] = fit_theta(predictions, times[None], 1e-3, 12 * chains)[0]
        return cls(transitions, theta, normalised(initial + smoothing))

    @property
    def states(self) -> int:
        return int(self.initial.shape[1])

    def log_steps(self, before: Ints, after: Ints) -> Floats:
        """log P(after | before) for rows of states: π after a break, and 0 for a break itself."""
        chains = np.arange(len(self.theta))
        each = self.transitions[chains[:, None], chains, before[..., None, :], after[..., :, None]]
        mixed, opening = (each * self.theta).sum(axis=-1), self.initial[chains, after]
        probability = np.where(before == MISSING, opening, mixed)
        return np.asarray(np.log(np.where(after == MISSING, 1.0, probability)).sum(axis=-1))

    def score(self, sequence: Ints) -> float:
        """The log-likelihood of a sequence whose chains are in the model's order."""
        rows = _after_break(sequence)
        return float(self.log_steps(rows[:-1], rows[1:]).sum())

    def matrices(
        self, label: str, chains: tuple[str, ...], states: tuple[str, ...]
    ) -> list[Matrix]:
        """A model of two chains, for its card."""
        title = f"{label}: Θ, the influence of each column on each row"
        shown = [Matrix(title, chains, chains, self.theta)]
        for target, source in ((0, 0), (1, 1), (1, 0), (0, 1)):
            title = (
                f"{label}: from the state of '{chains[source]}' to the next of '{chains[target]}'"
            )
            shown.append(Matrix(title, states, states, self.transitions[target, source]))
        return shown

    def check(self, chains: int, states: int) -> None:
        check_shapes((chains, chains, states, states), transitions=self.transitions)
        check_shapes((chains, chains), theta=self.theta)
        check_shapes((chains, states), initial=self.initial)
        check_probabilities(transitions=self.transitions, initial=self.initial)
        require(sums_to_one(self.theta), "the rows of theta must be at least 0 and sum to 1")


def transition_cells(before: Ints, after: Ints, states: int) -> Ints:
    """(steps, target, source): where each step falls in the flattened transition matrices."""
    matrix = np.arange(before.shape[1] ** 2).reshape(before.shape[1], -1)
    return np.asarray((matrix * states + before[:, None, :]) * states + after[:, :, None])


def fit_theta(predictions: Floats, counts: Floats | Ints, prior: float, rounds: int) -> Floats:
    """The likeliest row of Θ, (cases, source), by Newton's method on a concave problem.

    `predictions` is (cases, source, kinds): the probability that each source gives to each kind of
    step. `counts` is (cases, kinds). `prior` is a count of imagined steps for each source.
    """
    cases, sources, kinds = predictions.shape
    # An imagined step is one that only its source predicts.
    given, times = np.empty((cases, sources, kinds + sources)), np.empty((cases, kinds + sources))
    given[..., :kinds], given[..., kinds:] = predictions, _identity(sources)
    times[:, :kinds], times[:, kinds:] = counts, prior
    # The sum stays 1, so the last source takes up what the others gain or lose.
    base, lead = given[:, -1], given[:, :-1] - given[:, -1:]
    if sources == 2:
        return _fit_share(base, lead[:, 0], times, rounds)
    theta = np.full((cases, sources), 1 / sources)
    for _ in range(rounds):
        slope = lead / (theta[:, None] @ given)
        weighted = slope * times[:, None]
        free = np.linalg.solve(weighted @ slope.mT, weighted.sum(axis=2, keepdims=True))[..., 0]
        step = np.concatenate((free, -free.sum(axis=1, keepdims=True)), axis=1)
        theta += step / np.maximum((-step / (_REACH * theta)).max(axis=1, keepdims=True), 1)
    return theta


def _fit_share(base: Floats, lead: Floats, times: Floats, rounds: int) -> Floats:
    """With two sources a step is a division, which takes a third of the time."""
    share = np.full(len(base), 0.5)
    for _ in range(rounds):
        slope = lead / (base + lead * share[:, None])
        step = np.vecdot(slope, times) / np.vecdot(slope * slope, times)
        lowest = share * (1 - _REACH)
        share = np.minimum(np.maximum(share + step, lowest), lowest + _REACH)
    return np.array((share, 1 - share)).T


def _after_break(sequence: Ints) -> Ints:
    return np.concatenate((np.full((1, sequence.shape[1]), MISSING), sequence))
