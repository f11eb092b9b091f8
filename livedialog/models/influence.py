"""The observed influence model (Cristani et al., section 3.2), for any number of chains.

    P(c's next state | all states now) = sum over d of theta[c, d] * A[c, d][d's state, c's next]

A sequence has a row a period and a column a chain. A row of MISSING breaks it in two.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.card import Matrix
from livedialog.models.checks import check_probabilities, check_shapes, require, sums_to_one
from livedialog.models.numerics import normalised
from livedialog.turns.activity import MISSING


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
        for target, kinds in enumerate(step_kinds(before, after, states).T):
            seen, times = np.unique(kinds, return_counts=True)
            theta[target] = fit_theta(
                transitions[None, target], seen, times[None], 1e-3, 12 * chains
            )[0]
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


def step_kinds(before: Ints, after: Ints, states: int) -> Ints:
    """(steps, target): one number for everybody's state and the target's next state."""
    return np.ravel_multi_index((*before.T[..., None], after), (states,) * (before.shape[1] + 1))


def fit_theta(
    transitions: Floats, kinds: Ints, counts: Floats | Ints, prior: float, rounds: int
) -> Floats:
    """One target's likeliest row of Θ, (cases, source), by Newton's method on a concave problem.

    `transitions` is (cases, source, from, to), and `counts` says how often each of the `kinds` of
    step occurs in each case. `prior` is a count of imagined steps for each source.
    """
    sources = np.arange(transitions.shape[1])
    *before, after = np.unravel_index(kinds, transitions.shape[-1:] * (len(sources) + 1))
    predictions = transitions[:, sources[:, None], before, after]
    theta = np.full((len(counts), len(sources)), 1 / len(sources))
    for _ in range(rounds):
        slope = predictions / (theta[:, None] @ predictions)
        weighted = slope * counts[:, None]
        gradient = weighted.sum(axis=2) + prior / theta
        barrier = prior * np.eye(len(sources)) / theta[:, None] ** 2
        curvature = weighted @ slope.swapaxes(1, 2) + barrier
        free, level = np.linalg.solve(curvature, np.dstack((gradient, theta**0))).T
        step = (free - level * free.sum(axis=0) / level.sum(axis=0)).T  # the sum stays 1
        theta += step / np.maximum((-step / (0.8 * theta)).max(axis=1, keepdims=True), 1)
    return theta


def _after_break(sequence: Ints) -> Ints:
    return np.concatenate((np.full((1, sequence.shape[1]), MISSING), sequence))
