"""The observed influence model (Cristani et al., section 3.2), for any number of chains.

    P(c's next state | all states now) = sum over d of theta[c, d] * A[c, d][d's state, c's next]

A sequence has a row a period and a column a chain. A row of MISSING breaks it in two.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.base import ABOVE_0, AT_LEAST_0, SUM_TO_1, Matrix, Parameters, normalised
from livedialog.models.quantizer import DurationStates
from livedialog.models.scorer import RunningSum, count_table
from livedialog.models.segmenter import PeriodBlock
from livedialog.turns.activity import MISSING, SILENCE

# What a step adds to a `ForwardScore`: its log-probability in each order of the speakers, and
# counts of what happened.
ORDERINGS = slice(2)
FIRST_TALKS, SECOND_TALKS, CHANGES, HEARD, LOST = range(2, 7)
SMOOTHING = 0.5  # added to each count, so that an unseen transition rules nothing out
_REACH = 0.8  # of the way to 0, at most, in one step of Newton's method


class InfluenceModel(Parameters, frozen=True):
    # By target, source, from and to: intra-chain where the target is the source.
    transitions: Annotated[Floats, "chains chains states states", ABOVE_0, SUM_TO_1]
    theta: Annotated[Floats, "chains chains", AT_LEAST_0, SUM_TO_1]  # by target and source
    initial: Annotated[Floats, "chains states", ABOVE_0, SUM_TO_1]  # π

    @classmethod
    def fit(cls, sequences: Iterable[Ints], states: int) -> "InfluenceModel":
        """Count the matrices and π, and find the likeliest Θ.

        >>> InfluenceModel.fit([np.array([[0, 1], [1, 1], [1, 0]])], states=2).theta.shape
        (2, 2)
        """
        rows = np.concatenate([_after_break(sequence) for sequence in sequences])
        labels, symbols = np.unique(rows, axis=0, return_inverse=True)
        steps = symbols.ravel()[:-1] * len(labels) + symbols.ravel()[1:]
        return cls.of_counts(np.bincount(steps).astype(float), labels, states)

    @classmethod
    def of_counts(cls, counts: Floats, labels: Ints, states: int = 0) -> "InfluenceModel":
        """The same fit, to a flat table of steps between symbols, which stand for `labels`."""
        seen, states = counts.nonzero()[0], states or int(labels.max()) + 1
        before, after, times = labels[seen // len(labels)], labels[seen % len(labels)], counts[seen]
        heard = after[:, 0] != MISSING
        opening = heard & (before[:, 0] == MISSING)
        initial = np.array([np.bincount(each, times[opening], states) for each in after[opening].T])
        steps, chains = heard & ~opening, before.shape[1]
        before, after, times = before[steps], after[steps], times[steps]
        cells = transition_cells(before, after, states)
        table = count_table(cells, (chains, chains, states, states), times.repeat(chains**2))
        transitions = normalised(table + SMOOTHING)
        # (target, source, steps): the probability that each source gave to what the target did
        predictions = transitions.ravel()[cells].transpose(1, 2, 0)
        theta = fit_theta(predictions, np.tile(times, (chains, 1)), 1e-3, 12 * chains)
        return cls(transitions, theta, normalised(initial + SMOOTHING))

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
            title = f"from the state of '{chains[source]}' to the next of '{chains[target]}'"
            shown.append(
                Matrix(f"{label}: {title}", states, states, self.transitions[target, source])
            )
        return shown


class StepTable:
    """Every step of some two-chain influence models, each on its own states of duration.

    With `skips_silence`, a period in which nobody talks scores nothing, and leads to no step.
    """

    def __init__(
        self, models: Sequence[tuple[DurationStates, InfluenceModel]], skips_silence: bool = False
    ) -> None:
        self.skips_silence = skips_silence
        self.limits = np.array(sorted({n for states, _ in models for n in states.limits}), int)
        length, state = np.meshgrid(np.append(1, self.limits), (*range(4), MISSING))
        # (model, joint state, range of lengths)
        self.symbols = np.array([states.symbols(length, state) for states, _ in models])
        self.sizes = np.array([[len(states.symbol_labels)] for states, _ in models])
        self.first_steps = np.cumsum(self.sizes**2, axis=0) - self.sizes**2
        # (ORDERINGS and counts, the steps of each model in turn)
        self.amounts = np.hstack([_amounts(*each) for each in models])
        if skips_silence:
            self.amounts[ORDERINGS] *= self.amounts[FIRST_TALKS] + self.amounts[SECOND_TALKS] > 0


def _amounts(states: DurationStates, model: InfluenceModel) -> Floats:
    orders = states.symbol_labels, states.symbol_labels[:, ::-1]
    scores = [model.log_steps(labels[:, None], labels[None]).ravel() for labels in orders]
    return np.vstack((*scores, step_events(states)))


def step_states(states: DurationStates) -> tuple[Ints, Ints]:
    """The joint state before and after each step between symbols."""
    state = np.append(MISSING, np.arange(len(states.symbol_labels) - 1) % 4)
    return state.repeat(len(state)), np.tile(state, len(state))


def step_events(states: DurationStates) -> Floats:
    """For each step between symbols, the counts from FIRST_TALKS to LOST."""
    before, after = step_states(states)
    heard, talks = after != MISSING, np.maximum(after, SILENCE)
    changes = heard & (before != MISSING) & (before != after)
    return np.array((talks & 1, talks >> 1, changes, heard, ~heard), float)


class ForwardScore:
    """The running log-likelihoods of the closed periods: (models, ORDERINGS and counts, time)."""

    def __init__(self, table: StepTable) -> None:
        self._table = table
        self._last = np.zeros_like(table.sizes)  # the symbols of the latest closed period
        self.sum = RunningSum(len(table.sizes), len(table.amounts))
        # The steps that the last push closed, (models, steps), and the frame of each in its block
        self.steps, self.frames = self._last[:, :0], self._last[0, :0]

    def push(self, block: PeriodBlock) -> tuple[Floats, Floats]:
        """The totals after each second, and what its open period would add if it closed then."""
        table, closed, state = self._table, block.closed, block.state
        ranges = table.limits.searchsorted(block.length, "right")
        symbols = table.symbols[:, state[block.which], ranges]
        before = np.concatenate((self._last, symbols[:, :closed]), axis=1)
        if table.skips_silence:
            talk = np.arange(1, closed + 1) * (state[:-1] != SILENCE)
            before[:, 1:] = before.take(np.maximum.accumulate(talk), 1)
        steps = before.take(block.which, 1) * table.sizes + symbols + table.first_steps
        self._last, self.steps, self.frames = before[:, -1:], steps[:, :closed], block.start[1:]
        added = table.amounts.take(steps, 1).swapaxes(0, 1)
        return self.sum.push(added[..., :closed]).take(block.open, -1), added[..., closed:]


def transition_cells(before: Ints, after: Ints, states: int) -> Ints:
    """(steps, target, source): where each step falls in the flattened transition matrices."""
    matrix = np.arange(before.shape[1] ** 2).reshape(before.shape[1], -1)
    return np.asarray((matrix * states + before[:, None, :]) * states + after[:, :, None])


def fit_theta(predictions: Floats, counts: Floats | Ints, prior: float, rounds: int) -> Floats:
    """The likeliest row of Θ, (cases, source), by Newton's method on a concave problem.

    `predictions` is (cases, source, kinds): the probability that each source gives to each kind of
    step. `counts` is (cases, kinds). `prior` is the count that a Dirichlet prior gives each source.
    """
    cases, sources, kinds = predictions.shape
    # The prior's counts are steps that only one source predicts.
    given, times = np.empty((cases, sources, kinds + sources)), np.empty((cases, kinds + sources))
    given[..., :kinds], given[..., kinds:] = predictions, np.eye(sources)
    times[:, :kinds], times[:, kinds:] = counts, prior
    # The sum stays 1, so the last source takes up what the others gain or lose.
    base, lead = given[:, -1], given[:, :-1] - given[:, -1:]
    if sources == 2:
        return _fit_share(base / (lead[:, 0] + 1e-100), times, rounds)
    theta = np.full((cases, sources), 1 / sources)
    for _ in range(rounds):
        slope = lead / (theta[:, None] @ given)
        weighted = slope * times[:, None]
        free = np.linalg.solve(weighted @ slope.mT, weighted.sum(axis=2, keepdims=True))[..., 0]
        step = np.concatenate((free, -free.sum(axis=1, keepdims=True)), axis=1)
        theta += step / np.maximum((-step / (_REACH * theta)).max(axis=1, keepdims=True), 1)
    return theta


def _fit_share(offset: Floats, times: Floats, rounds: int) -> Floats:
    """With two sources a step is a division, which takes a third of the time."""
    share = np.full(len(offset), 0.5)
    for _ in range(rounds):
        slope = 1 / (offset + share[:, None])
        step = np.vecdot(slope, times) / np.vecdot(slope * slope, times)
        lowest = share * (1 - _REACH)
        share = np.minimum(np.maximum(share + step, lowest), lowest + _REACH)
    return np.array((share, 1 - share)).T


def _after_break(sequence: Ints) -> Ints:
    return np.concatenate((np.full((1, sequence.shape[1]), MISSING), sequence))
