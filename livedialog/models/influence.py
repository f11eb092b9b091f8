"""The observed influence model (Cristani et al., section 3.2), for any number of chains.

    P(c's next state | all states now) = sum over d of theta[c, d] * A[c, d][d's state, c's next]

A sequence has a row a period and a column a chain. A row of MISSING breaks it in two.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.checks import check_probabilities, check_shapes, require, sums_to_one
from livedialog.models.numerics import normalised
from livedialog.turns.activity import MISSING

_EM_STEPS = 2000
_EM_TOLERANCE = 1e-8  # of the log-likelihood of a step
_REFINING_STEPS = 300


@dataclass(frozen=True, eq=False)
class InfluenceModel:
    transitions: Floats  # (target, source, from, to): intra-chain where target == source
    theta: Floats  # (target, source); rows sum to 1
    initial: Floats  # (chain, state): π

    @classmethod
    def fit(
        cls, sequences: Iterable[Ints], states: int, smoothing: float = 0.5, refine: bool = False
    ) -> "InfluenceModel":
        """Count the matrices and π, adding `smoothing` to each cell, and find Θ by EM.

        Counted matrices blend what all sources did to a target. With `refine`, EM goes on to
        adjust them together with Θ, to the maximum of the likelihood.
        """
        rows = np.concatenate([_after_break(sequence) for sequence in sequences])
        before, after = rows[:-1], rows[1:]
        heard = after[:, 0] != MISSING
        opening = heard & (before[:, 0] == MISSING)
        steps = heard & ~opening
        initial = np.array([np.bincount(chain, minlength=states) for chain in after[opening].T])
        before, after, weights = _distinct_steps(before[steps], after[steps], states)
        credit = weights[:, None, None] * np.ones((rows.shape[1], rows.shape[1]))
        transitions = normalised(_count(before, after, credit, states) + smoothing)
        theta = _fit_theta(_predictions(transitions, before, after), weights)
        for _ in range(_REFINING_STEPS if refine else 0):
            # Starting from Θ's edge, EM could never leave it.
            shares = normalised(_predictions(transitions, before, after) * (theta + 1e-3))
            counts = _count(before, after, shares * credit, states)
            transitions, theta = normalised(counts + smoothing), normalised(counts.sum(axis=(2, 3)))
        return cls(transitions, theta, normalised(initial + smoothing))

    @property
    def chains(self) -> int:
        return len(self.theta)

    @property
    def states(self) -> int:
        return int(self.initial.shape[1])

    def log_steps(self, before: Ints, after: Ints) -> Floats:
        """log P(after | before) for rows of states: π after a break, and 0 for a break itself."""
        mixed = (_predictions(self.transitions, before, after) * self.theta).sum(axis=-1)
        opening = self.initial[np.arange(self.chains), after]
        probability = np.where(before == MISSING, opening, mixed)
        return np.asarray(np.log(np.where(after == MISSING, 1.0, probability)).sum(axis=-1))

    def score(self, sequence: Ints) -> float:
        """The log-likelihood of a sequence whose chains are in the model's order."""
        rows = _after_break(sequence)
        return float(self.log_steps(rows[:-1], rows[1:]).sum())

    def best_score(self, sequence: Ints) -> float:
        """The log-likelihood under the best ordering of the chains."""
        return max(self.score(sequence[:, order]) for order in permutations(range(self.chains)))

    def sample(self, periods: int, random: np.random.Generator) -> Ints:
        sequence = np.zeros((periods, self.chains), np.int64)
        chains = np.arange(self.chains)
        probability = self.initial
        for row, draws in zip(sequence, random.random((periods, self.chains, 1)), strict=True):
            row[:] = (probability.cumsum(axis=1)[:, :-1] <= draws).sum(axis=1)
            probability = (self.theta[..., None] * self.transitions[:, chains, row]).sum(axis=1)
        return sequence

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


def _count(before: Ints, after: Ints, credit: Floats, states: int) -> Floats:
    """(target, source, from, to) counts of steps, each weighted by (target, source)."""
    chains, cells = before.shape[1], transition_cells(before, after, states)
    counts = np.bincount(cells.ravel(), credit.ravel(), (chains * states) ** 2)
    return counts.astype(float).reshape(chains, chains, states, states)


def _after_break(sequence: Ints) -> Ints:
    return np.concatenate((np.full((1, sequence.shape[1]), MISSING), sequence))


def _distinct_steps(before: Ints, after: Ints, states: int) -> tuple[Ints, Ints, Floats]:
    """Each kind of step once, with its count, so that EM's cost does not grow with the data."""
    kind = np.zeros(len(before), np.int64)
    for rows in (before, after):
        code = rows @ states ** np.arange(rows.shape[1])
        kind = kind * len(rows) + np.unique(code, return_inverse=True)[1]
    _, first, counts = np.unique(kind, return_index=True, return_counts=True)
    return before[first], after[first], counts.astype(float)


def _predictions(transitions: Floats, before: Ints, after: Ints) -> Floats:
    """(..., target, source): the probability that each source gave to the target's next state."""
    chains = np.arange(len(transitions))
    return transitions[chains[:, None], chains, before[..., None, :], after[..., :, None]]


def _fit_theta(predictions: Floats, weights: Floats) -> Floats:
    theta = normalised(np.ones(predictions.shape[1:]))
    shares, previous = normalised(weights), -np.inf
    for _ in range(_EM_STEPS):
        mixed = np.einsum("nts,ts->nt", predictions, theta)
        fit = (shares @ np.log(mixed)).sum()
        if fit - previous < _EM_TOLERANCE:
            break
        credit = np.einsum("nts,nt->ts", predictions, shares[:, None] / mixed)
        theta, previous = normalised(theta * credit), fit
    return theta
